"""The limits inside a pymoo termination, however it is nested."""

import math
from typing import Any

from pymoo.core.termination import TerminateIfAll, Termination
from pymoo.termination.max_eval import MaximumFunctionCallTermination
from pymoo.termination.max_gen import MaximumGenerationTermination
from pymoo.termination.max_time import TimeBasedTermination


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


def update_termination(algorithm: Any) -> None:
    if algorithm.study.best_ids:
        algorithm.termination.update(algorithm)
    elif _limit_reached(algorithm.termination, algorithm):
        algorithm.termination.perc = 1.0


def _limit_reached(termination: Termination, algorithm: Any) -> bool:
    """Whether the limits on evaluations, iterations and time alone say stop. The other criteria need an optimum."""
    if isinstance(termination, MaximumFunctionCallTermination | MaximumGenerationTermination | TimeBasedTermination):
        return bool(termination.update(algorithm) >= 1)
    reached = [_limit_reached(part, algorithm) for part in _parts(termination)]
    return all(reached) if isinstance(termination, TerminateIfAll) else any(reached)


def _parts(termination: Termination) -> list[Termination]:
    if hasattr(termination, "termination"):
        return [termination.termination]
    return list(getattr(termination, "criteria", getattr(termination, "terminations", ())))
