"""The boxes that steps search.

No trust radius is carried from step to step. It is read off the runs, as the distance from the focus to its
(d + 1)-th neighbour, cut back for each later run nearby that did no better.
"""

from dataclasses import replace

import numpy as np

from sbo.search import settings
from sbo.search.geometry import Region, model_rows, separated
from sbo.search.ranking import Ranking
from sbo.search.settings import Retreat


def trust_radius(spacing: float, misses: int, retreat: Retreat = settings.PLAIN_RETREAT) -> float:
    return min(spacing * max(settings.GROWTH * retreat.shrinkage**misses, retreat.least_share), settings.MOST_RADIUS)


def trust_region(ranking: Ranking, focus: int) -> tuple[Region, int]:
    """The region round `focus`, and the number of runs in it that have failed to do better."""
    landscape, width, reach = ranking.landscape, ranking.width, ranking.landscape.reach(focus)
    if len(landscape.space.scattered):
        # A copy with other values of the fixed parameters lies on its design, but is no step of the search.
        reach = np.where(landscape.relevant, reach, 1.0)
    # Counting past the focus's own batch makes the radius span the step that found it.
    neighbour = min(landscape.runs_for_slopes(settings.LEAST_NEIGHBOURS) + 3 * width // 2, len(ranking.rows) - 1)
    spacing = max(np.sort(reach[ranking.rows])[neighbour], settings.LEAST_SPACING) if neighbour else 1.0
    later = slice(max(focus + 1, landscape.initial_size), None)
    misses = int(((reach <= 1.01 * settings.GROWTH * spacing) & ~landscape.runs.pending)[later].sum())
    misses = misses if width == 1 else 2 * (misses // width)
    radius, size = trust_radius(spacing, misses, landscape.retreat), model_rows(landscape.d, width)
    first, opening = (settings.SLOPED_RADIUS, 1) if landscape.sloped else (settings.FIRST_RADIUS, settings.OPENING)
    radius = min(radius, first * settings.FIRST_GROWTH ** np.clip(len(ranking.rows) - opening, 0, 10))
    radius = max(radius, settings.RESOLVED_RADIUS * landscape.task.resolution)
    if landscape.noisy.any():
        radius, size = max(radius, settings.NOISY_RADIUS), max(size, settings.NOISY_ROWS)
    return landscape.region(focus, radius, ranking.rows, size), misses


def wide_region(ranking: Ranking, radius: float) -> Region:
    """A region round the best run whose models see one run of each cluster: the lie of the land, not its ripples."""
    landscape, size = ranking.landscape, model_rows(ranking.landscape.d, ranking.width)
    separation = 0 if landscape.noisy.any() else min(radius, 0.5) / settings.SURVEY_CELLS
    spread = separated(landscape.P, ranking.order, separation, 2 * size + 60)
    rows = spread if len(spread) > landscape.d + 1 else ranking.rows
    return landscape.region(ranking.best, radius, rows, max(size, settings.SURVEY_ROWS))


def option_region(ranking: Ranking, axis: int, rows: np.ndarray) -> Region:
    """A region that keeps to the option of `rows`, best first. Its models see those, and the initial design."""
    landscape = ranking.landscape
    seen = np.union1d(rows, ranking.rows[: landscape.initial_size])
    region = landscape.region(int(rows[0]), settings.MOST_RADIUS, seen, model_rows(landscape.d, ranking.width))
    held, centre = np.arange(landscape.d) == axis, landscape.U[region.focus]
    lower, upper = np.where(held, centre - 1e-6, region.lower), np.where(held, centre + 1e-6, region.upper)
    return replace(region, lower=lower, upper=upper)


def front_region(ranking: Ranking) -> Region:
    """The whole space or, once there are too many runs for one model, the part round some design of the front."""
    landscape = ranking.landscape
    focus = int(np.random.default_rng([landscape.task.seed, len(landscape.runs)]).choice(ranking.front))
    size, reach = max(settings.FRONT_ROWS, 3 * landscape.d), np.sort(landscape.reach(focus, ranking.rows))
    return landscape.region(focus, 1.0 if len(reach) <= size else max(reach[size], 1e-6), ranking.rows, size)


def home_region(ranking: Ranking) -> Region:
    """That of an ordinary step."""
    return front_region(ranking) if len(ranking.front) else trust_region(ranking, ranking.best)[0]
