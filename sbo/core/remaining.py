"""How much a search has still to gain, from its results alone, so that `sbo status` can say it at once.

A search that still gains goes on gaining, and one whose best results still scatter has not found the bottom.
docs/benchmarks.md measures how often this is wrong.
"""

from dataclasses import dataclass

import numpy as np

from sbo.core.runs import Runs

# The window is a third of the runs, and at least d + WINDOW_SURPLUS, with d counted up to MOST_WINDOW_VARIABLES.
WINDOW_SHARE, WINDOW_SURPLUS, MOST_WINDOW_VARIABLES = 1 / 3, 5, 10
# The estimate is so many times the window's gain, or the spread of the LEADERS best results.
MARGIN, LEADERS = 2.0, 5
# Hypervolumes are taken to this share of the front's range beyond it, and exactly for up to so many objectives.
REFERENCE_MARGIN, EXACT_OBJECTIVES = 0.1, 4


@dataclass(frozen=True)
class RemainingGain:
    """What so many more `runs` are likely to gain at most.

    share   of the best objective's size, or of the front's hypervolume
    amount  in the objective's units; None for a front
    """

    runs: int
    share: float
    amount: float | None

    def sentence(self, runs: Runs) -> str:
        if not self.share:
            return "The search has settled: further runs are unlikely to gain anything."
        percent = f"{100 * self.share:.2g}%" if self.share < 0.995 else ""
        if self.amount is None:
            size = f"{percent or '100%'} to the front's hypervolume"
            return f"Another {self.runs} runs are likely to add at most {size}."
        objective = next(output for output in runs.description.outputs if output.sense)
        # An objective that has always been positive, such as a mass, may well be unable to lose more than it has.
        if not percent and (runs.F[runs.succeeded] > 0).all():
            return f"Another {self.runs} runs may still improve {objective.name} by a large share of its value."
        size = " ".join(filter(None, [f"{self.amount:.2g}", objective.unit, percent and f"({percent})"]))
        return f"Another {self.runs} runs are likely to improve {objective.name} by at most {size}."


def remaining_gain(runs: Runs, best: np.ndarray) -> RemainingGain | None:
    """`best` flags the result. None until a design has been feasible for a whole window of the study's own runs.

    Runs that sought another optimum gained nothing towards this one, which is no sign that the search has settled.
    """
    description = runs.description
    own = np.flatnonzero(runs.informative & ~runs.pending & ~runs.earlier & (runs.ids > description.revised))
    least = min(len(description.space.free), MOST_WINDOW_VARIABLES) + WINDOW_SURPLUS
    window = max(int(WINDOW_SHARE * len(own)), least)
    if len(own) < window + WINDOW_SURPLUS or not best.any() or not runs.feasible[best].all():
        return None
    counted, result = runs.feasible & description.space.contains(runs.X), runs.F[best]
    # Under a reliability the nominal optimum moves first, and the result follows.
    recent, first = np.isin(np.arange(len(runs)), own[-window:]), runs.F[:, 0]
    ahead = first[counted & ~recent].min(initial=np.inf) - first[counted].min() if description.reliability else 0
    # A run that beats the result was passed over for a reason, such as noise.
    counted &= (result.min(axis=0) <= runs.F).all(axis=1)

    def before(count: int) -> np.ndarray:
        return runs.F[counted & ~np.isin(np.arange(len(runs)), own[-count:])]

    if not len(before(window)):
        return None
    if description.n_obj > 1:
        return RemainingGain(len(own) // 2, min(MARGIN * _missing_volume(before(window), result), 1), None)
    lowest = float(result.min())
    # A result that is exact stands alone, so the scatter ceases to count once it has stood for two windows.
    standing = before(2 * window).min(initial=np.inf) == lowest
    spread = 0 if standing else np.unique(runs.F[counted])[:LEADERS][-1] - lowest
    amount = float(max(MARGIN * (before(window).min() - lowest), MARGIN * ahead, spread))
    return RemainingGain(
        len(own) // 2, amount / max(abs(lowest), np.finfo(float).eps * amount) if amount else 0, amount
    )


def _missing_volume(F: np.ndarray, front: np.ndarray) -> float:
    """The share of the front's hypervolume that the rows of F lack."""
    import moocore

    span = np.ptp(front, axis=0)
    span = np.where(span > 0, span, 1)
    volume = moocore.hypervolume if front.shape[1] <= EXACT_OBJECTIVES else moocore.hv_approx
    scaled = (moocore.filter_dominated((rows - front.min(axis=0)) / span) for rows in (F, front))
    earlier, now = (volume(rows, ref=np.full(len(span), 1 + REFERENCE_MARGIN)) for rows in scaled)
    return max(1 - earlier / now, 0.0)


def read_amount(text: str | float, of: str = "the objective") -> tuple[float, bool]:
    """The size, and whether it is a share: "1%" is one, and a number is in the units `of` something."""
    is_share = isinstance(text, str) and text.strip().endswith("%")
    try:
        size = float(str(text).strip().removesuffix("%"))
    except ValueError:
        size = np.nan
    if not 0 < size < np.inf:
        raise ValueError(f'must be a share such as "1%", or a positive amount of {of}, not {text!r}')
    return size / 100 if is_share else size, is_share
