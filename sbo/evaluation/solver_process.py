"""The study's side of an attempt: start its supervisor, wait for its mark, stop it, or clear what a kill left."""

import contextlib
import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from sbo.evaluation import solver_supervisor
from sbo.evaluation.solver_supervisor import DONE, JOB, LOCK, POLL_SECONDS, RECORDS, STOP, write_whole

# Outside the study's session or console group, so that the signal which ends the study does not reach it.
APART: dict[str, Any] = {"start_new_session": True, "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)}


def submit(folder: Path, job: dict[str, Any]) -> None:
    """Record the job. From here on the folder's inputs are complete, and any supervisor may start it."""
    (folder / RECORDS).mkdir(exist_ok=True)
    write_whole(folder / RECORDS / JOB, job)


def submitted(folder: Path) -> bool:
    return (folder / RECORDS / JOB).exists()


def finish(folder: Path, stop_requested: Callable[[Path], bool]) -> dict[str, Any]:
    """Return the mark of a submitted job, once it has one. This starts, awaits or adopts the job as need be."""
    records = folder / RECORDS
    # A second supervisor ends the solver of one that was killed.
    for _ in range(2):
        if (records / DONE).exists():
            break
        _supervise(folder, stop_requested)
    if not (records / DONE).exists():
        cause = (records / "log").read_text(errors="replace").strip().rpartition("\n")[2]
        # On a full disk this fails as the supervisor did, which stops the study and blames no design.
        write_whole(records / DONE, {"state": "unstarted", "program": "the solver's supervisor", "error": cause})
    return read_mark(folder)


def read_mark(folder: Path) -> dict[str, Any]:
    """How the job ended; empty if it has not."""
    mark = folder / RECORDS / DONE
    return dict(json.loads(mark.read_bytes())) if mark.exists() else {}


def stop(folder: Path) -> None:
    """End the job's process tree, and return once it is gone."""
    if submitted(folder) and not (folder / RECORDS / DONE).exists():
        (folder / RECORDS / STOP).touch()
        _supervise(folder, lambda folder: False)


def clear(folder: Path) -> None:
    """Remove all that an unfinished job left, so that none of it is read as a result."""
    records = folder / RECORDS
    records.mkdir(exist_ok=True)
    with FileLock(records / LOCK):
        # The job goes first: without it no supervisor starts, wherever this is cut short.
        (records / JOB).unlink(missing_ok=True)
        for path in [*records.iterdir(), *folder.iterdir()]:
            if path == records / LOCK or path.name.startswith(RECORDS):
                continue
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()


def _supervise(folder: Path, stop_requested: Callable[[Path], bool]) -> None:
    # -P keeps the script's folder off the import path, where its siblings would hide standard modules.
    command = [sys.executable, "-P", solver_supervisor.__file__, str(folder)]
    with (folder / RECORDS / "log").open("ab") as log:
        supervisor = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **APART)
    try:
        while supervisor.poll() is None:
            if stop_requested(folder):
                (folder / RECORDS / STOP).touch()
            with contextlib.suppress(subprocess.TimeoutExpired):
                supervisor.wait(POLL_SECONDS)
    except KeyboardInterrupt:
        (folder / RECORDS / STOP).touch()
        supervisor.wait()
        raise
