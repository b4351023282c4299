"""Results that the user tells, matched to the designs that were asked."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from pymoo.core.individual import Individual

from sbo.core.description import Description
from sbo.core.runs import Evaluation, Runs, Status
from sbo.evaluation.attempt import Outcome, judge
from sbo.evaluation.gradients import of_individual
from sbo.evaluation.ledger import Ledger
from sbo.evaluation.scheduler import Finished
from sbo.evaluation.simulators import PymooSimulator
from sbo.evaluation.variables import encode, outputs_behind

# How far, as a share of each variable's range, a told design may lie from the pending one that it answers.
ROUNDING = 1e-3


def take_told(ledger: Ledger, description: Description, told: Individual | Iterable[Individual]) -> Iterator[Finished]:
    """Store the result that each individual carries, unless it was told before. Enter each before taking the next."""
    for one in [told] if isinstance(told, Individual) else told:
        fidelity, x = fidelity_of(one, description), encode(description.space, [one.X])
        # The responses of a coarse model with goals of its own say nothing under the true one's.
        foreign = bool(fidelity) and isinstance(ledger.simulators[fidelity or ""], PymooSimulator)
        outcome = _outcome(description, one, None if foreign else one.get("run"))
        evaluation = _match(ledger.runs, one.get("attempt"), fidelity, x, outcome) or ledger.add(x, [fidelity or ""])[0]
        if evaluation.status == Status.PENDING:
            # The user may have rounded the design, or run another model: what was simulated is kept.
            fidelity = evaluation.fidelity if fidelity is None else fidelity
            simulated = replace(evaluation, design=description.space.decode(x)[0], fidelity=fidelity)
            yield ledger.finish(simulated, outcome), {k: v for k, v in one.data.items() if k != "problem"}


def fidelity_of(one: Individual, description: Description) -> str | None:
    """None if it does not say. Without coarse models, the name is the problem's to use for anything."""
    fidelity = one.get("fidelity") if description.fidelities else None
    if fidelity is not None and fidelity not in ("", *description.fidelities):
        known = ", ".join(map(repr, description.fidelities))
        raise ValueError(f'a design has the fidelity {fidelity!r}; give "" for a true run, or one of {known}')
    return None if fidelity is None else str(fidelity)


def _outcome(description: Description, one: Individual, run: Any) -> Outcome:
    if reason := one.get("failure"):
        return Outcome(Status.FAILED, reason=str(reason))
    if one.F is None or not np.size(one.F):
        raise ValueError("a design was told without F; evaluate it first, or set F to NaN if it failed")
    if not np.isfinite(np.asarray(one.F, float)).all():
        return Outcome(Status.FAILED, reason=f"F is {np.ravel(one.F).tolist()}")
    outputs = outputs_behind(description, 1, one.F, one.G, one.H)[0]
    told = judge(
        Description(description.space, description.outputs), dict(zip(description.output_names, outputs, strict=True))
    )
    # An individual that the problem itself evaluated brings its responses along.
    if isinstance(run, Evaluation) and run.design == description.space.decode(encode(description.space, [one.X]))[0]:
        return replace(told, values=run.values, tallies=run.tallies, arrays=run.arrays, gradients=run.gradients)
    gradients, faults = of_individual(description, one)
    return replace(told, gradients=gradients, gradient_faults=faults)


def _match(runs: Runs, name: Any, fidelity: str | None, x: np.ndarray, outcome: Outcome) -> Evaluation | None:
    """The run that a told result belongs to: by name, else by design. A new value at an old design is new."""
    space = runs.description.space
    x, X = space.canonical(x), space.canonical(runs.X)
    alike = np.full(len(runs), True) if fidelity is None else runs.log["fidelity"] == fidelity
    same = (x == X).all(axis=1) & alike
    finished = map(runs.recorded, np.flatnonzero(same & ~runs.pending).tolist())
    repeats = [one for one in finished if (one.status, one.values) == (outcome.status, outcome.values)]
    # Designs that went through a text file come back with fewer digits.
    gaps = (np.abs(X - x) / np.maximum(space.upper - space.lower, np.finfo(float).eps)).max(axis=1)
    close = [runs.recorded(row) for row in np.argsort(gaps) if gaps[row] <= ROUNDING and (runs.pending & alike)[row]]
    named = [one for one in runs.evaluations(runs.pending) + repeats if one.name == name]
    waiting = runs.evaluations(same & runs.pending)
    if not named and len({one.fidelity for one in waiting}) > 1:
        raise ValueError("a design that was asked for at several fidelities was told without its fidelity; set that")
    return next(iter(named + waiting + repeats + close), None)
