"""Opening, locking and writing a store.

Only the driving process writes. The journal is SQLite's rollback journal, since a write-ahead log needs shared memory,
which a network file system does not give.
"""

import gc
import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from sbo.core.description import Description
from sbo.core.files import PathLike, relative_path
from sbo.core.old_runs import OldRuns
from sbo.core.runs import Evaluation, Runs, Status
from sbo.core.study import Study
from sbo.evaluation.locks import Holder, Lock, holder_path, is_held, is_held_unseen
from sbo.evaluation.store import sql
from sbo.evaluation.store.carrying import OUTDATED, as_guide, carried, newly_given, successor
from sbo.evaluation.store.changes import change, has_results
from sbo.evaluation.store.sql import StoreError

BUSY_SECONDS = 60


def read_store(path: str | os.PathLike[str], arrays: bool = True) -> Study:
    """Return the `Study` in a store, also during a run. A choice that is not text or a number comes back as its label.

    Without `arrays`, curves and fields are left unread, which is quicker.
    """
    return study_in(read_contents(Path(path), arrays), Path(path))


def read_contents(path: Path, arrays: bool) -> sql.Contents:
    path = path.resolve()
    if not path.is_file():
        raise StoreError(f"there is no store at {path}")
    deadline = time.monotonic() + BUSY_SECONDS
    # SQLite would take a write on another machine for one that was killed, and undo it. So this reads between writes.
    while is_held_unseen(_lock_path(path)):
        if (before := _last_commit(path)) is not None:
            try:
                stored = _read(path, arrays, "ro")
            except StoreError:
                if _last_commit(path) == before:
                    raise
            else:
                if _last_commit(path) == before:
                    return stored
        if time.monotonic() > deadline:
            raise StoreError(f"cannot read the store {path}: another machine keeps writing to it; try again")
        time.sleep(0.05)
    # Not read-only: after a hard kill SQLite may have to roll a transaction back.
    return _read(path, arrays, "rw")


def _last_commit(path: Path) -> bytes | None:
    """SQLite's count of changes, from the file's header; None during a write."""
    with _reporting(path, "read"), path.open("rb") as file:
        return None if path.with_name(f"{path.name}-journal").exists() else file.read(28)[24:]


def _read(path: Path, arrays: bool, mode: str) -> sql.Contents:
    with _reporting(path, "read"), ExitStack() as opened:
        db = opened.enter_context(closing(sqlite3.connect(existing_uri(path, mode), timeout=BUSY_SECONDS, uri=True)))
        db.execute("BEGIN")
        if sql.version_of(db, path) < sql.VERSION:
            # The file stays as it is, since the older sbo that made it may still be driving it.
            db.backup(db := opened.enter_context(closing(sqlite3.connect(":memory:"))))
            sql.migrate(db, path)
        with sql.reading(path):
            stored = sql.load(db, arrays)
    if stored is None:
        raise StoreError(f"the store {path} holds no study yet")
    return stored


def existing_uri(path: PathLike, mode: str = "rw") -> str:
    """Opens a database, and never creates one. Slashes are escaped too, or SQLite would refuse a share's server."""
    return f"file:{quote(os.fsencode(path), safe='')}?mode={mode}"


def study_in(stored: sql.Contents, path: Path, running: bool | None = None) -> Study:
    path = path.resolve()
    running = is_held(_lock_path(path)) if running is None else running
    with sql.reading(path):
        runs = Runs.of(stored.description, stored.evaluations)
        folder = Path(os.path.normpath(path.parent / stored.folder)) if stored.folder else None
        return Study(runs, **stored.state, running=running, folder=folder)


def own_files(path: Path) -> list[Path]:
    """A store and the files that go with it, which decide no result."""
    beside = (path.with_name(path.stem + suffix) for suffix in (".toml", "-results.csv", "-report.html", "-jobs"))
    return [path, holder_path(_lock_path(path)), *beside]


class Held:
    """A store that this process holds, and no other. Any thread may write."""

    def __init__(self, path: PathLike) -> None:
        self.path, self._turn = Path(path).resolve(), threading.Lock()
        if self.path.is_dir():
            raise StoreError(f"the store {self.path} is a folder; name a file, such as {self.path / 'study.db'}")
        with _reporting(self.path, "open"):
            self._lock = _acquire(self.path)
        try:
            with _reporting(self.path, "open"):
                self._db = sqlite3.connect(
                    self.path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
                )
        except BaseException:
            self._lock.release()
            raise

    def close(self) -> None:
        with self._turn:
            self._db.close()
            self._lock.release()

    @contextmanager
    def transaction(self, verb: str = "write") -> Iterator[sqlite3.Connection]:
        with self._turn, _reporting(self.path, verb), self._db:
            if not self._lock.is_kept:
                raise StoreError(f"another run has taken over the store {self.path}, or its lock was deleted")
            self._db.execute("BEGIN IMMEDIATE")
            yield self._db

    def load(self, db: sqlite3.Connection, arrays: bool = True) -> sql.Contents | None:
        """Bring the tables up to date and read them, as part of a transaction."""
        db.execute("PRAGMA secure_delete = ON")
        sql.migrate(db, self.path)
        with sql.reading(self.path):
            return sql.load(db, arrays)


