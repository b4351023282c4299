"""The policy for tables with gradients. A slope costs centred atoms as much as a row, so they take them in stages.

1. Dictionaries are tuned on the slopes of the first rows, beside a few that take the values alone.
2. The best are solved again on as many slopes as centred atoms can take.
3. If that is not all of them, layers are trained on all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sbo.surrogate.fit.kernel import Centred
from sbo.surrogate.fit.likelihood import BoundedGaussian
from sbo.surrogate.fit.recipe import Recipe, View
from sbo.surrogate.model.atoms import CentredAtoms
from sbo.surrogate.model.stack import Stack
from sbo.surrogate.model.warps import OutputWarp
from sbo.surrogate.selection import settings
from sbo.surrogate.selection.selector import Observations, Trial, tried
from sbo.surrogate.selection.stacking import Candidate, Stacked, blend
from sbo.surrogate.selection.thorough import Thorough, best_views
from sbo.surrogate.selection.validation import Entrant, affords_factors, affords_rotation, extended, finalists


@dataclass(frozen=True)
class Sloped(Thorough):
    """As `Thorough`, for an output that has no slopes."""

    def samples(self, observations: Observations) -> tuple[Observations, Observations]:
        if observations.slopes is None:
            return super().samples(observations)
        scale = np.sqrt(min(self.effort, 9))
        probed, tuned = (observations.head(int(share * settings.SLOPED_ROWS)) for share in (0.5, max(scale, 1)))
        return probed.thinned(settings.VIEW_SLOPES), tuned.thinned(int(scale * settings.TUNED_SLOPES))

    def shortcut(self, observations: Observations) -> Stacked | None:
        """A lone row gives its tangent plane."""
        if len(observations.y) > 1 or observations.slopes is None or not np.nan_to_num(observations.slopes).any():
            return super().shortcut(observations)
        model = observations.job(Centred(View(observations.scalings.plain)))().expansion
        return Stacked(Stack((model,), np.ones(1), 1.0, 0.0), observations.y, np.zeros(1))

    def warps(self, observations: Observations) -> list[OutputWarp]:
        few = observations.slopes is not None and len(observations.y) < settings.LEAST_WARPED
        return super().warps(observations)[: 1 if few else None]

    def recipes(self, observations: Observations, probes: list[Trial]) -> list[Recipe]:
        if observations.slopes is None:
            return super().recipes(observations, probes)
        tuned, views = self.samples(observations)[1], best_views(observations, probes)[1]
        (n, d), best = observations.X.shape, views[0]
        centred = partial(
            Centred, steps=settings.SLOPED_STEPS, tolerance=settings.SLOPED_TOLERANCE, likelihood=BoundedGaussian()
        )
        rotated = affords_rotation(d, tuned.size)
        recipes: list[Recipe] = [centred(best), centred(best, "rotated" if rotated else "radial", "gaussian")]
        if self.effort < 0.5:
            return recipes
        recipes += [centred(view, "rotated" if rotated else "radial") for view in views if rotated or view is not best]
        if affords_factors(d, len(tuned.y), min(n, settings.MOST_CENTRES)):
            recipes += [centred(best, "factor"), centred(best, "factor", "matern32")]
        return recipes

    def candidates(self, observations: Observations, probes: list[Trial], trials: list[Trial]) -> list[Candidate]:
        if observations.slopes is None:
            return super().candidates(observations, probes, trials)
        entrants = finalists([Entrant.of(trial, observations) for trial in trials], observations, self.jobs)
        found = [entrant.candidate for entrant in entrants]
        if self.samples(observations)[1].size < observations.size:
            found = [e.candidate for e in entrants if not e.slopes and e.rows == len(observations.y)]
            found += self._extended(entrants, observations, best_views(observations, probes)[1])
        alone = [one for one in found if isinstance(one.expansions[0].terms[0].atoms, CentredAtoms)]
        others = [one for one in found if one not in alone]
        least = min((one.error(observations) for one in others), default=np.inf)
        rivalled = any(least > settings.WORTHWHILE_SLOPES * one.error(observations) for one in alone)
        if rivalled and len(observations.y) <= settings.FEW_ROWS:
            values = replace(observations, slopes=None)
            trials = tried(self.recipes(values, probes), values, self, "trying the values alone")
            return others + Thorough.candidates(self, values, probes, trials)
        return found

    def _extended(self, entrants: Sequence[Entrant], observations: Observations, views: list[View]) -> list[Candidate]:
        n, effort = len(observations.y), self.effort
        scored, most = min(n, settings.SCORED_ROWS), self._most_centres
        if not (entrants := [entrant for entrant in entrants if entrant.slopes or entrant.rows < n]):
            return []
        shares = blend([entrant.candidate for entrant in entrants], observations, settings.MOST_MEMBERS)
        count = np.clip(int(effort * (settings.SOLVED_SIZE / observations.size) ** 2), 1, settings.MOST_MEMBERS)
        chosen = [entrants[index] for index in np.argsort(-shares) if shares[index]]
        # Most of the slopes are still to come, and may well change the order.
        chosen = [e for e in chosen if not e.slopes][:1] + (
            [e for e in chosen if e.slopes][:count] or [e for e in entrants if e.slopes][:1]
        )
        rows = observations.head(max(most, scored))
        rows = rows.thinned(max(most - len(rows.y), 0))
        tuning_rows = self._tuning_rows(n)
        work = [partial(extended, entrant, rows, 0 if entrant.slopes else tuning_rows, scored) for entrant in chosen]
        candidates = self.jobs.run("extending dictionaries", work)
        if observations.size > rows.size:
            best = min(candidates, key=lambda candidate: candidate.error(observations))
            candidates += self._layered(best, observations, views, settings.SLOPED_LAYER_HOPE)
        return candidates
