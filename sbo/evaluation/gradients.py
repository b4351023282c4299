"""Gradients as simulations give them. One that is missing or unusable never costs a run its values."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sbo.core.description import Description
from sbo.core.gradients import Gradient
from sbo.core.space import Space

if TYPE_CHECKING:
    from pymoo.core.problem import Problem

# The key under which a Python function returns the gradients of its responses.
GRADIENTS = "gradients"
PYMOO_KEYS = ("dF", "dG", "dH")
MOST_SLOPES = 10_000_000
AXES = "by design, goal and variable"


class Misshapen(ValueError):
    """A gradient that is there, but does not fit its response or the variables."""


class Fault(NamedTuple):
    """Why a run lacks a gradient."""

    text: str
    misshapen: bool


def pymoo_keys(problem: "Problem") -> dict[str, int]:
    """The gradients that a problem may have, with the number of goals in each."""
    counts = zip(PYMOO_KEYS, (problem.n_obj, problem.n_ieq_constr, problem.n_eq_constr), strict=True)
    return {key: count for key, count in counts if count}


def pymoo_gradients(description: Description, dY: np.ndarray) -> dict[str, np.ndarray]:
    """The slopes of Y, whose last two axes are goals and variables, as dF, dG and dH."""
    parts = zip(PYMOO_KEYS, description.split(dY.swapaxes(-1, -2)), strict=True)
    return {key: part.swapaxes(-1, -2) for key, part in parts if part.size}


def shaped(name: str, given: Any, shape: tuple[int, ...], axes: str) -> np.ndarray | None:
    """Slopes in this shape, with NaN for any that is not finite; None if there are none. Axes of one may be lacking."""
    try:
        slopes: np.ndarray = np.ma.filled(np.ma.asarray(np.nan if given is None else given, float), np.nan)
    except (TypeError, ValueError):
        raise Misshapen(f"{name} must be numbers in the shape {shape}, {axes}, not {given!r:.60}") from None
    if not np.isfinite(slopes).any():
        return None
    if np.squeeze(slopes).shape != tuple(size for size in shape if size != 1):
        raise Misshapen(f"{name} must have the shape {shape}, {axes}, not {slopes.shape}")
    return np.where(np.isfinite(slopes), slopes, np.nan).reshape(shape)


def gradient_of(
    name: str, given: Any, shape: tuple[int, ...], space: Space, order: Sequence[str] = ()
) -> Gradient | None:
    """That of a response of this shape: by the variables' names, or with a last axis over them. None if it is empty.

    Unless their `order` is stated, that axis has all variables, or else just those that are numbers and not fixed.
    """
    if (size := math.prod(shape) * len(space.names)) > MOST_SLOPES:
        raise Misshapen(f"{name} has {size:,} slopes; the limit is {MOST_SLOPES:,}")
    if isinstance(given, Mapping):
        names = [variable for variable in space.names if variable in given]
        if given and not names:
            raise Misshapen(f"{name} names no variable, but {', '.join(map(str, given)):.80}")
        parts = {own: shaped(f"{name} by {own}", given[own], shape, "that of the output") for own in names}
        found = {own: part for own, part in parts.items() if part is not None}
        return Gradient(tuple(found), np.stack(list(found.values()), axis=-1)) if found else None
    names = list(order or space.names)
    free = [space.variables[column].name for column in space.free[space.ordered]]
    if not order and np.size(np.array(given, object)) == math.prod(shape) * len(free):
        names = free
    slopes = shaped(name, given, (*shape, len(names)), f"with a value for each of {', '.join(map(str, names)):.200}")
    return None if slopes is None else Gradient(tuple(names), slopes)


def of_responses(
    space: Space, given: Mapping[str, Any], shapes: Mapping[str, tuple[int, ...]]
) -> tuple[dict[str, Gradient], dict[str, Fault]]:
    """Those that a function has returned for responses of these shapes; and the fault of any that is left out."""
    found, faults = {}, {}
    for name in given:
        if name not in shapes:
            faults[name] = Fault(f"{GRADIENTS} has {name!r}, which is no response", False)
            continue
        try:
            if gradient := gradient_of(f"the gradient of {name}", given[name], shapes[name], space):
                found[name] = gradient
        except Misshapen as error:
            faults[name] = Fault(str(error), True)
    return found, faults


def of_individual(description: Description, one: Any) -> tuple[dict[str, Gradient], dict[str, Fault]]:
    """The gradients of the outputs behind an individual's dF, dG and dH; and the fault of any that is misshapen."""
    names, found, faults = tuple(description.space.names), {}, {}
    # pymoo's wrappers that move constraints into the objective pass on the gradients of the problem inside.
    for key, goals in zip(PYMOO_KEYS, description.goals, strict=True) if "__F__" not in one.data else ():
        if (shapes := one.data.pop(f"{key} shapes", None)) is not None:
            wanted, given = (tuple(map(int, part)) for part in np.split(shapes, [3]))
            faults[key] = Fault(f"{key} must be numbers in the shape {wanted}, {AXES}, not {given}", True)
        try:
            slopes = shaped(key, one.get(key), (len(goals), len(names)), "by goal and variable") if goals else None
        except Misshapen as error:
            slopes, faults[key] = None, Fault(str(error), True)
        for goal, row in zip(goals, slopes, strict=True) if slopes is not None else ():
            if np.isfinite(row).any():
                found[description.output_names[goal.output]] = Gradient(names, row * goal.scale)
    return found, faults


@contextmanager
def shapes_checked(problem: "Problem") -> Iterator[None]:
    """pymoo reshapes gradients blindly, which scrambles a transposed one, or raises, which loses the values too.

    It has no hook before that step, so the step is wrapped for as long as the problem is being evaluated.
    """
    if "_format_dict" in vars(problem):
        yield
        return
    check_shapes(problem)
    try:
        yield
    finally:
        del vars(problem)["_format_dict"]


def check_shapes(problem: "Problem") -> None:
    """For good, in a copy that threads may share."""
    vars(problem)["_format_dict"] = partial(_formatted, problem)


def _formatted(problem: "Problem", out: Mapping[str, Any], n: int, wanted: list[str]) -> dict[str, Any]:
    checked = {key: value for key, value in out.items() if key not in PYMOO_KEYS}
    for key, count in pymoo_keys(problem).items():
        given: Any = out.get(key)
        try:
            # For pymoo a list holds columns, and a design's gradients may stand end to end.
            given = np.column_stack(given) if isinstance(given, list) and given else given
            flat = np.shape(given) == (n, count * problem.n_var)
            shape = (n, count * problem.n_var) if flat else (n, count, problem.n_var)
            slopes = shaped(key, given, shape, AXES)
            # Infinity is pymoo's own mark for what is unset, and `replace_nan_values_by` leaves it alone.
            checked[key] = None if slopes is None else np.where(np.isnan(slopes), np.inf, slopes)
        except ValueError:
            # Only numbers, with a row for each design, are sure to get through to the individuals.
            checked[f"{key} shapes"] = np.tile([n, count, problem.n_var, *np.shape(np.array(given, object))], (n, 1))
    return dict(type(problem)._format_dict(problem, checked, n, wanted))
