"""The forms that `initial` takes: a size, designs to evaluate, or earlier results."""

import sys
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from pymoo.core.population import Population
from pymoo.core.result import Result

from sbo.algorithm.told import fidelity_of
from sbo.core.description import Description
from sbo.core.runs import Evaluation, Runs
from sbo.core.study import Study
from sbo.core.wording import blame
from sbo.evaluation.gradients import of_individual
from sbo.evaluation.variables import encode, outputs_behind


def read_initial(initial: Any, description: Description, repair: Any = None) -> tuple[int | None, Runs]:
    """The size of the initial design, if given; and earlier results, with the designs to run first as pending."""
    if initial is None or (isinstance(initial, int | np.integer) and not isinstance(initial, bool)):
        if initial is not None and initial < 1:
            raise ValueError(f"initial must be at least 1, not {initial}")
        return None if initial is None else int(initial), Runs.of(description)
    with blame("initial"):
        runs = _runs(initial, description)
    space, X, pending = replace(description.space, repair=repair), runs.X.copy(), runs.pending
    kept = ~(pending & space.redundant(X))
    # The stored design must be the one that the solver sees.
    X[pending] = space.repaired(space.rounded(X[pending]))
    return None, replace(runs, X=X) if kept.all() else replace(runs, X=X)[kept]


def _runs(initial: Any, description: Description) -> Runs:
    if isinstance(initial, Result):
        initial = getattr(initial, "study", initial.pop)
    if isinstance(initial, Study):
        runs = _redescribed(initial.runs, description)
        return runs[~runs.pending]
    if isinstance(initial, Runs):
        return _redescribed(initial, description)
    if isinstance(initial, Population):
        waiting = np.array([not np.size(one.F) for one in initial], bool)
        outputs = np.full((len(initial), len(description.outputs)), np.nan)
        if not waiting.all():
            outputs[~waiting] = outputs_behind(
                description, int((~waiting).sum()), *initial[~waiting].get("F", "G", "H")
            )
        runs = Runs.from_outputs(description, encode(description.space, [one.X for one in initial]), outputs, waiting)
        # An individual that brings its responses is judged by the present goals.
        own = [
            one.get("run") if isinstance(one.get("run"), Evaluation) and description.derive else None for one in initial
        ]
        for row in np.flatnonzero(~waiting):
            runs.log["gradients"][row], faults = of_individual(description, initial[row])
            for fault in faults.values():
                raise ValueError(fault.text)
            runs.log["fidelity"][row] = fidelity_of(initial[row], description) or ""
        own = [None if coarse else run for run, coarse in zip(own, runs.log["fidelity"], strict=True)]
        return Runs.of(description, (run or runs.recorded(row) for row, run in enumerate(own))) if any(own) else runs
    if "pandas" in sys.modules and isinstance(initial, sys.modules["pandas"].DataFrame):
        return _from_frame(initial, description)
    if _is_results(initial):
        X = _designs(initial[0], description)
        return Runs.from_outputs(description, X, outputs_behind(description, len(X), *initial[1:]))
    if not isinstance(initial, list | tuple | np.ndarray | Mapping):
        raise TypeError(
            f"initial is {initial!r}; give a number of designs, a list or array of designs, or earlier results "
            "as a Result, a Population, a DataFrame or a tuple (X, F, G, H)"
        )
    X = _designs(initial, description)
    return Runs.from_outputs(description, X, np.full((len(X), len(description.outputs)), np.nan), pending=True)


def _is_results(initial: Any) -> bool:
    """Whether this is (X, F, G, H), as opposed to a few designs."""
    if not isinstance(initial, tuple | list) or not 2 <= len(initial) <= 4:
        return False
    return getattr(initial[0], "ndim", 0) == 2 or (isinstance(initial, tuple) and not np.isscalar(initial[0]))


def _designs(given: Any, description: Description) -> np.ndarray:
    if hasattr(given, "columns"):
        named = set(description.space.names) <= set(given.columns)
        given = given.to_dict("records") if named else given.to_numpy()
    if isinstance(given, Mapping):
        given = [given]
    elif len(given) and np.isscalar(given[0]):
        given = [[value] for value in given] if len(description.space.names) == 1 else [given]
    return encode(description.space, given)


def _redescribed(runs: Runs, description: Description) -> Runs:
    names, space = runs.description.output_names, runs.description.space
    if set(names) != set(description.output_names) and not (description.derive and runs.description.derive):
        raise ValueError(f"the earlier run has the outputs {names}, but this one has {description.output_names}")
    if extra := set(space.names) - set(description.space.names):
        raise ValueError(f"the earlier run varied {sorted(extra)}, which this problem does not have")
    # The runs of a coarse model that this study lacks are of no use to it.
    if (foreign := ~np.isin(runs.log["fidelity"], ["", *description.fidelities])).any():
        runs = runs[~foreign]
    X = encode(description.space, space.decode(runs.X))
    return runs.redescribed(description, X)


def _from_frame(frame: Any, description: Description) -> Runs:
    from sbo.tables.runs import read_runs

    if set(frame.columns) == set(description.space.names):
        return _runs(frame.to_dict("records"), description)
    try:
        # Numbers from Python are taken as they are, as those of the problem itself will be.
        runs, notes = read_runs(frame, replace(description, failed_values=()))
    except ValueError as error:
        raise ValueError(f"{error}. A tuple such as (frame[inputs], frame[objectives]) goes by position") from error
    for note in notes:
        warnings.warn(f"initial: {note}", stacklevel=2)
    return replace(runs, description=description)
