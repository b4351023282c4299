"""The driver's account of a study: every change goes to the store first, if there is one."""

import copy
import os
import shutil
import time
from bisect import bisect_left
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from sbo.evaluation.attempt import Outcome, attempt_name
from sbo.evaluation.description import Description
from sbo.evaluation.record import Evaluation, Study
from sbo.evaluation.store import Store
from sbo.history import History


class Ledger:
    """A study, and its `history` kept beside it so that a step does not encode every design again."""

    study: Study
    history: History

    def __init__(self, description: Description, path: str | os.PathLike[str] | None, folder: Path | None) -> None:
        self.path = None if path is None else Path(path).expanduser().resolve()
        self.folder = folder and folder.resolve()
        self._scratch = self.path.with_name(f"{self.path.name}.attempts") if self.path and not folder else None
        self._store: Store | None = None
        self._take(Study(description))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_store": None}

    def frozen(self) -> "Ledger":
        """A copy of the study as it stands, without the store."""
        twin = copy.copy(self)
        twin.path, twin.study = None, replace(self.study, evaluations=list(self.study.evaluations))
        return twin

    def open(self) -> bool:
        """Take hold of the store and read it, unless that is done. Return whether it was read."""
        if self.path is None or self._store is not None:
            self.study.running = True
            return False
        self._store = Store(self.path, self.study.description)
        try:
            self._take(self._store.resume())
        except BaseException:
            self.close()
            raise
        return True

    def close(self) -> None:
        self.study.running = False
        if self._store is not None:
            if self._scratch:
                # A kill may have come between storing a result and removing its folder.
                with suppress(OSError):
                    left = {folder.name for folder in self._scratch.iterdir()}
                    self._remove_scratch([e for e in self.study.evaluations if e.name in left])
                    self._scratch.rmdir()
            self._store.close()
            self._store = None

    @property
    def pending(self) -> list[Evaluation]:
        return [self.study.evaluations[row] for row in np.flatnonzero(self.history.pending)]

    def row(self, evaluation: Evaluation) -> int:
        return bisect_left(self.study.evaluations, evaluation.id, key=lambda other: other.id)

    def folder_of(self, evaluation: Evaluation) -> Path | None:
        root = self.folder or self._scratch
        return root and root / evaluation.name

    def add(self, designs: list[dict[str, Any]], earlier: list[Outcome] | None = None) -> list[Evaluation]:
        """Record designs that are about to run, or results from before this study."""
        first = self.study.evaluations[-1].id + 1 if self.study.evaluations else 1
        added = [Evaluation(i, attempt_name(i), design, started=time.time()) for i, design in enumerate(designs, first)]
        if earlier is not None:
            added = [replace(ended(*pair), earlier=True, ended=None) for pair in zip(added, earlier, strict=True)]
        self.persist(added)
        self._splice(len(self.history), len(self.history), added)
        return added

    def persist(self, evaluations: list[Evaluation]) -> None:
        """Write to the store alone. Any thread may, so that a result need not wait while the driver proposes."""
        if self._store is None or not evaluations:
            return
        self._store.write(evaluations)
        self._remove_scratch(evaluations)

    def _remove_scratch(self, evaluations: list[Evaluation]) -> None:
        for evaluation in evaluations:
            if self._scratch and evaluation.state != "pending":
                shutil.rmtree(self._scratch / evaluation.name, ignore_errors=True)

    def enter(self, evaluation: Evaluation) -> None:
        """Bring the study in memory up to date with an evaluation that was persisted."""
        row = self.row(evaluation)
        self._splice(row, row + 1, [evaluation])

    def withdraw(self, evaluation: Evaluation) -> None:
        """Forget a design that never gave a result."""
        if self._store is not None:
            self._store.delete(evaluation)
        row = self.row(evaluation)
        self._splice(row, row + 1, [])

    def note(self, **state: Any) -> None:
        """Set how the run stands."""
        if any(getattr(self.study, key) != value for key, value in state.items()):
            vars(self.study).update(state)
            if self._store is not None:
                self._store.write_state(self.study)

    def _take(self, study: Study) -> None:
        self.study, self.history, study.running = study, study.history(), True

    def _splice(self, start: int, end: int, evaluations: list[Evaluation]) -> None:
        old, new = self.history, Study(self.study.description, evaluations).history()
        parts = [(getattr(old, field.name), getattr(new, field.name)) for field in fields(History)]
        self.history = History(*(np.concatenate([was[:start], rows, was[end:]]) for was, rows in parts))
        self.study.evaluations[start:end] = evaluations


def ended(evaluation: Evaluation, outcome: Outcome) -> Evaluation:
    return replace(
        evaluation,
        state="failed" if outcome.reason else "done",
        values=outcome.values,
        reason=outcome.reason,
        started=outcome.started or evaluation.started,
        ended=outcome.ended or time.time(),
    )
