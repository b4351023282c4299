"""Fit atoms centred on the rows, beside a quadratic trend, by maximizing the evidence.

t  the warped output, Gaussian with covariance σ² K, where K = K_family(θ) + Σ aⱼ Pⱼ + the likelihood's noise
   Slopes, if any, follow the values in t and K, with a noise of their own.
α  = K⁻¹ t, the weights of the atoms; σ² = tᵀα / n
The cost is n/2·log σ² + ½·log det K − Σ log dt/dy + prior. Its minimum is found by damped Newton steps on the average
information matrix, ½ (∂ᵢK α)ᵀ K⁻¹ (∂ⱼK α) / σ², which needs several times fewer factorizations than L-BFGS.
"""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from scipy.linalg import block_diag, lapack

from sbo.surrogate.fit.families import FactorFamily, RadialFamily
from sbo.surrogate.fit.likelihood import Gaussian, Likelihood
from sbo.surrogate.fit.recipe import Fit, View
from sbo.surrogate.fit.slopes import SlopedFactorFamily, SlopedFamily, Slopes
from sbo.surrogate.fit.update import JITTER, without_runs
from sbo.surrogate.model.atoms import BowlAtoms, CentredAtoms, ProfileAtoms, QuadraticAtoms
from sbo.surrogate.model.expansion import Expansion, Kernel, KernelPosterior, Term
from sbo.surrogate.model.modes import SharedExpansion
from sbo.surrogate.model.shapes import RADIAL_BENDS
from sbo.surrogate.model.warps import WarpedOutputs

Family = Literal["radial", "rotated", "factor"]

# Prior means of the log amplitudes of the linear, square, cross, bowl and profile trends; deviations of those and of ν.
TREND_START, TREND_DEVIATION = np.array([-0.5, -1.5, -3.0, 0.0, -0.5]), np.array([4.0, 4.0, 4.0, 3.0, 3.0, 8.0])
# With slopes the trends start larger, so that a lone row gives its tangent plane and not a bump.
SLOPED_TREND_START = np.array([3.0, 0.5, -1.0, 0.0, -0.5])
# The prior mean and deviation of the logarithm of the slopes' noise.
SLOPE_LOG_NOISE, SLOPE_NOISE_DEVIATION = -8.0, 8.0
CONSTANT_AMPLITUDE = 10.0
# In a profile, this share of a slope's variance is common to all inputs, and the rest to this share of them.
COMMON_SLOPE, PROFILE_LENGTH = 0.5, 0.15
LONGEST_STEP, LONGEST_TREND_STEP = 1.0, 4.0
# Shared atoms are tuned on the first few modes. Those are far from independent, so they count for fewer. Heuristic.
TUNED_MODES, MOST_INDEPENDENT_MODES = 8, 4


@dataclass(frozen=True, eq=False)
class _Point:
    theta: np.ndarray
    cost: float
    whitener: np.ndarray
    warp: int
    variance: float


def _profile(d: int) -> np.ndarray:
    """The correlation between the slopes along d inputs."""
    apart = np.subtract.outer(np.arange(d), np.arange(d)) / (PROFILE_LENGTH * d)
    return COMMON_SLOPE + (1 - COMMON_SLOPE) * np.exp(-(apart**2) / 2)


