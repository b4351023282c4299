import numpy as np
import pytest
from pymoo.core.variable import Integer, Real
from pymoo.optimize import minimize
from pymoo.problems import get_problem
from scipy import optimize, stats

import sbo
from sbo.calibration import calibrate

T = np.linspace(0, 1, 40)
NOISE = np.random.default_rng(1).standard_normal((2, len(T)))
BASIS = np.column_stack([np.ones(len(T)), T, np.sin(7 * T)])


def squares(data, sigma=1.0):
    return lambda X, r: np.square((r["y"] - data) / sigma).sum(axis=1)


def near(centre, runs=24):
    """As a search leaves them: ever closer to the fit, and the last one on it."""
    steps = np.random.default_rng(0).uniform(-1, 1, (runs, len(centre)))
    return (centre + steps * np.append(np.geomspace(0.4, 0.01, runs - 1), 0)[:, None]).clip(0, 1)


def linear(x):
    return {"y": BASIS @ x}


def closed_form(A, data):
    fit, (least,), *_ = np.linalg.lstsq(A, data)
    freedom = len(data) - len(fit)
    half = stats.t.ppf(0.975, freedom) * np.sqrt(np.diag(np.linalg.inv(A.T @ A)) * least / freedom)
    return fit, half, np.sqrt(least / freedom)


def ends(calibration):
    return calibration.to_frame()[["low", "high"]].to_numpy().T


@pytest.mark.parametrize("sigma", [np.ones(len(T)), 0.2 + 2 * T])
def test_a_linear_model_has_the_textbook_intervals(study, sigma):
    data = BASIS @ [0.4, 0.6, 0.5] + 0.02 * sigma * NOISE[0]
    fit, half, noise = closed_form(BASIS / sigma[:, None], data / sigma)
    found = calibrate(study(linear, squares(data, sigma), near(fit)))
    assert (ends(found) - fit) / half == pytest.approx(np.outer([-1, 1], np.ones(3)), abs=0.03)
    assert found.noise["y"] == pytest.approx(noise * np.median(sigma), rel=0.01)
    assert (found.converged, found.fits, found.groups, found.warnings) == (True, True, (), ())


def test_a_search_agrees_with_curve_fit():
    def decay(t, height, rate):
        return height * np.exp(-rate * t)

    data = decay(T, 2, 3) + 0.01 * NOISE[0]
    goals = lambda X, r: {"F": np.sqrt(squares(data)(X, r))}  # noqa: E731
    problem = sbo.ResponseProblem(lambda x: {"y": decay(T, *x)}, goals, xl=[1, 1], xu=[4, 6])
    found = minimize(problem, sbo.SBO(), ("n_evals", 18), seed=1).calibration
    fit, covariance = optimize.curve_fit(decay, T, data, [2, 3])
    half = stats.t.ppf(0.975, len(T) - 2) * np.sqrt(np.diag(covariance))
    assert (ends(found) - fit) / half == pytest.approx(np.outer([-1, 1], [1, 1]), abs=0.1)


def test_a_plain_problem_has_none():
    assert minimize(get_problem("sphere", n_var=2), sbo.SBO(), ("n_evals", 4), seed=1).calibration is None


def test_each_data_set_has_its_own_noise(study):
    truth = np.array([0.4, 0.6])
    y, z = truth[0] * T + 0.1 * NOISE[0], 1e-3 * (truth[1] * T + 0.01 * NOISE[1])
    fit, half, _ = closed_form(1e-3 * T[:, None], z)
    X = near([closed_form(T[:, None], y)[0][0], fit[0]])
    objective = lambda X, r: squares(y)(X, r) + np.square(r["z"] - z).sum(axis=1)  # noqa: E731
    found = calibrate(study(lambda x: {"y": x[0] * T, "z": 1e-3 * x[1] * T}, objective, X))
    assert np.ptp(ends(found)[:, 1]) == pytest.approx(2 * half[0], rel=0.1)


