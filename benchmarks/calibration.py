"""How often a calibration's 95% intervals hold the true parameters, and how wide they are beside the exact ones.

python -m benchmarks.calibration [--seeds 30] [--budget 40] [--cache FOLDER] [MODEL ...]
"""

import argparse
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pymoo.optimize import minimize
from scipy import optimize, stats

import sbo
from problems import curves
from sbo.calibration import calibrate
from sbo.core.runs import Runs
from sbo.core.study import Study


def ringing(x: np.ndarray) -> dict[str, Any]:
    """The step response of a series RLC circuit whose capacitor is two in parallel, so that only their sum shows."""
    inductance, resistance, first, second, height = x
    t, decay = np.linspace(0.2, 12, 60), resistance / (2 * inductance)
    w = np.sqrt(1 / (inductance * (first + second)) - decay**2)
    # The current, since the voltage alone would not show the inductance either.
    return {
        "y": np.stack(
            [
                1 - np.exp(-decay * t) * (np.cos(w * t) + decay / w * np.sin(w * t)),
                np.exp(-decay * t) * np.sin(w * t) / (w * inductance),
            ]
        )
        * height
    }


class Model(NamedTuple):
    """True parameters are drawn within `scatter` of each range from `centre`. Only the sum of a `pair` matters."""

    simulate: Callable[[np.ndarray], dict[str, Any]]
    bounds: list[tuple[float, float]]
    centre: tuple[float, ...]
    noise: float
    pair: tuple[int, ...] = ()
    scatter: float = 0.12


MODELS = {
    "ringing": Model(
        ringing, [(0.6, 1.6), (0.2, 0.8), (0.3, 0.9), (0.2, 0.6), (0.5, 2)], (1, 0.45, 0.6, 0.4, 1.1), 0.02, (2, 3)
    ),
    "kinetics": Model(curves.kinetics, curves.TUNED["kinetics"].bounds, (0.1, -0.2, -0.6, -0.8, -0.4), 0.003),
    "ladder": Model(curves.ladder, curves.TUNED["ladder"].bounds, (0.25, 0.05, 0.4, 0.1, 0.1, -1.2), 0.05),
    # No setting was chosen on this one.
    "wall": Model(curves.wall, curves.UNTUNED["wall"].bounds, (0.3, -0.3, -0.2, 0.3, 0.5), 0.004),
}


def experiment(name: str, seed: int, budget: int, cache: Path | None) -> tuple[np.ndarray, np.ndarray, Study]:
    """Fresh true parameters, their noisy data, and a study that fits those."""
    model, random = MODELS[name], np.random.default_rng([seed, *name.encode()])
    xl, xu = np.array(model.bounds).T
    truth = model.centre + model.scatter * (xu - xl) * random.uniform(-1, 1, len(xl))
    data = random.normal(model.simulate(truth)["y"], model.noise)

    def goals(X: np.ndarray, r: dict[str, np.ndarray]) -> dict[str, Any]:
        return {"F": np.square(r["y"] - data).reshape(len(X), -1).sum(axis=1)}

    problem = curves.Responding(model.simulate, goals, model.bounds, 0, 0).problem()
    file = cache / f"{name}-{seed}-{budget}.pickle" if cache else None
    if file and file.exists():
        return truth, data, Study(Runs.of(problem.description, pickle.loads(file.read_bytes())))
    study = minimize(problem, sbo.SBO(), ("n_evals", budget), seed=seed).study
    if file:
        file.write_bytes(pickle.dumps(study.evaluations))
    return truth, data, study


def exact_intervals(model: Model, start: np.ndarray, data: np.ndarray) -> np.ndarray:
    """Linearized, from the true Jacobian at the least-squares fit nearest to `start`, and clipped. NaN for the pair."""
    free, (xl, xu) = np.setdiff1d(range(len(start)), model.pair[1:]), np.array(model.bounds).T

    def residuals(values: np.ndarray) -> np.ndarray:
        x = start.copy()
        x[free] = values
        return (model.simulate(x)["y"] - data).ravel()

    def slopes(values: np.ndarray) -> np.ndarray:
        return (
            np.array([residuals(values + step) - residuals(values - step) for step in 1e-4 * np.eye(len(free))]) / 2e-4
        )

    fit = optimize.least_squares(residuals, start[free], lambda values: slopes(values).T, (xl[free], xu[free]))
    freedom = data.size - len(free)
    half = stats.t.ppf(0.975, freedom) * np.sqrt(np.diag(np.linalg.inv(fit.jac.T @ fit.jac)) * 2 * fit.cost / freedom)
    ends = np.full((2, len(start)), np.nan)
    ends[:, free] = fit.x - half, fit.x + half
    ends[:, list(model.pair)] = np.nan
    return ends.clip(xl, xu)


def trial(name: str, seed: int, budget: int, cache: Path | None) -> dict[str, np.ndarray]:
    model, (truth, data, study) = MODELS[name], experiment(name, seed, budget, cache)
    calibration = calibrate(study)
    assert calibration
    exact = exact_intervals(model, np.array([parameter.estimate for parameter in calibration.parameters]), data)
    low, high = np.array([(parameter.low, parameter.high) for parameter in calibration.parameters]).T
    known, names = np.isfinite(exact[0]), study.description.space.names
    widths = ((high - low) / (exact[1] - exact[0]))[known]
    return {
        "covered": (low <= truth) & (truth <= high),
        "exact": ((exact[0] <= truth) & (truth <= exact[1]))[known],
        "width": widths,
        "warned": np.array([bool(calibration.warnings)]),
        "unwarned": widths[: len(widths) * (not calibration.warnings)],
        "pair": np.array([tuple(names[k] for k in model.pair) in [group.names for group in calibration.groups]]),
        "groups": np.array([bool(calibration.groups)]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS))
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--budget", type=int, default=40)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the studies' runs for the next time")
    options = parser.parse_args()
    print("model     intervals  covered  exact  width: median   90%  warned  90% if not  any group  the pair")
    for name in options.models:
        trials = [trial(name, seed, options.budget, options.cache) for seed in range(options.seeds)]
        found = {key: np.concatenate([one[key] for one in trials]) for key in trials[0]}
        shares = {key: f"{values.mean():.0%}" for key, values in found.items() if len(values)}
        median, tail = np.quantile(found["width"], [0.5, 0.9])
        quiet = np.quantile(found["unwarned"], 0.9) if len(found["unwarned"]) else np.nan
        print(
            f"{name:10}{len(found['covered']):9}{shares['covered']:>9}{shares['exact']:>7}{median:15.2f}{tail:6.1f}"
            f"{shares['warned']:>8}{quiet:12.1f}{shares['groups']:>11}{shares['pair']:>10}",
            flush=True,
        )


if __name__ == "__main__":
    main()
