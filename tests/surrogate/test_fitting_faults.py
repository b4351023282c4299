"""Awkward data that the default model must take as they are."""

import numpy as np
import pytest

from sbo import DictionaryRegressor

pytestmark = pytest.mark.filterwarnings("error")


def response(X):
    return np.sin(3 * X[:, 0]) + X[:, 1] * np.exp(X[:, 0])


X, T = np.random.default_rng(0).random((30, 2)), np.random.default_rng(1).random((200, 2))
y, truth = response(X), response(T)


def error(predicted):
    return np.sqrt(np.mean((predicted - truth) ** 2)) / truth.std()


@pytest.fixture(scope="module")
def clean():
    return DictionaryRegressor().fit(X, y)


@pytest.mark.parametrize("shift", [0, 1e-13])
def test_repeated_rows_change_nothing(clean, shift):
    model = DictionaryRegressor().fit(np.vstack([X, X + shift]), np.tile(y, 2))
    np.testing.assert_allclose(model.predict(T), clean.predict(T), atol=1e-6)
    assert model.cv_error_ == pytest.approx(clean.cv_error_, rel=0.01)


@pytest.mark.parametrize("shift", [0, 1e-13])
def test_row_repeated_with_another_output(shift):
    model = DictionaryRegressor().fit(np.vstack([X, X[:1] + shift]), np.append(y, y[0] + 0.2))
    mean, std = model.predict(T, return_std=True)
    assert error(mean) < 0.1
    assert np.isfinite(std).all()


def test_constant_input():
    model = DictionaryRegressor().fit(np.insert(X, 1, 5.0, axis=1), y)
    assert error(model.predict(np.insert(T, 1, 5.0, axis=1))) < 0.01


def test_only_constant_inputs_give_the_mean():
    assert DictionaryRegressor().fit(np.ones((30, 2)), y).predict(T) == pytest.approx(y.mean())


@pytest.mark.parametrize("rows", [1, 30])
def test_constant_output_is_exact(rows):
    model = DictionaryRegressor().fit(X[:rows], np.full(rows, 0.1))
    assert (model.predict(T) == 0.1).all()
    assert not model.gradient(T).any()
    assert model.cv_error_ == 0


@pytest.mark.parametrize("rows", [2, 3, 4, 5, 8])
def test_very_few_rows_follow_a_line(rows):
    x = np.linspace(0, 1, rows)[:, None]
    mean, std = DictionaryRegressor().fit(x, 3 * x[:, 0] - 1).predict([[0.1], [0.8]], return_std=True)
    assert mean == pytest.approx([-0.7, 1.4], abs=0.3)
    assert np.isfinite(std).all()


def test_more_inputs_than_rows():
    wide, test = np.random.default_rng(0).random((2, 20, 50))
    model = DictionaryRegressor().fit(wide, 2 * wide[:, 7] - wide[:, 30])
    np.testing.assert_allclose(model.predict(test), 2 * test[:, 7] - test[:, 30], atol=0.05)


def test_output_of_two_values():
    model = DictionaryRegressor().fit(X, X[:, 0] > 0.5)
    assert np.mean((model.predict(T) > 0.5) == (T[:, 0] > 0.5)) > 0.9


def test_extreme_units(clean):
    model = DictionaryRegressor().fit(X * [1e-6, 1e9], 1e9 + y)
    assert error(model.predict(T * [1e-6, 1e9]) - 1e9) < 2 * error(clean.predict(T))


@pytest.mark.parametrize(
    "formula",
    [
        response,
        lambda X: np.exp(3 * response(X)),
        lambda X: -np.exp(3 * response(X)),
        lambda X: X[:, 0] ** 2.5 / X[:, 1],
    ],
    ids=["plain", "logarithm", "negative logarithm", "power law"],
)
def test_gradient_matches_finite_differences(formula):
    units, points = np.array([1e-6, 1e9]), 0.3 + 0.5 * T[:5]
    model = DictionaryRegressor().fit(X * units, formula(X))
    moves = 1e-4 * np.eye(2)
    expected = [model.predict((points + move) * units) - model.predict((points - move) * units) for move in moves]
    np.testing.assert_allclose(model.gradient(points * units) * units, np.transpose(expected) / 2e-4, 1e-3, 1e-3)


@pytest.mark.parametrize("outputs", [y, np.exp(-5 * y), X[:, 0] ** 4], ids=["plain", "logarithm", "exact"])
def test_far_points_are_finite_and_less_certain(outputs):
    model = DictionaryRegressor().fit(X, outputs)
    far = np.array([[3, 3], [-50, 0.5], [1e6, -1e6], [1e300, 1e300]])
    mean, std = model.predict(far, return_std=True)
    assert np.isfinite([mean, std, *model.gradient(far).T]).all()
    assert std.min() > model.predict(T, return_std=True)[1].max()


@pytest.mark.parametrize("seed", range(3))
def test_pure_noise_is_no_worse_than_the_mean(seed):
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=40)
    model = DictionaryRegressor().fit(rng.random((40, 4)), noise)
    assert np.mean((model.predict(rng.random((500, 4))) - noise.mean()) ** 2) < 0.05
    assert model.cv_error_ > 0.9


@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_values_that_are_not_finite(clean, value, message):
    spoilt = np.vstack([X[1:], [value, 0]])
    with pytest.raises(ValueError, match=f"Input X contains {message}"):
        DictionaryRegressor().fit(spoilt, y)
    with pytest.raises(ValueError, match=f"Input y contains {message}"):
        DictionaryRegressor().fit(X, spoilt[:, 0])
    with pytest.raises(ValueError, match=f"Input X contains {message}"):
        clean.predict(spoilt)
