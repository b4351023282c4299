"""What both regressors promise as scikit-learn estimators."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import sbo
from sbo import IncrementalRegressor, SigmoidRegressor


@pytest.fixture(
    params=[SigmoidRegressor(n_fits=2, max_steps=15), IncrementalRegressor(3)], ids=["sigmoid", "incremental"]
)
def model(request):
    return clone(request.param)


def rows(count=80, seed=0):
    X = np.random.default_rng(seed).uniform(-1, 1, (count, 3))
    return X, np.tanh(2 * X[:, 0] - X[:, 1]) + 0.2 * X[:, 2] ** 2


@pytest.mark.parametrize("estimator", [SigmoidRegressor(n_fits=2, max_steps=3), IncrementalRegressor(1)], ids=repr)
def test_scikit_learn_checks(estimator):
    check_estimator(estimator, on_skip=None)


def test_rows_in_any_order_give_the_same_model(model):
    X, y = rows()
    X, y = np.vstack([X, X[:9]]).round(1), np.append(y, y[:9] + 0.1)
    order = np.random.default_rng(1).permutation(len(X))
    np.testing.assert_array_equal(clone(model).fit(X, y).predict(X), model.fit(X[order], y[order]).predict(X))


def test_frames_with_several_outputs(model):
    X, y = rows()
    frame, outputs = pd.DataFrame(X, columns=["a", "b", "c"]), pd.DataFrame({"lift": y, "mass": 1e3 * X[:, 2]})
    assert model.fit(frame, outputs).score(frame, outputs) > 0.95
    assert model.output_names_ == ("lift", "mass")
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[["b", "a", "c"]])


def test_a_text_column_is_refused_by_name(model):
    with pytest.raises(ValueError, match=r"'alloy'.*DictionaryRegressor"):
        model.fit(pd.DataFrame({"a": [1.0, 2.0], "alloy": ["steel", "tin"]}), [1.0, 2.0])


def test_too_many_inputs_are_refused(model):
    with pytest.raises(ValueError, match="the limit is 1,000"):
        model.fit(np.eye(3, 1001), [1, 2, 3])


def test_grid_search_over_a_pipeline(model):
    X, y = rows()
    grid = {f"{type(model).__name__.lower()}__n_atoms": [1, 4]}
    search = GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=2).fit(X, y)
    assert search.best_estimator_[-1].n_atoms == 4


def test_gradient_matches_finite_differences(model):
    X, y = rows()
    units = np.array([1e-3, 1, 50])
    model.fit(X * units, np.column_stack([y, 7 * X[:, 0] * X[:, 1]]))
    T = rows(10, seed=1)[0] * units
    differences = [(model.predict(T + step) - model.predict(T - step)) / 2e-6 for step in np.diag(1e-6 * units)]
    np.testing.assert_allclose(model.gradient(T) * units, np.stack(differences, axis=2), atol=1e-4)


def test_units_do_not_matter(model):
    (X, y), (T, truth) = rows(), rows(200, seed=1)
    units = np.array([1e-6, 1e9, 1])
    clean = np.std(clone(model).fit(X, y).predict(T) - truth)
    assert np.std(model.fit(X * units, y + 1e9).predict(T * units) - truth) < 2 * clean


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 3), (2, 1), (4, 9), (30, 2)])
def test_degenerate_tables(model, shape):
    X = np.random.default_rng(0).random(shape)
    y = X.sum(axis=1)
    assert (model.fit(X, np.full(len(X), 0.1)).predict(X + 1) == 0.1).all()
    assert np.isfinite(model.fit(X, y).predict(1e6 * X)).all()
    np.testing.assert_allclose(model.fit(0 * X, y).predict(X), y.mean())


def test_a_constant_input_has_no_effect(model):
    X, y = rows()
    model.fit(np.column_stack([X, np.full(len(X), 5.0)]), y)
    assert (model.gradient(np.column_stack([X, X[:, 0]]))[:, 3] == 0).all()


def test_pure_noise_is_predicted_about_as_well_as_by_its_mean(model):
    noise = np.random.default_rng(2).standard_normal(300)
    assert model.fit(rows(300)[0], noise).predict(rows(500, seed=1)[0]).std() < 0.3


def test_model_files_and_sensitivities(model, tmp_path):
    X = rows()[0]
    model.fit(X, 2 * X[:, 0] + X[:, 1])
    sbo.save(model, tmp_path / "model.sbo")
    np.testing.assert_array_equal(sbo.load(tmp_path / "model.sbo").predict(X), model.predict(X))
    np.testing.assert_allclose(sbo.sensitivity(model)["first"], [0.8, 0.2, 0], atol=0.03)


@pytest.mark.parametrize(
    "option",
    [{"split": "cart"}, {"n_atoms": 2.5}, {"n_atoms": 10**6}, {"random_state": -1}]
    + [{name: 0} for name in ("n_atoms", "n_fits", "patience")],
    ids=str,
)
def test_a_bad_option_is_named(option):
    with pytest.raises((ValueError, TypeError), match=next(iter(option))):
        SigmoidRegressor(**option).fit(*rows())
