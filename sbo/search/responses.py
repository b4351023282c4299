"""The responses of a region's runs, side by side, and which goals rest on which."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from sbo.core.description import AXIS, VALUES, RunFault
from sbo.core.reductions import REDUCTIONS
from sbo.core.runs import Runs

# The goals are tried on this many runs, to see how they depend on the responses.
PROBED_RUNS = 8


class Samples:
    """`values` holds each response as (n, *shape), for those of `rows` that have them. The first row sets the axes."""

    def __init__(self, runs: Runs, rows: np.ndarray) -> None:
        self.description, self.rows = runs.description, rows[runs.has_responses[rows]]
        self.X = runs.X[self.rows]
        self.values, self.axes = runs.aligned(self.rows) if len(self.rows) else ({}, {})
        reductions = self.description.in_cases(self.description.reductions).items()
        self._reduced = {
            name: self.description.reductions[own] for name, own in reductions if name + VALUES in self.values
        }
        self.values = {name: values for name, values in self.values.items() if name not in self._reduced}

    def goals(self, X: np.ndarray, changed: dict[str, np.ndarray]) -> np.ndarray:
        """Y, if the responses were those of the first row but for the `changed` ones."""
        description, n = self.description, len(X)
        first = {name: np.repeat(values[:1], n, axis=0) for name, values in self.values.items() if name not in changed}
        named = first | changed | {name + AXIS: np.broadcast_to(x, (n, len(x))) for name, x in self.axes.items()}
        named |= {name: REDUCTIONS[take](named[name + VALUES]) for name, take in self._reduced.items()}
        outputs = np.zeros((n, len(description.outputs)))
        try:
            derived = description.derive(X, named) if description.derive else {}
            for column in np.flatnonzero(description.required):
                name = description.output_names[column]
                outputs[:, column] = derived[name] if name in derived else named[name]
        except (RunFault, ValueError):
            # The goals have worked on every run, so these responses are such as no solver gives.
            outputs[:] = np.nan
        return description.goals_of(outputs)

    @cached_property
    def sources(self) -> dict[int, list[str]]:
        """For each goal that is worth computing from predictions, the responses that move it."""
        needed = self.description.in_cases(self.description.arrays).keys() - self.description.optional
        if len(self.rows) < 3 or not needed <= self.values.keys() or (self.description.open and not self.values):
            return {}
        rows = np.unique(np.linspace(0, len(self.X) - 1, PROBED_RUNS).astype(int))
        X, some = self.X[rows], {name: values[rows] for name, values in self.values.items()}

        def goals(changed: dict[str, np.ndarray]) -> np.ndarray:
            # Copies, since the user's function may work in place.
            return self.goals(X, {name: values.copy() for name, values in (some | changed).items()})

        Y, found = goals({}), defaultdict(list)
        for name, values in some.items():
            # From another run, and moved so far that a `max` cannot hide it.
            other = np.roll(values, 1, axis=0) * np.resize([1, 3, -3, 0.3], len(X)).reshape(
                -1, *[1] * (values.ndim - 1)
            )
            for column in np.flatnonzero((goals({name: other}) != Y).any(axis=0)).tolist():
                found[column].append(name)
        return {
            c: found[c] for c in range(Y.shape[1]) if not (len(found[c]) == 1 and _is_copy(Y[:, c], some[found[c][0]]))
        }


def _is_copy(y: np.ndarray, response: np.ndarray) -> bool:
    """Whether a goal is one number, shifted and scaled, so that a model of either is a model of both."""
    if response.size > len(y) or not np.isfinite(y).all():
        return False
    terms = np.column_stack([np.ones(len(y)), (response - response.mean()) / (response.std() or 1)])
    return bool(np.allclose(terms @ np.linalg.lstsq(terms, y)[0], y, 0, 1e-9 * np.ptp(y)))
