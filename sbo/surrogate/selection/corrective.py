"""The policy for tables with coarse rows. Corrected models of those compete with the models of the true rows alone.

So a coarse level that is useless or misleading gets no weight. A true row is held out with any coarse run of the same
design, since a new design has neither.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from sbo.surrogate.fit.correction import Corrected, Correction, Pairing, correct
from sbo.surrogate.fit.kernel import Centred
from sbo.surrogate.fit.recipe import View
from sbo.surrogate.fit.update import (
    POSTERIOR_CENTRES,
    awaiting,
    left_out,
    solved,
    with_subset_posterior,
)
from sbo.surrogate.model.atoms import CONSTANT
from sbo.surrogate.model.expansion import Expansion, KernelPosterior, Posterior, SummedPosterior, Term
from sbo.surrogate.model.warps import OutputWarp, likely_warps
from sbo.surrogate.selection import settings
from sbo.surrogate.selection.selector import Observations, Trial
from sbo.surrogate.selection.sloped import Sloped
from sbo.surrogate.selection.stacking import Candidate, Stacked, stacked


@dataclass(frozen=True, eq=False)
class Coarse:
    """The rows of a coarse level, and their model."""

    rows: Observations
    fit: Stacked

    def leading(self, count: int) -> list[Expansion]:
        """The members of the greatest weight. Those of one dictionary, from several folds, have equal weights."""
        model = self.fit.model
        weights, first, sizes = np.unique(model.weights, return_index=True, return_counts=True)
        return [model.expansions[index] for index in first[np.argsort(-weights * sizes)][:count]]

    def unseen(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the model would predict at X, and with what deviation, without its runs of those same designs."""
        (model, held_out, deviations), rows = self.fit, self.rows
        mean, std = model.predict_with_std(X)
        Z = rows.scalings.plain.forward(rows.X)
        distances, nearest = KDTree(Z).query(rows.scalings.plain.forward(X))
        for row, twin in enumerate(nearest):
            apart = np.linalg.norm(Z[rows.groups.own != rows.groups.own[twin]] - Z[twin], axis=1)
            if distances[row] <= settings.TWIN_DISTANCE * apart.min(initial=np.inf):
                # Beyond the scored rows, the miss at another stands in.
                scored = twin % len(held_out)
                mean[row] += held_out[scored] - model.predict(rows.X[[scored]])[0]
                std[row] = deviations[scored]
        return mean, std


@dataclass(frozen=True)
class Corrective(Sloped):
    """As `Sloped`, where there is no `coarse` level."""

    coarse: tuple[Coarse, ...] = ()

    def shortcut(self, observations: Observations) -> Stacked | None:
        """So few rows say nothing of a model of their own."""
        if observations.groups.count < settings.LEAST_ALONE and (corrected := self._corrected(observations)):
            return stacked([candidate for candidate, _ in corrected], observations)
        return super().shortcut(observations)

    def candidates(self, observations: Observations, probes: list[Trial], trials: list[Trial]) -> list[Candidate]:
        alone, corrected = super().candidates(observations, probes, trials), self._corrected(observations)
        if not corrected or observations.slopes is not None:
            return alone + [candidate for candidate, _ in corrected]
        # A few held-out rows tell less than their evidence does.
        n = len(self.samples(observations)[1].y)
        own = max(trial.fit.evidence for trial in trials if isinstance(trial.recipe, Centred))
        rivals = [(candidate, own) for candidate in alone] + corrected
        best, most = max(evidence for _, evidence in rivals), np.log1p(settings.EVIDENT_ROWS / n)
        return [replace(c, handicap=c.handicap * np.exp(min((best - evidence) / n, most))) for c, evidence in rivals]

    def _corrected(self, observations: Observations) -> list[tuple[Candidate, float]]:
        if not self.coarse:
            return []
        tuned, (n, d) = self.samples(observations)[1], observations.X.shape
        usual = Centred(View(observations.scalings.plain, likely_warps(observations.y)))
        rows = observations.head(settings.MOST_CENTRES)
        rows, work = rows.thinned(settings.SOLVED_SIZE - len(rows.y)), []
        for level in self.coarse:
            unseen = level.unseen(rows.X[: settings.SCORED_ROWS])
            bases = [base for base in level.leading(settings.CORRECTED_MEMBERS) if base.warp.spread]
            recipes = [Corrected(base, usual) for base in bases]
            if bases and n >= settings.SCANT_ROWS:
                family = "rotated" if d <= min(settings.THOROUGH_ROTATED_INPUTS, np.sqrt(n)) else "radial"
                recipes.append(Corrected(bases[0], replace(usual, family=family, shape="gaussian")))
            work += [partial(_candidate, recipe, level, unseen, tuned, rows) for recipe in recipes]
        found = self.jobs.run("correcting coarse models", work)
        return [pair for pair in found if np.isfinite(pair[0].predicted).all()]


