"""Designs of experiments: Latin hypercubes, Sobol sequences, factorials, and points that fill the gaps of a table.

Distances are taken in the unit cube. Every row returned is valid, distinct, and within the cheap constraints.
"""

import bisect
from collections.abc import Callable, Sequence

import numpy as np

from sbo.core.cheap import CheapConstraints
from sbo.core.space import Space
from sbo.core.variable import Variable, significant
from sbo.search import settings
from sbo.search.geometry import coordinates
from sbo.search.repair import repair

# Exchanges and greedy choices cost the square of the size. Past it, the evenness of a Sobol sequence serves instead.
OPTIMIZED_ROWS = 2000
MAX_DESIGNS = 5_000_000
# Designs times variables. Making and writing that many takes less than 4 GB.
MAX_CELLS = 20_000_000
LISTED_DESIGNS = 20_000
EXCHANGE_PARTNERS = 24
SAMPLING_ROUNDS = 8
LEAST_SAMPLE = 500

Sampler = Callable[[int], np.ndarray]


def space_filling(
    space: Space,
    count: int,
    random: np.random.Generator,
    cheap: CheapConstraints | None = None,
    existing: np.ndarray | None = None,
) -> np.ndarray:
    """Return `count` new rows of X, or fewer if the space runs out.

    They form an optimized Latin hypercube, or fill the gaps between the `existing` rows. Rows of the hypercube that
    repeat a design or violate a cheap constraint give way to gap fillers.
    """
    X = np.empty((0, len(space.variables)))
    if existing is None or not len(existing):
        existing = X
        if count > 0:
            X = unseen(space.from_unit(_latin_hypercube(count, len(space.free), random)), existing)
            X = X[cheap.hold(X)] if cheap else X
    missing = count - len(X)
    if missing <= 0:
        return X
    taken = np.vstack([existing, X])
    greedy = min(missing, OPTIMIZED_ROWS)
    shortlist = LEAST_SAMPLE + 10 * greedy
    pool = _candidates(space, shortlist + missing - greedy, _uniform(space, random), random, cheap, taken)
    chosen = _farthest(space, pool[:shortlist], taken, greedy)
    rest = np.delete(np.arange(len(pool)), chosen)[: missing - len(chosen)]
    return np.vstack([X, pool[chosen], pool[rest]])


def sobol(
    space: Space, count: int, random: np.random.Generator, cheap: CheapConstraints | None, existing: np.ndarray
) -> np.ndarray:
    """Return the first `count` designs of a scrambled Sobol sequence that are admitted and are not among `existing`."""
    return _candidates(space, count, _sobol_sampler(len(space.free), random), random, cheap, existing)


def factorial(space: Space, levels: Sequence[int], cheap: CheapConstraints | None, existing: np.ndarray) -> np.ndarray:
    """Return the admitted combinations of evenly spaced levels, a count for each variable, that are not `existing`."""
    axes = [_levels(variable, count) for variable, count in zip(space.variables, levels, strict=True)]
    if (size := int(space.count(list(map(len, axes)), axes.__getitem__))) > MAX_DESIGNS:
        raise ValueError(
            f"the factorial has {size:,} designs, more than the limit of {MAX_DESIGNS:,}; use fewer levels"
        )
    check_size(size, space)
    X = space.combinations(axes)
    if cheap and not len(X := X[cheap.hold(X)]):
        raise ValueError(
            "no design of the factorial satisfies the cheap constraints; use more levels or another method"
        )
    return unseen(X, existing)


def check_size(count: int, space: Space) -> None:
    if count * (width := len(space.variables)) > MAX_CELLS:
        raise ValueError(
            f"{count:,} designs of {width} variables are more than the limit of {MAX_CELLS:,} cells in a plan; "
            f"ask for at most {MAX_CELLS // width:,} designs"
        )


