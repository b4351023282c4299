"""The policy for tables: many dictionaries, cross-validated, of which the best few are averaged.

The rows come in a shuffled order, so that any leading run of them is a fair sample.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sbo.surrogate.fit.envelope import Envelope
from sbo.surrogate.fit.kernel import Centred
from sbo.surrogate.fit.likelihood import BoundedGaussian
from sbo.surrogate.fit.recipe import Fit, Recipe, View, rms
from sbo.surrogate.fit.ridge import Ridges
from sbo.surrogate.fit.sparse import Polynomial
from sbo.surrogate.fit.update import left_out
from sbo.surrogate.model.warps import InputWarp, OutputWarp, likely_warps
from sbo.surrogate.selection import settings
from sbo.surrogate.selection.jobs import Jobs
from sbo.surrogate.selection.layers import best_pilot, layered_candidate
from sbo.surrogate.selection.selector import Observations, Policy, Trial
from sbo.surrogate.selection.stacking import Candidate, Stacked, blend, stacked
from sbo.surrogate.selection.validation import (
    Entrant,
    affords_factors,
    affords_rotation,
    extended,
    finalists,
    tolerance_for,
)


@dataclass(frozen=True)
class Thorough(Policy[Stacked]):
    effort: float
    jobs: Jobs

    def samples(self, observations: Observations) -> tuple[Observations, Observations]:
        long = len(observations.y) > settings.FEW_ROWS
        return observations.head(settings.VIEW_ROWS), observations.head(settings.SCREENING_ROWS if long else None)

    def run(self, stage: str, jobs: Sequence[Callable[[], Fit]]) -> list[Fit]:
        return self.jobs.run(stage, jobs)

    def shortcut(self, observations: Observations) -> Stacked | None:
        varies = np.ptp(observations.y) and np.ptp(observations.X, axis=0).any()
        return None if varies else stacked([], observations)

    def polynomials(self, observations: Observations) -> Iterator[Recipe]:
        """A sparse one and, for positive data, one in the logarithms, which makes a power law exact."""
        yield Polynomial(View(observations.scalings.plain))
        if observations.scalings.logged.floor.any():
            logarithms = [warp for warp in likely_warps(observations.y) if warp.kind == "log" and warp.shift == 0]
            yield Polynomial(View(observations.scalings.logged, logarithms or [OutputWarp()]))

    def vouches_for(self, law: Fit, observations: Observations) -> bool:
        """Each term must rest on several rows, of more than one design."""
        X, y = observations.X, observations.y
        predicted, deviations = left_out(law.expansion, X, y, slice(None), observations.groups)
        spare = len(np.unique(X, axis=0)) - len(law.expansion.terms[0].weights)
        even = deviations.max() <= settings.LAW_DEVIATION_RATIO * deviations.min()
        return spare >= settings.LAW_SPARE_ROWS and even and rms(predicted - y) <= settings.LAW_GROUP_ERROR * y.std()

    def accept(self, observations: Observations, law: Trial) -> Stacked:
        scored = observations.head(settings.SCORED_ROWS)
        return stacked([extended(Entrant.of(law, scored), scored, 0, len(scored.y))], observations)

    def warps(self, observations: Observations) -> list[OutputWarp]:
        return likely_warps(observations.y)

    def probes(self, observations: Observations) -> list[Recipe]:
        identity, *others = self.warps(observations)
        views = [
            View(inputs, warps) for inputs in _input_warps(observations) for warps in ([identity], others) if warps
        ]
        return [Centred(view, tolerance=settings.VIEW_TOLERANCE) for view in views]

    def recipes(self, observations: Observations, probes: list[Trial]) -> list[Recipe]:
        (n, d), (plain, views) = observations.X.shape, best_views(observations, probes)
        best, some = views[0], views if n <= settings.BOTH_VIEWS_ROWS * self.effort or self.effort > 1 else views[:1]
        tolerance = tolerance_for(len(self.samples(observations)[1].y))
        centred = partial(Centred, tolerance=tolerance, likelihood=BoundedGaussian())
        recipes: list[Recipe] = [centred(best)]
        if self.effort < 0.5:
            return [*recipes, centred(best, shape="gaussian")]
        if affords_rotation(d, 3 * n):
            recipes += [centred(view, "rotated", "gaussian") for view in (views if d <= 6 else some)]
            recipes += [centred(best, "rotated")]
        else:
            recipes += [centred(view, shape="gaussian") for view in views]
        if affords_factors(d, min(n, settings.FEW_ROWS), min(n, settings.MOST_CENTRES)):
            recipes += [centred(view, "factor", "gaussian", 0.3 if view is plain else 1.0) for view in views]
            recipes += [centred(view, "factor", "matern32") for view in some]
        if d <= settings.MOST_RIDGE_INPUTS and n <= settings.FEW_ROWS:
            recipes += [Ridges(best), *[Ridges(plain, ("sine",))] * (n * self.effort > settings.WAVE_ROWS)]
        if 1 < d <= n / settings.ENVELOPE_ROWS and n <= settings.FEW_ROWS:
            recipes += [Envelope(centred(best))]
        return recipes

    def choose(self, observations: Observations, probes: list[Trial], trials: list[Trial]) -> Stacked:
        return stacked(self.candidates(observations, probes, trials), observations)

    def candidates(self, observations: Observations, probes: list[Trial], trials: list[Trial]) -> list[Candidate]:
        entrants = finalists([Entrant.of(trial, observations) for trial in trials], observations, self.jobs)
        if len(observations.y) > settings.FEW_ROWS:
            return self._for_long_table(entrants, observations, best_views(observations, probes)[1])
        return [entrant.candidate for entrant in entrants]

    def _for_long_table(
        self, entrants: list[Entrant], observations: Observations, views: list[View]
    ) -> list[Candidate]:
        y, effort = observations.y, self.effort
        scored = min(len(y), settings.SCORED_ROWS)

        def extend(entrants: list[Entrant], tuning_rows: int, rows: int) -> list[Candidate]:
            work = [partial(extended, entrant, observations.head(rows), tuning_rows, scored) for entrant in entrants]
            return self.jobs.run("extending dictionaries", work)

        shares = blend([entrant.candidate for entrant in entrants], observations, 3 if effort >= 1 else 1)
        entrants = [entrants[index] for index in np.argsort(-shares) if shares[index]]
        (first,) = extend(entrants[:1], 0, scored)
        # Layers gain little on their pilot unless they have rows that centred atoms cannot take.
        layered = self._layered(first, observations, views, float(np.interp(len(y), *settings.LAYER_HOPES)))
        if layered and first.error(observations) > settings.HOPELESS * layered[0].error(observations):
            return layered
        return layered + extend(entrants, self._tuning_rows(len(y)), max(scored, self._most_centres))

    @property
    def _most_centres(self) -> int:
        return int(settings.MOST_CENTRES * min(self.effort, 2) ** (1 / 3))

    def _tuning_rows(self, n_rows: int) -> int:
        return int(min(settings.TUNING_ROWS, settings.TUNING_SHARE * n_rows) * min(self.effort, 2) ** 0.5)

    def _layered(self, rival: Candidate, observations: Observations, views: list[View], hope: float) -> list[Candidate]:
        """Layers, unless their pilot has more than `hope` times the error of the rival."""
        y, scored = observations.y, len(rival.predicted)
        if rival.error(observations) <= settings.FINER_THAN_LAYERS * y.std():
            return []
        pilot = best_pilot(views, observations, scored, self.effort, self.jobs)
        hopeful = pilot.error < hope * rms((rival.predicted - y[:scored])[pilot.scored])
        return [layered_candidate(pilot, observations, scored, self.effort, self.jobs)] if hopeful else []


def _input_warps(observations: Observations) -> list[InputWarp]:
    """No logarithms, those of every positive column, and those of the columns that stay clear of zero or are skewed."""
    X, plain, logged = observations.X, observations.scalings.plain, observations.scalings.logged
    lopsided = [np.abs(np.median(warp.forward(X), axis=0)) for warp in (plain, logged)]
    mild = (logged.floor > 0) & ((X.max(axis=0) < 10 * X.min(axis=0)) | (lopsided[1] < lopsided[0]))
    mixed = InputWarp(*(np.where(mild, a, b) for a, b in zip(vars(logged).values(), vars(plain).values(), strict=True)))
    return list({tuple(warp.floor > 0): warp for warp in (plain, mixed, logged)}.values())


def best_views(observations: Observations, probes: list[Trial]) -> tuple[View, list[View]]:
    """The plain view; then that and the likeliest other one, the likelier first.

    The plain one always stays, since a warp can win the likelihood of a probe and lose with better atoms.
    """
    fits = [probes[0].fit, *sorted((probe.fit for probe in probes[1:]), key=lambda fit: -fit.evidence)[:1]]
    views = [View(fit.expansion.inputs, [fit.expansion.warp.standardized(observations.y)]) for fit in fits]
    return views[0], views[::-1] if fits[-1].evidence > fits[0].evidence else views