class _Tuned(NamedTuple):
    """`model` has only the doubt about δ, and so takes in further rows. `doubt` is that about ρ, the `scale`."""

    model: Expansion
    scale: float
    doubt: Posterior

    @classmethod
    def of(cls, recipe: Corrected, correction: Correction, rows: Observations) -> "_Tuned":
        model = recipe.joined(correction, rows.X)
        assert isinstance(model.posterior, SummedPosterior)
        doubt, model = model.posterior.parts[1], replace(model, posterior=correction.own)
        if rows.size > len(rows.y):
            model = _with_slopes(model, len(correction.expansion.terms), recipe.centred, rows)
        return cls(model, correction.scale, doubt)

    def on(self, rows: Observations) -> "_Tuned":
        assert isinstance(self.model.posterior, KernelPosterior)
        slopes = rows.slopes if self.model.posterior.slope_noise else None
        return self._replace(model=solved(self.model, rows.X, rows.y, slopes))

    def held_out(self, rows: Observations, changes: np.ndarray) -> np.ndarray:
        """Predictions and deviations at the scored rows, where u is off by `changes[0]` ± `changes[1]`."""
        model, scored = self.model, slice(changes.shape[1])
        with np.errstate(invalid="ignore"):
            predicted, deviations = left_out(model, rows.X, rows.y, scored, rows.groups)
        t, rates = model.warp.tangent(predicted)
        variances = np.square(deviations / rates) + self.doubt.variance(model.inputs.forward(rows.X[scored]))
        return np.array(model.unwarped(t + self.scale * changes[0], variances + np.square(self.scale * changes[1])))


def _with_slopes(model: Expansion, count: int, centred: Centred, rows: Observations) -> Expansion:
    """With the first `count` terms, which are δ, tuned again on the slopes too."""
    carried = Expansion(model.inputs, model.terms[count:], OutputWarp())
    t, rates = model.warp.tangent(rows.y)
    rest = t - carried.predict(rows.X), rows.slopes / rates[:, None] - carried.gradient(rows.X)
    own = replace(centred, view=View(model.inputs), tolerance=settings.SLOPED_TOLERANCE).fit(rows.X, *rest).expansion
    assert isinstance(own.posterior, KernelPosterior)
    spread, constant = own.warp.spread or 1.0, Term(CONSTANT, np.array([own.warp.centre]))
    terms = (*(Term(term.atoms, spread * term.weights) for term in own.terms), constant, *carried.terms)
    posterior = replace(own.posterior.scaled(spread), noise=spread**2 * own.posterior.noise)
    return replace(model, terms=terms, posterior=posterior)


def _candidate(
    recipe: Corrected, level: Coarse, unseen: tuple[np.ndarray, np.ndarray], tuned: Observations, rows: Observations
) -> tuple[Candidate, float]:
    """The corrected model of all `rows`, and its evidence on the `tuned` ones."""
    base, recipe = recipe.coarse, replace(recipe, coarse=replace(recipe.coarse, posterior=None))
    (seen, rates), u = base.warp.tangent(level.fit.model.predict(rows.X[: len(unseen[0])])), _warped(base, tuned.X)
    changes = np.array([base.warp.tangent(unseen[0])[0] - seen, unseen[1] / np.abs(rates)])
    correction = recipe.correction(tuned.X, tuned.y)
    whole = _Tuned.of(recipe, correction, tuned).on(rows)
    held_out = whole.held_out(rows, changes)
    if 2 < rows.groups.count < settings.FLATTERED_ROWS and len(tuned.y) == len(rows.y):
        centred = replace(recipe.centred, view=View(base.inputs))
        for scored, held in rows.groups.folds(settings.FOLDS):
            rest = np.delete(np.arange(len(u)), held)
            own, pairing = tuned.only(rest), Pairing(whole.model.warp, u[rest], base.warp.inverse(u[rest])[0])
            fold = _Tuned.of(recipe, correct(centred, own.X, own.y, [pairing]), own)
            held_out[:, scored] = fold.on(rows).held_out(rows, changes)[:, scored]
    return Candidate((_finished(whole, base, level, rows),), *held_out, bounded=True), correction.evidence


def _warped(model: Expansion, X: np.ndarray) -> np.ndarray:
    return model.warped(model.inputs.forward(X))


def _finished(tuned: _Tuned, base: Expansion, level: Coarse, rows: Observations) -> Expansion:
    """With the doubt about the coarse model as well, which the true rows remove where they stand."""
    model, carried = with_subset_posterior(tuned.model), base.posterior
    assert model.posterior and carried
    if isinstance(carried, KernelPosterior):
        carried = awaiting(carried, base.inputs.forward(rows.X[:POSTERIOR_CENTRES]))
    parts = model.posterior.scaled(1), tuned.doubt, carried.scaled(tuned.scale * level.fit.model.calibration)
    return replace(model, posterior=SummedPosterior(parts, model.posterior.noise))
