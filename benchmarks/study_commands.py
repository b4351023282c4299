"""CPU time of the study commands against importing scikit-learn, and what the driver adds to each solver run.

python -m benchmarks.study_commands
"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from sbo.core.runs import Evaluation, Status
from sbo.evaluation.attempt import attempt_name, run_attempt
from sbo.evaluation.ledger import Ledger
from sbo.evaluation.solver.problem import SolverProblem
from sbo.evaluation.store import read_store
from sbo.search.best import best_ids
from sbo.search.task import Task
from sbo.study.results import write_results
from sbo.study.setup import load_setup

REPEATS = 7
OUTPUTS = ("f", "g0", "g1", "g2", "g3")
SBO = [sys.executable, "-c", "from sbo.cli.main import app; app()"]


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(function, *arguments, **options) -> float:
    start = cpu_seconds()
    function(*arguments, **options)
    return cpu_seconds() - start


def write_study(folder: Path, rows: int) -> Path:
    """A finished study of 10 variables and 5 outputs, with the folder of each run."""
    folder.mkdir()
    variables = "".join(f"variables.x{i} = {{ min = 0, max = 1 }}\n" for i in range(10))
    limits = "".join(f'constraints.g{i} = "<= 1"\n' for i in range(4))
    outputs = "".join(f'outputs.{name}.pattern = "{name}"\n' for name in OUTPUTS)
    text = f'{variables}objectives.f = "minimize"\n{limits}[solver]\ncommand = ["echo"]\n{outputs}'
    (folder / "study.toml").write_text(text)
    problem, random = load_setup(folder).solver(), np.random.default_rng(0)
    ledger = Ledger(problem.description, folder / "study.db", problem)
    runs = [
        Evaluation(
            i, attempt_name(i), design, Status.DONE, dict(zip(OUTPUTS, random.random(5), strict=True)), "", i, i + 1
        )
        for i, design in enumerate(problem.description.space.decode(random.random((rows, 10))), 1)
    ]
    for run in runs:
        (own := folder / "study-runs" / run.name).mkdir(parents=True)
        (own / "stdout.txt").write_text("".join(f"{name} {value}\n" for name, value in run.values.items()))
    ledger.open()
    ledger.amend(runs)
    ledger.note(best_ids=best_ids(Task(), ledger.runs), stop="budget")
    write_results(ledger.study, folder / "study-results.csv", [])
    ledger.close()
    return folder


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        commands = {"import sklearn": [sys.executable, "-c", "import sklearn"], "sbo --help": [*SBO, "--help"]}
        for rows in (100, 10_000):
            study = write_study(folder / str(rows), rows)
            best = str(read_store(study / "study.db").best_ids[0])
            for words in (["status"], ["runs", "forget", best], ["runs", "restore", best], ["runs", "reread"]):
                commands[f"sbo {' '.join(words[:2])}, {rows:,} runs"] = [*SBO, *words, str(study)]
        rounds = [
            [timed(subprocess.run, command, capture_output=True, check=True) for command in commands.values()]
            for _ in range(REPEATS)
        ]
        medians = np.median(rounds, axis=0)
        for name, seconds in zip(commands, medians, strict=True):
            print(f"{name:32} {seconds:.2f} s  {seconds / medians[0]:.2f}")
        problem = SolverProblem(
            variables={"x": {"min": 0, "max": 1}},
            objectives={"y": "minimize"},
            command=["echo", "{{ x }}"],
            outputs={"y": {}},
            base=folder,
        )
        attempts = [timed(run_attempt, problem, {"x": 0.5}, folder / attempt_name(i)) for i in range(REPEATS)]
        print(f"{'one attempt of echo':32} {statistics.median(attempts):.2f} s")


if __name__ == "__main__":
    main()
