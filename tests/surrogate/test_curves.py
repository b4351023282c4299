"""Curves and fields, against the closed forms that made them."""

import numpy as np
import pandas as pd
import pytest

import sbo
from sbo.surrogate import sobol
from sbo.surrogate.grouping import find_curves
from sbo.surrogate.selection import settings

X, T = np.split(np.random.default_rng(0).uniform(1, 2, (360, 3)), [60])


def ringing(X, size=300):
    t = np.linspace(0, 3, size)
    return X[:, :1] * np.exp(-t / X[:, 1:2]) * np.sin(3 * X[:, 2:] * t)


def peak(X, size=300):
    return X[:, :1] ** 3 / np.hypot(X[:, 1:2] - np.linspace(0.5, 2.5, size), 0.2 * X[:, 2:])


def fit(X, Y):
    return sbo.DictionaryRegressor(effort=0.25, verbose=False, n_jobs=1).fit(X, Y)


def error(model, truth):
    return np.linalg.norm(model.predict(T) - truth) / np.linalg.norm(truth - truth.mean(axis=0))


@pytest.fixture(scope="module", params=[ringing, peak])
def case(request):
    return fit(X, request.param(X)), request.param


def test_errors_are_small_and_as_stated(case):
    model, response = case
    mean, std = model.predict(T, return_std=True)
    assert error(model, response(T)) < 0.05
    assert 0.9 < np.mean(np.abs(mean - response(T)) <= 1.96 * std) < 0.995
    # No held-out row can show the errors in the farthest corners.
    squares = np.sort(np.square(mean - response(T)).sum(axis=1))[:-3]
    assert 1 / 3 < np.linalg.norm(model.cv_rmse_) / np.sqrt(squares.mean()) < 3
    assert (model.curves_[0].warp.kind == "log") == (response is peak)


def test_gradients_are_those_of_the_predictions(case):
    model, rows = case[0], T[:5]
    differences = [(model.predict(rows + step) - model.predict(rows - step)) / 2e-4 for step in 1e-4 * np.eye(3)]
    np.testing.assert_allclose(model.gradient(rows), np.stack(differences, axis=2), rtol=1e-4, atol=1e-4)


def test_far_beyond_the_data_predictions_are_finite_and_doubted(case):
    mean, std = case[0].predict(np.array([[30.0, -20, 1e6]]), return_std=True)
    assert np.isfinite([mean, std]).all()
    assert (std >= case[1](X).std(axis=0)).all()


def test_intervals_hold_noise_that_no_mode_explains():
    noise = np.random.default_rng(1).normal(0, 0.05, (360, 300))
    model = fit(X, ringing(X) + noise[:60])
    mean, std = model.predict(T, return_std=True)
    assert 0.92 < np.mean(np.abs(mean - ringing(T) - noise[60:]) <= 1.96 * std) < 0.98
    assert len(model.curves_[0].modes.shapes) < 30


def test_a_stretch_in_other_units_is_fitted_as_well():
    model = fit(X, np.hstack([1e9 * peak(X), 1e-6 * ringing(X)]))
    assert np.linalg.norm(model.predict(T)[:, 300:] / 1e-6 - ringing(T)) < 0.1 * np.linalg.norm(ringing(T))


def test_a_long_table_centres_atoms_on_some_of_its_rows(monkeypatch):
    monkeypatch.setattr(settings, "BAND_CENTRES", 400)
    monkeypatch.setattr(settings, "LEADING_MODES", 1)
    rows = np.random.default_rng(2).uniform(1, 2, (450, 3))
    model = fit(rows, ringing(rows, 1000))
    mean, std = model.predict(T, return_std=True)
    assert error(model, ringing(T, 1000)) < 0.002
    assert np.mean(np.abs(mean - ringing(T, 1000)) <= 1.96 * std) > 0.85
    assert model.validation_.actual.shape == (200, 1000)


@pytest.mark.parametrize("rows", [1, 2, 3, 12])
def test_few_rows_and_constant_columns(rows):
    Y = np.hstack([np.full((rows, 250), 0.1), ringing(X[:rows], 50)])
    for outputs in (Y, Y[:, :250], 0 * Y):
        mean, std = fit(X[:rows], outputs).predict(T, return_std=True)
        assert (mean[:, :250] == outputs[0, 0]).all()
        assert np.isfinite([mean, std]).all()


def test_a_warm_start_follows_the_outputs_from_a_curve_to_a_number():
    model = sbo.DictionaryRegressor(0.25, warm_start=True).fit(X[:55], peak(X[:55])).fit(X, peak(X))
    np.testing.assert_array_equal(model.predict(T), fit(X[::-1], peak(X)[::-1]).predict(T))
    np.testing.assert_allclose(model.fit(X, X[:, 0]).predict(T), T[:, 0])


def test_sensitivities_of_a_blend_of_two_inputs(monkeypatch):
    monkeypatch.setattr(sobol, "_BLOCK_OUTPUTS", 16)
    share = np.linspace(0, 1, 40)
    Y = pd.DataFrame(X[:, :1] * share + X[:, 1:2] * (1 - share)).add_prefix("v").assign(last=X[:, 2])
    table = sbo.sensitivity(fit(X, Y), [(1, 2)] * 3, samples=1024)
    assert list(table.index.unique("output")) == list(Y)
    expected = [*(share**2 / (share**2 + (1 - share) ** 2)), 0]
    np.testing.assert_allclose(table.total.xs("x0", level="input"), expected, atol=0.03)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["mass", *(f"trace_{i}" for i in range(1, 80))], {"trace_*": 79}),
        ([f"v{k}({t / 10:g}) [m/s2]" for k in (1, 2) for t in range(-5, 35)], {"v1(*) [m/s2]": 40, "v2(*) [m/s2]": 40}),
        ([f"{f:g}" for f in np.geomspace(1e-6, 1e9, 80)], {"*": 80}),
        ([f"s[{i},{j}]" for i in range(10) for j in range(40)], {"s[*]": 400}),
        ([f"y{i}" for i in range(31)], {}),
    ],
)
def test_names_tell_the_curves(names, expected):
    assert {name: len(columns) for name, columns in find_curves(names, peak(X, len(names)))} == expected


def test_numbered_outputs_that_are_unrelated_keep_their_exact_laws():
    powers = np.random.default_rng(3).integers(-3, 4, (3, 40))
    model = fit(X, np.exp(np.log(X) @ powers))
    np.testing.assert_allclose(model.predict(T), np.exp(np.log(T) @ powers), rtol=1e-6)


def test_a_column_of_rounding_error_does_not_spoil_the_modes():
    Y = ringing(X)
    Y[:, 0] = np.random.default_rng(4).normal(0, 1e-16, len(X))
    assert error(fit(X, Y), ringing(T)) < 1.3 * error(fit(X, ringing(X)), ringing(T))
