"""A step on the models: what it wants, and the design that comes of it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from sbo.search import settings
from sbo.search.acquisition import FORBIDDEN, Acquisition
from sbo.search.criteria import Hypervolume, Minimum
from sbo.search.gain import ExpectedGain, Frontier
from sbo.search.geometry import Region, coordinates
from sbo.search.landscape import Landscape
from sbo.search.settings import Aim, Stance
from sbo.search.situation import Situation, Turn
from sbo.search.subsolvers.solve import Pool, Subsolver


@dataclass(frozen=True, eq=False)
class Plan:
    """What to search and by which criterion, and what a design must promise.

    parents          points of the unit cube to search round, the focus first
    least_gain       by how much a feasible design must beat the focus; None if it need not
    pending_spacing  the distance that it keeps from the designs under way
    most_violation   how far it may break the constraints otherwise
    spacing          the distance that it keeps from every run
    """

    acquisition: Acquisition
    aim: Aim
    criterion: Minimum | Hypervolume
    parents: np.ndarray
    least_gain: float | None
    pending_spacing: float
    most_violation: float = FORBIDDEN / 2
    spacing: float = settings.LEAST_SPACING


def towards_minimum(situation: Situation, turn: Turn, region: Region, stance: Stance, rival: int | None = None) -> Plan:
    """The plan to lower the first objective, or the violation, below that of the focus or else of the `rival` run."""
    landscape, ranking, focus = situation.landscape, situation.ranking, region.focus
    least_gain, most_violation = None, Plan.most_violation
    if ranking.feasible[focus] and stance.aim is Aim.EXPLOIT:
        yielding = ranking.progress(focus) > settings.STALLED
        least_gain = (settings.LEAST_GAIN if yielding else settings.LEAST_STALLED_GAIN) * ranking.unit(focus)
    elif situation.exact:
        most_violation = min((1 - 1e-6) * ranking.violation[focus], most_violation)
    if stance.aim is Aim.GAIN:
        acquisition: Acquisition = _expected_gain(situation, turn, region, stance, focus if rival is None else rival)
    else:
        models = situation.models(region).awaiting(turn.pending, [0])
        acquisition = Acquisition.of(models, stance.optimism, ranking.caution())
    parents = np.vstack([landscape.U[[focus]], turn.pending[region.holds(turn.pending)][:2]])
    pending = np.abs(coordinates(situation.space, turn.pending) - landscape.P[focus]).max(axis=1).min(initial=np.inf)
    return Plan(
        acquisition, stance.aim, Minimum(), parents, least_gain, settings.PENDING_SHARE * pending, most_violation
    )


def _expected_gain(situation: Situation, turn: Turn, region: Region, stance: Stance, rival: int) -> ExpectedGain:
    """Designs under way are believed to turn out as predicted."""
    models, goals, level = situation.models(region), situation.landscape.goals, situation.ranking.level(rival)
    columns = np.arange(models.n_goals)
    if len(pending := turn.pending[region.holds(turn.pending)]):
        Y, backoff = models.mean(pending, columns), models.backoff(pending)
        Y = Y if backoff is None else Y + backoff
        believed = Y[goals.violation(goals.constraints(Y)) == 0, 0]
        level = level if level is None else believed.min(initial=level)
    # While nothing is feasible, the objective only breaks ties.
    worst = situation.ranking.Y[region.rows, 0].max()
    frontier = Frontier.at(worst, settings.TIE_BREAK) if level is None else Frontier.at(level)
    return ExpectedGain.of(models.awaiting(turn.pending, columns), stance.optimism, frontier=frontier)


def first_design(situation: Situation, turn: Turn, plans: Iterable[Plan]) -> np.ndarray:
    """Follow the plans until one yields a design, and return that as a row of X; or no row."""
    return next(filter(len, (best_design(situation, turn, [plan]) for plan in plans)), turn.nothing)


def best_design(situation: Situation, turn: Turn, plans: Iterable[Plan]) -> np.ndarray:
    """Follow all of the plans, whose costs are alike in kind, and return the design that promises most; or no row."""
    pools = [_apart(situation.landscape, plan, _promising(situation, turn, plan), turn.pending) for plan in plans]
    return situation.space.from_unit(Pool.ranked(pools).U[:1])


def _promising(situation: Situation, turn: Turn, plan: Plan) -> Pool:
    """The points that the search of the models finds good enough, best first."""
    pool = Subsolver(plan.acquisition, plan.criterion, plan.aim, situation.task.inner, turn.random).run(plan.parents)
    if plan.least_gain is None:
        good = pool.violation <= plan.most_violation
    else:
        bar = plan.criterion.to_beat(plan.acquisition.predict(plan.parents[:1])[0][0]) - plan.least_gain
        good = (pool.cost < bar) & (pool.violation == 0)
    return pool.only(good)


def _apart(landscape: Landscape, plan: Plan, pool: Pool, pending: np.ndarray) -> Pool:
    P, region = coordinates(landscape.space, pool.U), plan.acquisition.region
    roughness = 0 if landscape.noisy.any() else min(plan.acquisition.models.noise / settings.ROUGH_NOISE, 1)
    focus, spacing = region.focus, max(settings.ROUGH_SPACING * roughness * region.radius, plan.spacing)
    spacing = max(spacing, landscape.task.resolution)
    near = landscape.reach(focus) <= np.abs(P - landscape.P[focus]).max(initial=0) + spacing
    apart = cdist(P, landscape.P[near & landscape.relevant], "chebyshev").min(axis=1, initial=np.inf) > spacing
    if len(pending):
        distances = cdist(P, coordinates(landscape.space, pending), "chebyshev").min(axis=1)
        apart &= distances > max(spacing, plan.pending_spacing)
    return pool.only(apart)
