"""Yield and reliability from Python, against closed forms and plain Monte Carlo."""

import numpy as np
import pytest
from pymoo.core.variable import Choice, Integer, Real
from pymoo.optimize import minimize
from scipy import optimize, stats

import sbo
from problems.formula import Formula, MixedFormula
from sbo.search.landscape import Landscape
from sbo.search.task import Task
from sbo.search.tolerances.reliable import Reliable

NORMAL = np.random.default_rng(0).standard_normal((2, 1_000_000))


def solve(problem, budget, **options):
    return minimize(problem, sbo.SBO(**options), ("n_evals", budget), seed=1)


def plane(x):
    return [x[0] + 2 * x[1], 1 - x[0] - x[1]]


def curved(x):
    return [x[0] + x[1], np.exp(-x[0] / 2) + np.exp(-x[1]) / 2 - 0.3, np.tanh(2 - x[1]) + 0.1 * np.sin(x[0]) + 0.2]


def share(function, x, deviations, draws=NORMAL):
    return np.mean(np.max(function(x[:, None] + np.c_[deviations] * draws)[1:], axis=0) <= 0)


def test_two_curved_limits_together_keep_99_9_percent_by_plain_monte_carlo():
    deviations = [0.15, 0.1]
    result = solve(Formula(curved, [(0, 6)] * 2, n_ieq_constr=2), 30, tolerances=deviations, reliability=0.999)
    true = share(curved, result.X, deviations)
    assert result.success and 0.9989 < true < 0.9994
    assert result.as_built.low - 1e-4 < true < result.as_built.high + 1e-4
    assert "estimated yield" in result.message
    assert result.F[0] == pytest.approx(curved(result.X)[0])

    # The best such design, by bisection along each of several lines.
    def height(x0):
        return optimize.bisect(lambda x1: share(curved, np.array([x0, x1]), deviations, few) - 0.999, 2, 6, xtol=5e-3)

    few = NORMAL[:, :100_000]
    assert result.F[0] < 1.01 * min(x0 + height(x0) for x0 in (3.05, 3.1, 3.15, 3.2, 3.3))


def test_both_sides_of_a_v_shaped_limit_count():
    def valley(x):
        return [-x[1], np.abs(x[0] - 0.5) + 0.1 * x[1] - 0.1]

    result = solve(Formula(valley, [(0, 1)] * 2, n_ieq_constr=1), 36, tolerances={"x1": 0.02}, reliability=0.95)
    assert share(valley, result.X, [0.02, 0]) > 0.94
    # The best is 0.608, at 1.96 deviations. One side alone would allow 0.671.
    assert 0.52 < result.X[1] < 0.615


@pytest.mark.parametrize(
    ("tolerance", "expected"),
    [
        (0.1, stats.norm.cdf(1)),
        ("5%", stats.norm.cdf(0.1 / 0.045)),
        (0.1 / 4.5, stats.norm.cdf(4.5)),
        (stats.uniform(-0.2, 0.4), 0.75),
        (stats.gumbel_l(0, 0.05), stats.gumbel_l(0, 0.05).sf(-0.1)),
    ],
)
def test_the_yield_of_a_plane_is_the_closed_form(tolerance, expected):
    problem = Formula(plane, [(0, 2)] * 2, n_ieq_constr=1)
    X = np.random.default_rng(0).uniform(0, 2, (8, 2))
    Y = np.array([plane(x) for x in X])
    result = solve(problem, 1, initial=(X, Y[:, :1], Y[:, 1:]))
    estimate = sbo.estimate_yield(result, design=[0.9, 0.2], tolerances=[tolerance, 0])
    assert 1 - estimate.share == pytest.approx(1 - expected, rel=0.03)
    assert estimate.low <= expected <= estimate.high
    assert (estimate.run, estimate.variables) == (None, {"x1": 1.0})


