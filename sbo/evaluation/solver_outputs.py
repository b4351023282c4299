"""Numbers out of a solver's files. Whatever is missing or in doubt is an error, never a guess."""

import json
import math
import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

from sbo.evaluation.settings import OutputTable

MAX_BYTES = 10**9
# Fortran writes 1.0D+03, and drops the letter from a three-digit exponent: 1.0-100. The last group refuses the start of
# 1.#INF and of 1.2.3.
NUMBER = re.compile(
    r"(?P<mantissa>[-+]?(?:\d++\.?+\d*+|\.\d++))(?:[eEdD](?P<exponent>[-+]?\d++)|(?P<bare>[-+]\d{3})(?![\d.]))?+"
    r"(?!#|\.\d|[eEdD][-+]|[eEdD]$)",
    re.MULTILINE,
)
GAP = re.compile(r"[ \t:=]*")
DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d")
TAKE: dict[str, Callable[[list[float]], float]] = {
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
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON ({error})") from None


def _table(path: Path) -> Any:
    from sbo.tables.reader import load_table

    table = load_table(path)
    # A row that is cut short may be the last, and the one before it is no result.
    if table.left_out:
        raise ValueError(f"{'; '.join(table.notes)}; read this file with a pattern")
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
    matches = list(re.finditer(output.pattern or "", text, re.MULTILINE))
    if not matches:
        raise ValueError(f"nothing matches the pattern {output.pattern}")
    return [_number_at(text, match) for match in matches]


def _number_at(text: str, match: re.Match[str]) -> str:
    """The text of the pattern's group or, without one, of the number that follows the match."""
    if match.re.groups:
        if not match[1] or not match[1].strip():
            return ""
        start = match.end(1) - len(match[1].lstrip())
    else:
        start = GAP.match(text, match.end()).end()  # type: ignore[union-attr]
    number = NUMBER.match(text, start)
    if not match.re.groups:
        return number[0] if number and not DECIMAL_COMMA.match(text, start) else text[start : start + 30].split("\n")[0]
    # A group such as ([\d.]+) stops short of the exponent of 1.0D+03, which would then pass as 1.
    if number and number.end("mantissa") <= match.end(1) < number.end() and not number["bare"]:
        return number[0]
    return match[1]


def _take(items: list[Any], take: str) -> float:
    if not items:
        raise ValueError("there are no values")
    if take in ("first", "last"):
        return to_number(items[0 if take == "first" else -1])
    return TAKE[take]([to_number(item) for item in items])


def to_number(item: Any) -> float:
    if isinstance(item, str):
        number = NUMBER.fullmatch(item.strip())
        if not number or (number["bare"] and "." not in number["mantissa"]):
            raise ValueError(f"{item.strip()[:40]!r} is not a number")
        item = float(f"{number['mantissa']}e{number['exponent'] or number['bare'] or 0}")
    if not isinstance(item, int | float) or not math.isfinite(item):
        raise ValueError(f"{str(item)[:40]} is not a finite number")
    return float(item)
