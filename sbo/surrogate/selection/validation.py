"""Held-out errors of tuned dictionaries, without flattery.

At 60 rows, leaving a row out of the weights alone shows half the true error, since the row still shaped the atoms.
So the atoms are tuned again without a fold, and each row of the fold is then left out of the weights.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sbo.surrogate.fit.kernel import Centred
from sbo.surrogate.fit.recipe import Recipe, rms
from sbo.surrogate.fit.ridge import Ridges
from sbo.surrogate.fit.update import left_out, updated, with_bounded_weights, with_subset_posterior
from sbo.surrogate.model.expansion import Expansion
from sbo.surrogate.selection import settings
from sbo.surrogate.selection.jobs import Jobs
from sbo.surrogate.selection.selector import Observations, Trial
from sbo.surrogate.selection.stacking import Candidate


@dataclass(frozen=True, eq=False)
class Entrant:
    """A recipe that was tuned on the first `rows` rows, as a candidate for the stack."""

    recipe: Recipe
    rows: int
    evidence: float
    candidate: Candidate

    @classmethod
    def of(cls, trial: Trial, observations: Observations) -> "Entrant":
        tuned, expansion = observations.head(len(trial.fit.residuals)), with_bounded_weights(trial.fit.expansion)
        predicted, deviations = left_out(expansion, tuned.X, tuned.y, slice(None))
        if isinstance(trial.recipe, Ridges):
            predicted = tuned.y - trial.fit.residuals
        return cls(trial.recipe, len(tuned.y), trial.fit.evidence, Candidate((expansion,), predicted, deviations))


def folds(n_rows: int, count: int) -> list[np.ndarray]:
    """The rows that are held out together."""
    return np.array_split(np.arange(n_rows), count)


def tolerance_for(n_rows: int) -> float:
    """The gain in log evidence at which tuning stops. The evidence grows with the rows."""
    return max(0.05, n_rows / 2000)


def most_factor_rows(n_inputs: int) -> int:
    return int(np.sqrt(settings.THOROUGH_FACTOR_NUMBERS / n_inputs))


def finalists(entrants: list[Entrant], observations: Observations, jobs: Jobs) -> list[Entrant]:
    """Those that a stack might use, cross-validated where their own errors cannot be trusted.

    Errors count for more by exp(the shortfall in evidence for each row), as the evidence is the less noisy of the two.
    """
    n, y = entrants[0].rows, observations.y

    def error(entrant: Entrant) -> float:
        return entrant.candidate.error(y)

    best = max(entrant.evidence for entrant in entrants if isinstance(entrant.recipe, Centred))
    handicaps = np.exp(np.clip(np.nan_to_num([best - entrant.evidence for entrant in entrants]) / n, 0, 20))
    pairs = zip(entrants, handicaps, strict=True)
    entrants = sorted((replace(e, candidate=replace(e.candidate, handicap=h)) for e, h in pairs), key=error)
    centred = [entrant for entrant in entrants if isinstance(entrant.recipe, Centred)][: settings.FINALISTS]
    least = error(centred[0])
    centred = [entrant for entrant in centred if error(entrant) <= 4 * least]
    if n < settings.FOLDS:
        return centred
    bar = least if n >= settings.FLATTERED_ROWS else 2 * least
    others = [entrant for entrant in entrants if not isinstance(entrant.recipe, Centred) and error(entrant) < bar]
    trusted = [entrant for entrant in centred if _needs_no_folds(entrant, y)]
    doubted = [entrant for entrant in centred + others if entrant not in trusted]
    return trusted + jobs.run("cross-validating", [partial(_cross_validated, e, observations.head(n)) for e in doubted])


def extended(entrant: Entrant, observations: Observations, tuning_rows: int, scored: int) -> Candidate:
    """The entrant with weights from all of these rows. Centred atoms are tuned again, if on many more rows."""
    X, y, recipe = observations.X, observations.y, entrant.recipe
    rows, expansion = entrant.rows, entrant.candidate.expansions[0]
    if isinstance(recipe, Centred):
        more = min(tuning_rows, most_factor_rows(X.shape[1]) if recipe.family == "factor" else len(y), len(y))
        if more > 1.3 * rows:
            rows, expansion = more, with_bounded_weights(_refitted(recipe, X[:more], y[:more]))
    expansion = updated(expansion, X[rows:], y[rows:])
    return Candidate((with_subset_posterior(expansion),), *left_out(expansion, X, y, slice(scored)))


def _refitted(recipe: Recipe, X: np.ndarray, y: np.ndarray) -> Expansion:
    recipe = replace(recipe, tolerance=tolerance_for(len(y))) if isinstance(recipe, Centred) else recipe
    return recipe.fit(X, y).expansion


def _needs_no_folds(entrant: Entrant, y: np.ndarray) -> bool:
    """Whether centred atoms' own errors can stand: further rows will test them, or they cannot have fitted noise."""
    assert isinstance(entrant.recipe, Centred)
    fine = entrant.candidate.error(y) < 0.1 * settings.ROUGH_ERROR * y.std()
    ample = len(y) >= settings.FLATTERED_ROWS and (fine or len(y) >= 10 * entrant.recipe.n_parameters)
    return len(y) > entrant.rows or ample


def _cross_validated(entrant: Entrant, observations: Observations) -> Entrant:
    X, y, own = observations.X, observations.y, entrant.candidate
    held_out, expansions = np.empty((2, len(y))), []
    for fold in folds(len(y), settings.FOLDS):
        order, first = np.append(np.delete(np.arange(len(y)), fold), fold), len(y) - len(fold)
        expansions.append(updated(_refitted(entrant.recipe, X[order[:first]], y[order[:first]]), X[fold], y[fold]))
        held_out[:, fold] = left_out(expansions[-1], X[order], y[order], slice(first, None))
    if isinstance(entrant.recipe, Ridges):
        return replace(
            entrant, candidate=Candidate(tuple(expansions), held_out[0], held_out[1], settings.FOLD_RIDGE_HANDICAP)
        )
    if isinstance(entrant.recipe, Centred):
        # Atoms tuned on three quarters of the rows overstate a fine fit's error about as much as its own understate it.
        # A rough fit gains little from more rows, so there the folds are right.
        flattered = max(0, 1 - rms(held_out[0] - y) / (settings.ROUGH_ERROR * y.std() + 1e-300)) / 2
        held_out += flattered * (np.array([own.predicted, own.deviations]) - held_out)
    return replace(entrant, candidate=replace(own, predicted=held_out[0], deviations=held_out[1]))
