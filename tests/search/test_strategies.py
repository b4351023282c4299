"""Each kind of step alone, on runs that are made up for it, and the rules that choose among them."""

import numpy as np
import pytest

from sbo.algorithm.conclusion import remarks
from sbo.core.space import Space, Variable
from sbo.core.study import Study
from sbo.search.regions import trust_radius, trust_region
from sbo.search.schedule import Step, steps, towards_optimum
from sbo.search.situation import Situation
from sbo.search.strategies import descent, exact, front, gap, initial, noise_test, retry, rival, survey
from sbo.search.task import Task
from tests.search.made_up import runs_of

LINE, SQUARE = Space((Variable("x"),)), Space((Variable("x"), Variable("y")))
GRID = np.array([(x, y) for x in np.linspace(0.1, 0.9, 4) for y in np.linspace(0.1, 0.9, 4)])
# On a true grid a polynomial would match every run, and no dictionary would be fitted.
GRID += np.random.default_rng(0).uniform(-0.01, 0.01, GRID.shape)


def bowl(X):
    return (np.cosh(3 * (X - 0.55)) - 1).sum(axis=1)


def step(strategy, runs, **task):
    situation = Situation(Task(**task), runs)
    return strategy.propose(situation, situation.turn(runs.X[:0]))


def test_the_initial_design_goes_on_where_it_stopped_and_yields_to_other_designs():
    design = step(initial, runs_of(SQUARE, GRID[:0], []), initial=5)
    assert (range(5) == np.sort(np.floor(5 * design), axis=0).T).all()
    np.testing.assert_array_equal(step(initial, runs_of(SQUARE, design[:2], [1, 2]), initial=5), design[2:])
    assert not len(step(initial, runs_of(SQUARE, GRID[:2], [1, 2]), initial=5))


def test_the_default_design_begins_in_the_middle_and_stays_near_it():
    cube = Space(tuple(Variable(f"x{i}") for i in range(24)))
    situation = Situation(Task(), runs_of(cube, np.zeros((0, 24)), []), 5)
    design = initial.propose(situation, situation.turn(np.zeros((0, 24))))
    assert design[0].tolist() == [0.5] * 24
    assert np.sqrt(np.mean((design[1:] - 0.5) ** 2)) == pytest.approx(0.145, rel=0.1)
    assert np.linalg.matrix_rank(design - 0.5) == 4


def test_a_gap_is_filled_in_its_middle():
    assert step(gap, runs_of(LINE, [[0], [0.2], [0.8], [1]], [1] * 4))[0] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    ("x", "y", "retries", "again"),
    [
        ([0.1, 0.2], [1, np.nan], None, [0.2]),
        ([0.1, 0.2, 0.2], [1, np.nan, np.nan], None, []),
        ([0.1, 0.2, 0.2], [1, np.nan, np.nan], 2, [0.2]),
        ([0.1, 0.2], [1, np.nan], 0, []),
        ([0.1, 0.2], [1, 1e30], None, []),
        ([0.1, 0.2, 0.2, 0.3, 0.3, 0.4], [1, *[np.nan] * 5], None, []),
    ],
)
def test_a_failure_is_retried_while_that_may_help(x, y, retries, again):
    assert step(retry, runs_of(LINE, np.c_[x], y, retries=retries)).ravel().tolist() == again


def test_the_noise_test_repeats_the_best_design_only_when_a_fit_suspects_noise():
    X = np.random.default_rng(0).random((30, 2))
    noisy = bowl(X) + np.random.default_rng(1).normal(0, 0.3, 30)
    np.testing.assert_allclose(step(noise_test, runs_of(SQUARE, X, noisy)), X[[noisy.argmin()]], atol=1e-9)
    assert not len(step(noise_test, runs_of(SQUARE, X, bowl(X))))


def test_noise_that_no_repeat_has_shown_is_not_stated_as_a_fact():
    X = np.random.default_rng(0).random((30, 2))
    for noise in (0, 0.3):
        y = bowl(X) + np.random.default_rng(1).normal(0, noise, 30)
        said = remarks(Task(), Study(runs_of(SQUARE, X, y), best_ids=[int(y.argmin()) + 1]))[0]
        assert "If the solver is noisy" in said if noise else not said


