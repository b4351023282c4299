import numpy as np
import pytest
from scipy.stats import spearmanr

from sbo import IncrementalRegressor
from sbo.surrogate.papers.incremental import best_direction, best_primitive

Z = np.random.default_rng(0).uniform(-1, 1, (400, 4))
DIRECTION = np.array([0.8, -0.5, 0.0, 0.33])


def power(t, degree):
    """Equation (14) of the paper."""
    return np.select([t < -1, t < 0, t < 1], [0, (1 - np.abs(t) ** degree) / 2, (t**degree + 1) / 2], 1)


@pytest.mark.parametrize("monotonic", [np.cbrt, lambda t: -np.exp(9 * t)])
def test_the_direction_is_found_under_any_monotonic_function(monotonic):
    found = best_direction(Z, monotonic(Z @ DIRECTION), guard=True)
    assert abs(spearmanr(Z @ found, Z @ DIRECTION).statistic) > 0.999


@pytest.mark.parametrize("degree", range(1, 6))
def test_each_power_is_recognized(degree):
    along = Z @ DIRECTION
    shape, slope, offset = best_primitive(along, power(1.5 * along - 0.3, degree))
    assert shape == f"power{degree}"
    assert (slope, offset) == pytest.approx((1.5, -0.3), abs=0.05)


def test_the_logistic_function_is_a_tanh_atom():
    y = 1 / (1 + np.exp(-4 * Z @ DIRECTION + 1))
    model = IncrementalRegressor(1).fit(Z, y)
    assert model.primitives_ == (("tanh",),)
    assert model.score(Z, y) > 0.999


def test_each_atom_lowers_the_error_and_keeps_the_earlier_ones():
    y = np.sin(2 * Z[:, 0]) + Z[:, 1] ** 2 + Z[:, 2] * Z[:, 3]
    models = [IncrementalRegressor(size).fit(Z, y) for size in (1, 2, 4)]
    assert (np.diff([model.score(Z, y) for model in models]) > 0).all()
    assert models[2].primitives_[0][:2] == models[1].primitives_[0]


def test_the_guard_curbs_overfitting_with_many_inputs():
    def score(guard, seed):
        rng = np.random.default_rng(seed)
        X = rng.uniform(-1, 1, (1100, 20))
        y = X[:, 0] + 0.3 * rng.standard_normal(1100)
        return IncrementalRegressor(guard=guard).fit(X[:100], y[:100]).score(X[100:], y[100:])

    assert np.mean([score(True, seed) - score(False, seed) for seed in range(6)]) > 0.03


def test_rows_beyond_the_search_sample_still_fit():
    X = np.random.default_rng(0).uniform(-1, 1, (9000, 2))
    y = np.tanh(X @ [2, 1])
    assert IncrementalRegressor(1).fit(X, y).score(X, y) > 0.999
