"""Executors on a Dask cluster: one that is already up, or one made of SLURM or PBS jobs."""

from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from typing import Any

QUEUES = {"slurm": "SLURMCluster", "pbs": "PBSCluster"}


@contextmanager
def connect(
    address: str | None = None,
    queue: str | None = None,
    workers: int = 1,
    options: Mapping[str, Any] | None = None,
    timeout: float = 30,
) -> Iterator[Executor]:
    """Yield an executor on the scheduler at `address`, or on `workers` jobs of a `queue`, which end with the block.

    `options` are dask-jobqueue's keywords, such as cores, memory, walltime and account.
    """
    if (address is None) == (queue is None):
        raise ValueError("a cluster needs either a scheduler's address or a queue, and not both")
    if queue is not None and queue not in QUEUES:
        raise ValueError(f"the queue must be one of {', '.join(QUEUES)}, not {queue!r}")
    try:
        import dask_jobqueue
        import distributed
    except ImportError as error:
        raise ImportError("clusters need Dask: pip install 'pymoo-sbo[cluster]'") from error
    with ExitStack() as stack:
        target: Any = address
        if queue is not None:
            target = stack.enter_context(getattr(dask_jobqueue, QUEUES[queue])(**job_options(options or {})))
            # Unlike a fixed size, this replaces a job that reaches its wall time.
            target.adapt(minimum=workers, maximum=workers)
        try:
            client = stack.enter_context(distributed.Client(target, timeout=timeout, set_as_default=False))
        except OSError as error:
            raise ConnectionError(f"no Dask scheduler answered at {address} within {timeout:g} s") from error
        yield client.get_executor(pure=False)


def job_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """A job runs one simulation at a time, which has all of the job's cores. No dashboard is served."""
    return {
        "cores": 1,
        "processes": 1,
        **options,
        "worker_extra_args": ["--nthreads", "1", *options.get("worker_extra_args", ())],
        "scheduler_options": {"dashboard": False, "dashboard_address": None, **options.get("scheduler_options", {})},
    }
