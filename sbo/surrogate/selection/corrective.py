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
from sbo.surrogate.fit.kernel import Centred, Family
from sbo.surrogate.fit.recipe import View
from sbo.surrogate.fit.update import (
    awaiting,
    left_out,
    solved,
    with_subset_posterior,
)
from sbo.surrogate.model.atoms import CONSTANT
from sbo.surrogate.model.expansion import Expansion, KernelPosterior, Posterior, SummedPosterior, Term
from sbo.surrogate.model.warps import OutputWarp
from sbo.surrogate.selection import settings
from sbo.surrogate.selection.selector import Observations, Trial
from sbo.surrogate.selection.sloped import Sloped
from sbo.surrogate.selection.stacking import Candidate, Stacked, stacked
from sbo.surrogate.selection.stated import stated_error
from sbo.surrogate.selection.validation import affords_rotation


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
        (model, held_out, deviations, _), rows = self.fit, self.rows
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

    def shifted(self, row: Observations) -> Candidate:
        """The model moved to pass through a single true row. The shift is all that is known of its error."""
        (base,), (predicted, deviations) = self.leading(1), self.unseen(row.X)
        shift, posterior = float((row.y - base.predict(row.X))[0]), base.posterior
        assert posterior
        posterior = replace(posterior, noise=posterior.noise + float(shift / base.warp.tangent(predicted)[1][0]) ** 2)
        model = replace(base, warp=replace(base.warp, shift=base.warp.shift + shift), posterior=posterior)
        return Candidate((model,), predicted, np.hypot(deviations, shift), carried=self.carried(base, base, 1.0))

    def doubt(self, base: Expansion, X: np.ndarray) -> Posterior:
        """That about one member, which true rows at X remove where they stand.

        Many of them would remove it between the rows too, unlike what the held-out ones were told.
        """
        posterior = base.posterior
        assert posterior
        if isinstance(posterior, KernelPosterior) and len(X) < settings.SCANT_ROWS:
            posterior = awaiting(posterior, base.inputs.forward(X))
        return posterior.scaled(self.fit.model.calibration)

    def carried(self, base: Expansion, model: Expansion, scale: float) -> float:
        """The error that the held-out misses of these rows make in a `model` that has `scale` times `base`."""
        rows = self.rows.head(len(self.fit.predicted))
        t, misses = _warped(model, rows.X), base.warp.tangent(self.fit.predicted)[0] - base.warp.tangent(rows.y)[0]
        # What the coarse solver scatters by itself is not carried over.
        noise = base.posterior.noise if base.posterior else 0.0
        misses *= np.sqrt(max(1 - noise / (np.mean(misses**2) + 1e-300), 0))
        errors = model.warp.inverse(t + scale * misses)[0] - model.warp.inverse(t)[0]
        # New designs may lie nearer to the rows than held-out ones, or further.
        own = self.fit.predicted - rows.y
        stated = stated_error(self.fit.model, own, self.fit.deviations, rows.groups)[0]
        return float(rows.groups.rms(errors) * stated / (rows.groups.rms(own) + 1e-300))


