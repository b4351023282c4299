"""The data and weights inside an objective, found by calling it on made-up responses.

If f = g(S), with g rising and S = Σ w (y − d)², the gradient is 2 g′ w (y − d). Two gradients give w and d, once their
factors g′ are made equal by a value that is the same in both. f must then be level wherever S is, whatever g may be.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sbo.core.description import Measurement, RunFault
from sbo.core.runs import Runs
from sbo.search.responses import Samples
from sbo.search.settings import BLOCK_VALUES

# Probing takes time as the square of the number of values.
MOST_PROBED_VALUES = 20_000
# Most objectives are no sum of squares, and this many values show it.
TRIAL_VALUES = 12
PROBED_RUNS, LEVEL_POINTS = 12, 8
# A difference's step, as a share of the values' spread; and a level's tolerance, as one of the rise to twice S.
STEP, TOLERANCE = 1e-3, 1e-4
LEAST_SHARE = 1e-8

Objective = Callable[[np.ndarray], np.ndarray]


class _Squares(NamedTuple):
    data: np.ndarray
    weights: np.ndarray

    def __call__(self, Y: np.ndarray) -> np.ndarray:
        return np.square(Y - self.data) @ self.weights


def measurements_of(runs: Runs) -> tuple[Measurement, ...]:
    """The data that the objective fits the responses to, with their weights; none if the study is no calibration.

    Those that the description declares are always returned. Without a `derive` to call, nothing is added to them.
    """
    description, rows = runs.description, np.flatnonzero(runs.succeeded & runs.has_responses)
    if not description.derive or description.n_obj != 1 or len(rows) < 3:
        return description.measurements
    rows = rows[np.argsort(runs.F[rows, 0], kind="stable")]
    samples = Samples(runs, rows[np.unique(np.linspace(0, len(rows) - 1, PROBED_RUNS).astype(int))])
    try:
        with np.errstate(all="ignore"):
            return _weighed(samples) if description.measurements else _recovered(samples)
    except (ValueError, RunFault):  # goals may refuse values that no solver would return
        return description.measurements


def positions(measurement: Measurement, axis: np.ndarray | None) -> np.ndarray:
    """Where the data lie in a response as `Runs.aligned` gives it, flattened."""
    if measurement.x is None or axis is None:
        return np.arange(len(measurement.y))
    return np.searchsorted(axis, measurement.x).clip(max=len(axis) - 1)


class _Probe:
    """The objective as a function of some values of the responses, the `picks`, with all else as in the best run."""

    def __init__(self, samples: Samples, picks: dict[str, np.ndarray]) -> None:
        self.samples, self.picks = samples, picks
        self.Y = np.hstack([samples.values[name].reshape(len(samples.X), -1)[:, at] for name, at in picks.items()])

    def split(self, values: np.ndarray) -> dict[str, np.ndarray]:
        ends = np.cumsum([len(at) for at in self.picks.values()])[:-1]
        return dict(zip(self.picks, np.split(values, ends, axis=-1), strict=True))

    def __call__(self, Y: np.ndarray) -> np.ndarray:
        changed = {}
        for name, own in self.split(Y).items():
            changed[name] = np.repeat(self.samples.values[name][:1], len(Y), axis=0).astype(float, copy=False)
            changed[name].reshape(len(Y), -1)[:, self.picks[name]] = own
        return self.samples.goals(self.samples.X[[0] * len(Y)], changed)[:, 0]

    def gradient(self, y: np.ndarray, steps: np.ndarray, columns: np.ndarray) -> np.ndarray:
        size, slopes = sum(values[0].size for values in self.samples.values.values()), np.zeros(len(y))
        for block in np.array_split(columns, min(1 + len(columns) * size // BLOCK_VALUES, len(columns))):
            moves = np.zeros((len(block), len(y)))
            moves[np.arange(len(block)), block] = steps[block]
            slopes[block] = (self(y + moves) - self(y - moves)) / (2 * steps[block])
        return slopes

    def squares(self, columns: np.ndarray) -> _Squares | None:
        """Those that the objective sums over these columns, with its slope at the best run in the weights."""
        spread = np.ptp(self.Y, axis=0)
        spread = np.maximum(spread, 0.01 * (np.median(spread[spread > 0]) if spread.any() else 1))
        for again in (True, False):
            # Away from the data, where a root has a corner.
            y = self.Y[0].copy()
            y[columns] += spread[columns]
            first = self.gradient(y, STEP * spread, columns)
            if again:
                # Let each value count alike, or rounding would hide those of little weight.
                shares = np.abs(first * spread) / np.abs(first * spread).max()
                spread = spread / np.sqrt(np.where(shares > 0, shares, 1).clip(LEAST_SHARE))
        weights, moved = np.zeros(len(y)), columns
        if not np.isfinite(first).all() or np.count_nonzero(first) < 2:
            return None
        for held in np.argsort(-np.abs(first * spread))[:2]:
            moved, other = np.setdiff1d(moved, [held]), y.copy()
            other[moved] += spread[moved]
            second = self.gradient(other, STEP * spread, np.append(moved, held))
            weights[moved] = ((second * first[held] / second[held] - first) / spread)[moved]
            moved = np.array([held])
        if not (np.isfinite(weights) & (weights >= 0)).all():
            return None
        data = np.where(weights > 0, y - first / np.where(weights > 0, weights, 1), self.Y[0])
        return self.verified(_Squares(data, weights))

    def verified(self, squares: _Squares) -> _Squares | None:
        """These squares, scaled to the objective's slope, if the objective is a rising function of their sum."""
        data, used = squares.data, squares.weights > 0
        # Other runs show real departures, and random ones reach the directions that no run takes.
        noise = np.random.default_rng(0).standard_normal((LEVEL_POINTS, len(data)))
        ways = np.vstack([self.Y - data, noise / np.sqrt(np.where(used, squares.weights, 1))]) * used
        ways = ways[(sums := squares(data + ways)) > 0] / np.sqrt(sums[sums > 0, None])
        level, start = np.median(squares(self.Y)), np.where(used, data, self.Y[0])
        same, twice = (self(start + np.sqrt(factor * level) * ways) for factor in (1, 2))
        if not max(np.ptp(same), np.ptp(twice)) < TOLERANCE * (twice - same).min():
            return None
        near = max(squares(self.Y[0]), 1e-12 * level)
        low, high = self(start + np.sqrt(near * np.array([[0.99], [1.01]])) * ways[0])
        return _Squares(data, squares.weights * max(high - low, 0) / (0.02 * near)) if high > low else None

    def found(self) -> _Squares | None:
        size = self.Y.shape[1]
        telling = np.sort(np.argsort(-np.ptp(self.Y, axis=0))[: size // 2 + TRIAL_VALUES])
        trial = telling[:: 1 + len(telling) // TRIAL_VALUES]
        # Where the weights of the trial's values are all zero, it shows nothing.
        counts = np.count_nonzero(self.gradient(self.Y[-1], STEP * (np.ptp(self.Y, axis=0) + 1e-30), trial)) > 1
        if size > MOST_PROBED_VALUES or (counts and not self.squares(trial)):
            return None
        return self.squares(np.arange(size))


def _recovered(samples: Samples) -> tuple[Measurement, ...]:
    """All the responses under one function, as in a root of their sum; or else each array under its own."""
    picks = {name: np.arange(samples.values[name][0].size) for name in samples.sources.get(0, ())}
    if not picks or np.ptp(samples.goals(samples.X, {})[:, 0]):  # it rests on the variables too
        return ()
    numbers = {name: at for name, at in picks.items() if len(at) == 1}
    apart = [{name: at} for name, at in picks.items() if name not in numbers] + [numbers] * bool(numbers)
    for groups in ([picks], apart)[: 1 + (len(apart) > 1)]:
        probes = [_Probe(samples, group) for group in groups]
        if all(found := [probe.found() for probe in probes]):
            return _as_measurements(probes, [squares for squares in found if squares])
    return ()


def _as_measurements(probes: list[_Probe], found: list[_Squares]) -> tuple[Measurement, ...]:
    data = np.concatenate([squares.data[squares.weights > 0] for squares in found])
    # One target for all, as in the rms of a field, is a design goal.
    if np.ptp(data) < TOLERANCE * max(np.ptp(probe.Y, axis=0).max() for probe in probes):
        return ()
    return tuple(
        Measurement("data", name, y.tolist(), _listed(probe.samples.axes.get(name)), weights.tolist())
        for probe, squares in zip(probes, found, strict=True)
        for (name, y), weights in zip(
            probe.split(squares.data).items(), probe.split(squares.weights).values(), strict=True
        )
        if weights.any()
    )


def _listed(axis: np.ndarray | None) -> list[float] | None:
    return None if axis is None else axis.tolist()


def _weighed(samples: Samples) -> tuple[Measurement, ...]:
    """The declared data. Those that the objective does not sum as squares keep equal weights."""
    declared = samples.description.measurements
    places = [positions(one, samples.axes.get(one.response)) for one in declared]
    weighed = list(declared)
    for name in {one.response for one in declared} & samples.values.keys():
        own = [index for index, one in enumerate(declared) if one.response == name]
        at, place, repeats = np.unique(np.concatenate([places[k] for k in own]), False, True, True)
        if at[-1] >= samples.values[name][0].size:
            continue
        probe, mean = _Probe(samples, {name: at}), np.bincount(place, np.concatenate([declared[k].y for k in own]))
        if squares := probe.verified(_Squares(mean / repeats, 1.0 * repeats)) or probe.found():
            for index in own:
                weights = (squares.weights / repeats)[np.searchsorted(at, places[index])]
                weighed[index] = declared[index]._replace(weights=weights.tolist())
    return tuple(weighed)
