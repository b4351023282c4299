"""What to run next: a design of experiments, or the search's suggestions from the runs so far."""

import os
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from sbo.cli.predicting import prediction_columns
from sbo.cli.study import Study, load_study
from sbo.files import PathLike
from sbo.history import History
from sbo.search import designs
from sbo.search.cheap import CheapConstraints
from sbo.space import Space, Variable
from sbo.tables.reader import Tables, load_tables
from sbo.tables.runs import Runs, read_designs, read_runs
from sbo.tables.table import warn

METHODS = ("lhs", "sobol", "factorial")
MAX_SUGGESTIONS = 1000
# Predictions for a few designs need only the runs near them.
PREDICTING_ROWS = 400

Levels = int | Mapping[str, int] | None


def design(
    variables: Any,
    count: int | None = None,
    *,
    method: str = "lhs",
    levels: Levels = None,
    cheap_constraints: Any = None,
    existing: Any = None,
    seed: int | None = None,
) -> pd.DataFrame:
    """Return distinct designs that cover the variables, one in a row.

    Parameters
    ----------
    variables : a pymoo Problem, a study.toml, a Space, a list of (lower, upper), or a dict of such pairs by name
    count : the number of designs, by default 10 for each variable; for a factorial, the most that it may have
    method : "lhs" (an optimized Latin hypercube), "sobol" or "factorial"
    levels : of a factorial, one number for all variables or a dict by name; 2 where it is silent
    cheap_constraints : as for `SBO`; a study brings its own
    existing : a table or an array of earlier designs, which are not repeated; "lhs" fills the gaps between them
    seed : by default the study's, or else 1, so that the same call gives the same design
    """
    if existing is not None and not isinstance(existing, str | os.PathLike | pd.DataFrame):
        existing = np.asarray(existing)
    frame, notes = plan_design(variables, count, method, levels, cheap_constraints, existing, seed)
    warn(notes)
    return frame


def suggest(
    study: PathLike,
    table: Tables = (),
    count: int = 1,
    *,
    failed_values: Sequence[float] | None = None,
) -> pd.DataFrame:
    """Return the next designs of a study, with empty outputs to fill in and with predictions, as `sbo suggest` does.

    `table` holds the runs so far: a file, a DataFrame, or a list of them. Rows with empty outputs are pending.
    `failed_values` are as for `fit_table`.
    """
    frame, notes = plan_next(load_study(str(study)), table, count, failed_values)
    warn(notes)
    return frame


def plan_design(
    variables: Any, count: int | None, method: str, levels: Levels, constraints: Any, existing: Any, seed: int | None
) -> tuple[pd.DataFrame, list[str]]:
    if method not in METHODS:
        raise ValueError(f"there is no method {method!r}; choose one of {', '.join(METHODS)}")
    if levels is not None and (method != "factorial" or count is not None):
        raise ValueError("levels set the size of a factorial: give them with the method factorial, and with no count")
    if count is not None:
        _check_count(count, designs.MAX_DESIGNS)
    if seed is not None and seed < 0:
        raise ValueError(f"the seed must not be negative, as {seed} is")
    study = load_study(str(variables)) if isinstance(variables, str | os.PathLike) else variables
    space, cheap = _space_and_constraints(study, constraints)
    units, own_seed = (study.units, study.task.seed) if isinstance(study, Study) else ({}, 1)
    taken, notes = _existing(existing, space, units)
    random = np.random.default_rng(own_seed if seed is None else seed)
    if method == "factorial":
        X = designs.factorial(space, _level_counts(space, levels, count), cheap, taken)
        return _frame(space, X), notes
    wanted = count or 10 * max(len(space.free), 1)
    X = (designs.sobol if method == "sobol" else designs.space_filling)(space, wanted, random, cheap, taken)
    return _frame(space, X), notes + _shortfall(len(X), count or 0)


def plan_next(
    study: Study, tables: Tables, count: int, failed_values: Sequence[float] | None
) -> tuple[pd.DataFrame, list[str]]:
    from sbo.search.proposal import propose

    _check_count(count, MAX_SUGGESTIONS)
    description, space = study.description, study.space
    if not description.n_obj:
        raise ValueError(f"{study.path} has no [objectives], so no design is better than another; add one")
    names = description.output_names
    if isinstance(tables, list | tuple) and not tables:
        runs = Runs(np.empty((0, len(space.names))), np.empty((0, len(names))), np.empty(0, bool), [])
    else:
        runs = read_runs(tables, space, names, study.units, failed_values)
    X, Y = runs.X, runs.Y
    history = description.history(X, Y, runs.pending)
    new = propose(study.task, history, count)
    predictions = _predictions(space, X[history.succeeded], Y[history.succeeded], new, names)
    frame = pd.concat([_frame(space, new).reindex(columns=[*space.names, *names]), predictions], axis=1)
    frame.attrs["summary"] = _progress(study, history, Y)
    return frame, runs.notes + _shortfall(len(new), count)


def _check_count(count: Any, limit: int) -> None:
    if not isinstance(count, Integral) or not 1 <= int(count) <= limit:
        raise ValueError(f"the count of designs must be a whole number from 1 to {limit:,}, not {count!r}")


