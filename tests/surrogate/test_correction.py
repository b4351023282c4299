import numpy as np
import pytest
from scipy.stats import qmc

from sbo.surrogate.fit.correction import Corrected
from sbo.surrogate.fit.kernel import Centred
from sbo.surrogate.fit.recipe import View, rms
from sbo.surrogate.model.warps import InputWarp, power_warps

COARSE, TRUE, PROBES = np.split(qmc.Halton(2, rng=0).random(292), [80, 92])
VIEW = View(InputWarp.fit(COARSE))


def wavy(X):
    return np.sin(7 * X[:, 0]) * np.cos(5 * X[:, 1])


def corrected(coarse, true, X=TRUE, warps=VIEW.warps):
    base = Centred(View(VIEW.inputs, warps)).fit(COARSE, coarse(COARSE)).expansion
    return Corrected(base, Centred(VIEW)).fit(X, true(X))


def error(fit, true):
    return rms(fit.expansion.predict(PROBES) - true(PROBES))


@pytest.mark.parametrize("scale", [1, 0.4, -2])
def test_a_scaled_and_tilted_coarse_model_is_corrected_by_few_rows_elsewhere(scale):
    fit, plain = corrected(lambda X: scale * wavy(X) + X[:, 0] + 3, wavy), Centred(VIEW).fit(TRUE, wavy(TRUE))
    assert error(fit, wavy) < 0.1 * error(plain, wavy)
    assert fit.evidence > plain.evidence + 10
    assert rms(fit.residuals) < 0.2 * rms(plain.residuals)
    misses = np.abs(fit.expansion.predict(PROBES) - wavy(PROBES)) / fit.expansion.std(PROBES)
    assert 0.1 < np.median(misses) < 2


@pytest.mark.parametrize(
    "coarse", [lambda X: np.ones(len(X)), lambda X: np.sin(1e4 * X.sum(axis=1)), lambda X: np.cos(11 * X[:, 1])]
)
def test_a_useless_coarse_model_does_no_harm(coarse):
    def true(X):
        return np.sin(3 * X[:, 0]) + X[:, 1] ** 2

    fit, plain = corrected(coarse, true), Centred(VIEW).fit(TRUE, true(TRUE))
    assert error(fit, true) < 1.2 * error(plain, true)
    assert fit.evidence < plain.evidence + 1


def test_a_factor_is_learned_from_three_rows_and_followed_beyond_them():
    def true(X):
        return np.exp(3 * wavy(X))

    fit = corrected(lambda X: 0.7 * true(X), true, TRUE[:3], power_warps(true(COARSE)))
    assert error(fit, true) < 0.1 * true(PROBES).std()


def test_an_exact_coarse_model_and_a_constant_output_keep_a_finite_doubt():
    for true in (wavy, lambda X: np.full(len(X), 2.0)):
        fit = corrected(true, true, COARSE[:5])
        assert error(fit, true) < 0.02
        assert np.isfinite([fit.evidence, *fit.expansion.std(PROBES)]).all()


def test_levels_are_corrected_in_turn():
    def middle(X):
        return wavy(X) + 0.3 * np.sin(4 * X[:, 1])

    def true(X):
        return 2 * middle(X) + X[:, 0]

    fit = Corrected(corrected(wavy, middle, COARSE[:25]).expansion, Centred(VIEW)).fit(COARSE[:7], true(COARSE[:7]))
    assert error(fit, true) < 0.03 * true(PROBES).std()
    assert (fit.expansion.std(PROBES) > 0).all()
