"""How far a nominal design must stay inside each limit, so that its copies meet all of them at the asked rate.

g  a limit's nominal value, which must not be positive
q  the rise that the limit exceeds as built with the allowed chance of failure, with a margin for the model's doubt
s  by how much q grows for one more normal score
c  = −(g + q) / s, the scores that a limit has to spare by itself

Limits that are tight together share the allowed chance, so each backs off by q + s·crowding. The crowding is the gap
between the least c and a soft least, since the chances in the tails add like exponentials. It follows the design, so
the search can spend the risk on the limits that cost most. At an anchor, all of this is set from weighted draws and
is exact; near it, q and s follow their slopes.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri, softmax

from sbo.search import settings
from sbo.search.tolerances.as_built import Limits, built
from sbo.search.tolerances.tails import Draws, rough_rises, worst_points

DIFFERENCE_STEP = 1e-4


class Verdict(NamedTuple):
    """For n designs: the back-off of each inequality, and the scores that the hazard and the whole design lack."""

    backoff: np.ndarray
    hazard: np.ndarray
    lack: np.ndarray


@dataclass(eq=False)
class Backoff:
    """About the anchor `u`, in the search's unit cube. Arrays run over `Limits.all`.

    near      the limits that were drawn; the others are too far to matter, and their q is rough
    doubt     the model's error where each limit is likely to break
    slopes    (d, limits) those of q
    probes    for each near limit, rows of Z at which it is likely to break, the likeliest first
    """

    limits: Limits
    u: np.ndarray
    g: np.ndarray
    q: np.ndarray
    s: np.ndarray
    doubt: np.ndarray
    slopes: np.ndarray
    near: np.ndarray
    probes: dict[int, np.ndarray]
    softness: float = 1.0
    offset: float = 0.0

    @classmethod
    def about(cls, limits: Limits, measured: np.ndarray, reliability: float) -> "Backoff":
        """`measured` holds the inequalities of the design's own run."""
        chance, space = settings.SPENT_RISK * (1 - reliability), limits.as_built.space
        radius, origin = max(-float(ndtri(chance)), 1.0), np.zeros((1, limits.size))
        nominal, q = limits.at(origin, limits.all)[0], rough_rises(limits, radius)
        g, doubt = np.append(measured, nominal[len(measured) :]), _rough_doubt(limits, radius)
        near, u = near_limits(g, q + doubt, radius), space.to_unit(limits.x[None])[0]
        self = cls(limits, u, g, q, np.maximum(q, doubt) / radius, doubt, np.zeros((len(u), len(g))), near, {})
        if len(near):
            self._draw(nominal, chance, radius)
        return self

    def _draw(self, nominal: np.ndarray, chance: float, radius: float) -> None:
        limits, near = self.limits, self.near
        worst = [worst_points(limits, limit, radius) for limit in near]
        draws = Draws.about(np.vstack([Z for Z, _ in worst]), radius, settings.SEARCH_DRAWS)
        rises = limits.at(draws.Z, near) - nominal[near]
        for limit, (Z, peaks), own in zip(near.tolist(), worst, rises.T, strict=True):
            low, q, high = draws.exceeded(own, ndtr(ndtri(chance) + np.array([0.3, 0.0, -0.7])))
            self.s[limit] = max(high - low, settings.LEAST_TAIL_SLOPE * own.std(), 1e-300)
            self.probes[limit] = np.vstack([Z, draws.typical(own, 2 * chance, settings.PROBES)])
            doubts = limits.doubt(limits.copies(self.probes[limit]), np.array([limit]))[:, 0]
            self.doubt[limit] = (doubts[: len(Z)].max() + doubts[len(Z) :].mean()) / 2
            own -= q
            self.q[limit] = q + max(nominal[limit] - self.g[limit], 0) + settings.BUILT_CAUTION * self.doubt[limit]
            self._slope(limit, Z, softmax(peaks * radius / self.s[limit]))
        clearances = -(self.g + self.q)[near] / self.s[near]
        joint = (rises / self.s[near] - (clearances - clearances.min())).max(axis=1)
        crowding, self.softness = float(draws.exceeded(joint, chance)), 1 / (radius + 0.6)
        # Limits that break together, as the cases of one output do, crowd each other less.
        self.softness *= np.clip((crowding + 0.03) / (self._crowding(clearances[None])[0] + 0.03), 0.2, 1.3)
        self.offset = crowding - float(self._crowding(clearances[None])[0])

    def _slope(self, limit: int, Z: np.ndarray, shares: np.ndarray) -> None:
        """A quantile's slope is the limit's mean slope over the places where it takes that value."""
        space, ordered = self.limits.as_built.space, self.limits.as_built.space.ordered
        X = space.from_unit(self.u + DIFFERENCE_STEP * np.eye(len(self.u) + 1, len(self.u), -1) * ordered, snap=False)
        copies = np.vstack([X, built(space, np.tile(X, (len(Z), 1)), np.repeat(Z, len(X), axis=0))])
        G = self.limits.mean(copies, np.array([limit])).reshape(-1, len(X))
        slopes = (G[:, 1:] - G[:, :1]) / DIFFERENCE_STEP
        self.slopes[:, limit] = shares @ slopes[1:] - slopes[0]

    @property
    def has_hazard(self) -> bool:
        return self.limits.models.failure is not None

    @property
    def is_confirmed(self) -> bool:
        """Whether the anchor nearly keeps its yield even if the models err by all that a stated interval allows."""
        further = (settings.YIELD_DOUBT - settings.BUILT_CAUTION) * self.doubt
        return bool((self.g + self.q + further <= settings.UNCONFIRMED_SCORES * self.s)[self.near].all())

    def _crowding(self, clearances: np.ndarray) -> np.ndarray:
        gaps = (clearances - clearances.min(axis=1, keepdims=True)) / self.softness
        return np.asarray(self.softness * logsumexp(-gaps, axis=1))

    def __call__(self, U: np.ndarray, G: np.ndarray) -> Verdict:
        """G holds the nominal inequalities at U. The back-off reads only the `near` ones."""
        count, sizes = G.shape[1], np.maximum(np.abs(self.q), self.s) + 1e-300
        growth = np.exp(np.tanh((U - self.u) @ (self.slopes / sizes) / settings.MOST_GROWTH) * settings.MOST_GROWTH)
        q, s = self.q * growth, self.s * growth
        if self.has_hazard:
            X = self.limits.as_built.space.from_unit(U, snap=False)
            G = np.hstack([G, self.limits.mean(X, self.limits.all[count:])])
        excess, crowding = G + q, np.zeros(len(U))
        if len(self.near):
            crowding = self.offset + self._crowding(-excess[:, self.near] / s[:, self.near])
        lacks = excess[:, self.near] / s[:, self.near] + crowding[:, None]
        hazard = excess[:, count] / s[:, count] + crowding if self.has_hazard else np.full(len(U), -np.inf)
        return Verdict(np.maximum(q + s * crowding[:, None], 0)[:, :count], hazard, lacks.max(axis=1, initial=-np.inf))


def near_limits(g: np.ndarray, rises: np.ndarray, radius: float) -> np.ndarray:
    """Those that scatter, and that copies break at all often. `rises` are those on the sphere of this radius."""
    moving = np.flatnonzero(rises > 1e-12 * np.abs(g))
    distances = -radius * g[moving] / rises[moving]
    order = np.argsort(distances, kind="stable")[: settings.MOST_NEAR_LIMITS]
    return np.sort(moving[order[distances[order] < radius + settings.NEAR_SCORES]])


def _rough_doubt(limits: Limits, radius: float) -> np.ndarray:
    corners = np.outer([-1, 1], np.ones(limits.size)) * radius / np.sqrt(limits.size)
    return np.asarray(limits.doubt(limits.copies(corners), limits.all).mean(axis=0))
