import moocore
import numpy as np
import pytest

from sbo.core.cheap import CheapConstraints
from sbo.core.description import Description, Output
from sbo.core.runs import Runs
from sbo.core.space import Space, Variable
from sbo.search.best import best_rows
from sbo.search.criteria import Hypervolume
from sbo.search.landscape import Landscape
from sbo.search.laws import find_laws
from sbo.search.models import Models
from sbo.search.proposal import propose
from sbo.search.task import Task
from tests.search.made_up import runs_of

BOX = Space(tuple(Variable(name, lower=1, upper=4) for name in "abc"))


def outputs(X):
    a, b, c = X.T
    return np.column_stack([a**4 - a * b + c, 3 * a**1.5 / (b * c) - 1, np.sin(3 * a * b) + c])


def test_laws_are_found_for_polynomials_and_power_laws_only():
    X, T = np.random.default_rng(0).uniform(1, 4, (2, 30, 3))
    laws = find_laws(Landscape(runs_of(BOX, X, outputs(X)), Task()))
    polynomial, power = laws[0], laws[1]
    np.testing.assert_allclose([polynomial.predict(T), power.predict(T)], outputs(T).T[:2], atol=1e-8)
    assert 2 not in laws


@pytest.mark.parametrize("n_obj", [2, 3])
def test_the_gain_along_rays_follows_the_exact_hypervolume(n_obj):
    random = np.random.default_rng(1)
    directions = np.abs(random.normal(size=(40, n_obj)))
    sphere = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    front, trials = sphere[:10], sphere[10:] * random.uniform(0.7, 1, (30, 1))
    volume = Hypervolume(front, front, False, random)
    exact = [moocore.hypervolume(np.vstack([front, trial]), ref=volume.reference) for trial in trials]
    gains = np.array(exact) - moocore.hypervolume(front, ref=volume.reference)
    assert np.corrcoef(gains, np.maximum(-volume.cost(trials), 0))[0, 1] > 0.99


def test_runs_at_another_fixed_value_are_ignored():
    space = Space((Variable("x"), Variable("load", lower=2, upper=2)))
    x = np.linspace(0.05, 0.95, 6)
    X = np.column_stack([np.tile(x, 2), np.repeat([1.0, 2.0], 6)])
    runs = runs_of(space, X, (X[:, :1] - 0.2 * X[:, 1:]) ** 2)
    np.testing.assert_allclose(propose(Task(), runs, 1), [[0.4, 2]], atol=1e-5)


@pytest.mark.parametrize(
    "variable", [Variable("x", "integer", 1, 9, log=True), Variable("x", "real", 1e-6, 1e9, log=True)]
)
def test_the_unit_cube_reaches_the_bounds_exactly_and_maps_back(variable):
    space = Space((variable,))
    X = space.from_unit(np.linspace(0, 1, 200)[:, None])
    assert (X[0, 0], X[-1, 0]) == (variable.lower, variable.upper)
    np.testing.assert_allclose(space.from_unit(space.to_unit(X)), X, rtol=1e-12)


def test_designs_that_round_alike_are_not_run_twice():
    space, X = Space((Variable("x", lower=1, upper=2, digits=3),)), np.zeros((0, 1))
    for _ in range(14):
        X = np.vstack([X, propose(Task(), runs_of(space, X, (X - 1.23456) ** 2), 1)])
    assert len(np.unique(X)) == 14
    assert 1.23 in X


def test_a_typed_run_may_miss_a_cheap_equality_by_its_rounding_only():
    limit = np.array([1e-3])
    cheap = CheapConstraints(lambda X: X.sum(axis=1, keepdims=True), limit, limit)
    space = Space(tuple(Variable(name) for name in "abc"))
    X = np.array([[1e-5] * 3, [3.33e-4] * 3, [5e-4, 2.5e-4, 2.5e-4]])
    assert best_rows(Task(cheap=cheap.scaled(space)), runs_of(space, X, np.array([[0], [1], [9]]))).tolist() == [1]


def test_options_may_be_arrays():
    variable = Variable("section", "choice", options=(np.array([1, 2]), np.array([3, 4])))
    assert variable.encode(np.array([3, 4])) == 1


def test_a_constraint_that_leaves_a_wrong_row_out_lends_no_atoms():
    X = np.random.default_rng(0).random((40, 2))
    G = np.sin(2 * X[:, :1] + np.arange(18) / 50) * np.exp(X[:, 1:]) - 1 - np.arange(18) / 100
    G[7, 0] += 5
    description = Description(Space((Variable("a"), Variable("b"))), tuple(Output(f"g{k}", upper=0) for k in range(18)))
    landscape = Landscape(Runs.from_outputs(description, X, G), Task())
    models = Models(landscape, landscape.region(0, 0.5, np.arange(40), 40), {}, range(18))
    assert models.wrong[0].tolist() == [7]
    assert models.mean(X[[7]], np.array([17]))[0, 17] == pytest.approx(G[7, 17], abs=0.01)
