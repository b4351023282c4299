"""What pymoo's variables cannot say of themselves, and callers give beside the problem."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from sbo.core.scatter import Scatter
from sbo.core.space import Space
from sbo.core.variable import Variable
from sbo.core.wording import nearest


def with_log_scale(space: Space, marked: Iterable[str | int] | None) -> Space:
    if marked is None:
        return space
    variables = list(space.variables)
    for key in [marked] if isinstance(marked, str | int) else marked:
        index = space.names.index(key) if isinstance(key, str) and key in space.names else key
        if isinstance(index, bool) or not isinstance(index, int | np.integer) or not 0 <= index < len(variables):
            raise ValueError(f"log_scale names {key!r}, which is neither a position from 0 nor one of {space.names}")
        variables[index] = replace(variables[index], log=True)
    return Space(tuple(variables))


def with_steps(space: Space, step: Any) -> Space:
    """One number is the step of every variable that has a range."""
    if isinstance(step, Real):
        step = {space.names[column]: step for column in space.free[space.ordered]}
    return _amended(space, "step", step, lambda variable, size: variable if size is None else variable.stepping(size))


def with_conditions(space: Space, when: Any) -> Space:
    return _amended(space, "when", when, lambda variable, text: replace(variable, when=text)).checked()


def with_start(space: Space, start: Any) -> Space:
    return _amended(space, "start", start, Variable.starting_at)


def with_former_values(space: Space, was: Any) -> Space:
    return _amended(space, "was", was, Variable.formerly)


def with_tolerances(space: Space, tolerances: Any) -> Space:
    """One number, share or distribution is that of every real variable that has a range."""
    if tolerances is not None and not isinstance(tolerances, Mapping) and not np.ndim(np.array(tolerances, object)):
        Scatter.of(tolerances, "tolerances")
        tolerances = {v.name: tolerances for v in space.variables if v.kind == "real" and v.lower < v.upper}

    def amend(variable: Variable, given: Any) -> Variable:
        return variable.scattering(Scatter.of(given, f"the tolerance of {variable.name!r}"))

    return _amended(space, "tolerances", tolerances, amend)


def _amended(space: Space, option: str, given: Any, amend: Callable[[Variable, Any], Variable]) -> Space:
    """`given` has a value for each variable in turn, or for some of them by name or position."""
    if given is None:
        return space
    names, variables = space.names, list(space.variables)
    if not isinstance(given, Mapping):
        if np.shape(np.array(given, object)) != (len(names),):
            raise ValueError(
                f"{option} needs {len(names)} values, one for each variable, or a dict by name, but got {given!r}"
            )
        given = dict(zip(names, given, strict=True))
    for key, value in given.items():
        is_position = isinstance(key, int | np.integer) and not isinstance(key, bool) and 0 <= key < len(names)
        if key not in names and not is_position:
            raise ValueError(
                f"{option} names {key!r}, which is no variable; {nearest(str(key), list(map(str, names)))}"
            )
        index = names.index(key) if key in names else key
        variables[index] = amend(variables[index], value)
    return Space(tuple(variables))
