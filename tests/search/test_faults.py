"""What goes wrong for users of similar tools, as far as the search decides it."""

import itertools
import warnings

import numpy as np
import pytest
from pymoo.core.variable import Integer
from scipy.optimize import LinearConstraint, NonlinearConstraint

from sbo.search.landscape import cliff


def bowl(x, centre=0.6):
    """Smooth but no polynomial, with its minimum of 0 at `centre`."""
    return np.sum(np.cosh(3 * (x - centre)) - 1)


def test_a_straight_line_ends_cleanly(solve):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        result, X = solve(lambda x: x[0], 1, 100)
    assert result.X[0] == 0
    assert len(np.unique(X)) == 100


def test_a_small_grid_is_run_once(solve):
    result, X = solve(lambda x: np.sin(x["a"] + 2.0 * x["b"]), {name: Integer(bounds=(0, 2)) for name in "ab"}, 20)
    assert sorted((x["a"], x["b"]) for x in X) == list(itertools.product(range(3), repeat=2))
    assert "used up" in result.message


def test_a_failing_region_beside_the_optimum_is_learned(solve):
    result, X = solve(lambda x: np.nan if x[0] + x[1] > 1.25 else bowl(x), 2, 35)
    assert result.F[0] < 1e-4
    # A search that ignored failures would waste the region's share of its exploration, and every overshoot.
    assert (X.sum(axis=1) > 1.25).sum() <= 9


def test_an_optimum_behind_a_failing_region_is_approached_from_the_safe_side(solve):
    result, X = solve(lambda x: np.nan if x[0] > 0.5 else bowl(x), 2, 40)
    assert result.F[0] < 1.2 * bowl(np.array([0.5, 0.6]))
    assert (X[:, 0] > 0.5).mean() < 0.5


def test_random_failures_are_retried_once_and_not_shunned(solve):
    calls = itertools.count()
    result, X = solve(lambda x: np.nan if next(calls) % 4 == 2 else bowl(x), 2, 30)
    assert result.F[0] < 1e-4
    assert np.unique(X, axis=0, return_counts=True)[1].max() == 2


def test_retries_stop_when_failures_repeat(solve):
    _, X = solve(lambda x: np.nan if x[0] > 0.5 else bowl(x), 2, 25)
    assert len(X) - len(np.unique(X, axis=0)) <= 2


def test_a_penalty_value_does_not_spoil_the_models(solve):
    result, X = solve(lambda x: 1e12 if x[0] > 0.9 else bowl(x), 3, 30, initial=10)
    assert (X[:, 0] > 0.9).any()
    assert result.F[0] < 1e-4


@pytest.mark.parametrize(
    ("values", "flagged"),
    [
        ([1, 2, 3, 1e12, 1e12], 2),
        ([0.5, 2, 1e6], 1),
        ([1e-14, 1e-3, 5], 0),
        (np.geomspace(1, 1e12, 8), 0),
        ([1e9] * 3, 0),
        ([0, 2e9, 5e9, 7e9], 0),
        ([1, 2, 3, 4, 1e12, 3e12], 2),
    ],
)
def test_cliffs_are_told_from_wide_ranges(values, flagged):
    assert cliff(np.array(values, float)).sum() == flagged


@pytest.mark.parametrize("constraint", [-1.0, 0.0, 1.0])
def test_constant_outputs_keep_the_search_exploring(solve, constraint):
    _, X = solve(lambda x: [3.0, constraint], 2, 20, shape={"n_ieq_constr": 1})
    grid = np.array(list(itertools.product(np.linspace(0, 1, 11), repeat=2)))
    assert np.linalg.norm(grid[:, None] - X, axis=2).min(axis=1).max() < 0.35


def test_the_least_violating_design_is_found_when_nothing_is_feasible(solve):
    result, _ = solve(lambda x: [x[0], 1 + bowl(x)], 2, 20, shape={"n_ieq_constr": 1})
    assert not result.success
    assert result.CV[0] == pytest.approx(1, abs=1e-2)


def test_fractions_always_sum_to_one(solve):
    best = np.array([0.2, 0.3, 0.5])
    result, X = solve(lambda x: bowl(x, best), 3, 20, cheap_constraints=LinearConstraint(np.ones(3), 1, 1))
    np.testing.assert_allclose(X.sum(axis=1), 1, atol=1e-9)
    np.testing.assert_allclose(result.X, best, atol=5e-3)


def test_an_active_cheap_inequality_is_reached_and_never_crossed(solve):
    result, X = solve(bowl, 2, 18, cheap_constraints=lambda x: x @ x - 0.5)
    assert all(x @ x <= 0.5 for x in X)
    np.testing.assert_allclose(result.X, 0.5, atol=5e-3)


def test_a_noisy_result_is_not_the_luckiest_draw(solve):
    reported, luckiest = [], []
    for seed in (1, 2, 3):
        noise = np.random.default_rng(seed)
        result, X = solve(lambda x, noise=noise: bowl(x) + noise.normal(0, 0.15), 2, 36, seed)
        reported.append(bowl(result.X))
        luckiest.append(bowl(X[result.pop.get("F").argmin()]))
    assert np.mean(reported) < min(np.mean(luckiest), 0.05)


def test_a_rugged_function_is_not_taken_for_noisy(solve):
    result, X = solve(lambda x: bowl(x) + 0.3 * np.sin(997 * x).sum(), 2, 30)
    assert result.F[0] == result.pop.get("F").min()
    assert len(np.unique(X, axis=0)) == len(X)


def test_a_cheap_equality_over_integers(solve):
    def cost(x):
        return sum((x[name] - best) ** 2 for name, best in zip("abcde", (9, 1, 4, 0, 6), strict=True))

    variables = {name: Integer(bounds=(0, 50)) for name in "abcde"}
    result, X = solve(cost, variables, 16, cheap_constraints=NonlinearConstraint(lambda x: sum(x.values()), 20, 20))
    assert [sum(x.values()) for x in X] == [20] * 16
    assert result.F[0] <= 4


@pytest.mark.parametrize(
    "pinch", [lambda x: [x.sum() - 1, 1 - x.sum()], lambda x: abs(x.sum() - 1)], ids=["two", "abs"]
)
def test_cheap_inequalities_that_leave_no_room(solve, pinch):
    _, X = solve(bowl, 3, 8, cheap_constraints=pinch)
    assert [x.sum() for x in X] == [1] * 8


def test_a_constraint_that_only_passes_or_fails(solve):
    result, _ = solve(lambda x: [bowl(x, 0.3), x.sum() < 0.8], 2, 25, shape={"n_ieq_constr": 1})
    assert result.F[0] < 1.5 * bowl(np.full(2, 0.4), 0.3)
