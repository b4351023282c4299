"""The surrogates of one region, as functions on the unit cube."""

from dataclasses import replace

import numpy as np

from sbo.search.geometry import Region, features
from sbo.search.records import Records
from sbo.search.selection import Borrowed, Contest, Frames
from sbo.surrogate.expansion import Expansion, KernelSpread
from sbo.surrogate.kernel import fit_kernel
from sbo.surrogate.sparse import fit_sparse
from sbo.surrogate.warps import InputWarp

MOST_CONSTRAINT_ROWS = 120
# With more outputs than this, each constraint gets fewer families to choose from.
FEW_OUTPUTS = 8
# Runs are labelled −1 for success and +1 for failure; a design must be predicted below this.
SAFE_LABEL = -0.3


class Models:
    """Predicts every output, and whether a run will fail. `laws` are the outputs that are known exactly.

    With `columns`, only those outputs are fitted.
    """

    def __init__(
        self, records: Records, laws: list[Expansion | None], region: Region, columns: np.ndarray | None = None
    ) -> None:
        self.records, self.region, self.space = records, region, records.space
        self.X = features(self.space, records.U[region.rows])
        box = np.vstack([self.X, features(self.space, np.array([region.lower, region.upper]))])
        reach = max(float(np.abs(records.P[region.rows] - records.P[region.focus]).max()), region.radius / 2)
        cube = features(self.space, (records.U[region.focus] + np.array([[-reach], [reach]])).clip(-1, 2))
        # Choices have no direction in the cube, so they keep their own range.
        cube = np.where(np.arange(box.shape[1]) < self.space.ordered.sum(), cube, [box.min(axis=0), box.max(axis=0)])
        self.frames = Frames(InputWarp.fit(box), InputWarp.fit(box, log=True), InputWarp.fit(cube))
        self.exact = np.array([law is not None for law in laws])
        # The largest share of an output's variance that its fit puts down to noise.
        self.noise = 0.0
        self.spreads: dict[int, Expansion] = {}
        wanted = range(len(laws)) if columns is None else columns.tolist()
        self.means = {column: laws[column] or self._fit(column) for column in wanted}
        self.failure = self._fit_failures() if columns is None else None

    def _fit(self, column: int) -> Expansion | Borrowed:
        records, objective = self.records, column < self.records.n_obj
        rows = slice(None if objective else max(MOST_CONSTRAINT_ROWS, 2 * self.X.shape[1]))
        X, y = self.X[rows], records.Y[self.region.rows[rows], column]
        if records.is_inequality[column] and y.min() == 0 < y.max() and (y == 0).sum() > 1:
            # A pass/fail flag, or max(0, g): no model of it would ever clear its margin.
            y = np.where(y > 0, y, -np.median(y[y > 0]))
        slack = records.is_inequality[column] and y.max() + 0.5 * np.ptp(y) < 0 and len(y) > X.shape[1] + 3
        if slack and records.task.surrogate is None:
            return fit_sparse(X, y, self.frames.plain, degree=1).expansion
        contest = Contest(X, y, self.frames, objective, bool(records.noisy[column]))
        expansion = contest.winner(thorough=records.Y.shape[1] < FEW_OUTPUTS)
        assert isinstance(expansion.spread, KernelSpread)
        self.noise = max(self.noise, expansion.spread.noise)
        self.spreads[column] = replace(expansion, spread=replace(expansion.spread, noise=0.0))
        if records.task.surrogate is None:
            return expansion
        try:
            borrowed = Borrowed.fit(records.task.surrogate, X, y, self.frames.plain, records.task.seed + len(records.U))
            borrowed.predict(X[:1])
        except ValueError:
            # Nearest neighbours and cross-validation refuse few rows. SBO has seen the regressor work on many.
            return expansion
        return borrowed

    def _fit_failures(self) -> Expansion | None:
        records, region = self.records, self.region
        distances = np.linalg.norm(records.P - records.P[region.focus], axis=1)
        broken = np.flatnonzero(records.broken & (distances <= max(distances[region.rows].max(), 2 * region.radius)))
        if not len(broken):
            return None
        broken = broken[np.argsort(distances[broken], kind="stable")[: len(region.rows)]]
        X = np.vstack([self.X, features(self.space, records.U[broken])])
        return fit_kernel(X, np.repeat([-1.0, 1.0], [len(self.X), len(broken)]), self.frames.plain, steps=10).expansion

    def mean(self, U: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Predict the outputs in `columns`, and leave the rest at −∞."""
        X, Y = features(self.space, U), np.full((len(U), len(self.exact)), -np.inf)
        for column in columns:
            Y[:, column] = self.means[column].predict(X)
        return Y

    def std(self, U: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The uncertainty of the mean, without the noise of one more run; zero outside `columns`."""
        X, S = features(self.space, U), np.zeros((len(U), len(self.exact)))
        for column in self.spreads.keys() & columns.tolist():
            S[:, column] = self.spreads[column].std(X)
        return S

    def risk(self, U: np.ndarray) -> np.ndarray:
        """Positive where a run may well fail, (n, 1); or (n, 0) if nothing nearby has failed."""
        return self.failure.predict(features(self.space, U))[:, None] - SAFE_LABEL if self.failure else U[:, :0]
