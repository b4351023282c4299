"""Numbers out of a solver's files. Whatever is missing or in doubt is an error, never a guess."""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sbo.core.description import AXIS, VALUES
from sbo.core.files import decoded
from sbo.core.reductions import KINKED, REDUCTIONS
from sbo.core.solver_schema import TABLE_ENDINGS, DataTable, OutputTable
from sbo.core.tallies import SHORT_LIST, Nature, Tally
from sbo.core.wording import blame
from sbo.evaluation.attempt import Readings
from sbo.evaluation.solver.patterns import find_all, number_at, to_number

MAX_BYTES = 10**9
LABEL_LENGTH = 200
# The values behind a largest or a least are kept for the models, up to this many.
MOST_KEPT = 100_000
# Words beside the values that tell cases from a series. The first such word decides.
WORDS = {
    Nature.SERIES: re.compile(
        r"t|time\w*|it|iter\w*|inc\w*|cycle|epoch|res|resid\w*|history|nodes?|nodal|el|elem\w*|cells?|mesh|modes?"
    ),
    Nature.CASES: re.compile(r"alpha|alfa|aoa|polar|corners?|(?:load)?cases?|scenarios?"),
}
SWEPT = re.compile(r"(?i)\W*(?:time|freq|column_|[tf]\b)")
CLOCK = re.compile(r"(?im)^[ \t]*(time|iter\w*|increment|cycle)[ \t:=]+\d")


class Found(NamedTuple):
    """An output's items, the text that labels them, and the first column if they come from a table.

    `named` says that each item has a label of its own, in words.
    """

    items: Sequence[Any]
    label: str = ""
    axis: Sequence[Any] = ()
    named: bool = False
    unit: str = ""
    name: str = ""


def read_outputs(outputs: Mapping[str, OutputTable], folder: Path, opened: dict[Any, Any] | None = None) -> Readings:
    """Read an attempt's outputs. The fault of each that is missing names the output, the file and the cause."""
    readings, opened = Readings(), {} if opened is None else opened
    for name, output in outputs.items():
        try:
            found = find(output, name, folder / output.file, opened)
            values, tally = numbers_of(found.items[_used(output.take)]), _tally(found, output)
            if output.over is not None:
                steps = _over(output, name, folder / output.file, opened)
                values, axis = _along(values, steps.items[_used(output.take)])
                readings.units[name] = (found.unit or output.unit, steps.unit)
                tally = Tally(
                    tally.found, Nature.CASES if tally.nature == Nature.CASES else Nature.FREE, _end(axis, steps.name)
                )
            else:
                axis = np.array(found.axis if tally.end is not None and tally.nature == Nature.FREE else [])
        except (ValueError, OverflowError, RecursionError) as error:
            readings.faults[name] = f"{name} in {output.file}: {error}"
            continue
        readings[name], readings.tallies[name] = values if output.take == "all" else _take(values, output.take), tally
        if output.take == "all" or (output.take in KINKED and 1 < len(values) <= MOST_KEPT):
            kept = name if output.take == "all" else name + VALUES
            readings.beside |= {kept: values} | ({kept + AXIS: axis} if len(axis) else {})
    return readings


def read_data(table: DataTable, name: str, base: Path) -> tuple[np.ndarray, np.ndarray | None, tuple[str, str]]:
    """Measured values, their axis if they have one, and the units of both. A row that lacks either is left out."""
    if not (path := base / table.file).is_file():
        raise ValueError(f"there is no file {path}; paths start from the study's folder")
    way = OutputTable(**table.model_dump(exclude={"file"}, exclude_none=True), file=path.name, take="all")
    opened: dict[Any, Any] = {}
    with blame(table.file):
        found = find(way, name, path, opened)
        if table.over is None:
            return numbers_of(found.items), None, (found.unit or table.unit, "")
        steps = _over(way, name, path, opened)
        pairs = [pair for pair in zip(found.items, steps.items, strict=False) if not any(map(_is_gap, pair))]
        y, x = numbers_of([pair[0] for pair in pairs]), numbers_of([pair[1] for pair in pairs])
    return y[np.argsort(x, kind="stable")], np.sort(x), (found.unit or table.unit, steps.unit)


def _is_gap(item: Any) -> bool:
    return item is None or (isinstance(item, float) and math.isnan(item))


def find(output: OutputTable, name: str, path: Path, opened: dict[Any, Any]) -> Found:
    return _reader(output)[1](opened_file(output, name, path, opened), output, name)


def opened_file(output: OutputTable, name: str, path: Path, opened: dict[Any, Any]) -> Any:
    """Its text, JSON data or table, which `opened` keeps for the other outputs."""
    load = _reader(output)[0]
    if (key := (path, output.encoding, output.header, load)) not in opened:
        opened[key] = load(_existing(path), output, name)
    return opened[key]