@dataclass(frozen=True)
class Corrective(Sloped):
    """As `Sloped`, where there is no `coarse` level."""

    coarse: tuple[Coarse, ...] = ()

    def shortcut(self, observations: Observations) -> Stacked | None:
        """So few rows say nothing of a model of their own."""
        if len(observations.y) == 1 and self.coarse and self.coarse[-1].fit.model.deviation:
            return stacked([self.coarse[-1].shifted(observations)], observations)
        if observations.groups.count < settings.LEAST_ALONE and (corrected := self._corrected(observations)):
            return stacked([candidate for candidate, _ in corrected], observations)
        return super().shortcut(observations)

    def warps(self, observations: Observations) -> list[OutputWarp]:
        return super().warps(observations)[: 1 if self.coarse and len(observations.y) < settings.LEAST_WARPED else None]

    def candidates(self, observations: Observations, probes: list[Trial], trials: list[Trial]) -> list[Candidate]:
        alone, corrected = super().candidates(observations, probes, trials), self._corrected(observations)
        if not corrected or observations.slopes is not None:
            return alone + [candidate for candidate, _ in corrected]
        # A few held-out rows tell less than their evidence does.
        n = len(self.samples(observations)[1].y)
        own = max(trial.fit.evidence for trial in trials if isinstance(trial.recipe, Centred))
        rivals = [(candidate, own) for candidate in alone] + corrected
        # Three rows go to the mean, the scale and the variance.
        spare = max(n - 3, 1)
        best, most = max(evidence for _, evidence in rivals), np.log1p(settings.EVIDENT_ROWS / n)
        return [
            replace(c, handicap=c.handicap * np.exp(min((best - evidence) / spare, most))) for c, evidence in rivals
        ]

    def _corrected(self, observations: Observations) -> list[tuple[Candidate, float]]:
        if not self.coarse:
            return []
        tuned, (n, d) = self.samples(observations)[1], observations.X.shape
        usual = Centred(View(observations.scalings.plain, self.warps(observations)))
        rows = observations.head(settings.MOST_CENTRES)
        rows, work = rows.thinned(settings.SOLVED_SIZE - len(rows.y)), []
        for level in self.coarse:
            unseen = level.unseen(rows.X[: settings.SCORED_ROWS])
            bases = [base for one in level.leading(settings.CORRECTED_MEMBERS) if (base := _reaching(one, rows.X))]
            recipes = [Corrected(base, usual) for base in bases]
            if bases:
                family: Family = "rotated" if affords_rotation(d, n) else "radial"
                recipes.append(Corrected(bases[0], replace(usual, family=family, shape="gaussian")))
            work += [partial(_candidate, recipe, level, unseen, tuned, rows) for recipe in recipes]
        found = self.jobs.run("correcting coarse models", work)
        return [pair for pair in found if np.isfinite(pair[0].predicted).all()]


def _reaching(base: Expansion, X: np.ndarray) -> Expansion | None:
    """With logarithms that are followed as far as the true rows; None if they cannot be, or it is a constant."""
    floor = np.minimum(base.inputs.floor, X.min(axis=0) / 2) * (base.inputs.floor > 0)
    usable = base.warp.spread and ((floor > 0) == (base.inputs.floor > 0)).all()
    return replace(base, inputs=replace(base.inputs, floor=floor)) if usable else None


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

    def finished(self, coarse: Posterior) -> Expansion:
        """With the doubts about ρ and the coarse model as well."""
        model = with_subset_posterior(self.model)
        assert model.posterior
        parts = model.posterior.scaled(1), self.doubt, coarse.scaled(self.scale)
        return replace(model, posterior=SummedPosterior(parts, model.posterior.noise))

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
    held_out, members = whole.held_out(rows, changes), [whole]
    if 2 < rows.groups.count < settings.FLATTERED_ROWS and len(tuned.y) == len(rows.y):
        centred = replace(recipe.centred, view=View(base.inputs))
        for scored, held in rows.groups.folds(settings.FOLDS):
            rest = np.delete(np.arange(len(u)), held)
            own, pairing = tuned.only(rest), Pairing(whole.model.warp, u[rest], base.warp.inverse(u[rest])[0])
            fold = _Tuned.of(recipe, correct(centred, own.X, own.y, [pairing]), own).on(rows)
            held_out[:, scored] = fold.held_out(rows, changes)[:, scored]
            # The folds disagree on what a few designs cannot tell, unless they have too few to tell anything.
            members += [fold] * (settings.LEAST_FOLDED <= rows.groups.count < settings.SCANT_ROWS)
    carried = level.doubt(base, rows.X)
    expansions = tuple(member.finished(carried) for member in members)
    error = level.carried(base, whole.model, whole.scale)
    return Candidate(expansions, held_out[0], held_out[1], carried=error), correction.evidence


def _warped(model: Expansion, X: np.ndarray) -> np.ndarray:
    return model.warped(model.inputs.forward(X))
