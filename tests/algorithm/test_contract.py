"""What pymoo lets a user ask for is honoured or refused, and tolerances and messages fit the problem."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pymoo.constraints.as_penalty import ConstraintsAsPenalty
from pymoo.core.evaluator import Evaluator
from pymoo.core.problem import ElementwiseProblem
from pymoo.optimize import minimize
from pymoo.problems import get_problem
from pymoo.problems.single.flowshop_scheduling import create_random_flowshop_problem
from pymoo.problems.single.traveling_salesman import create_random_tsp_problem
from pymoo.termination.default import DefaultSingleObjectiveTermination
from scipy.optimize import LinearConstraint

from sbo import SBO, SolverProblem


def problem_of(function, **settings):
    class Given(ElementwiseProblem):
        def _evaluate(self, x, out, *args, **kwargs):
            out.update(function(self, x))

    return Given(**{"n_var": 2, "xl": 0, "xu": 1} | settings)


def test_a_stall_counts_only_once_the_models_choose():
    termination = DefaultSingleObjectiveTermination(period=5, n_max_evals=70)
    result = minimize(get_problem("sphere", n_var=2), SBO(initial=40), termination, seed=1)
    assert 45 <= len(result.pop) < 70 and result.F[0] < 1e-8
    limited = DefaultSingleObjectiveTermination(period=5, n_max_gen=12)
    assert len(minimize(get_problem("sphere", n_var=2), SBO(initial=40), limited, seed=1).pop) == 12


class Constant(Evaluator):
    def _eval(self, problem, pop, evaluate_values_of, **kwargs):
        pop.set("F", np.full((len(pop), 1), 42.0))


def test_what_only_the_driver_can_do_is_refused_for_workers():
    sphere = get_problem("sphere", n_var=2)
    assert minimize(sphere, SBO(evaluator=Constant()), ("n_evals", 2)).F[0] == 42
    with pytest.raises(ValueError, match="the evaluator Constant works only in this process"):
        minimize(sphere, SBO(evaluator=Constant(), workers=2), ("n_evals", 2))
    with pytest.raises(ValueError, match="requires_kwargs works only in this process"):
        minimize(problem_of(lambda _, x: {"F": x[0]}, requires_kwargs=True), SBO(workers=2), ("n_evals", 2))


def test_an_evaluators_callback_sees_parallel_runs():
    seen = []
    with ThreadPoolExecutor(2) as threads:
        algorithm = SBO(evaluator=Evaluator(callback=lambda pop: seen.extend(pop.get("F"))), executor=threads)
        result = minimize(get_problem("sphere", n_var=2), algorithm, ("n_evals", 4), copy_algorithm=False)
    assert sorted(seen) == sorted(result.pop.get("F"))


def test_workers_get_what_the_evaluation_reads_though_it_is_excluded_from_serialization():
    problem = problem_of(lambda self, x: {"F": self.table or x[0]}, exclude_from_serialization=["table", "spare_lock"])
    problem.table, problem.spare_lock = 42, threading.Lock()
    assert minimize(problem, SBO(workers=1), ("n_evals", 2)).F[0] == 42


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: create_random_tsp_problem(5), "permutations"),
        (lambda: create_random_flowshop_problem(2, 4), "permutations"),
        (lambda: ConstraintsAsPenalty(create_random_tsp_problem(5)), "permutations"),
        (lambda: get_problem("df1"), "changes with time"),
        (
            lambda: ConstraintsAsPenalty(
                SolverProblem(
                    variables={"x": {"min": 0, "max": 1}}, objectives={"y": "min"}, command=["a"], outputs={"y": {}}
                )
            ),
            "would bypass ConstraintsAsPenalty",
        ),
    ],
)
def test_a_problem_that_would_be_misread_is_refused(make, cause):
    with pytest.raises(ValueError, match=cause):
        minimize(make(), SBO(), ("n_evals", 3))


@pytest.mark.parametrize("unit", [1e-12, 1.0, 1e9])
@pytest.mark.parametrize("form", ["limit", "zero"])
def test_a_cheap_equality_holds_in_any_units(unit, form):
    problem = problem_of(lambda _, x: {"F": np.cosh(x[0] / unit - 3)}, xl=unit, xu=9 * unit)
    row, total = ([1, 1], 10 * unit) if form == "limit" else ([1, -2], 0)
    X = minimize(problem, SBO(cheap_constraints=LinearConstraint(row, total, total)), ("n_evals", 8), seed=1).pop.get(
        "X"
    )
    np.testing.assert_allclose(X @ row / unit, total / unit, atol=2e-8)


def test_an_expensive_equality_holds_in_small_units():
    def circuit(_, x):
        return {"F": np.cosh(x[0] * 1e12 - 3) + np.cosh(x[1] * 1e12 - 3), "H": x.sum() - 1e-11}

    result = minimize(problem_of(circuit, n_eq_constr=1, xl=1e-12, xu=9e-12), SBO(), ("n_evals", 20), seed=1)
    assert result.success and np.allclose(result.X * 1e12, 5, rtol=0.02)
    assert result.H[0] == result.X.sum() - 1e-11 and abs(result.H[0]) < 1e-15


def test_a_residual_that_is_always_tiny_keeps_its_band():
    random = np.random.default_rng(0)
    problem = problem_of(lambda _, x: {"F": np.cosh(x[0]), "H": 1e-9 * random.normal()}, n_eq_constr=1)
    assert minimize(problem, SBO(), ("n_evals", 14), seed=1).study.runs.feasible.all()


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_short_noisy_run_says_so_and_a_smooth_one_does_not(seed):
    for deviation in (0.05, 0):
        random = np.random.default_rng(seed)

        def bowl(_, x, random=random, deviation=deviation):
            return {"F": np.cosh(x - 0.4).sum() + deviation * random.normal()}

        assert ("nois" in minimize(problem_of(bowl, n_var=4), SBO(), ("n_evals", 17), seed=seed).message) == bool(
            deviation
        )
