"""Take one point to a local optimum of the acquisition, by SLSQP.

It minimizes t subject to goals(s) ≤ t and the constraints, which serves one goal and several alike.
"""

import numpy as np
from scipy.optimize import minimize

from sbo.search.acquisition import Acquisition
from sbo.search.subsolvers.tangents import Tangents, settled


class _Local(Tangents):
    """The goals, then the constraints. Long responses cost by the point, and get one-sided differences."""

    def __init__(self, acquisition: Acquisition, start: np.ndarray, movable: np.ndarray, goals: np.ndarray) -> None:
        composite, cuts = acquisition.models.composite, acquisition.cuts
        super().__init__(self._pieces, acquisition, start, movable, bool(composite and composite.long and not cuts))
        (F,), (C,) = acquisition.pieces(start[None])
        self.goals, self.anchor, cornered = goals, F.max(axis=0), acquisition.cornered
        # Further pieces repeat the first, but where a goal has corners.
        n_obj, n_ieq, first = F.shape[1], acquisition.goals.n_ieq, np.arange(len(F))[:, None] == 0
        self.sums = first | (goals[:, cornered[:n_obj]] != 0).any(axis=1)
        limits = np.isin(np.arange(C.shape[1]), np.flatnonzero(cornered[n_obj : n_obj + n_ieq]))
        self.rows = np.isfinite(C.max(axis=0)) & (first | limits)
        self.n_goals = int(self.sums.sum())

    def _pieces(self, U: np.ndarray) -> np.ndarray:
        F, C = self.acquisition.pieces(U)
        goals = ((F - self.anchor) @ self.goals.T)[:, self.sums]
        return np.hstack([goals, C[:, self.rows], self.acquisition.models.risk(U)])

    def margins(self, s: np.ndarray) -> np.ndarray:
        own = np.broadcast_to(self.acquisition.margins(self.points(s[None])), self.rows.shape)[self.rows]
        return np.concatenate([np.zeros(self.n_goals), own, np.zeros(len(self.value) - self.n_goals - len(own))])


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
    local, (steps, tolerance) = _Local(acquisition, start, movable, goals), precision
    s, norms = local.first, local.norms(local.first)
    norms[: local.n_goals] = max(np.linalg.norm(local.slope[: local.n_goals], axis=1).max(), 0.01 * spread) or 1
    # The margins have a kink at every evaluated design, so they are held fixed, and renewed once if they matter.
    before = local.margins(s)
    s = _slsqp(local, s, before, norms, steps, tolerance)
    after = local.margins(s)
    binding = local(s)[0] + 2 * np.maximum(before, after) > 0
    if (np.abs(after - before) > 0.3 * np.abs(after))[binding].any():
        s = _slsqp(local, s, after, norms, steps // 2, tolerance)
        after = local.margins(s)
    return local.points(local.restore(s, local.n_goals, after[local.n_goals :])[None])[0]


def _slsqp(
    local: _Local, s: np.ndarray, margins: np.ndarray, norms: np.ndarray, steps: int, tolerance: float
) -> np.ndarray:
    is_goal, along_t = np.arange(len(norms)) < local.n_goals, np.eye(len(s) + 1)[-1]
    found = minimize(
        lambda v: v[-1],
        np.append(s, local(s)[0][is_goal].max() / norms[0]),
        jac=lambda v: along_t,
        method="SLSQP",
        bounds=[(0, 1)] * len(s) + [(None, None)],
        constraints={
            "type": "ineq",
            "fun": lambda v: is_goal * v[-1] - (local(v[:-1])[0] + margins) / norms,
            "jac": lambda v: np.column_stack([-local(v[:-1])[1] / norms[:, None], is_goal]),
        },
        options={"maxiter": steps, "ftol": tolerance},
    )
    return settled(found.x[:-1], s)
