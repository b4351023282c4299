"""Runs evaluations, in this process or on an executor, and stores each the moment it ends."""

import logging
import math
import statistics
import sys
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from sbo.core.runs import Evaluation, Status
from sbo.evaluation.attempt import Outcome, Simulator, marked_outcome, run_attempt
from sbo.evaluation.cases import case_folders, case_job, merged, run_design
from sbo.evaluation.cluster import adapted
from sbo.evaluation.cluster.calls import is_death
from sbo.evaluation.folder import request_stop, withdraw_stop
from sbo.evaluation.ledger import Ledger
from sbo.evaluation.simulators import PymooSimulator, time_limit_of
from sbo.evaluation.solver.job import stop_attempt

# When a whole run is killed, its workers may go just before the driver. Their designs must not count as failed.
DEATH_GRACE_SECONDS = 1.0
# The share of a job's time that its worker may wait for a design before designs are proposed ahead.
IDLE_SHARE = 0.01

log = logging.getLogger("sbo")

# An evaluation that is in the store, and the outputs that the store does not keep.
Finished = tuple[Evaluation, dict[str, Any]]


def run_here(ledger: Ledger, batch: list[Evaluation]) -> Iterator[Finished]:
    """Run a batch in this process, side by side where the problem has its own means to."""
    if len(fidelities := dict.fromkeys(evaluation.fidelity for evaluation in batch)) > 1:
        for fidelity in fidelities:
            yield from run_here(ledger, [evaluation for evaluation in batch if evaluation.fidelity == fidelity])
        return
    simulator = ledger.simulators[next(iter(fidelities), "")]
    jobs = [(evaluation.design, _prepared(ledger, evaluation)) for evaluation in batch]
    outcomes: Any = (run_design(simulator, *job) for job in jobs)
    if isinstance(simulator, PymooSimulator) and len(batch) > 1:
        if simulator.runner is not None and not (simulator.bound_here or simulator.evaluator.callback):
            outcomes = simulator.runner(partial(_run_job, simulator.detached()), jobs)
        elif (simulator.runner or not simulator.problem.elementwise) and _may_share_a_call(ledger, batch):
            outcomes = simulator.simulate_batch([evaluation.design for evaluation in batch])
    for evaluation, outcome in zip(batch, outcomes, strict=True):
        yield ledger.finish(evaluation, outcome), outcome.extras


