"""Fit a true output as a multiple of a coarse one, plus a discrepancy in centred atoms (recursive co-kriging).

t  the warped true output      u  the coarse one, under a warp of its own      t = ρ u + δ(z)
K  the covariance of δ at the n true rows, up to a factor      Q(ρ) = (t − ρ u)ᵀ K⁻¹ (t − ρ u)

With that factor and the mean of δ integrated out, ρ has the likelihood Q(ρ)^((1 − n) / 2). Its prior has three parts:
the two solvers agree in scale, the coarse one says nothing, or they are related by any factor of either sign. So
three rows confirm a good coarse model, and a useless one gets no weight.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sbo.surrogate.fit.kernel import Centred
from sbo.surrogate.fit.recipe import Fit, View, rms
from sbo.surrogate.fit.update import awaiting
from sbo.surrogate.model.atoms import CONSTANT
from sbo.surrogate.model.expansion import Expansion, KernelPosterior, LinearPosterior, Posterior, SummedPosterior, Term
from sbo.surrogate.model.warps import OutputWarp, WarpedOutputs

# The normal parts of the prior: their chances, and their deviations over the scale. Any factor takes two. Heuristic.
CHANCES, DEVIATIONS = np.array([0.7, 0.15, 0.12, 0.03]), np.array([0.25, 0.02, 1.0, 5.0])
# The discrepancy is tuned again, so many times at most, while that moves ρ by more than this share of its deviation.
ROUNDS, SETTLED = 3, 0.5
# Of a standardized output, less than this is rounding.
LEAST_SPREAD = 1e-9
# A plane that leaves less than this of it is worth a start of its own.
PLANAR = 0.01
_NODES = np.sinh(np.linspace(-7, 7, 141)) / 2


class Pairing(NamedTuple):
    """A warp of the true output, u at the true rows, and the coarse values that u stands for."""

    warp: OutputWarp
    u: np.ndarray
    coarse: np.ndarray


@dataclass(frozen=True, eq=False)
class Correction(Fit):
    """The `expansion` is δ, under the warp of the true output. ρ has the mean `scale`, and the deviation `doubt`.

    pairing  the place of the one that was chosen
    lever    the weights of the atoms of δ that would match u
    usual    the ρ at which the two solvers would agree in scale
    """

    pairing: int
    scale: float
    doubt: float
    lever: np.ndarray
    usual: float

    @property
    def own(self) -> KernelPosterior:
        assert isinstance(self.expansion.posterior, KernelPosterior)
        return self.expansion.posterior

    def warped(self, X: np.ndarray, u: np.ndarray) -> np.ndarray:
        """t, at designs where the coarse output is known."""
        return self.expansion.warped(self.expansion.inputs.forward(X)) + self.scale * u

    def over(self, coarse: Expansion, X: np.ndarray) -> Expansion:
        """The model of the true output, if u is that of `coarse`. X are the true rows, which leave no doubt.

        Its terms are those of δ, then those of `coarse`. The parts of its doubt are about δ, ρ and `coarse`.
        """
        own, terms = self.own, [term.summed for term in coarse.terms]
        unmatched = [*terms, *(Term(atoms, -self.lever).summed for atoms in own.kernel)]
        weights = self.doubt * np.concatenate([term.weights for term in unmatched])[:, None]
        parts: list[Posterior] = [own.scaled(1), LinearPosterior(tuple(term.atoms for term in unmatched), weights, 0.0)]
        if isinstance(carried := coarse.posterior, KernelPosterior):
            carried = awaiting(carried, coarse.inputs.forward(X))
        parts += [carried.scaled(self.scale or LEAST_SPREAD)] if carried else []
        posterior = SummedPosterior(tuple(parts), own.noise)
        scaled = tuple(Term(term.atoms, self.scale * term.weights) for term in terms)
        return replace(self.expansion, terms=self.expansion.terms + scaled, posterior=posterior)


class _Scale(NamedTuple):
    """The posterior of ρ; by how much the log evidence exceeds that at the ρ of the fit; the ρ of least Q."""

    mean: float
    deviation: float
    gain: float
    likeliest: float


def _scale(posterior: KernelPosterior, t: np.ndarray, u: np.ndarray, usual: float, fitted: float) -> _Scale:
    """By quadrature, on nodes about each peak. `usual` is the ρ at which the two solvers agree in scale."""
    a, b, n = (t - t.mean()) @ posterior.whitener, (u - u.mean()) @ posterior.whitener, len(t)
    if not (np.ptp(u) > LEAST_SPREAD and np.ptp(t)):
        return _Scale(0.0, 0.0, 0.0, 0.0)
    likeliest, free = a @ b / (b @ b), t.std() / u.std()
    # Two rows match some multiple exactly, and so tell nothing of it.
    least = np.square(a - likeliest * b).sum() + (LEAST_SPREAD**2 if n > 2 else 1.0) * (a @ a)
    means = np.array([usual, 0, 0, 0])
    deviations = DEVIATIONS * [abs(usual) or free, free, free, free]
    peaks = zip([*means, likeliest], [*deviations, np.sqrt(least / (b @ b) / n)], strict=True)
    nodes = np.unique([mean + deviation * _NODES for mean, deviation in peaks])
    prior = np.exp(-np.square((nodes[:, None] - means) / deviations) / 2) @ (CHANCES / deviations) / np.sqrt(2 * np.pi)
    logs = (1 - n) / 2 * np.log(least + (b @ b) * np.square(np.append(nodes, fitted) - likeliest))
    masses = np.exp(logs[:-1] - logs.max()) * prior * np.gradient(nodes) + 1e-300
    mean = masses @ nodes / masses.sum()
    deviation = np.sqrt(masses @ np.square(nodes - mean) / masses.sum())
    return _Scale(float(mean), float(deviation), float(np.log(masses.sum()) + logs.max() - logs[-1]), likeliest)


class _Attempt:
    """The fit under one pairing, which alternates between δ and ρ."""

    def __init__(self, centred: Centred, X: np.ndarray, y: np.ndarray, pairing: Pairing) -> None:
        outputs = WarpedOutputs.of(y, [pairing.warp])
        self.centred, self.X, self.y, self.u = replace(centred, view=View(centred.view.inputs)), X, y, pairing.u
        self.warp, self.t, self.log_jacobian = outputs.warps[0], outputs.T[0], outputs.log_jacobians[0]
        alike, u = self.warp.tangent(pairing.coarse)[0], self.u - self.u.mean()
        self.usual = float(alike @ u / (u @ u)) if np.ptp(u) > LEAST_SPREAD else 0.0
        self.fit_at(self.usual, steps=0)

    def fit_at(self, scale: float, steps: int) -> None:
        # The ripple keeps the evidence for an exact match finite.
        rest = self.t - scale * self.u + LEAST_SPREAD * np.cos(np.arange(len(self.t)) ** 2)
        self.scale, self.fit = scale, replace(self.centred, steps=steps).fit(self.X, rest)
        assert isinstance(self.fit.expansion.posterior, KernelPosterior)
        self.posterior = self.fit.expansion.posterior
        self.found = _scale(self.posterior, self.t, self.u, self.usual, scale)
        self.evidence = float(self.fit.evidence + self.log_jacobian + self.found.gain)

    def tilted(self) -> float | None:
        """The ρ at which δ is all but a plane, if there is one and some row is left to show it."""
        terms = np.column_stack([self.u, np.ones(len(self.u)), self.centred.view.inputs.forward(self.X)])
        weights, _, rank, _ = np.linalg.lstsq(terms, self.t, rcond=None)
        # Among many warps, one would match by chance.
        spare = len(terms) - rank > (0 if self.warp.kind == "identity" else 2)
        return float(weights[0]) if spare and rms(terms @ weights - self.t) < PLANAR else None

    def settled_at(self, scale: float) -> bool:
        return abs(self.found.mean - scale) <= SETTLED * self.found.deviation + LEAST_SPREAD

    def tune(self, scale: float) -> "_Attempt":
        for _ in range(ROUNDS):
            self.fit_at(scale, self.centred.steps)
            if self.settled_at(scale):
                break
            scale = self.found.mean
        return self

    def correction(self, place: int) -> Correction:
        whitener, (scale, doubt, *_), rest = self.posterior.whitener, self.found, self.t - self.found.mean * self.u
        weights, lever = np.array([rest - rest.mean(), self.u]) @ whitener @ whitener.T
        terms = (*(Term(atoms, weights) for atoms in self.posterior.kernel), Term(CONSTANT, rest.mean(keepdims=True)))
        variance = max(float(np.square((rest - rest.mean()) @ whitener).mean()), LEAST_SPREAD**2)
        noise = variance * self.posterior.noise / self.posterior.scale
        posterior = replace(self.posterior, scale=variance, noise=noise)
        # Without a row, ρ would be another.
        precisions = np.square(whitener).sum(axis=1)
        left_out = self.t - weights / np.maximum(precisions - np.square(doubt * lever) / variance, 0.1 * precisions)
        residuals = self.y - self.warp.inverse(left_out)[0]
        expansion = Expansion(self.centred.view.inputs, terms, self.warp, posterior)
        return Correction(expansion, residuals, self.evidence, place, scale, doubt, lever, self.usual)


def correct(centred: Centred, X: np.ndarray, y: np.ndarray, pairings: Sequence[Pairing]) -> Correction:
    """Tune δ as `centred` says, under the pairing that has the most evidence with untuned atoms."""
    attempts = [_Attempt(centred, X, y, pairing) for pairing in pairings]
    place = int(np.argmax([attempt.evidence for attempt in attempts]))
    first = attempts[place]
    # Atoms that are tuned at a poor ρ take in what u would explain, and so confirm that ρ.
    starts = [first.found.mean, *[first.found.likeliest] * (not first.settled_at(first.found.likeliest))]
    tuned = [(copy(first).tune(start), place) for start in starts]
    # They also miss the ρ at which a mere tilt is left, which takes the fewest rows of all.
    for place, attempt in enumerate(attempts):
        if (scale := attempt.tilted()) is not None and not tuned[0][0].settled_at(scale):
            tuned.append((copy(attempt).tune(scale), place))
    best, place = max(tuned, key=lambda pair: pair[0].evidence)
    return best.correction(place)


@dataclass(frozen=True, eq=False)
class Corrected:
    """The recipe for true rows, given a model of the coarse ones. They need not be at the same designs.

    `centred` tunes δ, on the inputs of `coarse`. The warps of its view compete with that of `coarse`.
    The evidence is that of the true rows alone, as a fit without `coarse` has it. `coarse` may itself be corrected.
    """

    coarse: Expansion
    centred: Centred

    def fit(self, X: np.ndarray, y: np.ndarray) -> Fit:
        correction = self.correction(X, y)
        return Fit(self.joined(correction, X), correction.residuals, correction.evidence)

    def correction(self, X: np.ndarray, y: np.ndarray) -> Correction:
        coarse = self.coarse
        u = coarse.warped(coarse.inputs.forward(X))
        values = coarse.warp.inverse(u)[0]
        warps = [*self.centred.view.warps, *_carried_warps(coarse.warp, values, y)]
        centred = replace(self.centred, view=View(coarse.inputs))
        return correct(centred, X, y, [Pairing(warp, u, values) for warp in dict.fromkeys(warps)])

    def joined(self, correction: Correction, X: np.ndarray) -> Expansion:
        """The model of the true output, from a correction that was fitted at X."""
        warp = _widened(correction, self.coarse.warp, self.coarse.warped(self.coarse.inputs.forward(X)))
        return replace(correction.over(self.coarse, X), warp=warp)


def _carried_warps(warp: OutputWarp, values: np.ndarray, y: np.ndarray) -> list[OutputWarp]:
    """The coarse warp as it is, and moved along the line that leads from its `values` to y; those that reach y."""
    if warp.kind not in ("log", "asinh") or not np.ptp(y) or not np.ptp(values):
        return []
    slope = float(np.cov(values, y)[0, 1] / values.var(ddof=1))
    moved = float(y.mean() + slope * (warp.shift - values.mean())), slope * warp.width
    warps = [OutputWarp(warp.kind, shift, width) for shift, width in [(warp.shift, warp.width), moved] if width]
    return [warp for warp in warps if warp.kind != "log" or ((y - warp.shift) / warp.width > 0).all()]


def _widened(correction: Correction, coarse: OutputWarp, u: np.ndarray) -> OutputWarp:
    """The true warp, followed as far as the coarse rows lead. A few true rows seldom span them."""
    warp = correction.expansion.warp
    if warp.kind == "identity" or coarse.kind == "identity" or not coarse.spread:
        return warp
    ends = (np.array([coarse.low, coarse.high]) - coarse.centre) / coarse.spread
    ends = warp.centre + warp.spread * correction.scale * (ends.clip(-6, 6) - u.mean())
    return replace(warp, low=min(warp.low, float(ends.min())), high=min(max(warp.high, float(ends.max())), 700.0))
