"""Hands out designs within a budget, and takes their results. `minimize`, ask/tell and `sbo run` all come here."""

import copy
import math
import time
from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from sbo.algorithm.initial import Start
from sbo.evaluation.attempt import Simulator, read_mark
from sbo.evaluation.ledger import Ledger, ended
from sbo.evaluation.problem import BATCH_RAISED, decode
from sbo.evaluation.record import Evaluation, Stop
from sbo.history import History
from sbo.search.best import best_rows
from sbo.search.proposal import propose
from sbo.search.task import Task

# A run gives up after this many failures without one success: two for each free variable, within these limits.
FEWEST_FAILURES, MOST_FAILURES = 10, 20


class Loop:
    """`backlog` holds designs that an earlier process recorded and never finished. They are handed out first.

    `proposal_seconds` is a running mean of the time that it takes to hand out new designs.
    """

    def __init__(self, task: Task, ledger: Ledger, start: Start, budget: float) -> None:
        self.task, self.ledger, self.start, self.budget = task, ledger, start, budget
        self.backlog: list[Evaluation] = []
        self.exhausted, self.proposal_seconds = False, 0.0
        self._failures: list[Evaluation] = []
        for design, admitted in zip(task.space.decode(start.designs), self.admits(start.designs), strict=True):
            if not admitted:
                raise ValueError(f"initial: the design {design} is outside the bounds or breaks a cheap constraint")

    def resume(self, simulator: Simulator, keep_seed: bool, handed_out: set[str]) -> None:
        """Adopt attempts that finished while nobody drove the study, and add the earlier data that it lacks."""
        ledger, space = self.ledger, self.task.space
        if keep_seed and ledger.study.seed is not None:
            self.task = replace(self.task, seed=ledger.study.seed)
        for evaluation in ledger.pending:
            folder = ledger.folder_of(evaluation)
            if folder and (outcome := read_mark(folder)):
                finished = ended(evaluation, outcome)
                ledger.persist([finished])
                ledger.enter(finished)
            elif not self.admits(space.encode([evaluation.design]))[0]:
                if folder and folder.exists():
                    simulator.stop(folder)
                ledger.withdraw(evaluation)
        self.backlog = [evaluation for evaluation in ledger.pending if evaluation.name not in handed_out]
        rows = _not_in(self.start.earlier, ledger.history.X)
        ledger.add(decode(space, self.start.earlier[rows]), [self.start.outcomes[row] for row in rows])
        ledger.note(seed=self.task.seed, budget=None if self.budget == math.inf else self.budget, stop="", message="")

    def frozen(self) -> "Loop":
        """A copy that later steps leave as it is."""
        twin = copy.copy(self)
        twin.ledger, twin.backlog = self.ledger.frozen(), list(self.backlog)
        return twin

    @property
    def in_flight(self) -> set[str]:
        """The names of the designs that were handed out and are not back."""
        return {e.name for e in self.ledger.pending} - {e.name for e in self.backlog}

    def admits(self, X: np.ndarray) -> np.ndarray:
        inside = self.task.space.contains(X)
        if self.task.cheap and inside.any():
            inside[inside] = self.task.cheap.hold(X[inside])
        return inside

    def hand_out(self, count: int) -> list[Evaluation]:
        """Record and return up to `count` designs to run; fewer at the end of the budget or of the space."""
        in_flight = len(self.in_flight)
        count = int(min(count, self.budget - self.ledger.study.spent - in_flight))
        if count <= 0:
            return []
        if self.backlog:
            batch = [replace(evaluation, started=time.time()) for evaluation in self.backlog[:count]]
            self.ledger.persist(batch)
            for evaluation in batch:
                self.ledger.enter(evaluation)
            del self.backlog[:count]
            return batch
        began = time.perf_counter()
        history, rows = self._history()
        # Designs that were lost with a batch run again, so that only the one that raised counts as a failure.
        owed = np.vstack([self.start.designs, np.delete(self.ledger.history.X, rows, axis=0)])
        owed = owed[self.admits(owed)]
        X = owed[_not_in(owed, history.X)][:count]
        if not len(X):
            with _blas().limit(limits=1, user_api="blas"):
                X = propose(self.task, history, count)
        self.exhausted = not len(X) and not in_flight
        batch = self.ledger.add(self.task.space.decode(X))
        self.proposal_seconds += (time.perf_counter() - began - self.proposal_seconds) / 4
        return batch

    def enter(self, evaluation: Evaluation) -> None:
        self.ledger.enter(evaluation)
        self.backlog = [other for other in self.backlog if other.id != evaluation.id]
        if evaluation.state == "failed" and not evaluation.reason.startswith(BATCH_RAISED):
            self._failures.append(evaluation)

    def update_best(self) -> None:
        history, rows = self._history()
        best: list[int] = []
        if history.succeeded.any():
            with _blas().limit(limits=1, user_api="blas"):
                best = [self.ledger.study.evaluations[row].id for row in rows[best_rows(self.task, history)]]
        self.ledger.note(best_ids=sorted(best))

    def reason_to_stop(self) -> Stop:
        history, space = self.ledger.history, self.task.space
        patience = np.clip(2 * len(space.free), FEWEST_FAILURES, MOST_FAILURES)
        if len(self._failures) >= patience and not self._succeeded_once():
            return "failing"
        if self.ledger.study.spent >= self.budget:
            return "budget"
        if self.exhausted or (
            space.size <= len(history)
            and not history.pending.any()
            and space.size <= len(np.unique(history.X[history.succeeded & space.contains(history.X)], axis=0))
        ):
            return "exhausted"
        return ""

    def conclude(self, stop: Stop) -> None:
        """Record why the run ended, and what came of it."""
        study, history = self.ledger.study, self.ledger.history
        failed = [
            evaluation for evaluation in study.evaluations if evaluation.state == "failed" and not evaluation.earlier
        ]
        if failed and not self._succeeded_once() and stop != "interrupted":
            first = (self._failures or failed)[0].reason
            self.ledger.note(stop="failing", message=f"All {len(failed)} evaluations failed. The first error: {first}")
            return
        message = {
            "budget": f"The budget of {self.budget} evaluations is spent.",
            "exhausted": f"The space is used up: no new design is left after {study.spent} evaluations.",
            "interrupted": f"Interrupted after {study.spent} evaluations.",
        }.get(stop, f"The termination criterion was met after {study.spent} evaluations.")
        if failed:
            message += f" {len(failed)} failed, the first with: {failed[0].reason.rstrip('.')}."
        if study.best and not history.feasible[self.ledger.row(study.best[0])]:
            message += " No design is feasible: the result is the least violating one, and is infeasible."
        self.ledger.note(stop=stop, message=message)

    def _succeeded_once(self) -> bool:
        return any(
            evaluation.state == "done" and not evaluation.earlier for evaluation in self.ledger.study.evaluations
        )

    def _history(self) -> tuple[History, np.ndarray]:
        """What the search is shown, and the row of the study that each of its rows is."""
        whole = self.ledger.history
        rows = np.flatnonzero([not e.reason.startswith(BATCH_RAISED) for e in self.ledger.study.evaluations])
        return History(whole.X[rows], whole.F[rows], whole.G[rows], whole.H[rows], whole.pending[rows]), rows


def _not_in(wanted: np.ndarray, present: np.ndarray) -> list[int]:
    """The rows of `wanted` that `present` lacks. A design that is wanted twice must be there twice."""
    counts = Counter(map(tuple, present.tolist() if len(wanted) else []))
    missing = []
    for row, design in enumerate(map(tuple, wanted.tolist())):
        counts[design] -= 1
        if counts[design] < 0:
            missing.append(row)
    return missing


@cache
def _blas() -> ThreadpoolController:
    """Found once, since the look through loaded libraries takes milliseconds. Small fits only lose by threads."""
    return ThreadpoolController()
