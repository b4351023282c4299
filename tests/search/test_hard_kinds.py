"""Problems of the kinds on which a search by models goes astray, each with its optimum in closed form."""

import numpy as np
import pandas as pd
import pytest
from pymoo.core.problem import Problem
from pymoo.optimize import minimize

from problems.catalog import CASES
from problems.formula import Formula
from problems.trial import Trial
from sbo import SBO


def test_an_optimum_on_the_rim_of_a_crash_is_reached_with_few_runs_lost(solve):
    result, X = solve(lambda x: np.nan if x[0] + x[1] < 0.7 else np.sum((x - 0.3) ** 2), 3, 50)
    assert result.F[0] < 1.1 * 0.005
    assert (X[:, 0] + X[:, 1] < 0.7).mean() < 0.35


def test_a_limit_on_the_distance_from_a_plane_is_solved(solve):
    result, _ = solve(
        lambda x: [np.sum((x - 0.2) ** 2), abs(x.sum() - 1) - 0.002], 3, 30, shape={"n_ieq_constr": 1}, seed=2
    )
    assert result.success
    assert result.F[0] == pytest.approx(0.398**2 / 3, rel=0.01)


@pytest.mark.parametrize(("name", "gap"), [("tuned_tank", 0.03), ("three_concepts", 0.1), ("zakharov5", 1e-3)])
def test_a_case_is_solved_within_its_budget(name, gap):
    trial = Trial(CASES[name])
    minimize(trial, SBO(), ("n_evals", trial.case.budget), seed=1)
    assert trial.gaps()[-1] < gap


def test_earlier_rows_at_other_values_of_a_fixed_variable_guide_the_search():
    def heated(x):
        return np.sum(np.cosh(2 * (x[:3] - x[3] / 100)) - 1)

    X = np.random.default_rng(0).uniform([0, 0, 0, 20], [1, 1, 1, 60], (60, 4))
    problem, rows = Formula(heated, [(0, 1)] * 3 + [(35, 35)]), (X, np.array([[heated(x)] for x in X]))
    result = minimize(problem, SBO(initial=rows), ("n_evals", 4), seed=1)
    assert result.X[3] == 35
    assert result.F[0] < 1e-3


def test_a_cheap_limit_on_how_many_amounts_are_used_is_kept_and_solved(solve):
    wanted = np.array([0.3, 0.8, 0.2, 0.6])
    result, X = solve(lambda x: np.sum(np.cosh(x - wanted)), 4, 30, cheap_constraints=lambda x: (x > 0).sum() - 2)
    assert (X > 0).sum(axis=1).max() <= 2
    np.testing.assert_allclose(result.X, [0, 0.8, 0, 0.6], atol=0.02)


def test_many_constraints_are_met_though_most_borrow_their_atoms(solve):
    angles = np.linspace(0, np.pi / 2, 41)
    facets = np.c_[np.cos(angles), np.sin(angles)]
    result, _ = solve(lambda x: [-x.sum(), *np.sinh(facets @ x - 0.8)], 2, 16, shape={"n_ieq_constr": 41})
    assert result.success
    assert result.F[0] == pytest.approx(-0.8 * np.sqrt(2), rel=1e-3)


def test_too_many_variables_are_refused_before_any_run():
    with pytest.raises(ValueError, match="500 free variables, more than the limit of 300"):
        minimize(Problem(n_var=500, xl=0, xu=1), SBO(), ("n_evals", 10))


@pytest.mark.parametrize("start", [[0.1, 0.9], np.array([0.1, 0.9]), {"x1": 0.1, "x2": 0.9}, pd.Series([0.1, 0.9])])
def test_the_present_design_runs_first_and_the_next_ones_lie_round_it(solve, start):
    _, X = solve(lambda x: np.sin(x.sum()), 2, 4, start=start)
    assert X[0].tolist() == [0.1, 0.9]
    assert np.abs(X - X[0]).max() < 0.35


@pytest.mark.parametrize(
    ("start", "cause"), [([0.5], "needs 2 values"), ({"x3": 0.5}, "no variable"), ([0.5, 2], "x2"), ([0.5, "a"], "x2")]
)
def test_a_bad_start_is_refused_by_name(solve, start, cause):
    with pytest.raises(ValueError, match=cause):
        solve(lambda x: x.sum(), 2, 4, start=start)
