"""Layers of ridge atoms for many rows, trained on small batches in single precision.

A Levenberg-Marquardt step costs rows × parameters², which limits it to some hundreds of parameters. Here the curvature
of each layer is taken as a Kronecker product instead, and Adam runs in its eigenbasis (Vyas and others' SOAP).
"""

import numpy as np

from sbo.surrogate.fit.linear import solve
from sbo.surrogate.model.atoms import CONSTANT, RIDGE_SHAPES, LayeredAtoms, RidgeAtoms
from sbo.surrogate.model.expansion import LinearPosterior, Term

SHAPES = ("swish",) * 4
BATCH = 256
RATE = 0.02
# The decay of the weights, relative to the pull of each input's directions towards zero.
DECAY = 0.1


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

    def train(self, Z: np.ndarray, t: np.ndarray, steps: int, rate: float = RATE) -> None:
        """Take `steps` steps, at a rate that rises quickly to `rate` and then falls to zero."""
        Z, t, queue = Z.astype(np.float32), t.astype(np.float32)[:, None], np.arange(0)
        for count in range(steps):
            if len(queue) < BATCH:
                queue = self.rng.permutation(len(Z))
            rows, queue = queue[:BATCH], queue[BATCH:]
            self._step(Z[rows], t[rows], rate * min(1, (count + 1) / 50) * (1 - count / steps))

    def _step(self, Z: np.ndarray, t: np.ndarray, rate: float) -> None:
        values, slopes = [Z], []
        for layer, shape in zip(self.layers, SHAPES, strict=False):
            value, slope = RIDGE_SHAPES[shape](values[-1] @ layer.matrix[:-1] + layer.matrix[-1])
            values.append(value)
            slopes.append(slope)
        last = self.layers[-1].matrix
        error = (values[-1] @ last[:-1] + last[-1] - t) / len(t)
        for layer in reversed(self.layers):
            gradient = np.vstack([values.pop().T @ error, error.sum(axis=0)])
            if slopes:
                error = np.dot(error, layer.matrix[:-1].T) * slopes.pop()
            layer.descend(gradient, rate)
            layer.matrix[:-1] *= 1 - rate * DECAY * self.shrinkage
        if self.shrinkage:
            first = self.layers[0].matrix[:-1]
            first *= np.maximum(1 - rate * self.shrinkage / (np.linalg.norm(first, axis=1, keepdims=True) + 1e-9), 0)

    def terms(self) -> tuple[Term, Term]:
        *hidden, last = (layer.matrix.astype(float) for layer in self.layers)
        layers = (RidgeAtoms(matrix[:-1], matrix[-1], shape) for matrix, shape in zip(hidden, SHAPES, strict=True))
        return Term(LayeredAtoms(tuple(layers)), last[:-1, 0]), Term(CONSTANT, last[-1])


def posterior_of(terms: tuple[Term, ...], Z: np.ndarray, noise: float) -> LinearPosterior:
    """The uncertainty of the weights of `terms`, had they been fitted on the rows Z with errors of variance `noise`."""
    design = np.hstack([term.atoms.values(Z) for term in terms])
    whitener = solve(design, np.zeros((len(Z), 1)), noise * design.shape[1]).whitener
    return LinearPosterior(tuple(term.atoms for term in terms), whitener * np.sqrt(noise), noise)
