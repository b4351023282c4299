"""The tables of a store, and the migration from its earlier versions."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from functools import lru_cache
from itertools import accumulate, chain, compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sbo.core.description import Description, Measurement, Output
from sbo.core.gradients import Gradient
from sbo.core.runs import Evaluation, Status
from sbo.core.scatter import Scatter
from sbo.core.space import Space
from sbo.core.study import Study
from sbo.core.tallies import Tally, tallies_from
from sbo.core.variable import Variable
from sbo.evaluation.fingerprint.entries import Entry, text_of
from sbo.evaluation.secrets import ENVIRONMENT, SHORTEST_SECRET, masked

VERSION = 4
APPLICATION_ID = int.from_bytes(b"sbo1")
STATE: tuple[str, ...] = ("seed", "budget", "workers", "best_ids", "doubted_ids", "stop", "message", "remark", "resume")
STATE += ("model_error", "estimated_yield")

# A new store is made at version 1 and migrated, so that it cannot differ from an old one.
_VERSION_1 = (
    "CREATE TABLE study (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    """CREATE TABLE evaluations (id INTEGER PRIMARY KEY, name TEXT NOT NULL, design TEXT NOT NULL, state TEXT NOT NULL,
       outputs TEXT NOT NULL, reason TEXT NOT NULL, started REAL, ended REAL, earlier INTEGER NOT NULL)""",
    f"PRAGMA application_id = {APPLICATION_ID}",
)
_TO_VERSION_2 = (
    "ALTER TABLE evaluations ADD COLUMN version INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE evaluations ADD COLUMN tallies TEXT NOT NULL DEFAULT 'null'",
    "CREATE TABLE arrays (id INTEGER, name TEXT, shape TEXT NOT NULL, data BLOB NOT NULL, PRIMARY KEY (id, name))",
    "UPDATE evaluations SET state = 'lost' WHERE state = 'failed' AND reason GLOB 'its batch raised *'",
    "UPDATE evaluations SET version = 1 WHERE state != 'pending' AND NOT earlier",
    "PRAGMA user_version = 2",
)
_TO_VERSION_3 = (
    "ALTER TABLE evaluations ADD COLUMN forgotten INTEGER NOT NULL DEFAULT 0",
    "CREATE TABLE sources (key TEXT PRIMARY KEY, text TEXT NOT NULL)",
    "PRAGMA user_version = 3",
)
_TO_VERSION_4 = (
    "ALTER TABLE evaluations ADD COLUMN fidelity TEXT NOT NULL DEFAULT ''",
    """CREATE TABLE gradients (id INTEGER, name TEXT, variables TEXT NOT NULL, shape TEXT NOT NULL, data BLOB NOT NULL,
       PRIMARY KEY (id, name))""",
    "PRAGMA user_version = 4",
)
# The tables that have rows for each run.
RUN_TABLES = ("evaluations", "arrays", "gradients")
# The texts behind a fingerprint are kept up to so many characters: each, and in all.
LONGEST_SOURCE, ALL_SOURCES = 2**19, 2**23
_FLOATS = "<f8"


class StoreError(ValueError):
    """A store that cannot be read, written or continued."""


class Contents(NamedTuple):
    """A store holds no code, so the description has no `derive`. The evaluations hold what that last gave.

    `dialect` is the version whose kind of fingerprint it has, which stays 1 until a run has checked that.
    `folder` leads from the store's own to the one that holds the runs' folders.
    """

    description: Description
    evaluations: list[Evaluation]
    state: dict[str, Any]
    dialect: int
    folder: str | None


def version_of(db: sqlite3.Connection, path: Path) -> int:
    """0 for an empty file."""
    application, version = (db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version"))
    if application != APPLICATION_ID:
        if db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            raise StoreError(f"{path} is a database, but not a store of sbo's")
        return 0
    if version > VERSION:
        raise StoreError(f"the store {path} has format {version}, newer than this sbo reads; upgrade pymoo-sbo")
    return int(version)


def migrate(db: sqlite3.Connection, path: Path) -> None:
    """Bring an empty or older database to the present version."""
    version = version_of(db, path)
    for statement in chain(*(_VERSION_1, _TO_VERSION_2, _TO_VERSION_3, _TO_VERSION_4)[version:]):
        db.execute(statement)
    if version == 1 and (entries := _entries(db)):
        with reading(path):
            description = _described(entries["description"])
        _put(db, {"dialect": 1})
        # Version 1 held the solver's environment in clear, and failures may have quoted it.
        for key, secret in description.fingerprint.items():
            if key.startswith(ENVIRONMENT) and len(secret) >= SHORTEST_SECRET:
                names = (secret, f"${key.removeprefix(ENVIRONMENT)}")
                db.execute("UPDATE evaluations SET reason = replace(reason, ?, ?)", names)
                _put(db, {"message": _entries(db)["message"].replace(*names)})


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise StoreError(f"the store {path} is damaged: {error!r}") from error


def load(db: sqlite3.Connection, arrays: bool = True) -> Contents | None:
    if not (entries := _entries(db)):
        return None
    description, evaluations = _described(entries["description"]), {}
    rows = db.execute("SELECT * FROM evaluations ORDER BY id").fetchall()
    for number, name, design, state, values, reason, started, ended, earlier, version, counted, *later in rows:
        # A name becomes a folder that is written to and removed, so it must not lead elsewhere.
        if not re.fullmatch(r"\d+-[0-9a-f]+", name):
            raise ValueError("an evaluation has an invalid name")
        status, rest = Status[state.upper()], (reason, started, ended, bool(earlier), version, _tallies(counted))
        evaluations[number] = Evaluation(
            number, name, json.loads(design), status, json.loads(values), *rest, {}, bool(later[0]), {}, later[1]
        )
    for number, name, shape, data in db.execute(
        "SELECT * FROM arrays WHERE ? OR shape = '[]' ORDER BY rowid", (arrays,)
    ):
        evaluations[number].arrays[name] = np.frombuffer(data, _FLOATS).reshape(json.loads(shape))
    for number, name, variables, shape, data in db.execute(
        "SELECT * FROM gradients WHERE ? OR shape NOT LIKE '%,%' ORDER BY rowid", (arrays,)
    ):
        slopes = np.frombuffer(data, _FLOATS).reshape(json.loads(shape))
        evaluations[number].gradients[name] = Gradient(_names(variables), slopes)
    texts = dict(db.execute("SELECT key, text FROM sources"))
    description.fingerprint.update({k: Entry.of(v, texts[k]) for k, v in description.fingerprint.items() if k in texts})
    state = {key: entries[key] for key in STATE if key in entries}
    return Contents(
        description, list(evaluations.values()), state, entries.get("dialect", VERSION), entries.get("folder")
    )


def put_evaluation(db: sqlite3.Connection, one: Evaluation) -> None:
    design = _json({name: _label(value) for name, value in one.design.items()})
    row = (one.id, one.name, design, one.status.name.lower(), _json(one.values), one.reason, one.started, one.ended)
    rest = (one.earlier, one.version, _json(one.tallies), one.forgotten, one.fidelity)
    db.execute("INSERT OR REPLACE INTO evaluations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", (*row, *rest))


def put_arrays(db: sqlite3.Connection, one: Evaluation) -> None:
    """Its arrays and gradients, in place of all that it had."""
    for table in ("arrays", "gradients"):
        db.execute(f"DELETE FROM {table} WHERE id = ?", (one.id,))
    arrays = ((one.id, name, _json(a.shape), a.astype(_FLOATS).tobytes()) for name, a in one.arrays.items())
    db.executemany("INSERT INTO arrays VALUES (?, ?, ?, ?)", arrays)
    gradients = (
        (one.id, name, _json(variables), _json(slopes.shape), slopes.astype(_FLOATS).tobytes())
        for name, (variables, slopes) in one.gradients.items()
    )
    db.executemany("INSERT INTO gradients VALUES (?, ?, ?, ?, ?)", gradients)


def put_origin(db: sqlite3.Connection, fingerprint: dict[str, str], folder: str | None) -> None:
    """Keep the texts behind the present solver's fingerprint, and the path from the store to its runs' folders."""
    texts = {key: text for key, entry in fingerprint.items() if (text := text_of(entry)) is not None}
    keys = sorted((key for key in texts if len(texts[key]) <= LONGEST_SOURCE), key=lambda key: len(texts[key]))
    fitting = compress(keys, (total <= ALL_SOURCES for total in accumulate(len(texts[key]) for key in keys)))
    db.execute("DELETE FROM sources")
    db.executemany(
        "INSERT INTO sources VALUES (?, ?)", [(key, masked(texts[key])) for key in fitting if key.isprintable()]
    )
    _put(db, {"dialect": VERSION, "folder": folder})


def put_state(db: sqlite3.Connection, study: Study) -> None:
    _put(db, {key: getattr(study, key) for key in STATE})


def put_description(db: sqlite3.Connection, description: Description) -> None:
    variables = [{**vars(v), "options": [_label(option) for option in v.options]} for v in description.space.variables]
    for variable in variables:
        variable["scatter"] = variable["scatter"] and vars(variable["scatter"])
        if not isinstance(variable["name"], str):
            raise StoreError(f"a store needs variables that are named by text, unlike {variable['name']!r}")
        if len(set(map(_json, variable["options"]))) < len(variable["options"]):
            raise StoreError(f"a store cannot tell the options of {variable['name']!r} apart: {variable['options']}")
    rest = {one.name: getattr(description, one.name) for one in fields(description)[2:] if one.name != "derive"}
    _put(db, {"description": {"variables": variables, "outputs": list(map(asdict, description.outputs)), **rest}})


def option_key(option: Any) -> str:
    """The same text for an option and for its stored label."""
    return _json(_label(option))


def _described(entries: dict[str, Any]) -> Description:
    variables = tuple(map(_variable, entries.pop("variables")))
    outputs = tuple(Output(**given) for given in entries.pop("outputs"))
    entries["measurements"] = [Measurement(*given) for given in entries.get("measurements", ())]
    rest: dict[str, Any] = {key: tuple(value) if isinstance(value, list) else value for key, value in entries.items()}
    return Description(Space(variables).checked(), outputs, **rest)


def _variable(given: dict[str, Any]) -> Variable:
    if "decimals" not in given and given.get("step"):
        # Version 2 held a template's rounding as a step.
        given |= {"decimals": round(-np.log10(given["step"])), "step": None}
    scatter = given.get("scatter") and Scatter(**given["scatter"])
    return Variable(**{**given, "options": tuple(given["options"]), "scatter": scatter})


# Most runs have the same ones.
@lru_cache(maxsize=1024)
def _tallies(text: str) -> dict[str, Tally] | None:
    return tallies_from(json.loads(text))


@lru_cache(maxsize=16)
def _names(text: str) -> tuple[str, ...]:
    return tuple(json.loads(text))


def _entries(db: sqlite3.Connection) -> dict[str, Any]:
    return {key: json.loads(value) for key, value in db.execute("SELECT key, value FROM study")}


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
