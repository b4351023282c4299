"""Runs evaluations, in this process or on an executor, and stores each the moment it ends."""

import logging
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from sbo.evaluation.attempt import STOP, Outcome, Simulator, read_mark, request_stop, run_attempt
from sbo.evaluation.ledger import Ledger, ended
from sbo.evaluation.problem import BATCH_RAISED, PymooSimulator
from sbo.evaluation.record import Evaluation

# When a whole run is killed, its workers may go just before the driver. Their designs must not count as failed.
DEATH_GRACE_SECONDS = 1.0

log = logging.getLogger("sbo")

# An evaluation that is in the store, and the outputs that the store does not keep.
Finished = tuple[Evaluation, dict[str, Any]]


def run_here(simulator: Simulator, ledger: Ledger, batch: list[Evaluation]) -> Iterator[Finished]:
    """Run a batch in this process, side by side where the problem has its own means to."""
    jobs = [(evaluation.design, _prepared(ledger.folder_of(evaluation))) for evaluation in batch]
    outcomes: Any = (run_attempt(simulator, *job) for job in jobs)
    if isinstance(simulator, PymooSimulator) and len(batch) > 1:
        if simulator.runner is not None:
            outcomes = simulator.runner(partial(_run_job, simulator.detached()), jobs)
        elif not simulator.problem.elementwise and _may_share_a_call(ledger, batch):
            outcomes = simulator.simulate_batch([evaluation.design for evaluation in batch])
    for evaluation, outcome in zip(batch, outcomes, strict=True):
        finished = ended(evaluation, outcome)
        ledger.persist([finished])
        yield finished, outcome.extras


class Scheduler:
    """Keeps evaluations running on the user's executor, or on a local pool of its own."""

    def __init__(self, simulator: Simulator, ledger: Ledger, workers: int, executor: Any = None) -> None:
        self.simulator = simulator.detached() if isinstance(simulator, PymooSimulator) else simulator
        self.ledger, self.workers = ledger, workers
        self.running: dict[int, Evaluation] = {}
        self._futures: dict[int, Future[Outcome]] = {}
        self._events: SimpleQueue[tuple[Evaluation, Any, Finished | BaseException]] = SimpleQueue()
        self._storing, self._closed = threading.RLock(), threading.Event()
        self._pool: Executor | None = None
        # Dask would otherwise keep results by the hash of their arguments.
        self._executor = executor.get_executor(pure=False) if hasattr(executor, "get_executor") else executor
        if executor is None:
            self._use_own_pool()

    def submit(self, evaluation: Evaluation) -> None:
        job = (run_attempt, self.simulator, evaluation.design, _prepared(self.ledger.folder_of(evaluation)))
        self.running[evaluation.id] = evaluation
        try:
            future = self._executor.submit(*job)
        except BrokenProcessPool:
            self._replace_broken(self._executor)
            future = self._executor.submit(*job)
        self._futures[evaluation.id] = future
        future.add_done_callback(partial(self._store, evaluation, self._executor))

    def collect(self, wait: bool) -> Iterator[Finished]:
        """Yield the evaluations that have ended; with `wait`, at least one if any is running."""
        while self.running:
            try:
                # On Windows, Ctrl-C cannot break into a wait that has no limit.
                evaluation, executor, result = self._events.get(wait, timeout=0.5)
            except Empty:
                if wait:
                    continue
                return
            if isinstance(result, BrokenProcessPool) and executor is not self._pool:
                self._replace_broken(executor)
                self.submit(evaluation)
            elif isinstance(result, BaseException):
                raise result
            else:
                del self.running[evaluation.id], self._futures[evaluation.id]
                wait = False
                yield result

    def close(self) -> list[Finished]:
        """End whatever still runs, which stays pending. Return what was stored but not yet collected."""
        with self._storing:
            self._closed.set()
        finished = []
        while not self._events.empty():
            evaluation, _, result = self._events.get()
            if not isinstance(result, BaseException):
                del self.running[evaluation.id]
                finished.append(result)
        folders = [folder for folder in map(self.ledger.folder_of, self.running.values()) if folder]
        for folder in folders:
            request_stop(folder)
        for future in self._futures.values():
            future.cancel()
        try:
            # Before the workers are killed, so that each solver has its moment to return a licence.
            with ThreadPoolExecutor(len(folders) or 1) as helpers:
                list(helpers.map(self.simulator.stop, folders))
        finally:
            if self._pool is not None:
                self._pool.shutdown(cancel_futures=bool(self.running))
        return finished

    def _store(self, evaluation: Evaluation, executor: Any, future: Future[Outcome]) -> None:
        """Runs in the executor's thread, where an exception would go unseen: so it is passed on to `collect`."""
        result: Finished | BaseException
        if executor is self._pool and not future.cancelled() and future.exception():
            self._closed.wait(DEATH_GRACE_SECONDS)
        with self._storing:
            if self._closed.is_set():
                return
            try:
                outcome = self._outcome(evaluation, executor, future)
                result = ended(evaluation, outcome), outcome.extras
                self.ledger.persist([result[0]])
            except BaseException as error:
                result = error
            self._events.put((evaluation, executor, result))

    def _outcome(self, evaluation: Evaluation, executor: Any, future: Future[Outcome]) -> Outcome:
        if future.cancelled():
            raise RuntimeError(f"the executor cancelled evaluation {evaluation.id}; was it shut down?")
        error = future.exception()
        if error is None or not _worker_died(error, executor is self._pool):
            return future.result()
        if folder := self.ledger.folder_of(evaluation):
            if outcome := read_mark(folder):
                return outcome
            self.simulator.stop(folder)
        return Outcome({}, "its worker died: it crashed, ran out of memory or was killed")

    def _replace_broken(self, executor: Any) -> None:
        """One death breaks a whole process pool, and hides whose job it was. So its jobs run again, each on its own."""
        if executor is self._executor and self._pool is None:
            log.warning("a worker died and broke the executor; going on with %d local processes", self.workers)
            self._use_own_pool()

    def _use_own_pool(self) -> None:
        import cloudpickle

        from sbo.evaluation.pool import LocalPool

        try:
            cloudpickle.dumps(self.simulator)
        except Exception as error:
            raise ValueError(
                f"the problem cannot be sent to worker processes ({error}); open files and connections inside "
                "_evaluate, or pass executor=ThreadPoolExecutor(...)"
            ) from error
        self._executor = self._pool = LocalPool(self.workers)


def _worker_died(error: BaseException, own_pool: bool) -> bool:
    """Whether the error says that this very job lost its worker, rather than that the executor is unusable."""
    if "distributed" in sys.modules and isinstance(error, sys.modules["distributed"].KilledWorker):
        return True
    return own_pool and isinstance(error, sys.modules["loky.process_executor"].TerminatedWorkerError)


def _prepared(folder: Path | None) -> Path | None:
    if folder:
        with suppress(OSError):
            (folder / STOP).unlink()
    return folder


def _run_job(simulator: Simulator, job: Any) -> Outcome:
    return run_attempt(simulator, *job)


def _may_share_a_call(ledger: Ledger, batch: list[Evaluation]) -> bool:
    """Not once a shared call has raised and lost its results, nor where an earlier worker may still be at work."""
    begun = any(folder and folder.exists() for folder in map(ledger.folder_of, batch))
    return not begun and not any(evaluation.reason.startswith(BATCH_RAISED) for evaluation in ledger.study.evaluations)
