"""A design's cases. Each is an attempt of its own, in a folder of its own, and together they are one run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sbo.core.description import AXIS, VALUES, Description, in_case, settings_of
from sbo.core.runs import Status
from sbo.evaluation.attempt import Outcome, Simulator, marked_outcome, run_attempt


def case_folders(description: Description, folder: Path | None) -> list[Path]:
    return [folder / case for case in description.case_names] if folder else []


def case_job(description: Description, design: dict[str, Any], folder: Path | None, case: str) -> tuple[Any, ...]:
    """What `run_attempt` takes after the simulator."""
    return description.settings.get("", {}) | settings_of(description.cases, case) | design, folder and folder / case


def run_design(simulator: Simulator, design: dict[str, Any], folder: Path | None) -> Outcome:
    """Run the cases in turn, until one fails."""
    outcomes = {}
    for case in simulator.description.case_names:
        outcomes[case] = run_attempt(simulator, *case_job(simulator.description, design, folder, case))
        if outcomes[case].status != Status.DONE:
            break
    return merged(outcomes)


def ended(description: Description, folder: Path) -> Outcome | None:
    """How the design in this folder ended, if it did: with all its cases, or with one that failed."""
    outcomes = {case: own for case in description.case_names if (own := marked_outcome(folder / case))}
    failed = any(own.status != Status.DONE for own in outcomes.values())
    return merged(outcomes) if failed or len(outcomes) == len(description.case_names) else None


def merged(outcomes: Mapping[str, Outcome]) -> Outcome:
    if "" in outcomes:
        return outcomes[""]

    def gathered(part: str) -> dict[str, Any]:
        return {_renamed(k, case): v for case, own in outcomes.items() for k, v in (getattr(own, part) or {}).items()}

    reasons = [f"case {case}: {own.reason}" for case, own in outcomes.items() if own.status != Status.DONE]
    return Outcome(
        Status.FAILED if reasons else Status.DONE,
        gathered("values"),
        next(iter(reasons), ""),
        min((own.started for own in outcomes.values() if own.started), default=None),
        max((own.ended for own in outcomes.values() if own.ended), default=None),
        tallies=gathered("tallies"),
        arrays=gathered("arrays"),
        gradients=gathered("gradients"),
        gradient_faults=gathered("gradient_faults"),
    )


def _renamed(name: str, case: str) -> str:
    stem = name.removesuffix(AXIS).removesuffix(VALUES)
    return in_case(stem, case) + name[len(stem) :]
