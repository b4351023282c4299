"""Polish where a goal has corners, at which SLSQP alone would stall.

Planes that touch the goal, as a function of the responses, stand in for it (Kelley 1960). For a largest stress each
plane is one element's stress, which is smooth in the design. Planes are added until they meet the goal at the optimum.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress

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
    kinked = acquisition.models.kinked & np.isin(np.arange(acquisition.models.n_goals), acquisition.columns)
    width, tolerance = region.upper - region.lower, settings.CUT_TOLERANCE * acquisition.goals.scales
    points, planes, reach = [start], [composite.tangent(start)], 0.25
    rounds, count = settings.LONG_CUTS if composite.long else settings.CUTS

    def gaps(goals: np.ndarray, place: np.ndarray) -> np.ndarray:
        """By how many tolerances the goals with corners lie above each plane."""
        return np.array([((goals - heights - slopes @ place) / tolerance)[kinked] for heights, slopes in planes])

    for _ in range(rounds):
        around = points[-1] + reach * width * movable * random.standard_normal((count, len(start)))
        probes = np.vstack([points[-1], around.clip(region.lower, region.upper)])
        true, places = composite.mean(probes), composite.places(probes)
        for probe, goals, place in zip(probes, true, places, strict=True):
            if gaps(goals, place).min(axis=0).max() > 1:
                planes.append(composite.tangent(probe))
        # A plane that passes above the goal belongs to a concave part of it, and holds only where it touches.
        planes = list(compress(planes, gaps(true[0], places[0]).min(axis=1) >= -1)) or [composite.tangent(probes[0])]
        cuts = Cuts(kinked, *map(np.array, zip(*planes, strict=True)))
        points.append(polish(replace(acquisition, cuts=cuts), points[-1]))
        if (
            np.abs(gaps(composite.mean(points[-1][None])[0], composite.places(points[-1][None])[0]).min(axis=0)).max()
            <= 1
        ):
            break
        reach = min(reach, float(np.abs((points[-1] - points[-2]) / np.where(width, width, 1)).max()) / 4)
    return np.array(points[1:])
