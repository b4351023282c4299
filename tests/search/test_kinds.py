"""Each kind of problem reaches an optimum that is known in closed form or from the literature."""

import moocore
import numpy as np
import pytest
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.soo.nonconvex.cmaes import CMAES
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.nelder import NelderMead
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.core.variable import Binary, Choice, Integer, Real
from pymoo.optimize import minimize
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.gaussian_process import GaussianProcessRegressor

from problems.catalog import CASES
from problems.trial import Trial
from sbo import SBO
from sbo.search.subsolvers.evolve import evolve


def bowl(x, centre=0.6):
    return np.sum(np.cosh(3 * (x - centre)) - 1)


@pytest.mark.parametrize(
    ("name", "budget", "gap"),
    [("g7", 40, 0.02), ("g9", 55, 0.02), ("speed_reducer", 22, 1e-4), ("g15", 20, 1e-4), ("coil_spring", 20, 1e-4)],
)
def test_published_optima(name, budget, gap):
    trial = Trial(CASES[name], 1)
    assert trial.gap_of(minimize(trial, SBO(), ("n_evals", budget), seed=1).X) < gap


def test_an_expensive_equality(solve):
    result, _ = solve(lambda x: [x.sum(), np.exp(x).sum() - 2 * np.exp(0.5)], 2, 20, shape={"n_eq_constr": 1})
    assert result.success
    assert result.F[0] == pytest.approx(np.log(2 * np.exp(0.5) - 1), abs=1e-3)


def test_a_hundred_constraints_with_nothing_feasible_at_first(solve):
    angles = np.linspace(0, 2 * np.pi, 100, endpoint=False)
    normals = np.column_stack([np.cos(angles), np.sin(angles)])
    result, _ = solve(lambda x: [-x[0], *(normals @ (x - 0.7) - 0.01)], 2, 8, shape={"n_ieq_constr": 100})
    assert (result.pop[:4].get("CV") > 0).all()
    assert result.X[0] == pytest.approx(0.71, abs=1e-6)


def test_two_objectives_cover_a_quarter_circle(solve):
    def objectives(x):
        return (1 + bowl(x[1:])) * np.array([np.cos(x[0] * np.pi / 2), np.sin(x[0] * np.pi / 2)])

    result, _ = solve(objectives, 3, 40, shape={"n_obj": 2})
    assert moocore.hypervolume(result.F, ref=[1.1, 1.1]) > 0.9 * (1.21 - np.pi / 4)


def test_five_objectives_stay_within_the_hull_of_their_optima(solve):
    corners = 0.5 + 0.2 * np.column_stack([np.cos(np.arange(5) * 1.2566), np.sin(np.arange(5) * 1.2566)])
    result, X = solve(lambda x: ((x - corners) ** 2).sum(axis=1), 2, 25, shape={"n_obj": 5})
    assert np.linalg.norm(X[12:] - 0.5, axis=1).max() < 0.21
    assert len(result.F) >= 13


def test_all_kinds_of_variable_together(solve):
    variables = {
        "size": Real(bounds=(1e-4, 1e2)),
        "count": Integer(bounds=(1, 20)),
        "ribbed": Binary(),
        "alloy": Choice(options=["steel", "titanium", 2.5]),
        "fixed": Real(bounds=(7.0, 7.0)),
    }

    def cost(x):
        alloy = {"steel": 1, "titanium": 0, 2.5: 2}[x["alloy"]]
        return np.log10(x["size"] / 0.01) ** 2 + np.hypot(1, x["count"] - 13) + x["ribbed"] + alloy

    best = solve(cost, variables, 35, log_scale=["size"])[0].X
    assert best == {"size": pytest.approx(0.01, rel=0.2), "count": 13, "ribbed": False, "alloy": "titanium", "fixed": 7}


def test_batches_are_distinct_and_converge(solve):
    result, X = solve(bowl, 3, 48, batch_size=8)
    assert len(np.unique(X, axis=0)) == 48
    assert result.F[0] < 1e-3


INNERS = [GA(pop_size=30), PSO(pop_size=30), NSGA2(pop_size=30), CMAES(), NelderMead()]


@pytest.mark.parametrize("inner", [None, *INNERS], ids=type)
def test_any_pymoo_algorithm_improves_on_its_seeds(inner):
    random, scores = np.random.default_rng(0), []
    seeds = sorted(random.random((40, 4)), key=bowl)

    def score(U):
        scores.extend(map(bowl, U))
        return np.array(scores[-len(U) :])[:, None]

    evolve(inner, score, 1, np.array(seeds), random)
    assert min(scores) < (0.9 if inner is None else 0.1) * bowl(seeds[0])


@pytest.mark.parametrize("n_obj", [1, 2])
@pytest.mark.parametrize("inner", INNERS, ids=type)
def test_any_pymoo_algorithm_searches_the_models(solve, inner, n_obj, monkeypatch):
    """Without the polish, only the algorithm can take the design from the candidates to the optimum."""
    monkeypatch.setattr("sbo.search.subsolvers.solve.polish", lambda acquisition, start, *_, **__: start)
    monkeypatch.setattr("sbo.search.subsolvers.solve.candidates", lambda *given: given[-1].uniform(0, 0.2, (5, 2)))
    X, before = np.random.default_rng(0).uniform(0, 0.2, (12, 2)), np.random.get_state()[1].copy()  # noqa: NPY002

    def objectives(x):
        return ((x - 0.6) ** 2).sum() + np.array([0, x[0] / 10])[:n_obj]

    _, (design,) = solve(objectives, 2, 1, shape={"n_obj": n_obj}, inner=inner, initial=(X, list(map(objectives, X))))
    np.testing.assert_allclose(design, 0.6, atol=0.1)
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002


@pytest.mark.parametrize(
    ("surrogate", "gap"),
    [(GaussianProcessRegressor(optimizer=None), 0.01), (ExtraTreesRegressor(5), 0.3)],
    ids=["gp", "trees"],
)
def test_any_regressor_stands_in_repeatably(solve, surrogate, gap):
    (result, X), (_, again) = (solve(bowl, 2, 12, surrogate=surrogate) for _ in range(2))
    assert result.F[0] < gap
    assert (again == X).all()
    assert (solve(bowl, 2, 6)[1] != X[:6]).any()
