"""The limits inside a pymoo termination, however it is nested, and what a budget still pays for."""

import math
from collections.abc import Sequence
from typing import Any

from pymoo.core.termination import TerminateIfAll, Termination
from pymoo.termination.delta import DeltaToleranceTermination
from pymoo.termination.max_eval import MaximumFunctionCallTermination
from pymoo.termination.max_gen import MaximumGenerationTermination
from pymoo.termination.max_time import TimeBasedTermination

from sbo.algorithm.termination import SmallGain
from sbo.core.description import Description
from sbo.core.fidelities import total_cost


def budget_of(termination: Termination) -> float:
    """The number of evaluations at which it is sure to stop; infinite if there is none."""
    if isinstance(termination, MaximumFunctionCallTermination):
        limit = math.inf if termination.n_max_evals is None else termination.n_max_evals
        if not limit >= 1:
            raise ValueError(f"the budget must be at least one evaluation, but n_evals is {limit}")
        return limit if limit == math.inf else math.floor(limit)
    return (max if isinstance(termination, TerminateIfAll) else min)(
        map(budget_of, _parts(termination)), default=math.inf
    )


def affordable(description: Description, fidelities: Sequence[str], left: float) -> list[int]:
    """The places of the runs that fit, in turn. A coarse one is of use only if a true one can follow."""
    rows = list[int]()
    for row, fidelity in enumerate(fidelities):
        if (after := total_cost([left, -description.cost_of(fidelity)])) >= bool(fidelity):
            rows, left = [*rows, row], after
    return rows


def check_parts(termination: Termination, n_obj: int) -> None:
    if isinstance(termination, SmallGain):
        termination.check(n_obj)
    for part in _parts(termination):
        check_parts(part, n_obj)


def update_termination(algorithm: Any, modelling: bool) -> None:
    """Some criteria must wait: all but the limits for a first result, and those of a stall for the first model step."""
    termination, has_result = algorithm.termination, bool(algorithm.study.best_ids)
    if has_result and (modelling or not _watches_stall(termination)):
        termination.update(algorithm)
    elif _met_early(termination, algorithm, has_result):
        termination.perc = 1.0


def _met_early(termination: Termination, algorithm: Any, has_result: bool) -> bool:
    is_limit = isinstance(
        termination, MaximumFunctionCallTermination | MaximumGenerationTermination | TimeBasedTermination
    )
    if is_limit or (has_result and not _watches_stall(termination)):
        return bool(termination.update(algorithm) >= 1)
    if has_result and getattr(termination, "terminate_when_feasible", False):
        return bool(algorithm.problem.has_constraints() and algorithm.opt.get("feas").any())
    met = [_met_early(part, algorithm, has_result) for part in _parts(termination)]
    return all(met) if isinstance(termination, TerminateIfAll) else any(met)


def _watches_stall(termination: Termination) -> bool:
    return isinstance(termination, DeltaToleranceTermination | SmallGain) or any(
        map(_watches_stall, _parts(termination))
    )


def _parts(termination: Termination) -> list[Termination]:
    if hasattr(termination, "termination"):
        return [termination.termination]
    return list(getattr(termination, "criteria", getattr(termination, "terminations", ())))
