"""Executors on a Dask cluster: one that is already up, or one made of SLURM or PBS jobs."""

import signal
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from sbo.core.files import PathLike
from sbo.evaluation.cluster.calls import ClientExecutor
from sbo.evaluation.cluster.executor import QueueExecutor
from sbo.evaluation.cluster.queues import QUEUES
from sbo.evaluation.cluster.waiting import watching


@contextmanager
def connect(
    address: str | None = None,
    queue: str | None = None,
    workers: int = 1,
    options: Mapping[str, Any] | None = None,
    timeout: float = 30,
    *,
    folder: PathLike = "sbo-jobs",
    time_limit: float | None = None,
) -> Iterator[Executor]:
    """Yield an executor on the scheduler at `address`, or on `workers` jobs of a `queue`, which end with the block.

    `options` are dask-jobqueue's keywords, such as cores, memory, walltime and account. `folder` takes the jobs' logs.
    `time_limit` is the most seconds that a call takes; `SBO` passes on the `timeout` of a `SolverProblem` itself.
    """
    if bool(address) == bool(queue):
        raise ValueError("a cluster needs either a scheduler's address or a queue, and not both")
    if queue and queue not in QUEUES:
        raise ValueError(f"the queue must be one of {', '.join(QUEUES)}, not {queue!r}")
    on_ctrl_c = signal.getsignal(signal.SIGINT)
    try:
        import distributed

        from sbo.evaluation.cluster.scripts import Scripts
    except ImportError as error:
        raise ImportError("clusters need Dask: pip install distributed dask-jobqueue cryptography") from error
    # Importing dask-jobqueue turns Ctrl-C into a silent exit with code 0.
    if signal.getsignal(signal.SIGINT) is not on_ctrl_c:
        signal.signal(signal.SIGINT, on_ctrl_c)
    with ExitStack() as stack:
        scripts = Scripts(QUEUES[queue], options or {}, Path(folder)) if queue else None
        cluster = stack.enter_context(scripts.cluster) if scripts else address
        try:
            client = stack.enter_context(distributed.Client(cluster, timeout=timeout, set_as_default=False))
        except OSError as error:
            raise ConnectionError(f"no Dask scheduler answered at {address} within {timeout:g} s") from error
        if scripts is None:
            stack.enter_context(watching(client))
            yield ClientExecutor(client)
            return
        executor = QueueExecutor(client, scripts, workers)
        stack.callback(executor.shutdown, cancel_futures=True)
        executor.expect(time_limit)
        executor.start()
        stack.enter_context(watching(client, executor.reason_to_wait))
        yield executor


def adapted(executor: Any, time_limit: float | None) -> Any:
    """The user's executor or Dask client, ready for simulations that take at most `time_limit` seconds."""
    if isinstance(executor, QueueExecutor):
        executor.expect(time_limit)
    return ClientExecutor(executor) if hasattr(executor, "get_executor") else executor