@pytest.mark.parametrize(
    ("joined", "combination"),
    [(np.add, "x1 + x2"), (np.subtract, "x1 − x2"), (np.multiply, "x1 × x2"), (lambda a, b: a + 3 * b, "x1 + 3 × x2")],
)
def test_a_pair_that_acts_as_one_is_named(study, joined, combination):
    def simulate(x):
        return {"y": x[2] * np.sin((3 + joined(x[0], x[1])) * T)}

    truth = np.array([0.7, 0.4, 0.5])
    found = calibrate(study(simulate, squares(simulate(truth)["y"] + 0.005 * NOISE[0]), near(truth, 30)))
    assert [(group.names, group.combination) for group in found.groups] == [(("x1", "x2"), combination)]
    assert (np.ptp(ends(found), axis=0) > [0.5, 0.25, 0]).all()
    assert np.ptp(ends(found)[:, 2]) < 0.02


def test_bounds_and_idle_parameters_are_noted(study):
    data = BASIS @ [0.5, 0.999, 0] + 0.02 * NOISE[0]
    X = near([*closed_form(BASIS[:, :2], data)[0], 0.5])
    found = calibrate(study(lambda x: {"y": BASIS[:, :2] @ x[:2]}, squares(data), X))
    assert [parameter.note for parameter in found.parameters] == [
        "",
        "cut by the upper bound",
        "not limited by the data",
    ]
    assert ends(found)[:, 2].tolist() == [0, 1]
    assert found.groups == ()


def test_a_search_that_stopped_short_says_so_and_spans_the_fit(study):
    data = BASIS @ [0.4, 0.6, 0.5] + 0.02 * NOISE[0]
    fit, half, noise = closed_form(BASIS, data)
    found = calibrate(study(linear, squares(data), np.random.default_rng(0).random((14, 3))))
    assert not found.converged
    assert "not converged" in found.warnings[0]
    assert (ends(found)[0] < fit - 0.95 * half).all()
    assert (ends(found)[1] > fit + 0.95 * half).all()
    assert found.noise["y"] == pytest.approx(noise, rel=0.05)


def test_a_model_that_does_not_fit_says_so_and_widens(study):
    data = BASIS @ [0.4, 0.6, 0.5] + 0.05 * np.cos(15 * T) + 0.01 * NOISE[0]
    fit, half, _ = closed_form(BASIS, data)
    found = calibrate(study(linear, squares(data), near(fit)))
    assert (found.converged, found.fits) == (True, False)
    assert "not noise" in found.warnings[0]
    assert (np.ptp(ends(found), axis=0) > 4 * half).all()


def test_data_without_noise_give_narrow_intervals(study):
    truth = np.array([0.4, 0.6, 0.5])
    found = calibrate(study(linear, lambda X, r: np.sqrt(squares(BASIS @ truth)(X, r)), near(truth)))
    assert ends(found) == pytest.approx(np.array([truth, truth]), abs=1e-3)
    assert (found.converged, found.fits) == (True, True)


def test_discrete_variables_stay_at_their_best(study):
    data = BASIS @ [0.4, 0.6, 2] + 0.02 * NOISE[0]
    fit, half, _ = closed_form(BASIS[:, :2], data - 2 * BASIS[:, 2])
    X = np.column_stack([near(fit), [1, 3, 0, 3] + [2] * 20])
    variables = {"a": Real(bounds=(0, 1)), "b": Real(bounds=(0, 1)), "n": Integer(bounds=(0, 3))}
    found = calibrate(study(linear, squares(data), X, vars=variables))
    assert ends(found) == pytest.approx(np.array([fit - half, fit + half]), abs=0.03 * half.max())


def test_too_few_runs_limit_nothing(study):
    found = calibrate(study(linear, squares(BASIS @ [0.4, 0.6, 0.5]), near([0.5] * 3, 4)))
    assert ends(found).tolist() == [[0] * 3, [1] * 3]
    assert "at least 6 runs" in found.warnings[0]


def test_width_that_is_due_to_few_runs_is_not_blamed_on_the_data(study):
    def simulate(x):
        return {"y": np.sin((3 + 9 * x[0]) * T + 3 * x[1]) * np.exp(-3 * x[2] * T)}

    truth = np.array([0.7, 0.4, 0.5])
    X = np.vstack([np.random.default_rng(0).random((11, 3)), truth])
    found = calibrate(study(simulate, squares(simulate(truth)["y"] + 0.001 * NOISE[0]), X))
    assert {parameter.note for parameter in found.parameters} == {"widened for lack of runs"}
    assert "too few" in found.warnings[-1]
