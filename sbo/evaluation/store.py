"""The SQLite file that keeps a study. Its format is described in docs/optimize.md.

Only the driving process writes. The journal is SQLite's rollback journal, since a write-ahead log needs shared memory,
which a network file system does not give.
"""

import gc
import json
import os
import re
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from sbo.evaluation.description import ARGUMENT, Description, Output
from sbo.evaluation.record import Evaluation, Study
from sbo.space import Space, Variable

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"sbo1")
BUSY_SECONDS = 60
STATE = ("seed", "budget", "workers", "best_ids", "stop", "message")
TABLES = (
    "CREATE TABLE study (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    """CREATE TABLE evaluations (id INTEGER PRIMARY KEY, name TEXT NOT NULL, design TEXT NOT NULL, state TEXT NOT NULL,
       outputs TEXT NOT NULL, reason TEXT NOT NULL, started REAL, ended REAL, earlier INTEGER NOT NULL)""",
)


class StoreError(ValueError):
    """A store that cannot be read, written or continued."""


def read_store(path: str | os.PathLike[str]) -> Study:
    """Read a study, which may be running. A choice that is not text or a number comes back as its label."""
    path = Path(path).resolve()
    if not path.is_file():
        raise StoreError(f"there is no store at {path}")
    # Not read-only: after a hard kill SQLite may have to roll a transaction back.
    with _reporting(path, "read"), closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", BUSY_SECONDS, uri=True)) as db:
        db.execute("BEGIN")
        study = _load(db, path)
    if study is None:
        raise StoreError(f"the store {path} holds no study yet")
    study.running = _in_use(path)
    return study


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

    def resume(self) -> Study:
        """Return the stored study under the present description, or refuse if its results would be stale."""
        with self._transaction("open") as db:
            stored = _load(db, self.path)
            if stored is None:
                for statement in (*TABLES, f"PRAGMA application_id = {APPLICATION_ID}"):
                    db.execute(statement)
                db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            elif change := _change(stored.description, self._description):
                if any(evaluation.state != "failed" for evaluation in stored.evaluations):
                    raise StoreError(
                        f"the store {self.path} belongs to another problem: {change}. Its results would be stale, so "
                        "undo the change, or move that file away to start afresh."
                    )
                # Failures alone say nothing about the problem that replaces a broken one.
                db.execute("DELETE FROM evaluations")
                stored = None
            study = Study(self._description)
            if stored is not None:
                study = replace(stored, description=self._description, evaluations=self._with_options(stored))
            _put(db, {"description": _describe(self._description), **{key: getattr(study, key) for key in STATE}})
        return study

    def write(self, evaluations: Iterable[Evaluation]) -> None:
        """Add or replace evaluations, all or none."""
        rows = [
            (e.id, e.name, _json(e.design), e.state, _json(e.values), e.reason, e.started, e.ended, e.earlier)
            for e in (replace(e, design={name: _label(value) for name, value in e.design.items()}) for e in evaluations)
        ]
        with self._transaction() as db:
            db.executemany("INSERT OR REPLACE INTO evaluations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def delete(self, evaluation: Evaluation) -> None:
        with self._transaction() as db:
            db.execute("DELETE FROM evaluations WHERE id = ?", (evaluation.id,))

    def write_state(self, study: Study) -> None:
        with self._transaction() as db:
            _put(db, {key: getattr(study, key) for key in STATE})

    def close(self) -> None:
        with self._turn:
            self._db.close()
            self._lock.release()

    @contextmanager
    def _transaction(self, verb: str = "write") -> Iterator[sqlite3.Connection]:
        with self._turn, _reporting(self.path, verb), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield self._db

    def _with_options(self, stored: Study) -> list[Evaluation]:
        """Put the user's own objects back in place of the labels of choices."""
        for variable in self._description.space.variables:
            if variable.kind == "choice":
                options = {_json(_label(option)): option for option in variable.options}
                for evaluation in stored.evaluations:
                    evaluation.design[variable.name] = options[_json(evaluation.design[variable.name])]
        return stored.evaluations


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


def _load(db: sqlite3.Connection, path: Path) -> Study | None:
    application, version = (db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version"))
    if application != APPLICATION_ID:
        if db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            raise StoreError(f"{path} is a database, but not a store of sbo's")
        return None
    if version > FORMAT_VERSION:
        raise StoreError(f"the store {path} has format {version}, newer than this sbo reads; upgrade pymoo-sbo")
    try:
        state = {key: json.loads(value) for key, value in db.execute("SELECT key, value FROM study").fetchall()}
        evaluations = [
            Evaluation(number, name, json.loads(design), status, json.loads(values), reason, start, end, bool(earlier))
            for number, name, design, status, values, reason, start, end, earlier in db.execute(
                "SELECT * FROM evaluations ORDER BY id"
            ).fetchall()
        ]
        # A name becomes a folder that is written to and removed, so it must not lead elsewhere.
        if not all(re.fullmatch(r"\d+-[0-9a-f]+", evaluation.name) for evaluation in evaluations):
            raise ValueError("an evaluation has an invalid name")
        study = Study(_described(state["description"]), evaluations, **{key: state[key] for key in STATE})
        study.history()
        return study
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise StoreError(f"the store {path} is damaged: {error!r}") from error


def _put(db: sqlite3.Connection, entries: dict[str, Any]) -> None:
    db.executemany("INSERT OR REPLACE INTO study VALUES (?, ?)", [(key, _json(entries[key])) for key in entries])


def _json(value: Any) -> str:
    return json.dumps(value, default=np.generic.item)


def _label(value: Any) -> Any:
    """A design's value as JSON holds it: itself, or for other objects a text that is the same in every process."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if type(value).__repr__ is object.__repr__:
        return (
            f"{type(value).__name__}{ {name: _label(item) for name, item in getattr(value, '__dict__', {}).items()} }"
        )
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def _describe(description: Description) -> dict[str, Any]:
    variables = [{**vars(v), "options": [_label(option) for option in v.options]} for v in description.space.variables]
    for variable in variables:
        if not isinstance(variable["name"], str):
            raise StoreError(f"a store needs variables that are named by text, unlike {variable['name']!r}")
        if len(set(map(_json, variable["options"]))) < len(variable["options"]):
            raise StoreError(f"a store cannot tell the options of {variable['name']!r} apart: {variable['options']}")
    rest = {key: getattr(description, key) for key in ("name", "units", "fingerprint", "retries")}
    return {"variables": variables, "outputs": [asdict(output) for output in description.outputs], **rest}


def _described(entries: dict[str, Any]) -> Description:
    variables = (Variable(**{**fields, "options": tuple(fields["options"])}) for fields in entries.pop("variables"))
    outputs = tuple(Output(**fields) for fields in entries.pop("outputs"))
    return Description(Space(tuple(variables)), outputs, **entries)


def _change(old: Description, new: Description) -> str:
    """The first difference that makes old results wrong for the new problem, if there is one."""
    for kind, before, after in (
        ("variables", old.space.names, new.space.names),
        ("outputs", old.output_names, new.output_names),
    ):
        if set(before) != set(after):
            return f"its {kind} are {', '.join(before)}, not {', '.join(after)}"
    variables = {variable.name: variable for variable in new.space.variables}
    for was in old.space.variables:
        now = variables[was.name]
        if was.kind != now.kind:
            return f"its variable {was.name!r} is {was.kind}, not {now.kind}"
        kept = {_json(_label(option)) for option in now.options}
        if lost := [option for option in was.options if _json(option) not in kept]:
            return f"its variable {was.name!r} has the option {lost[0]!r}"
    for key in {**old.fingerprint, **new.fingerprint}:
        stored, given = old.fingerprint.get(key), new.fingerprint.get(key)
        if stored != given and not (key.startswith(ARGUMENT) and None in (stored, given)):
            return f"its {key} changed from {stored!r:.80} to {given!r:.80}"
    return ""
