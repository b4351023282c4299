"""Take one point to a local optimum of the acquisition, by SLSQP.

s  the movable coordinates, scaled so that the region is [0, 1]
It minimizes t subject to goals(s) ≤ t and the constraints, which serves one goal and several alike. Slopes are central
differences from one batched prediction: that costs about as much as one point does, and suits any regressor. Long
responses cost by the point, and get one-sided differences.
"""

import numpy as np
from scipy.optimize import minimize

from sbo.search.acquisition import Acquisition
from sbo.search.repair import smooth_values

DIFFERENCE_STEP = 1e-5
# Within this distance of the last prediction its tangent is used, which hides rounding noise from the line search.
TANGENT_REACH = 2e-6
RESTORING_STEPS = 3


class _Local:
    """The goals, then the constraints, as functions of s."""

    def __init__(self, acquisition: Acquisition, start: np.ndarray, movable: np.ndarray, goals: np.ndarray) -> None:
        self.acquisition, self.start, self.movable, self.goals = acquisition, start, movable, goals
        region = acquisition.region
        self.lower, self.width = region.lower[movable], (region.upper - region.lower)[movable]
        self.steps = np.diag(np.maximum(DIFFERENCE_STEP, 1e-10 / self.width))
        F, C = acquisition.predict(start[None])
        self.anchor, self.watched = F[0], np.isfinite(C[0])
        self.sums, self.rows = np.ones((1, len(goals)), bool), self.watched[None]
        if cuts := acquisition.cuts:
            # Further pieces repeat the first, but where a goal has corners.
            n_obj, n_ieq, first = len(F[0]), acquisition.goals.n_ieq, np.arange(len(cuts.heights))[:, None] == 0
            self.sums = first | (goals[:, cuts.kinked[:n_obj]] != 0).any(axis=1)
            self.rows = self.watched & (
                first | np.isin(np.arange(len(C[0])), np.flatnonzero(cuts.kinked[n_obj : n_obj + n_ieq]))
            )
        composite = acquisition.models.composite
        self.one_sided = bool(composite and composite.long and not cuts)
        self.n_goals = int(self.sums.sum())
        self.at = np.full(len(self.lower), np.inf)

    def points(self, S: np.ndarray) -> np.ndarray:
        U = np.tile(self.start, (len(S), 1))
        U[:, self.movable] = self.lower + S * self.width
        return U.clip(0, 1)

    def linearize(self, s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if np.abs(s - self.at).max() > TANGENT_REACH:
            self.at = s.clip(0, 1)
            up, down = np.minimum(self.at + self.steps, 1), np.maximum(self.at - self.steps, 0)
            if self.one_sided:
                up, down = np.where(self.at > 0.5, down, up), self.at[None]
            V = self._values(self.points(np.vstack([up, down, *[self.at] * (not self.one_sided)])))
            self.value, self.slope = V[-1], (V[: len(s)] - V[len(s) : len(s) + len(down)]).T / (up - down).diagonal()
        return self.value + self.slope @ (s - self.at), self.slope

    def _values(self, U: np.ndarray) -> np.ndarray:
        models, (F, C) = self.acquisition.models, self.acquisition.pieces(U)
        parts = [((F - self.anchor) @ self.goals.T)[:, self.sums], C[:, self.rows], models.risk(U)]
        if cheap := self.acquisition.cheap:
            V = smooth_values(cheap, models.space, U)
            lower, upper = (np.broadcast_to(limit, V.shape[1]) for limit in (cheap.lower, cheap.upper))
            parts += [(V - upper)[:, np.isfinite(upper)], (lower - V)[:, np.isfinite(lower)]]
        return np.nan_to_num(np.hstack(parts), nan=1e30, posinf=1e30, neginf=-1e30)

    def margins(self, s: np.ndarray) -> np.ndarray:
        own = np.broadcast_to(self.acquisition.margins(self.points(s[None])), self.rows.shape)[self.rows]
        return np.concatenate([np.zeros(self.n_goals), own, np.zeros(len(self.value) - self.n_goals - len(own))])

    def restore(self, s: np.ndarray, margins: np.ndarray, norms: np.ndarray) -> np.ndarray:
        """Take Newton steps onto the constraints, which SLSQP meets only to its tolerance."""
        for _ in range(RESTORING_STEPS * (len(norms) > self.n_goals)):
            self.at = np.full(len(s), np.inf)
            values, slopes = self.linearize(s)
            excess = ((values + margins) / norms)[self.n_goals :]
            if (values + margins - 0.2 * np.abs(margins))[self.n_goals :].max() <= 0:
                break
            active, inside = excess > -2 * excess.max(), (s > 0) & (s < 1)
            slopes = (slopes / norms[:, None])[self.n_goals :][active] * inside
            s = (s - np.linalg.lstsq(slopes, np.maximum(excess[active], 0), rcond=1e-8)[0]).clip(0, 1)
        return s


def polish(
    acquisition: Acquisition,
    start: np.ndarray,
    movable: np.ndarray,
    goals: np.ndarray,
    spread: float,
    precision: tuple[int, float],
) -> np.ndarray:
    """Lower the largest of `goals` @ (f − f(start)), where `spread` is how much that varies over the region.

    `precision` is the iterations and the tolerance of SLSQP.
    """
    if not movable.any():
        return start
    local, (steps, tolerance) = _Local(acquisition, start, movable, goals), precision
    s = ((start[movable] - local.lower) / local.width).clip(0, 1)
    values, slopes = local.linearize(s)
    norms = np.maximum(np.linalg.norm(slopes, axis=1), 1e-6 * np.abs(values))
    norms[: local.n_goals] = max(norms[: local.n_goals].max(), 0.01 * spread)
    norms[norms == 0] = 1
    # The margins have a kink at every evaluated design, so they are held fixed, and renewed once if they matter.
    before = local.margins(s)
    s = _slsqp(local, s, before, norms, steps, tolerance)
    after = local.margins(s)
    binding = local.linearize(s)[0] + 2 * np.maximum(before, after) > 0
    if (np.abs(after - before) > 0.3 * np.abs(after))[binding].any():
        s = _slsqp(local, s, after, norms, steps // 2, tolerance)
        after = local.margins(s)
    return local.points(local.restore(s, after, norms)[None])[0]


def _slsqp(
    local: _Local, s: np.ndarray, margins: np.ndarray, norms: np.ndarray, steps: int, tolerance: float
) -> np.ndarray:
    is_goal, along_t = np.arange(len(norms)) < local.n_goals, np.eye(len(s) + 1)[-1]
    found = minimize(
        lambda v: v[-1],
        np.append(s, local.linearize(s)[0][is_goal].max() / norms[0]),
        jac=lambda v: along_t,
        method="SLSQP",
        bounds=[(0, 1)] * len(s) + [(None, None)],
        constraints={
            "type": "ineq",
            "fun": lambda v: is_goal * v[-1] - (local.linearize(v[:-1])[0] + margins) / norms,
            "jac": lambda v: np.column_stack([-local.linearize(v[:-1])[1] / norms[:, None], is_goal]),
        },
        options={"maxiter": steps, "ftol": tolerance},
    ).x[:-1]
    return np.where(found < 1e-10, 0, np.where(found > 1 - 1e-10, 1, found)) if np.isfinite(found).all() else s
