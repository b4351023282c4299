"""The expected gain against sampling, and the fits that serve it against their truths."""

import moocore
import numpy as np
import pytest

from sbo.core.space import Space, Variable
from sbo.search.criteria import Hypervolume
from sbo.search.gain import STEEPNESS, ExpectedGain, Frontier
from sbo.search.regions import home_region
from sbo.search.situation import Situation
from sbo.search.task import Task
from sbo.surrogate.fit.borrowed import Lenders
from sbo.surrogate.fit.classifier import classify
from sbo.surrogate.fit.folded import Folded
from sbo.surrogate.fit.kernel import Centred
from sbo.surrogate.fit.recipe import View
from sbo.surrogate.fit.update import awaiting, updated
from sbo.surrogate.model.warps import InputWarp, OutputWarp
from tests.search.made_up import runs_of

X, TESTS = np.random.default_rng(0).random((2, 40, 2))
VIEW = View(InputWarp.fit(X))


def gain_along(frontier):
    situation = Situation(Task(), runs_of(Space((Variable("x"), Variable("y"))), X[:8], X[:8], n_obj=2))
    return ExpectedGain.of(situation.models(home_region(situation.ranking)), frontier=frontier)


def draws(mean, deviation, count):
    return np.random.default_rng(1).logistic(mean, np.divide(deviation, STEEPNESS), (count, len(mean)))


@pytest.mark.parametrize("mean", [-1.0, 0.3, 1.2])
def test_the_gain_of_one_objective_is_its_mean_improvement(mean):
    sampled = np.maximum(0.3 - draws([mean], 0.5, 400_000), 0).mean()
    found = gain_along(Frontier.at(0.3))._log_gain(np.array([[mean]]), np.array([[0.5]]))
    assert np.exp(found[0]) == pytest.approx(sampled, rel=0.02)


def test_the_gain_on_a_front_is_in_proportion_to_the_mean_gain_in_hypervolume():
    front = np.array([[0, 1], [0.3, 0.5], [1, 0]])
    volume, means = Hypervolume(front, front, False, np.random.default_rng(0)), [[0.2, 0.2], [0.6, 0.3], [0.4, 0.6]]
    before = moocore.hypervolume(front, ref=volume.reference)
    sampled = [
        np.mean(
            [moocore.hypervolume(np.vstack([front, f]), ref=volume.reference) - before for f in draws(m, 0.1, 3000)]
        )
        for m in means
    ]
    ratios = np.exp(gain_along(volume.frontier)._log_gain(np.array(means), np.full((3, 2), 0.1))) / sampled
    assert ratios.max() < 1.35 * ratios.min()


def test_the_doubt_before_results_are_in_is_that_after():
    model = Centred(VIEW, steps=0).fit(X[:15], np.sin(5 * X[:15, 0])).expansion
    before = awaiting(model.posterior, VIEW.inputs.forward(X[15:20])).variance(VIEW.inputs.forward(TESTS))
    np.testing.assert_allclose(before, updated(model, X[15:20], np.zeros(5)).moments(TESTS)[1], rtol=1e-5)


def test_the_classifier_finds_a_curved_rim():
    def outside(X):
        return np.linalg.norm(X, axis=1) - 0.8

    model, clear = classify(X, np.sign(outside(X)), VIEW.inputs), np.abs(outside(TESTS)) > 0.05
    assert (np.sign(model.predict(TESTS)) == np.sign(outside(TESTS)))[clear].all()


def test_a_folded_fit_keeps_the_corner_of_a_distance():
    def distance(X):
        return np.abs(X[:, 0] * np.exp(X[:, 1]) - 0.7) - 0.01

    model = Folded(Centred(VIEW)).fit(X, distance(X)).expansion
    np.testing.assert_allclose(model.predict(TESTS), distance(TESTS), atol=0.02)
    np.testing.assert_allclose(model.warp.inverse(model.warp.zeros[:, 0])[0], 0, atol=1e-12)


def test_an_output_borrows_the_atoms_of_the_one_that_it_is_like():
    lenders = [Centred(VIEW).fit(X, np.sin(9 * X[:, axis])).expansion for axis in range(2)]
    model = Lenders(lenders).fit(X, np.cos(8 * X[:, 1]), None, [OutputWarp()])
    assert model.posterior.kernel is lenders[1].posterior.kernel
    np.testing.assert_allclose(model.predict(TESTS), np.cos(8 * TESTS[:, 1]), atol=0.02)


def test_a_tuned_direction_predicts_a_ridge_that_lengths_along_the_inputs_miss():
    rows, tests = np.random.default_rng(0).uniform(-1, 1, (2, 50, 8))
    direction, view = np.linspace(0.5, 1, 8), View(InputWarp.fit(rows))
    roughly = np.linalg.qr(np.c_[np.ones(8), np.eye(8)[:, 1:]])[0]
    plain, ranked = (
        np.abs(recipe.fit(rows, np.tanh(rows @ direction)).expansion.predict(tests) - np.tanh(tests @ direction)).mean()
        for recipe in (Centred(view), Centred(view, axes=roughly, rank=1))
    )
    assert ranked < 0.1 * plain


def test_atoms_are_lent_only_by_models_of_as_many_rows():
    """With gradients, a noisy constraint is fitted to more rows than an exact one."""
    X = np.random.default_rng(0).random((20, 2))
    fewer, same = (Centred(VIEW).fit(X[:n], np.sin(9 * X[:n, 0])).expansion for n in (15, 20))
    arguments = X, np.cos(8 * X[:, 0]), None, [OutputWarp()]
    assert Lenders([fewer, same]).fit(*arguments).posterior.kernel is same.posterior.kernel
    assert Lenders([fewer]).fit(*arguments) is None
