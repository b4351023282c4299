"""The values that arithmetic works on, each for n designs at once: numbers, curves, and either for each case."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sbo.core.description import RunFault
from sbo.core.reductions import REDUCTIONS
from sbo.core.variable import Variable

# A solver's last step may fall this share of the range short of a point.
END_SLACK = 1e-3


@dataclass(frozen=True, eq=False)
class Curve:
    """Values y, (n, k) or (1, k), along the rising axis x (k,); or a plain list, without one.

    A `measured` curve exists at its points alone. Any other is taken as straight between them.
    """

    name: str
    y: np.ndarray
    x: np.ndarray | None = None
    measured: bool = False


class Text(NamedTuple):
    """A choice among texts, which can only be compared."""

    variable: Variable
    codes: np.ndarray


class Cases(dict[str, Any]):
    """A value for each case."""


Value: TypeAlias = float | np.ndarray | Curve | Cases | Text


def _in_each_case(function: Callable[..., Value], values: tuple[Any, ...]) -> Cases | None:
    cases = next((value for value in values if isinstance(value, Cases)), None)
    return cases and Cases(
        {case: function(*(v[case] if isinstance(v, Cases) else v for v in values)) for case in cases}
    )


def combined(function: Callable[..., Any], *values: Value) -> Value:
    """Apply a function value by value. Curves meet at the points of measured data, or else at each other's steps."""
    if each := _in_each_case(lambda *own: combined(function, *own), values):
        return each
    if not (curves := [value for value in values if isinstance(value, Curve)]):
        return function(*values)
    grid = max(curves, key=lambda curve: (curve.measured, curve.x is not None))
    axes = [curve.x for curve in curves if curve.x is not None]
    if not grid.measured and len(axes) > 1:
        x = np.unique(np.concatenate(axes)).clip(max(x[0] for x in axes), min(x[-1] for x in axes))
        grid = replace(grid, x=np.unique(x))
    parts = (_on(value, grid) if isinstance(value, Curve) else np.reshape(value, (-1, 1)) for value in values)  # type: ignore[arg-type]
    return replace(grid, y=function(*parts))


def _on(curve: Curve, grid: Curve) -> np.ndarray:
    if curve.x is not None and grid.x is not None:
        return curve.y if curve.x is grid.x else _interpolated(curve, grid.x[None], grid.name)
    if curve.y.shape[1] != grid.y.shape[1]:
        raise RunFault(f"{curve.name} has {curve.y.shape[1]} values, but {grid.name} has {grid.y.shape[1]}")
    return curve.y


def _interpolated(curve: Curve, points: np.ndarray, asker: str) -> np.ndarray:
    """The curve at `points`, (n, p) or (1, p). It is never extended."""
    x = _axis(curve)
    slack, low, high = END_SLACK * (x[-1] - x[0]), np.nanmin(points, initial=x[0]), np.nanmax(points, initial=x[-1])
    if high > x[-1] + slack:
        raise RunFault(f"{curve.name} stops at {x[-1]:g}, short of {high:g}, which {asker} needs")
    if low < x[0] - slack:
        raise RunFault(f"{curve.name} starts at {x[0]:g}, after {low:g}, which {asker} needs")
    right = np.searchsorted(x, points).clip(min(1, len(x) - 1), len(x) - 1)
    share = np.clip((points - x[right - 1]) / np.maximum(x[right] - x[right - 1], 1e-300), 0, 1)
    before, after = (np.take_along_axis(curve.y, index, axis=1) for index in (right - 1, right))
    return before + share * (after - before)


def _axis(curve: Curve) -> np.ndarray:
    """A list runs along its positions."""
    return np.arange(curve.y.shape[1], dtype=float) if curve.x is None else curve.x


def _mean(curve: Curve) -> np.ndarray:
    """Over its axis, since a solver takes more steps where more happens. Measured points count alike."""
    if curve.x is None or curve.measured or curve.x[-1] == curve.x[0]:
        return curve.y.mean(axis=1)
    return _integral(curve) / (curve.x[-1] - curve.x[0])


