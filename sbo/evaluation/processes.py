"""Whether a process still runs. Each supervisor imports this module, so it stays light."""

import psutil


def is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


def recorded_process(pid: int, created: float) -> psutil.Process | None:
    """The one that a file names, if it is there. Its creation time tells it from a later one with the same pid."""
    try:
        process = psutil.Process(pid)
        return process if abs(process.create_time() - created) <= 1 else None
    except psutil.Error:
        return None
