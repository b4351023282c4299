"""`sbo run`: a study file handed to the one loop."""

import math
import os
import signal
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sbo.algorithm.admission import check_admitted
from sbo.core.accuracy import MaxError
from sbo.core.files import PathLike
from sbo.core.runs import Runs
from sbo.core.study import Study
from sbo.core.wording import blame, shell_word
from sbo.evaluation.attempt import Outcome, Simulator, attempt_name
from sbo.evaluation.cases import case_folders, run_design
from sbo.evaluation.cluster import adapted, connect
from sbo.evaluation.ledger import Ledger
from sbo.evaluation.simulators import SimulatorProblem, time_limit_of
from sbo.evaluation.solver.job import stop_attempt
from sbo.study.aiming import Aim
from sbo.study.editing import run_numbers
from sbo.study.places import jobs_of
from sbo.study.present import read_study
from sbo.study.results import ResultsFile
from sbo.study.setup import Setup, load_setup

if TYPE_CHECKING:
    from sbo.algorithm.sweep import Watcher
    from sbo.tables.reader import Tables

MAX_LOCAL_WORKERS = 512


def run_study(
    study: PathLike,
    *,
    budget: int | None = None,
    workers: int | None = None,
    designs: "Tables | None" = None,
    old_runs: str | None = None,
    aim: str | None = None,
    max_error: MaxError = None,
) -> Study:
    """Run or resume a study, as `sbo run` does, and return the `Study` as it then stands.

    Parameters
    ----------
    study : a study file or its folder
    budget, workers : in place of the file's
    designs : a file, a DataFrame or a list of them. These are run, and no others; the file's budget does not apply.
    old_runs : after a change to the solver, "keep" if the old results still hold, or "guide" if they only guide
    aim : "model" for the runs that cut a model's error most, or "optimum"; in place of the file's
    max_error : the model's error to stop at: a share such as "2%", or a dict of shares and amounts by output
    """
    return Launch.of(study, budget, workers, old_runs, designs=designs, aim=Aim(aim, max_error)).run_quietly()


def repeat_runs(
    study: PathLike, ids: int | Iterable[int], *, workers: int | None = None, old_runs: str | None = None
) -> Study:
    """Run these runs' designs again under new numbers, and forget the old runs, as `sbo runs repeat` does."""
    return Launch.of(study, None, workers, old_runs, repeats=run_numbers(ids)).run_quietly()


