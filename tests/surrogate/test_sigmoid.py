from itertools import product

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from problems.approximation import FUNCTIONS, relative_error
from sbo import SigmoidRegressor
from sbo.surrogate.fit.varpro import Dictionary
from sbo.surrogate.papers.baseline import Network, nguyen_widrow


def two_sigmoids(count, seed):
    X = np.random.default_rng(seed).uniform(-1, 1, (count, 3))
    return X, np.tanh(X @ [2, -1, 0] + 0.5) - 2 * np.tanh(X @ [0, 1, 1.5])


@pytest.mark.parametrize(
    ("split", "start", "training"),
    list(product(["tree", "random"], ["sphere", "nguyen-widrow"], ["projection", "joint"])),
)
def test_every_combination_of_parts_recovers_a_sum_of_sigmoids(split, start, training):
    model = SigmoidRegressor(4, n_fits=1, split=split, start=start, training=training, max_steps=100)
    model.fit(*two_sigmoids(150, 0))
    assert relative_error(model, *two_sigmoids(300, 1)) < 1e-3


def test_each_switch_and_seed_changes_the_model_and_repeats():
    X, y = two_sigmoids(60, 0)
    options = [{}, {"split": "random"}, {"start": "nguyen-widrow"}, {"training": "joint"}, {"radius": "inputs"}]
    options += [{"random_state": 0}, {"random_state": 1}, {"n_fits": 1}, {"n_fits": 2}]
    first, again = ([SigmoidRegressor(3, max_steps=2, **o).fit(X, y).predict(X)[0] for o in options] for _ in range(2))
    assert first == again
    assert len(set(first)) == len(options)


def test_the_mean_of_fits_beats_the_published_single_one_on_noisy_rows():
    X, y = FUNCTIONS["ishigami"].sample(200, 3, np.random.default_rng(0))
    test = FUNCTIONS["ishigami"].sample(1000, 3, np.random.default_rng(1))
    y = y + 0.2 * y.std() * np.random.default_rng(2).standard_normal(len(y))
    single, mean = (SigmoidRegressor(12, n_fits=count, max_steps=50).fit(X, y) for count in (1, None))
    assert relative_error(mean, *test) < 0.85 * relative_error(single, *test)
    assert [len(model.expansions_[0].terms[0].weights) for model in (single, mean)] == [12, 120]


def test_fits_that_are_stuck_do_not_spoil_an_exact_mean():
    model = SigmoidRegressor(2, start="nguyen-widrow", training="joint", max_steps=20).fit(*two_sigmoids(150, 0))
    assert len(model.expansions_[0].terms[0].weights) < 20
    assert relative_error(model, *two_sigmoids(300, 1)) < 1e-6


def test_outputs_share_one_dictionary():
    X, y = two_sigmoids(60, 0)
    first, second = SigmoidRegressor(3, max_steps=5).fit(X, np.column_stack([y, X[:, 0]])).expansions_
    np.testing.assert_array_equal(first.terms[0].atoms.directions, second.terms[0].atoms.directions)


def test_cross_validation_finds_the_size_and_the_noise():
    X, y = two_sigmoids(300, 0)
    y += 0.1 * y.std() * np.random.default_rng(1).standard_normal(300)
    model = SigmoidRegressor(n_fits=2).fit(X, y)
    assert 2 <= model.n_atoms_ <= 8
    assert model.size_errors_[model.n_atoms_] == pytest.approx(0.1, rel=0.2)


def test_early_stopping_keeps_an_oversized_network_from_fitting_noise():
    X, y = two_sigmoids(100, 0)
    noisy = y + 0.3 * np.random.default_rng(1).standard_normal(100)
    model = SigmoidRegressor(20, training="joint").fit(X, noisy)
    assert np.std(model.predict(X) - noisy) > 0.15
    assert relative_error(model, *two_sigmoids(300, 1)) < 0.3


def test_the_baseline_has_the_derivatives_of_its_residuals():
    rng = np.random.default_rng(0)
    dictionary = Dictionary(nguyen_widrow(4, 2, rng), ("tanh",) * 4)
    np.testing.assert_allclose(np.linalg.norm(dictionary.theta[:, :-1], axis=1), 2.8)
    network = Network(dictionary, rng.random((5, 3)), rng.uniform(-1, 1, (20, 2)), rng.random((20, 3)))
    jacobian = approx_fprime(np.zeros(27), lambda move: network.moved(move).residuals)
    np.testing.assert_allclose(network.gradient, network.residuals @ jacobian, atol=1e-5)
    np.testing.assert_allclose(network.hessian, jacobian.T @ jacobian, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "point", "value"),
    [
        ("allinit", [0, 0, 0, 0], 13),
        ("beale", [3, 0.5], 0),
        ("hartmann", [0.114614, 0.555649, 0.852547], -3.86278),
        ("ishigami", [np.pi / 2, np.pi / 2, 1], 8.1),
        ("wbd", [0.2444, 6.2187, 8.2915, 0.2444], 2.3815),
        ("gsobol", [0, 1, 0.25], 3),
        ("michalewicz", [2.20291, 1.5708], -1.8013),
        ("rosenbrock", [1, 1, 1], 0),
        ("whitley", [1, 1, 1], 0),
        ("zdt3", [0.25, 0, 0], 0.25),
    ],
)
def test_functions_take_their_known_values(name, point, value):
    assert FUNCTIONS[name].formula(np.array([point], dtype=float)) == pytest.approx([value], abs=1e-4)
