"""The runs of one coarse model beside the true ones: how much they tell, and what they come to once corrected.

A pair is a design that has been run at both fidelities.
"""

from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from sbo.core.description import Description, Output
from sbo.core.runs import Runs
from sbo.search import settings
from sbo.search.geometry import features
from sbo.search.landscape import Landscape
from sbo.surrogate.fit.correction import LEAST_SPREAD, Correction, Pairing, correct
from sbo.surrogate.fit.recipe import View
from sbo.surrogate.model.warps import OutputWarp, power_warps
from sbo.surrogate.selection.quick import usual_centred
from sbo.surrogate.selection.selector import Observations, Scalings


class Level(NamedTuple):
    """A coarse model, with its runs as if they were true ones."""

    name: str
    cost: float
    runs: Runs


class Comparison:
    """`partners` holds for each true run the row of a coarse one at its design, a usable one if any; or −1."""

    def __init__(self, true: Landscape, level: Level) -> None:
        self.true, self.level, self.coarse = true, level, Landscape(level.runs, replace(true.task, surrogate=None))
        order = np.argsort(self.coarse.usable, kind="stable")
        rows = dict(zip(map(bytes, self.coarse.runs.X[order] + 0.0), order.tolist(), strict=True))
        self.partners = np.array([rows.get(bytes(x), -1) for x in true.runs.X + 0.0], int)
        self.pairs = np.flatnonzero(true.usable & np.append(self.coarse.usable, False)[self.partners])

    @cached_property
    def use(self) -> float:
        """The logarithm of the factor by which a coarse run cuts the doubt about a true one, among the latest pairs."""
        return -np.log(self._unexplained(self._latest)) / 2 if len(self.pairs) >= settings.LEAST_PAIRS else 0.0

    @cached_property
    def near_use(self) -> float:
        """The same, with as much weight on the pairs that it rates best. It may be wrong just near its optimum."""
        pairs, size = self._latest, max((len(self._latest) + 3) // 2, settings.LEAST_PAIRS + 1)
        if size >= len(pairs) or self.true.runs.description.n_obj > 1:
            return self.use
        best = np.sort(pairs[np.argsort(self.coarse.Y[self.partners[pairs], 0], kind="stable")[:size]])
        return -np.log((np.exp(-2 * self.use) + min(self._unexplained(best), 1)) / 2) / 2

    @property
    def _latest(self) -> np.ndarray:
        return self.pairs[-(settings.USE_PAIRS + self.true.d) :]

    def _unexplained(self, pairs: np.ndarray) -> float:
        """The share of the variance that coarse runs leave: mostly that of the objectives or constraints, if worse.

        Goals that are constant, or far from their limit, do not count.
        """
        Y, description = self.true.Y[pairs], self.true.runs.description
        columns = np.arange(Y.shape[1])
        inequality = (columns >= description.n_obj) & (columns < description.n_obj + description.n_ieq)
        counts = (np.ptp(Y, axis=0) > 0) & ~(inequality & (Y.max(axis=0) + np.ptp(Y, axis=0) < 0))
        shares = []
        for group in np.split(columns, [description.n_obj]):
            gains = np.array([self._link(column, pairs).gain for column in group[counts[group]]]) / len(pairs)
            shares += [np.exp(-2 * gains).mean()] if len(gains) else []
        return float(np.mean([*shares, max(shares), max(shares)])) + 1e-12 if shares else 1.0

    @cached_property
    def estimates(self) -> np.ndarray:
        """The true goals at each coarse run; NaN where it has no result."""
        Y, pairs = np.full(self.coarse.Y.shape, np.nan), self.pairs[-settings.MOST_PAIRS :]
        for column in range(self.coarse.Y.shape[1]):
            Y[self.coarse.usable, column] = self._estimate(column, pairs)
        return Y

    def _estimate(self, column: int, pairs: np.ndarray) -> np.ndarray:
        """An offset that is even within a basin, and the fitted discrepancy as far as that predicts pairs better.

        The search would follow the slopes of a discrepancy that rests on few pairs, into optima that are not there.
        """
        true, coarse, (correction, own, _) = self.true, self.coarse, self._link(column, pairs)
        warp, y, usual = correction.expansion.warp, true.Y[pairs, column], correction.usual
        alike = usual and 1 / settings.ALIKE_SCALES < correction.scale / usual < settings.ALIKE_SCALES
        scale, u = usual if alike else correction.scale, own.forward(coarse.Y[coarse.usable, column])
        offsets = warp.forward(y) - scale * own.forward(coarse.Y[self.partners[pairs], column])
        among = self._nearness(true.P[pairs], pairs) * (1 - np.eye(len(pairs)))
        plain = np.mean(np.square(offsets - among @ offsets / among.sum(axis=1)))
        fitted = np.mean(np.square(warp.forward(y) - warp.tangent(y - correction.residuals)[0]))
        trust = max(1 - fitted / (plain + 1e-300) * (1 + true.d / (len(pairs) - 2)), 0)
        nearness = self._nearness(coarse.P[coarse.usable], pairs)
        t = scale * u + nearness @ offsets / nearness.sum(axis=1)
        t += trust * (correction.warped(features(coarse.space, coarse.U[coarse.usable]), u) - t)
        return warp.inverse(t)[0]

    def _nearness(self, P: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        squares = cdist(P, self.true.P[pairs], "sqeuclidean") / (settings.BASIN_WIDTH**2 * self.true.d)
        return np.exp(-squares) + settings.LEAST_NEARNESS / len(pairs)

    @cached_property
    def corrected(self) -> Runs:
        """The coarse runs as the true solver would have answered. Where it has failed, so have they."""
        coarse, true = self.coarse.runs, self.true.runs
        Y, broken = self.estimates.copy(), np.flatnonzero(self.true.broken)
        Y[self.partners[broken][self.partners[broken] >= 0]] = np.nan
        alone = broken[self.partners[broken] < 0]
        order = np.argsort(ids := np.append(coarse.ids, true.ids[alone]), kind="stable")
        X, Y = np.vstack([coarse.X, true.X[alone]]), np.vstack([Y, np.full((len(alone), Y.shape[1]), np.nan)])
        pending = np.append(coarse.pending, np.zeros(len(alone), bool))
        runs = Runs.from_outputs(_of_goals(true.description), X[order], Y[order], pending[order])
        runs.log["id"] = ids[order]
        return runs

    def _link(self, column: int, pairs: np.ndarray) -> "_Link":
        true, coarse, constraint = self.true, self.coarse, column >= self.true.runs.description.n_obj
        X, y, values = features(true.space, true.U[pairs]), true.Y[pairs, column], coarse.Y[:, column]
        warps = OutputWarp(), *power_warps(np.append(y, values[coarse.usable]), constraint)
        table = np.column_stack([y, values[self.partners[pairs]], X])
        sizes = np.abs(table[:, :2])
        if constraint and sizes.max() > settings.WIDE_SPAN * (small := float(np.quantile(sizes, 0.25))) > 0:
            warps += (OutputWarp("asinh", 0.0, small),)
        box = features(true.space, np.outer([0, 1], np.ones(true.d)))
        return _linked(table.tobytes(), len(table), box.tobytes(), warps, constraint, bool(true.noisy[column]))


class _Link(NamedTuple):
    """One goal's correction, the warp of the coarse values, and the log evidence that they add."""

    correction: Correction
    warp: OutputWarp
    gain: float


# The arrays come as bytes, so that the proposals between two true runs share one fit.
@lru_cache(maxsize=1024)
def _linked(table: bytes, n: int, box: bytes, warps: tuple[OutputWarp, ...], constraint: bool, noisy: bool) -> _Link:
    columns = np.frombuffer(table).reshape(n, -1)
    y, values, X = columns[:, 0], columns[:, 1], columns[:, 2:]
    scalings = Scalings.of(np.vstack([X, np.frombuffer(box).reshape(2, -1)]))
    centred = usual_centred(Observations(X, y, scalings, constraint, noisy), View(scalings.plain, warps))
    own = [warp.standardized(values) for warp in warps]
    pairings = [Pairing(warp, coarse.forward(values), values) for warp, coarse in zip(warps, own, strict=True)]
    correction = correct(centred, X, y, pairings)
    gain, t = correction.evidence - centred.fit(X, y).evidence, correction.expansion.warp.forward(y)
    if n >= settings.AGREEING_PAIRS:
        # A trend explains a cluster and a few far runs just as well, but would not lead to another basin.
        rest = np.std(t - correction.usual * pairings[correction.pairing].u)
        gain = max(gain, -n * np.log(settings.AGREEMENT * max(float(rest), LEAST_SPREAD)))
    return _Link(correction, own[correction.pairing], gain)


def _of_goals(description: Description) -> Description:
    """One whose outputs are the goals of this one. A failure of the true solver is not for a coarse one to retry."""
    objectives, inequalities, equalities = description.split(np.arange(sum(map(len, description.goals))))
    outputs = [Output(f"f{column}", "minimize") for column in objectives]
    outputs += [Output(f"g{column}", upper=0) for column in inequalities]
    outputs += [Output(f"h{column}", lower=0, upper=0) for column in equalities]
    return Description(description.space, tuple(outputs), retries=0, failed_values=())
