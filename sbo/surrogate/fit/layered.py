"""Layers of ridge atoms for many rows, trained on small batches in single precision.

A Levenberg-Marquardt step costs rows × parameters², which limits it to some hundreds of parameters. Here the curvature
of each layer is taken as a Kronecker product instead, and Adam runs in its eigenbasis (Vyas and others' SOAP).
"""

import numpy as np

from sbo.surrogate.fit.linear import solve
from sbo.surrogate.model.atoms import CONSTANT, LayeredAtoms, RidgeAtoms
from sbo.surrogate.model.expansion import LinearPosterior, Term
from sbo.surrogate.model.shapes import RIDGE_SHAPES

SHAPES = ("swish",) * 4
BATCH = 256
RATE = 0.02
# The decay of the weights, relative to the pull of each input's directions towards zero.
DECAY = 0.1
# The weight of the slopes' squared errors, over their mean squared length; the error from which it only grows evenly.
SLOPE_WEIGHT, SLOPE_CLIP = 1.0, 1.0


def _swish_bend(t: np.ndarray) -> np.ndarray:
    tilt = np.tanh(0.5 * t)
    return (1 - tilt * tilt) * (0.5 - 0.25 * t * tilt)


class _Layer:
    """A matrix whose last row holds the offsets, with the running moments of its gradient."""

    def __init__(self, matrix: np.ndarray) -> None:
        self.matrix, self.count = matrix.astype(np.float32), 0
        self.mean, self.square = np.zeros_like(self.matrix), np.zeros_like(self.matrix)
        self.left, self.right = (np.eye(size, dtype=np.float32) * 1e-12 for size in matrix.shape)

    def descend(self, gradient: np.ndarray, rate: float) -> None:
        if self.count % 4 == 0:
            self.left += 0.05 * (gradient @ gradient.T - self.left)
            self.right += 0.05 * (gradient.T @ gradient - self.right)
        if self.count % (40 if self.count > 120 else 12) == 0:
            self.rows, self.columns = np.linalg.eigh(self.left)[1], np.linalg.eigh(self.right)[1]
        self.count += 1
        self.mean += 0.1 * (gradient - self.mean)
        self.square += 0.01 * (np.square(self.rows.T @ gradient @ self.columns) - self.square)
        move = (self.rows.T @ self.mean @ self.columns) / (np.sqrt(self.square) + 1e-12)
        self.matrix -= rate * (1 - 0.99**self.count) ** 0.5 * (self.rows @ move @ self.columns.T)


class LayerTrainer:
    """Layers under training, for standardized inputs and output. Each `variant` has a fixed start and order of batches.

    `shrinkage` is 0 for exact data and about 1 for noisy data with inputs that do not matter.
    """

    def __init__(self, n_inputs: int, width: int, shrinkage: float, variant: int) -> None:
        self.rng, self.shrinkage = np.random.default_rng(variant), shrinkage
        self.layers = [
            _Layer(np.vstack([self.rng.normal(0, size**-0.5, (size, width)), self.rng.normal(0, 0.3, width)]))
            for size in [n_inputs] + [width] * (len(SHAPES) - 1)
        ]
        self.layers.append(_Layer(np.append(self.rng.normal(0, 0.1 * width**-0.5, width), 0)[:, None]))

    def train(
        self, Z: np.ndarray, t: np.ndarray, steps: int, rate: float = RATE, slopes: np.ndarray | None = None
    ) -> None:
        """Take `steps` steps, at a rate that rises quickly to `rate` and then falls to zero.

        `slopes` are dt/dZ, with NaN where there is none.
        """
        Z, t, queue = Z.astype(np.float32), t.astype(np.float32)[:, None], np.arange(0)
        if slopes is not None:
            slopes = slopes.astype(np.float32)
            self.usual_slope = np.sqrt(np.nanmean(np.square(slopes))) + np.float32(1e-12)
        for count in range(steps):
            if len(queue) < BATCH:
                queue = self.rng.permutation(len(Z))
            rows, queue = queue[:BATCH], queue[BATCH:]
            pace = rate * min(1, (count + 1) / 50) * (1 - count / steps)
            self._step(Z[rows], t[rows], None if slopes is None else slopes[rows], pace)

    def _step(self, Z: np.ndarray, t: np.ndarray, given: np.ndarray | None, rate: float) -> None:
        values, slopes, sums = [Z], [], []
        for layer, shape in zip(self.layers, SHAPES, strict=False):
            sums.append(values[-1] @ layer.matrix[:-1] + layer.matrix[-1])
            value, slope = RIDGE_SHAPES[shape](sums[-1])
            values.append(value)
            slopes.append(slope)
        last = self.layers[-1].matrix
        error = (values[-1] @ last[:-1] + last[-1] - t) / len(t)
        pulls, pushes = ([], []) if given is None else self._through_slopes(sums, slopes, given)
        for layer in reversed(self.layers):
            gradient = np.vstack([values.pop().T @ error + (pulls.pop() if pulls else 0), error.sum(axis=0)])
            if slopes:
                error = np.dot(error, layer.matrix[:-1].T) * slopes.pop() + (pushes.pop() if pushes else 0)
            layer.descend(gradient, rate)
            layer.matrix[:-1] *= 1 - rate * DECAY * self.shrinkage
        if self.shrinkage:
            first = self.layers[0].matrix[:-1]
            first *= np.maximum(1 - rate * self.shrinkage / (np.linalg.norm(first, axis=1, keepdims=True) + 1e-9), 0)

    def _through_slopes(
        self, sums: list[np.ndarray], slopes: list[np.ndarray], given: np.ndarray
    ) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """What the slopes' errors add to the gradient of each layer's matrix, and to that of each layer's sums.

        It is the gradient of the derivative along those errors, which a backward and a forward pass give.
        """
        *hidden, last = (layer.matrix[:-1] for layer in self.layers)
        backward, scaled = [last.T], []
        for matrix, slope in zip(reversed(hidden), reversed(slopes), strict=True):
            scaled.append(backward[-1] * slope)
            backward.append(scaled[-1] @ matrix.T)
        limit = SLOPE_CLIP * self.usual_slope
        along = np.nan_to_num(backward.pop() - given).clip(-limit, limit)
        along *= SLOPE_WEIGHT / (given.size * self.usual_slope**2)
        pulls, pushes = [], []
        for matrix, total, slope in zip(hidden, sums, slopes, strict=True):
            pulls.append(along.T @ scaled.pop())
            along = along @ matrix
            pushes.append(backward.pop() * along * _swish_bend(total))
            along *= slope
        return [*pulls, along.sum(axis=0)[:, None]], pushes

    def terms(self) -> tuple[Term, Term]:
        *hidden, last = (layer.matrix.astype(float) for layer in self.layers)
        layers = (RidgeAtoms(matrix[:-1], matrix[-1], shape) for matrix, shape in zip(hidden, SHAPES, strict=True))
        return Term(LayeredAtoms(tuple(layers)), last[:-1, 0]), Term(CONSTANT, last[-1])


def posterior_of(terms: tuple[Term, ...], Z: np.ndarray, noise: float) -> LinearPosterior:
    """The uncertainty of the weights of `terms`, had they been fitted on the rows Z with errors of variance `noise`."""
    design = np.hstack([term.atoms.values(Z) for term in terms])
    whitener = solve(design, np.zeros((len(Z), 1)), noise * design.shape[1]).whitener
    return LinearPosterior(tuple(term.atoms for term in terms), whitener * np.sqrt(noise), noise)
