"""What follows from a fitted expansion without tuning it again: taking in new rows, and leaving single rows out."""

from dataclasses import replace

import numpy as np
from scipy.linalg import lapack, solve_triangular

from sbo.surrogate.fit.groups import Groups
from sbo.surrogate.fit.slopes import Slopes
from sbo.surrogate.model.atoms import CentredAtoms, SlopedAtoms, recentred
from sbo.surrogate.model.expansion import Expansion, Kernel, KernelPosterior, LinearPosterior, Term

# Added to the diagonal, relative to its mean: a little above the rounding error of a Cholesky factor.
JITTER = 1e-13
# A standard deviation costs the square of the number of centres, in time for each row and in the size of the model.
POSTERIOR_CENTRES = 600
# Predictions round by about 1.2e-16 times the norm of the weights; this keeps exported models within 1e-9.
LARGEST_WEIGHTS = 5e6
# A fit with this relative error is followed a factor e beyond the rows.
TRUSTED_ERROR = 0.03
_LEAST_NOISE, _UNDETERMINED = 1e-28, 1e-7


def updated(expansion: Expansion, X: np.ndarray, y: np.ndarray) -> Expansion:
    """The posterior after further rows: the weights change, and centred atoms gain a centre for each row."""
    if not len(X):
        return expansion
    Z, t = expansion.inputs.forward(X), expansion.warp.forward(y)
    if isinstance(expansion.posterior, KernelPosterior):
        return _with_centres(expansion, expansion.posterior, Z, t)
    assert isinstance(expansion.posterior, LinearPosterior)
    posterior, deviation = expansion.posterior, np.sqrt(max(expansion.posterior.noise, _LEAST_NOISE))
    design = np.hstack([atoms.values(Z) for atoms in posterior.atoms]) @ posterior.whitener / deviation
    Q, R = np.linalg.qr(np.vstack([design, np.eye(design.shape[1])]))
    whitener = solve_triangular(R, posterior.whitener.T, trans="T").T
    change = whitener @ ((t - expansion.warped(Z)) @ Q[: len(Z)]) / deviation
    parts = np.split(change, np.cumsum([len(term.weights) for term in expansion.terms[:-1]], dtype=int))
    terms = tuple(Term(term.atoms, term.weights + part) for term, part in zip(expansion.terms, parts, strict=True))
    return replace(expansion, terms=terms, posterior=replace(posterior, whitener=whitener))


def awaiting(posterior: KernelPosterior, Z: np.ndarray) -> KernelPosterior:
    """The doubt that will be left once the results at Z are in, whatever they are."""
    cross = sum(atoms.values(Z) for atoms in posterior.kernel) @ posterior.whitener
    n = len(posterior.kernel[0].centres)
    kernel = tuple(recentred(atoms, np.vstack([atoms.centres, Z])) for atoms in posterior.kernel)
    prior = np.sum([atoms.values(Z)[:, n : n + len(Z)] for atoms in kernel], axis=0)
    sizes, axes = np.linalg.eigh(prior - cross @ cross.T)
    root = axes / np.sqrt(np.maximum(sizes, 0) + posterior.noise / posterior.scale + JITTER * prior.trace())
    old = posterior.whitener
    whitener = np.block([[old, -old @ cross.T @ root], [np.zeros((len(Z), old.shape[1])), root]])
    # Slopes come after all centres.
    order = np.r_[:n, len(old) : len(whitener), n : len(old)]
    return replace(posterior, kernel=kernel, whitener=whitener[order])


def with_bounded_weights(expansion: Expansion) -> Expansion:
    """The expansion, solved again with more jitter if its weights are so large that rounding shows in predictions."""
    if (
        isinstance(expansion.posterior, KernelPosterior)
        and np.linalg.norm(expansion.terms[0].weights) > LARGEST_WEIGHTS
    ):
        return _with_centres(expansion, expansion.posterior, expansion.posterior.kernel[0].centres[:0], np.empty(0))
    return expansion


def solved(expansion: Expansion, X: np.ndarray, y: np.ndarray, slopes: np.ndarray | None) -> Expansion:
    """The same tuned centred atoms, on these rows and slopes in place of their own."""
    posterior, Z, given = expansion.posterior, expansion.inputs.forward(X), Slopes.of(slopes, X, expansion.inputs)
    assert isinstance(posterior, KernelPosterior)
    kernel: Kernel = tuple(replace(_plain(atoms), centres=Z) for atoms in posterior.kernel)
    fixed, (t, rates) = expansion.terms[len(kernel) :], expansion.warp.tangent(y)
    t = t - sum(term.atoms.values(Z) @ term.weights for term in fixed)
    if given:
        known = sum((term.atoms.gradient(Z, term.weights) for term in fixed), np.zeros(Z.shape))
        t = np.append(t, given.values / given.stretch / rates[given.rows] - known[given.rows, given.columns])
        kernel = tuple(given.on(_plain(atoms)) for atoms in kernel)
    return _weighted(expansion, replace(posterior, kernel=kernel), _covariance(kernel), t)