@dataclass
class Launch:
    """A run whose input has been checked.

    listed  the designs to run in place of a search, as pending runs that are named after their places
    copies  a design as a row of X, and how many copies of it as built to run in place of a search
    notes   remarks on the input, for the user
    """

    setup: Setup
    problem: SimulatorProblem
    earlier: Runs | None
    budget: float
    workers: int
    old_runs: str | None
    listed: Runs | None
    repeats: list[int]
    resume: str
    results: ResultsFile
    notes: list[str] = field(default_factory=list)
    copies: tuple[np.ndarray, int] | None = None

    @classmethod
    def of(
        cls,
        path: PathLike,
        budget: int | None,
        workers: int | None,
        old_runs: str | None,
        designs: "Tables | None" = None,
        repeats: list[int] | None = None,
        aim: Aim | None = None,
        copies: tuple[np.ndarray, int] | None = None,
    ) -> "Launch":
        for name, value in (("budget", budget), ("workers", workers)):
            if value is not None and not (isinstance(value, int | np.integer) and value >= 1):
                raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}")
        if (options := aim.options if aim else "") and designs is not None:
            raise ValueError("--designs runs a table's designs and chooses none; give it without --aim or --max-error")
        setup, listed, resume = load_setup(path, aim=aim), None, Study.resume + options
        problem, (earlier, notes) = setup.problem(), setup.earlier_results(setup.description)
        if designs is not None:
            from sbo.study.planning import read_plan

            listed, remarks = read_plan(designs, setup, problem.description)
            named = [designs] if not isinstance(designs, list | tuple) else designs
            files = [shell_word(os.fspath(one)) if isinstance(one, str | os.PathLike) else "TABLE" for one in named]
            check_admitted(setup.task, listed, listed.log["name"])
            notes, resume = notes + remarks, " --designs ".join([resume, *files])
        elif repeats:
            runs = read_study(path).runs
            runs = runs[runs.rows_of(repeats)]
            check_admitted(setup.task, runs, [f"the design of run {number}" for number in runs.ids])
            resume = f"sbo runs repeat {' '.join(map(str, repeats))}"
        elif copies:
            budget = None
        elif not (setup.description.n_obj or setup.task.accuracy):
            raise ValueError(
                f'{setup.path}: objectives: is missing; add one, such as mass = "minimize", choose runs for a model, '
                "with --aim model, or just run the designs of a table, with --designs"
            )
        elif not (budget := budget or setup.settings.budget):
            raise ValueError(
                f"{setup.path}: budget: is missing; add a line such as budget = 100 at the top of the file"
            )
        results = ResultsFile(path)
        notes += results.keep()
        workers = workers_for(setup, copies[1] if copies else budget or len(repeats or listed or ()), workers)
        limit, repeats = budget or math.inf, repeats or []
        return cls(setup, problem, earlier, limit, workers, old_runs, listed, repeats, resume, results, notes, copies)

    @property
    def searches(self) -> bool:
        return self.listed is None and not self.repeats and not self.copies

    def run(self, watcher: "Watcher") -> None:
        """The store has the outcome."""
        with _interruptible(), _executor(self.setup, self.workers) as executor:
            search = self._learn if self.setup.task.accuracy else self._optimize
            (search if self.searches else self._sweep)(executor, watcher)

    def standing(self, arrays: bool = False) -> Study:
        """Under the study file as the run read it, which may have been edited since."""
        return read_study(self.setup.store, arrays)

    def write_results(self, study: Study) -> tuple[Path, list[str]]:
        return self.results.write(study, inputs_of(self.setup))

    def run_quietly(self) -> Study:
        for note in self.notes:
            warnings.warn(note, stacklevel=3)
        self.run(lambda study, names: None)
        for note in self.write_results(study := self.standing(arrays=True))[1]:
            warnings.warn(note, stacklevel=3)
        return study

    def _optimize(self, executor: Any, watcher: "Watcher") -> None:
        from pymoo.optimize import minimize

        from sbo.algorithm.adapter import SBO
        from sbo.algorithm.conclusion import AllFailedWarning
        from sbo.algorithm.termination import GainTermination

        def callback(algorithm: Any) -> None:
            watcher(algorithm.study, algorithm.ended)

        setup = self.setup
        algorithm = SBO(
            initial=setup.settings.initial if self.earlier is None else self.earlier,
            cheap_constraints=setup.task.cheap,
            store=setup.store,
            workers=self.workers,
            executor=executor,
            old_runs=self.old_runs,
        )
        min_gain = setup.settings.min_gain
        termination = ("n_evals", self.budget) if min_gain is None else GainTermination(min_gain, self.budget)
        # The summary that follows says the same.
        with warnings.catch_warnings(action="ignore", category=AllFailedWarning):
            minimize(self.problem, algorithm, termination, seed=setup.settings.seed, callback=callback)

    def _learn(self, executor: Any, watcher: "Watcher") -> None:
        from sbo.algorithm.learning import Learning

        learning = Learning(self.setup.task, self.problem, *self._records(), self.workers)
        with learning.opened(self.budget):
            learning.ledger.note(resume=self.resume)
            learning.run(executor, watcher)

    def _sweep(self, executor: Any, watcher: "Watcher") -> None:
        from sbo.algorithm.probe import Probe
        from sbo.algorithm.sweep import Sweep

        setup, (ledger, earlier) = self.setup, self._records()
        sweep = (Probe if self.copies else Sweep)(setup.task, self.problem, ledger, earlier, self.workers)
        with sweep.opened(self.budget):
            if self.copies and isinstance(sweep, Probe):
                sweep.take_copies(*self.copies)
            elif self.listed is not None:
                sweep.take_designs(self.listed.X)
            else:
                sweep.take_repeats(self.repeats)
            ledger.note(resume=self.resume)
            sweep.run(executor, watcher)
            ledger.note(budget=setup.settings.budget and max(ledger.study.spent, setup.settings.budget))

    def _records(self) -> tuple[Ledger, Runs | None]:
        from sbo.algorithm.initial import read_initial

        description = self.problem.description
        ledger = Ledger(description, self.setup.store, self.problem, self.old_runs)
        return ledger, None if self.earlier is None else read_initial(self.earlier, description)[1]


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


def dry_run(setup: Setup, problem: Simulator) -> tuple[dict[str, Any], Outcome, Path | None]:
    """Evaluate the present design or the middle of the bounds, as a run would, and store nothing."""
    space, cheap = problem.description.space, setup.task.cheap
    X = space.centre
    if cheap and not cheap.hold(X)[0]:
        from sbo.search.designs import space_filling

        X = space_filling(space, 1, np.random.default_rng(setup.task.seed), cheap)
    design = space.decode(X)[0]
    folder = problem.folder and problem.folder / attempt_name(0)
    time_limit = (each := time_limit_of([problem])) and each * len(problem.description.case_names)
    with _interruptible(), _executor(setup, 1) as executor:
        # Here one call runs all the cases.
        executor = adapted(executor, time_limit)
        try:
            job = (problem, design, folder)
            return design, executor.submit(run_design, *job).result() if executor else run_design(*job), folder
        except KeyboardInterrupt:
            for own in case_folders(problem.description, folder):
                stop_attempt(own)
            raise


@contextmanager
def _executor(setup: Setup, workers: int) -> Iterator[Any]:
    cluster, solver = setup.settings.cluster, setup.settings.solver
    time_limit = solver.timeout if solver else None
    with ExitStack() as stack:
        executor = None
        if cluster:
            with blame(f"{setup.path}: cluster"):
                where = (cluster.address, cluster.queue, workers, cluster.options)
                executor = stack.enter_context(connect(*where, folder=jobs_of(setup.path), time_limit=time_limit))
        yield executor


@contextmanager
def _interruptible() -> Iterator[None]:
    """Treat a polite kill as Ctrl-C."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
