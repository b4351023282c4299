"""The run of the user's present design, and how a result compares with it."""

from itertools import compress

import numpy as np

from sbo.core.description import Output
from sbo.core.runs import Runs
from sbo.core.wording import quantity

MOST_NAMED = 4


def present_row(runs: Runs) -> int | None:
    """Its latest result or, without one, its latest failure. None if there is no start, or it has not been run."""
    space = runs.description.space
    if not space.has_start:
        return None
    same = np.isclose(space.canonical(runs.X), space.centre, rtol=1e-9, atol=0).all(axis=1)
    rows = [*np.flatnonzero(same & runs.failed), *np.flatnonzero(same & runs.succeeded)]
    return int(rows[-1]) if rows else None


def change(before: float, after: float, unit: str = "") -> str:
    """Such as "-12%"; a difference where a share would mean nothing, as it does for a level in decibels."""
    if before == after:
        return "no change"
    if 0 < after < 10 * before:
        share = 100 * (after - before) / before
        return f"{share:+.0f}%" if abs(share) >= 10 else f"{share:+.2g}%"
    return f"{after - before:+.3g} {unit}".rstrip()


def comparison(runs: Runs, best: np.ndarray) -> str:
    """In a sentence or two. `best` flags the result."""
    description, row = runs.description, present_row(runs)
    if not (description.space.has_start and best.any()):
        return ""
    if row is None:
        return "The present design has not been run, so there is nothing to compare with."
    name = f"The present design, run {runs.ids[row]},"
    if runs.failed[row]:
        return f"{name} failed."
    if best[row] and runs.feasible[row]:
        return f"{name} is {'on the front' if description.n_obj > 1 else 'still the best'}."
    own = list(zip(description.outputs, runs.outputs[row].tolist(), strict=True))
    objectives = [output.sense is not None for output in description.outputs]
    values = ", ".join(_value(*pair) for pair in compress(own, objectives))
    broken = [output.name for output, value in own if output.is_constraint and not output.holds(value)]
    breaks = f" and breaks {', '.join(broken[:MOST_NAMED])}{' and more' * (len(broken) > MOST_NAMED)}" * bool(broken)
    sentence = f"{name} has {values}{breaks}."
    if not runs.feasible[best].all():
        return sentence
    if description.n_obj > 1:
        better = int((runs.F[best] <= runs.F[row]).all(axis=1).sum())
        return f"{sentence} Of the front's {best.sum()} designs, {better} match or beat it in every objective."
    index = objectives.index(True)
    before, after = runs.outputs[[row, int(best.argmax())], index].tolist()
    unit = description.outputs[index].unit
    return f"{sentence} The best has {quantity(after, unit)} ({change(before, after, unit)})."


def _value(output: Output, value: float) -> str:
    return f"{output.name} = {quantity(value, output.unit)}"
