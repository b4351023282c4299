"""`sbo run`: a study file handed to the one loop."""

import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from sbo.cli.places import results_of
from sbo.cli.progress import progress
from sbo.cli.study import Study
from sbo.evaluation.attempt import Outcome, attempt_name, run_attempt
from sbo.evaluation.cluster import connect
from sbo.evaluation.mistakes import blame
from sbo.evaluation.problem import SimulatorProblem

MAX_LOCAL_WORKERS = 512


def inputs_of(study: Study) -> list[Path]:
    """The files that a run's results must not replace."""
    start_from = study.settings.start_from
    return [study.path, study.store, *([study.path.parent / start_from] if start_from else [])]


def optimize(study: Study, problem: SimulatorProblem, budget: int, workers: int, quiet: bool) -> None:
    """Run until the budget is spent. The store has the outcome."""
    from pymoo.optimize import minimize

    from sbo.algorithm import SBO

    workers = min(workers, budget)
    if workers > MAX_LOCAL_WORKERS and not study.settings.cluster:
        raise ValueError(f"{study.path}: workers: more than {MAX_LOCAL_WORKERS} need a [cluster]")
    initial = _earlier_results(study) if study.settings.start_from else study.settings.initial
    if not quiet:
        # The first result may be hours away.
        verb = "Resuming" if study.store.exists() else "Starting"
        print(f"{verb} {study.name}: {budget} evaluations in all, {workers} at a time", file=sys.stderr, flush=True)
    with _interruptible(), _executor(study, workers) as executor, progress(study.store, quiet) as callback:
        algorithm = SBO(
            initial=initial, cheap_constraints=study.task.cheap, store=study.store, workers=workers, executor=executor
        )
        # The summary that follows says the same.
        warnings.filterwarnings("ignore", r"All \d+ evaluations failed", RuntimeWarning)
        minimize(problem, algorithm, ("n_evals", budget), seed=study.settings.seed, callback=callback)


def dry_run(study: Study, problem: SimulatorProblem) -> tuple[dict[str, Any], Outcome, Path | None]:
    """Evaluate one design near the middle of the bounds, as a run would, and store nothing."""
    if study.settings.start_from:
        _earlier_results(study)
    space, cheap = problem.description.space, study.task.cheap
    X = space.from_unit(np.full((1, len(space.free)), 0.5))
    if cheap and not cheap.hold(X)[0]:
        from sbo.search.designs import space_filling

        X = space_filling(space, 1, np.random.default_rng(study.task.seed), cheap)
    design = space.decode(X)[0]
    folder = problem.folder and problem.folder / attempt_name(0)
    with _interruptible(), _executor(study, 1) as executor:
        try:
            job = (problem, design, folder)
            return design, executor.submit(run_attempt, *job).result() if executor else run_attempt(*job), folder
        except KeyboardInterrupt:
            if folder:
                problem.stop(folder)
            raise


def _earlier_results(study: Study) -> Any:
    from sbo.tables.runs import read_runs

    path, outputs = study.path.parent / (study.settings.start_from or ""), study.description.output_names
    with blame(f"{study.path}: start_from"):
        if not path.is_file():
            raise ValueError(f"there is no file {path}; paths start from the study's folder")
        if results_of(study.path).exists() and path.samefile(results_of(study.path)):
            raise ValueError(f"each run rewrites {path.name}; start from a copy under another name")
        runs = read_runs(path, study.space, outputs, study.units)
    for note in runs.notes:
        print(f"note: {note}", file=sys.stderr)
    return runs


@contextmanager
def _executor(study: Study, workers: int) -> Iterator[Any]:
    cluster = study.settings.cluster
    with ExitStack() as stack:
        executor = None
        if cluster:
            with blame(f"{study.path}: cluster"):
                executor = stack.enter_context(connect(cluster.address, cluster.queue, workers, cluster.options))
        yield executor


@contextmanager
def _interruptible() -> Iterator[None]:
    """Treat a polite kill as Ctrl-C."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
