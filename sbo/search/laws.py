"""Find the goals that a polynomial or a power law gives exactly, everywhere, as engineering formulas often are."""

from functools import lru_cache

import numpy as np

from sbo.search import settings
from sbo.search.geometry import separated
from sbo.search.landscape import Landscape
from sbo.surrogate.model.expansion import Expansion
from sbo.surrogate.selection.quick import Quick
from sbo.surrogate.selection.selector import Observations, Scalings, find_law, obeys


def find_laws(landscape: Landscape, columns: list[int] | None = None) -> dict[int, Expansion]:
    """By column of Y, the models that match every run, and predict the runs that they leave out."""
    usable = np.flatnonzero(landscape.usable)
    spread = separated(landscape.P[usable], np.arange(len(usable)), settings.LAW_SEPARATION, settings.LAW_ROWS)
    X = landscape.inputs_of(usable)
    sizes = [size for size in settings.LAW_MILESTONES if size < len(spread)] + [len(spread)] * (len(spread) > 3)
    sparse = X.shape[1] * landscape.Y.shape[1] <= settings.SPARSE_LAW_SIZE
    sizes = sizes if sparse else [size for size in sizes if size > X.shape[1] + 1][:1]
    inputs = [X[spread[:size]].tobytes() for size in sizes]

    def law(column: int) -> Expansion | None:
        y = landscape.Y[usable, column]
        for size, leading in zip(sizes, inputs, strict=True):
            found = _law(leading, y[spread[:size]].tobytes(), column >= landscape.goals.n_obj, sparse)
            if found and obeys(found, X, y):
                return found
        return None

    columns = list(range(landscape.Y.shape[1])) if columns is None else columns
    return {column: found for column in columns if (found := law(column))}


# The arrays come as bytes, so that the next proposal need not repeat the search on the same rows.
@lru_cache(maxsize=2048)
def _law(inputs: bytes, outputs: bytes, constraint: bool, sparse: bool) -> Expansion | None:
    y = np.frombuffer(outputs)
    X = np.frombuffer(inputs).reshape(len(y), -1)
    observations, policy = Observations(X, y, Scalings.of(X), constraint), Quick(sparse=sparse)
    law = find_law(observations, policy)[0]
    return law and policy.accept(observations, law)
