"""Ridge atoms for few rows: no rows are held out, and the penalties are set by the evidence (MacKay, 1992).

There is one penalty λ on the weights and one decay κ for each input, so that inputs that do not matter drop out.
Each moves towards γσ²/|w|², with w the parameters under it and γ the number of them that the data determine.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from sbo.surrogate.fit.recipe import Fit, View
from sbo.surrogate.fit.start import start
from sbo.surrogate.fit.varpro import FIRST_DAMPING, Dictionary, Projection, step
from sbo.surrogate.model.expansion import Expansion, LinearPosterior

MIXED_SHAPES = ("tanh", "softplus", "sine")
# A step costs the square of this.
MOST_PARAMETERS = 160
_STEPS_PER_UPDATE = 3


@dataclass(frozen=True, eq=False)
class Ridges:
    """Ridge atoms under the view's first warp, tuned from the deterministic start. They have no evidence to compare.

    The leave-one-out predictions are those of the model linearized in all of its parameters.
    """

    view: View
    shapes: tuple[str, ...] = MIXED_SHAPES
    steps: int = 60

    def fit(self, X: np.ndarray, y: np.ndarray) -> Fit:
        warp, (n_rows, n_inputs) = self.view.warps[0].standardized(y), X.shape
        Z, t = self.view.inputs.forward(X), warp.forward(y)
        n_atoms = int(np.clip(1.5 * n_rows / (n_inputs + 2), 3, max(3, MOST_PARAMETERS // (n_inputs + 1))))
        point = tune(first_dictionary(n_atoms, n_inputs, self.shapes), Z, t, self.steps)
        residuals = _left_out_residuals(point)
        terms, noise = point.dictionary.terms(point.linear.weights[:, 0]), float(np.mean(residuals**2))
        posterior = LinearPosterior(tuple(term.atoms for term in terms), point.linear.whitener * np.sqrt(noise), noise)
        return Fit(Expansion(self.view.inputs, terms, warp, posterior), y - warp.inverse(t - residuals)[0], np.nan)


def first_dictionary(n_atoms: int, n_inputs: int, shapes: tuple[str, ...]) -> Dictionary:
    """Algorithm 3's start, with the shapes dealt out in turn so that each has offsets of every size."""
    order = np.argsort(np.arange(n_atoms) % len(shapes), kind="stable")
    return Dictionary(start(n_atoms, n_inputs, 0.0)[order], tuple(shapes[atom % len(shapes)] for atom in order))


def tune(dictionary: Dictionary, Z: np.ndarray, y: np.ndarray, steps: int) -> Projection:
    """Alternate Levenberg-Marquardt steps with updates of the penalties."""
    point, damping = Projection(dictionary, Z, y[:, None], 0.01, 0.01), FIRST_DAMPING
    for count in range(steps):
        if count > _STEPS_PER_UPDATE and count % _STEPS_PER_UPDATE == 0:
            point = _reweighted(point)
        if (taken := step(point, damping)) is None:
            break
        point, damping = taken
    return point


def _left_out_residuals(point: Projection) -> np.ndarray:
    n_atoms, width = point.dictionary.theta.shape
    whitened = point.design @ point.linear.whitener
    jacobian = point.tangents() * np.repeat(point.linear.weights[:n_atoms, 0], width)
    moved = (jacobian - whitened @ (whitened.T @ jacobian)) @ _inverse_root(point.hessian).T
    leverage = (whitened**2).sum(axis=1) + (moved**2).sum(axis=1)
    return -point.linear.residuals[:, 0] / np.maximum(1 - leverage, 1e-6)


def _inverse_root(hessian: np.ndarray) -> np.ndarray:
    """L⁻¹ for L Lᵀ = H, with H shifted just enough to undo its rounding errors."""
    shift = 1e-14 * hessian.diagonal().max()
    while True:
        root, failed = dpotrf(hessian + shift * np.eye(len(hessian)), lower=True)
        if not failed:
            return dtrtri(root, lower=True)[0]
        shift *= 100


def _reweighted(point: Projection) -> Projection:
    theta, linear = point.dictionary.theta, point.linear
    variances = (_inverse_root(point.hessian) ** 2).sum(axis=0).reshape(theta.shape)
    determined = np.maximum((1 - point.decay * variances).sum(axis=0), 1e-3)
    noise = (linear.residuals**2).sum() / max(len(point.Z) - determined.sum() - linear.freedom, 1.0)
    old = np.append(point.decay[0], linear.penalty)
    sizes = np.append((theta**2).sum(axis=0), (linear.weights**2).sum())
    wanted = np.append(determined, linear.freedom) * noise / np.maximum(sizes, 1e-30)
    # A penalty that falls faster than the atoms can follow ends in an interpolant that generalizes badly.
    new = np.clip(np.clip(wanted, old / 5, old * 5), 1e-12, 1e4)
    return Projection(point.dictionary, point.Z, point.Y, new[-1], new[:-1])
