from dataclasses import replace

import numpy as np
import pytest
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.problem import Problem
from pymoo.optimize import minimize

from problems.catalog import CASES
from problems.fronts import Front
from problems.trial import GAP_FLOOR, Trial, gap_curve


def test_only_feasible_successful_rows_close_the_gap():
    problem = Problem(n_ieq_constr=1, n_eq_constr=1)
    Y = [[-9, 1e-9, 0], [-9, -1, 0.01], [np.nan] * 3, [-1, 0, 5e-5], [0, -1, 0], [-2, -1, 0]]
    assert gap_curve(problem, -2.0, Y).tolist() == [np.inf, np.inf, np.inf, 0.5, 0.5, GAP_FLOOR]
    assert gap_curve(problem, -2.0, Y, tolerance=1e-6)[0] == GAP_FLOOR


def test_the_gap_of_several_objectives_is_the_missing_hypervolume():
    front = Front(ideal=(0, 10), nadir=(2, 20), volume=0.71)
    gaps = gap_curve(Problem(n_obj=2), front, [[5, 10], [1, 15], [0, 20]])
    assert gaps == pytest.approx([1, 1 - 0.36 / 0.71, 1 - 0.41 / 0.71])


def test_a_trial_records_a_run_through_pymoos_copies():
    trial = Trial(CASES["branin"])
    result = minimize(trial, GA(pop_size=10), ("n_evals", 30), seed=1, save_history=True)
    assert len(trial.Y) == 30
    assert trial.gaps()[-1] == trial.gap_of(result.X) == pytest.approx(result.F[0] / CASES["branin"].optimum - 1)


def test_noise_reaches_the_optimizer_and_not_the_score():
    trial, best = Trial(CASES["noisy_branin"], seed=1), np.array([np.pi, 2.275])
    assert trial.evaluate(np.tile(best, (400, 1))).std() == pytest.approx(trial.case.noise, rel=0.15)
    assert np.ptp(trial.Y) == 0
    assert trial.gap_of(best) == GAP_FLOOR
    assert trial.gap_of(None) == np.inf


def test_a_failure_returns_the_penalty_and_scores_nothing():
    trial = Trial(replace(CASES["branin"], fails=lambda u, _: u[0] > 0.5, failure=1e12))
    assert trial.observe(np.array([np.pi, 2.275])) == 1e12
    assert trial.gaps()[-1] == np.inf
