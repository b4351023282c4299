"""Gradients on their way from a pymoo problem or a function to the runs."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pymoo.constraints.as_obj import ConstraintsAsObjective
from pymoo.constraints.as_penalty import ConstraintsAsPenalty
from pymoo.core.problem import ElementwiseProblem, Problem
from pymoo.optimize import minimize

from sbo import SBO, ResponseProblem
from sbo.evaluation.store import read_store

A = np.array([[1.0, 2, 3], [-4, 5, 6]])


class Bowl(Problem):
    """`spoil` changes the results; `asked` gives gradients only on request."""

    def __init__(self, spoil=None, asked=False, **options):
        super().__init__(n_var=3, n_ieq_constr=2, n_eq_constr=1, xl=0, xu=1, **options)
        self.spoil, self.asked = spoil, asked

    def _evaluate(self, X, out, *args, **kwargs):
        out["F"], out["G"], out["H"] = (X**2).sum(axis=1), X @ A.T - 4, X[:, 0] * X[:, 1] - 0.1
        if "dF" in out or not self.asked:
            out["dF"], out["dG"], out["dH"] = 2 * X, np.tile(A, (len(X), 1, 1)), X[:, [1, 0, 2]] * [1, 1, 0]
        if self.spoil:
            self.spoil(X, out)


class Each(ElementwiseProblem):
    def __init__(self):
        super().__init__(n_var=3, n_ieq_constr=2, n_eq_constr=1, xl=0, xu=1)

    def _evaluate(self, x, out, *args, **kwargs):
        out["F"], out["G"], out["H"] = x @ x, A @ x - 4, x[0] * x[1] - 0.1
        out["dF"], out["dG"], out["dH"] = list(2 * x), A, [x[1], x[0], 0]


def exact(X):
    return np.array([[2 * x, *A, [x[1], x[0], 0]] for x in X])


def run(problem, budget=3, **options):
    return minimize(problem, SBO(**options), ("n_evals", budget), seed=1)


@pytest.mark.parametrize("problem", [Bowl(), Bowl(asked=True), Each()])
@pytest.mark.parametrize("options", [{}, {"batch_size": 3}, {"workers": 2}])
def test_gradients_reach_the_runs_the_store_and_the_population(problem, options, tmp_path):
    before = set(vars(problem))
    with ThreadPoolExecutor(2) as pool:
        result = run(problem, store=tmp_path / "s.db", **options, executor=pool if "workers" in options else None)
    for runs in (result.study.runs, read_store(tmp_path / "s.db").runs):
        np.testing.assert_allclose(runs.gradients, exact(runs.X))
        assert not any(runs.log["arrays"]) and not any(runs.log["tallies"])
    np.testing.assert_allclose(result.pop.get("dG"), [A] * 3)
    assert set(vars(problem)) == before


def test_some_may_be_missing():
    def spoil(X, out):
        out["dF"][:, 1], out["dH"] = np.nan, None
        out["dG"] = out["dG"] if X[0, 0] > 0.5 else None

    runs = run(Bowl(spoil, replace_nan_values_by=7.0), 4).study.runs
    expected = exact(runs.X)
    expected[:, 0, 1] = expected[:, 3] = expected[runs.X[:, 0] <= 0.5, 1:3] = np.nan
    assert runs.succeeded.all() and 0 < (runs.X[:, 0] > 0.5).sum() < 4
    np.testing.assert_allclose(runs.gradients, expected)


def test_a_problem_without_gradients_has_none():
    assert run(Bowl(lambda X, out: out.update(dF=None, dG=None, dH=None))).study.runs.dY is None


@pytest.mark.parametrize("wrapper", [ConstraintsAsPenalty, ConstraintsAsObjective])
def test_a_wrapper_that_changes_the_objective_does_not_inherit_its_gradient(wrapper):
    runs = run(wrapper(Bowl()), 2).study.runs
    assert runs.succeeded.all() and runs.gradients is None


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda X, out: out.update(dG=out["dG"].transpose(0, 2, 1)), r"dG .* \(1, 2, 3\), .* not \(1, 3, 2\)"),
        (lambda X, out: out.update(dF=X[:, :2]), r"dF .* \(1, 1, 3\), .* not \(1, 2\)"),
        (lambda X, out: out.update(dH="none"), "dH must be numbers"),
    ],
)
def test_a_wrong_shape_is_refused_after_one_run_which_is_kept(spoil, named):
    with pytest.raises(ValueError, match=named) as caught:
        run(Bowl(spoil), 10)
    assert caught.value.study.runs.succeeded.tolist() == [True]


def test_a_wrong_shape_later_on_only_loses_that_gradient(caplog):
    calls = []
    runs = run(Bowl(lambda X, out: calls.append(1) or (len(calls) > 1 and out.update(dF=X[:, :2])))).study.runs
    assert np.isfinite(runs.gradients[:, 0]).all(axis=1).tolist() == [True, False, False] and runs.succeeded.all()
    assert caplog.text.count("lacks a gradient") == 1


def test_told_and_earlier_individuals_bring_their_gradients():
    problem, algorithm = Bowl(), SBO(batch_size=2).setup(Bowl(), seed=1)
    algorithm.tell(infills=algorithm.evaluator.eval(problem, algorithm.ask()))
    result = algorithm.result()
    for initial in (result, result.pop, result.to_frame()):
        runs = run(problem, 1, initial=initial).study.runs
        assert runs.earlier.sum() == 2
        np.testing.assert_allclose(runs.gradients, exact(runs.X))
    told = algorithm.evaluator.eval(problem, algorithm.ask())
    told[0].dF, result.pop[0].dF = np.ones(5), np.ones(5)
    algorithm.tell(infills=told)
    assert algorithm.study.runs.succeeded.all() and np.isnan(algorithm.study.runs.gradients[2, 0]).all()
    with pytest.raises(ValueError, match="initial: dF must have the shape"):
        run(problem, 1, initial=result.pop)


def test_the_goals_of_a_response_problem_follow_by_the_chain_rule():
    def simulate(x):
        return {"mass": x @ x, "stress": A @ x, "heat": x.sum(), "gradients": {"mass": 2 * x, "stress": A}}

    def goals(X, r):
        hidden = np.where(r["heat"] > -1, np.nan_to_num(r["heat"]), 0)
        return {"F": np.log(r["mass"]) + X[:, 0], "G": [r["stress"].max(axis=1) / 5 - 1, hidden + r["mass"]]}

    runs = run(ResponseProblem(simulate, goals, xl=[0.1] * 3, xu=[1] * 3, n_ieq_constr=2)).study.runs
    X = runs.X
    np.testing.assert_allclose(runs.dY[:, 0], 2 * X / (X**2).sum(axis=1)[:, None] + [1, 0, 0], rtol=1e-7)
    np.testing.assert_allclose(runs.dY[:, 1], A[(X @ A.T).argmax(axis=1)] / 5, rtol=1e-7)
    assert np.isnan(runs.dY[:, 2]).all() and set(runs.aligned(np.arange(3))[0]) == {"mass", "stress", "heat"}


def test_a_function_that_returns_a_wrong_shape_is_refused():
    def simulate(x):
        return {"stress": A @ x, "gradients": {"stress": A.T}}

    with pytest.raises(ValueError, match=r"gradient of stress must have the shape \(2, 3\)"):
        run(ResponseProblem(simulate, lambda X, r: {"F": r["stress"].max(axis=1)}, xl=[0] * 3, xu=[1] * 3))
