"""Atoms, and the updates of a fitted expansion, against finite differences and direct solves."""

import numpy as np
import pytest

from sbo.surrogate.fit.kernel import Centred
from sbo.surrogate.fit.layered import posterior_of
from sbo.surrogate.fit.recipe import View
from sbo.surrogate.fit.update import left_out, updated, with_subset_posterior
from sbo.surrogate.model import atoms
from sbo.surrogate.model.expansion import Expansion, Term
from sbo.surrogate.model.warps import InputWarp, OutputWarp

rng = np.random.default_rng(0)
CENTRES, SQUARE = rng.normal(size=(3, 3)), rng.normal(size=(3, 3))
RIDGES = [atoms.RidgeAtoms(SQUARE, CENTRES[0], shape) for shape in atoms.RIDGE_SHAPES]
ATOMS = [
    *RIDGES,
    atoms.LayeredAtoms(tuple(RIDGES[:4])),
    atoms.PolynomialAtoms(np.array([[0, 0, 1], [2, -1, -1], [-1, -1, -1]])),
    atoms.QuadraticAtoms(CENTRES, np.array([1, 2, 3, 4.0])),
    *(atoms.RadialAtoms(CENTRES, SQUARE, 2.0, shape) for shape in atoms.RADIAL_SHAPES),
    *(atoms.FactorAtoms(CENTRES, np.array([1, 2, 3.0]), np.ones(3) / 2, 2.0, shape) for shape in atoms.RADIAL_SHAPES),
]
X = rng.uniform(-1, 1, (900, 2))
y = np.sin(3 * X[:, 0]) * X[:, 1] + rng.normal(0, 0.05, 900)


@pytest.mark.parametrize("group", ATOMS, ids=lambda group: type(group).__name__ + getattr(group, "shape", ""))
def test_gradient_of_atoms(group):
    Z, weights = np.random.default_rng(1).normal(0, 0.5, (4, 3)), np.array([1, -2, 0.5])
    expected = np.transpose([(group.values(Z + h) - group.values(Z - h)) @ weights / 2e-6 for h in 1e-6 * np.eye(3)])
    summed = Term(group, weights).summed
    np.testing.assert_allclose(group.gradient(Z, weights), expected, atol=1e-7)
    np.testing.assert_allclose(summed.atoms.gradient(Z, summed.weights), expected, atol=1e-7)
    np.testing.assert_allclose(summed.atoms.values(Z) @ summed.weights, group.values(Z) @ weights)


def centred():
    return Centred(View(InputWarp.fit(X))).fit(X[:30], y[:30]).expansion


def linear():
    terms = (Term(atoms.PolynomialAtoms(np.array([[0, 1], [0, -1], [-1, -1]])), np.zeros(3)),)
    prior = Expansion(InputWarp.fit(X), terms, OutputWarp(), posterior_of(terms, X[:0], 0.01))
    return updated(prior, X[:30], y[:30])


def test_updated_linear_weights_are_the_ridge_solution():
    expansion = updated(linear(), X[30:50], y[30:50])
    design = expansion.terms[0].atoms.values(expansion.inputs.forward(X[:50]))
    expected = np.linalg.solve(design.T @ design + 0.03 * np.eye(3), design.T @ y[:50])
    np.testing.assert_allclose(expansion.terms[0].weights, expected)


@pytest.mark.parametrize("make", [centred, linear])
def test_leaving_the_last_row_out_undoes_adding_it(make):
    before = make()
    undone = left_out(updated(before, X[30:31], y[30:31]), X[:31], y[:31], slice(30, None))
    np.testing.assert_allclose(undone, before.predict_with_std(X[30:31]), rtol=1e-6)


def test_thinning_keeps_predictions_and_the_size_of_deviations():
    full = updated(centred(), X[30:800], y[30:800])
    thin = with_subset_posterior(full)
    assert thin.posterior.whitener.size < full.posterior.whitener.size
    np.testing.assert_array_equal(thin.predict(X[800:]), full.predict(X[800:]))
    assert np.median(thin.std(X[800:]) / full.std(X[800:])) == pytest.approx(1, abs=0.05)
