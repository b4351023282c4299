"""SBO as pymoo sees it."""

import copy
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import cloudpickle
import numpy as np
from pymoo.core.algorithm import Algorithm
from pymoo.core.individual import Individual
from pymoo.core.population import Population
from pymoo.core.problem import Problem
from pymoo.core.termination import NoTermination

from sbo.algorithm import options
from sbo.algorithm.budget import budget_of, limit_reached
from sbo.algorithm.cheap import cheap_constraints
from sbo.algorithm.individuals import individual, no_optimum, take_told
from sbo.algorithm.initial import read_initial
from sbo.algorithm.loop import Loop
from sbo.algorithm.rehearsal import rehearse
from sbo.algorithm.result import SBOResult
from sbo.algorithm.table import Table
from sbo.evaluation.ledger import Ledger
from sbo.evaluation.problem import simulator_of, takes_dicts, with_log_scale
from sbo.evaluation.record import Evaluation, Stop, Study
from sbo.evaluation.scheduler import Finished, Scheduler, run_here
from sbo.evaluation.store import StoreError
from sbo.search.task import Task

# What a copy shares with its original: the user's live objects, and inputs that never change.
SHARED = ("executor", "callback", "cheap_constraints", "initial")
# What may hold lambdas, which plain pickle refuses. GA() does.
CLOSURES = ("inner", "surrogate", "cheap_constraints", "_loop")
ALREADY_ENDED = (
    "this SBO has already ended, and minimize ignores a new problem, termination or seed for it; "
    "to go on from its result, use SBO(initial=result)"
)


class _NoBudget(NoTermination):
    """In place of pymoo's default of 100,000 evaluations. Enough for ask and tell, where the user decides."""