def _plain(atoms: CentredAtoms | SlopedAtoms) -> CentredAtoms:
    return atoms.atoms if isinstance(atoms, SlopedAtoms) else atoms


def _covariance(kernel: Kernel) -> np.ndarray:
    """Of the values at the centres, then of the slopes. A few rows at a time stay in the cache."""
    centres, sloped = kernel[0].centres, [atoms for atoms in kernel if isinstance(atoms, SlopedAtoms)]
    n = len(centres)
    K = np.empty((n + len(sloped[0].rows) if sloped else n,) * 2)
    for first in range(0, n, 16):
        K[:n][first : first + 16] = sum(atoms.values(centres[first : first + 16]) for atoms in kernel)
    for block in (slice(first, first + 32) for first in range(0, len(K) - n, 32)):
        K[n:][block] = sum(atoms.derivatives(centres[atoms.rows[block]], atoms.columns[block]) for atoms in sloped)
    return K


def _noises(posterior: KernelPosterior, size: int) -> np.ndarray:
    n = len(posterior.kernel[0].centres)
    return np.repeat([posterior.noise / posterior.scale, posterior.slope_noise], [n, size - n])


def _with_centres(expansion: Expansion, posterior: KernelPosterior, Z: np.ndarray, t: np.ndarray) -> Expansion:
    # The posterior may have only some of the centres.
    own = [term.atoms for term in expansion.terms if isinstance(term.atoms, CentredAtoms | SlopedAtoms)]
    own, old = own[: len(posterior.kernel)], expansion.terms[0].weights
    n, fixed = len(own[0].centres), expansion.terms[len(own) :]
    posterior = replace(posterior, kernel=tuple(recentred(atoms, np.vstack([atoms.centres, Z])) for atoms in own))
    t, K = t - sum(term.atoms.values(Z) @ term.weights for term in fixed), _covariance(posterior.kernel)
    old = np.insert(old, n, np.zeros(len(Z)))
    before = K @ old + (_noises(posterior, len(K)) + JITTER * K.trace() / len(K)) * old
    before[n : n + len(Z)] = t
    return _weighted(expansion, posterior, K, before)


def _weighted(expansion: Expansion, posterior: KernelPosterior, K: np.ndarray, t: np.ndarray) -> Expansion:
    """Solve for the weights of the posterior's kernel, with as much more noise as keeps them small enough."""
    noises, jitter, n = _noises(posterior, len(K)), JITTER * K.trace() / len(K), len(posterior.kernel[0].centres)
    for _ in range(60):
        shifted = K.copy()
        shifted.flat[:: len(K) + 1] += noises + jitter
        factor, failed = lapack.dpotrf(shifted.T, lower=True, overwrite_a=True)
        if not failed and np.linalg.norm(weights := lapack.dpotrs(factor, t, lower=True)[0]) <= LARGEST_WEIGHTS:
            break
        # With slopes, each try is dear and many are needed.
        noises = np.maximum(noises, (2 if len(K) == n else 30) * (noises.min() + jitter))
    whitener = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0].T
    terms = (*(Term(atoms, weights) for atoms in posterior.kernel), *expansion.terms[len(posterior.kernel) :])
    noise, slope_noise = posterior.scale * float(noises[0]), float(noises[n:].max(initial=0))
    return replace(
        expansion, terms=terms, posterior=replace(posterior, whitener=whitener, noise=noise, slope_noise=slope_noise)
    )


def with_bounded_warps(expansion: Expansion, X: np.ndarray, y: np.ndarray, error: float) -> Expansion:
    """The expansion, following its logarithms beyond the rows only as far as its relative `error` warrants.

    A rough fit in logarithms can predict a hundred times the largest output, in a corner or near an input's zero.
    """
    reach, inputs, warp = TRUSTED_ERROR / max(error, 1e-12), expansion.inputs, expansion.warp
    floor = np.maximum(inputs.floor, X.min(axis=0) * np.exp(-max(reach, 0.5))) * (inputs.floor > 0)
    if warp.kind == "log":
        warp = replace(warp, high=min(warp.high, float(np.log((y - warp.shift) / warp.width).max()) + reach))
    return replace(expansion, inputs=replace(inputs, floor=floor), warp=warp)


