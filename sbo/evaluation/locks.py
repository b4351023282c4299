"""A lock that holds between machines, even on a file system whose own locks are local to each.

The operating system's lock is taken first. Its holder then names itself in a file beside it, which it touches every few
seconds. On the holder's machine its process shows whether it lives. Elsewhere its touches do.
"""

import json
import logging
import os
import socket
import threading
import time
import weakref
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from filelock import FileLock, Timeout

from sbo.evaluation.processes import is_alive, recorded_process

TOUCH_SECONDS, POLL_SECONDS = 3.0, 0.1
# A holder on another machine is dead once it has been silent this long.
LEASE_SECONDS = 30.0
REMOVAL_TRIES = 10

Name = tuple[str, int, float, str]


def holder_path(lock: Path) -> Path:
    return lock.with_name(f"{lock.name}.holder")


class Holder(NamedTuple):
    """One whose name cannot be read has no `host`."""

    touched: float
    host: str = ""
    pid: int = 0
    created: float = 0.0
    lock: str = ""

    @classmethod
    def of(cls, lock: Path) -> "Holder | None":
        try:
            # NFS gives the present time of a file only to one who opens it.
            with holder_path(lock).open("rb") as file:
                touched, text = os.fstat(file.fileno()).st_mtime, file.read()
        except FileNotFoundError:
            return None
        except PermissionError:
            touched, text = holder_path(lock).stat().st_mtime, b""
        try:
            host, pid, created, path = json.loads(text)
            return cls(touched, str(host), int(pid), float(created), str(path))
        except (ValueError, TypeError):
            return cls(touched)

    @property
    def is_here(self) -> bool:
        return self.host == socket.gethostname()

    def lives(self, lock: Path) -> bool:
        if not self.is_here:
            return bool(self.host) and time.time() - self.touched < LEASE_SECONDS
        process = recorded_process(self.pid, self.created)
        # The copy of a folder is not held with the original.
        return process is not None and is_alive(process) and self.lock == str(lock.resolve())


class Lock:
    """Any thread may release it. So does its collection as garbage."""

    def __init__(self, path: Path) -> None:
        self.path, self._system = path, FileLock(path, thread_local=False)

    def acquire(self, timeout: float | None = None) -> bool:
        """Return False if a live holder outlasts `timeout`. It may take `LEASE_SECONDS` to learn whether one lives."""
        deadline = time.monotonic() + (timeout or 0)
        try:
            self._system.acquire(timeout=-1 if timeout is None else timeout)
        except Timeout:
            return False
        try:
            while not self._claim():
                if self._is_vacant():
                    continue
                if timeout is not None and time.monotonic() >= deadline:
                    self._system.release()
                    return False
                time.sleep(POLL_SECONDS)
        except BaseException:
            self._system.release()
            raise
        return True

    def release(self) -> None:
        self._leave()
        self._system.release()

    @property
    def is_kept(self) -> bool:
        """False once another has taken over, because this process was silent."""
        return _names(self.path, self._name)

    def _claim(self) -> bool:
        """Creating a file that must not exist is atomic between machines too."""
        self._name = (socket.gethostname(), os.getpid(), psutil.Process().create_time(), str(self.path.resolve()))
        try:
            with holder_path(self.path).open("x", encoding="utf-8") as file:
                json.dump(self._name, file)
        except FileExistsError:
            return False
        except OSError:
            holder_path(self.path).unlink(missing_ok=True)
            raise
        left = threading.Event()
        threading.Thread(target=_keep_touching, args=(holder_path(self.path), left), daemon=True).start()
        self._leave = weakref.finalize(self, _leave, self.path, self._name, left)
        return True

    def _is_vacant(self) -> bool:
        """Remove the file of a holder that is dead."""
        holder = Holder.of(self.path)
        if holder and (not holder.lives(self.path) if holder.is_here else self._stays_silent(holder)):
            holder_path(self.path).unlink(missing_ok=True)
        return Holder.of(self.path) is None

    def _stays_silent(self, holder: Holder) -> bool:
        """Clocks may differ, so even a holder that seems long dead is watched for two touches."""
        began, said = time.monotonic(), False
        while Holder.of(self.path) == holder:
            watched = time.monotonic() - began
            if watched > (LEASE_SECONDS if holder.lives(self.path) else 2 * TOUCH_SECONDS):
                return True
            if watched > 2 * TOUCH_SECONDS and not said:
                said = True
                logging.getLogger("sbo").warning("waiting to be sure that the run on %s has ended", holder.host)
            time.sleep(POLL_SECONDS)
        return False


def is_held(lock: Path) -> bool:
    return _is_locked_here(lock) or _has_live_holder(lock)


def is_held_unseen(lock: Path) -> bool:
    """By a holder of which this machine's system does not know. It then knows of none of that holder's other locks."""
    return _has_live_holder(lock) and not _is_locked_here(lock)


def _has_live_holder(lock: Path) -> bool:
    return (holder := Holder.of(lock)) is not None and holder.lives(lock)


def _is_locked_here(lock: Path) -> bool:
    if not lock.exists():
        return False
    try:
        with FileLock(lock, timeout=0.02, poll_interval=0.01):
            return False
    except OSError as error:
        return isinstance(error, Timeout)


def _keep_touching(path: Path, left: threading.Event) -> None:
    while not left.wait(TOUCH_SECONDS):
        with suppress(OSError):
            os.utime(path)


def _names(lock: Path, name: Name) -> bool:
    return (holder := Holder.of(lock)) is not None and holder[1:] == name


def _leave(lock: Path, name: Name, left: threading.Event) -> None:
    """Not in a forked child, and not once another has taken over."""
    left.set()
    # Windows deletes no file that a reader has open.
    for _ in range(REMOVAL_TRIES):
        with suppress(OSError):
            if os.getpid() == name[1] and _names(lock, name):
                holder_path(lock).unlink()
            return
        time.sleep(POLL_SECONDS)
