"""The process that watches one attempt: it starts the solver, keeps its time limit, and marks how it ended.

It runs apart from the study, so that it finishes its work when the study is killed. It is safe to start any number of
times on one attempt. Only the first starts the solver; the others wait for its lock and, if it died, clean up after it.
It imports little, since every attempt pays for its start.
"""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil

from sbo.core.files import WINDOWS
from sbo.evaluation.folder import PROGRAM, RECORDS, locked, read_record, stop_requested, write_record
from sbo.evaluation.processes import recorded_process
from sbo.evaluation.solver.descendants import Descendants, end_tree
from sbo.evaluation.solver.programs import batch_line, check_batch, find_program, is_batch

# What to run, and which process runs it.
JOB, STARTED = f"{RECORDS}/job.json", f"{RECORDS}/started.json"
# The variable that brings the solver's environment, which may hold secrets and so is in no file.
ENVIRONMENT_VARIABLE = "SBO_SOLVER_ENVIRONMENT"
QUEUE_VARIABLES = {"SLURM_JOB_ID", "PBS_JOBID"}
POLL_SECONDS = 0.2
# Ended by SIGHUP, SIGINT, SIGKILL or SIGTERM, as Python and as shells report it.
KILLED = {code for number in (1, 2, 9, 15) for code in (-number, 128 + number)}
# And by Windows, at Ctrl-C, at signing out and at shutting down.
KILLED |= {0xC000013A, 0xC000026B, 0x40010004}


def supervise(folder: Path) -> None:
    with locked(folder, PROGRAM):
        if (folder / PROGRAM.mark).exists() or not (job := read_record(folder / JOB)):
            return
        if (leftover := read_record(folder / STARTED)) is not None:
            _end_leftovers(leftover)
            ending: dict[str, Any] = {"state": "interrupted"}
        else:
            started = time.time()
            ending = _run(folder, job) | {"span": [started, time.time()]}
        write_record(folder / PROGRAM.mark, ending)


def _run(folder: Path, job: dict[str, Any]) -> dict[str, Any]:
    terminated = threading.Event()
    # Windows announces a shutdown as SIGBREAK.
    signal.signal(getattr(signal, "SIGBREAK", signal.SIGTERM), lambda *_: terminated.set())
    descendants = Descendants()
    # Written before the start as well as after, so that no kill can lead to two solvers in one folder.
    write_record(folder / STARTED, {})
    start = time.monotonic()

    def cut_short() -> dict[str, Any] | None:
        if terminated.is_set() or stop_requested(folder):
            return {"state": "interrupted"}
        if job["timeout"] and time.monotonic() - start > job["timeout"]:
            return {"state": "timeout", "timeout": job["timeout"]}
        return None

    # Windows compares the names without case, as `os.environ` does there.
    os.environ.update({"PWD": str(folder)} | json.loads(os.environ.pop(ENVIRONMENT_VARIABLE)))
    try:
        for command in job["commands"]:
            if ending := cut_short():
                return ending
            try:
                solver = _start(command, folder, job["stdin"])
            except (OSError, ValueError) as error:
                return {"state": "unstarted", "program": command[0], "error": getattr(error, "strerror", str(error))}
            if ending := _watch(solver, folder, descendants, cut_short):
                return ending
            failed = solver.returncode not in job["exit_codes"]
            # When a queue or a user kills everything, the solver may go first. That is no fault of its design. One that
            # catches the signal may exit with any code, even 0, and leave half a result.
            doubtful = (failed and solver.returncode in KILLED) or QUEUE_VARIABLES & os.environ.keys()
            if terminated.wait(1 if doubtful else 0):
                return {"state": "interrupted"}
            if failed:
                return {"state": "failed", "program": command[0], "code": solver.returncode}
        return {"state": "finished"}
    finally:
        descendants.end()


def _start(command: list[str], folder: Path, stdin: str | None) -> subprocess.Popen[bytes]:
    line: str | list[str] = command
    # Windows would look from the supervisor's own folder, and for no ending but .exe.
    if WINDOWS and (program := find_program(folder / command[0]) or find_program(command[0])):
        line = [program, *command[1:]]
        if is_batch(program):
            check_batch(program, command[1:], folder)
            line = batch_line(line)
    with (
        (folder / stdin if stdin else Path(os.devnull)).open("rb") as source,
        (folder / "stdout.txt").open("ab") as stdout,
        (folder / "stderr.txt").open("ab") as stderr,
    ):
        # In a session of its own, so that a script which signals its whole group spares the supervisor.
        return subprocess.Popen(
            line, cwd=folder, env=os.environ, stdin=source, stdout=stdout, stderr=stderr, start_new_session=True
        )


def _watch(
    solver: subprocess.Popen[bytes],
    folder: Path,
    descendants: Descendants,
    cut_short: Callable[[], dict[str, Any] | None],
) -> dict[str, Any] | None:
    """Wait for the solver, and return the reason if it has to be cut short."""
    with contextlib.suppress(psutil.NoSuchProcess):
        created = psutil.Process(solver.pid).create_time()
        write_record(folder / STARTED, {"host": socket.gethostname(), "pid": solver.pid, "created": created})
    waiter = threading.Thread(target=solver.wait, daemon=True)
    waiter.start()
    while waiter.is_alive():
        if ending := cut_short():
            return ending
        descendants.follow(solver.pid)
        waiter.join(POLL_SECONDS)
    return None


def _end_leftovers(started: dict[str, Any]) -> None:
    """End a solver whose supervisor was killed."""
    if started.get("host") == socket.gethostname() and (solver := recorded_process(started["pid"], started["created"])):
        end_tree(solver)


if __name__ == "__main__":
    supervise(Path(sys.argv[1]))