def left_out(
    expansion: Expansion, X: np.ndarray, y: np.ndarray, rows: slice, groups: Groups | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The prediction and deviation at each of `rows`, without it and its group. X and y are in the order of the fit."""
    posterior, t = expansion.posterior, expansion.warp.forward(y)
    if isinstance(posterior, KernelPosterior):
        misses, variances = without_runs(posterior, expansion.terms[0].weights, rows, groups)
        return expansion.unwarped(t[rows] - misses, posterior.scale * variances)
    assert isinstance(posterior, LinearPosterior)
    Z, noise, (misses, variances) = expansion.inputs.forward(X), max(posterior.noise, 1e-300), np.empty((2, len(y)))
    unexplained = np.clip(2 - posterior.variance(Z[rows]) / noise, 1e-9, 1)
    misses[rows], variances[rows] = (t[rows] - expansion.warped(Z[rows])) / unexplained, posterior.noise / unexplained
    for members, places in groups.shared(rows) if groups else ():
        design = np.hstack([atoms.values(Z[members]) for atoms in posterior.atoms]) @ posterior.whitener
        directions, sizes, _ = np.linalg.svd(design / np.sqrt(noise), full_matrices=False)
        errors, unexplained, own = t[members] - expansion.warped(Z[members]), 1 - sizes**2, directions[places]
        gains = 1 / np.maximum(unexplained, _UNDETERMINED) - 1
        # What the group alone determines is unknown without it, however exactly the rows are matched.
        unknown = np.square(own) @ (unexplained < _UNDETERMINED) * len(members)
        misses[members[places]] = errors[places] + own @ (gains * (errors @ directions)) + np.sqrt(unknown)
        variances[members[places]] = posterior.noise * (1 + np.square(own) @ gains) + unknown
    return expansion.unwarped(t[rows] - misses[rows], variances[rows])


def without_runs(
    posterior: KernelPosterior, weights: np.ndarray, rows: slice, groups: Groups | None
) -> tuple[np.ndarray, np.ndarray]:
    """As `without_rows`, but the slopes of a row are left out with it: they would vouch for its value."""
    atoms = posterior.kernel[0]
    if isinstance(atoms, SlopedAtoms):
        centres = np.arange(len(atoms.centres))
        rows, groups = (
            slice(*rows.indices(len(centres))),
            (groups or Groups.of(centres))[np.append(centres, atoms.rows)],
        )
    return without_rows(posterior.whitener, weights, rows, groups)


def without_rows(
    whitener: np.ndarray, weights: np.ndarray, rows: slice, groups: Groups | None
) -> tuple[np.ndarray, np.ndarray]:
    """For centred atoms, the error at each of `rows` without it and its group, and that error's relative variance."""
    misses, variances = np.empty(weights.shape), np.empty(len(weights))
    variances[rows] = 1 / np.square(whitener[rows]).sum(axis=1)
    misses[rows] = (weights[rows].T * variances[rows]).T
    for members, places in groups.shared(rows) if groups else ():
        # A product of the whitener with itself would lose the digits of the directions that matter here.
        root = solve_triangular(np.linalg.qr(whitener[members].T, mode="r"), np.eye(len(members)))
        misses[members[places]] = root[places] @ (root.T @ weights[members])
        variances[members[places]] = np.square(root[places]).sum(axis=1)
    return misses[rows], variances[rows]


def with_subset_posterior(expansion: Expansion) -> Expansion:
    """The same predictions, with a deviation from the first values only, scaled to match the full one at the rest."""
    full = expansion.posterior
    if not isinstance(full, KernelPosterior) or len(full.whitener) < 1.2 * POSTERIOR_CENTRES:
        return expansion
    centres = full.kernel[0].centres
    first = slice(min(POSTERIOR_CENTRES, len(centres)))
    kernel = tuple(replace(_plain(atoms), centres=centres[first]) for atoms in full.kernel)
    # The whitener is triangular, so its leading block is the whitener of the leading centres.
    thin = replace(full, kernel=kernel, whitener=full.whitener[first, first].copy())
    # Where slopes make most of the size, few rows or none are left, and the first are left out in turn.
    rest = slice(POSTERIOR_CENTRES, None) if len(centres) >= 1.2 * POSTERIOR_CENTRES else first
    wanted = full.scale * without_runs(full, expansion.terms[0].weights, rest, None)[1]
    found = full.scale / np.square(thin.whitener).sum(axis=1) if rest is first else thin.variance(centres[rest])
    ratio = float(np.median(wanted / found))
    return replace(expansion, posterior=replace(thin, scale=ratio * thin.scale, noise=ratio * thin.noise))