class Scheduler:
    """Keeps evaluations running on the user's executor, or on a local pool of its own.

    Each evaluation has a thread, which waits for its turn, then for the result, and stores that: so neither the store
    nor the next job waits for a driver that is busy proposing. `running` holds those submitted and not yet collected.
    """

    def __init__(self, ledger: Ledger, workers: int, executor: Any = None) -> None:
        self.simulators = {
            fidelity: own.detached() if isinstance(own, PymooSimulator) else own
            for fidelity, own in ledger.simulators.items()
        }
        self.ledger, self.workers = ledger, workers
        self.running: dict[int, Evaluation] = {}
        self._futures: dict[int, list[Future[Outcome]]] = {}
        self._events: SimpleQueue[tuple[Evaluation, Finished | BaseException]] = SimpleQueue()
        self._turns, self._closed = threading.Semaphore(workers), threading.Event()
        self._starting, self._storing = threading.Lock(), threading.Lock()
        self._job_seconds: deque[float] = deque(maxlen=20)
        self._pool: Executor | None = None
        self._executor = adapted(executor, time_limit_of(self.simulators.values()))
        if executor is None:
            self._use_own_pool()

    def spares(self, proposal_seconds: float) -> int:
        """How many designs to have ready. A spare is chosen on less data, so there is none unless jobs are short."""
        if not self._job_seconds:
            return 0
        idle_share = proposal_seconds / max(statistics.fmean(self._job_seconds), 1e-6)
        return min(math.ceil(2 * idle_share * self.workers), self.workers // 4) if idle_share > IDLE_SHARE else 0

    def submit(self, evaluation: Evaluation) -> None:
        self.running[evaluation.id] = evaluation
        _prepared(self.ledger, evaluation)
        threading.Thread(target=self._attend, args=(evaluation,), daemon=True).start()

    def recall(self) -> None:
        """Withdraw the designs that no worker has begun, in this run or an earlier one."""
        with self._starting:
            for evaluation in list(self.running.values()):
                folder = self.ledger.folder_of(evaluation)
                if evaluation.id not in self._futures and not (folder and folder.exists()):
                    self.ledger.withdraw(self.running.pop(evaluation.id))

    def collect(self) -> Iterator[Finished]:
        """Yield the evaluations that have ended: at least one, if any is running."""
        wait = True
        while self.running:
            try:
                # On Windows, Ctrl-C cannot break into a wait that has no limit.
                evaluation, result = self._events.get(wait, timeout=0.5)
            except Empty:
                if wait:
                    continue
                return
            if isinstance(result, BaseException):
                raise result
            del self.running[evaluation.id], self._futures[evaluation.id]
            self._job_seconds.append(result[0].seconds or 0)
            wait = False
            yield result

    def close(self) -> list[Finished]:
        """End whatever still runs, which stays pending. Return what was stored but not yet collected."""
        with self._starting, self._storing:
            self._closed.set()
        finished = []
        while not self._events.empty():
            evaluation, result = self._events.get()
            if not isinstance(result, BaseException):
                del self.running[evaluation.id]
                finished.append(result)
        folders = [
            own
            for run in self.running.values()
            for own in case_folders(self.ledger.description_of(run), self.ledger.folder_of(run))
        ]
        for folder in folders:
            request_stop(folder)
        for future in chain.from_iterable(self._futures.values()):
            future.cancel()
        try:
            # Before the workers are killed, so that each solver has its moment to return a licence.
            with ThreadPoolExecutor(len(folders) or 1) as helpers:
                list(helpers.map(stop_attempt, folders))
        finally:
            if self._pool is not None:
                self._pool.shutdown(cancel_futures=bool(self.running))
        return finished

    def _attend(self, evaluation: Evaluation) -> None:
        """An exception in this thread would go unseen, so it is passed on to `collect`."""
        try:
            outcome = self._run_cases(evaluation)
            with self._storing:
                if outcome is not None and not self._closed.is_set():
                    finished = self.ledger.finish(evaluation, outcome)
                    self._events.put((evaluation, (finished, outcome.extras)))
        except BaseException as error:
            self._events.put((evaluation, error))

    def _run_cases(self, evaluation: Evaluation) -> Outcome | None:
        """Each takes a worker of its own. Once one has failed, those that have not begun are spared."""
        cases, outcomes = self.simulators[evaluation.fidelity].description.case_names, dict[str, Outcome]()

        def run(case: str) -> bool:
            with self._turns:
                if any(outcome.status != Status.DONE for outcome in list(outcomes.values())):
                    return True
                if (outcome := self._run(evaluation, case)) is None:
                    return False
                outcomes[case] = outcome
            with self._storing:
                if len(outcomes) < len(cases) and not self._closed.is_set():
                    self.ledger.note_progress(evaluation, merged(dict(outcomes)))
            return True

        with ThreadPoolExecutor(min(len(cases), self.workers)) if len(cases) > 1 else nullcontext() as threads:
            whole = all(list((threads.map if threads else map)(run, cases)))
        return merged({case: outcomes[case] for case in cases if case in outcomes}) if whole else None

    def _run(self, evaluation: Evaluation, case: str) -> Outcome | None:
        """Return None if the evaluation was called off."""
        simulator, executor = self.simulators[evaluation.fidelity], None
        design, folder = case_job(simulator.description, evaluation.design, self.ledger.folder_of(evaluation), case)
        try:
            with self._starting:
                if self._closed.is_set() or self.running.get(evaluation.id) is not evaluation:
                    return None
                executor = self._executor
                future = executor.submit(run_attempt, simulator, design, folder)
                self._futures.setdefault(evaluation.id, []).append(future)
            return future.result()
        except CancelledError:
            raise RuntimeError(f"the executor cancelled evaluation {evaluation.id}; was it shut down?") from None
        except Exception as error:
            if _worker_died(error, executor is self._pool):
                return self._after_death(folder)
            if not isinstance(error, BrokenProcessPool) or executor is self._pool:
                raise
        self._replace_broken()
        return self._run(evaluation, case)

    def _after_death(self, folder: Path | None) -> Outcome | None:
        if self._closed.wait(DEATH_GRACE_SECONDS):
            return None
        if folder:
            if outcome := marked_outcome(folder):
                return outcome
            stop_attempt(folder)
        return Outcome(Status.FAILED, {}, "its worker died: it crashed, ran out of memory or was killed")

    def _replace_broken(self) -> None:
        """One death breaks a whole process pool, and hides whose job it was. So its jobs run again, each on its own."""
        self._closed.wait(DEATH_GRACE_SECONDS)
        with self._starting:
            if self._pool is None and not self._closed.is_set():
                log.warning("a worker died and broke the executor; going on with %d local processes", self.workers)
                self._use_own_pool()

    def _use_own_pool(self) -> None:
        import cloudpickle

        from sbo.evaluation.pool import LocalPool

        try:
            cloudpickle.dumps(self.simulators)
        except Exception as error:
            raise ValueError(
                f"the problem cannot be sent to worker processes ({error}); open files and connections inside "
                "_evaluate, or pass executor=ThreadPoolExecutor(...)"
            ) from error
        self._executor = self._pool = LocalPool(self.workers)


def _worker_died(error: BaseException, own_pool: bool) -> bool:
    """Whether the error says that this very job lost its worker, rather than that the executor is unusable."""
    if own_pool:
        return isinstance(error, sys.modules["loky.process_executor"].TerminatedWorkerError)
    return is_death(error)


def _prepared(ledger: Ledger, evaluation: Evaluation) -> Path | None:
    for folder in case_folders(ledger.description_of(evaluation), ledger.folder_of(evaluation)):
        withdraw_stop(folder)
    return ledger.folder_of(evaluation)


def _run_job(simulator: Simulator, job: Any) -> Outcome:
    return run_attempt(simulator, *job)


def _may_share_a_call(ledger: Ledger, batch: list[Evaluation]) -> bool:
    """Not once a shared call has raised and lost its results, nor where an earlier worker may still be at work."""
    begun = any(folder and folder.exists() for folder in map(ledger.folder_of, batch))
    return not begun and not (ledger.runs.log["status"] == Status.LOST).any()
