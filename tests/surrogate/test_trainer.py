from dataclasses import replace

import numpy as np
import pytest

from sbo.surrogate.fit.linear import solve
from sbo.surrogate.fit.recipe import View
from sbo.surrogate.fit.ridge import MIXED_SHAPES, Ridges, first_dictionary
from sbo.surrogate.fit.start import start
from sbo.surrogate.fit.varpro import Dictionary, Projection, train
from sbo.surrogate.model.warps import InputWarp


def sample(rows=50, seed=0):
    Z = np.random.default_rng(seed).uniform(-1, 1, (rows, 3))
    return Z, np.column_stack([np.tanh(Z @ [2, -1, 0.5] + 0.3), Z[:, 0] * Z[:, 1]])


def differences(function, dictionary):
    moves = 1e-6 * np.eye(dictionary.theta.size).reshape(-1, *dictionary.theta.shape)
    values = [[function(replace(dictionary, theta=dictionary.theta + s * move)) for s in (1, -1)] for move in moves]
    return np.array([(up - down) / 2e-6 for up, down in values])


@pytest.mark.parametrize("decay", [0.0, np.array([0.1, 0.2, 0.3, 0.4])])
def test_gradient_matches_finite_differences(decay):
    Z, Y = sample()
    dictionary = first_dictionary(6, 3, MIXED_SHAPES)
    expected = differences(lambda moved: Projection(moved, Z, Y, 0.01, decay).loss / 2, dictionary)
    np.testing.assert_allclose(Projection(dictionary, Z, Y, 0.01, decay).gradient, expected, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("rows", [50, 2500])
def test_hessian_matches_the_papers_formula(rows):
    Z, Y = sample(rows)
    dictionary = first_dictionary(5, 3, MIXED_SHAPES)
    design = dictionary.evaluate(Z)[0]
    inverse = np.linalg.inv(design.T @ design + 0.01 * np.eye(6))
    expected = 0
    for weights in (inverse @ design.T @ Y).T:
        J = differences(lambda moved, weights=weights: moved.evaluate(Z)[0] @ weights, dictionary).T
        expected = expected + J.T @ J - (J.T @ design) @ inverse @ (J.T @ design).T
    np.testing.assert_allclose(Projection(dictionary, Z, Y, 0.01).hessian, expected, atol=1e-6 * expected.max())


def test_penalty_minimizes_generalized_cross_validation():
    rng = np.random.default_rng(1)
    design = rng.normal(size=(40, 20))
    Y = design @ rng.normal(size=(20, 1)) + 3 * rng.normal(size=(40, 1))

    def gcv(penalty):
        hat = design @ np.linalg.solve(design.T @ design + penalty * np.eye(20), design.T)
        return ((Y - hat @ Y) ** 2).sum() / (1 - np.trace(hat) / 40) ** 2

    assert gcv(solve(design, Y).penalty) < 1.002 * min(map(gcv, np.geomspace(1e-6, 1e4, 300)))


def test_penalty_bounds_the_condition_number():
    design = np.vander(np.linspace(0, 1, 50), 20)
    penalty = solve(design, design[:, :1]).penalty
    assert np.linalg.cond(design.T @ design + penalty * np.eye(20)) == pytest.approx(1e12, rel=0.01)


@pytest.mark.parametrize("rng", [None, np.random.default_rng(0)])
def test_start_spreads_directions_norms_and_offsets(rng):
    theta = start(2000, 4, 0.1, rng)
    radius, norms = 2 * 2000**0.1, np.linalg.norm(theta[:, :-1], axis=1)
    units = theta[:, :-1] / norms[:, None]
    np.testing.assert_allclose(units.T @ units / 2000, np.eye(4) / 4, atol=0.02)
    np.testing.assert_allclose(np.sort(norms), np.linspace(0, radius, 2000), atol=0.04 * radius)
    np.testing.assert_allclose(theta[:, -1], np.linspace(-radius, radius, 2000))


def test_training_recovers_a_sigmoid():
    (Z, Y), (T, truth) = sample(), sample(seed=1)
    point = train(Projection(Dictionary(start(3, 3, 1 / 50), ("tanh",) * 3), Z, Y[:, :1]), 100)
    np.testing.assert_allclose(point.predict(T), truth[:, :1], atol=1e-4)


def test_validation_rows_stop_overfitting():
    (Z, Y), (T, truth) = sample(), sample(seed=1)
    noisy = Y + np.random.default_rng(2).normal(0, 0.3, Y.shape)
    dictionary = Dictionary(start(12, 3, 1 / 50), ("tanh",) * 12)
    stopped, free = (train(Projection(dictionary, Z, noisy, 1e-6), 60, rows).predict(T) for rows in ((T, truth), None))
    assert np.linalg.norm(stopped - truth) < np.linalg.norm(free - truth) / 2


def test_evidence_fit_is_accurate_and_knows_its_error():
    (Z, Y), (T, truth) = sample(100), sample(500, seed=1)
    noise = np.random.default_rng(2).normal(0, 0.05, 100)
    fit = Ridges(View(InputWarp.fit(Z)), steps=40).fit(Z, Y.sum(axis=1) + noise)
    assert np.std(fit.expansion.predict(T) - truth.sum(axis=1)) < 0.05
    assert 0.035 < fit.residuals.std() < 0.08
