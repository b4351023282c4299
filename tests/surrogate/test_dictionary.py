"""The default model's interface and its promises on accuracy, intervals and steadiness."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from problems.responses import RESPONSES
from sbo import DictionaryRegressor, SigmoidRegressor
from sbo.surrogate.model.atoms import LayeredAtoms
from sbo.surrogate.selection import jobs


def error(model, T, truth):
    return np.sqrt(np.mean((model.predict(T) - truth) ** 2)) / truth.std()


@parametrize_with_checks([DictionaryRegressor(effort=0.1)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_pipeline_and_grid_search():
    X, y, T, truth = RESPONSES["branin"].sample(40, 0)
    pipeline = make_pipeline(StandardScaler(), DictionaryRegressor())
    search = GridSearchCV(pipeline, {"dictionaryregressor__effort": [0.1, 0.2]}, cv=2).fit(X, y)
    assert error(search, T, truth) < 0.1


@pytest.mark.parametrize(("name", "limit"), [("piston", 0.02), ("friedman", 0.02), ("noisy_shock", 0.2)])
def test_accuracy_intervals_and_reported_error(name, limit):
    X, y, T, truth = RESPONSES[name].sample(80, 3)
    model = DictionaryRegressor().fit(X, y)
    mean, std = model.predict(T, return_std=True)
    assert error(model, T, truth) < limit
    assert np.mean(np.abs(mean - truth) <= 1.96 * std) > 0.85
    assert 0.4 < model.cv_error_[0] / error(model, T, truth) < 2.5


@pytest.mark.parametrize(
    "formula", [lambda a, b, c: a**4 - 3 * a * b + c, lambda a, b, c: 7 * a**1.5 / (b * c**3)], ids=["quartic", "power"]
)
def test_polynomials_and_power_laws_are_exact(formula):
    X, T = np.random.default_rng(0).uniform(1, 3, (2, 40, 3))
    assert error(DictionaryRegressor().fit(X, formula(*X.T)), T, formula(*T.T)) < 1e-8


def test_rows_clustered_at_an_optimum_do_not_hide_the_trend():
    rng = np.random.default_rng(0)
    X, T = np.vstack([rng.random((15, 3)), 0.3 + 1e-3 * rng.random((40, 3))]), rng.random((200, 3))
    y, truth = (np.exp(rows[:, 0]) * np.sin(1 + rows[:, 1]) + rows[:, 2] for rows in (X, T))
    model = DictionaryRegressor().fit(X, y)
    assert error(model, X, y) < 0.01
    assert error(model, T, truth) < 0.2


def test_order_of_rows_does_not_matter():
    X, y, T, _ = RESPONSES["noisy_shock"].sample(40, 0)
    order = np.random.default_rng(1).permutation(40)
    first, second = (DictionaryRegressor().fit(X[rows], y[rows]) for rows in (slice(None), order))
    np.testing.assert_array_equal(first.predict(T, return_std=True), second.predict(T, return_std=True))


def test_warm_start_is_ten_times_steadier_than_a_random_network():
    X, y, T, truth = RESPONSES["hartmann3"].sample(101, 0)
    model = DictionaryRegressor(warm_start=True).fit(X[:100], y[:100])
    before, missed = model.predict(T), abs(model.predict(X[100:])[0] - y[100])
    model.fit(X, y)
    networks = [SigmoidRegressor(10, n_fits=1, random_state=rows).fit(X[:rows], y[:rows]) for rows in (100, 101)]
    assert 0 < np.std(model.predict(T) - before) < np.std(networks[0].predict(T) - networks[1].predict(T)) / 10
    assert error(model, T, truth) < error(networks[1], T, truth)
    assert abs(model.predict(X[100:])[0] - y[100]) < missed / 2


@pytest.mark.parametrize("change", ["other outputs", "fewer rows", "many more rows", "an outlier"])
def test_warm_start_fits_afresh_when_the_rows_call_for_it(change):
    X, y, T, _ = RESPONSES["branin"].sample(45, 0)
    model = DictionaryRegressor(effort=0.1, warm_start=True).fit(X[:30], y[:30])
    rows = {
        "other outputs": (X[:30], -y[:30]),
        "fewer rows": (X[:25], y[:25]),
        "many more rows": (X, y),
        "an outlier": (X[:31], np.append(y[:30], 1e5)),
    }[change]
    np.testing.assert_array_equal(model.fit(*rows).predict(T), DictionaryRegressor(effort=0.1).fit(*rows).predict(T))


def beams(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"depth": rng.uniform(1, 2, rows), "material": rng.choice(["steel", "oak", "glass"], rows)})
    X["span"] = rng.uniform(3, 5, rows)
    density = X.material.map({"steel": 7.8, "oak": 0.7, "glass": 2.5})
    return X, pd.DataFrame({"mass": density * X.depth * X.span, "sag": X.span**3 / X.depth**3})


@pytest.fixture(scope="module")
def beam_model():
    return DictionaryRegressor().fit(*beams(50, 0))


def test_tables_with_categories_and_several_outputs(beam_model):
    T, truth = beams(20, 1)
    np.testing.assert_allclose(beam_model.predict(T), truth, rtol=1e-3)
    np.testing.assert_array_equal(beam_model.predict(T.astype({"material": "category"})), beam_model.predict(T))
    expected = np.column_stack([-3 * truth.sag / T.depth, np.zeros(20), 3 * truth.sag / T.span])
    np.testing.assert_allclose(beam_model.gradient(T)[:, 1], expected, rtol=1e-3)
    assert beam_model.output_names_ == ("mass", "sag")
    assert beam_model.outside(T.iloc[:3].assign(depth=[1.5, 2.5, 0.5], span=4)).tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda T: T.assign(material=None), "NaN"),
        (lambda T: T[["material", "depth", "span"]], "same order"),
        (lambda T: T.rename(columns={"span": "length"}), "length"),
        (lambda T: T[["depth", "material"]], "span"),
    ],
)
def test_tables_that_do_not_match_are_refused(beam_model, change, message):
    with pytest.raises(ValueError, match=message):
        beam_model.predict(change(beams(3, 1)[0]))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([*map(str, range(299)), "1,5"], "'extra' holds numbers and also the text '1,5'"),
        ([f"run {row}" for row in range(300)], "'extra' has 300 categories"),
        (pd.date_range("2020", periods=300), "'extra' holds dates"),
        ([1e308] + [0.0] * 299, "'extra' holds a value of size"),
    ],
)
def test_columns_that_are_no_inputs_are_refused_and_the_last_fit_kept(beam_model, column, message):
    X, y = beams(300, 0)
    before = beam_model.predict(X)
    with pytest.raises(ValueError, match=message):
        beam_model.fit(X.assign(extra=column), y)
    np.testing.assert_array_equal(beam_model.predict(X), before)


@pytest.mark.parametrize("effort", [0, -1, "high", np.nan])
def test_bad_effort_is_named(effort):
    with pytest.raises(ValueError, match="effort"):
        DictionaryRegressor(effort=effort).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("table", [np.asarray, pd.DataFrame])
def test_memory_of_a_prediction_does_not_grow_with_rows(table):
    X, y, *_ = RESPONSES["shock"].sample(20, 0)
    model, working = DictionaryRegressor(effort=0.1).fit(X, y), []
    for rows in (20_000, 200_000):
        T = table(np.random.default_rng(0).random((rows, 3), dtype=np.float32))
        tracemalloc.start()
        predicted = model.predict(T)
        working.append(tracemalloc.get_traced_memory()[1] - predicted.nbytes)
        tracemalloc.stop()
    assert working[1] < 1.5 * working[0]
    np.testing.assert_allclose(predicted[-3:], model.predict(np.asarray(T)[-3:]), atol=1e-8)


def test_long_table_takes_layers_shows_progress_and_is_the_same_on_two_cores(capsys, monkeypatch):
    monkeypatch.setattr(jobs, "QUIET_SECONDS", 0)
    X, y, T, truth = RESPONSES["worst_mode"].sample(4000, 0)
    serial, parallel = (DictionaryRegressor(effort=0.3, verbose=True, n_jobs=cores).fit(X, y) for cores in (1, 2))
    assert "training layers 1/3" in capsys.readouterr().err
    assert any(isinstance(expansion.terms[0].atoms, LayeredAtoms) for expansion in serial.outputs_[0].expansions)
    mean, std = serial.predict(T, return_std=True)
    np.testing.assert_array_equal(parallel.predict(T), mean)
    assert error(serial, T, truth) < 0.03
    assert 0.88 < np.mean(np.abs(mean - truth) <= 1.96 * std) < 0.995