def test_exact_laws_are_solved_far_from_the_runs():
    X = 0.2 * np.random.default_rng(0).random((12, 2))
    runs = runs_of(SQUARE, X, np.c_[((X - 0.9) ** 2).sum(axis=1), X.sum(axis=1) - 1.5])
    np.testing.assert_allclose(step(exact, runs), [[0.75, 0.75]], atol=1e-6)


def test_a_descent_nears_the_optimum_of_a_response_that_is_no_law():
    X = GRID[np.argsort(-bowl(GRID))]
    assert bowl(step(descent, runs_of(SQUARE, X, bowl(X))))[0] < 0.05 * bowl(X).min()


def test_a_descent_stays_in_its_trust_region():
    X = 0.3 * GRID
    (design,) = step(descent, runs_of(SQUARE, X, bowl(X)))
    np.testing.assert_allclose(design, X[-1] + 1.5 * np.sort(np.abs(X - X[-1]).max(axis=1))[3])


def two_wells():
    """The deeper well, at 0.2, is worked out. The other has a few runs on its flank."""
    X = np.r_[0.5, 0.95, 0.2 + np.array([0, 0.1, -0.1, 0.02, -0.02, 0.004, -0.004, 0.001]), 0.7, 0.74][:, None]
    return runs_of(LINE, X, -np.exp(-30 * (X - 0.2) ** 2) - 0.9 * np.exp(-30 * (X - 0.8) ** 2))


def test_a_rival_descends_in_the_other_basin():
    assert step(rival, two_wells())[0] == pytest.approx(0.8, abs=0.04)
    slope = np.linspace(0, 1, 11)[:, None]
    assert not len(step(rival, runs_of(LINE, slope, np.exp(slope))))


def test_surveys_look_beyond_the_trust_region():
    X = 0.2 + np.r_[0.1, -0.1, 0, 0.02, -0.02, 0.004, -0.004, 0.001][:, None]
    runs = runs_of(LINE, X, -np.exp(-30 * (X - 0.2) ** 2))
    distances = [abs(step(survey, runs, seed=seed)[0, 0] - 0.2) for seed in range(8)]
    assert max(distances) > 10 * trust_region(Situation(Task(), runs).ranking, 2)[0].radius


def test_a_step_on_the_front_fills_its_widest_gap():
    x = np.array([0, 0.05, 0.1, 0.15, 0.2, 0.8, 0.85, 0.9, 0.95, 0.97, 1])
    runs = runs_of(LINE, x[:, None], np.c_[np.sin(x), np.sin(1 - x)], n_obj=2)
    assert step(front, runs)[0] == pytest.approx(0.5, abs=0.05)


def test_the_trust_radius_shrinks_with_each_miss_to_a_floor():
    assert [trust_radius(0.1, misses) for misses in (0, 1, 50)] == pytest.approx([0.15, 0.1275, 0.03])
    assert trust_radius(0.9, 0) == 0.5


@pytest.mark.parametrize(("progress", "descents", "surveys"), [(1, 60, 0), (0.1, 60, 0), (1e-5, 20, 20), (0, 5, 30)])
def test_descents_thin_out_as_progress_slows(progress, descents, surveys):
    turns = [towards_optimum(turn, progress, noisy=False, opens_batch=False) for turn in range(60)]
    assert sum(Step.DESCENT in tried for tried in turns) == descents
    assert sum(tried[0] is Step.SURVEY for tried in turns) == surveys


@pytest.mark.parametrize(
    ("rows", "goals", "kind"),
    [
        (3, bowl, Step.INITIAL),
        (16, bowl, Step.DESCENT),
        (16, lambda X: X.sum(axis=1), Step.EXACT),
        (16, np.sin, Step.FRONT),
    ],
)
def test_the_schedule_follows_the_kind_of_problem(rows, goals, kind):
    X = np.random.default_rng(0).random((rows, 2))
    situation = Situation(Task(), runs_of(SQUARE, X, goals(X), n_obj=2))
    passing = Step.START, Step.NOISE_TEST, Step.SWITCH
    first, second, *_, last = (s for s in steps(situation, situation.turn(X[:0])) if s not in passing)
    assert (first, second, last) == (Step.RETRY, kind, Step.GAP)
