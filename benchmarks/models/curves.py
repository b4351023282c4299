"""Models of curves: their error against columns fitted one by one, and their time against ten scalar outputs."""

import argparse
import importlib
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import qmc

import sbo

INPUTS, TEST_ROWS, SCALARS = 5, 300, 10


def resonance(U: np.ndarray, size: int) -> np.ndarray:
    """The amplitude of a mass on a spring, whose peak moves by several of its widths."""
    mass, stiffness, damping, force, loss = (np.array([1, 80, 1.5, 1, 0.0]) + U * [0.6, 60, 1.5, 1, 0.05]).T[:, :, None]
    omega = np.linspace(2, 20, size)
    return force / np.abs(stiffness * (1 + 1j * loss) - mass * omega**2 + 1j * damping * omega)


def transient(U: np.ndarray, size: int) -> np.ndarray:
    """A step response that rings, on a drift that starts at zero."""
    omega, zeta, gain, drift, lag = (np.array([4, 0.15, 0.8, -0.3, 0.5]) + U * [3, 0.35, 0.4, 0.6, 1.5]).T[:, :, None]
    t, root = np.linspace(0, 4, size), np.sqrt(1 - zeta**2)
    ringing = np.exp(-zeta * omega * t) * np.sin(root * omega * t + np.arccos(zeta)) / root
    return gain * (1 - ringing) + drift * (1 - np.exp(-t / lag))


def stress(U: np.ndarray, size: int) -> np.ndarray:
    """Von Mises stress round a hole in a plate, by Kirsch's solution, at nodes in no order. Kept out of tuning."""
    load, thickness, hole, ratio, turn = (np.array([1e4, 2, 4, -0.5, 0]) + U * [3e4, 4, 5, 1, 0.6]).T[:, :, None]
    radius, angle = (np.random.default_rng(0).random((size, 2)) * [30, np.pi] + [9, 0]).T
    q, mean, half = (hole / radius) ** 2, (1 + ratio) / 2, (1 - ratio) / 2
    cosine, sine = np.cos(2 * (angle - turn)), np.sin(2 * (angle - turn))
    radial = mean * (1 - q) + half * (1 - 4 * q + 3 * q**2) * cosine
    hoop, shear = mean * (1 + q) - half * (1 + 3 * q**2) * cosine, half * (1 + 2 * q - 3 * q**2) * sine
    return load / (100 * thickness) * np.sqrt(radial**2 - radial * hoop + hoop**2 + 3 * shear**2)


RESPONSES = {response.__name__: response for response in (resonance, transient, stress)}


def timed(work: Callable[..., Any], *arguments: Any) -> float:
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def measure(X: np.ndarray, Y: np.ndarray, T: np.ndarray, truth: np.ndarray, compared: Any) -> str:
    """Errors are over the `compared` columns, and the cover over all."""
    model = sbo.DictionaryRegressor(n_jobs=1)
    seconds = {"fit": timed(model.fit, X, Y), "predict": timed(model.predict, T, True)}
    with tempfile.TemporaryDirectory() as folder:
        for write, ending in ((sbo.save, "sbo"), (sbo.export, "c"), (sbo.export, "onnx")):
            seconds[ending] = timed(write, model, Path(folder, f"model.{ending}"))
        megabytes = Path(folder, "model.sbo").stat().st_size / 1e6
    mean, std = model.predict(T, return_std=True)
    spread = np.linalg.norm(truth.std(axis=0)[compared])
    error = np.linalg.norm((mean - truth)[:, compared]) / np.sqrt(len(T)) / spread
    claimed, cover = (
        np.linalg.norm(model.cv_rmse_[compared]) / spread,
        np.mean(np.abs(mean - truth) <= 1.96 * std + 1e-12),
    )
    times = ", ".join(f"{name} {value:.2f} s" for name, value in seconds.items())
    modes = "".join(f", {len(curve.modes.shapes)} modes" for curve in model.curves_)
    return f"error {error:.2g} (claimed {claimed:.2g}), cover {cover:.0%}; {times}; {megabytes:.1f} MB{modes}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--responses", nargs="+", default=list(RESPONSES), choices=list(RESPONSES))
    parser.add_argument("--rows", type=int, nargs="+", default=[50, 300])
    parser.add_argument("--values", type=int, nargs="+", default=[2000, 10_000])
    options = parser.parse_args()
    importlib.import_module("onnx")  # so that no export is charged for it
    T = np.random.default_rng(1).random((TEST_ROWS, INPUTS))
    for name in options.responses:
        for rows in options.rows:
            X = qmc.LatinHypercube(INPUTS, rng=np.random.default_rng(0)).random(rows)
            for size in options.values:
                # The inputs are given as positive sizes, as an engineer's are.
                Y, truth = RESPONSES[name](X, size), RESPONSES[name](T, size)
                some = ((np.arange(SCALARS) + 0.5) * size / SCALARS).astype(int)
                if size == options.values[0]:
                    alone = measure(1 + X, Y[:, some], 1 + T, truth[:, some], slice(None))
                    print(f"{name}, {rows} rows, {SCALARS} scalars: {alone}", flush=True)
                print(f"{name}, {rows} rows, {size} values: {measure(1 + X, Y, 1 + T, truth, some)}", flush=True)


if __name__ == "__main__":
    main()
