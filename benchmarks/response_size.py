"""How a proposal's time, the memory and the store grow with the number of response values.

Each line is a fresh process that runs 50 evaluations in 10 variables. The time is the mean CPU time of a step after the
initial design, without the simulation, and the ratio is to the same problem with its goal as one plain number.
"""

import resource
import tempfile
import time
from pathlib import Path

import loky
import numpy as np
from pymoo.optimize import minimize
from pymoo.problems.functional import FunctionalProblem

from sbo import SBO, ResponseProblem

BUDGET, VARIABLES = 50, 10


def field(x: np.ndarray, size: int) -> np.ndarray:
    s = np.linspace(0, 1, size)
    depth = np.interp(s, np.linspace(0, 1, len(x)), x)
    return (1.2 - s) * (1 + 0.3 * np.sin(9 * s + x.mean())) / depth**2 + x.mean()


def measure(goal: str, size: int, through_responses: bool) -> tuple[float, float, float]:
    """Seconds a step, the peak memory and the store's size in MB."""
    target, stamps, simulating = field(np.linspace(1.4, 0.7, VARIABLES), size), [], [0.0]

    def reduced(values: np.ndarray) -> np.ndarray:
        return values.max(axis=-1) if goal == "largest" else np.square(values - target).mean(axis=-1)

    def simulate(x: np.ndarray) -> dict[str, np.ndarray]:
        began, values = time.process_time(), field(x, size)
        simulating[0] += time.process_time() - began
        return {"field": values}

    problem = FunctionalProblem(VARIABLES, lambda x: reduced(simulate(x)["field"]), xl=0.5, xu=2)
    if through_responses:
        problem = ResponseProblem(simulate, lambda X, r: {"F": reduced(r["field"])}, xl=0.5, xu=2, n_var=VARIABLES)
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "study.db")
        algorithm = SBO(store=store, callback=lambda _: stamps.append(time.process_time() - simulating[0]))
        minimize(problem, algorithm, ("n_evals", BUDGET), seed=1)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
        return float(np.diff(stamps)[VARIABLES + 1 :].mean()), peak, store.stat().st_size / 1e6


def fresh(*arguments: object) -> tuple[float, float, float]:
    with loky.ProcessPoolExecutor(1, env={"OMP_NUM_THREADS": "1"}) as process:
        return process.submit(measure, *arguments).result()


if __name__ == "__main__":
    for goal in ("misfit", "largest"):
        plain = fresh(goal, 10_000, False)[0]
        for size in (100, 10_000, 100_000):
            seconds, memory, store = fresh(goal, size, True)
            print(
                f"{goal:8} {size:8,}  {seconds:.3f} s  {seconds / plain:4.1f} x  {memory:4.0f} MB  store {store:.1f} MB"
            )
