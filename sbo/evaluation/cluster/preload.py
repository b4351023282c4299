"""Loaded by the Dask worker of a queue's job."""

import signal
from typing import Any


def dask_setup(worker: Any) -> None:
    """End at the queue's signal. Dask's own handler hangs for ever if the worker is already closing."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
