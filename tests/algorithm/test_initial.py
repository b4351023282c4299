import numpy as np
import pandas as pd
import pytest
from pymoo.core.evaluator import Evaluator
from pymoo.core.population import Population
from pymoo.optimize import minimize

from sbo import SBO, read_store

# The second column is constant, and the last row is best but lies outside the bounds.
X = np.array([[0.9, 0.5], [0.6, 0.5], [1.5, 0.5]])
F = np.array([0.4, 0.13, -5.0])


@pytest.mark.parametrize(
    "earlier",
    [
        (X, F),
        [pd.DataFrame(X, columns=["a", "b"]), pd.Series(F)],
        (X.tolist(), F[:, None]),
        Population.new(X=X, F=F[:, None]),
        pd.DataFrame({"f1": F, "x2": X[:, 1], "x1": X[:, 0], "note": "old"}),
    ],
)
def test_earlier_results_are_kept_but_not_run_or_counted(bowl, earlier):
    problem = bowl()
    result = minimize(problem, SBO(initial=earlier), ("n_evals", 3), seed=1)
    assert len(problem.seen) == result.algorithm.evaluator.n_eval == 3
    assert not set(map(tuple, X)) & set(map(tuple, problem.seen))
    assert np.array_equal(result.pop.get("X")[:3], X)
    assert 0 <= result.F <= 0.13


def test_one_earlier_row_can_be_the_result(bowl):
    result = minimize(bowl(constraint=lambda x: -1), SBO(initial=([0.3, 0.3], 0.0, -1.0)), ("n_evals", 2), seed=1)
    assert result.X.tolist() == [0.3, 0.3]


@pytest.mark.parametrize("form", [lambda r: r, lambda r: r.pop, lambda r: r.to_frame(), lambda r: r.study])
def test_a_run_goes_on_from_an_earlier_one(mixed, form):
    first = minimize(mixed(), SBO(), ("n_evals", 3), seed=1)
    problem = mixed()
    second = minimize(problem, SBO(initial=form(first)), ("n_evals", 2), seed=1)
    assert list(second.pop.get("X")) == [*first.pop.get("X"), *problem.seen]
    assert np.array_equal(second.pop.get("G")[:3], first.pop.get("G"))
    assert not any(design in problem.seen for design in first.pop.get("X"))


@pytest.mark.parametrize(
    "form", [np.array, lambda X: Population.new(X=X), lambda X: pd.DataFrame(X, columns=["x1", "x2"])]
)
def test_given_designs_are_evaluated_first_and_counted(bowl, form):
    problem = bowl()
    minimize(problem, SBO(initial=form(X[:2])), ("n_evals", 3), seed=1)
    assert len(problem.seen) == 3
    assert np.array_equal(problem.seen[:2], X[:2])


def test_a_population_may_be_partly_evaluated(bowl):
    population, problem = Population.new(X=X[:2]), bowl()
    Evaluator().eval(bowl(), population[:1])
    minimize(problem, SBO(initial=population), ("n_evals", 1), seed=1)
    assert np.array_equal(problem.seen, X[1:2])


def test_a_fraction_in_an_integer_variable_is_kept_and_is_not_the_result(bowl):
    result = minimize(bowl(xu=9, vtype=int), SBO(initial=([[0.3, 0.3]], [0.0])), ("n_evals", 1), seed=1)
    assert result.pop[0].X.tolist() == [0.3, 0.3]
    assert result.F > 0


def test_earlier_results_enter_a_store_once(bowl, tmp_path):
    for budget in (1, 2):
        minimize(bowl(), SBO(initial=(X, F), store=tmp_path / "s.db"), ("n_evals", budget), seed=1)
    assert [e.earlier for e in read_store(tmp_path / "s.db").evaluations] == [True, True, True, False, False]
