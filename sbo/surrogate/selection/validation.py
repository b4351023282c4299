"""Held-out errors of tuned dictionaries, without flattery.

At 60 rows, leaving a row out of the weights alone shows half the true error, since the row still shaped the atoms.
So the atoms are tuned again without a fold, and each row of the fold is then left out of the weights, with its group.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sbo.surrogate.fit.envelope import Envelope
from sbo.surrogate.fit.kernel import Centred
from sbo.surrogate.fit.recipe import Recipe
from sbo.surrogate.fit.ridge import Ridges
from sbo.surrogate.fit.update import left_out, solved, updated, with_bounded_weights, with_subset_posterior
from sbo.surrogate.model.expansion import Expansion
from sbo.surrogate.selection import settings
from sbo.surrogate.selection.jobs import Jobs
from sbo.surrogate.selection.selector import Observations, Trial
from sbo.surrogate.selection.stacking import Candidate


@dataclass(frozen=True, eq=False)
class Entrant:
    """A recipe that was tuned on the first `rows` rows, as a candidate for the stack.

    flattery  its error in folds, over its own
    """

    recipe: Recipe
    rows: int
    evidence: float
    candidate: Candidate
    flattery: float = 1.0

    @classmethod
    def of(cls, trial: Trial, observations: Observations) -> "Entrant":
        tuned, expansion = observations.head(len(trial.fit.residuals)), with_bounded_weights(trial.fit.expansion)
        predicted, deviations = left_out(expansion, tuned.X, tuned.y, slice(None), tuned.groups)
        if isinstance(trial.recipe, Ridges) and tuned.groups.are_single:
            predicted = tuned.y - trial.fit.residuals
        return cls(trial.recipe, len(tuned.y), trial.fit.evidence, Candidate((expansion,), predicted, deviations))

    @property
    def slopes(self) -> int:
        """How many it was tuned on."""
        return self.candidate.expansions[0].n_slopes


def tolerance_for(n_rows: int) -> float:
    """The gain in log evidence at which tuning stops. The evidence grows with the rows."""
    return max(0.05, n_rows / 2000)


def most_factor_rows(n_inputs: int) -> int:
    return int(np.sqrt(settings.THOROUGH_FACTOR_NUMBERS / n_inputs))


def affords_factors(n_inputs: int, tuned: int, centres: int) -> bool:
    """Whether factor atoms can be tuned on so many rows, and then predict from so many."""
    return tuned <= most_factor_rows(n_inputs) and n_inputs * centres <= settings.MOST_FACTOR_COST


def affords_rotation(n_inputs: int, size: int) -> bool:
    """Whether the axes can be turned. `size` is the most entries of their matrix that the rows can determine."""
    return 1 < n_inputs <= settings.THOROUGH_ROTATED_INPUTS and n_inputs**2 <= size


def finalists(entrants: list[Entrant], observations: Observations, jobs: Jobs) -> list[Entrant]:
    """Those that a stack might use, cross-validated where their own errors cannot be trusted.

    Errors count for more by exp(the shortfall in evidence for each row), as the evidence is the less noisy of the two.
    """
    n, groups = entrants[0].rows, observations.groups

    def error(entrant: Entrant) -> float:
        return entrant.candidate.error(observations)

    slopes = max(entrant.slopes for entrant in entrants)
    best = max(e.evidence for e in entrants if isinstance(e.recipe, Centred) and e.slopes == slopes)
    entrants = [e for e in entrants if not isinstance(e.recipe, Envelope) or e.evidence > best]
    # The evidence of the values alone is that of other data.
    shortfalls = np.nan_to_num([best - entrant.evidence if entrant.slopes == slopes else 0 for entrant in entrants])
    handicaps = np.exp(np.clip(shortfalls / (n + slopes), 0, 20))
    pairs = zip(entrants, handicaps, strict=True)
    entrants = sorted((replace(e, candidate=replace(e.candidate, handicap=h)) for e, h in pairs), key=error)
    centred = [entrant for entrant in entrants if isinstance(entrant.recipe, Centred)][: settings.FINALISTS]
    least = error(centred[0])
    centred = [entrant for entrant in centred if error(entrant) <= 4 * least]
    if groups.count < (settings.FOLDS if groups.are_single else 3):
        return centred
    bar = least if min(n, groups.count) >= settings.FLATTERED_ROWS else 2 * least
    others = [entrant for entrant in entrants if not isinstance(entrant.recipe, Centred) and error(entrant) < bar]
    # Atoms with free weights can match a few designs exactly, and then have no doubt left about any other.
    others *= not _has_few_designs(observations)
    trusted = [entrant for entrant in centred if _needs_no_folds(entrant, observations)]
    doubted = [entrant for entrant in centred + others if entrant not in trusted]
    work = [partial(_cross_validated, e, observations.head(n).thinned(e.slopes)) for e in doubted]
    return trusted + jobs.run("cross-validating", work)


def extended(entrant: Entrant, observations: Observations, tuning_rows: int, scored: int) -> Candidate:
    """The entrant with weights from all of these rows. Centred atoms are tuned again, if on many more rows."""
    X, y, recipe = observations.X, observations.y, entrant.recipe
    rows, expansion = entrant.rows, entrant.candidate.expansions[0]
    if isinstance(recipe, Centred):
        more = min(tuning_rows, most_factor_rows(X.shape[1]) if recipe.family == "factor" else len(y), len(y))
        if more > 1.3 * rows:
            rows, expansion = more, with_bounded_weights(_refitted(recipe, observations.head(more)))
    expansion = (
        solved(expansion, X, y, observations.slopes) if entrant.slopes else updated(expansion, X[rows:], y[rows:])
    )
    predicted, deviations = left_out(expansion, X, y, slice(scored), observations.groups)
    # Further rows of the same few designs do not test the atoms.
    if _has_few_designs(observations):
        predicted = y[:scored] + max(entrant.flattery, 1) * (predicted - y[:scored])
    return Candidate((with_subset_posterior(expansion),), predicted, deviations)


def _has_few_designs(observations: Observations) -> bool:
    return observations.groups.count < min(settings.FLATTERED_ROWS, settings.DISTINCT_SHARE * len(observations.y))


def _refitted(recipe: Recipe, rows: Observations) -> Expansion:
    if isinstance(recipe, Centred) and rows.slopes is None:
        recipe = replace(recipe, tolerance=tolerance_for(len(rows.y)))
    return rows.job(recipe)().expansion


def _needs_no_folds(entrant: Entrant, observations: Observations) -> bool:
    """Whether centred atoms' own errors can stand: further rows will test them, or they cannot have fitted noise."""
    assert isinstance(entrant.recipe, Centred)
    y, count = observations.y, observations.groups.count
    if entrant.slopes >= settings.FLATTERED_SLOPES and not _has_few_designs(observations):
        return True
    fine = entrant.candidate.error(observations) < 0.1 * settings.ROUGH_ERROR * y.std()
    return count >= settings.FLATTERED_ROWS and (
        len(y) > entrant.rows or fine or count >= 10 * entrant.recipe.n_parameters
    )


