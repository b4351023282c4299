from dataclasses import replace

import numpy as np
import pytest
from pymoo.optimize import minimize

from problems.catalog import CASES
from problems.formula import Formula
from problems.simulators.gradients import TrialWithGradients
from problems.trial import Case
from sbo import SBO, ResponseProblem
from sbo.search.regions import home_region
from sbo.search.situation import Situation
from sbo.search.task import Task

WEIGHTS = np.linspace(1, 3, 6)


def valley():
    """Least at x = 0.3, where it is 1. No polynomial gives it."""
    return Formula(lambda x: np.cosh(np.cumsum(WEIGHTS * (x - 0.3)) / 2).mean(), [(0, 1)] * 6)


def weakest_link():
    """The least weight with which no section is overstressed: each at the root of its load."""
    return Formula(lambda x: [x.sum(), (WEIGHTS / x**2).max() - 1], [(0.5, 4)] * 6, n_ieq_constr=1)


def search(case, budget, spoil=np.asarray, **options):
    trial = TrialWithGradients(case, case.make(), spoil=spoil)
    result = minimize(trial, SBO(**options), ("n_evals", budget), seed=1)
    return trial.gaps()[-1], result.algorithm.study.remark


VALLEY = Case("", valley, 1.0, 0)


def test_gradients_find_the_optimum_in_about_as_many_runs_as_there_are_variables():
    gap, remark = search(VALLEY, 10)
    assert gap < 1e-4
    assert "slopes" not in remark


def test_published_optima_under_inequalities_and_equalities():
    assert search(CASES["welded_beam"], 14)[0] < 1e-3
    assert search(CASES["g5"], 14)[0] < 1e-3


def test_an_optimum_on_the_corners_of_a_largest_stress():
    assert search(Case("", weakest_link, np.sqrt(WEIGHTS).sum(), 0), 14)[0] < 1e-3


@pytest.mark.parametrize(
    ("factors", "named"),
    [
        (-1, "The slopes of f1 have the wrong sign"),
        (1000, "The slopes of f1 contradict the values, and were multiplied by 0.00"),
        ([1, 1, -1, 1, 1, 1], "The slopes of f1 by x3 have the wrong sign"),
    ],
)
def test_wrong_slopes_are_named_and_cost_little(factors, named):
    gap, remark = search(VALLEY, 18, lambda slopes: slopes * factors)
    assert named in remark
    assert gap < 1e-3


def test_some_slopes_may_be_missing():
    gap, _ = search(VALLEY, 18, lambda slopes: slopes * [1, 1, np.nan, 1, 1, 1])
    assert gap < 1e-3


def test_slopes_follow_a_log_scale_and_a_batch():
    case = replace(VALLEY, make=lambda: Formula(lambda x: valley().function(np.log10(x)), [(1, 10)] * 6))
    gap, remark = search(case, 21, log_scale=range(6), batch_size=3)
    assert gap < 1e-3
    assert "slopes" not in remark


def test_exact_slopes_of_a_limit_that_is_cut_off_at_zero_are_not_called_noisy():
    def cut_off():
        return Formula(
            lambda x: [np.cosh(3 * (x - 0.3)).sum(), max(0, np.sinh(x.sum() - 1.3))], [(0, 1)] * 3, n_ieq_constr=1
        )

    assert "slopes" not in search(Case("", cut_off, 3.0, 0), 9)[1]


def test_noisy_slopes_are_named():
    random = np.random.default_rng(0)
    remark = search(VALLEY, 24, lambda slopes: slopes * random.normal(1, 0.5, slopes.shape))[1]
    assert "count as noisy" in remark


def test_a_largest_response_with_gradients_is_polished_and_judged_by_one_model():
    def simulate(x):
        stress = WEIGHTS / x**2
        return {"stress": stress, "gradients": {"stress": np.diag(-2 * stress / x)}}

    def goals(X, responses):
        return {"F": X.sum(axis=1), "G": responses["stress"].max(axis=1) - 1}

    problem = ResponseProblem(simulate, goals, xl=[0.5] * 6, xu=[4] * 6, n_ieq_constr=1)
    situation = Situation(Task(), minimize(problem, SBO(), ("n_evals", 7), seed=1).study.runs)
    models, U = situation.models(home_region(situation.ranking)), np.random.default_rng(0).random((5, 6))
    assert 1 in models.facets
    np.testing.assert_allclose(models.pieces(U, np.arange(2)).max(axis=1), models.mean(U, np.arange(2)))
