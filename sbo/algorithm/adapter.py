"""SBO as pymoo sees it."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pymoo.core.algorithm import Algorithm
from pymoo.core.population import Population
from pymoo.core.problem import Problem
from pymoo.core.repair import Repair
from pymoo.core.termination import NoTermination

from sbo.algorithm import options
from sbo.algorithm.budget import budget_of, check_parts, update_termination
from sbo.algorithm.conclusion import AllFailedWarning
from sbo.algorithm.copying import Copying
from sbo.algorithm.individuals import Individuals
from sbo.algorithm.loop import Loop
from sbo.algorithm.output import ProgressTable
from sbo.algorithm.result import SBOResult
from sbo.algorithm.told import take_told
from sbo.core.study import Stop, Study
from sbo.evaluation.scheduler import Finished

ALREADY_ENDED = (
    "this SBO has already ended, and minimize ignores a new problem, termination or seed for it; "
    "to go on from its result, use SBO(initial=result)"
)


class _NoBudget(NoTermination):
    """In place of pymoo's default of 100,000 evaluations. Enough for ask and tell, where the user decides."""


class SBO(Copying, Algorithm):
    """A pymoo algorithm for problems whose evaluations are expensive. `minimize` returns an `SBOResult`.

    Parameters
    ----------
    batch_size : int
        The number of designs proposed together, in each iteration.
    initial : int, designs or earlier results
        The size of a Latin hypercube to begin with; or designs to evaluate first; or results that are used but neither
        run again nor counted: a Result, an evaluated Population, a DataFrame or a tuple (X, F, G, H).
    surrogate : scikit-learn regressor
        Models each output, in place of the default model.
    inner : pymoo algorithm
        Searches the models, in place of differential evolution.
    cheap_constraints : function, LinearConstraint, NonlinearConstraint, or a list of these
        No evaluated design violates them. A function takes one design and returns values that must be ≤ 0.
    log_scale : names or positions of variables
        The variables to search on a log scale.
    store : path
        An SQLite file that records every evaluation. The same call resumes from it.
    old_runs : "keep" or "guide"
        After a change to the problem: whether the stored runs still hold, or only guide the search.
    was : dict
        For each variable that the stored runs lack, by name, the value that it had in them.
    workers : int
        The number of evaluations to run at once; in local processes unless there is an `executor`.
    executor : concurrent.futures.Executor or Dask client
        Runs the evaluations. It is left open.
    start : design
        The design that you have today, which is run first. A dict may leave variables out.
    step : number, list or dict
        The spacing of a variable's allowed values, counted from its lower bound.
    when : dict
        The condition under which a variable counts, such as `{"ribs": 'kind == "ribbed"'}`.
    repair : pymoo Repair
        Is applied to every design before it is predicted or evaluated.
    fidelities : list of (problem, cost), or a dict of these by name
        Coarse models of the problem, each with its cost as a share of a true evaluation's.
    tolerances : list, or dict by name
        Each variable's scatter: a standard deviation, a share such as "2%", or a SciPy distribution about zero.
    reliability : float
        The share of the result's manufactured copies that must meet all limits, such as 0.95.
    **kwargs
        pymoo's own: termination, seed, callback, verbose, save_history, archive, evaluator and output.
    """

    termination: Any
    display: Any
    history: Any
    n_iter: Any
    problem: Any
    opt: Any
    archive: Any
    verbose: bool
    _loop: Loop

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
        *,
        start: Any = None,
        step: Any = None,
        when: Mapping[str | int, str] | None = None,
        repair: Repair | None = None,
        old_runs: str | None = None,
        was: Mapping[str, Any] | None = None,
        fidelities: Any = None,
        tolerances: Any = None,
        reliability: float | str | None = None,
        **kwargs: Any,
    ) -> None:
        options.check_names(kwargs, options.OWN + options.PYMOO)
        super().__init__(**{"output": ProgressTable(), "return_least_infeasible": True, **kwargs})
        self.batch_size, self.initial, self.surrogate, self.inner = batch_size, initial, surrogate, inner
        self.cheap_constraints, self.log_scale, self.start = cheap_constraints, log_scale, start
        self.store, self.workers, self.executor = store, workers, executor
        self.old_runs, self.was, self.fidelities = old_runs, was, fidelities
        self.step, self.when, self.repair = step, when, repair
        self.tolerances, self.reliability = tolerances, reliability
        options.check_values(self)
        self._has_run = False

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
        check_parts(self.termination, problem.n_obj)
        self._loop, self._has_run = options.loop_of(self), False
        self._individuals = Individuals(problem, self._loop.initial.description, self._loop.ledger.simulators)
        self._initialize()
        self._loop.open(budget_of(self.termination))
        self._set_optimum()
        # The iterations that a store already holds count, so that the same call ends where it would have.
        self.n_iter = int(self.study.paid.sum()) // self.batch_size
        if self.n_iter and len(self.pop):
            update_termination(self, self._loop.is_modelling)
        self.n_iter += 1
        self._end_iteration([])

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
            ended = self.termination.has_terminated()
            self._end_iteration([] if ended else self._loop.step(self.batch_size, self.executor))

    def infill(self) -> Population:
        """Ask: the next batch, which is short or empty once the budget or the space is all handed out."""
        if self.problem is not None and self.termination.has_terminated():
            return Population.empty()
        self._open()
        batch = self._individuals.asked(self.study.description.space, self._loop.hand_out(self.batch_size), self.n_iter)
        if not len(batch):
            self._end_iteration([])
        return batch

    def advance(self, infills: Any = None, **kwargs: Any) -> Any:
        """Tell: take evaluated individuals, in any order and grouping."""
        options.check_names(kwargs, ["infills"])
        if infills is None:
            raise ValueError("tell needs the evaluated individuals: tell(infills=population)")
        self._open()
        self._end_iteration(self._loop.enter(take_told(self._loop.ledger, self._loop.initial.description, infills)))
        self._loop.check_gradients()
        return self.result() if self.termination.has_terminated() else self.opt

    def result(self) -> SBOResult:
        # An error may have come between a result and the end of its iteration.
        if len(self.pop) < (~self.study.runs.at("").pending).sum():
            self._loop.update_best()
            self._set_optimum()
        self._loop.update_yield()
        stand_in = self.opt
        self.opt = stand_in if self.study.best_ids else None
        result = super().result()
        self.opt, result.algorithm = stand_in, self
        return SBOResult(result, self.study, self.surrogate)

    def close(self) -> None:
        """Stop running evaluations and release the store. A run that reaches its termination does so itself."""
        if hasattr(self, "_loop"):
            self._loop.close()

    def _open(self) -> None:
        if self.problem is None:
            raise ValueError("call setup(problem) first")
        self._loop.open(budget_of(self.termination))
        if not self.termination.has_terminated():
            self._loop.ledger.note(stop="", message="", remark="")

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """Whatever breaks a run, no solver is left running and no result is lost."""
        try:
            if self.problem is None or not self.termination.has_terminated():
                self._open()
            yield
        except BaseException as error:
            if self.problem is not None:
                self._loop.abandon(isinstance(error, KeyboardInterrupt))
                # `minimize` works on a copy, so without a store the exception is the only way to the results.
                if self.store is None and (spent := self.study.spent) and not hasattr(error, "study"):
                    vars(error)["study"] = self.study
                    error.add_note(f"The {spent} evaluations so far are kept: go on with SBO(initial=error.study).")
            raise

    def _set_optimum(self) -> None:
        self.pop, self.opt = self._individuals.of(self.study)
        self.evaluator.n_eval = self.study.spent

    def _end_iteration(self, finished: list[Finished]) -> None:
        """pymoo's bookkeeping after a step, and the decision to stop."""
        if finished:
            self._report(finished)
        ended = self.termination.has_terminated() or self.termination.force_termination
        if not (stop := self._loop.reason_to_stop() or ("termination" if ended else "")):
            return
        for late in self._loop.drain():
            self._report(late)
        # A late success revives a run that was failing.
        if stop != "failing" or self._loop.reason_to_stop():
            self._finish(stop)

    def _report(self, finished: list[Finished]) -> None:
        self._loop.update_best()
        # Coarse runs too, which `off` and `pop` leave out.
        self.ended = [run.name for run, _ in finished]
        self.off, self.is_initialized = self._individuals.finished(self.study.runs, finished, self.n_iter), True
        self._set_optimum()
        if self.evaluator.callback and self._loop.bypasses_evaluator:
            self.evaluator.callback(self.off)
        # Coarse runs give no result, so a run does not end before a true one, and they are no sign of a stall.
        if len(self.pop) and not self.termination.has_terminated():
            update_termination(self, self._loop.is_modelling and bool(len(self.off)))
        if self.archive is not None and len(self.off):
            self.archive = self.archive.add(self.off[[not one.get("failure") for one in self.off]])
        self.display(self)
        if self.save_history:
            self.history.append(self._snapshot())
        with self._between_iterations():
            self.callback(self)

    def _finish(self, stop: Stop) -> None:
        self.termination.perc, repeated = 1.0, bool(self.study.stop)
        self._loop.conclude(stop)
        self.close()
        self.finalize()
        if self.verbose and not repeated:
            print(self.study.closing)
        if self.study.stop == "failing" and not repeated:
            warnings.warn(self.study.message, AllFailedWarning, stacklevel=2)
