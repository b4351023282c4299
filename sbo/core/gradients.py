"""The gradients that come with a run: those of its responses, and by the chain rule those of its outputs."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from sbo.core.description import AXIS, BATCH_VALUES, Description, Responses, RunFault
from sbo.core.space import Space

# A difference of the cheap goals steps by this share of a variable's range.
STEP = 1e-6
# Values without a slope are changed by about this share, to see which outputs rest on them.
SHAKE = 1e-3
# A spreadsheet has 16,384.
MOST_COLUMNS = 10_000

Derive = Callable[[np.ndarray, Responses], Responses]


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


def slope_label(response: str, variable: str) -> str:
    """The name of a table's column."""
    return f"d({response})/d({variable})"


def slope_columns(description: Description, given: Sequence[Mapping[str, Gradient]]) -> dict[str, np.ndarray]:
    """For a table of these runs: the slopes of the responses that are single numbers, unless they are too many."""
    variables, columns = description.space.names, dict[str, np.ndarray]()
    names = dict.fromkeys(name for own in given for name in _counted(description, own) if own[name].slopes.ndim == 1)
    unknown = np.full(len(variables), np.nan)
    for name in names if len(names) * len(variables) <= MOST_COLUMNS else ():
        rows = [own[name].over(variables) if name in own else unknown for own in given]
        slopes = np.array([row if row.ndim == 1 else unknown for row in rows])
        known = np.isfinite(slopes).any(axis=0) & description.space.differentiable
        columns |= {slope_label(name, variables[column]): slopes[:, column] for column in np.flatnonzero(known)}
    return columns


def _counted(description: Description, given: Mapping[str, Gradient]) -> list[str]:
    wanted = given if description.differentiated is None else description.in_cases(description.differentiated)
    return [name for name in given if name in wanted]


def output_gradients(
    description: Description, x: np.ndarray, given: Mapping[str, Gradient], responses: Responses | None
) -> np.ndarray:
    """(outputs, variables) for one run. Its `responses` have a leading axis of one, and are None if it lacks some."""
    space = description.space
    slopes = {name: given[name].over(space.names) for name in _counted(description, given)}
    found = {name: own for name, own in slopes.items() if own.ndim == 1}
    if slopes and description.derive and responses is not None:
        chained = _chained(description.derive, space, space.canonical(x[None])[0], responses, slopes)
        # Without declared responses, one of them may share its name with an output that it is not.
        found = chained | {name: found[name] for name in found.keys() & description.in_cases(description.responses)}
    unknown = np.full(len(x), np.nan)
    return np.where(space.differentiable, [found.get(name, unknown) for name in description.output_names], np.nan)


def _chained(
    derive: Derive, space: Space, x: np.ndarray, responses: Responses, slopes: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Central differences of `derive` along each variable, with the responses moved as their gradients say."""
    sizes = np.where(space.upper > space.lower, space.upper - space.lower, np.where(x == 0, 1, np.abs(x)))
    steps = np.diag(STEP * np.where([variable.log for variable in space.variables], np.abs(x), sizes))
    columns, found = np.flatnonzero(space.differentiable), defaultdict[str, np.ndarray](lambda: x * np.nan)
    size = max(BATCH_VALUES // (2 * sum(values.size for values in responses.values()) + 1), 1)
    for batch in (columns[start : start + size] for start in range(0, len(columns), size)):
        moves = {
            name: (np.moveaxis(own[..., batch] * steps[batch, batch], -1, 0)).reshape(-1, *responses[name].shape[1:])
            for name, own in slopes.items()
            if name in responses and own.size == len(x) * responses[name].size
        }
        # A step may leave the bounds, and the user's function may refuse that.
        with suppress(RunFault, ValueError), np.errstate(all="ignore"):
            for name, difference in _differences(derive, x, steps[batch], responses, moves).items():
                found[name][batch] = difference / (2 * steps[batch, batch])
    return {name: np.where(np.isfinite(own), own, np.nan) for name, own in found.items()}


def _differences(
    derive: Derive, x: np.ndarray, steps: np.ndarray, responses: Responses, moves: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Of each output, between a step forth and a step back; NaN if it rests on a value whose move is unknown.

    That shows when such values are shaken. NaN in their place would not do, since a comparison hides it.
    """
    n, random, moved, shaken = len(steps), np.random.default_rng(0), {}, {}
    for name, values in responses.items():
        move = moves.get(name, np.full((n, *values.shape[1:]), 0.0 if name.endswith(AXIS) else np.nan))
        move = np.concatenate([move, -move])
        moved[name] = values + np.nan_to_num(move)
        if (unknown := np.isnan(move)).any():
            shake = SHAKE * random.uniform(1, 2, values.shape) * np.where(values == 0, 1, values)
            shaken[name] = moved[name] + unknown * np.concatenate([shake.repeat(n, 0), -shake.repeat(n, 0)])
    X = x + np.vstack([steps, -steps])
    outputs = dict(derive(X, moved))
    others = derive(X, moved | shaken) if shaken else outputs
    return {
        name: np.where(np.equal(values, others[name]).reshape(2, n).all(axis=0), values[:n] - values[n:], np.nan)
        for name, values in outputs.items()
    }