class _Evidence:
    """T (warps, k, n) holds k outputs that share K and σ². Together they weigh as much as `count` independent ones."""

    def __init__(
        self,
        family: RadialFamily | FactorFamily,
        T: np.ndarray,
        log_jacobians: np.ndarray,
        bowl: bool,
        profile: bool,
        likelihood: Likelihood,
        count: float = 1.0,
        slopes: Slopes | None = None,
    ) -> None:
        self.family, self.T, self.log_jacobians, self.count = family, T, log_jacobians, count
        self.floor, Z = likelihood.floor, family.Z
        n, d = Z.shape
        units, shares = [1 / d, 1 / d, 1 / d**2, bowl / d, profile / d, 1], likelihood.shares(n)
        start, deviations = [*TREND_START, likelihood.log_noise], list(TREND_DEVIATION)
        if slopes:
            values = np.append(shares, np.zeros(len(slopes.rows)))
            gradients = np.append(np.zeros(n), shares[slopes.rows])
            parts = [*slopes.trends(Z, _profile(d)), np.diag(values), np.diag(gradients)]
            start = [*SLOPED_TREND_START, likelihood.log_noise, SLOPE_LOG_NOISE]
            units, deviations = [*units, 1], [*deviations, SLOPE_NOISE_DEVIATION]
        else:
            inner, squares = Z @ Z.T, Z * Z
            parts = [inner, squares @ squares.T, inner * inner, np.outer(inner.diagonal(), inner.diagonal())]
            parts += [Z @ _profile(d) @ Z.T, np.diag(shares)]
        self.units, self.trends = np.array(units), len(units)
        self.parts = np.stack(parts) * self.units[:, None, None]
        self.start = np.concatenate([family.start, start])
        self.precision = block_diag(family.precision, np.diag(np.array(deviations) ** -2))

    def at(self, theta: np.ndarray) -> _Point | None:
        """Evaluate the cost under the best output warp, or return None where K is numerically singular."""
        n, values, trends = self.T.shape[2], slice(len(self.family.Z)), self.trends
        K = self.family.covariance(theta[:-trends]) + (
            np.exp(theta[-trends:]) @ self.parts.reshape(trends, -1)
        ).reshape(n, n)
        K[values, values] += CONSTANT_AMPLITUDE
        K.flat[:: n + 1] += JITTER * K.trace() / n + self.floor
        factor, failed = lapack.dpotrf(K.T, lower=True, overwrite_a=True)
        if failed:
            return None
        whitener = lapack.dtrtri(factor, lower=True)[0].T
        variances = (
            np.square(self.T.reshape(-1, n) @ whitener).mean(axis=1).reshape(len(self.T), -1).sum(axis=1) + 1e-300
        )
        costs = n / 2 * np.log(variances) - self.log_jacobians
        warp, offset = int(costs.argmin()), theta - self.start
        cost = self.count * (costs[warp] + np.log(factor.diagonal()).sum()) + offset @ self.precision @ offset / 2
        return _Point(theta, cost, whitener, warp, variances[warp])

    def slope(self, point: _Point) -> tuple[np.ndarray, np.ndarray]:
        """The gradient and the information matrix, at the point that was evaluated last."""
        inverse, amplitudes = point.whitener @ point.whitener.T, np.exp(point.theta[-self.trends :])
        trend_traces, pulls, products = self.parts.reshape(self.trends, -1) @ inverse.ravel() * amplitudes, 0, 0
        for t in self.T[point.warp]:
            alpha = point.whitener @ (t @ point.whitener)
            moves, traces = self.family.derivatives(alpha, inverse)
            moves = np.hstack([moves, (self.parts @ alpha).T * amplitudes])
            whitened = point.whitener.T @ moves
            pulls, products = pulls + alpha @ moves / point.variance, products + whitened.T @ whitened
        information = self.count * (products / point.variance - np.outer(pulls, pulls) / len(inverse)) / 2
        gradient = self.count * (np.concatenate([traces, trend_traces]) - pulls) / 2
        return gradient + self.precision @ (point.theta - self.start), information + self.precision

    def minimize(self, length: float, steps: int, tolerance: float) -> tuple[_Point, np.ndarray]:
        theta = self.start.copy()
        theta[: self.family.Z.shape[1]] -= np.log(length)
        point = self.at(theta)
        assert point is not None, "the noise at the start keeps K positive definite"
        longest = np.repeat([LONGEST_STEP, LONGEST_TREND_STEP], [len(self.family.start), self.trends])
        gradient, information = self.slope(point)
        reach = 1.0
        for _ in range(steps):
            # Damping by the size of its own gradient keeps each step within reach, without slowing the others.
            step = -np.linalg.solve(information + np.diag(np.abs(gradient) / (reach * longest)), gradient)
            step /= max(1, np.abs(step / longest).max() / (1.5 * reach))
            if -gradient @ step < tolerance:
                break
            trial = self.at(point.theta + step)
            if trial is None or not trial.cost < point.cost:
                reach /= 4
                continue
            point, reach = trial, min(2 * reach, 1.5)
            gradient, information = self.slope(point)
        return point, information


