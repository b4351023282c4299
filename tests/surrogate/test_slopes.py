import numpy as np
import pytest

from sbo.surrogate.fit.kernel import Centred, _Evidence
from sbo.surrogate.fit.likelihood import Gaussian
from sbo.surrogate.fit.recipe import View
from sbo.surrogate.fit.slopes import Slopes
from sbo.surrogate.fit.update import awaiting, solved, updated
from sbo.surrogate.model.warps import InputWarp, OutputWarp, WarpedOutputs


def wave(X):
    return np.exp(np.sin(2 * X[:, 0] + X[:, 1]) + X[:, 1] * X[:, 2] / 4)


def differences(function, X, step=1e-6):
    return np.stack([(function(X + h) - function(X - h)) / (2 * step) for h in step * np.eye(X.shape[1])], axis=-1)


def sample(n, seed=0):
    X = np.random.default_rng(seed).uniform(0.5, 2, (n, 3))
    return X, wave(X), differences(wave, X)


@pytest.mark.parametrize("shape", ["gaussian", "matern52"])
@pytest.mark.parametrize("log", [False, True])
def test_a_fit_passes_through_values_and_slopes_under_every_warp(shape, log):
    X, y, slopes = sample(25)
    slopes[::3, 1] = np.nan
    view = View(InputWarp.fit(X, log), [OutputWarp("log" if log else "identity")])
    recipe = Centred(view, "rotated", shape, bowl=True, profile=True)
    model, given = recipe.fit(X, y, slopes).expansion, np.isfinite(slopes)
    assert model.predict(X) == pytest.approx(y, rel=2e-3)
    assert model.gradient(X)[given] == pytest.approx(slopes[given], abs=0.05)
    new, truth, _ = sample(200, 1)
    assert model.gradient(new) == pytest.approx(differences(model.predict, new, 1e-4), abs=1e-4)
    errors = [np.median(np.abs(one.predict(new) - truth)) for one in (model, recipe.fit(X, y).expansion)]
    assert errors[0] < 0.3 * errors[1]


@pytest.mark.parametrize("family", ["rotated", "factor"])
@pytest.mark.parametrize("shape", ["gaussian", "matern52"])
def test_the_gradient_of_the_evidence_matches_finite_differences(shape, family):
    X, y, slopes = sample(7)
    slopes[2], slopes[4, 0] = np.nan, np.nan
    recipe = Centred(View(InputWarp.fit(X)), family, shape)
    given = Slopes.of(slopes, X, recipe.view.inputs)
    outputs = given.appended(WarpedOutputs.of(y, [OutputWarp()]), y)
    evidence = _Evidence(recipe._family(X, given), outputs.T[:, None], np.zeros(1), True, True, Gaussian(), 1, given)
    theta = evidence.start + np.random.default_rng(1).normal(0, 0.3, len(evidence.start))
    expected = differences(lambda rows: np.array([evidence.at(rows[0]).cost]), theta[None], 1e-5)[0]
    assert evidence.slope(evidence.at(theta))[0] == pytest.approx(expected, abs=1e-5)


def test_a_row_is_left_out_with_its_slopes():
    X, y, slopes = sample(9)
    recipe = Centred(View(InputWarp.fit(X)), steps=0)
    without = recipe.fit(X[1:], y[1:], slopes[1:]).expansion
    assert recipe.fit(X, y, slopes).residuals[0] == pytest.approx(y[0] - without.predict(X[:1])[0], rel=0.05)


def test_one_row_gives_its_tangent_plane_and_a_run_under_way_removes_doubt():
    X, y, slopes = sample(3)
    model = Centred(View(InputWarp.fit(X))).fit(X[:1], y[:1], slopes[:1]).expansion
    assert model.gradient(X[:1]) == pytest.approx(slopes[:1], rel=0.01)
    Z = model.inputs.forward(X)
    before, after = model.posterior.variance(Z), awaiting(model.posterior, Z[1:2]).variance(Z)
    assert after[1] < 1e-3 * before[1]
    assert (after <= before + 1e-12).all()


@pytest.mark.parametrize("family", ["rotated", "factor"])
def test_tuned_atoms_take_in_further_rows_and_slopes(family):
    X, y, slopes = sample(40)
    slopes[::4, 2] = np.nan
    recipe, new = Centred(View(InputWarp.fit(X, log=True), [OutputWarp("log")]), family), sample(50, 1)[0]
    tuned = recipe.fit(X[:12], y[:12], slopes[:12]).expansion
    assert solved(tuned, X[:12], y[:12], slopes[:12]).predict(new) == pytest.approx(tuned.predict(new), rel=1e-6)
    whole, given = solved(tuned, X, y, slopes), np.isfinite(slopes)
    assert whole.gradient(X)[given] == pytest.approx(slopes[given], abs=0.05)
    assert whole.gradient(new) == pytest.approx(differences(whole.predict, new, 1e-4), abs=1e-4)
    slopes[12:] = np.nan
    expected = solved(tuned, X, y, slopes).predict(new)
    assert updated(tuned, X[12:], y[12:]).predict(new) == pytest.approx(expected, rel=1e-6)
