"""The default regressor on rows with gradients."""

import numpy as np
import pandas as pd
import pytest

import sbo
from sbo import DictionaryRegressor
from sbo.surrogate.fit.layered import LayerTrainer
from sbo.surrogate.outline import slope_sentences
from sbo.surrogate.selection import settings


def bump(X):
    y = np.sin(3 * X[:, 0] + X[:, 1]) + X[:, 1] * X[:, 2] ** 2
    wave = np.cos(3 * X[:, 0] + X[:, 1])
    return y, np.column_stack([3 * wave, wave + X[:, 2] ** 2, 2 * X[:, 1] * X[:, 2]])


def sample(n, seed=0):
    X = np.random.default_rng(seed).uniform(-1, 1, (n, 3))
    return X, *bump(X)


NEW, TRUTH, _ = sample(300, 1)


def error(model):
    return np.sqrt(np.mean((model.predict(NEW) - TRUTH) ** 2))


def test_gradients_with_gaps_cut_the_error_which_is_still_stated_truly_and_saved(tmp_path):
    X, y, slopes = sample(25)
    slopes[::4], slopes[1::5, 1], slopes[2, 0] = np.nan, np.nan, np.inf
    model = DictionaryRegressor().fit(X, y, gradients=slopes)
    assert error(model) < 0.3 * error(DictionaryRegressor().fit(X, y))
    assert 1 / 2 < model.cv_rmse_[0] / error(model) < 6
    low, high = model.predict_interval(NEW)
    assert np.mean((low <= TRUTH) & (high >= TRUTH)) > 0.85
    assert (model.n_slopes_, model.slope_faults_) == (np.isfinite(slopes).sum(), ())
    assert (DictionaryRegressor().fit(X[::-1], y[::-1], slopes[::-1]).predict(NEW) == model.predict(NEW)).all()
    sbo.save(model, tmp_path / "m.sbo")
    assert np.array_equal(sbo.load(tmp_path / "m.sbo").predict(NEW, True), model.predict(NEW, True))


def test_slopes_beyond_those_that_tune_are_used_and_layers_take_the_rest(monkeypatch):
    X, y, slopes = sample(40)
    monkeypatch.setattr(settings, "TUNED_SLOPES", 40)
    whole = DictionaryRegressor(effort=0.25).fit(X, y, slopes)
    assert whole.gradient(X) == pytest.approx(slopes, abs=0.01)
    errors = []
    for given in (None, slopes):
        network = LayerTrainer(3, 24, 0, 0)
        network.train(X, y, 300, slopes=given)
        errors.append(np.std(sum(term.atoms.values(NEW) @ term.weights for term in network.terms()) - TRUTH))
    assert errors[1] < 0.5 * errors[0]


def test_each_output_has_its_own_gradients_and_a_category_has_none():
    X, y, slopes = sample(24)
    frame = pd.DataFrame({"a": X[:, 0], "kind": ["p", "q"] * 12, "b": X[:, 1], "c": X[:, 2]})
    gradients = np.full((24, 2, 4), np.nan)
    gradients[:, 1] = np.insert(slopes, 1, 99, axis=1)
    Y = np.column_stack([y, y + (frame["kind"] == "q")])
    model = DictionaryRegressor(effort=0.25).fit(frame, Y, gradients)
    misses = model.predict(pd.DataFrame(NEW, columns=list("abc")).assign(kind="p")[frame.columns]) - TRUTH[:, None]
    assert misses[:, 1].std() < 0.3 * misses[:, 0].std()


def test_the_modes_of_a_curve_take_its_gradients():
    (X, y, slopes), shape = sample(20), np.linspace(1, 2, 40)
    plain, sloped = (
        DictionaryRegressor(effort=0.25).fit(X, np.outer(y, shape), gradients)
        for gradients in (None, slopes[:, None] * shape[:, None])
    )
    errors = [np.std(model.predict(NEW) - np.outer(TRUTH, shape)) for model in (plain, sloped)]
    assert sloped.curves_
    assert errors[1] < 0.3 * errors[0]


def test_a_warm_start_does_not_pass_over_new_gradients():
    X, y, slopes = sample(20)
    warm = DictionaryRegressor(effort=0.25, warm_start=True).fit(X, y).fit(X, y, slopes)
    assert error(warm) == error(DictionaryRegressor(effort=0.25).fit(X, y, slopes))
    assert warm.fit(X, y).n_slopes_ == 0


@pytest.mark.parametrize(
    ("outputs", "shape", "message"),
    [(1, (3, 8), r"\(rows, inputs\) = \(8, 3\)"), (2, (8, 3, 2), r"\(rows, outputs, inputs\) = \(8, 2, 3\)")],
)
def test_gradients_of_the_wrong_shape_are_refused(outputs, shape, message):
    with pytest.raises(ValueError, match=f"gradients has the shape .* needs {message}"):
        DictionaryRegressor().fit(NEW[:8], NEW[:8, :outputs], gradients=np.ones(shape))


def spoiled(slopes, factor, rows=slice(None), columns=slice(None)):
    slopes = slopes.copy()
    slopes[rows, columns] *= factor
    return slopes


@pytest.mark.parametrize(
    ("spoiling", "sentence", "cost"),
    [
        ((-1,), "the slopes of y have the wrong sign", 1.01),
        ((57.3, slice(None), 1), "the slopes of y by x1 contradict the values, and were multiplied by 0.017", 3),
        ((-1, 5), "row 5: the slopes of y contradict the values, and were left out", 2),
        ((1e4, 5), "row 5: the slopes of y contradict the values, and were left out", 2),
    ],
)
def test_wrong_slopes_are_named_and_cost_little(spoiling, sentence, cost):
    X, y, slopes = sample(30)
    model = DictionaryRegressor(0.25).fit(X, y, spoiled(slopes, *spoiling))
    (said,) = slope_sentences(model)
    assert said.startswith(sentence)
    assert error(model) < cost * error(DictionaryRegressor(0.25).fit(X, y, slopes))


def test_a_wrong_row_is_found_beyond_the_sample_that_is_checked(monkeypatch):
    X, y, slopes = sample(60)
    monkeypatch.setattr(settings, "CHECKED_SLOPES", 60)
    model = DictionaryRegressor(0.25).fit(X, y, spoiled(slopes, -1, rows := [3, 22, 41]))
    assert sorted(fault.row for fault in model.slope_faults_) == rows


@pytest.mark.parametrize("kind", ["zeros", "shuffled"])
def test_slopes_without_meaning_are_left_out(kind):
    X, y, slopes = sample(30)
    model = DictionaryRegressor(0.25).fit(X, y, 0 * slopes if kind == "zeros" else slopes[::-1])
    assert slope_sentences(model) == ["the slopes of y contradict the values, and were left out"]
    assert error(model) == error(DictionaryRegressor(0.25).fit(X, y))