def levels_within(space: Space, count: int) -> int:
    """The most levels, the same for every variable, whose factorial has at most `count` designs."""

    def size(levels: int) -> int:
        sizes = [_level_count(variable, levels) for variable in space.variables]
        return int(space.count(sizes, lambda column: _levels(space.variables[column], levels)))

    if size(2) > count:
        raise ValueError(f"the smallest factorial has {size(2):,} designs, more than {count:,}; use another method")
    return bisect.bisect_right(range(2, max(count, 2) + 1), count, key=size) + 1


def _level_count(variable: Variable, wanted: int) -> int:
    """A choice has no order, so it takes all of its options."""
    return int(variable.levels if variable.kind == "choice" else min(wanted, variable.levels))


def _levels(variable: Variable, wanted: int) -> np.ndarray:
    count = _level_count(variable, wanted)
    logged = variable.log and count < variable.levels
    values = (np.geomspace if logged else np.linspace)(variable.lower, variable.upper, count)
    # Fewer digits than a float holds, so that a level reads 0.3 and not 0.30000000000000004.
    return np.unique(variable.nearest(values if variable.spacing else significant(values, variable.digits or 15)))


def _latin_hypercube(count: int, dimensions: int, random: np.random.Generator) -> np.ndarray:
    """One point in each of `count` slices of every axis, arranged to lower Σ distance⁻⁸ (Morris and Mitchell, 1995)."""
    if count > OPTIMIZED_ROWS and dimensions:
        start = _sobol_sampler(dimensions, random)(count)
    else:
        start = random.random((count, dimensions))
    U = (start.argsort(axis=0).argsort(axis=0) + random.uniform(0.25, 0.75, start.shape)) / count
    if 2 < count <= OPTIMIZED_ROWS and dimensions > 1:
        _exchange(U, random)
    return U


def _exchange(U: np.ndarray, random: np.random.Generator) -> None:
    """Swap single coordinates of crowded rows, in place, with whichever of a few partners lowers the energy most."""
    count, dimensions = U.shape
    squares = _squared_distances(U, U)
    np.fill_diagonal(squares, np.inf)
    crowding = _energy(squares).sum(axis=1)
    for step, column in enumerate(random.integers(dimensions, size=min(5 * count, 4000))):
        # The most crowded row may have no good swap left, so every other step takes a random one.
        row = crowding.argmax() if step % 2 else random.integers(count)
        partners = random.permutation(count)[:EXCHANGE_PARTNERS]
        values = U[:, column]
        shift = (values[partners, None] - values) ** 2 - (values[row] - values) ** 2
        shift[:, row] = shift[np.arange(len(partners)), partners] = 0
        own, theirs = squares[row] + shift, squares[partners] - shift
        energies = _energy(own) + _energy(theirs)
        gain = crowding[row] + crowding[partners] - energies.sum(axis=1)
        best = gain.argmax()
        partner = partners[best]
        if gain[best] <= 0 or partner == row:
            continue
        pair = [row, partner]
        crowding += energies[best] - _energy(squares[pair]).sum(axis=0)
        values[pair] = values[pair[::-1]]
        squares[pair] = own[best], theirs[best]
        squares[:, pair] = squares[pair].T
        crowding[pair] = _energy(squares[pair]).sum(axis=1)


def _energy(squares: np.ndarray) -> np.ndarray:
    return np.square(np.square(1 / squares))


def _farthest(space: Space, pool: np.ndarray, taken: np.ndarray, count: int) -> list[int]:
    """Choose rows of the pool one by one, each in the widest gap that is left.

    The plain rule would spend its points on corners. So a gap counts for no more than 2√(2d) times the distance to the
    bounds (Shang and Apley, 2021), though always for half, since constraints may leave nothing but a face.
    """
    points, gaps = _coordinates(space, pool), squared_gaps(space, pool, taken)
    U = space.to_unit(pool)[:, ~space.discrete]
    cap = 8 * len(space.free) * np.minimum(U, 1 - U).min(axis=1, initial=1) ** 2
    chosen: list[int] = []
    for _ in range(min(count, len(pool))):
        chosen.append(int(np.maximum(np.minimum(gaps, cap), gaps / 4).argmax()))
        gaps = np.minimum(gaps, _squared_distances(points[chosen[-1:]], points)[0])
        gaps[chosen[-1]] = -np.inf
    return chosen