class Store(Held):
    """The store of a run. `folder` holds the runs' folders, if they are kept."""

    def __init__(self, path: PathLike, description: Description, folder: Path | None = None) -> None:
        super().__init__(path)
        self._description, self._folder = description, folder

    def resume(
        self,
        fingerprint_1: Callable[[], dict[str, str]],
        old_runs: OldRuns | None = None,
        demote: Callable[[Evaluation], Evaluation] = as_guide,
    ) -> Study:
        """Return the stored study under the present description, or refuse if its results would be stale.

        `old_runs` is the user's word on a changed solver. Under "guide", each old run goes through `demote`.
        """
        with self.transaction("open") as db:
            stored = self.load(db)
            older, guide = stored is not None and stored.dialect == 1, False
            if stored and (changed := change(stored, self._description, fingerprint_1)) and not has_results(stored):
                for table in sql.RUN_TABLES:
                    db.execute(f"DELETE FROM {table}")
                stored = None
            elif stored and not changed.is_settled_by(old_runs):
                raise changed.refusal(self.path)
            elif stored and old_runs == OldRuns.GUIDE:
                # A new version of a solver shows in no file. But the same command, given again, only resumes.
                guide = bool(changed) or stored.description.guided != stored.description.version
            if stored and changed.coarse and old_runs != OldRuns.KEEP:
                stored = _without_outdated(db, stored, changed.coarse, demote)
            runs = self._continued(db, stored, demote if guide else None) if stored else Runs.of(self._description)
            if old_runs == OldRuns.GUIDE:
                self._description = replace(self._description, guided=self._description.version)
                runs = replace(runs, description=self._description)
            study = Study(runs, **stored.state if stored else {}, folder=self._folder)
            sql.put_description(db, study.description)
            folder = relative_path(self._folder, self.path.parent) if self._folder else None
            sql.put_origin(db, study.description.fingerprint, folder)
            sql.put_state(db, study)
        if stored and old_runs == OldRuns.GUIDE:
            since = "now only guide the search" if guide else "guide the search, as before; the later ones still count"
            logging.getLogger("sbo").warning("%d old runs %s", runs.guiding.sum(), since)
        if older:
            # Pages that version 1 left free may still hold the solver's environment.
            with _reporting(self.path, "open"):
                self._db.execute("VACUUM")
        return study

    def _continued(
        self, db: sqlite3.Connection, stored: sql.Contents, demote: Callable[[Evaluation], Evaluation] | None
    ) -> Runs:
        old, new = stored.description, successor(stored, self._description)
        if demote:
            new = replace(new, version=new.version + 1)
            stored = stored._replace(evaluations=list(map(demote, stored.evaluations)))
        self._description, runs = new, carried(stored, new, self.path)
        moved = bool(demote) or old.responses != new.responses
        for evaluation in map(runs.recorded, range(len(runs))) if moved or new.derive or newly_given(old, new) else ():
            sql.put_evaluation(db, evaluation)
            if moved:
                sql.put_arrays(db, evaluation)
        return runs

    def write(self, evaluations: Sequence[Evaluation], description: Description | None = None) -> None:
        """Add or replace evaluations, and with them the description: all or none."""
        with self.transaction() as db:
            if description:
                sql.put_description(db, description)
            self._put(db, evaluations)

    def delete(self, evaluation: Evaluation) -> None:
        with self.transaction() as db:
            for table in sql.RUN_TABLES:
                db.execute(f"DELETE FROM {table} WHERE id = ?", (evaluation.id,))

    def write_state(self, study: Study) -> None:
        with self.transaction() as db:
            sql.put_state(db, study)

    def _put(self, db: sqlite3.Connection, evaluations: Iterable[Evaluation]) -> None:
        for evaluation in evaluations:
            # A reader has no code to derive outputs with, so their present values go in too. If the user's code
            # raises, the run must still be kept; the driver meets the error next.
            if self._description.derive:
                with suppress(Exception):
                    evaluation = Runs.of(self._description, [evaluation]).recorded(0)
            sql.put_evaluation(db, evaluation)
            sql.put_arrays(db, evaluation)


def _without_outdated(
    db: sqlite3.Connection, stored: sql.Contents, changes: dict[str, str], demote: Callable[[Evaluation], Evaluation]
) -> sql.Contents:
    """Set the runs of changed coarse models aside. They are cheap and never a result, so nobody is asked."""
    old = {run.id: run for run in stored.evaluations if run.fidelity in changes and run.status != Status.STALE}
    for name in dict.fromkeys(run.fidelity for run in old.values()):
        logging.getLogger("sbo").warning("the runs of the coarse model %s are set aside: %s", name, changes[name])
    new = {
        run.id: run if run.status == Status.PENDING else run.set_aside(OUTDATED) for run in map(demote, old.values())
    }
    for run in new.values():
        sql.put_evaluation(db, run)
    return stored._replace(evaluations=[new.get(run.id, run) for run in stored.evaluations])


@contextmanager
def _reporting(path: Path, verb: str) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        advice = " What it held before is intact: remove the cause, then resume." if verb == "write" else ""
        raise StoreError(f"cannot {verb} the store {path}: {error}.{advice}") from error


def _lock_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.lock")


def _acquire(path: Path) -> Lock:
    lock = Lock(_lock_path(path))
    # A reader holds the lock for an instant, to learn whether the study is running.
    if lock.acquire(timeout=0.25):
        return lock
    # In a notebook the holder may be an abandoned ask/tell run.
    gc.collect()
    holder = Holder.of(lock.path)
    elsewhere = f" on {holder.host}" if holder and holder.host and not holder.is_here else ""
    if not elsewhere and lock.acquire(timeout=0.25):
        return lock
    raise StoreError(f"the store {path} is in use by another run{elsewhere}; wait for that to end, or stop it")
