"""Says so when a cluster has no worker, since Dask would wait in silence."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

CHECK_SECONDS, PATIENCE_SECONDS = 2, 120


@contextmanager
def watching(client: Any, reason: Callable[[], str] = str) -> Iterator[None]:
    """`reason` gives the queue's words for the wait."""
    leaving = threading.Event()

    def watch() -> None:
        last_seen, patience = time.monotonic(), PATIENCE_SECONDS
        while not leaving.wait(CHECK_SECONDS):
            if client.status != "running" or client.nthreads():
                last_seen, patience = time.monotonic(), PATIENCE_SECONDS
            elif time.monotonic() - last_seen > patience:
                why = f" ({words})" if (words := reason()) else ""
                message = "the cluster has had no worker for %d minutes%s; still waiting"
                logging.getLogger("sbo").warning(message, patience // 60, why)
                patience *= 4

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        leaving.set()
        watcher.join(PATIENCE_SECONDS)
