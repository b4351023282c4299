"""The one loop behind `minimize`, ask/tell and `sbo run`: it hands out designs, runs them, and takes their results."""

import copy
import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from sbo.algorithm.admission import check_admitted
from sbo.algorithm.audit import Audit
from sbo.algorithm.budget import affordable
from sbo.algorithm.conclusion import conclusion, has_succeeded, remarks
from sbo.algorithm.guidance import guided_proposal, is_guided
from sbo.calibration.measurements import measurements_of
from sbo.core.cheap import may_run
from sbo.core.fidelities import total_cost
from sbo.core.runs import Evaluation, Runs, Status
from sbo.core.study import Stop, Study
from sbo.core.threads import one_thread
from sbo.evaluation.attempt import Simulator
from sbo.evaluation.cases import case_folders, ended
from sbo.evaluation.ledger import Ledger
from sbo.evaluation.scheduler import Finished, Scheduler, run_here
from sbo.evaluation.simulators import PymooSimulator
from sbo.evaluation.solver.job import stop_attempt
from sbo.evaluation.store.sql import StoreError
from sbo.search.best import best_ids, yield_of_result
from sbo.search.equalities import in_scale
from sbo.search.fidelities import propose_with_fidelities
from sbo.search.task import Task

# A run gives up after this many failures without one success: two for each free variable, within these limits.
FEWEST_FAILURES, MOST_FAILURES = 10, 20


