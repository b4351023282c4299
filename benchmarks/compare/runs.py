"""Make one run, and keep it as FOLDER/CASE/OPTIMIZER/SEED.json."""

import json
import time
import warnings
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from benchmarks.compare.roster import Optimizer
from problems.catalog import CASES
from problems.trial import Trial


@dataclass(frozen=True)
class Run:
    """curve  the gap of the best design so far, after each evaluation of the budget
    gap    the end of the curve or, under noise, the true gap of the reported design
    spent  the evaluations made, which are fewer than the budget if the optimizer stopped by itself
    cpu    seconds, the problem's included
    error  what ended the run, if it crashed; it is scored on what it had found by then
    """

    curve: list[float]
    gap: float
    spent: int
    cpu: float
    error: str | None


def make_run(optimizer: Optimizer, trial: Trial, seed: int) -> Run:
    function, budget = optimizer.load(), trial.case.budget
    reported = error = None
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        try:
            reported = function(trial, seed)
        # A panic in egobox's Rust code is no `Exception`.
        except BaseException as exception:
            if not trial.Y or isinstance(exception, KeyboardInterrupt):
                raise
            error = repr(exception)
    cpu = time.process_time() - start
    # Some peers finish their generation past the budget; those evaluations earn nothing.
    curve = trial.gaps(optimizer.tolerance)[:budget]
    gap = trial.gap_of(reported, optimizer.tolerance) if trial.case.noise else float(curve[-1])
    return Run(np.pad(curve, (0, budget - len(curve)), mode="edge").tolist(), gap, len(curve), cpu, error)


def path_of(folder: Path, case: str, optimizer: str, seed: int) -> Path:
    return folder / case / optimizer / f"{seed}.json"


def save(run: Run, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(asdict(run)))


def load(folder: Path, cases: list[str]) -> dict[str, dict[str, list[Run]]]:
    """The stored runs, by case and then by optimizer."""
    runs: dict[str, dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for case in cases:
        for path in sorted(folder.glob(f"{case}/*/*.json")):
            run = Run(**json.loads(path.read_text()))
            if len(run.curve) != CASES[case].budget:
                raise ValueError(f"{path} was made with another budget than {CASES[case].budget}; delete it")
            runs[case][path.parent.name].append(run)
    return runs


def median_curve(runs: list[Run]) -> np.ndarray:
    return np.median([run.curve for run in runs], axis=0)


def median_gap(runs: list[Run]) -> float:
    return float(np.median([run.gap for run in runs]))


def evaluations_to(curve: np.ndarray, gap: float) -> float:
    """The evaluations after which the curve is at `gap` or below; infinite if it never is."""
    return 1.0 + np.argmax(curve <= gap) if curve[-1] <= gap else np.inf
