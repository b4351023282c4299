"""Find the wrong rows, such as runs that did not converge and mistyped cells.

The likelihood is a mixture: a row either follows the atoms, or is one of a few wrong ones that may have any value.
Rows are taken out one at a time, the most surprising first, and the likeliest of those splits wins. The atoms are
tuned again each time, since one wrong row makes them rough enough to hide it.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from sbo.surrogate.fit.groups import Groups
from sbo.surrogate.fit.recipe import Fit
from sbo.surrogate.fit.update import left_out
from sbo.surrogate.model.expansion import Expansion, KernelPosterior

# A fit takes so many rows beyond its inputs to say what is ordinary, and at most this share of them can be wrong.
LEAST_SURPLUS, MOST_WRONG = 8, 0.08
# In typical misses: a row worth taking out on trial, a wrong one once it is out, and a neighbour that bears it out.
SURPRISING, WRONG, SUPPORTING = 3.0, 12.0, 3.5
# The same for starting the search at all, in the loop.
PLAIN_SURPRISE = 4.0
# A wrong row is also missed by this many times as much as nine in ten of the others, under the warp or without.
GROSS = 8.0
# Where the output is among its highest or lowest, it may go so many times as far again.
TIP_HEIGHT = 3.0
# More rows than this that stand out are a feature of the response, however long the table.
MOST_WRONG_ROWS, BLOCK_ROWS = 100, 2000
# The log evidence that a wrong row costs. Real responses have heavy tails, so it is more than their rarity says.
HANDICAP, HANDICAP_PER_ROW = 10.0, 0.15
# A peak shows among so many nearest rows, by a share of its height; or in a row that is nearer than they, by a factor.
NEIGHBOURS, FLANK_SHARE, TWIN_NEARNESS = 3, 0.01, 0.65
# Such a flank stands out by SUPPORTING, or by this many times the median miss.
FLANK_MISSES = 12.0


def wrong_rows(
    fit: Callable[[np.ndarray, np.ndarray], Fit],
    X: np.ndarray,
    y: np.ndarray,
    trusted: int | None = None,
    suspected: np.ndarray | None = None,
) -> np.ndarray:
    """Flag the rows that are wrong. `fit` tunes centred atoms. One row may be `trusted`; `suspected` ones go first."""
    kept, spread = np.ones(len(y), bool), np.median(np.abs(y - np.median(y))) or y.std()
    handicap = min(HANDICAP, HANDICAP_PER_ROW * len(y))
    best = latest = fit(X, y)
    best_kept, most, cost = kept.copy(), best.evidence, 0.0
    for _ in range(int(np.ceil(MOST_WRONG * len(y))) * (len(y) >= X.shape[1] + LEAST_SURPLUS and spread > 0)):
        surprises = np.abs(_surprises(latest.expansion)) * (np.flatnonzero(kept) != trusted)
        rows = np.flatnonzero(kept)[[surprises.argmax()]]
        if suspected is not None and (suspected & kept).any():
            rows = np.flatnonzero(suspected)
        # A second trial in vain shows heavy tails, and no wrong rows that hide each other.
        elif surprises.max() < SURPRISING or latest.evidence - cost < most - 1.5 * handicap:
            break
        kept[rows] = False
        if not np.ptp(y[kept]):
            break
        cost += np.sum(handicap + np.log(np.pi * spread * (1 + ((y[rows] - np.median(y)) / spread) ** 2)))
        latest = fit(X[kept], y[kept])
        if latest.evidence - cost > most:
            best, best_kept, most = latest, kept.copy(), latest.evidence - cost
    return stand_alone(best.expansion, X, y, best_kept)


def is_surprised(model: Expansion) -> bool:
    """Whether some row stands out enough to be worth the search, where time is short."""
    return bool(np.abs(_surprises(model)).max() > PLAIN_SURPRISE)


def stand_alone(model: Expansion, X: np.ndarray, y: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """Flag those of the other rows that the model misses by far, where no neighbour hints at a narrow peak."""
    if fitted.all():
        return ~fitted
    misses = _Misses(model, X, y, fitted)
    far = np.flatnonzero(~fitted & misses.gross() & (np.abs(misses.surprises) > WRONG))
    if not 0 < len(far) <= min(np.ceil(MOST_WRONG * len(y)), MOST_WRONG_ROWS):
        return np.zeros(len(y), bool)
    Z = model.inputs.forward(X)
    distances = cdist(Z[far], Z)
    nearest = np.argsort(distances[:, fitted], axis=1)[:, :NEIGHBOURS]
    peaks = misses.have_twins(far, distances) | np.array(list(map(misses.has_flank, far.tolist(), nearest)))
    return np.isin(np.arange(len(y)), far[~peaks])


class _Misses:
    """How far each row lies from what the model of the `fitted` rows has `expected` without it.

    sizes, warped  the distance in the user's units, and under the warp
    surprises      the same with its sign, in typical misses
    """

    def __init__(self, model: Expansion, X: np.ndarray, y: np.ndarray, fitted: np.ndarray) -> None:
        self.model, self.X, self.y, self.fitted = model, X, y, fitted
        self.expected, self.surprises = np.empty((2, len(y)))
        others = np.array_split(X[~fitted], 1 + len(X) // BLOCK_ROWS)
        mean, variance = np.hstack([model.moments(block) for block in others])
        self.expected[~fitted], deviation = model.unwarped(mean, variance)
        self.expected[fitted] = left_out(model, X[fitted], y[fitted], slice(None))[0]
        self.sizes = np.abs(y - self.expected)
        self.warped = np.abs(model.warp.tangent(y)[0] - model.warp.tangent(self.expected)[0])
        scores = self.sizes[~fitted] / (deviation + 1e-300), self.warped[~fitted] / np.sqrt(variance + 1e-300)
        self.surprises[~fitted] = np.sign(y - self.expected)[~fitted] * np.maximum(*scores) / _typical(model)
        self.surprises[fitted] = _surprises(model)

    def gross(self) -> np.ndarray:
        """Flag those that dwarf the misses of the fitted rows."""
        y, rise = self.y, self.expected - np.median(self.y)
        large = [errors > GROSS * np.quantile(errors[self.fitted], 0.9) for errors in (self.sizes, self.warped)]
        # The tip of a peak is always beyond what its flanks predict.
        tip = (np.abs(rise) > np.quantile(np.abs(y - np.median(y)), 0.9)) & ((y - self.expected) * rise > 0)
        return np.any(large, axis=0) & ~(tip & (self.sizes < TIP_HEIGHT * np.abs(rise)))

    def have_twins(self, rows: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """For each of these rows, whether another that stands out is much nearer to it than the ordinary ones."""
        large = self.sizes > FLANK_SHARE * self.sizes[rows, None]
        doubted = ~self.fitted & (np.abs(self.surprises) > SUPPORTING) & large
        twins = np.where(doubted & (distances > 0), distances, np.inf).min(axis=1)
        return twins < TWIN_NEARNESS * np.partition(np.where(doubted, np.inf, distances), 1, axis=1)[:, 1]

    def has_flank(self, row: int, nearest: np.ndarray) -> bool:
        """The nearest fitted rows are left out together, since the atoms may have bent to follow them."""
        X, y, usual = self.X[self.fitted], self.y[self.fitted], np.median(self.sizes[self.fitted])
        groups = Groups.of(np.where(np.isin(places := np.arange(len(y)), nearest), -1, places))
        predicted, deviations = left_out(self.model, X, y, slice(None), groups)
        rises = ((y - predicted) * np.sign(self.surprises[row]))[nearest]
        plain = np.minimum(SUPPORTING * _typical(self.model) * deviations[nearest], FLANK_MISSES * usual)
        return bool((rises > np.maximum(plain, FLANK_SHARE * self.sizes[row])).any())


def _scores(model: Expansion) -> np.ndarray:
    """Each row's leave-one-out error over its deviation."""
    posterior = model.posterior
    assert isinstance(posterior, KernelPosterior)
    return model.terms[0].weights / np.sqrt(np.square(posterior.whitener).sum(axis=1) * posterior.scale)


def _typical(model: Expansion) -> float:
    """The deviation of the scores, were they normal. Rows that match exactly do not make the rest wrong."""
    return max(float(np.quantile(np.abs(_scores(model)), 0.68)), 0.3)


def _surprises(model: Expansion) -> np.ndarray:
    return _scores(model) / _typical(model)
