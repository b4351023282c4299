"""The forms that `initial` takes: a size, designs to evaluate, or earlier results."""

import sys
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from pymoo.core.population import Population
from pymoo.core.result import Result

from sbo.evaluation.attempt import Outcome, judge
from sbo.evaluation.description import Description
from sbo.evaluation.problem import encode
from sbo.evaluation.record import Study


@dataclass(frozen=True, eq=False)
class Start:
    """`designs` are rows of X to evaluate first; `earlier` are rows of X whose `outcomes` are known."""

    size: int | None
    designs: np.ndarray
    earlier: np.ndarray
    outcomes: list[Outcome]


def read_initial(initial: Any, description: Description) -> Start:
    if initial is None or (isinstance(initial, int | np.integer) and not isinstance(initial, bool)):
        if initial is not None and initial < 1:
            raise ValueError(f"initial must be at least 1, not {initial}")
        none = np.empty((0, len(description.space.names)))
        return Start(None if initial is None else int(initial), none, none, [])
    try:
        X, raw, waiting = _rows(initial, description)
    except ValueError as error:
        raise ValueError(f"initial: {error}") from error
    outcomes = [judge(description, dict(zip(description.output_names, row, strict=True))) for row in raw[~waiting]]
    designs = X[waiting]
    for column, variable in enumerate(description.space.variables):
        # The stored design must be the one that the solver sees.
        if variable.digits and variable.kind == "real":
            designs[:, column] = [float(f"{value:.{variable.digits}g}") for value in designs[:, column]]
    return Start(None, designs, X[~waiting], outcomes)


def _rows(initial: Any, description: Description) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return X, the outputs, and which rows have none yet."""
    if isinstance(initial, Result):
        initial = getattr(initial, "study", initial.pop)
    if isinstance(initial, Study):
        return _from_study(initial, description)
    if isinstance(initial, Population):
        waiting = np.array([not np.size(one.F) for one in initial], bool)
        raw = np.full((len(initial), len(description.outputs)), np.nan)
        if not waiting.all():
            raw[~waiting] = raw_outputs(description, int((~waiting).sum()), *initial[~waiting].get("F", "G", "H"))
        return encode(description.space, [one.X for one in initial]), raw, waiting
    if "pandas" in sys.modules and isinstance(initial, sys.modules["pandas"].DataFrame):
        return _from_frame(initial, description)
    if "sbo.tables.runs" in sys.modules and isinstance(initial, sys.modules["sbo.tables.runs"].Runs):
        return initial.X, initial.Y, initial.pending
    if _is_results(initial):
        X = _designs(initial[0], description)
        return X, raw_outputs(description, len(X), *initial[1:]), np.zeros(len(X), bool)
    if not isinstance(initial, list | tuple | np.ndarray | Mapping):
        raise TypeError(
            f"initial is {initial!r}; give a number of designs, a list or array of designs, or earlier results "
            "as a Result, a Population, a DataFrame or a tuple (X, F, G, H)"
        )
    X = _designs(initial, description)
    return X, np.full((len(X), len(description.outputs)), np.nan), np.ones(len(X), bool)


def _is_results(initial: Any) -> bool:
    """Whether this is (X, F, G, H), as opposed to a few designs."""
    if not isinstance(initial, tuple | list) or not 2 <= len(initial) <= 4:
        return False
    return getattr(initial[0], "ndim", 0) == 2 or (isinstance(initial, tuple) and not np.isscalar(initial[0]))


def raw_outputs(description: Description, rows: int, F: Any, G: Any = None, H: Any = None) -> np.ndarray:
    """The outputs behind pymoo's F, G and H, whose shapes are checked: a blind reshape would scramble them."""
    blocks = []
    for name, given, columns in zip("FGH", (F, G, H), map(len, description.columns), strict=True):
        block = np.asarray([] if given is None else given, float)
        unambiguous = block.ndim < 2 and block.size == rows * columns and min(rows, columns) <= 1
        if block.shape != (rows, columns) and not unambiguous:
            raise ValueError(
                f"{name} must have the shape {(rows, columns)}, one row for each design, not {block.shape}"
            )
        blocks.append(block.reshape(rows, columns))
    return description.from_pymoo(np.hstack(blocks))


def _designs(given: Any, description: Description) -> np.ndarray:
    if hasattr(given, "columns"):
        named = set(description.space.names) <= set(given.columns)
        given = given.to_dict("records") if named else given.to_numpy()
    if isinstance(given, Mapping):
        given = [given]
    elif len(given) and np.isscalar(given[0]):
        given = [[value] for value in given] if len(description.space.names) == 1 else [given]
    return encode(description.space, given)


def _from_study(study: Study, description: Description) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    names = description.output_names
    if set(study.description.output_names) != set(names):
        raise ValueError(f"the earlier run has the outputs {study.description.output_names}, but this one has {names}")
    if extra := set(study.description.space.names) - set(description.space.names):
        raise ValueError(f"the earlier run varied {sorted(extra)}, which this problem does not have")
    X, history = encode(description.space, [evaluation.design for evaluation in study.evaluations]), study.history()
    raw = study.raw[:, [study.description.output_names.index(name) for name in names]]
    raw[history.failed] = np.nan
    return X[~history.pending], raw[~history.pending], np.zeros((~history.pending).sum(), bool)


def _from_frame(frame: Any, description: Description) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    from sbo.tables.runs import read_runs

    if set(frame.columns) == set(description.space.names):
        return _rows(frame.to_dict("records"), description)
    try:
        # Numbers from Python are taken as they are; the search itself copes with penalty values.
        runs = read_runs(frame, description.space, description.output_names, failed_values=())
    except ValueError as error:
        raise ValueError(f"{error}. A tuple such as (frame[inputs], frame[objectives]) goes by position") from error
    for note in runs.notes:
        warnings.warn(f"initial: {note}", stacklevel=2)
    return runs.X, runs.Y, runs.pending