def _shortfall(found: int, wanted: int) -> list[str]:
    return [f"only {found:,} of {wanted:,} designs: no others are left to run"] if found < wanted else []


def _space_and_constraints(variables: Any, constraints: Any) -> tuple[Space, CheapConstraints | None]:
    by_name, own = True, []
    if isinstance(variables, Study):
        space, own = variables.space, [variables.task.cheap] if variables.task.cheap else []
    elif isinstance(variables, Space):
        space = variables
    elif hasattr(variables, "n_obj"):
        from sbo.evaluation.problem import simulator_of, takes_dicts

        space, by_name = simulator_of(variables).description.space, takes_dicts(variables)
    else:
        by_name = isinstance(variables, Mapping)
        pairs = variables if by_name else {f"x{index + 1}": pair for index, pair in enumerate(variables)}
        if not pairs or any(np.shape(pair) != (2,) or np.asarray(pair).dtype.kind in "US" for pair in pairs.values()):
            raise ValueError(f"bounds are a (lower, upper) pair of numbers for each variable, not {variables!r}")
        space = Space(tuple(Variable(name, "real", *pair) for name, pair in pairs.items()))
    if constraints is None:
        return space, own[0] if own else None
    from sbo.algorithm.cheap import cheap_constraints

    given = list(constraints) if isinstance(constraints, list | tuple) else [constraints]
    return space, cheap_constraints(own + given, space, by_name)


def _existing(existing: Any, space: Space, units: Mapping[str, str]) -> tuple[np.ndarray, list[str]]:
    if existing is None:
        return np.empty((0, len(space.names))), []
    if isinstance(existing, np.ndarray):
        if existing.ndim != 2 or existing.shape[1] != len(space.names):
            raise ValueError(f"existing needs a column for each of {space.names}, but its shape is {existing.shape}")
        existing = pd.DataFrame(existing, columns=space.names)
    table = load_tables(existing)
    return read_designs(table, space, units)[0], table.report


def _level_counts(space: Space, levels: Levels, count: int | None) -> list[int]:
    if not isinstance(levels, Mapping):
        levels = dict.fromkeys(
            space.names, designs.levels_within(space, count) if count else 2 if levels is None else levels
        )
    for name, number in levels.items():
        if name not in space.names:
            raise ValueError(f"levels names {name!r}, which is none of the variables {space.names}")
        if not isinstance(number, Integral) or not 2 <= int(number) <= designs.MAX_DESIGNS:
            raise ValueError(f"{name!r} needs a whole number of levels from 2 to {designs.MAX_DESIGNS:,}, not {number}")
    return [levels.get(name, 2) for name in space.names]


def _frame(space: Space, X: np.ndarray) -> pd.DataFrame:
    columns = {}
    for variable, values in zip(space.variables, X.T, strict=True):
        if variable.kind == "choice":
            options = pd.Series(list(variable.options), dtype=object)
            columns[variable.name] = options.iloc[values.astype(int)].reset_index(drop=True)
        else:
            columns[variable.name] = values.astype({"real": float, "integer": int, "binary": bool}[variable.kind])
    return pd.DataFrame(columns)


def _predictions(space: Space, X: np.ndarray, Y: np.ndarray, new: np.ndarray, names: list[str]) -> pd.DataFrame:
    """95% intervals from the default model. With no more runs than variables, its guesses would mislead."""
    if len(X) <= max(len(space.free), 2) or not len(new):
        unknown = np.full((len(new), len(names)), np.nan)
        return prediction_columns(names, unknown, unknown, 0.95)
    from sbo.surrogate.dictionary import DictionaryRegressor

    def inputs(rows: np.ndarray) -> np.ndarray:
        pairs = zip(space.variables, rows.T, strict=True)
        return np.column_stack([np.eye(len(v.options))[x.astype(int)] if v.options else x for v, x in pairs])

    near = np.argsort(designs.squared_gaps(space, X, new), kind="stable")[:PREDICTING_ROWS]
    model = DictionaryRegressor().fit(inputs(X[near]), Y[near])
    mean, std = (values.reshape(len(new), -1) for values in model.predict(inputs(new), return_std=True))
    return prediction_columns(names, mean, std, 0.95)


def _progress(study: Study, history: History, Y: np.ndarray) -> str:
    from sbo.search.best import best_rows

    counts = f"{history.succeeded.sum():,} done, {history.failed.sum():,} failed, {history.pending.sum():,} pending"
    best = best_rows(study.task, history) if history.succeeded.any() else np.empty(0, int)
    if not len(best):
        return counts
    if not history.feasible[best[0]]:
        return f"{counts}; no run meets the constraints yet"
    if history.F.shape[1] > 1:
        return f"{counts}; {len(best):,} on the Pareto front"
    values = dict(zip(study.description.output_names, Y[best[0]].tolist(), strict=True))
    values |= study.space.decode(history.X[best])[0]
    shown = [
        f"{name} = {value:.6g}" if isinstance(value, float) else f"{name} = {value}" for name, value in values.items()
    ]
    return f"{counts}; best so far: {', '.join(shown)}"
