"""What the driver does about gradients that cannot be used. The runs themselves are always kept."""

import logging
from collections.abc import Mapping

from sbo.core.runs import Evaluation, Runs, Status
from sbo.evaluation.attempt import Unusable
from sbo.evaluation.gradients import Fault


class GradientWatch:
    """A wrong shape from the start is a mistake, which stops the study. Any other fault is named once."""

    def __init__(self) -> None:
        self._faults: list[tuple[Evaluation, str, Fault]] = []
        self._named: set[tuple[str, str]] = set()

    def note(self, run: Evaluation, faults: Mapping[str, Fault]) -> None:
        """Any thread may."""
        self._faults.extend((run, name, fault) for name, fault in faults.items() if run.status == Status.DONE)

    def refusal(self, runs: Runs) -> Unusable | None:
        """Go through the faults since the last call."""
        refusal = None
        while self._faults:
            run, name, fault = self._faults.pop(0)
            place = f"run {run.id}" + f" ({run.fidelity})" * bool(run.fidelity)
            if fault.misshapen and not _has_worked(runs.at(run.fidelity), run):
                refusal = refusal or Unusable(f"{fault.text}. The values of {place} are kept.")
            elif (run.fidelity, name) not in self._named:
                self._named.add((run.fidelity, name))
                logging.getLogger("sbo").warning("%s lacks a gradient, and counts without it: %s", place, fault.text)
        return refusal


def _has_worked(runs: Runs, faulty: Evaluation) -> bool:
    """Whether another run has a gradient that this one lacks."""
    return any(own.keys() - faulty.gradients.keys() for own in runs.log["gradients"])
