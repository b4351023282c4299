"""Numbers out of a solver's files. Whatever is missing or in doubt is an error, never a guess."""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from sbo.core.files import decoded
from sbo.core.schema import OutputTable
from sbo.core.tallies import Nature, Tally
from sbo.evaluation.attempt import Readings
from sbo.evaluation.solver.patterns import find_all, number_at, to_number

MAX_BYTES = 10**9
LABEL_LENGTH = 200
TAKE: dict[str, Callable[[list[float]], float]] = {
    "first": itemgetter(0),
    "last": itemgetter(-1),
    "min": min,
    "max": max,
    "absmax": lambda numbers: max(map(abs, numbers)),
    "mean": fmean,
    "sum": math.fsum,
}
# Words beside the values that tell cases from a series. The first such word decides.
WORDS = {
    Nature.SERIES: re.compile(
        r"t|time\w*|it|iter\w*|inc\w*|cycle|epoch|res|resid\w*|history|nodes?|nodal|el|elem\w*|cells?|mesh|modes?"
    ),
    Nature.CASES: re.compile(r"alpha|alfa|aoa|polar|corners?|(?:load)?cases?|scenarios?"),
}


class Found(NamedTuple):
    """An output's items, the text that labels them, and the first column if they come from a table."""

    items: Sequence[Any]
    label: str = ""
    axis: Sequence[Any] = ()


def read_outputs(outputs: Mapping[str, OutputTable], folder: Path) -> Readings:
    """Read an attempt's outputs. The fault of each that is missing names the output, the file and the cause."""
    readings, opened = Readings(), {}
    for name, output in outputs.items():
        try:
            load, find = _reader(output)
            if (key := (output.file, output.encoding, output.header, load)) not in opened:
                opened[key] = load(_existing(folder / output.file), output, name)
            found = find(opened[key], output, name)
            readings[name], readings.tallies[name] = _take(found.items, output.take), _tally(found, output)
        except (ValueError, OverflowError, RecursionError) as error:
            readings.faults[name] = f"{name} in {output.file}: {error}"
    return readings


def _reader(output: OutputTable) -> tuple[Callable[..., Any], Callable[[Any, OutputTable, str], Found]]:
    ending = Path(output.file).suffix.lower()
    if output.pattern is not None:
        return _text, _matches
    if output.key is not None or (output.column is None and ending == ".json"):
        return _json, _items
    if output.column is not None or ending in (".csv", ".tsv", ".xlsx"):
        return _table, _cells
    return _text, _whole


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise ValueError("the solver did not write this file")
    if not path.stat().st_size:
        raise ValueError("the file is empty")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"the file is larger than {MAX_BYTES // 10**9} GB; have the solver write a summary")
    return path


def _text(path: Path, output: OutputTable, name: str) -> str:
    text = decoded(path.read_bytes(), output.encoding)
    if 4 * text.count("\0", 0, 1000) > len(text[:1000]):
        raise ValueError('it is binary, or UTF-16 without a byte-order mark; for that, add encoding = "utf-16-le"')
    return text


def _json(path: Path, output: OutputTable, name: str) -> Any:
    try:
        return json.loads(_text(path, output, name))
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON ({error})") from None


def _table(path: Path, output: OutputTable, name: str) -> Any:
    from sbo.tables.reader import load_table

    table = load_table(path, wanted=[output.column or name], header=output.header, encoding=output.encoding)
    # A row that is cut short may be the last, and the one before it is no result.
    if table.lost:
        raise ValueError(f"{table.lost[0]}; if that is as it should be, read this file with a pattern")
    if table.frame.empty:
        raise ValueError("it has no data rows")
    return table.frame


def _whole(text: str, output: OutputTable, name: str) -> Found:
    if len(text.split(maxsplit=1)) > 1:
        raise ValueError(f"{text.strip()[:40]!r} is not one number; give the output a pattern, key or column")
    return Found([text])


def _items(data: Any, output: OutputTable, name: str) -> Found:
    key = name if output.key is None else output.key
    for part in [key] if isinstance(data, dict) and key in data else key.split("."):
        try:
            data = data[int(part) if isinstance(data, list) else part]
        except (LookupError, TypeError, ValueError):
            found = f"; found {', '.join(list(data)[:12])}" if isinstance(data, dict) else ""
            raise ValueError(f"no key {part!r}{found}") from None
    return Found(data if isinstance(data, list) else [data], key)


def _cells(frame: Any, output: OutputTable, name: str) -> Found:
    from sbo.tables.columns import find_column

    column = name if output.column is None else output.column
    if isinstance(column, str):
        column = list(frame.columns).index(find_column(frame.columns, column)) + 1
    if not 1 <= column <= frame.shape[1]:
        raise ValueError(f"there is no column {column}; they count from 1 to {frame.shape[1]}")
    return Found(frame.iloc[:, column - 1].tolist(), frame.columns[0], frame.iloc[:, 0].tolist() * (column > 1))


def _matches(text: str, output: OutputTable, name: str) -> Found:
    pattern = output.pattern or ""
    if not (matches := list(find_all(pattern, text))):
        raise ValueError(f"nothing matches the pattern {pattern}")
    numbers: list[Any] = [None] * len(matches)
    numbers[_used(output.take)] = [number_at(match, pattern) for match in matches[_used(output.take)]]
    start, end = matches[0].span()
    return Found(numbers, text[max(text.rfind("\n", 0, start + 1), start - LABEL_LENGTH, 0) : end])


def _used(take: str) -> slice:
    """Only the items that count have to be numbers."""
    return {"first": slice(1), "last": slice(-1, None)}.get(take, slice(None))


def _take(items: Sequence[Any], take: str) -> float:
    if not items:
        raise ValueError("there are no values")
    return TAKE[take]([to_number(item) for item in items[_used(take)]])


def _tally(found: Found, output: OutputTable) -> Tally:
    words = re.findall("[a-z]+", found.label.lower()) + re.findall("[a-z]+", Path(output.file).stem.lower())
    nature = next((nature for word in words for nature, known in WORDS.items() if known.fullmatch(word)), Nature.LIST)
    axis = np.array(found.axis if all(type(value) is float for value in found.axis) else [])
    # Times and frequencies rise, and unlike iterations they are not whole. The solver may choose their steps.
    continuous = len(axis) > 1 and (np.diff(axis) >= 0).all() and (axis % 1).any() and output.take != "first"
    if nature != Nature.CASES and (output.take in ("first", "last") or (continuous and nature == Nature.SERIES)):
        nature = Nature.FREE
    return Tally(len(found.items), nature, float(axis[-1]) if continuous else None)
