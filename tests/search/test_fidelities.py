import numpy as np
import pytest
from pymoo.core.variable import Choice, Integer, Real
from pymoo.optimize import minimize

from problems.formula import Formula, MixedFormula
from sbo import SBO


def bumpy(x):
    return np.sum((x - 0.3) ** 2) + 0.05 * np.sin(6 * x).sum() + 0.3 * np.sin(3 * x[0] * x[-1])


def rough(x):
    return 0.8 * bumpy(x) + 0.05 * x[0] + 0.1


def search(true, coarse, budget, variables=3, shape=None, **options):
    """The result, and each call as its cost, design and outputs. `coarse` lists functions with their costs."""
    calls = []

    def problem(function, cost):
        def recorded(x=None, **named):
            calls.append((cost, named or x.copy(), np.atleast_1d(function(named or x))))
            return calls[-1][2]

        if isinstance(variables, int):
            return Formula(recorded, [(0, 1)] * variables, **(shape or {}))
        return MixedFormula(recorded, variables, **(shape or {}))

    algorithm = SBO(fidelities=[(problem(function, cost), cost) for function, cost in coarse], **options)
    result = minimize(problem(true, 1), algorithm, ("n_evals", budget), seed=1)
    assert sum(cost for cost, _, _ in calls) <= budget + 1e-9
    return result, calls


def at(cost, calls):
    return np.array([x for own, x, _ in calls if own == cost])


def test_a_good_coarse_model_finds_a_constrained_optimum_that_is_not_its_own():
    def true(x):
        return [np.exp(x).sum(), 1 - np.sin(x).sum()]

    def coarse(x):
        return [0.9 * np.exp(x).sum() + 0.1 * x[0], 0.95 - np.sin(x).sum() + 0.03 * x[1] ** 2]

    result, calls = search(true, [(coarse, 0.2)], 12, shape={"n_ieq_constr": 1})
    assert result.F[0] == pytest.approx(3 * np.exp(np.arcsin(1 / 3)), rel=1e-3)
    assert (at(1, calls) == result.X).all(axis=1).any()


@pytest.mark.parametrize("useless", [lambda x: 1.0, lambda x: np.nan, lambda x: np.sin(1e5 * x.sum())])
def test_a_useless_coarse_model_leaves_the_true_runs_as_they_were(useless):
    alone, beside = (at(1, search(bumpy, coarse, 12)[1]) for coarse in ([], [(useless, 0.1)]))
    assert len(beside) == 11
    assert np.array_equal(beside, alone[:11])


def test_a_coarse_model_of_the_wrong_sign_helps_as_much():
    flipped, alone = (search(bumpy, coarse, 9)[0].F[0] for coarse in ([(lambda x: -rough(x), 0.1)], []))
    assert flipped < alone


def test_cheap_runs_find_a_basin_that_the_first_descent_misses():
    def wells(x):
        return -np.exp(-12 * np.sum((x - 0.4) ** 2)) - 1.5 * np.exp(-25 * np.sum((x - [0.9, 0.85]) ** 2))

    result, _ = search(wells, [(lambda x: 1.1 * wells(x) + 0.05 * x[0], 0.07)], 8, 2)
    assert result.F[0] < -1.45


def test_a_front_is_of_true_runs_and_near_the_true_front():
    def true(x):
        return [np.hypot(x[0] - 0.2, x[1] - 0.3), np.hypot(x[0] - 0.8, x[1] - 0.3)]

    result, _ = search(true, [(lambda x: 1.1 * np.array(true(x)) + 0.02, 0.3)], 12, 2, {"n_obj": 2})
    assert np.allclose(result.F, [true(x) for x in result.X])
    assert (result.F.sum(axis=1) < 0.61).sum() >= 3


def test_mixed_variables_with_failures_at_both_fidelities():
    def value(x):
        return (x["a"] - 0.3) ** 2 + 0.02 * abs(x["n"] - 2) + {"p": 0.2, "q": 0, "r": 0.1}[x["c"]] + np.sin(x["a"]) / 99

    variables = {"a": Real(bounds=(0, 1)), "n": Integer(bounds=(0, 9)), "c": Choice(options=["p", "q", "r"])}
    coarse = [(lambda x: np.nan if x["a"] > 0.75 else 1.2 * value(x), 0.3)]
    result, _ = search(lambda x: np.nan if x["n"] == 0 else value(x), coarse, 12, variables)
    assert (result.X["n"], result.X["c"]) == (2, "q")
    assert result.X["a"] == pytest.approx(0.295, abs=0.02)


def test_batches_run_no_design_twice_at_one_fidelity():
    result, calls = search(bumpy, [(rough, 0.1)], 11, batch_size=4)
    assert all(len(np.unique(at(cost, calls), axis=0)) == len(at(cost, calls)) for cost in (0.1, 1))
    assert len(at(0.1, calls)) > 3 * len(at(1, calls))
    assert result.F[0] < search(bumpy, [], 11, batch_size=4)[0].F[0]


def test_of_several_levels_the_cheapest_good_one_does_the_searching():
    levels = [(lambda x: bumpy(x) + 0.01 * x[1], 0.3), (rough, 0.03), (lambda x: np.sin(1e5 * x.sum()), 0.1)]
    _, calls = search(bumpy, levels, 8)
    assert len(at(0.03, calls)) > 2 * max(len(at(0.3, calls)), len(at(0.1, calls)))


def test_runs_that_cost_next_to_nothing_are_still_few():
    _, calls = search(lambda x: np.sin(9 * x[0]), [(lambda x: np.sin(9 * x[0]) + 0.1, 1e-6)], 5, 1)
    assert 10 < len(calls) < 100


def test_a_model_that_is_right_at_large_but_rippled_near_the_optimum_does_not_hold_the_search_back():
    def true(x):
        return np.sum((x - 0.3) ** 2) + 0.1 * np.sum((x - 0.3) ** 4) ** 0.75

    result, _ = search(true, [(lambda x: true(x) + 0.01 * np.sin(40 * x).sum(), 0.25)], 18, 2)
    assert result.F[0] < 1e-3


def test_an_equality_is_met_by_true_runs():
    def true(x):
        return [np.exp(x).sum(), np.sin(x).sum() - 0.8]

    result, _ = search(true, [(lambda x: 1.05 * np.array(true(x)) + 0.02, 0.3)], 14, 2, {"n_eq_constr": 1})
    assert result.F[0] == pytest.approx(2 * np.exp(np.arcsin(0.4)), rel=5e-3)
