"""An attempt's folder: the one protocol for locking, stopping and marking the work in it.

A stage of the work runs under its lock and ends by writing its mark. Whoever comes later waits for the lock, and takes
the mark if there is one. So a stage is safe to start again, after a kill or when Dask loses a worker. One file asks
every stage to stop, which reaches other machines too.

Each supervisor imports this module, so it stays light.
"""

import json
import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from sbo.core.files import whole_file
from sbo.evaluation.locks import Lock

RECORDS = ".sbo"
STOP = f"{RECORDS}/stop"


class Stage(NamedTuple):
    lock: str
    mark: str


# A worker's call of the simulation; and within that, the run of an external program, which outlives a killed worker.
CALL = Stage(".sbo-lock", ".sbo-result.json")
PROGRAM = Stage(f"{RECORDS}/lock", f"{RECORDS}/done.json")


@contextmanager
def locked(folder: Path, stage: Stage) -> Iterator[None]:
    lock = Lock(folder / stage.lock)
    if not lock.acquire(timeout=1):
        logging.getLogger("sbo").warning("waiting for attempt %s, which an earlier run left running", folder.name)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def read_record(path: Path) -> dict[str, Any] | None:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def write_record(path: Path, record: Mapping[str, Any]) -> None:
    with whole_file(path) as draft:
        draft.write_text(json.dumps(record, default=lambda array: array.tolist()), encoding="utf-8")


def request_stop(folder: Path) -> None:
    with suppress(OSError):
        (folder / RECORDS).mkdir(exist_ok=True)
        (folder / STOP).touch()


def withdraw_stop(folder: Path) -> None:
    with suppress(OSError):
        (folder / STOP).unlink()


def stop_requested(folder: Path) -> bool:
    return os.access(folder / STOP, os.F_OK)
