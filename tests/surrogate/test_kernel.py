from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from sbo.surrogate.fit.families import FactorFamily, RadialFamily
from sbo.surrogate.fit.kernel import Centred, _Evidence
from sbo.surrogate.fit.likelihood import NOISY_LOG_NOISE, Gaussian
from sbo.surrogate.fit.recipe import View
from sbo.surrogate.fit.sparse import Polynomial
from sbo.surrogate.model.warps import InputWarp, likely_warps

Z, TESTS = np.random.default_rng(0).uniform(-1, 1, (2, 40, 3))
y = np.sin(3 * Z[:, 0]) + Z[:, 1] * np.exp(Z[:, 2])


@pytest.mark.parametrize("family", [RadialFamily(Z, "matern52", "rotated"), FactorFamily(Z, "gaussian")], ids=type)
def test_the_evidence_gradient_matches_finite_differences(family):
    evidence = _Evidence(family, np.array([[y, y**2]]), np.zeros(1), True, True, Gaussian(NOISY_LOG_NOISE))
    theta = evidence.start + np.random.default_rng(1).normal(0, 0.3, len(evidence.start))
    expected = approx_fprime(theta, lambda theta: evidence.at(theta).cost, 1e-6)
    np.testing.assert_allclose(evidence.slope(evidence.at(theta))[0], expected, atol=1e-3)


@pytest.mark.parametrize("family", ["radial", "rotated", "factor"])
def test_left_out_residuals_match_refits_of_the_weights(family):
    fit = Centred(View(InputWarp.fit(Z)), family, bowl=True, likelihood=Gaussian(floor=1e-6)).fit(Z, y)
    model, posterior = fit.expansion, fit.expansion.posterior
    K = sum(
        atoms.values(model.inputs.forward(Z)) for atoms in posterior.kernel
    ) + posterior.noise / posterior.scale * np.eye(40)
    left_out = K[0, 1:] @ np.linalg.solve(K[1:, 1:], model.warp.forward(y)[1:])
    assert fit.residuals[0] == pytest.approx(y[0] - model.warp.inverse(left_out)[0], abs=1e-4)
    bare = replace(model, posterior=replace(posterior, noise=0.0))
    assert bare.std(Z).max() < 0.1 * bare.std(3 * TESTS).mean()


def test_the_logarithm_wins_on_an_exponential():
    growth = np.exp(4 * Z.sum(axis=1))
    model = Centred(View(InputWarp.fit(Z), likely_warps(growth))).fit(Z, growth).expansion
    np.testing.assert_allclose(model.predict(TESTS / 2), np.exp(2 * TESTS.sum(axis=1)), rtol=1e-3)


def test_a_sparse_polynomial_is_recovered_from_fewer_rows_than_candidates():
    def truth(X):
        return X[:, 0] ** 6 - 2 * X[:, 1] ** 2 * X[:, 4] + X[:, 2] * X[:, 3]

    X, T = np.random.default_rng(2).uniform(-1, 1, (2, 45, 5))
    np.testing.assert_allclose(
        Polynomial(View(InputWarp.fit(X))).fit(X, truth(X)).expansion.predict(T), truth(T), atol=1e-9
    )
