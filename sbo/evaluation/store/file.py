"""Opening, locking and writing a store.

Only the driving process writes. The journal is SQLite's rollback journal, since a write-ahead log needs shared memory,
which a network file system does not give.
"""

import gc
import os
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sbo.core.description import Description
from sbo.core.runs import Evaluation, Runs
from sbo.core.study import Study
from sbo.evaluation.fingerprint.entries import VOLATILE
from sbo.evaluation.store import sql
from sbo.evaluation.store.changes import change
from sbo.evaluation.store.sql import StoreError

BUSY_SECONDS = 60


def read_store(path: str | os.PathLike[str], arrays: bool = True) -> Study:
    """Read a study, which may be running. A choice that is not text or a number comes back as its label.

    Without `arrays`, curves and fields are left unread, which is quicker.
    """
    path = Path(path).resolve()
    if not path.is_file():
        raise StoreError(f"there is no store at {path}")
    # Not read-only: after a hard kill SQLite may have to roll a transaction back.
    with _reporting(path, "read"), ExitStack() as opened:
        db = opened.enter_context(closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", BUSY_SECONDS, uri=True)))
        db.execute("BEGIN")
        if sql.version_of(db, path) < sql.VERSION:
            # The file stays as it is, since the older sbo that made it may still be driving it.
            db.backup(db := opened.enter_context(closing(sqlite3.connect(":memory:"))))
            sql.migrate(db, path)
        with sql.reading(path):
            stored = sql.load(db, arrays)
    if stored is None:
        raise StoreError(f"the store {path} holds no study yet")
    with sql.reading(path):
        return Study(Runs.of(stored.description, stored.evaluations), **stored.state, running=_in_use(path))


class Store:
    """A store that this process holds, and no other. Any thread may write."""

    def __init__(self, path: str | os.PathLike[str], description: Description) -> None:
        self.path, self._description, self._turn = Path(path).resolve(), description, threading.Lock()
        if self.path.is_dir():
            raise StoreError(f"the store {self.path} is a folder; name a file, such as {self.path / 'study.db'}")
        with _reporting(self.path, "open"):
            self._lock = _acquire(self.path)
        try:
            with _reporting(self.path, "open"):
                self._db = sqlite3.connect(self.path, BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        except BaseException:
            self._lock.release()
            raise

    def resume(self, fingerprint_1: Callable[[], dict[str, str]]) -> Study:
        """Return the stored study under the present description, or refuse if its results would be stale."""
        with self._transaction("open") as db:
            older = sql.version_of(db, self.path) == 1
            db.execute("PRAGMA secure_delete = ON")
            sql.migrate(db, self.path)
            with sql.reading(self.path):
                stored = sql.load(db)
            if stored and (changed := change(stored, self._description, fingerprint_1 if older else None)):
                if any(evaluation.state in ("done", "stale") for evaluation in stored.evaluations):
                    raise StoreError(
                        f"the store {self.path} belongs to another problem: {changed}. Its results would be stale, so "
                        "undo the change, or move that file away to start afresh. If they still hold, a new store can "
                        "start from them, by start_from or initial=read_store(...); a Python problem can also state "
                        "its own identity, in a `fingerprint` attribute."
                    )
                # Failures alone say nothing about the problem that replaces a broken one.
                db.execute("DELETE FROM evaluations")
                db.execute("DELETE FROM arrays")
                stored = None
            study = self._continued(db, stored) if stored else Study(Runs.of(self._description))
            sql.put_description(db, study.description)
            sql.put_state(db, study)
        if older:
            # Pages that version 1 left free may still hold the solver's environment.
            with _reporting(self.path, "open"):
                self._db.execute("VACUUM")
        return study

    def _continued(self, db: sqlite3.Connection, stored: sql.Contents) -> Study:
        volatile = {key: text for key, text in stored.description.fingerprint.items() if text == VOLATILE}
        fingerprint, version = self._description.fingerprint | volatile, stored.description.version
        self._description = replace(self._description, fingerprint=fingerprint, version=version)
        for evaluation in stored.evaluations:
            if _rehome(evaluation, stored.description, self._description):
                sql.put_arrays(db, evaluation)
        with sql.reading(self.path):
            study = Study(Runs.of(self._description, self._with_options(stored.evaluations)), **stored.state)
        if self._description.derivation != stored.description.derivation:
            study = replace(study, runs=self._rederived(study.runs))
        if self._description.derive:
            for evaluation in map(study.runs.recorded, range(len(study.runs))):
                sql.put_evaluation(db, evaluation)
        return study

    def _rederived(self, runs: Runs) -> Runs:
        """The runs under new expressions or data. A row of a table cannot follow, if its goals came from curves."""
        judged = runs.has_responses
        if judged.sum() > 1 and not runs.succeeded[judged].any():
            reason = runs.reason(int(judged.argmax()))
            raise StoreError(f"no stored run has a result under [derived] and [data] as they now stand: {reason}")
        stranded = runs.earlier & runs.succeeded & ~judged
        reason = "its goals were computed under other expressions or data"
        kept = map(runs.recorded, range(len(runs)))
        return Runs.of(
            runs.description,
            (run.set_aside(reason) if old else run for run, old in zip(kept, stranded, strict=True)),
        )

    def write(self, evaluations: Sequence[Evaluation], description: Description | None = None) -> None:
        """Add or replace evaluations, and with them the description: all or none."""
        with self._transaction() as db:
            if description:
                sql.put_description(db, description)
            self._put(db, evaluations)

    def delete(self, evaluation: Evaluation) -> None:
        with self._transaction() as db:
            for table in ("evaluations", "arrays"):
                db.execute(f"DELETE FROM {table} WHERE id = ?", (evaluation.id,))

    def write_state(self, study: Study) -> None:
        with self._transaction() as db:
            sql.put_state(db, study)

    def close(self) -> None:
        with self._turn:
            self._db.close()
            self._lock.release()

    @contextmanager
    def _transaction(self, verb: str = "write") -> Iterator[sqlite3.Connection]:
        with self._turn, _reporting(self.path, verb), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield self._db

    def _put(self, db: sqlite3.Connection, evaluations: Iterable[Evaluation]) -> None:
        for evaluation in evaluations:
            # A reader has no code to derive outputs with, so their present values go in too. If the user's code
            # raises, the run must still be kept; the driver meets the error next.
            if self._description.derive:
                with suppress(Exception):
                    evaluation = Runs.of(self._description, [evaluation]).recorded(0)
            sql.put_evaluation(db, evaluation)
            sql.put_arrays(db, evaluation)

    def _with_options(self, evaluations: list[Evaluation]) -> list[Evaluation]:
        """Put the user's own objects back in place of the labels of choices."""
        for variable in self._description.space.variables:
            if variable.kind == "choice":
                options = {sql.option_key(option): option for option in variable.options}
                for evaluation in evaluations:
                    evaluation.design[variable.name] = options[sql.option_key(evaluation.design[variable.name])]
        return evaluations


def _rehome(run: Evaluation, old: Description, new: Description) -> bool:
    """A number is among a run's values only while it is declared as one. Return whether the arrays have gained any."""
    was, now = old.in_cases(old.responses), new.in_cases(new.responses)
    run.values.update({name: array.item() for name, array in run.arrays.items() if name in now and array.size == 1})
    moved = {name: np.array(run.values[name]) for name in was.keys() - now.keys() if name in run.values}
    run.arrays.update(moved)
    return bool(moved)


@contextmanager
def _reporting(path: Path, verb: str) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        advice = " What it held before is intact: remove the cause, then resume." if verb == "write" else ""
        raise StoreError(f"cannot {verb} the store {path}: {error}.{advice}") from error


def _lock_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.lock")


def _acquire(path: Path) -> Any:
    from filelock import FileLock, Timeout

    lock = FileLock(_lock_path(path), thread_local=False)
    for _ in range(2):
        try:
            # A reader holds the lock for an instant, to learn whether the study is running.
            lock.acquire(timeout=0.25)
            return lock
        except Timeout:
            # In a notebook the holder may be an abandoned ask/tell run.
            gc.collect()
    raise StoreError(f"the store {path} is in use by another run; wait for that to end, or stop it")


def _in_use(path: Path) -> bool:
    if not _lock_path(path).exists():
        return False
    from filelock import FileLock, Timeout

    try:
        with FileLock(_lock_path(path), timeout=0.02, poll_interval=0.01):
            return False
    except OSError as error:
        return isinstance(error, Timeout)
