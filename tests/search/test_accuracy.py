"""The choice of runs for a model, and the estimate of its error."""

import numpy as np
import pytest

from sbo import DictionaryRegressor
from sbo.core.accuracy import Accuracy
from sbo.core.description import Description, Output
from sbo.core.expressions import combine, parse
from sbo.core.runs import Runs
from sbo.core.space import Space, Variable
from sbo.search.designs import space_filling
from sbo.search.domain import Domain
from sbo.search.doubt import Doubt
from sbo.search.landscape import Landscape
from sbo.search.model_error import model_error
from sbo.search.proposal import propose
from sbo.search.task import Task

TASK = Task(1, accuracy=Accuracy())


def cube(size):
    return Space(tuple(Variable(f"x{axis}", "real", 0, 1) for axis in range(size)))


def runs_of(space, function, X):
    return Runs.from_outputs(Description(space, (Output("y"),), retries=0), X, function(X)[:, None])


def learned(space, function, budget, batch, task=TASK):
    X = np.empty((0, len(space.variables)))
    while len(X) < budget and len(new := propose(task, runs_of(space, function, X), batch)):
        X = np.vstack([X, new])
    return X


def steep(X):
    return np.exp(3 * X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]))


def peak(X):
    """A resonance, which two of the variables tune."""
    return (1 + X[:, 2]) / np.hypot(X[:, 0] ** 2 - X[:, 1] - 0.7, 0.15)


def test_the_gain_is_the_doubt_that_the_run_takes_away():
    space, random = cube(3), np.random.default_rng(0)
    runs = runs_of(space, steep, random.random((15, 3)))
    doubt = Doubt.of(runs.X, steep(runs.X), Domain(Landscape(runs, TASK), random), random)
    new = random.random((4, 3))
    left = [doubt.after(x[None]).posterior.variance(doubt.Z) @ doubt.weights for x in new]
    assert doubt.gain(new) == pytest.approx(1 - np.array(left), rel=1e-3)


def test_chosen_runs_beat_half_as_many_again_of_a_latin_hypercube():
    space, test = cube(4), np.random.default_rng(0).random((2000, 4))
    plans = learned(space, peak, 40, 5), space_filling(space, 60, np.random.default_rng(1))
    chosen, even = (np.std(DictionaryRegressor().fit(X, peak(X)).predict(test) - peak(test)) for X in plans)
    assert chosen < even


def test_designs_are_whole_distinct_and_admitted_until_the_space_is_used_up():
    space = Space((Variable("n", "integer", 1, 8), Variable("kind", "choice", options=("a", "b", "c"))))
    task = Task(1, combine(parse("n <= 6", space)).scaled(space), accuracy=Accuracy())
    X = learned(space, lambda X: np.sin(X[:, 0]) * (1 + X[:, 1]), 30, 4, task)
    assert sorted(map(tuple, X)) == [(n, kind) for n in range(1, 7) for kind in range(3)]


def test_runs_keep_out_of_a_region_that_fails():
    X = learned(cube(3), lambda X: np.where(X[:, 0] > 0.5, np.nan, steep(X)), 36, 4)
    assert (X[12:, 0] > 0.5).mean() < 0.25


def test_an_output_that_never_varies_gets_even_runs_and_has_no_error():
    task = Task(1, accuracy=Accuracy(share=0.01))
    X = learned(cube(2), lambda X: np.full(len(X), 0.1), 16, 4, task)
    assert len(np.unique(X, axis=0)) == 16
    assert model_error(task, runs_of(cube(2), lambda X: np.full(len(X), 0.1), X))["met"]


def test_runs_in_one_corner_do_not_vouch_for_the_whole_space():
    X = 0.3 * np.random.default_rng(0).random((40, 3))
    assert DictionaryRegressor().fit(X, steep(X)).cv_error_[0] < 0.02
    assert model_error(Task(1, accuracy=Accuracy(share=0.02)), runs_of(cube(3), steep, X))["met"] is False