SUMMARIES: dict[str, Callable[[Curve], np.ndarray]] = {
    **{name: lambda curve, take=take: take(curve.y) for name, take in REDUCTIONS.items()},  # type: ignore[misc]
    "mean": _mean,
    "rms": lambda curve: np.sqrt(_mean(replace(curve, y=np.square(curve.y)))),
}


def summary(name: str, value: Value) -> Value:
    """One number for a curve, in each case; or for the cases, if each has one number already."""
    if isinstance(value, Cases) and any(isinstance(own, Curve) for own in value.values()):
        return Cases({case: summary(name, own) for case, own in value.items()})
    if not isinstance(value, Curve):
        numbers = np.broadcast_arrays(*(value.values() if isinstance(value, Cases) else [value]))  # type: ignore[arg-type]
        value = Curve("", np.column_stack(numbers))
    return SUMMARIES[name](value)


def item(value: Value, index: int | slice) -> Value:
    if each := _in_each_case(item, (value, index)):
        return each
    if not isinstance(value, Curve):
        raise ValueError("only a list or a curve has [positions]")
    count = value.y.shape[1]
    if not (range(count)[index] if isinstance(index, slice) else -count <= index < count):
        raise RunFault(f"{value.name} has only {count} values, which count from 0")
    if isinstance(index, slice):
        return replace(value, y=value.y[:, index], x=None if value.x is None else value.x[index])
    return value.y[:, index]


def _at(curve: Curve, point: Any) -> np.ndarray:
    return _interpolated(curve, np.reshape(point, (-1, 1)), "at()")[:, 0]


def _between(curve: Curve, start: Any, end: Any) -> Curve:
    if np.ndim(start) or np.ndim(end) or not start < end:
        raise ValueError("a range along a curve needs two plain numbers, the smaller first")
    inside = _axis(curve)[(start <= _axis(curve)) & (_axis(curve) <= end)]
    x = inside if curve.measured else np.union1d(inside, [start, end])
    if not len(x):
        raise RunFault(f"{curve.name} has no point between {start:g} and {end:g}")
    return replace(curve, y=_interpolated(curve, x[None], "a range"), x=x)


def _integral(curve: Curve, *ends: Any) -> np.ndarray:
    curve = _between(curve, *ends) if ends else curve
    return np.asarray(np.trapezoid(curve.y, _axis(curve), axis=1))


def _crossing(curve: Curve, level: Any) -> np.ndarray:
    """Where it first passes the level, in either direction; NaN if it never does."""
    x, above = _axis(curve), curve.y - np.reshape(level, (-1, 1))
    passes = np.sign(above[:, :1]) * above <= 0
    right, rows = passes.argmax(axis=1), np.arange(len(above))
    before, after = above[rows, np.maximum(right - 1, 0)], above[rows, right]
    share = np.divide(after, after - before, out=np.zeros(len(rows)), where=after != before)
    return np.where(passes.any(axis=1), x[right] - share * (x[right] - x[right - 1]), np.nan)


# Each with the numbers of arguments that may follow the curve.
ALONG: dict[str, tuple[Callable[..., Value], tuple[int, ...]]] = {
    "at": (_at, (1,)),
    "interp": (_at, (1,)),
    "between": (_between, (2,)),
    "integral": (_integral, (0, 2)),
    "crossing": (_crossing, (1,)),
    "argmax": (lambda curve: _axis(curve)[curve.y.argmax(axis=1)], (0,)),
    "argmin": (lambda curve: _axis(curve)[curve.y.argmin(axis=1)], (0,)),
    "axis": (lambda curve: replace(curve, y=_axis(curve)[None]), (0,)),
}


def along(name: str, *values: Value) -> Value:
    if each := _in_each_case(lambda *own: along(name, *own), values):
        return each
    if not isinstance(values[0], Curve) or any(isinstance(value, Curve) for value in values[1:]):
        raise ValueError(f"{name}() takes a curve first, and after it only numbers")
    return ALONG[name][0](*values)
