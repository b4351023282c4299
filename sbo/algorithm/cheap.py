"""Cheap constraints as users write them, turned into the one form that the search takes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import LinearConstraint, NonlinearConstraint

from sbo.core.cheap import FAR, CheapConstraints
from sbo.core.space import Space
from sbo.evaluation.variables import native


def cheap_constraints(given: Any, space: Space, as_dict: bool) -> CheapConstraints | None:
    """`as_dict` says whether the user's functions take a design as a dict, or as a row of numbers."""
    parts = [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
    converted = [_convert(part, space, as_dict).scaled(space) for part in parts]
    if len(converted) < 2:
        return converted[0] if converted else None
    return CheapConstraints(
        lambda X: np.hstack([part.function(X) for part in converted]),
        np.concatenate([part.lower for part in converted]),
        np.concatenate([part.upper for part in converted]),
    )


def _convert(part: Any, space: Space, as_dict: bool) -> CheapConstraints:
    if isinstance(part, CheapConstraints):
        return part
    if isinstance(part, LinearConstraint):
        if part.A.shape[1] != len(space.names):
            raise ValueError(f"a LinearConstraint has {part.A.shape[1]} columns for {len(space.names)} variables")
        return _limited(lambda X: (part.A @ X.T).T, part.lb, part.ub, part.A.shape[0])
    if isinstance(part, NonlinearConstraint):
        function, lower, upper = part.fun, part.lb, part.ub
    elif callable(part):
        function, lower, upper = part, -np.inf, 0.0
    else:
        raise TypeError(
            f"cheap_constraints holds {part!r}; give a function of one design whose values must be <= 0, "
            "a LinearConstraint or NonlinearConstraint of SciPy's, or a list of these"
        )
    sample = _sample(function, space, as_dict)
    # True would count as 1 and so as a violation, the opposite of what was meant.
    if np.asarray(sample).dtype.kind not in "iuf":
        raise TypeError(f"a cheap constraint returned {sample!r}; return numbers that must be <= 0, such as a - b")
    return _limited(partial(_values, function, space, as_dict, np.size(sample)), lower, upper, np.size(sample))


def _sample(function: Callable[[Any], Any], space: Space, as_dict: bool) -> Any:
    """What the function returns at the first design where it is defined."""
    form = f"a dict with the keys {space.names}" if as_dict else f"a 1-D array of {len(space.names)} values"
    errors, usage = [], f"It is called with one design at a time, as {form}"
    for design in native(space, space.from_unit(np.random.default_rng(0).random((200, len(space.free)))), as_dict):
        try:
            with np.errstate(all="ignore"):
                return _real(function(design))
        except (ArithmeticError, ValueError) as error:
            errors.append(error)
        except (LookupError, TypeError, AttributeError) as error:
            raise ValueError(f"a cheap constraint raised {error!r}. {usage}") from error
    raise ValueError(f"a cheap constraint raised at every design tried: {errors[0]!r}. {usage}") from errors[0]


def _limited(function: Callable[[np.ndarray], np.ndarray], lower: Any, upper: Any, count: int) -> CheapConstraints:
    if {np.size(lower), np.size(upper)} - {1, count}:
        raise ValueError(f"a cheap constraint has {count} values, which its limits {lower} and {upper} do not match")
    lower, upper = (np.resize(np.asarray(limit, float), count) for limit in (lower, upper))
    if not (lower <= upper).all():
        raise ValueError(f"a cheap constraint has reversed limits: {lower} is not below {upper}")
    return CheapConstraints(function, lower, upper)


def _values(function: Callable[[Any], Any], space: Space, as_dict: bool, count: int, X: np.ndarray) -> np.ndarray:
    values = np.full((len(X), count), np.nan)
    with np.errstate(all="ignore"):
        for row, design in enumerate(native(space, X, as_dict)):
            try:
                value = _real(function(design))
            except (ArithmeticError, ValueError):
                # A formula that is undefined at a design, as with a division by zero, does not admit it.
                continue
            values[row] = np.ravel(value)
    # Minus infinity is within any upper limit.
    return np.where(values == -np.inf, -FAR, values)


def _real(value: Any) -> Any:
    """Python's own (-1) ** 0.5 is complex, where NumPy's is NaN."""
    return np.where(np.imag(value) == 0, np.real(value), np.nan) if np.iscomplexobj(value) else value
