import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression

import sbo


def ishigami_indices(a=7, b=0.1):
    first, second, both = (1 + b * np.pi**4 / 5) ** 2 / 2, a**2 / 8, 8 * b**2 * np.pi**8 / 225
    return np.array([[first, second, 0], [first + both, second, both]]) / (first + second + both)


def test_ishigami_from_300_rows():
    X = np.random.default_rng(5).uniform(-np.pi, np.pi, (300, 3))
    y = np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2
    table = sbo.sensitivity(sbo.DictionaryRegressor().fit(X, y))
    assert np.abs(table[["first", "total"]].T - ishigami_indices()).max(axis=None) < 0.02
    assert (table.first_high - table.first_low).max() < 0.06


@pytest.fixture(scope="module")
def mixed():
    """Parts of variance 1/3 (x), 2/3 (kind) and 1 (switch); the second output adds noise and the third is constant."""
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": np.linspace(-1, 1, 60), "kind": random.choice(list("abc"), 60)})
    X["switch"] = random.integers(2, size=60)
    y = X.x + X.kind.map({"a": -1, "b": 0, "c": 1}).astype(float) + 2 * X.switch
    return sbo.DictionaryRegressor().fit(
        X, pd.DataFrame({"exact": y, "noisy": y + random.normal(0, 0.5, 60), "flat": 7.0})
    )


def test_categories_switches_noise_and_constants(mixed):
    table, exact = sbo.sensitivity(mixed, samples=2048), np.array([1, 2, 3]) / 6
    assert table.loc["exact"].index.tolist() == ["x", "kind", "switch"]
    np.testing.assert_allclose(table.loc["exact"].total, exact, atol=0.01)
    noisy = table.loc["noisy"]
    assert ((noisy.total_low < exact) & (exact < noisy.total_high)).all()
    widths = table.total_high - table.total_low
    assert (widths["noisy"] > 3 * widths["exact"]).all()
    assert (table.loc["flat"] == 0).all(axis=None)


def test_bounds_narrow_the_inputs(mixed):
    table = sbo.sensitivity(mixed, {"kind": ["a", "b"], "switch": (1, 1)}, samples=2048)
    np.testing.assert_allclose(table.loc["exact"].total, [4 / 7, 3 / 7, 0], atol=0.01)


def test_any_regressor_under_any_distribution():
    X = np.random.default_rng(0).random((9, 2))
    model = LinearRegression().fit(X, 1e9 + X @ [1, 2])
    table = sbo.sensitivity(model, [stats.norm(5, 1), (0, 3)])
    np.testing.assert_allclose(table[["first", "total"]].T, [[0.25, 0.75]] * 2, atol=0.005)
    pd.testing.assert_frame_equal(table, sbo.sensitivity(model, [stats.norm(5, 1), (0, 3)]))
    lone = sbo.sensitivity(LinearRegression().fit(X[:, :1], X[:, 0]), [(0, 1)])
    np.testing.assert_allclose(lone.total, 1, atol=0.005)
    with pytest.raises(ValueError, match="range of 'x0'; give it in bounds"):
        sbo.sensitivity(model)


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ({"X": (0, 1)}, "'X', which is not an input"),
        ({"x": (1, 0)}, "finite pair"),
        ({"x": ("low", "high")}, "finite pair"),
        ({"kind": ["d"]}, "must list some of"),
        ([(0, 1)], "each of 3 inputs"),
    ],
)
def test_bad_bounds_are_named(mixed, bounds, message):
    with pytest.raises(ValueError, match=message):
        sbo.sensitivity(mixed, bounds)