@dataclass(frozen=True, eq=False)
class Centred:
    """Centred atoms of one family, tuned from the deterministic start. Costs about n³ a step.

    length  scales the lengths at the start: a short one finds the optimum that explains ripples as signal, not noise
    bowl    adds |z|² to the trend, which finds the middle of a funnel from few rows
    profile lets neighbouring inputs have like slopes, as the stations along a beam or a blade do
    axes    columns that get a length each, in place of the inputs
    rank    how many of the leading axes are tuned, as the only directions that matter much
    """

    view: View
    family: Family = "radial"
    shape: str = "matern52"
    length: float = 1.0
    steps: int = 40
    tolerance: float = 0.05
    bowl: bool = False
    profile: bool = False
    likelihood: Likelihood = field(default_factory=Gaussian)
    axes: np.ndarray | None = None
    rank: int = 0

    def fit(self, X: np.ndarray, y: np.ndarray, slopes: np.ndarray | None = None) -> Fit:
        """Each finite entry of `slopes`, dy/dX, costs as much as a row. A left-out row goes with its slopes."""
        outputs, given = WarpedOutputs.of(y, self.view.warps), Slopes.of(slopes, X, self.view.inputs)
        outputs = given.appended(outputs, y) if given else outputs
        options = self.bowl, self.profile, self.likelihood, 1.0, given
        evidence = _Evidence(self._family(X, given), outputs.T[:, None], outputs.log_jacobians, *options)
        point, information = evidence.minimize(self.length, self.steps if outputs.T.any() else 0, self.tolerance)
        plain, noise = self._kernel(evidence, point)
        kernel: Kernel = tuple(map(given.on, plain)) if given else plain  # type: ignore[arg-type]
        t, warp, scale = outputs.T[point.warp], outputs.warps[point.warp], float(point.variance)
        alpha = point.whitener @ (t @ point.whitener)
        slope_noise = float(np.exp(point.theta[-evidence.trends :][6])) + evidence.floor if given else 0.0
        posterior = KernelPosterior(kernel, point.whitener, scale, scale * noise, slope_noise)
        expansion = Expansion(self.view.inputs, tuple(Term(part, alpha) for part in kernel), warp, posterior)
        left_out = t[: len(y)] - without_runs(posterior, alpha, slice(None), None)[0]
        # Laplace's approximation charges for each parameter that the rows pinned down.
        occam = (np.linalg.slogdet(information)[1] - np.linalg.slogdet(evidence.precision)[1]) / 2
        fit = Fit(expansion, y - warp.inverse(left_out)[0], float(-point.cost - occam))
        revised = self.likelihood.revised(fit)
        return replace(self, likelihood=revised).fit(X, y, slopes) if revised else fit

    def fit_shared(self, X: np.ndarray, C: np.ndarray) -> tuple[SharedExpansion, np.ndarray]:
        """Fit the coefficients C (n, k) of modes, largest first, in one set of atoms. Return those left out too."""
        T = C[:, :TUNED_MODES].T / (np.abs(C).max() or 1)
        shares = np.square(T).sum(axis=1)
        count = min(np.sqrt(shares).sum() ** 2 / shares.sum(), MOST_INDEPENDENT_MODES) if T.any() else 1
        evidence = _Evidence(self._family(X), T[None], np.zeros(1), self.bowl, self.profile, self.likelihood, count)
        point = evidence.minimize(self.length, self.steps if T.any() else 0, self.tolerance)[0]
        kernel, noise = self._kernel(evidence, point)
        whitened = point.whitener.T @ C
        weights, posterior = point.whitener @ whitened, KernelPosterior(kernel, point.whitener, 1.0, noise)
        left_out = C - weights / np.square(point.whitener).sum(axis=1, keepdims=True)
        return SharedExpansion(self.view.inputs, weights, posterior, whitened / np.sqrt(len(C))), left_out

    def _family(self, X: np.ndarray, slopes: Slopes | None = None) -> RadialFamily | FactorFamily:
        Z = self.view.inputs.forward(X)
        if slopes:
            assert self.shape in RADIAL_BENDS, "these atoms are too rough for slopes"
            if self.family == "factor":
                return SlopedFactorFamily(slopes, Z, self.shape)
            return SlopedFamily(slopes, Z, self.shape, self.family, self.axes, self.rank)
        factor = self.family == "factor"
        return FactorFamily(Z, self.shape) if factor else RadialFamily(Z, self.shape, self.family, self.axes, self.rank)

    def _kernel(self, evidence: _Evidence, point: _Point) -> tuple[tuple[CentredAtoms, ...], float]:
        """The tuned atoms, and the noise as a share of σ²."""
        *trend, curvature, profile, noise = (np.exp(point.theta[-evidence.trends :]) * evidence.units)[:6]
        Z, amplitudes = evidence.family.Z, np.array([CONSTANT_AMPLITUDE, *trend])
        polynomial = BowlAtoms(Z, amplitudes, curvature) if self.bowl else QuadraticAtoms(Z, amplitudes)
        if self.profile:
            polynomial = ProfileAtoms(Z, amplitudes, curvature, profile * _profile(Z.shape[1]))
        return (evidence.family.atoms(point.theta[: -evidence.trends]), polynomial), float(noise + evidence.floor)

    @property
    def n_parameters(self) -> int:
        d = len(self.view.inputs.centre)
        return {"rotated": d * (d + 1) // 2, "factor": 2 * d}.get(self.family, d)