def test_a_fixed_parameter_scatters_but_the_result_and_the_bounds_hold():
    def bar(x):
        return [x[0] + x[1], x[2] / (x[0] + 0.5 * x[1]) - 1]

    problem = Formula(bar, [(0.5, 3), (0.2, 1), (1.5, 1.5)], n_ieq_constr=1)
    result = solve(problem, 24, tolerances=[0, 0.05, 0.1], reliability=0.99, batch_size=2)
    X = result.study.runs.X
    assert (X[:, 2] != 1.5).sum() >= 2 and result.X[2] == 1.5
    assert (X[:, :2] >= problem.xl[:2]).all() and result.X[1] == pytest.approx(0.2, abs=0.01)
    assert result.X[0] + 0.5 * result.X[1] == pytest.approx(
        1.5 + stats.norm.ppf(0.99) * np.hypot(0.1, 0.025), rel=0.015
    )
    assert list(result.as_built.variables) == ["x3", "x2"]


def test_a_copy_that_fails_does_not_pass():
    def ledge(x):
        return [np.nan] * 2 if x[0] < 0.3 else [x[0] + (x[1] - 0.5) ** 2, x[1] - 2]

    result = solve(Formula(ledge, [(0, 1)] * 2, n_ieq_constr=1), 30, tolerances={"x1": 0.03}, reliability=0.95)
    assert 0.9 < stats.norm.cdf((result.X[0] - 0.3) / 0.03) < 0.999
    assert sbo.estimate_yield(result, design=[0.3, 0.5]).failing > 0.25


def test_every_design_of_a_front_keeps_the_reliability():
    problem = Formula(lambda x: [x[0], x[1], 1 - x[0] * x[1]], [(0.3, 3)] * 2, n_obj=2, n_ieq_constr=1)
    result = solve(problem, 18, tolerances=0.05, reliability=0.9)
    shares = [share(lambda x: [0, 1 - x[0] * x[1]], x, [0.05] * 2, NORMAL[:, :20_000]) for x in result.X]
    assert len(shares) > 4 and min(shares) > 0.89 and np.median(shares) < 0.95
    assert result.as_built.share == pytest.approx(min(shares), abs=0.01)


def test_mixed_variables_steps_and_cheap_constraints():
    def part(wall, ribs, kind):
        return [wall + 0.3 * ribs + (kind == "b"), 4 - wall - 0.5 * ribs - 0.2 * (kind == "b")]

    variables = {"wall": Real(bounds=(1, 5)), "ribs": Integer(bounds=(0, 4)), "kind": Choice(options=["a", "b"])}
    result = solve(
        MixedFormula(part, variables, n_ieq_constr=1),
        16,
        tolerances={"wall": 0.2},
        reliability=0.95,
        step={"wall": 0.25},
        cheap_constraints=lambda x: [x["ribs"] - 3],
    )
    assert result.X == {"wall": 3.0, "ribs": 3, "kind": "a"}
    assert result.as_built.share == pytest.approx(stats.norm.cdf(2.5), abs=1e-3)


def test_a_reliability_out_of_reach_is_owned_up_to():
    problem = Formula(lambda x: [x[0], x[0] - 0.6, 0.4 - x[0]], [(0, 1)], n_ieq_constr=2)
    result = solve(problem, 10, tolerances=0.1, reliability=0.95)
    assert not result.success and "No design is known to reach" in result.message
    assert result.as_built.share == pytest.approx(0.683, abs=0.03)


def test_tolerances_alone_leave_the_search_as_it_is_and_runs_narrow_the_interval():
    problem = Formula(curved, [(0, 6)] * 2, n_ieq_constr=2)
    plain, result = solve(problem, 8), solve(problem, 8, tolerances=0.3)
    assert np.array_equal(plain.study.runs.X, result.study.runs.X) and plain.as_built is None
    design = np.array([3.4, 2.6])
    before, after = (sbo.estimate_yield(result, design=design, runs=runs) for runs in (0, 10))
    assert len(result.study.runs) == 18 and after.run == 9
    assert after.low < share(curved, design, [0.3, 0.3]) < after.high
    assert after.high - after.low < (before.high - before.low) / 2


