"""CPU time of the study commands against importing scikit-learn, and what the driver adds to each solver run.

python -m benchmarks.study_commands
"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from sbo.core.description import Description, Output
from sbo.core.runs import Evaluation, Status
from sbo.core.space import Space, Variable
from sbo.evaluation.attempt import attempt_name, run_attempt
from sbo.evaluation.solver.problem import SolverProblem
from sbo.evaluation.store import Store

REPEATS = 7
SBO = [sys.executable, "-c", "from sbo.cli.main import app; app()"]


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(function, *arguments, **options) -> float:
    start = cpu_seconds()
    function(*arguments, **options)
    return cpu_seconds() - start


def write_store(path: Path, rows: int) -> Path:
    """A finished study of 10 variables and 5 outputs."""
    space = Space(tuple(Variable(f"x{i}") for i in range(10)))
    outputs = (Output("f", "minimize"), *(Output(f"g{i}", upper=1.0) for i in range(4)))
    store, random = Store(path, Description(space, outputs)), np.random.default_rng(0)
    study = store.resume(dict)
    store.write(
        [
            Evaluation(
                i, attempt_name(i), design, Status.DONE, {o.name: random.random() for o in outputs}, "", i, i + 1
            )
            for i, design in enumerate(space.decode(random.random((rows, 10))), 1)
        ]
    )
    store.write_state(replace(study, best_ids=[1], stop="budget"))
    store.close()
    return path


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        commands = {"import sklearn": [sys.executable, "-c", "import sklearn"], "sbo --help": [*SBO, "--help"]}
        for rows in (100, 1000, 10_000):
            commands[f"sbo status, {rows:,} rows"] = [*SBO, "status", str(write_store(folder / f"{rows}.db", rows))]
        rounds = [
            [timed(subprocess.run, command, capture_output=True, check=True) for command in commands.values()]
            for _ in range(REPEATS)
        ]
        medians = np.median(rounds, axis=0)
        for name, seconds in zip(commands, medians, strict=True):
            print(f"{name:26} {seconds:.2f} s  {seconds / medians[0]:.2f}")
        problem = SolverProblem(
            variables={"x": {"min": 0, "max": 1}},
            objectives={"y": "minimize"},
            command=["echo", "{{ x }}"],
            outputs={"y": {}},
            base=folder,
        )
        attempts = [timed(run_attempt, problem, {"x": 0.5}, folder / attempt_name(i)) for i in range(REPEATS)]
        print(f"{'one attempt of echo':26} {statistics.median(attempts):.2f} s")


if __name__ == "__main__":
    main()
