"""Arabas and Dydyński's incremental construction (their Figure 1): f(z) = w₀ + Σ wᵢ hᵢ(aᵢ dᵢ·z + bᵢ).

Each round takes what the atoms so far leave unexplained, and finds
1. the direction d of greatest rank correlation with it, which no monotonic primitive h can change;
2. the primitive h, its slope a and its offset b, of greatest linear correlation with it;
3. all weights w anew.
Rank correlation is piecewise constant in d, so both searches use Nelder and Mead's simplex, as the paper does.
"""

from collections.abc import Callable
from numbers import Integral

import numpy as np
from scipy.optimize import minimize
from scipy.stats import rankdata
from sklearn.utils import check_scalar

from sbo.surrogate.fit.linear import solve
from sbo.surrogate.fit.varpro import Dictionary
from sbo.surrogate.model.expansion import Term
from sbo.surrogate.model.shapes import RIDGE_SHAPES
from sbo.surrogate.papers.regressor import RidgeRegressor

# The paper's logistic function is (1 + tanh(t/2))/2, so it is the same atom as tanh once slope and weights are fitted.
PRIMITIVES = ("tanh", "power1", "power2", "power3", "power4", "power5")
_SEARCH_ROWS = 4000
_CALLS_PER_VARIABLE = 30
# Correlation ignores scale, but the linear solve would lose a flatter atom beside the constant.
_LEAST_SPREAD = 0.01


class IncrementalRegressor(RidgeRegressor):
    """A sum of monotonic ridge atoms of unlike shapes, added one at a time, for each output on its own.

    Parameters
    ----------
    n_atoms : int
        The number of atoms for each output. The paper uses 5.
    guard : bool
        Keep an atom on the best single input unless a free direction gains more than its extra parameters would by
        chance. False is the method as published, which fits noise when there are few rows for each input.

    Attributes
    ----------
    primitives_ : tuple of tuple of str
        For each output, the shape of each atom in the order found.
    expansions_ : tuple of Expansion, one for each output
    """

    def __init__(self, n_atoms: int = 5, *, guard: bool = True) -> None:
        self.n_atoms = n_atoms
        self.guard = guard

    def _check_options(self) -> None:
        check_scalar(self.n_atoms, "n_atoms", Integral, min_val=1)
        check_scalar(self.guard, "guard", (bool, np.bool_))

    def _fit_scaled(self, Z: np.ndarray, Y: np.ndarray) -> list[tuple[Term, ...]]:
        grown = [grow(Z, y, self.n_atoms, self.guard) for y in Y.T]
        self.primitives_ = tuple(dictionary.shapes for dictionary, _ in grown)
        return [dictionary.terms(weights) for dictionary, weights in grown]


def grow(Z: np.ndarray, y: np.ndarray, n_atoms: int, guard: bool) -> tuple[Dictionary, np.ndarray]:
    """The atoms and their weights. On large tables the searches see a fixed sample of the rows, and the weights all."""
    sample = np.random.default_rng(0).permutation(len(Z))[:_SEARCH_ROWS]
    dictionary, residual = Dictionary(np.empty((0, Z.shape[1] + 1)), ()), y
    for _ in range(n_atoms):
        direction = best_direction(Z[sample], residual[sample], guard)
        shape, slope, offset = best_primitive(Z[sample] @ direction, residual[sample])
        theta = np.vstack([dictionary.theta, np.append(slope * direction, offset)])
        dictionary = Dictionary(theta, (*dictionary.shapes, shape))
        linear = solve(dictionary.evaluate(Z)[0], y[:, None])
        residual = -linear.residuals[:, 0]
    return dictionary, linear.weights[:, 0]


def best_direction(Z: np.ndarray, residual: np.ndarray, guard: bool) -> np.ndarray:
    """Maximize Spearman's correlation, from the best of the axes and the linear fit to the residual's ranks."""
    ranks = _unit(rankdata(residual))

    def correlation(direction: np.ndarray) -> float:
        along = Z @ direction
        order = along.argsort()
        along = along[order]
        # Tied rows share their mean rank. This is several times faster than `rankdata`.
        return abs(_unit(along.searchsorted(along) + along.searchsorted(along, "right")) @ ranks[order])

    # A constant input gets no share, or new values of it would move the predictions at random.
    axes = np.eye(Z.shape[1])[np.ptp(Z, axis=0) > 0]
    if not len(axes):
        return np.zeros(Z.shape[1])
    axis = max(axes, key=correlation)
    fitted = solve((Z - Z.mean(axis=0)) @ axes.T, ranks[:, None]).weights[:, 0] @ axes
    first = max(axis, fitted / (np.linalg.norm(fitted) or 1), key=correlation)
    free, reached = _climb(correlation, first, 0.2 * axes)
    # Akaike's criterion, with d parameters for a free direction and, as a heuristic, log d for the choice of an axis.
    discount = np.exp(-2 * (len(axes) - np.log(len(axes))) / len(Z)) if guard else 1
    return free if 1 - reached**2 < discount * (1 - correlation(axis) ** 2) else axis


def best_primitive(along: np.ndarray, residual: np.ndarray) -> tuple[str, float, float]:
    """The shape h, slope a and offset b for which h(a·along + b) has the greatest linear correlation."""
    centre, spread = along.mean(), along.std() or 1.0
    standard, target = (along - centre) / spread, _unit(residual)
    # A point is the logarithm of the slope, and the place where the atom crosses zero.
    grid = [np.array([steep, place]) for steep in (-1.5, 0, 1) for place in (-1.5, 0, 1.5)]

    def tuned(shape: str) -> tuple[np.ndarray, float]:
        def correlation(point: np.ndarray) -> float:
            values = RIDGE_SHAPES[shape](np.exp(point[0]) * (standard - point[1]))[0]
            return abs(_unit(values, _LEAST_SPREAD) @ target)

        return _climb(correlation, max(grid, key=correlation), 0.5 * np.eye(2))

    results = {shape: tuned(shape) for shape in PRIMITIVES}
    shape = max(results, key=lambda shape: results[shape][1])
    steep, place = results[shape][0]
    return shape, np.exp(steep) / spread, -np.exp(steep) * (centre / spread + place)


def _climb(height: Callable[[np.ndarray], float], first: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, float]:
    """The highest point found, and its height, within the space that the `edges` of the first simplex span."""
    simplex = np.vstack([np.zeros(len(edges)), np.eye(len(edges))])
    options = {"initial_simplex": simplex, "maxfev": _CALLS_PER_VARIABLE * len(edges), "xatol": 0.02, "fatol": 1e-5}
    found = minimize(lambda move: -height(first + move @ edges), simplex[0], method="Nelder-Mead", options=options)
    return first + found.x @ edges, -found.fun


def _unit(values: np.ndarray, least: float = 1e-12) -> np.ndarray:
    """Centred and of length 1, so that a dot product is a correlation; zero if their spread is under `least`."""
    centred = values - values.sum() / len(values)
    length = np.sqrt(centred @ centred)
    return centred / length if length > least * len(values) ** 0.5 else 0 * centred
