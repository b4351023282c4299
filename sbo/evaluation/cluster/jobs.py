"""What the driver knows of one job of a queue, and of the calls in it. Times are on the driver's monotonic clock."""

import math
import os
import time
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sbo.evaluation.cluster.calls import Call
from sbo.evaluation.cluster.queues import Report, State

# A job is new, and takes any call, while it has this share of its time left.
NEW_SHARE = 0.9
# Where the queue does not say why a job ended, it expired if it had less than this share left.
EXPIRED_SHARE = 0.05
# The queue is asked why a job ended after the first of these, and has until the second to make up its mind.
SETTLING_SECONDS, MOST_SETTLING_SECONDS = 1.0, 60.0
TAIL_BYTES, TAIL_LINES = 4000, 12
# The script's last line in its log, which shows its end sooner than a queue may be asked.
FAREWELL = "the script of the job ended with exit code"


@dataclass(eq=False)
class Task:
    """A call, from its submission to its result. `sent` is its present try."""

    call: Call
    future: Future[Any] = field(default_factory=Future)
    sent: Future[bytes] = field(default_factory=Future)
    began: float = 0.0
    losses: int = 0
    expiries: int = 0


@dataclass(eq=False)
class Job:
    """`span` is the time that it had left when its worker connected. `setbacks` is their count at its submission."""

    name: str
    number: str
    log: Path
    walltime: float
    setbacks: int = 0
    report: Report = field(default_factory=Report)
    reported: float = -math.inf
    began: float | None = None
    exited: bool = False
    address: str | None = None
    ends: float = math.inf
    span: float = math.inf
    running: list[Task] = field(default_factory=list)
    lost: list[Task] = field(default_factory=list)
    # When it lost its worker or a call. From then on it takes no more.
    broken: float | None = None

    def hear(self, report: Report | None, now: float) -> None:
        """A job that was never listed may be on another of the site's clusters."""
        if report is None and self.report.words and not self.report.over:
            report = Report(State.ENDED, "no longer in the queue")
        self.report, self.reported = report or self.report, now
        if report and report.seconds_left is not None:
            self.ends = now + report.seconds_left

    def look(self, now: float) -> None:
        """Until it connects, its log shows whether it has begun and ended."""
        if self.address is None and (lines := self._tail()) is not None:
            self.began, self.exited = self.began or now, any(FAREWELL in line for line in lines)

    def connect(self, address: str, now: float) -> None:
        if self.report.seconds_left is None:
            self.ends = (self.began or now) + self.walltime
        self.address, self.span = address, max(self.ends - now, 1.0)

    def has_time(self, seconds: float, now: float) -> bool:
        return self.ends - now >= min(seconds, NEW_SHARE * self.span)

    @property
    def settled(self) -> bool:
        """Whether the queue has had its say on a broken job."""
        waited = self.reported - (self.broken or math.inf)
        return waited >= (MOST_SETTLING_SECONDS if self.report.state == State.ENDING else SETTLING_SECONDS)

    @property
    def expired(self) -> bool:
        if self.report.state in (State.EXPIRED, State.TAKEN):
            return self.report.state == State.EXPIRED
        return self.ends - (self.broken or time.monotonic()) < EXPIRED_SHARE * self.span

    def last_words(self) -> str:
        """How it ended, and the end of its log."""
        report, lines = self.report, self._tail()
        if report.state == State.HOPELESS:
            return f"job {self.number} can never start ({report.words}); check its walltime, queue and account"
        ending = f"job {self.number} ended before it connected" + f" ({report.words})" * report.over
        if lines:
            return "\n  ".join([f"{ending}. Its log, {self.log}, ends:", *lines])
        if lines is None and report.state != State.TAKEN:
            return f"{ending}, and left no log in {self.log.parent}; do the nodes see that folder?"
        return ending

    def _tail(self) -> list[str] | None:
        try:
            with self.log.open("rb") as file:
                file.seek(max(file.seek(0, os.SEEK_END) - TAIL_BYTES, 0))
                return list(filter(str.strip, file.read().decode(errors="replace").splitlines()))[-TAIL_LINES:]
        except OSError:
            return None
