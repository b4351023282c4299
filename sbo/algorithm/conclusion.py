"""What a run says when it ends."""

import numpy as np

from sbo.core.runs import Runs
from sbo.core.study import Stop, Study


class AllFailedWarning(RuntimeWarning):
    """No evaluation of a run has succeeded."""


def has_succeeded(runs: Runs) -> bool:
    return bool((runs.succeeded & ~runs.earlier).any())


def conclusion(study: Study, stop: Stop, budget: float, recent_failures: np.ndarray) -> tuple[Stop, str]:
    """The reason to record, and the message. `recent_failures` flags those since the last resume."""
    runs, failed = study.runs, study.failures
    if failed and not has_succeeded(runs) and stop != "interrupted":
        first = runs.reason(int(recent_failures.argmax())) if recent_failures.any() else failed[0].reason
        return "failing", f"All {len(failed)} evaluations failed. The first error: {first}"
    message = {
        "budget": f"The budget of {budget} evaluations is spent.",
        "exhausted": f"The space is used up: no new design is left after {study.spent} evaluations.",
        "interrupted": f"Interrupted after {study.spent} evaluations.",
    }.get(stop, f"The termination criterion was met after {study.spent} evaluations.")
    if failed:
        message += f" {len(failed)} failed, the first with: {failed[0].reason.rstrip('.')}."
    if not runs.feasible[study.is_best].all():
        message += " No design is feasible: the result is the least violating one, and is infeasible."
    return stop, message
