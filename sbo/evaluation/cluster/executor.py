"""An executor on the jobs of a queue.

Dask only carries the calls. Left to place them, it would start one in a job's last minute, and blame it for the expiry.
"""

import logging
import math
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from sbo.evaluation.cluster.calls import MOST_LOSSES, Call, WorkerDied, deliver, is_death, make
from sbo.evaluation.cluster.fleet import Fleet
from sbo.evaluation.cluster.jobs import Job, Task
from sbo.evaluation.cluster.queues import QueueError, State, clock_time

if TYPE_CHECKING:
    from sbo.evaluation.cluster.scripts import Scripts

CHECK_SECONDS = 0.5
# A job's walltime is a call's time limit and this much more, in which it takes calls: a share of it, or these seconds.
SPARE_SHARE, SPARE_SECONDS = 0.25, 1800
# A job may take the first to start, and a call the second to write and read the solver's files.
START_SECONDS, HANDLING_SECONDS = 120, 10
# Without a limit, a call is expected to take so many times as long as the longest of the latest.
SAFETY_FACTOR, LATEST_CALLS = 1.5, 20
# A walltime that nobody chose grows by this factor when a call outlasts it.
GROWTH = 4
# The run stops when one call has seen so many jobs expire.
MOST_EXPIRIES, MOST_EXPIRIES_WITH_GROWTH = 2, 5

log = logging.getLogger("sbo")


