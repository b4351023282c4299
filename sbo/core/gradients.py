"""The gradients that come with a run: those of its responses, and by the chain rule those of its outputs."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sbo.core.description import AXIS, Description, Responses, RunFault
from sbo.core.space import Space

# A difference of the cheap goals steps by this share of a variable's range, or of the response that moves most.
STEP = 1e-6


class Gradient(NamedTuple):
    """That of one response. `slopes` has the response's shape, and a last axis over the `variables`.

    It goes by name, so it stays right when a study gains a variable or changes their order.
    """

    variables: tuple[str, ...]
    slopes: np.ndarray

    def over(self, names: Sequence[str]) -> np.ndarray:
        """With a last axis over these variables; NaN for one that it lacks."""
        if self.variables == tuple(names):
            return self.slopes
        columns = {name: column for column, name in enumerate(self.variables)}
        padded = np.concatenate([self.slopes, np.full((*self.slopes.shape[:-1], 1), np.nan)], axis=-1)
        return padded[..., [columns.get(name, -1) for name in names]]


def differentiable(space: Space) -> np.ndarray:
    return np.array([variable.kind in ("real", "integer") for variable in space.variables])


def output_gradients(
    description: Description, x: np.ndarray, given: Mapping[str, Gradient], responses: Responses | None
) -> np.ndarray:
    """(outputs, variables) for one run. Its `responses` have a leading axis of one, and are None if it lacks some."""
    space, names = description.space, description.output_names
    slopes = {name: gradient.over(space.names) for name, gradient in given.items()}
    found = {name: own for name, own in slopes.items() if own.ndim == 1}
    if description.derive and responses is not None:
        found = _chained(description.derive, space, x, responses, slopes) | {
            name: found[name] for name in found if name not in description.in_cases(description.arrays)
        }
    unknown = np.full(len(x), np.nan)
    return np.where(differentiable(space), np.array([found.get(name, unknown) for name in names]), np.nan)


def _chained(
    derive: Callable[[np.ndarray, Responses], Responses],
    space: Space,
    x: np.ndarray,
    responses: Responses,
    slopes: Mapping[str, np.ndarray],
) -> dict[str, np.ndarray]:
    """Central differences of `derive` along each variable, with the responses moved as their gradients say.

    Where a response has no slope, an output that rests on it has none. That shows in a second difference, in which
    those values move too. NaN would not do, since a comparison or a user's `nanmax` hides it.
    """
    d, smooth = len(x), differentiable(space)
    moving = {name: values for name, values in responses.items() if not name.endswith(AXIS)}
    rates = {
        name: np.moveaxis(slopes[name], -1, 0).reshape(d, *values.shape[1:])
        if name in slopes and slopes[name].size == d * values.size
        else np.full((d, *values.shape[1:]), np.nan)
        for name, values in moving.items()
    }
    steps = STEP * np.where(space.upper > space.lower, space.upper - space.lower, np.where(x == 0, 1, np.abs(x)))
    steps = np.where([variable.log for variable in space.variables], STEP * np.abs(x), steps) * smooth
    random = np.random.default_rng(0)
    X = x + np.vstack([np.diag(steps), -np.diag(steps)])
    known, shaken = dict(responses), dict(responses)
    for name, values in responses.items():
        if name not in moving:
            known[name] = shaken[name] = np.repeat(values, 2 * d, axis=0)
            continue
        move = (np.nan_to_num(rates[name]).T * steps).T
        known[name] = values + np.concatenate([move, -move])
        shake = np.isnan(rates[name]) * random.uniform(1, 2, values.shape) * 1e-3 * np.where(values == 0, 1, values)
        shaken[name] = known[name] + np.concatenate([shake, -shake])
    try:
        plain = derive(X, known)
        other = derive(X, shaken) if any(np.isnan(rate).any() for rate in rates.values()) else plain
    except RunFault:
        return {}
    found = {}
    with np.errstate(all="ignore"):
        for name, values in plain.items():
            unmoved = np.equal(values, other[name]).reshape(2, d).all(axis=0)
            slope = (values[:d] - values[d:]) / (2 * steps)
            found[name] = np.where(unmoved & np.isfinite(slope), slope, np.nan)
    return found
