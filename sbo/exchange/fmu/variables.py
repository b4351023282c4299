"""A model's inputs and outputs as the variables of an FMU."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sbo.surrogate.outline import Input, Outline
from sbo.tables.columns import unit_in_name

Type = Literal["Real", "Integer", "Boolean", "Enumeration"]

LARGEST_INTEGER = 2**31 - 1
# What XML cannot hold, and the tabs and line breaks that FMI forbids in a name.
_FORBIDDEN = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]+")


@dataclass(frozen=True)
class Port:
    """`low`, `high` and `start` are an input's codes, in which the first of the `items` is 0."""

    name: str
    unit: str
    type: Type = "Real"
    low: float = 0.0
    high: float = 0.0
    start: float = 0.0
    items: tuple[str, ...] = ()
    type_name: str = ""


def ports(outline: Outline) -> tuple[list[Port], list[Port]]:
    """The inputs and the outputs. A value reference is a place in the two together."""
    given = [one.name for one in (*outline.inputs, *outline.outputs)]
    # A type must not have the name of a variable.
    names = distinct([*given, *(f"Choice{place + 1}" for place in range(len(outline.inputs)))])
    every = [Port(name, _unit(outline, own)) for name, own in zip(names, given, strict=False)]
    return list(map(_input, every, outline.inputs, names[len(given) :])), every[len(outline.inputs) :]


def plain(text: str) -> str:
    return _FORBIDDEN.sub(" ", str(text))


def distinct(names: Sequence[str]) -> list[str]:
    """The names as FMI allows them. One that needs no change keeps its spelling, and repeats are numbered."""
    cleaned = [plain(name).strip() or "unnamed" for name in names]
    result, taken, used, numbers = list(cleaned), set(cleaned), set[str](), dict[str, int]()
    for place in sorted(range(len(names)), key=lambda place: cleaned[place] != names[place]):
        name = cleaned[place]
        while name in used and result[place] in taken:
            numbers[name] = numbers.get(name, 1) + 1
            result[place] = f"{name}_{numbers[name]}"
        used.add(name)
        taken.add(result[place])
    return result


def _unit(outline: Outline, name: str) -> str:
    unit = plain(outline.units.get(name) or unit_in_name(name)).strip()
    # A dash means none, and `trace[11]` has an index.
    return unit if unit.strip("-–1") else ""


def _input(port: Port, column: Input, type_name: str) -> Port:
    name, unit = port.name, port.unit
    if column.categories:
        items = tuple(distinct(column.categories))
        return Port(name, "", "Enumeration", 0, len(items) - 1, column.start or 0, items, type_name)
    low, high = column.low, column.high
    whole = column.kind != "real" and all(end % 1 == 0 and abs(end) <= LARGEST_INTEGER for end in (low, high))
    middle = low if column.two_valued else low / 2 + high / 2
    start = min(max(middle if column.start is None else column.start, low), high)
    if not whole:
        return Port(name, unit, "Real", low, high, start)
    return Port(name, unit, "Boolean" if column.kind == "binary" else "Integer", low, high, start // 1)
