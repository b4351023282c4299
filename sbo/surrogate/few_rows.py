"""Candidates from the dictionaries that are tuned on few rows: tried, thinned out, and then scored without flattery.

Leaving one row out of the weights alone halves the true error at 60 rows, since the row still shaped the atoms. So the
atoms are tuned again without a fold, and each of its rows is then left out of the weights.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sbo.surrogate.expansion import Expansion
from sbo.surrogate.jobs import Jobs
from sbo.surrogate.recipes import Recipe
from sbo.surrogate.stack import Candidate, blend, rms
from sbo.surrogate.update import left_out, steadied, thinned, updated

SCREENING_ROWS = 320
# From this many rows on, tuning hardly flatters any but the flexible dictionaries.
FLATTERED_ROWS = 200
FOLDS = 4
FINALISTS = 4
# A candidate's errors count for more by exp(this × its shortfall in evidence for each row).
EVIDENCE_WEIGHT = 1.0


@dataclass(frozen=True, eq=False)
class Trial:
    """A recipe, tuned on the first `rows` rows."""

    recipe: Recipe
    expansion: Expansion
    rows: int
    evidence: float
    candidate: Candidate


def tried(recipe: Recipe, X: np.ndarray, y: np.ndarray) -> Trial:
    fit = recipe(X, y)
    expansion = steadied(fit.expansion)
    predicted, deviations = left_out(expansion, X, y, slice(None))
    candidate = Candidate((expansion,), y - fit.residuals if recipe.flexible else predicted, deviations)
    return Trial(recipe, expansion, len(y), fit.evidence, candidate)


def _cross_validated(trial: Trial, X: np.ndarray, y: np.ndarray) -> Trial:
    held_out = np.empty((2, trial.rows))
    for fold in np.array_split(np.arange(trial.rows), FOLDS):
        order, first = np.append(np.delete(np.arange(trial.rows), fold), fold), trial.rows - len(fold)
        tuned = trial.recipe(X[order[:first]], y[order[:first]]).expansion
        held_out[:, fold] = left_out(updated(tuned, X[fold], y[fold]), X[order], y[order], slice(first, None))
    return replace(trial, candidate=replace(trial.candidate, predicted=held_out[0], deviations=held_out[1]))


def _handicapped(trials: list[Trial]) -> list[Trial]:
    shortfalls = np.nan_to_num(np.nanmax([trial.evidence for trial in trials]) - [trial.evidence for trial in trials])
    handicaps = np.exp(np.minimum(EVIDENCE_WEIGHT * shortfalls / trials[0].rows, 20))
    return [replace(t, candidate=replace(t.candidate, handicap=h)) for t, h in zip(trials, handicaps, strict=True)]


def finalists(trials: list[Trial], X: np.ndarray, y: np.ndarray, jobs: Jobs) -> list[Trial]:
    """The trials that a stack would use, cross-validated where their own errors cannot be trusted."""
    trials = _handicapped(trials)
    sober = [trial for trial in trials if not trial.recipe.flexible]
    weights = blend([trial.candidate for trial in sober], y, FINALISTS)
    likeliest = max(sober, key=lambda trial: trial.evidence)
    kept = [trial for trial, weight in zip(sober, weights, strict=True) if weight or trial is likeliest]
    least = min(trial.candidate.error(y) for trial in kept)
    flexible = [trial for trial in trials if trial.recipe.flexible and trial.candidate.error(y) < least]
    doubted = flexible + kept * (trials[0].rows < FLATTERED_ROWS) if trials[0].rows >= FOLDS else []
    checked = jobs.run("cross-validating", [partial(_cross_validated, trial, X, y) for trial in doubted])
    return checked + [trial for trial in kept if trial not in doubted]


def extended(trial: Trial, X: np.ndarray, y: np.ndarray, tuning_rows: int, scored: int) -> Candidate:
    """The trial with its weights from all of these rows, tuned again on the first `tuning_rows` if those are more."""
    rows, expansion = min(tuning_rows, trial.recipe.most_rows, len(y)), trial.expansion
    if rows > 1.3 * trial.rows and not trial.recipe.flexible:
        expansion = steadied(trial.recipe(X[:rows], y[:rows]).expansion)
    else:
        rows = trial.rows
    expansion = updated(expansion, X[rows:], y[rows:])
    predicted, deviations = left_out(expansion, X, y, slice(scored))
    if trial.recipe.flexible:
        # The rows that tuned the atoms take the size of their errors from the cross-validation.
        predicted[:rows] = trial.candidate.predicted
    return Candidate((thinned(expansion),), predicted, deviations)


def is_exact(trial: Trial, y: np.ndarray) -> bool:
    return rms(trial.candidate.predicted - y[: trial.rows]) < 1e-9 * y[: trial.rows].std()