class Loop:
    """`initial` holds earlier results and, as pending runs, the designs to evaluate first.

    `workers` is how many simulations run at once, or None in this process. With `keeps_seed`, a stored seed takes
    the place of the task's. With `exclusive`, stored earlier results that `initial` lacks are set aside.
    """

    def __init__(
        self,
        task: Task,
        simulator: Simulator,
        ledger: Ledger,
        initial: Runs,
        workers: int | None,
        keeps_seed: bool,
        exclusive: bool,
    ) -> None:
        self.task, self.simulator, self.ledger, self.initial = task, simulator, ledger, initial
        self.workers, self.keeps_seed, self.space = workers, keeps_seed, initial.description.space
        self.exclusive, self.budget, self._audit = exclusive, math.inf, Audit.of(ledger.runs)
        self.scheduler: Scheduler | None = None
        # Designs that were recorded and never finished, which are handed out first.
        self._backlog: list[Evaluation] = []
        # The runs that this process has seen to their end. A resumed study gets its chance again.
        self._seen: list[int] = []
        self._exhausted, self._resumed, self._proposal_seconds = False, False, 0.0
        places = [name or f"initial: design {row}" for row, name in enumerate(initial.log["name"][initial.pending], 1)]
        check_admitted(task, initial[initial.pending], places)

    @property
    def is_modelling(self) -> bool:
        """Whether a design that the models chose has come back."""
        runs = self.ledger.runs
        size = max(self.task.initial_size(self.space), int((~self.initial.coarse).sum()))
        return bool((runs.informative & ~runs.pending).sum() > size)

    @property
    def bypasses_evaluator(self) -> bool:
        return self.workers is not None or not isinstance(self.simulator, PymooSimulator)

    def __getstate__(self) -> dict[str, Any]:
        """A copy has no workers, so what they were running is its backlog."""
        backlog = self.ledger.pending if self.scheduler else list(self._backlog)
        return {**vars(self), "scheduler": None, "_backlog": backlog, "_seen": list(self._seen)}

    def snapshot(self) -> "Loop":
        """A copy without the store, which later steps leave as it is."""
        twin = copy.copy(self)
        twin.ledger = copy.copy(self.ledger)
        twin.ledger.path = None
        return twin

    def open(self, budget: float) -> None:
        """Take hold of the store. Adopt attempts that finished while nobody drove it, and add the earlier data."""
        self.budget, ledger, handed_out = budget, self.ledger, self._in_flight()
        if not ledger.open() and self._resumed:
            return
        if self.keeps_seed and ledger.study.seed is not None:
            self.task = replace(self.task, seed=ledger.study.seed)
        for evaluation in ledger.pending:
            folder, description = ledger.folder_of(evaluation), ledger.description_of(evaluation)
            retired = evaluation.fidelity not in ledger.simulators
            if folder and (outcome := ended(description, folder)):
                ledger.enter(ledger.finish(evaluation, outcome))
            elif retired or not self._admits(self.space.encode([evaluation.design]))[0]:
                for own in case_folders(description, folder):
                    stop_attempt(own)
                ledger.withdraw(evaluation)
        ledger.recount()
        self._backlog = [evaluation for evaluation in ledger.pending if evaluation.name not in handed_out]
        earlier, self._resumed = self.initial[~self.initial.pending], True
        ledger.follow(earlier, self.exclusive)
        ledger.note(
            seed=self.task.seed,
            budget=None if budget == math.inf else budget,
            workers=self.workers or 1,
            stop="",
            message="",
            remark="",
            resume=Study.resume,
            model_error=None,
        )
        self._audit = Audit.of(ledger.runs)
        self.update_best()

    @contextmanager
    def opened(self, budget: float) -> Iterator[None]:
        """Whatever ends the block, no solver is left running and no result is lost."""
        try:
            self.open(budget)
            yield
        except BaseException as error:
            self.abandon(isinstance(error, KeyboardInterrupt))
            raise
        self.close()

    def close(self) -> None:
        """Stop running evaluations and release the store."""
        try:
            self._stop_workers()
        finally:
            self.ledger.close(measurements_of if self.ledger.study.stop else None)

    def abandon(self, interrupted: bool) -> None:
        """Close after an error. What was running is handed out again."""
        try:
            self._stop_workers()
            if interrupted and self.ledger.study.running:
                with suppress(StoreError):
                    self.update_best()
                    self.conclude("interrupted")
        finally:
            self.ledger.close()
            self._backlog = self.ledger.pending

    def hand_out(self, count: int) -> list[Evaluation]:
        """Record and return up to `count` designs to run; fewer at the end of the budget or of the space."""
        in_flight, runs, began = self._in_flight(), self.ledger.runs.canonical, time.perf_counter()
        committed = self.ledger.study.paid | np.array([name in in_flight for name in runs.log["name"]], bool)
        left = total_cost([self.budget, *-runs.costs[committed]])
        if left < 1:
            return []
        if rows := affordable(runs.description, [run.fidelity for run in self._backlog], left)[:count]:
            batch = [self.ledger.restart(self._backlog[row]) for row in rows]
            self._backlog = [run for row, run in enumerate(self._backlog) if row not in rows]
            return batch
        # Designs that were lost with a batch run again, so that only the one that raised counts as a failure.
        lost = runs.status == Status.LOST
        owed = np.vstack([self.initial.X[self.initial.pending], runs.X[lost]])
        owed = owed[self._admits(owed)]
        X = owed[not_in(owed, runs.X[runs.informative])][: int(min(count, left))]
        X = X if len(X) else self._audit.repeat(self.ledger.study)
        X, fidelities = (X, []) if len(X) else self._proposal(runs, count, left)
        self._exhausted = not len(X) and not in_flight
        batch = self.ledger.add(X, fidelities)
        self._proposal_seconds += (time.perf_counter() - began - self._proposal_seconds) / 4
        return batch

    def _proposal(self, runs: Runs, count: int, left: float) -> tuple[np.ndarray, list[str]]:
        # A model is of the true solver alone, and an earlier solver's runs guide better than a coarse opening.
        if runs.description.fidelities and not (self.task.accuracy or is_guided(self.task, runs)):
            X, fidelities = propose_with_fidelities(self.task, runs, count, left)
            if rows := affordable(runs.description, fidelities, left):
                return X[rows], [fidelities[row] for row in rows]
        return guided_proposal(self.task, runs, int(min(count, left))), []

    def step(self, batch_size: int, executor: Any) -> list[Finished]:
        finished = self._step(batch_size, executor)
        self.check_gradients()
        return finished

    def check_gradients(self) -> None:
        """Refuse those of the wrong shape, once all that is paid for has been stored."""
        if refusal := self.ledger.gradients.refusal(self.ledger.runs):
            list(self.drain())
            self.update_best()
            raise refusal

    def _step(self, batch_size: int, executor: Any) -> list[Finished]:
        """Run a batch here; or keep the workers busy until one has room for the next batch."""
        if self.workers is None:
            return self.enter(run_here(self.ledger, self.hand_out(batch_size)))
        scheduler = self.scheduler = self.scheduler or Scheduler(self.ledger, self.workers, executor)
        width = math.ceil(self.workers / len(self.ledger.runs.description.case_names))
        needed = min(batch_size, width)
        slots = width + (scheduler.spares(self._proposal_seconds) if batch_size == 1 else 0)
        while (free := slots - len(scheduler.running)) >= needed:
            # Workers that came free together share one fit.
            if not (batch := self.hand_out(max(1, free // batch_size) * batch_size)):
                break
            for evaluation in batch:
                scheduler.submit(evaluation)
        finished = self.enter(scheduler.collect())
        while needed > 1 and width - len(scheduler.running) < needed:
            finished += self.enter(scheduler.collect())
        return finished

    def drain(self) -> Iterator[list[Finished]]:
        """Await the simulations under way, which are paid for, and drop the designs that have not begun."""
        if scheduler := self.scheduler:
            scheduler.recall()
            while scheduler.running:
                yield self.enter(scheduler.collect())

    def enter(self, finished: Iterable[Finished]) -> list[Finished]:
        entered = []
        for evaluation, extras in finished:
            self.ledger.enter(evaluation)
            self.ledger.note_run(evaluation.fidelity)
            self._backlog = [other for other in self._backlog if other.id != evaluation.id]
            self._seen.append(evaluation.id)
            entered.append((evaluation, extras))
        return entered

    def update_best(self) -> None:
        with one_thread():
            if (description := in_scale(self.ledger.runs)) is not self.ledger.runs.description:
                self.ledger.amend([], description)
            self._audit = self._audit.updated(self.task, self.ledger)
            runs = self.ledger.runs
            doubted = runs.ids[self._audit.doubted(runs)].tolist()
            self.ledger.note(best_ids=best_ids(self.task, runs, doubted), doubted_ids=doubted, estimated_yield=None)

    def update_yield(self) -> None:
        if (study := self.ledger.study).estimated_yield is None:
            with one_thread():
                estimate = yield_of_result(self.task, study.runs, study.best_ids, study.doubted_ids)
            self.ledger.note(estimated_yield=estimate)

    def reason_to_stop(self) -> Stop:
        runs, space = self.ledger.runs, self.space
        if not has_succeeded(runs) and self._own_failures().sum() >= np.clip(
            2 * len(space.free), FEWEST_FAILURES, MOST_FAILURES
        ):
            return "failing"
        if self.ledger.study.spent >= self.budget:
            return "budget"
        if space.size <= len(runs) and not runs.pending.any():
            X = space.canonical(runs.X[runs.succeeded & space.contains(runs.X)])
            self._exhausted |= space.size <= len(np.unique(X, axis=0))
        return "exhausted" if self._exhausted else ""

    def conclude(self, stop: Stop) -> None:
        """Record why the run ended, and what came of it."""
        stop, message = conclusion(self.ledger.study, stop, self.budget, self._own_failures())
        with one_thread():
            remark = self.remark()
        self.update_yield()
        self.ledger.note(stop=stop, message=f"{message} {remark}".strip(), remark=remark)

    def remark(self) -> str:
        """How far the result can be trusted."""
        return " ".join(filter(None, [self._audit.remark(self.ledger.runs), *remarks(self.task, self.ledger.study)]))

    def _own_failures(self) -> np.ndarray:
        runs = self.ledger.runs
        return runs.failed & (runs.status != Status.LOST) & np.isin(runs.ids, self._seen)

    def _in_flight(self) -> set[str]:
        """The names of the designs that were handed out and are not back."""
        runs = self.ledger.runs
        return set(runs.log["name"][runs.pending]) - {evaluation.name for evaluation in self._backlog}

    def _admits(self, X: np.ndarray) -> np.ndarray:
        return may_run(self.space, self.task.cheap, X)

    def _stop_workers(self) -> None:
        scheduler, self.scheduler = self.scheduler, None
        if scheduler is not None:
            self.enter(scheduler.close())


def not_in(wanted: np.ndarray, present: np.ndarray) -> list[int]:
    """The rows of `wanted` that `present` lacks. A design that is wanted twice must be there twice."""
    counts = Counter(map(tuple, present.tolist() if len(wanted) else []))
    missing = []
    for row, design in enumerate(map(tuple, wanted.tolist())):
        counts[design] -= 1
        if counts[design] < 0:
            missing.append(row)
    return missing
