"""How closely FMUs follow Python, and how long their export and one step take. Needs a C compiler and FMPy.

python -m benchmarks.fmus accuracy [--rows 40 150]
python -m benchmarks.fmus time
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import fmpy
import numpy as np
from fmpy.simulation import instantiate_fmu

import sbo
from problems.responses import RESPONSES

# Rows, inputs and outputs. From 32 on, the outputs are a curve.
SIZES = [(40, 4, 1), (300, 10, 8), (3000, 20, 1), (150, 100, 4), (200, 6, 2000)]


class Running:
    def __init__(self, path: Path) -> None:
        description = fmpy.read_model_description(path)
        self.fmu = instantiate_fmu(fmpy.extract(path, path.with_suffix("")), description, logger=lambda *_: None)
        self.inputs, self.outputs = (
            [v.valueReference for v in description.modelVariables if v.causality == role]
            for role in ("input", "output")
        )
        self.fmu.setupExperiment()
        self.fmu.enterInitializationMode()
        self.fmu.exitInitializationMode()

    def step(self, x: np.ndarray, outputs: slice = slice(None)) -> list[float]:
        self.fmu.setReal(self.inputs, x.tolist())
        self.fmu.doStep(0.0, 0.1)
        return self.fmu.getReal(self.outputs[outputs])

    def slope(self, column: int, outputs: slice = slice(None)) -> list[float]:
        return self.fmu.getDirectionalDerivative(self.outputs[outputs], [column], [1.0])


def accuracy(rows: list[int], folder: Path) -> None:
    print("The largest difference from Python: of values over their range; of derivatives over the steepest,")
    print("each input scaled by its range; and of Python's own derivatives, when it takes one row at a time")
    for count in rows:
        for name, response in RESPONSES.items():
            X, y, T, _ = response.sample(count, seed=0, tests=100)
            model, path = sbo.DictionaryRegressor(n_jobs=1).fit(X, y), folder / f"{name}_{count}.fmu"
            sbo.export(model, path)
            part, spans = Running(path), np.ptp(X, axis=0)
            found = np.array([[part.step(x), *map(part.slope, part.inputs)] for x in T])[:, :, 0]
            gradient, alone = model.gradient(T), np.vstack([model.gradient(x[None]) for x in T])
            steepest = np.abs(gradient * spans).max() or 1
            errors = [np.abs(found[:, 0] - model.predict(T)).max() / np.ptp(y)]
            errors += [np.abs((J - gradient) * spans).max() / steepest for J in (found[:, 1:], alone)]
            print(f"{name:18}{count:6}" + "".join(f"{error:10.0e}" for error in errors), flush=True)


def cpu_seconds(work: Callable[[], object]) -> float:
    """With those of the compiler."""
    before = time.process_time() + sum(os.times()[2:4])
    work()
    return time.process_time() + sum(os.times()[2:4]) - before


def timing(rows: int, inputs: int, outputs: int, folder: Path) -> str:
    X, T = np.random.default_rng(0).random((rows, inputs)), np.random.default_rng(1).uniform(0.2, 0.8, (500, inputs))
    t, wave = np.linspace(1, 3, outputs), X @ np.cos(np.arange(inputs))
    Y = np.sin(np.outer(wave, t)) + np.outer(X[:, 0] * X[:, 1], np.sqrt(t)) + np.exp(-np.outer(X[:, 2], t))
    model, path = sbo.DictionaryRegressor(n_jobs=1).fit(X, Y), folder / f"model_{rows}_{inputs}.fmu"
    export = cpu_seconds(lambda: sbo.export(model, path))
    # All outputs are computed, but only one is fetched: FMPy takes longer to copy a curve than the FMU to compute it.
    part, first = Running(path), slice(1)
    step = cpu_seconds(lambda: [part.step(x, first) for x in T]) / len(T)
    slope = cpu_seconds(lambda: [part.slope(0, first) for _ in T]) / len(T)
    megabytes = path.stat().st_size / 1e6
    return f"{rows:6}{inputs:8}{outputs:8}{export:10.1f}{megabytes:8.2f}{1e6 * step:10.0f}{1e6 * slope:10.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["accuracy", "time"])
    parser.add_argument("--rows", type=int, nargs="+", default=[40, 150])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.measure == "accuracy":
            accuracy(options.rows, Path(folder))
            return
        print("  rows  inputs outputs  export s      MB   step µs  slope µs")
        for size in SIZES:
            print(timing(*size, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
