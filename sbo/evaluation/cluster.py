"""Executors on a Dask cluster: one that is already up, or one made of SLURM or PBS jobs."""

import logging
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

QUEUES = {"slurm": "SLURMCluster", "pbs": "PBSCluster"}
CHECK_SECONDS, PATIENCE_SECONDS = 2, 120

log = logging.getLogger("sbo")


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
    if bool(address) == bool(queue):
        raise ValueError("a cluster needs either a scheduler's address or a queue, and not both")
    if queue and queue not in QUEUES:
        raise ValueError(f"the queue must be one of {', '.join(QUEUES)}, not {queue!r}")
    try:
        import dask_jobqueue
        import distributed
    except ImportError as error:
        raise ImportError("clusters need Dask: pip install distributed dask-jobqueue cryptography") from error
    with ExitStack() as stack:
        jobs = None
        if queue:
            jobs = stack.enter_context(getattr(dask_jobqueue, QUEUES[queue])(**_job_options(options or {})))
            try:
                jobs.sync(_submit, jobs, workers)
            except (OSError, RuntimeError) as error:
                raise ValueError(f"cannot submit a job to {queue}: {error}") from error
        try:
            client = stack.enter_context(distributed.Client(address or jobs, timeout=timeout, set_as_default=False))
        except OSError as error:
            raise ConnectionError(f"no Dask scheduler answered at {address} within {timeout:g} s") from error
        leaving = threading.Event()
        watcher = threading.Thread(target=_watch, args=(client, jobs, workers, leaving), daemon=True)
        watcher.start()
        stack.callback(watcher.join, timeout)
        stack.callback(leaving.set)
        yield client.get_executor(pure=False)


def _job_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """A job runs one simulation at a time, which has all of the job's cores.

    Whoever can reach a Dask scheduler can run code through it, so this one wants a certificate made for the run.
    """
    return {
        "cores": 1,
        "processes": 1,
        "security": True,
        "shared_temp_directory": str(Path.cwd()),
        **options,
        "worker_extra_args": ["--nthreads", "1", "--no-dashboard", *options.get("worker_extra_args", ())],
        "scheduler_options": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
        | options.get("scheduler_options", {}),
    }


async def _submit(jobs: Any, workers: int) -> None:
    """Wait for the queue's answers, since Dask would only log a refusal."""
    from distributed import Status

    for _ in range(workers):
        jobs.worker_spec.update(jobs.new_worker_spec())
    try:
        await jobs
    finally:
        # Dask cannot close a cluster with a job that never started.
        for job in jobs.workers.values():
            if job.status == Status.created:
                job.status = Status.failed


def _watch(client: Any, jobs: Any, workers: int, leaving: threading.Event) -> None:
    """Replace jobs that reach their wall time, and say so when there is no worker: Dask would wait in silence."""
    last_seen, patience = time.monotonic(), PATIENCE_SECONDS
    while not leaving.wait(CHECK_SECONDS):
        if jobs is not None:
            jobs.scale(workers)
        if client.status != "running" or client.nthreads():
            last_seen, patience = time.monotonic(), PATIENCE_SECONDS
        elif time.monotonic() - last_seen > patience:
            log.warning("the cluster has had no worker for %d minutes; still waiting", patience // 60)
            patience *= 4
