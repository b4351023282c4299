"""A call on a Dask worker, made in a process of its own, as it is on this machine.

In the worker itself, a simulation could start no process, and one that held the GIL would silence the heartbeat. Calls
and results travel as bytes, so neither the worker nor the scheduler loads the user's code.
"""

import multiprocessing.util
import os
import pickle
import secrets
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import suppress
from typing import Any

# A call that loses its process this often has failed.
MOST_LOSSES = 4

# Each thread of a worker keeps its process from call to call.
_thread = threading.local()
# Tells the driver's own process from those of any machine.
_THIS_PROCESS = secrets.token_hex(8)


class WorkerDied(RuntimeError):
    """The process of a call ended without a result."""


def is_death(error: BaseException | None) -> bool:
    """Whether a call lost its process, or the Dask worker around that."""
    return isinstance(error, (WorkerDied, getattr(sys.modules.get("distributed"), "KilledWorker", WorkerDied)))


class Call:
    """`session` names the run. A later one gets new processes, which import the user's files as they then stand."""

    def __init__(self, session: str, function: Callable[..., Any], args: Any, kwargs: Any, tries: int = 1) -> None:
        import cloudpickle

        self.session, self.tries, self.packed = session, tries, cloudpickle.dumps((function, args, kwargs))
        self.driver = (_THIS_PROCESS, os.getpid())


class ClientExecutor(Executor):
    """On a cluster that the user keeps, whose `allowed-failures` holds for these processes as for its workers."""

    def __init__(self, client: Any) -> None:
        # Dask would otherwise keep results by the hash of their arguments.
        self._executor, self._session = client.get_executor(pure=False), secrets.token_hex(8)
        self._tries = 1 + client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.allowed_failures)

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        sent = self._executor.submit(make, Call(self._session, function, args, kwargs, self._tries))
        future = Future[Any]()
        future.add_done_callback(lambda _: sent.cancel())
        sent.add_done_callback(lambda _: deliver(sent, future))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._executor.shutdown(wait and not cancel_futures)


def deliver(sent: Future[bytes], future: Future[Any]) -> None:
    """Pass the end of `make` on to the caller, who may have stopped waiting."""
    if sent.cancelled():
        future.cancel()
        return
    with suppress(InvalidStateError):
        try:
            result = pickle.loads(sent.result())
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(result)


class _Process:
    """The process of one of a worker's threads. It ends when it is replaced, or with the worker."""

    def __init__(self, session: str) -> None:
        from sbo.evaluation.pool import LocalPool

        # A nanny marks its worker as one that may have no children, lest they outlive it.
        multiprocessing.current_process().daemon = False
        self.session, self.pool = session, LocalPool(1)
        # Before multiprocessing closes the pool's queues, at priority 10, and waits for its process.
        multiprocessing.util.Finalize(self, self.pool.shutdown, exitpriority=20)


def make(call: Call) -> bytes:
    """What the worker runs."""
    from loky.process_executor import TerminatedWorkerError

    # Whoever keeps the workers in the driver's process, as `processes=False` does, wants the calls there.
    if call.driver == (_THIS_PROCESS, os.getpid()):
        return _unpacked(call.packed)
    if not hasattr(_thread, "process") or _thread.process.session != call.session:
        _thread.process = _Process(call.session)
    for _ in range(call.tries):
        with suppress(TerminatedWorkerError):
            return _thread.process.pool.submit(_unpacked, call.packed).result()
    raise WorkerDied("the process of the call died")


def _unpacked(packed: bytes) -> bytes:
    import cloudpickle

    function, args, kwargs = pickle.loads(packed)
    return cloudpickle.dumps(function(*args, **kwargs))
