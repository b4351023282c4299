"""The process that watches one attempt: it starts the solver, keeps its time limit, and marks how it ended.

It runs apart from the study, so that it finishes its work when the study is killed. It is safe to start any number of
times on one attempt. Only the first starts the solver; the others wait for its lock and, if it died, clean up after it.
It imports little, since every attempt pays for its start.
"""

import contextlib
import ctypes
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

from sbo.evaluation.folder import PROGRAM, RECORDS, locked, read_record, stop_requested, write_record

# What to run, and which process runs it.
JOB, STARTED = f"{RECORDS}/job.json", f"{RECORDS}/started.json"
# The variable that brings the solver's environment, which may hold secrets and so is in no file.
ENVIRONMENT_VARIABLE = "SBO_SOLVER_ENVIRONMENT"
POLL_SECONDS = 0.2
# A solver gets this long to return its licence before it is killed.
GRACE_SECONDS = 3.0
# Ended by SIGHUP, SIGINT, SIGKILL or SIGTERM, as Python and as shells report it.
KILLED = {code for number in (1, 2, 9, 15) for code in (-number, 128 + number)}
PR_SET_CHILD_SUBREAPER = 36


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
    signal.signal(signal.SIGTERM, lambda *_: terminated.set())
    if sys.platform == "linux":
        # Orphans then pass to this process and not to init, so that even a daemon stays in the tree.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # Written before the start as well as after, so that no kill can lead to two solvers in one folder.
    write_record(folder / STARTED, {})
    start = time.monotonic()

    def cut_short() -> dict[str, Any] | None:
        if terminated.is_set() or stop_requested(folder):
            return {"state": "interrupted"}
        if job["timeout"] and time.monotonic() - start > job["timeout"]:
            return {"state": "timeout", "timeout": job["timeout"]}
        return None

    tree: set[psutil.Process] = set()
    environment = json.loads(os.environ.pop(ENVIRONMENT_VARIABLE))
    try:
        for command in job["commands"]:
            if ending := cut_short():
                return ending
            try:
                solver = _start(command, folder, environment, job["stdin"])
            except OSError as error:
                return {"state": "unstarted", "program": command[0], "error": error.strerror}
            if ending := _watch(solver, folder, tree, cut_short):
                return ending
            if solver.returncode not in job["exit_codes"]:
                # When a queue or a user kills everything, the solver may go first. That is no fault of its design.
                if solver.returncode in KILLED and terminated.wait(1):
                    return {"state": "interrupted"}
                return {"state": "failed", "program": command[0], "code": solver.returncode}
        return {"state": "finished"}
    finally:
        _end(tree, psutil.Process())


def _start(command: list[str], folder: Path, environment: dict[str, str], stdin: str | None) -> subprocess.Popen[bytes]:
    with (
        (folder / stdin if stdin else Path(os.devnull)).open("rb") as source,
        (folder / "stdout.txt").open("ab") as stdout,
        (folder / "stderr.txt").open("ab") as stderr,
    ):
        environment = os.environ | {"PWD": str(folder)} | environment
        # In a session of its own, so that a script which signals its whole group spares the supervisor.
        return subprocess.Popen(
            command, cwd=folder, env=environment, stdin=source, stdout=stdout, stderr=stderr, start_new_session=True
        )


def _watch(
    solver: subprocess.Popen[bytes],
    folder: Path,
    tree: set[psutil.Process],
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
        if sys.platform == "linux":
            _reap_orphans(solver.pid)
        else:
            tree.update(psutil.Process().children(recursive=True))
        waiter.join(POLL_SECONDS)
    return None


def _reap_orphans(solver: int) -> None:
    """Do init's job, or a script that waits for its daemon's pid to vanish would wait for ever."""
    with contextlib.suppress(ChildProcessError):
        while (dead := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)) and dead.si_pid != solver:
            os.waitpid(dead.si_pid, 0)


def _end(known: set[psutil.Process], root: psutil.Process) -> None:
    """End the known processes and the descendants of `root`: politely at first, and again while new ones appear."""
    for send in (psutil.Process.terminate, *[psutil.Process.kill] * 5):
        with contextlib.suppress(psutil.Error):
            known = known | set(root.children(recursive=True))
        if not any(map(_alive, known)):
            return
        for process in known:
            with contextlib.suppress(psutil.Error):
                send(process)
        deadline = time.monotonic() + GRACE_SECONDS
        while any(map(_alive, known)) and time.monotonic() < deadline:
            time.sleep(0.02)


def _alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


def _end_leftovers(started: dict[str, Any]) -> None:
    """End a solver whose supervisor was killed. Its creation time tells it from a later process with the same pid."""
    if started.get("host") != socket.gethostname():
        return
    with contextlib.suppress(psutil.Error):
        solver = psutil.Process(started["pid"])
        if abs(solver.create_time() - started["created"]) <= 1:
            _end({solver}, solver)


if __name__ == "__main__":
    supervise(Path(sys.argv[1]))
