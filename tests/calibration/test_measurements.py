import numpy as np
import pytest

from sbo.calibration import measurements_of

T = np.linspace(0, 1, 30)
X = np.random.default_rng(0).random((10, 2))
DATA, OTHER, SIGMA = np.sin(3 * T), 1e-3 * np.cos(T), 0.1 + T


def simulate(x):
    return {"y": x[0] * np.sin((2 + x[1]) * T), "z": 1e-3 * x[1] * (1 - x[0] * T), "a": x[0], "b": x[0] * x[1]}


def rms(values):
    return np.sqrt(np.mean(np.square(values), axis=1))


@pytest.mark.parametrize("outer", [np.square, np.abs, np.log, lambda rms: 3 - np.exp(-rms)])
def test_data_and_weights_are_recovered_under_any_rising_function(study, outer):
    (found,) = measurements_of(study(simulate, lambda X, r: outer(rms((r["y"] - DATA) / SIGMA)), X).runs)
    assert found.response == "y"
    assert found.y == pytest.approx(DATA, abs=1e-5)
    assert np.divide(found.weights, found.weights[0]) == pytest.approx((SIGMA[0] / SIGMA) ** 2, rel=1e-4)


def test_a_sum_of_roots_is_weighted_by_their_slopes(study):
    runs = study(simulate, lambda X, r: rms(r["y"] - DATA) + 50 * rms(r["z"] - OTHER), X).runs
    (y, z), best = measurements_of(runs), runs.responses([runs.F.argmin()])
    assert z.y == pytest.approx(OTHER, abs=1e-8)
    assert z.weights[0] / y.weights[0] == pytest.approx(50 * rms(best["y"] - DATA)[0] / rms(best["z"] - OTHER)[0], 1e-3)


def test_single_numbers_are_data_too(study):
    found = measurements_of(study(simulate, lambda X, r: np.hypot(r["a"] - 0.3, 2 * (r["b"] - 0.1)), X).runs)
    assert {one.response: one.y[0] for one in found} == pytest.approx({"a": 0.3, "b": 0.1}, abs=1e-6)


def test_values_that_are_left_out_have_no_weight(study):
    (found,) = measurements_of(study(simulate, lambda X, r: rms((r["y"] - DATA)[:, 3:9]), X).runs)
    assert np.flatnonzero(found.weights).tolist() == list(range(3, 9))


@pytest.mark.parametrize(
    "objective",
    [
        lambda X, r: np.abs(r["y"] - DATA).mean(axis=1),
        lambda X, r: np.abs(r["y"] - DATA).max(axis=1),
        lambda X, r: np.sum((r["y"] - DATA) ** 4, axis=1),
        lambda X, r: -rms(r["y"] - DATA),
        lambda X, r: rms(r["y"] - DATA) + X[:, 0],
        lambda X, r: rms(r["y"] - DATA) + r["a"],
        lambda X, r: rms(r["y"] - 0.5),
        lambda X, r: r["y"].std(axis=1),
        lambda X, r: r["y"].sum(axis=1),
        lambda X, r: r["a"],
    ],
)
def test_other_objectives_are_no_calibration(study, objective):
    assert measurements_of(study(simulate, objective, X).runs) == ()
