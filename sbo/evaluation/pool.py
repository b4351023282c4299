"""Local worker processes that fail one at a time.

When one worker of an ordinary process pool dies, the pool fails every job. Here each worker is a pool of its own.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing import resource_tracker
from queue import SimpleQueue
from typing import Any

import loky
import psutil

from sbo.evaluation.processes import is_alive

BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

# Held in a worker while it runs a job.
_busy = threading.Lock()


class LocalPool(Executor):
    def __init__(self, workers: int) -> None:
        # Each worker's BLAS would otherwise start a thread for every core.
        share = str(max(1, loky.cpu_count() // workers))
        self._environment = {name: share for name in BLAS_THREADS if not {name, "OMP_NUM_THREADS"} & set(os.environ)}
        self._threads = ThreadPoolExecutor(workers, "sbo-worker")
        self._idle: SimpleQueue[Any] = SimpleQueue()
        self._processes: set[Any] = set()
        self._changing, self._closed = threading.Lock(), False
        for _ in range(workers):
            self._idle.put(self._start())

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self._threads.submit(self._run, function, args, kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """With `cancel_futures`, running jobs are killed too, with every process that they started."""
        self._threads.shutdown(wait and not cancel_futures, cancel_futures=cancel_futures)
        with self._changing:
            self._closed = True
        # Each takes a moment to exit, so they do it side by side.
        with ThreadPoolExecutor(len(self._processes) or 1) as helpers:
            list(helpers.map(lambda process: process.shutdown(kill_workers=cancel_futures), list(self._processes)))
        self._threads.shutdown(wait)

    def _start(self) -> Any:
        with self._changing:
            if self._closed:
                raise BrokenExecutor("the pool was shut down")
            process = loky.ProcessPoolExecutor(1, initializer=_prepare, initargs=(os.getpid(),), env=self._environment)
            self._processes.add(process)
            # loky starts its process on the first job.
            with _deaf_to_ctrl_c():
                process.submit(int)
        return process

    def _run(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        process = self._idle.get()
        try:
            try:
                future = process.submit(_work, function, args, kwargs)
            except BrokenExecutor:
                # It died under an earlier job or while idle, which is no fault of this one.
                process.shutdown()
                self._processes.discard(process)
                process = self._start()
                future = process.submit(_work, function, args, kwargs)
            return future.result()
        finally:
            self._idle.put(process)


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """A process that starts in this block hears of it only in `_prepare`, and so prints no traceback as it loads."""
    if os.name != "posix":
        yield
        return
    # loky would start this helper itself, which lifts the block.
    resource_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _work(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    with _busy:
        return function(*args, **kwargs)


def _prepare(driver: int) -> None:
    signal.signal(signal.SIGINT, _interrupt_job)
    if os.name == "posix":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    threading.Thread(target=_exit_after, args=(driver,), daemon=True).start()
    # A problem's own processes can find its functions only if they are forks, which loky's are not.
    multiprocessing.set_start_method("fork" if sys.platform == "linux" else None, force=True)
    if os.name == "posix":
        os.register_at_fork(after_in_child=partial(_end_with, os.getpid()))


def _end_with(worker: int) -> None:
    """A fork holds its worker's pipes, so the worker's death would go unnoticed for as long as the fork lived."""

    def watch() -> None:
        _await_end(worker)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _interrupt_job(*_: Any) -> None:
    """Ctrl-C reaches every process of the terminal. An idle worker stays quiet, and waits to be ended."""
    if _busy.locked():
        raise KeyboardInterrupt


def _exit_after(driver: int) -> None:
    """Outlive a killed driver only to finish the job in hand, whose completion mark the next run adopts."""
    _await_end(driver)
    with _busy:
        os._exit(0)


def _await_end(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        while is_alive(process):
            threading.Event().wait(0.5)
