"""A design of experiments, for a study, a pymoo problem or plain bounds."""

import os
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from sbo.core.cheap import CheapConstraints
from sbo.core.description import Description
from sbo.core.runs import Runs
from sbo.core.space import Space
from sbo.core.variable import Variable
from sbo.evaluation.variable_options import with_conditions, with_steps
from sbo.search import designs
from sbo.study.present import study_of
from sbo.study.setup import Setup, load_setup
from sbo.tables.reader import Tables, load_tables
from sbo.tables.runs import read_designs
from sbo.tables.table import warn

METHODS = ("lhs", "sobol", "factorial")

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
    step: Any = None,
    when: Mapping[str | int, str] | None = None,
) -> pd.DataFrame:
    """Return a DataFrame of distinct designs that cover the variables, as `sbo design` does.

    Parameters
    ----------
    variables : a pymoo Problem, a study.toml, a Space, a list of (lower, upper), or a dict of such pairs by name
    count : the number of designs, by default 10 for each variable; for a factorial, the most that it may have
    method : "lhs" (an optimized Latin hypercube), "sobol" or "factorial"
    levels : of a factorial, one number for all variables or a dict by name; 2 by default
    cheap_constraints : as for `SBO`; a study brings its own
    existing : a table or an array of earlier designs
        They are not repeated, and "lhs" fills the gaps between them. By default, the runs in a study's store.
    seed : by default the study's, or else 1, so that the same call gives the same design
    step, when : as for `SBO`; a study brings its own
    """
    if existing is not None and not isinstance(existing, str | os.PathLike | pd.DataFrame):
        existing = np.asarray(existing)
    frame, notes = plan_design(variables, count, method, levels, cheap_constraints, existing, seed, step, when)
    warn(notes)
    return frame


def plan_design(
    variables: Any,
    count: int | None,
    method: str,
    levels: Levels,
    constraints: Any,
    existing: Any,
    seed: int | None,
    step: Any = None,
    when: Any = None,
) -> tuple[pd.DataFrame, list[str]]:
    if method not in METHODS:
        raise ValueError(f"there is no method {method!r}; choose one of {', '.join(METHODS)}")
    if levels is not None and (method != "factorial" or count is not None):
        raise ValueError("levels set the size of a factorial: give them with the method factorial, and with no count")
    if count is not None:
        check_count(count, designs.MAX_DESIGNS)
    if seed is not None and seed < 0:
        raise ValueError(f"the seed must not be negative, as {seed} is")
    study = load_setup(variables) if isinstance(variables, str | os.PathLike) else variables
    stored = isinstance(study, Setup) and existing is None and study.store.exists()
    runs = study_of(study).runs if stored else None
    space, cheap = _space_and_constraints(study, constraints)
    units, own_seed = (study.description.units, study.task.seed) if isinstance(study, Setup) else ({}, 1)
    taken, notes = _existing(existing, space, units)
    if runs is not None:
        # As the solver was given them, so that the same design is known again.
        space, taken = runs.description.space, runs.X[runs.informative]
    space = with_conditions(with_steps(space, step), when)
    taken = space.canonical(taken)
    random = np.random.default_rng(own_seed if seed is None else seed)
    if method == "factorial":
        X = designs.factorial(space, _level_counts(space, levels, count), cheap, taken)
        return space.to_frame(X), notes
    wanted = count or 10 * max(len(space.free), 1)
    designs.check_size(wanted, space)
    X = (designs.sobol if method == "sobol" else designs.space_filling)(space, wanted, random, cheap, taken)
    return space.to_frame(X), notes + shortfall(len(X), count or 0)


def read_plan(source: Tables, setup: Setup, description: Description) -> tuple[Runs, list[str]]:
    """A table's designs as pending runs, rounded as the solver is given them. Other columns are passed over."""
    space = description.space
    table = load_tables(source, wanted=space.names)
    rows, lost = len(table.frame), list(table.lost)
    X = read_designs(table, space, description.units)[0]
    if len(X) < rows or lost:
        raise ValueError(
            f"{table.source}: {(lost or table.lost)[0]}; correct or delete that, so that no design is missed"
        )
    if not len(X):
        raise ValueError(f"{table.source} has no designs")
    same = space.redundant(X)
    table.leave_out(table.frame.index[same], "it differs from an earlier row only in inactive variables")
    table.frame, X = table.frame[~same], X[~same]
    # Bounds are rounded inward, and a design on one follows.
    X = np.where(setup.space.contains(X)[:, None], space.rounded(X).clip(space.lower, space.upper), X)
    runs = Runs.from_outputs(description, X, np.full((len(X), len(description.outputs)), np.nan), pending=True)
    runs.log["name"] = [table.place_of(row) for row in table.frame.index]
    return runs, table.report


def check_count(count: Any, limit: int) -> None:
    if not isinstance(count, Integral) or not 1 <= int(count) <= limit:
        raise ValueError(f"the count of designs must be a whole number from 1 to {limit:,}, not {count!r}")


def shortfall(found: int, wanted: int) -> list[str]:
    return [f"only {found:,} of {wanted:,} designs: no others are left to run"] if found < wanted else []


def _space_and_constraints(variables: Any, constraints: Any) -> tuple[Space, CheapConstraints | None]:
    by_name, own = True, []
    if isinstance(variables, Setup):
        space, own = variables.space, [variables.task.cheap] if variables.task.cheap else []
    elif isinstance(variables, Space):
        space = variables
    elif hasattr(variables, "n_obj"):
        from sbo.evaluation.simulators import simulator_of
        from sbo.evaluation.variables import takes_dicts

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
    table = load_tables(existing, wanted=space.names)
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
