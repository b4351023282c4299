"""What differs between queues: how they write times, where a job's output goes, and what they say of their jobs."""

import math
import os
import re
import subprocess
from collections.abc import Callable
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

ANSWER_SECONDS = 300
# SLURM's reasons for which a job would wait for ever.
HOPELESS = re.compile(r"PartitionTimeLimit|PartitionConfig|BadConstraints|Invalid(Account|QOS)|Max\w*PerJob")


class QueueError(RuntimeError):
    """The queue cannot run the simulations, which is the fault of no design."""


class State(Enum):
    UNKNOWN = auto()
    WAITING = auto()
    HOPELESS = auto()
    RUNNING = auto()
    ENDING = auto()
    EXPIRED = auto()
    # Cancelled, preempted, or lost with its node.
    TAKEN = auto()
    ENDED = auto()


class Report(NamedTuple):
    """`words` are the queue's own."""

    state: State = State.UNKNOWN
    words: str = ""
    seconds_left: float | None = None

    @property
    def over(self) -> bool:
        return self.state in (State.HOPELESS, State.EXPIRED, State.TAKEN, State.ENDED)


class Queue(NamedTuple):
    """`name` and `cluster` are dask-jobqueue's. `reports` gives the user's jobs by their numbers."""

    name: str
    cluster: str
    walltime_directive: str
    seconds: Callable[[str], float]
    output_directives: Callable[[Path], list[str]]
    reports: Callable[[], dict[str, Report]]


def ask(*command: str) -> str:
    """Run one of the queue's commands, where Ctrl-C cannot cut it short and leave a job that nobody knows of."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=ANSWER_SECONDS,
            start_new_session=True,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise QueueError(str(error)) from error
    if done.returncode:
        raise QueueError((done.stderr or done.stdout).strip() or f"{command[0]} exited with code {done.returncode}")
    return done.stdout


def clock_time(seconds: float) -> str:
    minutes, seconds = divmod(math.ceil(seconds), 60)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{seconds:02d}"


def _clock_seconds(text: str) -> float:
    """[[hours:]minutes:]seconds"""
    return sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))


def _slurm_seconds(text: str) -> float:
    """minutes, minutes:seconds, hours:minutes:seconds, or days-hours[:minutes[:seconds]]. 0 is no limit."""
    if text.upper() in ("UNLIMITED", "INFINITE", "0"):
        return math.inf
    days, _, rest = text.rpartition("-")
    if days:
        return float(days) * 86400 + _clock_seconds(rest + ":0" * (2 - rest.count(":")))
    return _clock_seconds(rest if ":" in rest else f"{rest}:0")


def _slurm_output(log: Path) -> list[str]:
    """SLURM adds its own last words to the log, such as that the job ran out of memory."""
    pattern = str(log).replace("%", "%%").replace('"', '\\"')
    return [f'--output="{pattern}"', "--open-mode=append"]


SLURM_STATES = {
    **dict.fromkeys(("PENDING", "CONFIGURING", "REQUEUED"), State.WAITING),
    **dict.fromkeys(("RUNNING", "SUSPENDED", "STOPPED"), State.RUNNING),
    **dict.fromkeys(("TIMEOUT", "DEADLINE"), State.EXPIRED),
    **dict.fromkeys(("CANCELLED", "PREEMPTED", "NODE_FAIL", "BOOT_FAIL"), State.TAKEN),
    **dict.fromkeys(("COMPLETED", "FAILED", "OUT_OF_MEMORY"), State.ENDED),
    "COMPLETING": State.ENDING,
}
PBS_STATES = {**dict.fromkeys("QHWT", State.WAITING), **dict.fromkeys("CFX", State.ENDED), "R": State.RUNNING}


def _slurm_reports() -> dict[str, Report]:
    listing = ask("squeue", "--noheader", "--all", "--states=all", f"--user={os.getuid()}", "--format=%i|%T|%L|%P|%r")
    reports = {}
    for number, word, left, partitions, reason in re.findall(r"(?m)^(\d+)\|(\w+)\|(.*?)\|(.*?)\|(.*)$", listing):
        state = SLURM_STATES.get(word, State.UNKNOWN)
        if state == State.WAITING and re.search("requeued.held", reason):
            state = State.ENDED
        # Of several partitions, the reason is that of one alone.
        elif state == State.WAITING and HOPELESS.search(reason) and "," not in partitions:
            state = State.HOPELESS
        reports[number] = Report(
            state,
            word if reason == "None" else f"{word}, {reason}",
            _slurm_seconds(left) if state == State.RUNNING and re.fullmatch(r"[\d:-]+|UNLIMITED", left) else None,
        )
    return reports


def _pbs_reports() -> dict[str, Report]:
    rows = re.findall(r"(?m)^(\d+)\S* .* ([A-Z]) +\S+ *$", ask("qstat"))
    return {number: Report(PBS_STATES.get(letter, State.UNKNOWN), f"state {letter}") for number, letter in rows}


QUEUES = {
    "slurm": Queue(
        "slurm", "SLURMCluster", r"(?:^| )(?:-t|--time)[ =]*([\d:-]+)", _slurm_seconds, _slurm_output, _slurm_reports
    ),
    "pbs": Queue(
        "pbs", "PBSCluster", r"walltime=([\d:]+)", _clock_seconds, lambda log: ["-j oe", "-o /dev/null"], _pbs_reports
    ),
}