def runs_backwards(output: OutputTable, name: str, path: Path, opened: dict[Any, Any]) -> bool:
    """Whether the file has a curve along a falling axis."""
    axis = numbers_of(_over(output, name, path, opened).items)
    return bool(axis[0] > axis[-1])


def _over(output: OutputTable, name: str, path: Path, opened: dict[Any, Any]) -> Found:
    way = "pattern" if output.pattern is not None else "key" if _reader(output)[0] is _json else "column"
    over = output.over if way == "column" else str(output.over)
    return find(output.model_copy(update={way: over}), name, path, opened)


def _along(values: np.ndarray, items: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
    """A curve along a rising axis."""
    axis = numbers_of(items)
    if len(axis) != len(values):
        raise ValueError(f"it has {len(values)} values over {len(axis)} steps")
    values, axis = (values[::-1], axis[::-1]) if axis[0] > axis[-1] else (values, axis)
    if (np.diff(axis) < 0).any():
        raise ValueError(
            f"its steps turn back at {axis[(np.diff(axis) < 0).argmax()]:g}; does the file hold several sweeps?"
        )
    return values, axis


def _reader(output: OutputTable) -> tuple[Callable[..., Any], Callable[[Any, OutputTable, str], Found]]:
    ending = Path(output.file).suffix.lower()
    if output.pattern is not None:
        return _text, _matches
    if output.key is not None or (output.column is None and ending == ".json"):
        return _json, _items
    if output.column is not None or ending in TABLE_ENDINGS:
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
    return table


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
    return Found(data if isinstance(data, list) else [data], key, name=key)


def _cells(table: Any, output: OutputTable, name: str) -> Found:
    from sbo.tables.columns import find_column

    frame, column = table.frame, name if output.column is None else output.column
    if isinstance(column, str):
        column = list(frame.columns).index(find_column(frame.columns, column)) + 1
    if not 1 <= column <= frame.shape[1]:
        raise ValueError(f"there is no column {column}; they count from 1 to {frame.shape[1]}")
    first = frame.iloc[:, 0].tolist() * (column > 1)
    named, unit = (
        _are_names([cell for cell in first if isinstance(cell, str)]),
        table.units.get(frame.columns[column - 1], ""),
    )
    return Found(frame.iloc[:, column - 1].tolist(), frame.columns[0], first, named, unit, frame.columns[column - 1])


def _matches(text: str, output: OutputTable, name: str) -> Found:
    pattern = output.pattern or ""
    if not (matches := list(find_all(pattern, text))):
        raise ValueError(f"nothing matches the pattern {pattern}")
    numbers: list[Any] = [None] * len(matches)
    numbers[_used(output.take)] = [number_at(match, pattern) for match in matches[_used(output.take)]]
    labels = [
        text[max(text.rfind("\n", 0, m.start() + 1), m.start() - LABEL_LENGTH, 0) : m.end()]
        for m in matches[: SHORT_LIST + 1]
    ]
    # A log may give the time on a line of its own.
    clock = len(matches) > 1 and CLOCK.search(text, matches[0].end(), matches[1].start())
    return Found(numbers, f"{labels[0]} {clock[1] if clock else ''}", named=_are_names(labels), name=pattern)


def _are_names(labels: list[str]) -> bool:
    words = {tuple(re.findall(r"[^\W\d]{2,}", label)) for label in labels}
    return 1 < len(words) == len(labels) <= SHORT_LIST


def _used(take: str) -> slice:
    """Only the items that count have to be numbers."""
    return {"first": slice(1), "last": slice(-1, None)}.get(take, slice(None))


def numbers_of(items: Sequence[Any]) -> np.ndarray:
    if not items:
        raise ValueError("there are no values")
    return np.array([to_number(item) for item in items])


def _take(values: np.ndarray, take: str) -> float:
    return float(REDUCTIONS[take](values))


def _tally(found: Found, output: OutputTable) -> Tally:
    words = re.findall("[a-z]+", found.label.lower()) + re.findall("[a-z]+", Path(output.file).stem.lower())
    nature = next((nature for word in words for nature, known in WORDS.items() if known.fullmatch(word)), Nature.LIST)
    if found.named or (len(found.items) > SHORT_LIST and words[:1] in (["x"], ["y"], ["z"])):
        nature = Nature.CASES if found.named else Nature.SERIES
    axis = np.array(found.axis if all(type(value) is float for value in found.axis) else [])
    # Times and frequencies rise, and unlike iterations they are not whole. The solver may choose their steps.
    continuous = len(axis) > 1 and (np.diff(axis) >= 0).all() and (axis % 1).any() and output.take != "first"
    if nature != Nature.CASES and (output.take in ("first", "last") or (continuous and nature == Nature.SERIES)):
        nature = Nature.FREE
    return Tally(len(found.items), nature, _end(axis, found.label) if continuous else None)


def _end(axis: np.ndarray, label: str) -> float | None:
    """Only times and frequencies have to end alike. A length may follow the design."""
    return float(axis[-1]) if SWEPT.match(label.strip()) else None
