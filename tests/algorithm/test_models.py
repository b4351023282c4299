"""The models of a result, and SurrogateProblem."""

import numpy as np
import pandas as pd
import pytest
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.core.mixed import MixedVariableGA
from pymoo.optimize import minimize
from sklearn.linear_model import LinearRegression

from sbo import SBO, DictionaryRegressor, SurrogateProblem
from sbo.core.description import Description, Output
from sbo.core.space import Space, Variable
from sbo.evaluation.simulators import SimulatorProblem

X = np.random.default_rng(0).random((12, 2))


def test_models_are_fitted_on_first_use_in_the_users_units(bowl):
    problem = bowl(xl=100, xu=102, constraint=lambda x: x[0] - 2 * x[1])
    result = minimize(problem, SBO(initial=15), ("n_evals", 15), seed=1)
    assert "models" not in vars(result)
    assert isinstance(result.models["f1"], DictionaryRegressor)
    probes = 100 + 2 * X
    for predicted, true in zip(result.surrogate_problem().evaluate(probes), problem.evaluate(probes), strict=True):
        assert predicted == pytest.approx(true, abs=0.02 * np.ptp(true))


def test_models_leave_out_penalty_values(bowl):
    problem = bowl(spoil=lambda x, f: 1e12 if x[0] > 0.7 else x[0] + 2 * x[1])
    result = minimize(problem, SBO(initial=10, surrogate=LinearRegression()), ("n_evals", 10), seed=1)
    assert result.pop.get("F").max() == 1e12
    assert result.models["f1"].predict(X) == pytest.approx(X @ [1, 2])


def test_models_keep_the_users_signs_and_the_surrogate_problem_turns_them():
    class Pump(SimulatorProblem):
        def simulate(self, design, folder):
            return {"flow": 10 * design["speed"], "noise": 50 + 20 * design["speed"]}

    outputs = (Output("flow", "maximize"), Output("noise", upper=60.0))
    problem = Pump(Description(Space((Variable("speed"),)), outputs))
    result = minimize(problem, SBO(initial=4, surrogate=LinearRegression()), ("n_evals", 4), seed=1)
    assert result.models["flow"].predict(pd.DataFrame({"speed": [0.75]})) == pytest.approx([7.5])
    expected = pytest.approx([-7.5, 65 / 60 - 1])
    assert np.ravel(result.surrogate_problem().evaluate([{"speed": 0.75}])) == expected
    assert np.ravel(problem.evaluate([{"speed": 0.75}])) == expected


@pytest.mark.parametrize("surrogate", [None, LinearRegression()])
def test_a_mixed_surrogate_problem_runs_under_pymoos_own_algorithm(mixed, surrogate):
    class Worded(mixed):
        OPTIONS = ("steel", "brass", "oak")

    result = minimize(Worded(), SBO(initial=16, surrogate=surrogate), ("n_evals", 16), seed=1)
    best = minimize(result.surrogate_problem(), MixedVariableGA(pop_size=20), ("n_gen", 12), seed=1)
    assert (best.X["n"], best.X["b"], best.X["c"]) == (1, False, "steel")


def test_an_option_that_always_failed_is_no_part_of_the_surrogate_problem(mixed):
    class Brittle(mixed):
        OPTIONS = ("glass", "brass", "oak")

        def _evaluate(self, x, out, *args, **kwargs):
            super()._evaluate(x, out)
            out["F"] = np.nan if x["c"] == "glass" else out["F"]

    problem = minimize(Brittle(), SBO(initial=12), ("n_evals", 12), seed=1).surrogate_problem()
    assert problem.vars["c"].options == ["brass", "oak"]


def test_a_constrained_optimum_of_linear_models():
    frame = pd.DataFrame(X, columns=["a", "b"])
    cost, limit = LinearRegression().fit(frame, X @ [1, 2]), LinearRegression().fit(X, 1 - X.sum(axis=1))
    result = minimize(SurrogateProblem(cost, limit, xl=0, xu=1), DE(pop_size=20), ("n_gen", 40), seed=1)
    assert pytest.approx([1, 0], abs=0.01) == result.X


def test_one_model_may_give_several_objectives():
    problem = SurrogateProblem(LinearRegression().fit(X, X @ [[1, -1], [0, 0]]), xl=[0, 0], xu=[1, 1])
    F = minimize(problem, NSGA2(pop_size=10), ("n_gen", 2), seed=1).F
    assert F.shape[1] == 2
    assert F[:, 0] == pytest.approx(-F[:, 1])


@pytest.mark.parametrize(("bounds", "cause"), [({}, "needs bounds"), ({"xl": [0] * 3, "xu": 1}, "for 2 model inputs")])
def test_wrong_bounds_are_named(bounds, cause):
    with pytest.raises(ValueError, match=cause):
        SurrogateProblem(LinearRegression().fit(X, X[:, 0]), **bounds)
