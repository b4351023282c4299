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
    surprises = np.zeros(len(y))
    others = np.array_split(X[~fitted], 1 + len(X) // BLOCK_ROWS)
    mean, variance = np.hstack([model.moments(block) for block in others])
    Z, t, expected = model.inputs.forward(X), model.warp.tangent(y)[0], np.empty(len(y))
    expected[~fitted], deviation = model.unwarped(mean, variance)
    expected[fitted] = left_out(model, X[fitted], y[fitted], slice(None))[0]
    misses, warped = np.abs(y - expected), np.abs(t - model.warp.tangent(expected)[0])
    surprises[fitted] = _surprises(model)
    sizes = np.maximum(misses[~fitted] / (deviation + 1e-300), warped[~fitted] / np.sqrt(variance + 1e-300))
    surprises[~fitted] = np.sign(y - expected)[~fitted] * sizes / _typical(model)
    gross = np.any([errors > GROSS * np.quantile(errors[fitted], 0.9) for errors in (misses, warped)], axis=0)
    # The tip of a peak is always beyond what its flanks predict.
    rise = expected - np.median(y)
    tip = (np.abs(rise) > np.quantile(np.abs(y - np.median(y)), 0.9)) & ((y - expected) * rise > 0)
    gross &= ~(tip & (misses < TIP_HEIGHT * np.abs(rise)))
    far = np.flatnonzero(~fitted & gross & (np.abs(surprises) > WRONG))
    if not 0 < len(far) <= min(np.ceil(MOST_WRONG * len(y)), MOST_WRONG_ROWS):
        return np.zeros(len(y), bool)
    distances = cdist(Z[far], Z)
    doubted = ~fitted & (np.abs(surprises) > SUPPORTING) & (misses > FLANK_SHARE * misses[far, None])
    twins = np.where(doubted & (distances > 0), distances, np.inf).min(axis=1)
    has_twin = twins < TWIN_NEARNESS * np.partition(np.where(doubted, np.inf, distances), 1, axis=1)[:, 1]
    usual = np.median(misses[fitted])

    def has_flank(row: int, nearest: np.ndarray) -> bool:
        """The nearest rows are left out together, since the atoms may have bent to follow them."""
        groups = Groups.of(np.where(np.isin(places := np.arange(fitted.sum()), nearest), -1, places))
        predicted, deviations = left_out(model, X[fitted], y[fitted], slice(None), groups)
        rises = ((y[fitted] - predicted) * np.sign(surprises[row]))[nearest]
        plain = np.minimum(SUPPORTING * _typical(model) * deviations[nearest], FLANK_MISSES * usual)
        return bool((rises > np.maximum(plain, FLANK_SHARE * misses[row])).any())

    nearest = np.argsort(distances[:, fitted], axis=1)[:, :NEIGHBOURS]
    return np.isin(np.arange(len(y)), far[~(has_twin | np.array(list(map(has_flank, far.tolist(), nearest))))])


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
