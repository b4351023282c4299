"""An output's gradient out of a solver's files."""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from sbo.core.gradients import Gradient
from sbo.core.numbers import NUMBER
from sbo.core.reductions import REDUCTIONS
from sbo.core.solver_schema import VARIABLE, OutputTable
from sbo.core.space import Space
from sbo.evaluation.attempt import Readings
from sbo.evaluation.gradients import Fault, Misshapen, gradient_of
from sbo.evaluation.solver.outputs import find, numbers_of, opened_file, read_outputs, runs_backwards
from sbo.evaluation.solver.patterns import NOT_FINITE, find_all, number_at, to_number

SEPARATORS = re.compile(r"[\s,;:=\[\]()]+")
SLOPE = re.compile(f"{NUMBER.pattern}|{NOT_FINITE}")


def read_with_gradients(outputs: Mapping[str, OutputTable], space: Space, folder: Path) -> Readings:
    """An attempt's outputs, and the gradient of each that has one, or else why that is missing."""
    opened: dict[Any, Any] = {}
    readings = read_outputs(outputs, folder, opened)
    for name, output in outputs.items():
        if output.gradient is None or name not in readings:
            continue
        way = output.gradient_reading
        try:
            if gradient := _read(name, output, np.shape(readings[name]), space, folder, opened):
                readings.gradients[name] = gradient
            else:
                raise ValueError("it holds no number")
        except (ValueError, OverflowError, RecursionError) as error:
            text = f"solver.outputs.{name}.gradient in {way.file}: {error}"
            readings.gradient_faults[name] = Fault(text, isinstance(error, Misshapen))
    return readings


def _read(
    name: str, output: OutputTable, shape: tuple[int, ...], space: Space, folder: Path, opened: dict[Any, Any]
) -> Gradient | None:
    assert output.gradient
    way, order = output.gradient_reading, output.gradient.variables or ()
    if VARIABLE in way.way:
        names = order or [own for own, smooth in zip(space.names, space.differentiable, strict=True) if smooth]
        given = _each(name, output, names, folder, opened)
    else:
        given = _together(name, way, space, folder / way.file, opened)
    gradient = gradient_of("it", given, shape, space, order)
    if gradient and output.over is not None and runs_backwards(output, name, folder / output.file, opened):
        return gradient._replace(slopes=gradient.slopes[::-1])
    return gradient


def _each(name: str, output: OutputTable, names: Sequence[str], folder: Path, opened: dict[Any, Any]) -> dict[str, Any]:
    """Look for each variable's slope under its own name. Those that are not found are missing."""
    way, found, errors = output.gradient_reading, {}, []
    for variable in names:
        words = {"key": variable, "column": variable, "pattern": re.escape(variable), "file": variable}
        texts = {key: text for key in words if isinstance(text := getattr(way, key), str)}
        own = way.model_copy(update={key: text.replace(VARIABLE, words[key]) for key, text in texts.items()})
        try:
            found[variable] = _taken(_items(name, own, folder / own.file, opened), name, output, folder, opened)
        except Misshapen:
            raise
        except ValueError as error:
            errors.append(error)
    if errors and not found:
        raise errors[0]
    return found


def _taken(slopes: np.ndarray, name: str, output: OutputTable, folder: Path, opened: dict[Any, Any]) -> Any:
    """Several slopes by one variable belong to the values that the output is taken from."""
    if output.take == "all":
        return slopes
    if len(slopes) == 1 or output.take in ("first", "last", "mean", "sum"):
        return REDUCTIONS[output.take](slopes) if len(slopes) > 1 else slopes[0]
    values = numbers_of(find(output, name, folder / output.file, opened).items)
    if len(values) != len(slopes):
        raise Misshapen(f"it has {len(slopes)} slopes by one variable, for the {output.take} of {len(values)} values")
    signs = {"min": -1, "max": 1, "absmax": np.sign(values)}[output.take]
    return (slopes * (signs if output.take == "absmax" else 1))[np.argmax(signs * values)]


def _together(name: str, way: OutputTable, space: Space, path: Path, opened: dict[Any, Any]) -> Any:
    """All slopes from one place: by name if the file names the variables, and otherwise in order."""
    if isinstance(text := opened_file(way, name, path, opened), str) and way.pattern is not None:
        # They may follow the pattern in a row.
        last = [match for match in find_all(way.pattern, text) if not match.re.groups][-1:]
        if last and len(row := _leading(text[last[0].end() :].partition("\n")[0])) > 1:
            return row
    if isinstance(text, str):
        return _items(name, way, path, opened)
    found = find(way, name, path, opened)
    if len(found.items) == 1 and isinstance(found.items[0], Mapping):
        return {variable: _slopes(own) for variable, own in found.items[0].items()}
    labels = [str(label).strip() for label in found.axis]
    if set(labels) & set(space.names):
        return dict(zip(labels, _slopes(found.items), strict=True))
    return _slopes(found.items)


def _items(name: str, way: OutputTable, path: Path, opened: dict[Any, Any]) -> np.ndarray:
    """As for an output, but one that is no number is only missing."""
    if not isinstance(text := opened_file(way, name, path, opened), str):
        return np.array(_slopes(find(way, name, path, opened).items))
    if way.pattern is None:
        if len(row := _leading(text)) < len(list(filter(None, SEPARATORS.split(text)))):
            raise ValueError("the file holds more than numbers; give the gradient a pattern, key or column")
        return np.array(row)
    if not (matches := list(find_all(way.pattern, text))):
        raise ValueError(f"nothing matches the pattern {way.pattern}")
    return np.array([_or_nan(number_at, match, way.pattern) for match in matches])


def _leading(text: str) -> list[float]:
    """The numbers with which it starts."""
    return _slopes(list(takewhile(SLOPE.fullmatch, filter(None, SEPARATORS.split(text)))))


def _slopes(items: Any) -> Any:
    return list(map(_slopes, items)) if isinstance(items, list) else _or_nan(to_number, items)


def _or_nan(read: Any, *source: Any) -> float:
    try:
        return float(read(*source))
    except ValueError:
        return np.nan
