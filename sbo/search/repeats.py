"""The two reasons to run a design again: it failed, or the solver may be noisy."""

import numpy as np

from sbo.search.records import LEAST_NOISE, TWIN_DISTANCE, Records

# Retrying stops once this many more designs have failed twice than twice the number that recovered.
VAIN_RETRIES = 2
# An all-discrete space smaller than this is never sampled twice at one design.
SMALL_SPACE = 1000


def retry(records: Records, batch: np.ndarray) -> np.ndarray:
    """The first failed design that is due another run, as a row of X; or no row."""
    history, designs, allowed = records.history, records.designs, records.task.retries
    runs, failures = np.bincount(designs), np.bincount(designs, history.failed)
    if allowed is None:
        recovered = np.isin(np.flatnonzero(failures), designs[history.succeeded]).sum()
        unproven = ((failures > 0) & (runs > 1)).sum() - recovered
        allowed = int(unproven + len(batch) < VAIN_RETRIES + 2 * recovered and history.succeeded.any())
    due = (runs == failures)[designs] & (runs <= allowed)[designs] & records.admissible
    X = history.X[due]
    if records.task.cheap and len(X):
        X = X[records.task.cheap.hold(X)]
    return X[~(X[:, None] == batch).all(axis=2).any(axis=1)][:1]


def twin(records: Records, row: int) -> np.ndarray:
    """A design next to `row` whose outputs will show whether there is noise; or no row, if that is known or moot."""
    space, usable, cheap = records.space, np.flatnonzero(records.usable), records.task.cheap
    distances = np.abs(records.P - records.P[row]).max(axis=1)
    nearest = usable[np.argsort(distances[usable], kind="stable")[1]]
    agrees = (np.abs(records.Y[nearest] - records.Y[row]) <= LEAST_NOISE * records.scales).all()
    early = len(usable) < 2 * len(space.free) + 10
    if early or agrees or space.size < SMALL_SPACE or not records.admissible[row] or records.has_twins:
        return records.history.X[:0]
    # A solver that caches its results, or seeds its noise from the design, would hide the noise from an exact repeat.
    # Values at a bound stay, since outputs are often singular there.
    U = records.U[[row]]
    X = space.from_unit(U + 0.5 * TWIN_DISTANCE * (~space.discrete & (np.abs(U - 0.5) < 0.499)))
    X = np.vstack([X, records.history.X[[row]]])
    return X[cheap.hold(X) if cheap else slice(None)][:1]
