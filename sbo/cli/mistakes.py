"""Mistakes in study.toml, each with its key and the likely fix."""

import difflib
import json
import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from sbo.cli.schema import StudyFile, Table

MAX_BYTES = 10_000_000
# What people who come from other tools type, where spelling alone would not find the key.
SYNONYMS = {
    "min": ("lower", "low", "lb", "xl", "minimum", "at_least"),
    "max": ("upper", "high", "ub", "xu", "maximum", "at_most", "limit"),
    "options": ("values", "choices", "levels", "categories"),
    "type": ("kind",),
    "goal": ("sense", "direction"),
    "equals": ("target", "value"),
    "budget": ("n_evals", "evaluations", "max_evals"),
    "workers": ("jobs", "n_jobs", "parallel"),
    "variables": ("parameters", "inputs"),
    "timeout": ("time_limit",),
    "pattern": ("regex",),
    "real": ("float", "continuous"),
    "integer": ("int",),
    "binary": ("bool", "boolean"),
    "choice": ("categorical",),
}
EXPECTED = {
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a finite number",
    "string_type": "text in quotes",
    "bool_type": "true or false",
    "list_type": "a list in [brackets]",
    "dict_type": "a table of names",
    "model_type": "a table",
}


class StudyError(ValueError):
    """A study file that cannot be used. The message names each key at fault."""

    def __init__(self, path: Path, *mistakes: str) -> None:
        super().__init__("\n".join(f"{path}: {mistake}" for mistake in mistakes))


@contextmanager
def blame(path: Path, key: str) -> Iterator[None]:
    """Report a ValueError as a mistake at `key`."""
    try:
        yield
    except StudyError:
        raise
    except ValueError as error:
        raise StudyError(path, f"{key}: {error}") from None


def nearest(word: str, known: Iterable[str]) -> str:
    """Suggest what was meant by a word that is not among the known ones."""
    known = list(known)
    close = [name for name in known if word.lower() in (name.lower(), *SYNONYMS.get(name, ()))]
    close = close or difflib.get_close_matches(word, known, 1)
    return f"did you mean {close[0]!r}?" if close else f"use one of {', '.join(known)}"


def read_study_file(path: Path) -> StudyFile:
    if not path.is_file():
        raise StudyError(path, "no such study file; `sbo init NAME` writes one")
    if path.stat().st_size > MAX_BYTES:
        raise StudyError(path, f"is larger than {MAX_BYTES // 10**6} MB, so it is not a study file")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise StudyError(path, "is not UTF-8 text; save it as UTF-8") from None
    try:
        return StudyFile.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise StudyError(path, _syntax(str(error), text)) from None
    except ValidationError as error:
        raise StudyError(path, *dict.fromkeys(map(_explain, error.errors()))) from None


def _syntax(message: str, text: str) -> str:
    place = re.search(r"at line (\d+)", message)
    if not place:
        return f"{message}; is a quote or a bracket left open?"
    line = text.split("\n")[int(place[1]) - 1].strip()
    hints = {
        "[“”‘’\xa0]": "retype the quotes and spaces, which a word processor has changed",
        r'"[^"]*\\': "put text with backslashes in 'single quotes'",
        r"=\s*-?\d+,\d": "write decimals with a point",
        r"=\s*-?\.\d|\d\.(?!\d)": "write a digit on both sides of the point, as in 0.5 and 2.0",
        r"\b(True|False)\b": "write true and false in lower case",
        r"=\s*(?!true|false)[A-Za-z<>≤≥]": "put text in quotes",
        r"^[^=\"']*\w +\w[^=]*=|^[^=\"']*[^\x00-\x7f][^=]*=": "put a name with spaces or special letters in quotes",
    }
    hint = next((f"; {hint}" for pattern, hint in hints.items() if re.search(pattern, line)), "")
    return f"{message}{hint}\n    {line[:200]}"


def _explain(error: Any) -> str:
    location, kind, value = error["loc"], error["type"], error["input"]
    key, name = ".".join(map(str, location)), str(location[-1])
    keys = _keys(location[:-1])
    if len(location) > 1 and name in StudyFile.model_fields and name not in keys and not isinstance(value, dict):
        return f"{key}: belongs at the top of the file, above the first [table]"
    if kind == "extra_forbidden":
        return f"{key}: unknown key; {nearest(name, keys)}"
    if kind == "missing":
        return f"{key}: is missing; add it"
    if kind == "value_error":
        return f"{key}: {error['ctx']['error']}"
    shown = json.dumps(value, default=str, ensure_ascii=False)[:80]
    if kind == "literal_error":
        known = re.findall(r"'(\w+)'", error["ctx"]["expected"])
        return f"{key}: {shown} is unknown; {nearest(str(value), known)}"
    if kind in EXPECTED:
        quoted = isinstance(value, str) and kind in ("int_type", "float_type", "bool_type")
        return f"{key}: must be {EXPECTED[kind]}{' without quotes' if quoted else ''}, not {shown}"
    return f"{key}: {error['msg'].replace('Input should', 'must')}, not {shown}"


def _keys(location: Sequence[str]) -> list[str]:
    """The keys that the table at `location` takes; none where the user chooses them."""
    kind: Any = StudyFile
    for part in location:
        if isinstance(kind, type) and issubclass(kind, Table):
            kind = kind.model_fields[part].annotation
            kind = get_args(kind)[0] if type(None) in get_args(kind) else kind
        else:
            kind = get_args(kind)[-1]
    return list(getattr(kind, "model_fields", ()))
