"""Numbers out of a solver's files. Whatever is missing or in doubt is an error, never a guess."""

import json
import math
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import islice
from operator import itemgetter
from pathlib import Path
from statistics import fmean
from typing import Any

from sbo.core.files import decoded
from sbo.core.schema import OutputTable
from sbo.evaluation.solver.patterns import find_all, number_at, to_number

MAX_BYTES = 10**9
TAKE: dict[str, Callable[[list[float]], float]] = {
    "first": itemgetter(0),
    "last": itemgetter(-1),
    "min": min,
    "max": max,
    "absmax": lambda numbers: max(map(abs, numbers)),
    "mean": fmean,
    "sum": math.fsum,
}


def read_outputs(outputs: Mapping[str, OutputTable], folder: Path, optional: Collection[str] = ()) -> dict[str, float]:
    """Read an attempt's outputs. For any but the optional, a ValueError names the output, the file and the cause."""
    values, opened = {}, {}
    for name, output in outputs.items():
        try:
            load, find = _reader(output)
            if (output.file, load) not in opened:
                opened[output.file, load] = load(_existing(folder / output.file))
            values[name] = _take(find(opened[output.file, load], output, name), output.take)
        except (ValueError, OverflowError, RecursionError) as error:
            if name not in optional:
                raise ValueError(f"{name} in {output.file}: {error}") from None
    return values


def _reader(output: OutputTable) -> tuple[Callable[[Path], Any], Callable[[Any, OutputTable, str], list[Any]]]:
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


def _text(path: Path) -> str:
    return decoded(path.read_bytes())


def _json(path: Path) -> Any:
    try:
        return json.loads(_text(path))
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON ({error})") from None


def _table(path: Path) -> Any:
    from sbo.tables.reader import load_table

    table = load_table(path)
    # A row that is cut short may be the last, and the one before it is no result.
    if table.lost:
        raise ValueError(f"{table.lost[0]}; if that is as it should be, read this file with a pattern")
    return table.frame


def _whole(text: str, output: OutputTable, name: str) -> list[Any]:
    if len(text.split(maxsplit=1)) > 1:
        raise ValueError(f"{text.strip()[:40]!r} is not one number; give the output a pattern, key or column")
    return [text]


def _items(data: Any, output: OutputTable, name: str) -> list[Any]:
    key = name if output.key is None else output.key
    for part in [key] if isinstance(data, dict) and key in data else key.split("."):
        try:
            data = data[int(part) if isinstance(data, list) else part]
        except (LookupError, TypeError, ValueError):
            found = f"; found {', '.join(list(data)[:12])}" if isinstance(data, dict) else ""
            raise ValueError(f"no key {part!r}{found}") from None
    return data if isinstance(data, list) else [data]


def _cells(frame: Any, output: OutputTable, name: str) -> list[Any]:
    from sbo.tables.columns import find_column

    column = name if output.column is None else output.column
    if isinstance(column, str):
        return list(frame[find_column(frame.columns, column)].tolist())
    if not 1 <= column <= frame.shape[1]:
        raise ValueError(f"there is no column {column}; they count from 1 to {frame.shape[1]}")
    return list(frame.iloc[:, column - 1].tolist())


def _matches(text: str, output: OutputTable, name: str) -> list[Any]:
    pattern = output.pattern or ""
    matches = _wanted(find_all(pattern, text), output.take)
    numbers = [number_at(match, pattern) for match in matches]
    if not numbers:
        raise ValueError(f"nothing matches the pattern {pattern}")
    return numbers


def _wanted(items: Iterable[Any], take: str) -> Iterable[Any]:
    """Only the items that count have to be numbers."""
    if take == "first":
        return islice(items, 1)
    return deque(items, maxlen=1) if take == "last" else items


def _take(items: list[Any], take: str) -> float:
    if not items:
        raise ValueError("there are no values")
    return TAKE[take]([to_number(item) for item in _wanted(items, take)])