class QueueExecutor(Executor):
    """One thread manages the jobs. Others only add to `_waiting` and set `_time_limit`."""

    def __init__(self, client: Any, scripts: "Scripts", workers: int) -> None:
        self._client, self._scripts, self._session = client, scripts, secrets.token_hex(8)
        self._fleet = Fleet(scripts, math.ceil(workers / scripts.slots))
        self._waiting: deque[Task] = deque()
        self._durations: deque[float] = deque(maxlen=LATEST_CALLS)
        self._time_limit: float | None = None
        self._error: BaseException | None = None
        self._accepting, self._wake, self._leaving = threading.Lock(), threading.Event(), threading.Event()
        self._closed, self._manager = False, threading.Thread(target=self._manage, daemon=True)

    def expect(self, time_limit: float | None) -> None:
        """No call takes longer than this."""
        if time_limit is None or time_limit == self._time_limit:
            return
        self._time_limit = time_limit
        if self._scripts.stated and self._scripts.walltime <= time_limit:
            log.warning(
                "the walltime of %s is no longer than the timeout of %s, so a slow run can stop the study; "
                "without a walltime, one follows from the timeout",
                *map(clock_time, (self._scripts.walltime, time_limit)),
            )

    def start(self) -> None:
        """Return once the queue has taken a job."""
        self._follow_time_limit()
        try:
            while not self._fleet.jobs:
                if not self._fleet.submit():
                    time.sleep(CHECK_SECONDS / 5)
        except QueueError as error:
            raise ValueError(str(error)) from error
        self._manager.start()

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        task = Task(Call(self._session, function, args, kwargs))
        with self._accepting:
            if self._error or self._closed:
                raise self._error or RuntimeError("cannot schedule new futures after shutdown")
            self._waiting.append(task)
        self._wake.set()
        return task.future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """The jobs end when the calls have. With `cancel_futures` they end at once."""
        with self._accepting:
            self._closed = True
        if cancel_futures:
            self._leaving.set()
        self._wake.set()
        if self._manager.ident is None:
            self._fleet.close()
        elif wait:
            self._manager.join()

    def reason_to_wait(self) -> str:
        return "".join(job.report.words for job in self._fleet.jobs[:1])

    def _tasks(self) -> list[Task]:
        return [*self._waiting, *(task for job in self._fleet.jobs for task in job.running + job.lost)]

    def _manage(self) -> None:
        try:
            while not (self._leaving.is_set() or (self._closed and not self._tasks())):
                self._wake.clear()
                if not self._step():
                    self._wake.wait(CHECK_SECONDS)
        except BaseException as error:
            with self._accepting:
                self._error = error
        for task in self._tasks():
            task.sent.cancel()
            with suppress(InvalidStateError):
                task.future.set_exception(self._error) if self._error else task.future.cancel()
        self._fleet.close()

    def _step(self) -> bool:
        """Return whether there is more to do at once. One job is submitted at a time, so that no result waits long."""
        fleet = self._fleet
        self._follow_time_limit()
        for job in fleet.jobs:
            self._collect(job)
        now = fleet.update()
        for job in list(fleet.jobs):
            if job.broken:
                if job.settled:
                    self._settle(job)
            elif job.walltime < fleet.walltime or (job.address and not job.has_time(self._expected_seconds, now)):
                if not job.running:
                    fleet.drop(job)
            elif job.address:
                self._fill(job, now)
        fleet.cancel_dropped()
        return fleet.submit()

    def _follow_time_limit(self) -> None:
        """The user's walltime stands, and so does a site's that is long enough."""
        limit, fleet = self._time_limit, self._fleet
        if limit and not self._scripts.stated and fleet.walltime < limit + START_SECONDS:
            fleet.walltime = 60 * math.ceil((limit + max(SPARE_SHARE * limit, SPARE_SECONDS)) / 60)

    @property
    def _expected_seconds(self) -> float:
        if self._time_limit and self._time_limit < self._fleet.walltime:
            return self._time_limit + HANDLING_SECONDS
        return SAFETY_FACTOR * max(self._durations, default=0.0) + HANDLING_SECONDS

    def _fill(self, job: Job, now: float) -> None:
        """A call that has seen a job expire waits for a new one."""
        if len(job.running) >= self._scripts.slots:
            return
        with self._accepting:
            self._waiting = deque(task for task in self._waiting if not task.future.cancelled())
            fitting = [task for task in self._waiting if not task.expiries or job.has_time(math.inf, now)]
            taken = fitting[: self._scripts.slots - len(job.running)]
            for task in taken:
                self._waiting.remove(task)
                job.running.append(task)
        for task in taken:
            task.began = now
            task.sent = self._client.get_executor(pure=False, workers=[job.address]).submit(make, task.call)
            task.sent.add_done_callback(lambda _: self._wake.set())

    def _collect(self, job: Job) -> None:
        for task in [task for task in job.running if task.sent.done()]:
            job.running.remove(task)
            if task.sent.cancelled() or is_death(task.sent.exception()):
                job.lost.append(task)
                job.broken = time.monotonic()
            else:
                self._durations.append(time.monotonic() - task.began)
                deliver(task.sent, task.future)

    def _settle(self, job: Job) -> None:
        """Run the lost calls of a broken job again, and replace the job once it has no others."""
        for task in job.lost:
            task.sent.cancel()
            if job.expired:
                self._note_expiry(job, task)
            elif job.report.state not in (State.TAKEN, State.WAITING):
                task.losses += 1
        again = [task for task in job.lost if task.losses < MOST_LOSSES]
        for task in set(job.lost) - set(again):
            with suppress(InvalidStateError):
                task.future.set_exception(WorkerDied(f"the call was lost {MOST_LOSSES} times; see {job.log}"))
        if again:
            why = "reached its walltime" if job.expired else "lost its run"
            said = f" ({job.report.words})" * job.report.over
            log.warning("job %s %s%s; the run goes to another job", job.number, why, said)
        if not job.running:
            self._fleet.drop(job)
        job.lost = []
        with self._accepting:
            self._waiting.extendleft(again)

    def _note_expiry(self, job: Job, task: Task) -> None:
        task.expiries += 1
        ran = (job.broken or job.ends) - task.began
        if task.expiries >= (MOST_EXPIRIES if self._scripts.chosen else MOST_EXPIRIES_WITH_GROWTH):
            raise QueueError(
                f"a simulation had run for {clock_time(ran)} when job {job.number} reached its walltime, though the "
                "job was new; give a longer walltime, or the solver a shorter timeout, and resume"
            )
        if not self._scripts.chosen and ran > job.span / 2 and GROWTH * job.walltime > self._fleet.walltime:
            self._fleet.walltime = GROWTH * job.walltime
            log.warning("a run outlasted its job; the walltime is now %s", clock_time(self._fleet.walltime))
