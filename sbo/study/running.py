"""`sbo run`: a study file handed to the one loop."""

import signal
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from sbo.core.runs import Runs
from sbo.core.wording import blame
from sbo.evaluation.attempt import Outcome, attempt_name
from sbo.evaluation.cases import case_folders, run_design
from sbo.evaluation.cluster import connect
from sbo.evaluation.simulators import SimulatorProblem
from sbo.evaluation.solver.job import stop_attempt
from sbo.study.places import results_of
from sbo.study.setup import Setup

MAX_LOCAL_WORKERS = 512


def inputs_of(setup: Setup) -> list[Path]:
    """The files that a run's results must not replace."""
    start_from = setup.settings.start_from
    return [setup.path, setup.store, *([setup.path.parent / start_from] if start_from else [])]


def workers_for(setup: Setup, budget: int, workers: int | None) -> int:
    cases = len(setup.description.case_names)
    workers = min(workers or setup.settings.workers or min(cases, MAX_LOCAL_WORKERS), budget * cases)
    if workers > MAX_LOCAL_WORKERS and not setup.settings.cluster:
        raise ValueError(f"{setup.path}: workers: more than {MAX_LOCAL_WORKERS} need a [cluster]")
    return workers


def optimize(
    setup: Setup,
    problem: SimulatorProblem,
    earlier: Runs | None,
    budget: int,
    workers: int,
    callback: Callable[[Any], None],
) -> None:
    """Run until the budget is spent. The store has the outcome."""
    from pymoo.optimize import minimize

    from sbo.algorithm import SBO
    from sbo.algorithm.conclusion import AllFailedWarning

    initial = setup.settings.initial if earlier is None else earlier
    with _interruptible(), _executor(setup, workers) as executor:
        algorithm = SBO(
            initial=initial, cheap_constraints=setup.task.cheap, store=setup.store, workers=workers, executor=executor
        )
        # The summary that follows says the same.
        warnings.simplefilter("ignore", AllFailedWarning)
        minimize(problem, algorithm, ("n_evals", budget), seed=setup.settings.seed, callback=callback)


def dry_run(setup: Setup, problem: SimulatorProblem) -> tuple[dict[str, Any], Outcome, Path | None]:
    """Evaluate the present design or the middle of the bounds, as a run would, and store nothing."""
    space, cheap = problem.description.space, setup.task.cheap
    X = space.centre
    if cheap and not cheap.hold(X)[0]:
        from sbo.search.designs import space_filling

        X = space_filling(space, 1, np.random.default_rng(setup.task.seed), cheap)
    design = space.decode(X)[0]
    folder = problem.folder and problem.folder / attempt_name(0)
    with _interruptible(), _executor(setup, 1) as executor:
        try:
            job = (problem, design, folder)
            return design, executor.submit(run_design, *job).result() if executor else run_design(*job), folder
        except KeyboardInterrupt:
            for own in case_folders(problem.description, folder):
                stop_attempt(own)
            raise


def earlier_results(setup: Setup) -> tuple[Runs | None, list[str]]:
    """The table that `start_from` names, and the remarks on it."""
    if not setup.settings.start_from:
        return None, []
    from sbo.tables.runs import read_runs

    path = setup.path.parent / setup.settings.start_from
    with blame(f"{setup.path}: start_from"):
        if not path.is_file():
            raise ValueError(f"there is no file {path}; paths start from the study's folder")
        if results_of(setup.path).exists() and path.samefile(results_of(setup.path)):
            raise ValueError(f"each run rewrites {path.name}; start from a copy under another name")
        return read_runs(path, setup.description)


@contextmanager
def _executor(setup: Setup, workers: int) -> Iterator[Any]:
    cluster = setup.settings.cluster
    with ExitStack() as stack:
        executor = None
        if cluster:
            with blame(f"{setup.path}: cluster"):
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
