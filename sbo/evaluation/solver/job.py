"""The worker's side of a program's run: start its supervisor, wait for its mark, stop it, or clear what a kill left."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import sbo
from sbo.core.files import decoded
from sbo.evaluation.folder import CALL, PROGRAM, RECORDS, STOP, locked, read_record, request_stop, write_record
from sbo.evaluation.locks import holder_path
from sbo.evaluation.solver.supervisor import ENVIRONMENT_VARIABLE, JOB, POLL_SECONDS, supervise

LOG = f"{RECORDS}/log"
# In a session or a hidden console of its own, which neither Ctrl-C nor the closing of the study's terminal reaches.
APART: dict[str, Any] = {"start_new_session": True, "creationflags": getattr(subprocess, "CREATE_NO_WINDOW", 0)}


def submit(folder: Path, job: dict[str, Any]) -> None:
    """Record the job. From here on the folder's inputs are complete, and any supervisor may start it."""
    (folder / RECORDS).mkdir(exist_ok=True)
    write_record(folder / JOB, job)


def submitted(folder: Path) -> bool:
    return (folder / JOB).exists()


def finish(folder: Path, environment: Mapping[str, str]) -> dict[str, Any]:
    """Return the mark of a submitted job, once it has one. This starts, awaits or adopts the job as need be."""
    # A second supervisor ends the solver of one that was killed.
    for _ in range(2):
        if not (folder / PROGRAM.mark).exists():
            _supervise(folder, environment)
    if (mark := read_record(folder / PROGRAM.mark)) is None:
        cause = decoded((folder / LOG).read_bytes()).strip().rpartition("\n")[2]
        mark = {"state": "unstarted", "program": "the solver's supervisor", "error": cause}
        # On a full disk this fails as the supervisor did, which stops the study and blames no design.
        write_record(folder / PROGRAM.mark, mark)
    return mark


def stop_attempt(folder: Path) -> None:
    """Ask an attempt to stop. If it runs a program, return once its whole process tree is gone."""
    request_stop(folder)
    if submitted(folder) and not (folder / PROGRAM.mark).exists():
        _supervise(folder, {})


def forget_environment(folder: Path) -> None:
    """Take the solver's environment out of a job that sbo 0.1 recorded."""
    if (recorded := read_record(folder / JOB)) and recorded.pop("environment", None):
        write_record(folder / JOB, recorded)


def clear(folder: Path) -> None:
    """Remove all that an unfinished job left, so that none of it is read as a result."""
    (folder / RECORDS).mkdir(exist_ok=True)
    # A supervisor that is just leaving has the log open, and Windows deletes no open file.
    kept = {folder / name for name in (RECORDS, STOP, LOG, PROGRAM.lock, *CALL)}
    with locked(folder, PROGRAM):
        kept |= {holder_path(folder / stage.lock) for stage in (CALL, PROGRAM)}
        # The job goes first: without it no supervisor starts, wherever this is cut short.
        (folder / JOB).unlink(missing_ok=True)
        for path in {*(folder / RECORDS).iterdir(), *folder.iterdir()} - kept:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()


def _supervise(folder: Path, environment: Mapping[str, str]) -> None:
    # It starts beside the package, so that it imports this very sbo and no module of the user's.
    command, beside = [sys.executable, "-m", supervise.__module__, str(folder)], Path(sbo.__file__).parents[1]
    passed = os.environ | {ENVIRONMENT_VARIABLE: json.dumps(environment)}
    with (folder / LOG).open("ab") as log:
        supervisor = subprocess.Popen(
            command, cwd=beside, env=passed, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **APART
        )
    try:
        # On Windows, Ctrl-C cannot break into a wait that has no limit.
        while supervisor.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                supervisor.wait(POLL_SECONDS)
    except KeyboardInterrupt:
        request_stop(folder)
        supervisor.wait()
        raise