class SBO(Algorithm):
    """Surrogate-based optimization of a problem whose evaluations are expensive.

    Parameters
    ----------
    batch_size : int
        The number of designs proposed together, in each iteration.
    initial : int, designs or earlier results
        The size of the initial design; or designs to evaluate first; or results that are used but neither run again
        nor counted: a Result, an evaluated Population, a DataFrame or a tuple (X, F, G, H).
    surrogate : scikit-learn regressor
        In place of the default dictionary.
    inner : pymoo algorithm
        Searches the surrogates, in place of the default.
    cheap_constraints : function, LinearConstraint, NonlinearConstraint, or a list of these
        No evaluated design violates them. A function takes one design and returns values that must be ≤ 0.
    log_scale : names or positions of variables
        Those to be searched on a log scale.
    store : path
        An SQLite file that records every evaluation. The same call resumes from it.
    workers : int
        The number of evaluations to run at once; in local processes unless there is an `executor`.
    executor : concurrent.futures.Executor or Dask client
        Runs the evaluations. It is left open.
    **kwargs
        pymoo's own: termination, seed, callback, verbose, save_history and the like.
    """

    termination: Any
    display: Any
    history: Any
    n_iter: Any
    problem: Any
    opt: Any
    archive: Any
    verbose: bool

    def __init__(
        self,
        batch_size: int = 1,
        initial: Any = None,
        surrogate: Any = None,
        inner: Algorithm | None = None,
        cheap_constraints: Any = None,
        store: str | os.PathLike[str] | None = None,
        workers: int | None = None,
        executor: Any = None,
        log_scale: Iterable[str | int] | None = None,
        **kwargs: Any,
    ) -> None:
        options.check_names(kwargs, options.OWN + options.PYMOO)
        super().__init__(**{"output": Table(), "return_least_infeasible": True, **kwargs})
        self.batch_size, self.initial, self.surrogate, self.inner = batch_size, initial, surrogate, inner
        self.cheap_constraints, self.log_scale = cheap_constraints, log_scale
        self.store, self.workers, self.executor = store, workers, executor
        options.check_values(self)
        self._scheduler: Scheduler | None = None
        self._in_callback = self._has_run = False

    @property
    def study(self) -> Study:
        """Every evaluation so far, pending ones included."""
        return self._loop.ledger.study

    def setup(self, problem: Problem, verbose: bool | None = None, progress: bool = False, **kwargs: Any) -> "SBO":
        options.check_names(kwargs, (*options.OWN, *options.PYMOO, "pf"))
        # pymoo would take None for a callback and then call it.
        kwargs = {name: value for name, value in kwargs.items() if value is not None or name not in options.PYMOO}
        kwargs.setdefault("termination", self.termination or _NoBudget())
        options.check_termination(kwargs["termination"])
        self.close()
        self.verbose = self.verbose if verbose is None else verbose
        try:
            super().setup(problem, self.verbose, progress, **kwargs)
        except BaseException:
            self.close()
            self.problem = None
            raise
        return self

    def _setup(self, problem: Problem, **kwargs: Any) -> None:
        options.check_values(self)
        self._workers = options.worker_count(self.workers, self.executor)
        keywords = {"algorithm": self} if problem.requires_kwargs else {}
        self._simulator = simulator_of(problem, self.evaluator, **keywords)
        space = with_log_scale(self._simulator.description.space, self.log_scale)
        description = replace(self._simulator.description, space=space)
        if description.n_obj < 1:
            raise ValueError("the problem has no objective; give it n_obj of at least 1")
        start = read_initial(self.initial, description)
        seed = self.seed if isinstance(self.seed, int | np.integer) else self.random_state.integers(2**31)
        cheap = cheap_constraints(self.cheap_constraints, space, takes_dicts(problem))
        task = Task(space, int(seed), cheap, start.size, self.surrogate, self.inner, description.retries)
        rehearse(task, description.n_obj)
        ledger = Ledger(description, self.store, self._simulator.folder)
        self._loop = Loop(task, ledger, start, budget_of(self.termination))
        self._has_run = False
        self._initialize()
        ledger.open()
        self._resume(set())
        # The iterations that a store already holds count, so that the same call ends where it would have.
        self.n_iter = self.study.spent // self.batch_size
        if self.n_iter:
            self._update_termination()
        self.n_iter += 1
        self._end_iteration([])

    def _resume(self, handed_out: set[str]) -> None:
        self._loop.resume(self._simulator, self.seed is None, handed_out)
        self._loop.ledger.note(workers=self._workers or 1)
        self._individuals = {e.id: self._individual(e) for e in self.study.evaluations if e.state != "pending"}
        self._set_optimum()

    def has_next(self) -> bool:
        if isinstance(self.termination, _NoBudget):
            self.close()
            raise ValueError('SBO needs a termination, such as minimize(problem, SBO(), ("n_evals", 100))')
        return bool(super().has_next())

    def run(self) -> SBOResult:
        if self._has_run and self.termination.has_terminated():
            warnings.warn(ALREADY_ENDED, RuntimeWarning, stacklevel=2)
        with self._guarded():
            while self.has_next():
                self.next()
        self._has_run = True
        return self.result()

    def next(self) -> None:
        """Propose designs, evaluate them and take the results."""
        with self._guarded():
            if self._workers is None:
                finished = self._enter(run_here(self._simulator, self._loop.ledger, self._hand_out(self.batch_size)))
            else:
                finished = self._next_in_parallel(self._workers)
            self._end_iteration(finished)

    def _next_in_parallel(self, workers: int) -> list[Individual]:
        if self._scheduler is None:
            self._scheduler = Scheduler(self._simulator, self._loop.ledger, workers, self.executor)
        scheduler, needed = self._scheduler, min(self.batch_size, workers)
        places = workers + (scheduler.spares(self._loop.proposal_seconds) if self.batch_size == 1 else 0)
        while (free := places - len(scheduler.running)) >= needed:
            # Workers that came free together share one fit.
            if not (batch := self._hand_out(max(1, free // self.batch_size) * self.batch_size)):
                break
            for evaluation in batch:
                scheduler.submit(evaluation)
        finished = self._enter(scheduler.collect(wait=True))
        while needed > 1 and workers - len(scheduler.running) < needed:
            finished += self._enter(scheduler.collect(wait=True))
        return finished

    def infill(self) -> Population:
        """Ask: the next batch, which is short or empty once the budget or the space is all handed out."""
        if self.problem is not None and self.termination.has_terminated():
            return Population.empty()
        self._reopen()
        batch = _population(map(self._individual, self._hand_out(self.batch_size)))
        batch.set(n_gen=self.n_iter, n_iter=self.n_iter)
        if not len(batch):
            self._end_iteration([])
        return batch

    def advance(self, infills: Any = None, **kwargs: Any) -> Any:
        """Tell: take evaluated individuals, in any order and grouping."""
        options.check_names(kwargs, ["infills"])
        if infills is None:
            raise ValueError("tell needs the evaluated individuals: tell(infills=population)")
        self._reopen()
        told = [infills] if isinstance(infills, Individual) else infills
        self._end_iteration(self._enter((e, one.data) for one in told if (e := take_told(self._loop.ledger, one))))
        return self.result() if self.termination.has_terminated() else self.opt

    def result(self) -> SBOResult:
        if len(self.pop) < len(self._individuals):
            self._set_optimum()
        stand_in = self.opt
        self.opt = stand_in if self.study.best_ids else None
        result = super().result()
        self.opt, result.algorithm = stand_in, self
        return SBOResult(result, replace(self.study, evaluations=list(self.study.evaluations)), self.surrogate)

    def close(self) -> None:
        """Stop running evaluations and release the store. A run that reaches its termination does so itself."""
        try:
            self._stop_workers()
        finally:
            if hasattr(self, "_loop"):
                self._loop.ledger.close()

    def _stop_workers(self) -> None:
        scheduler, self._scheduler = self._scheduler, None
        if scheduler is not None:
            self._enter(scheduler.close())

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """Whatever breaks a run, no solver is left running, and what was running is handed out again."""
        try:
            if self.problem is None or not self.termination.has_terminated():
                self._reopen()
            yield
        except BaseException as error:
            if self.problem is not None:
                self._abandon(error)
            raise

    def _abandon(self, error: Any) -> None:
        try:
            self._stop_workers()
            if isinstance(error, KeyboardInterrupt) and self.study.running:
                with suppress(StoreError):
                    self._loop.update_best()
                    self._loop.conclude("interrupted")
        finally:
            self.close()
            self._loop.backlog = self._loop.ledger.pending
        # `minimize` works on a copy, so without a store the exception is the only way to the results.
        if self.store is None and self.study.spent and not hasattr(error, "study"):
            error.study = self.study
            error.add_note(f"The {self.study.spent} evaluations so far are kept: go on with SBO(initial=error.study).")

    def _reopen(self) -> None:
        if self.problem is None:
            raise ValueError("call setup(problem) first")
        self._loop.budget = budget_of(self.termination)
        handed_out = self._loop.in_flight
        if self._loop.ledger.open():
            self._resume(handed_out)
        elif self.study.stop and not self.termination.has_terminated():
            self._loop.ledger.note(stop="", message="")

    def _hand_out(self, count: int) -> list[Evaluation]:
        return [] if self.termination.has_terminated() else self._loop.hand_out(count)

    def _individual(self, evaluation: Evaluation) -> Individual:
        return individual(self.problem, self.study.description, evaluation)

    def _enter(self, finished: Iterable[Finished]) -> list[Individual]:
        entered = []
        for evaluation, extras in finished:
            self._loop.enter(evaluation)
            one = self._individuals[evaluation.id] = self._individual(evaluation)
            one.data = {"n_gen": self.n_iter, "n_iter": self.n_iter, **extras, **one.data}
            entered.append(one)
        return entered

    def _set_optimum(self) -> None:
        self._loop.update_best()
        self.pop = _population(self._individuals[number] for number in sorted(self._individuals))
        best = _population(self._individuals[number] for number in self.study.best_ids)
        self.opt = best if len(best) else no_optimum(self.problem)
        self.evaluator.n_eval = self.study.spent

    def _end_iteration(self, finished: list[Individual]) -> None:
        """pymoo's bookkeeping after a step, and the decision to stop."""
        if finished:
            self._report(finished)
        stop = self._loop.reason_to_stop()
        if not stop and (self.termination.has_terminated() or self.termination.force_termination):
            stop = "termination"
        if stop:
            if self._scheduler is not None:
                # Simulations under way are paid for, so they are awaited.
                self._scheduler.recall()
                while self._scheduler.running:
                    self._report(self._enter(self._scheduler.collect(wait=True)))
            if stop != "failing" or self._loop.reason_to_stop():
                self._finish(stop)

    def _report(self, finished: list[Individual]) -> None:
        self.off, self.is_initialized = _population(finished), True
        self._set_optimum()
        if not self.termination.has_terminated():
            self._update_termination()
        if self.archive is not None:
            self.archive = self.archive.add(_population(one for one in finished if not one.get("failure")))
        self.display(self)
        if self.save_history:
            self.history.append(self._snapshot())
        self._in_callback = True
        try:
            self.callback(self)
        finally:
            self._in_callback = False
            self.n_iter += 1

    def _update_termination(self) -> None:
        if self.study.best_ids:
            self.termination.update(self)
        elif limit_reached(self.termination, self):
            self.termination.perc = 1.0

    def _finish(self, stop: Stop) -> None:
        self.termination.perc = 1.0
        repeated = bool(self.study.stop)
        self._loop.conclude(stop)
        self.close()
        self.finalize()
        if self.verbose and not repeated:
            print(self.study.message)
        if self.study.stop == "failing" and not repeated:
            warnings.warn(self.study.message, RuntimeWarning, stacklevel=2)

    def _snapshot(self) -> "SBO":
        """An entry of `history`. Individuals never change, so unlike pymoo's deep copy it shares them."""
        twin = object.__new__(type(self))
        twin.__dict__ = dict(vars(self), history=None, callback=None, display=None, _scheduler=None, _individuals={})
        twin.evaluator, twin.termination = copy.copy(self.evaluator), copy.deepcopy(self.termination)
        twin.data = copy.deepcopy(self.data)
        twin._loop = self._loop.frozen()
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> "SBO":
        """`minimize` copies its algorithm. The copy takes over the store, which only one of them can hold."""
        memo.update({id(getattr(self, name)): getattr(self, name) for name in SHARED})
        if self.problem is not None:
            memo[id(self.problem)] = self.problem
            if not self._in_callback and self._scheduler is None:
                self.close()
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__dict__ = copy.deepcopy(self._state(), memo)
        return twin

    def __getstate__(self) -> dict[str, Any]:
        state = {**self._state(), "executor": None}
        closures = {key: state.pop(key) for key in CLOSURES if key in state}
        return {**state, "_closures": cloudpickle.dumps(closures)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        closures = cloudpickle.loads(state.pop("_closures"))
        self.__dict__ = state | closures

    def _state(self) -> dict[str, Any]:
        # A checkpoint that is made in a callback belongs to an iteration that is over.
        state: dict[str, Any] = {**vars(self), "_scheduler": None, "_in_callback": False}
        if self._in_callback:
            state["n_iter"] += 1
        if self._scheduler is not None:
            state["_loop"] = copy.copy(self._loop)
            state["_loop"].backlog = self._loop.ledger.pending
        return state


def _population(individuals: Iterable[Individual]) -> Population:
    return np.fromiter(individuals, object).view(Population)