def squared_gaps(space: Space, X: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The squared distance from each row of X to the nearest of the others, but no more than spans the cube."""
    points, others = _coordinates(space, X), _coordinates(space, others)
    gaps = np.full(len(X), points.shape[1] + 1.0)
    block = 1 + 2**18 // max(len(X), 1)
    for start in range(0, len(others), block):
        gaps = np.minimum(gaps, _squared_distances(others[start : start + block], points).min(axis=0))
    return gaps


def _coordinates(space: Space, X: np.ndarray) -> np.ndarray:
    return coordinates(space, space.to_unit(X), settings.DESIGN_OPTION_DISTANCE)


def _squared_distances(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", A, A)[:, None] - 2 * A @ B.T + np.einsum("ij,ij->i", B, B)


def _candidates(
    space: Space,
    count: int,
    sample: Sampler,
    random: np.random.Generator,
    cheap: CheapConstraints | None,
    taken: np.ndarray,
) -> np.ndarray:
    """Return up to `count` valid designs that are not taken, in the sampler's order."""
    found = taken[:0]
    if space.size > max(LISTED_DESIGNS, 2 * (count + len(taken))):
        for attempt in range(SAMPLING_ROUNDS):
            # A sequence may begin with the very designs that are taken.
            U = sample(max(count, LEAST_SAMPLE) + (len(taken) if attempt == 1 else 0))
            found = np.vstack([found, _admitted(space, U, cheap)])
            if len(fresh := unseen(found, taken)) >= count:
                return fresh[:count]
    # Sampling cannot tell that a discrete space is used up, nor find its last few designs.
    if space.size <= max(50 * LISTED_DESIGNS, 2 * (count + len(taken))):
        every = space.repaired(random.permutation(space.combinations([v.values for v in space.variables])))
        every = np.vstack([space.from_unit(sample(count)), every])
        found = every[cheap.hold(every)] if cheap else every
    if not len(found) and not (cheap and len(taken) and cheap.hold(taken[space.contains(taken)]).any()):
        raise ValueError("no design within the bounds satisfies the cheap constraints; check their signs and limits")
    return unseen(found, taken)[:count]


def _admitted(space: Space, U: np.ndarray, cheap: CheapConstraints | None) -> np.ndarray:
    """Reject violating points while enough are left, since repaired ones pile up on the constraints' boundary."""
    X = space.from_unit(U)
    if not cheap:
        return X
    holds = cheap.hold(X)
    return X[holds] if holds.mean() > 1.2 / SAMPLING_ROUNDS else space.from_unit(repair(cheap, space, U))


def unseen(X: np.ndarray, taken: np.ndarray) -> np.ndarray:
    rows = np.ascontiguousarray(np.vstack([taken, X]) + 0.0)  # Adding zero gives −0.0 the bytes of 0.0.
    first = np.sort(np.unique(rows.view(f"V{rows.shape[1] * rows.itemsize}"), return_index=True)[1])
    return rows[first[first >= len(taken)]]


def _uniform(space: Space, random: np.random.Generator) -> Sampler:
    return lambda count: random.random((count, len(space.free)))


def _sobol_sampler(dimensions: int, random: np.random.Generator) -> Sampler:
    """Successive stretches of one scrambled sequence."""
    from scipy.stats import qmc

    sequence = qmc.Sobol(dimensions, rng=random)

    def sample(count: int) -> np.ndarray:
        # SciPy warns unless the first stretch is a power of two, as a single point is.
        return np.vstack([sequence.random(1), sequence.random(count - 1)])

    return sample
