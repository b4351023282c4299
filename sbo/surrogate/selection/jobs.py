"""Runs the independent pieces of a fit, on several cores when they are long, and reports on a long fit."""

import sys
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from joblib import Parallel, delayed, parallel_config

Result = TypeVar("Result")

QUIET_SECONDS = 3.0


class Jobs:
    """`subject` names what is being fitted in the lines of progress, which begin after a few seconds."""

    def __init__(self, cores: int, verbose: bool) -> None:
        self.cores, self.verbose, self.subject = cores, verbose, ""
        self.started = self.reported = time.monotonic()

    def run(self, stage: str, jobs: Sequence[Callable[[], Result]]) -> list[Result]:
        results = []
        # One BLAS thread in each process, as in the serial case, keeps the model the same on any number of cores.
        with parallel_config("loky", inner_max_num_threads=1):
            pool = Parallel(self.cores if len(jobs) > 1 else 1, return_as="generator", batch_size=1, max_nbytes=None)
            for result in pool(delayed(job)() for job in jobs):
                results.append(result)
                self._report(f"{stage} {len(results)}/{len(jobs)}")
        return results

    def _report(self, message: str) -> None:
        now = time.monotonic()
        if self.verbose and now - self.started >= QUIET_SECONDS and now - self.reported >= QUIET_SECONDS / 3:
            print(f"Fitting {self.subject}: {message}, {now - self.started:.0f} s", file=sys.stderr, flush=True)
            self.reported = now
