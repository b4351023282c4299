"""Keeps a number of jobs in a queue: submits them, hears how they stand, and gives up on a queue that runs none."""

import logging
import math
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from sbo.evaluation.cluster.jobs import SETTLING_SECONDS, Job
from sbo.evaluation.cluster.queues import QueueError, State

if TYPE_CHECKING:
    from sbo.evaluation.cluster.scripts import Scripts

# A setback is a refusal, or a round of jobs that end before they connect. The pause after each doubles. A queue that
# has run a job is given longer, since its trouble is more likely to pass.
MOST_SETBACKS, MOST_LATER_SETBACKS, LONGEST_PAUSE_SECONDS = 3, 6, 300
# A queue serves a whole site, so it is asked less and less often while nothing happens.
LONGEST_ASKING_SECONDS = 60
# So many jobs' logs are looked at in a second.
LOOKS = 100

log = logging.getLogger("sbo")


class Fleet:
    """`walltime` is what the next job asks for."""

    def __init__(self, scripts: "Scripts", size: int) -> None:
        self.scripts, self.size, self.walltime = scripts, size, scripts.walltime
        self.jobs: list[Job] = []
        self._dropped: list[Job] = []
        self._to_cancel: list[Job] = []
        self._setbacks, self._most_setbacks, self._paused_until = 0, MOST_SETBACKS, -math.inf
        self._asked = self._changed = self._looked = time.monotonic()

    def submit(self) -> bool:
        """Submit a job if one is lacking and no pause holds. Return whether that was tried."""
        if len(self.jobs) >= self.size or time.monotonic() < self._paused_until:
            return False
        try:
            job = self.scripts.submit(self.walltime)
        except QueueError as error:
            message = f"cannot submit a job to {self.scripts.queue.name}: {error}"
            # A site may limit a user's jobs, and those that it took still do the work.
            self._set_back(self._setbacks + 1, message, fatal=not self.jobs)
        else:
            job.setbacks, self._changed = self._setbacks, time.monotonic()
            self.jobs.append(job)
        return True

    def update(self) -> float:
        """Bring each job up to date with its files, its worker and the queue. Return the time for which that holds."""
        workers, now = self._workers(), time.monotonic()
        if now - self._looked > len(self.jobs) / LOOKS:
            self._looked = now
            for job in self.jobs:
                job.look(now)
        arrived = [job for job in self.jobs if job.address is None and job.name in workers]
        if arrived or self._is_time_to_ask(now):
            self._ask()
        now = time.monotonic()
        for job in arrived:
            job.connect(workers[job.name], now)
            self._setbacks, self._most_setbacks, self._paused_until = 0, MOST_LATER_SETBACKS, -math.inf
        for job in list(self.jobs):
            if job.address is None and (job.exited or job.report.over):
                self._fail(job)
            elif job.address and (job.name not in workers or job.report.over):
                job.broken = now if job.running else job.broken or now
                job.lost, job.running = job.lost + job.running, []
        return now

    def drop(self, job: Job) -> None:
        """A job that has only lost its worker finishes the runs in hand, whose marks their next tries adopt."""
        self.jobs.remove(job)
        self._dropped.append(job)
        if not (job.lost and job.report.state == State.RUNNING and job.name not in self._workers()):
            self._to_cancel.append(job)

    def cancel_dropped(self) -> None:
        jobs, self._to_cancel = self._to_cancel, []
        if jobs:
            # The queue complains of a job that has ended.
            with suppress(QueueError):
                self.scripts.cancel([job.number for job in jobs])

    def close(self) -> None:
        jobs = self.jobs + self._dropped
        self._to_cancel = [job for job in jobs if not job.report.over or job in self._to_cancel]
        self.cancel_dropped()
        self.jobs, self._dropped = [], []

    def _workers(self) -> dict[str, str]:
        return {worker.name: worker.address for worker in list(self.scripts.cluster.scheduler.workers.values())}

    def _is_time_to_ask(self, now: float) -> bool:
        if any(job.broken and not job.settled for job in self.jobs):
            self._changed = max(job.broken or 0 for job in self.jobs)
        pause = min(max(self._asked - self._changed, SETTLING_SECONDS), LONGEST_ASKING_SECONDS)
        return bool(self.jobs) and now - self._asked >= pause

    def _ask(self) -> None:
        try:
            reports = self.scripts.queue.reports()
        except QueueError as error:
            log.debug("the queue did not list its jobs: %s", error)
            reports = None
        self._asked = now = time.monotonic()
        for job in self.jobs:
            job.hear(job.report._replace(seconds_left=None) if reports is None else reports.get(job.number), now)

    def _fail(self, job: Job) -> None:
        self.drop(job)
        # Jobs that were submitted together fail together, which counts once.
        count = self._most_setbacks if job.report.state == State.HOPELESS else min(job.setbacks, self._setbacks) + 1
        self._set_back(count, job.last_words(), fatal=not any(other.address for other in self.jobs))

    def _set_back(self, count: int, message: str, fatal: bool) -> None:
        if fatal and count >= self._most_setbacks:
            raise QueueError(message)
        if count > self._setbacks:
            pause = min(2 ** (count - 1), LONGEST_PAUSE_SECONDS)
            self._setbacks, self._paused_until = count, time.monotonic() + pause
            if count <= self._most_setbacks:
                log.warning("trying again in %d s: %s", pause, message)
