"""All that a supervisor's solver starts: keeping track of it, and ending it. This is where systems differ."""

import ctypes
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from sbo.evaluation.processes import is_alive

# A solver gets this long to return its licence before it is killed.
GRACE_SECONDS = 3.0
PR_SET_CHILD_SUBREAPER = 36


class Descendants:
    """Those of this process from now on, even once their parents are gone."""

    def __init__(self) -> None:
        self._known = set[psutil.Process]()
        if sys.platform == "linux":
            # Orphans then pass to this process and not to init, so that even a daemon stays in the tree.
            ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        elif sys.platform == "win32":
            from sbo.evaluation.solver.windows import JobObject

            self._job = JobObject()
        # On Windows, the host of this process's console is its child.
        self._spared = {psutil.Process(), *psutil.Process().children()}

    def follow(self, solver: int) -> None:
        """Call this often while the solver runs."""
        if sys.platform == "linux":
            _reap_orphans(solver)
        else:
            self._find()

    def end(self) -> None:
        _end(self._find, _interrupt_console if sys.platform == "win32" else _terminate)

    def _find(self) -> set[psutil.Process]:
        self._known.update(psutil.Process().children(recursive=True))
        if sys.platform == "win32":
            for pid in self._job.pids():
                with suppress(psutil.Error):
                    self._known.add(psutil.Process(pid))
        self._known = set(filter(is_alive, self._known - self._spared))
        return self._known


def end_tree(root: psutil.Process) -> None:
    """End a process that another supervisor started, with its descendants."""
    known = {root}

    def find() -> set[psutil.Process]:
        with suppress(psutil.Error):
            known.update(root.children(recursive=True))
        return set(filter(is_alive, known))

    _end(find, _terminate)


def _end(find: Callable[[], set[psutil.Process]], ask: Callable[[set[psutil.Process]], None]) -> None:
    """Politely at first, and again while new processes appear."""
    for send in (ask, *[_kill] * 5):
        if not (processes := find()):
            return
        send(processes)
        deadline = time.monotonic() + GRACE_SECONDS
        while time.monotonic() < deadline and (any(map(is_alive, processes)) or (send is ask and find())):
            time.sleep(0.02)


def _terminate(processes: set[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.terminate()


def _kill(processes: set[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def _interrupt_console(_: set[psutil.Process]) -> None:
    """Windows has no SIGTERM. Ctrl-C goes to a whole console, which only the supervisor and its solver share."""
    if sys.platform == "win32":
        signal.signal(signal.SIGINT, lambda *_: None)
        with suppress(OSError):
            os.kill(0, signal.CTRL_C_EVENT)


def _reap_orphans(solver: int) -> None:
    """Do init's job, or a script that waits for its daemon's pid to vanish would wait for ever."""
    with suppress(ChildProcessError):
        while (dead := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)) and dead.si_pid != solver:
            os.waitpid(dead.si_pid, 0)
