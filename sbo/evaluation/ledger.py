"""The driver's account of a study: every change goes to the store first, if there is one."""

import shutil
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sbo.core.description import Description
from sbo.core.files import PathLike
from sbo.core.runs import Evaluation, Runs
from sbo.core.study import Study
from sbo.evaluation.attempt import Outcome, attempt_name
from sbo.evaluation.store.file import Store


class Ledger:
    """`study` is replaced at each change, never altered. `folder` holds the attempts' folders, if they are kept."""

    def __init__(self, description: Description, path: PathLike | None, folder: Path | None) -> None:
        self.path = None if path is None else Path(path).expanduser().resolve()
        self.folder = folder and folder.resolve()
        self.study = Study(Runs.of(description), running=True)
        self._scratch = self.path.with_name(f"{self.path.name}.attempts") if self.path and not folder else None
        self._store: Store | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_store": None}

    @property
    def runs(self) -> Runs:
        return self.study.runs

    @property
    def pending(self) -> list[Evaluation]:
        return self.runs.evaluations(self.runs.pending)

    def open(self) -> bool:
        """Take hold of the store and read it, unless that is done. Return whether it was read."""
        unread = self.path is not None and self._store is None
        if self.path and unread:
            self._store = Store(self.path, self.study.description)
            try:
                self.study = self._store.resume()
            except BaseException:
                self.close()
                raise
        self.study = self.study if self.study.running else replace(self.study, running=True)
        return unread

    def close(self) -> None:
        self.study = replace(self.study, running=False)
        if self._store is None:
            return
        if self._scratch:
            # A kill may have come between storing a result and removing its folder.
            with suppress(OSError):
                left = {folder.name for folder in self._scratch.iterdir()}
                for name in left.intersection(self.runs.log["name"][~self.runs.pending]):
                    shutil.rmtree(self._scratch / name, ignore_errors=True)
                self._scratch.rmdir()
        self._store.close()
        self._store = None

    def row(self, evaluation: Evaluation) -> int:
        return int(np.searchsorted(self.runs.ids, evaluation.id))

    def folder_of(self, evaluation: Evaluation) -> Path | None:
        root = self.folder or self._scratch
        return root and root / evaluation.name

    def add(self, X: np.ndarray) -> list[Evaluation]:
        """Record designs that are about to run."""
        designs = self.study.description.space.decode(X)
        return self._append([Evaluation(0, "", design, started=time.time()) for design in designs])

    def add_earlier(self, runs: Runs) -> None:
        """Record results from before this study."""
        self._append([replace(runs.recorded(row), earlier=True, ended=None) for row in range(len(runs))])

    def restart(self, evaluation: Evaluation) -> Evaluation:
        """Record that a pending design starts again."""
        restarted = replace(evaluation, started=time.time())
        self._persist([restarted])
        self.enter(restarted)
        return restarted

    def finish(self, evaluation: Evaluation, outcome: Outcome) -> Evaluation:
        """Write a result to the store alone. Any thread may, so that it need not wait while the driver proposes."""
        finished = replace(
            evaluation,
            status=outcome.status,
            values=outcome.values,
            reason=outcome.reason,
            started=outcome.started or evaluation.started,
            ended=outcome.ended or time.time(),
            version=self.study.description.version,
        )
        self._persist([finished])
        if self._scratch and self._store:
            shutil.rmtree(self._scratch / evaluation.name, ignore_errors=True)
        return finished

    def enter(self, evaluation: Evaluation) -> None:
        """Bring the study in memory up to date with an evaluation that is in the store."""
        self._splice(self.row(evaluation), 1, [evaluation])

    def withdraw(self, evaluation: Evaluation) -> None:
        """Forget a design that never gave a result."""
        if self._store is not None:
            self._store.delete(evaluation)
        self._splice(self.row(evaluation), 1, [])

    def note(self, **state: Any) -> None:
        """Set how the run stands."""
        if any(getattr(self.study, key) != value for key, value in state.items()):
            self.study = replace(self.study, **state)
            if self._store is not None:
                self._store.write_state(self.study)

    def _append(self, evaluations: list[Evaluation]) -> list[Evaluation]:
        numbered = enumerate(evaluations, int(self.runs.ids.max(initial=0)) + 1)
        added = [replace(evaluation, id=number, name=attempt_name(number)) for number, evaluation in numbered]
        self._persist(added)
        self._splice(len(self.runs), 0, added)
        return added

    def _persist(self, evaluations: list[Evaluation]) -> None:
        if self._store is not None and evaluations:
            self._store.write(evaluations)

    def _splice(self, row: int, count: int, evaluations: list[Evaluation]) -> None:
        runs = self.runs.spliced(row, row + count, Runs.of(self.study.description, evaluations))
        self.study = replace(self.study, runs=runs)
