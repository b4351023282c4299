"""CPU time and peak memory of each Python interface, at a usual size and at ten times that, in 10 variables."""

import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from pymoo.optimize import minimize
from threadpoolctl import threadpool_limits

from benchmarks.compare.table import tabulate
from problems.functions import different_powers, moved
from sbo import SBO, DictionaryRegressor

PROBLEM = moved(different_powers, 10, 5, instance=11)
Job = Callable[[], object]


def sample(rows: int) -> tuple[np.ndarray, np.ndarray]:
    X = np.random.default_rng(rows).uniform(PROBLEM.xl, PROBLEM.xu, (rows, PROBLEM.n_var))
    return X, PROBLEM.evaluate(X)


def fit(rows: int, folder: Path) -> Job:
    X, F = sample(rows)
    return lambda: DictionaryRegressor().fit(X, F[:, 0])


def predict(rows: int, folder: Path) -> Job:
    model, X = fit(100, folder)(), sample(rows)[0]
    return lambda: model.predict(X, return_std=True)


def gradient(rows: int, folder: Path) -> Job:
    model, X = fit(100, folder)(), sample(rows)[0]
    return lambda: model.gradient(X)


def ask_and_tell(rows: int, folder: Path) -> Job:
    algorithm = SBO(initial=sample(rows)).setup(PROBLEM, termination=("n_evals", 5), seed=1)

    def step() -> None:
        batch = algorithm.ask()
        algorithm.tell(infills=batch.set(F=PROBLEM.evaluate(batch.get("X"))))

    return step


def whole_run(evaluations: int, folder: Path) -> Job:
    return lambda: minimize(PROBLEM, SBO(), ("n_evals", evaluations), seed=1)


def resume(rows: int, folder: Path) -> Job:
    minimize(PROBLEM, SBO(initial=sample(rows), store=folder / "study.db"), ("n_evals", 1), seed=1)
    return lambda: minimize(PROBLEM, SBO(store=folder / "study.db"), ("n_evals", 2), seed=1)


JOBS = [
    ("`fit`", fit, 100),
    ("`predict` with deviations", predict, 10_000),
    ("`gradient`", gradient, 10_000),
    ("One `ask` and `tell`, by earlier runs", ask_and_tell, 100),
    ("`minimize`, by evaluations", whole_run, 30),
    ("Resume and one more run, by stored runs", resume, 100),
]


def measure(prepare: Callable[[int, Path], Job], size: int) -> str:
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        job = prepare(size, Path(folder))
        start = time.process_time()
        job()
        seconds = time.process_time() - start
    return f"{size:,}: {seconds:.2g} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB"


def main() -> None:
    # A process for each job, since a peak of memory cannot be reset.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        rows = [
            [name, *(pool.submit(measure, prepare, size).result() for size in (usual, 10 * usual))]
            for name, prepare, usual in JOBS
        ]
    print(tabulate(["Interface", "Usual size", "Ten times"], rows))


if __name__ == "__main__":
    main()
