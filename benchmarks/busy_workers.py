"""The share of the time that workers spend in jobs, from the call of `minimize` to its return."""

import argparse
import heapq
import tempfile
import time
import zlib
from pathlib import Path

import psutil
from pymoo.core.problem import ElementwiseProblem
from pymoo.optimize import minimize
from pymoo.problems import get_problem

from sbo import SBO


class Slow(ElementwiseProblem):
    """Another problem's values, after a sleep of 2 to 10 seconds that is drawn from the design's bytes."""

    def __init__(self, inner):
        sizes = {name: getattr(inner, name) for name in ("n_var", "n_obj", "n_ieq_constr", "n_eq_constr", "xl", "xu")}
        super().__init__(**sizes)
        self.inner = inner

    def _evaluate(self, x, out, *args, **kwargs):
        out["slept"] = 2 + 8 * zlib.crc32(x.tobytes()) / 2**32
        time.sleep(out["slept"])
        out.update(self.inner.evaluate(x, return_as_dictionary=True))


def shortest_span(durations, workers):
    """How long the same jobs take in the same order if each starts the instant that a worker is free."""
    free_at = [0.0] * workers
    for duration in durations:
        heapq.heapreplace(free_at, free_at[0] + duration)
    return max(free_at)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problem", default="g9", help="a name for pymoo's get_problem")
    parser.add_argument("--workers", type=int, default=8)
    parser.add_argument("--jobs", type=int, default=120)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    problem, workers = Slow(get_problem(arguments.problem)), arguments.workers
    with tempfile.TemporaryDirectory() as folder:
        algorithm = SBO(workers=workers, store=Path(folder) / "study.db")
        start, cpu = time.perf_counter(), time.process_time()
        result = minimize(problem, algorithm, ("n_evals", arguments.jobs), seed=arguments.seed)
        span, cpu = time.perf_counter() - start, time.process_time() - cpu
    slept = result.pop.get("slept")
    print(f"busy                      {slept.sum() / workers / span:.1%} of {span:.1f} s")
    print(f"with no overhead at all   {slept.sum() / workers / shortest_span(slept, workers):.1%}")
    print(f"the driver's CPU time     {cpu:.1f} s")
    print(f"load                      {psutil.getloadavg()[0]:.1f} on {psutil.cpu_count()} cores")


if __name__ == "__main__":
    main()
