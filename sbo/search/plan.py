"""A step on the models: what it wants, and the design that comes of it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from sbo.search import settings
from sbo.search.acquisition import FORBIDDEN, Acquisition
from sbo.search.criteria import Hypervolume, Minimum
from sbo.search.geometry import Region, coordinates
from sbo.search.landscape import Landscape
from sbo.search.regions import blind_direction, spacing_of
from sbo.search.settings import Aim, Stance
from sbo.search.situation import Situation, Turn
from sbo.search.subsolvers.solve import Subsolver


@dataclass(frozen=True, eq=False)
class Plan:
    """Where to search, by which criterion, and what a design must promise.

    parents          points of the unit cube to search round, the focus first
    least_gain       by how much a feasible design must beat the focus; None if it need not
    most_violation   how far the design may break the constraints otherwise
    spacing          the distance that it keeps from the runs, and `pending_spacing` from those under way
    across           a direction along which it should move, if it can
    """

    region: Region
    stance: Stance
    caution: float
    criterion: Minimum | Hypervolume
    parents: np.ndarray
    least_gain: float | None
    spacing: float
    pending_spacing: float
    most_violation: float = FORBIDDEN / 2
    across: np.ndarray | None = None


def towards_minimum(situation: Situation, turn: Turn, region: Region, stance: Stance, caution: float) -> Plan:
    """The plan to lower the first objective, or the violation while the focus is infeasible."""
    landscape, ranking, focus = situation.landscape, situation.ranking, region.focus
    least_gain, most_violation = None, Plan.most_violation
    if ranking.feasible[focus] and stance.aim is Aim.EXPLOIT:
        yielding = ranking.progress(focus) > settings.STALLED
        least_gain = (settings.LEAST_GAIN if yielding else settings.LEAST_STALLED_GAIN) * ranking.unit(focus)
    elif situation.exact:
        most_violation = min((1 - 1e-6) * ranking.violation[focus], most_violation)
    parents = np.vstack([landscape.U[[focus]], turn.pending[region.holds(turn.pending)][:2]])
    pending = np.abs(coordinates(situation.space, turn.pending) - landscape.P[focus]).max(axis=1).min(initial=np.inf)
    spacings = spacing_of(stance.aim, region), settings.PENDING_SHARE * pending
    across = blind_direction(landscape, region) if stance.aim is Aim.SCOUT else None
    return Plan(region, stance, caution, Minimum(), parents, least_gain, *spacings, most_violation, across)


def first_design(situation: Situation, turn: Turn, plans: Iterable[Plan]) -> np.ndarray:
    """Follow the plans until one yields a design, and return that as a row of X; or no row."""
    for plan in plans:
        if len(U := _follow(situation, turn, plan)):
            return situation.space.from_unit(U)
    return turn.nothing


def _follow(situation: Situation, turn: Turn, plan: Plan) -> np.ndarray:
    landscape, task, models = situation.landscape, situation.task, situation.models(plan.region)
    known, pending = landscape.P[plan.region.rows], coordinates(situation.space, turn.pending)
    columns, optimism = np.arange(models.n_goals), plan.stance.optimism
    acquisition = Acquisition(
        situation.space,
        plan.region,
        models,
        landscape.goals,
        task.cheap,
        optimism,
        plan.caution,
        known,
        pending,
        columns,
    )
    pool = Subsolver(acquisition, plan.criterion, plan.stance.aim, task.inner, turn.random).run(plan.parents)
    if plan.least_gain is None:
        promising = pool.violation <= plan.most_violation
    else:
        bar = plan.criterion.to_beat(acquisition.predict(plan.parents[:1])[0][0]) - plan.least_gain
        promising = (pool.cost < bar) & (pool.violation == 0)
    return _first_apart(landscape, plan, pool.U[promising], pending)


def _first_apart(landscape: Landscape, plan: Plan, U: np.ndarray, pending: np.ndarray) -> np.ndarray:
    P, focus = coordinates(landscape.space, U), plan.region.focus
    near = landscape.reach(focus) <= np.abs(P - landscape.P[focus]).max(initial=0) + plan.spacing
    apart = cdist(P, landscape.P[near], "chebyshev").min(axis=1) > plan.spacing
    if len(pending):
        apart &= cdist(P, pending, "chebyshev").min(axis=1) > max(plan.spacing, plan.pending_spacing)
    if plan.across is not None:
        across = apart & (np.abs((U - landscape.U[focus]) @ plan.across) > plan.spacing)
        apart = across if across.any() else apart
    return U[apart][:1]