def _cross_validated(entrant: Entrant, observations: Observations) -> Entrant:
    y, groups, own = observations.y, observations.groups, entrant.candidate
    held_out, expansions = np.empty((2, len(y))), []
    for scored, held in groups.folds(settings.FOLDS):
        rest = np.delete(np.arange(len(y)), held)
        rows = observations.only(np.concatenate([rest, np.setdiff1d(held, scored), scored]))
        tuned, later = _refitted(entrant.recipe, rows.head(len(rest))), rows.only(slice(len(rest), None))
        # If the fold has all of the slopes, nothing has tuned their noise.
        whole = solved(tuned, rows.X, rows.y, rows.slopes) if tuned.n_slopes else updated(tuned, later.X, later.y)
        expansions.append(whole)
        held_out[:, scored] = left_out(whole, rows.X, rows.y, slice(-len(scored), None), rows.groups)
    entrant = replace(entrant, flattery=float(groups.rms(held_out[0] - y) / (groups.rms(own.predicted - y) + 1e-300)))
    if isinstance(entrant.recipe, Centred):
        # Atoms tuned on three quarters of the rows overstate a fine fit's error about as much as its own understate it.
        # A rough fit gains little from more rows, so there the folds are right.
        flattered = max(0, 1 - groups.rms(held_out[0] - y) / (settings.ROUGH_ERROR * y.std() + 1e-300)) / 2
        held_out += flattered * (np.array([own.predicted, own.deviations]) - held_out)
    candidate = replace(own, predicted=held_out[0], deviations=held_out[1])
    if isinstance(entrant.recipe, Ridges):
        candidate = replace(candidate, expansions=tuple(expansions), handicap=settings.FOLD_RIDGE_HANDICAP)
    elif isinstance(entrant.recipe, Envelope) or _has_few_designs(observations) or len(y) < settings.SCANT_ROWS:
        # A few designs leave the tuning too sure of itself. The folds disagree on what it cannot know.
        candidate = replace(candidate, expansions=(*own.expansions, *expansions))
    return replace(entrant, candidate=candidate)
