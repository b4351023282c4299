"""The usual network that Belyaev and Burnaev compare with: Nguyen and Widrow's start, and plain Levenberg-Marquardt."""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from sbo.surrogate.fit.varpro import Dictionary


def nguyen_widrow(n_atoms: int, n_inputs: int, rng: np.random.Generator) -> np.ndarray:
    """Θ as MATLAB sets it: every norm is 0.7·p^(1/d) times 2, the half-width of the range where tanh is active."""
    radius = 1.4 * n_atoms ** (1 / n_inputs)
    cube = rng.uniform(-1, 1, (n_atoms, n_inputs))
    offsets = np.linspace(-1, 1, n_atoms) * np.sign(cube[:, 0]) * (n_atoms > 1)
    return radius * np.column_stack([cube / np.linalg.norm(cube, axis=1, keepdims=True), offsets])


class Network:
    """A point of the plain squared error, in Θ and the `weights` α (p + 1, m) together."""

    def __init__(self, dictionary: Dictionary, weights: np.ndarray, Z: np.ndarray, Y: np.ndarray) -> None:
        self.dictionary, self.weights, self.Z, self.Y = dictionary, weights, Z, Y
        self.design, self.slopes = dictionary.evaluate(Z)
        self.residuals = (self.design @ weights - Y).T.ravel()
        self.loss = float(self.residuals @ self.residuals)

    @cached_property
    def _jacobian(self) -> np.ndarray:
        padded = np.column_stack([self.Z, np.ones(len(self.Z))])
        by_theta = (self.weights[:-1].T[:, None, :] * self.slopes)[..., None] * padded[:, None, :]
        by_weight = np.kron(np.eye(self.Y.shape[1]), self.design)
        return np.hstack([by_theta.reshape(len(by_weight), -1), by_weight])

    @cached_property
    def gradient(self) -> np.ndarray:
        return self.residuals @ self._jacobian

    @cached_property
    def hessian(self) -> np.ndarray:
        return self._jacobian.T @ self._jacobian

    def moved(self, move: np.ndarray) -> Self:
        theta = self.dictionary.theta
        dictionary = replace(self.dictionary, theta=theta + move[: theta.size].reshape(theta.shape))
        return type(self)(dictionary, self.weights + move[theta.size :].reshape(self.Y.shape[1], -1).T, self.Z, self.Y)

    def retuned(self) -> Self:
        return self

    def predict(self, Z: np.ndarray) -> np.ndarray:
        return self.dictionary.evaluate(Z)[0] @ self.weights
