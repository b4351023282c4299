"""The loop of a study whose aim is a model: it ends at the budget, or once the model is accurate enough."""

import math
from typing import Any

from sbo.algorithm.loop import Loop
from sbo.algorithm.sweep import Watcher
from sbo.core.runs import Runs
from sbo.core.study import Stop
from sbo.evaluation.attempt import Simulator
from sbo.evaluation.ledger import Ledger
from sbo.evaluation.scheduler import Finished
from sbo.search.model_error import error_sentence, model_error, unknown_error
from sbo.search.settings import CONFIRMING_SHARE
from sbo.search.task import Task


class Learning(Loop):
    """`earlier` holds the results from before the study, and the designs to run first, if it names any."""

    def __init__(self, task: Task, simulator: Simulator, ledger: Ledger, earlier: Runs | None, workers: int) -> None:
        initial = Runs.of(simulator.description) if earlier is None else earlier
        super().__init__(task, simulator, ledger, initial, workers, keeps_seed=False, exclusive=earlier is not None)
        self._error = unknown_error(task)

    def run(self, executor: Any, watcher: Watcher) -> None:
        self.ledger.note(model_error=self._error)
        self._check()
        while True:
            while not self.reason_to_stop():
                self._report(self.step(1, executor), watcher)
            for late in self.drain():
                self._report(late, watcher)
            # The verdict is on the model of all results, and late ones may have overturned it.
            self._estimate()
            if stop := self.reason_to_stop():
                return self.conclude(stop)

    def reason_to_stop(self) -> Stop:
        return "termination" if self._error["met"] else super().reason_to_stop()

    def remark(self) -> str:
        return f"{super().remark()} {error_sentence(self._error, self.ledger.runs.description)}".strip()

    def _report(self, finished: list[Finished], watcher: Watcher) -> None:
        self.update_best()
        self._check()
        watcher(self.ledger.study, [run.name for run, _ in finished])

    def _check(self) -> None:
        """An estimate costs a full fit, so it waits until the results have grown by a share."""
        assert self.task.accuracy
        # The first result shows whether a function returns the outputs that were named.
        self.task.accuracy.results(self.ledger.runs)
        then, now = (int(math.log(n or 1, CONFIRMING_SHARE)) for n in (self._error["results"], self._results))
        if self.task.accuracy.has_limit and now != then:
            self._estimate()

    def _estimate(self) -> None:
        if self._results != self._error["results"]:
            self._error = model_error(self.task, self.ledger.runs)
            self.ledger.note(model_error=self._error)

    @property
    def _results(self) -> int:
        return int(self.ledger.runs.succeeded.sum())
