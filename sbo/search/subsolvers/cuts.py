"""Polish where a goal has corners, at which SLSQP alone would stall.

Planes that touch the goal, as a function of the responses, stand in for it (Kelley 1960). For a largest stress each
plane is one element's stress, which is smooth in the design. Planes are added until they meet the goal at the optimum.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sbo.search import settings
from sbo.search.acquisition import Acquisition, Cuts


def across_corners(
    acquisition: Acquisition,
    start: np.ndarray,
    movable: np.ndarray,
    polish: Callable[[Acquisition, np.ndarray], np.ndarray],
    random: np.random.Generator,
) -> np.ndarray:
    """Return the points that were reached, the last one last. Each has yet to be judged by the true goals."""
    composite, region = acquisition.models.composite, acquisition.region
    assert composite
    kinked, width = (
        acquisition.models.kinked & np.isin(np.arange(acquisition.models.n_goals), acquisition.columns),
        region.upper - region.lower,
    )
    scales, points, reach = acquisition.goals.scales, [start], 0.25
    heights, slopes = composite.tangents(start[None])
    for _ in range(settings.CUT_ROUNDS):
        around = points[-1] + reach * width * movable * random.standard_normal((settings.CUT_PROBES, len(start)))
        probes = np.vstack([points[-1], around.clip(region.lower, region.upper)])
        true, places = composite.mean(probes), composite.places(probes)
        for probe, place, goals in zip(probes, places, true, strict=True):
            if (goals - (heights + slopes @ place).max(axis=0) > settings.CUT_TOLERANCE * scales)[kinked].any():
                heights, slopes = map(
                    np.concatenate, zip((heights, slopes), composite.tangents(probe[None]), strict=True)
                )
        # A plane that passes above the goal belongs to a concave part of it, and holds only where it touches.
        valid = (heights + slopes @ places[0] - true[0] <= settings.CUT_TOLERANCE * scales)[:, kinked].all(axis=1)
        heights, slopes = (heights[valid], slopes[valid]) if valid.any() else composite.tangents(probes[:1])
        points.append(polish(replace(acquisition, cuts=Cuts(kinked, heights, slopes)), points[-1]))
        gap = composite.mean(points[-1][None])[0] - (heights + slopes @ composite.places(points[-1][None])[0]).max(
            axis=0
        )
        if (np.abs(gap) <= settings.CUT_TOLERANCE * scales)[kinked].all():
            break
        reach = min(reach, float(np.abs((points[-1] - points[-2]) / np.where(width, width, 1)).max()) / 4)
    return np.array(points[1:])
