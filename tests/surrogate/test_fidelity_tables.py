"""The default regressor on rows of several fidelities."""

import numpy as np
import pytest

import sbo
from sbo import DictionaryRegressor
from sbo.core.levels import true_level

COARSE, FREE, NEW = (np.random.default_rng(seed).uniform(-1, 1, (n, 2)) for seed, n in enumerate([50, 10, 300]))


def true(X):
    return np.sin(4 * X[:, 0] + X[:, 1]) + np.cos(3 * X[:, 1])


def tilted(X):
    return 0.8 * true(X) + 0.3 * X[:, 0] + 1


def fitted(coarse_y, X, coarse_X=COARSE, effort=0.25, **options):
    labels = ["coarse"] * len(coarse_X) + ["fine"] * len(X)
    return DictionaryRegressor(effort).fit(np.r_[coarse_X, X], np.r_[coarse_y, true(X)], fidelity=labels, **options)


def error(model):
    return np.sqrt(np.mean((model.predict(NEW) - true(NEW)) ** 2))


ALONE = error(DictionaryRegressor(0.25).fit(FREE, true(FREE)))


@pytest.mark.parametrize("X", [COARSE[:10], FREE], ids=["nested", "free"])
def test_the_model_and_its_errors_are_of_the_true_fidelity(X, tmp_path):
    model = fitted(tilted(COARSE), X)
    assert error(model) < 0.1 * ALONE
    assert 1 / 4 < model.cv_rmse_[0] / error(model) < 4
    low, high = model.predict_interval(NEW)
    assert np.mean((low <= true(NEW)) & (high >= true(NEW))) > 0.85
    assert model.fidelities_ == (("coarse", 50), ("fine", 10))
    assert sorted(model.validation_.actual[:, 0]) == sorted(true(X))
    sbo.save(model, tmp_path / "m.sbo")
    assert np.array_equal(sbo.load(tmp_path / "m.sbo").predict(NEW, True), model.predict(NEW, True))


def test_a_coarse_run_of_the_same_design_does_not_vouch_for_a_true_one():
    model = fitted(tilted(COARSE[:14]), COARSE[:12], COARSE[:14])
    assert model.cv_rmse_[0] > 0.4 * error(model)


@pytest.mark.parametrize(
    "coarse", [np.random.default_rng(5).normal(size=50), np.sin(5 * COARSE[:, 1] - 2 * COARSE[:, 0]), np.ones(50)]
)
def test_a_useless_level_costs_next_to_nothing(coarse):
    assert error(fitted(coarse, FREE)) < 1.1 * ALONE


def test_one_true_row_shifts_a_coarse_model():
    assert error(fitted(true(COARSE) + 1, FREE[:1])) < 0.1 * ALONE


def test_of_three_levels_the_one_that_helps_is_used_with_its_gradients():
    X = np.r_[COARSE, COARSE[:18], FREE]
    y = np.r_[np.sin(5 * COARSE[:, 1] - 2 * COARSE[:, 0]), tilted(COARSE[:18]), true(FREE)]
    slopes = np.full(X.shape, np.nan)
    for rows, function in ((slice(50, 68), tilted), (slice(68, None), true)):
        slopes[rows] = np.transpose([(function(X[rows] + h) - function(X[rows] - h)) / 2e-6 for h in 1e-6 * np.eye(2)])
    model = DictionaryRegressor(0.25).fit(X, y, slopes, np.repeat([0, 1, 2], [50, 18, 10]))
    assert error(model) < 0.3 * error(DictionaryRegressor(0.25).fit(FREE, true(FREE), slopes[68:]))


def test_the_modes_of_a_curve_take_coarse_rows():
    shape, labels = np.linspace(1, 2, 40), np.repeat([0, 1], [50, 10])
    Y = np.outer(np.r_[tilted(COARSE), true(FREE)], shape)
    model = DictionaryRegressor(0.25).fit(np.r_[COARSE, FREE], Y, fidelity=labels)
    assert model.curves_
    assert np.std(model.predict(NEW)[:, 0] - true(NEW)) < 0.1 * ALONE


@pytest.mark.parametrize(
    "levels", ["0 1", "2 10", "0.1 0.5 1", "LF HF", "coarse medium Fine_mesh", "False True", "fine true", "coarse rans"]
)
def test_the_true_level_is_the_highest(levels):
    assert true_level(levels.split()[::-1]) == levels.split()[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fidelity": ["euler", "rans"] * 5}, r"not plain which of the fidelities \['euler', 'rans'\]"),
        ({"fidelity": ["fine", "finer"] * 5}, "not plain"),
        ({"fidelity": ["coarse"] * 10}, "not plain"),
        ({"fidelity": [0, 1] * 5, "true_fidelity": 2}, "no row has the true fidelity '2'"),
        ({"fidelity": [0, 1] * 4}, r"fidelity has the shape \(8,\)"),
        ({"fidelity": [0, None] * 5}, "missing in row 1"),
        ({"true_fidelity": 1}, "there is no fidelity"),
    ],
)
def test_what_is_ambiguous_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        DictionaryRegressor().fit(FREE, true(FREE), **options)