def test_a_resumed_search_repeats_an_unbroken_one(tmp_path):
    problem = Formula(lambda x: curved([x[0], x[1] + x[2]]), [(0, 6), (0, 6), (0, 0)], n_ieq_constr=2)
    options = {"tolerances": [0.1, 0, stats.laplace(0, 0.1)], "reliability": 0.9}
    solve(problem, 6, store=tmp_path / "runs.db", **options)
    resumed, whole = solve(problem, 10, store=tmp_path / "runs.db", **options), solve(problem, 10, **options)
    assert np.array_equal(resumed.study.runs.X, whole.study.runs.X)
    assert sbo.read_store(tmp_path / "runs.db").as_built == whole.as_built


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tolerances": [0.1, -0.2]}, "tolerance of 'x2' is -0.2, but a deviation cannot be negative"),
        ({"tolerances": {"x1": "-2%"}}, "'x1' is -2%, but a deviation cannot be negative"),
        ({"tolerances": [stats.norm(0, -1), 0]}, "'x1' is a distribution without finite quantiles"),
        ({"tolerances": [stats.norm(3, 0.1), 0]}, "added to the nominal value"),
        ({"tolerances": [0.1, np.nan]}, "'x2' must be a number"),
        ({"tolerances": [0.1]}, "tolerances needs 2 values"),
        ({"tolerances": {"x3": 0.1}}, "'x3', which is no variable"),
        ({"tolerances": 0.1, "reliability": 95}, "reliability must be a share"),
        ({"tolerances": [0, 0], "reliability": 0.9}, "reliability needs a variable that scatters"),
    ],
)
def test_faulty_tolerances_are_refused_before_any_run(options, message):
    calls = []
    with pytest.raises(ValueError, match=message):
        solve(Formula(calls.append, [(0, 1)] * 2, n_ieq_constr=1), 5, **options)
    assert not calls


def test_a_coarse_model_helps_the_search_but_the_yield_rests_on_true_runs():
    def loaded(x):
        return curved([x[0], x[1] + x[2]])

    bounds = [(0, 6), (0, 6), (0, 0)]
    coarse = Formula(lambda x: 1.3 * np.array(loaded(x)) + 0.05, bounds, n_ieq_constr=2)
    options = {"tolerances": [0.15, 0, 0.1], "reliability": 0.95, "fidelities": [(coarse, 0.25)]}
    result = solve(Formula(loaded, bounds, n_ieq_constr=2), 22, **options)
    assert result.study.runs.coarse.any() and result.X[2] == 0
    assert 0.94 < share(curved, result.X[:2], [0.15, 0.1]) < 0.995


def test_a_lone_run_whose_scatter_is_unknown_leads_the_search_but_is_not_the_result():
    def wavy(x):
        return [x[0], 0.3 * np.sin(9 * x[0]) * np.cos(7 * x[1]) - 0.1]

    X = np.vstack([np.random.default_rng(0).uniform(2.7, 3.3, (30, 2)), [0.35, 0.5]])
    Y = np.array([wavy(x) for x in X])
    search = sbo.SBO(initial=(X, Y[:, :1], Y[:, 1:]), tolerances=[0.05, 0.05], reliability=0.95)
    search.setup(Formula(wavy, [(0, 4)] * 2, n_ieq_constr=1), termination=("n_evals", 1), seed=1)
    runs = search.study.runs
    assert Reliable.of(Landscape(runs, Task())).leaders().tolist() == [30]
    assert share(wavy, X[30], [0.05, 0.05]) < 0.9
    assert share(wavy, runs.X[search.study.is_best][0], [0.05, 0.05]) > 0.95
