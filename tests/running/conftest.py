"""A study whose jobs leave a trace on disk, so that real kills can be checked against what really ran."""

import math
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from pymoo.core.problem import ElementwiseProblem

SCRIPT = """
import math, os, signal, subprocess, sys, time
from pathlib import Path
from pymoo.core.problem import ElementwiseProblem
from pymoo.optimize import minimize
from sbo import SBO

class Traced(ElementwiseProblem):
    fingerprint = "traced"

    def _evaluate(self, x, out, *args, **kwargs):
        with open("calls", "a") as file:
            print(repr(float(x[0])), file=file)
        {job}
        out["F"] = sum(math.hypot(0.3, 3 * (value - 0.3)) for value in x)

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    {before}
    minimize(Traced(n_var=2, xl=0, xu=1), SBO(store="s.db", {options}), ("n_evals", {budget}), seed=1)
"""


def _make_traced(folder, job=None, **bounds):
    # Defined here so that it travels to workers by value: they cannot import the tests.
    class Traced(ElementwiseProblem):
        fingerprint = "traced"

        def _evaluate(self, x, out, *args, **kwargs):
            with (folder / "calls").open("a") as file:
                print(repr(float(x[0])), file=file)
            if job:
                job(x)
            out["F"] = sum(math.hypot(0.3, 3 * (value - 0.3)) for value in x)

    return Traced(**{"n_var": 2, "xl": 0, "xu": 1, **bounds})


@pytest.fixture
def traced(tmp_path):
    """Makes the script's problem in this process. `job` runs inside each evaluation."""
    return lambda job=None, **bounds: _make_traced(tmp_path, job, **bounds)


@pytest.fixture
def calls(tmp_path):
    """The first variable of each evaluation that was started."""
    path = tmp_path / "calls"
    return lambda: [float(line) for line in path.read_text().split()] if path.exists() else []


@pytest.fixture
def driver(tmp_path):
    """Starts the script as the leader of a process group, which is killed afterwards."""
    started = []

    def start(budget, options="", job="pass", before="pass"):
        (tmp_path / "drive.py").write_text(SCRIPT.format(budget=budget, options=options, job=job, before=before))
        environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
        with (tmp_path / "stderr").open("w") as errors:
            command = [sys.executable, "drive.py"]
            started.append(psutil.Popen(command, cwd=tmp_path, env=environment, stderr=errors, start_new_session=True))
        return started[-1]

    if os.name != "posix":
        pytest.skip("needs process groups and signals")
    yield start
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture
def until():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, "the awaited state never came"
            time.sleep(0.05)

    return wait


@pytest.fixture
def gone():
    def check(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return check
