"""Candidates from the dictionaries that are tuned on few rows: tried, thinned out, and then scored without flattery.

At 60 rows, leaving a row out of the weights alone shows half the true error, since the row still shaped the atoms.
So the atoms are tuned again without a fold, and each row of the fold is then left out of the weights.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sbo.surrogate.jobs import Jobs
from sbo.surrogate.recipes import Recipe
from sbo.surrogate.stack import Candidate, rms
from sbo.surrogate.update import left_out, steadied, thinned, updated

# From this many rows on, tuning hardly flatters centred atoms.
FLATTERED_ROWS = 200
FOLDS = 4
# The error, over the deviation of the output, from which a fit counts as rough.
ROUGH_ERROR = 0.3
FINALISTS = 5
# Ridge atoms vary so much from fit to fit that a narrow win in cross-validation is mostly luck.
RIDGE_HANDICAP = 1.2


@dataclass(frozen=True, eq=False)
class Trial:
    """A recipe, tuned on the first `rows` rows."""

    recipe: Recipe
    rows: int
    evidence: float
    candidate: Candidate


def tried(recipe: Recipe, X: np.ndarray, y: np.ndarray) -> Trial:
    fit = recipe(X, y)
    expansion = steadied(fit.expansion)
    predicted, deviations = left_out(expansion, X, y, slice(None))
    candidate = Candidate((expansion,), y - fit.residuals if recipe.kind == "ridge" else predicted, deviations)
    return Trial(recipe, len(y), fit.evidence, candidate)


def _cross_validated(trial: Trial, X: np.ndarray, y: np.ndarray) -> Trial:
    held_out, expansions, own = np.empty((2, trial.rows)), [], trial.candidate
    for fold in np.array_split(np.arange(trial.rows), FOLDS):
        order, first = np.append(np.delete(np.arange(trial.rows), fold), fold), trial.rows - len(fold)
        expansions.append(updated(trial.recipe(X[order[:first]], y[order[:first]]).expansion, X[fold], y[fold]))
        held_out[:, fold] = left_out(expansions[-1], X[order], y[order], slice(first, None))
    if trial.recipe.kind == "ridge":
        return replace(trial, candidate=Candidate(tuple(expansions), held_out[0], held_out[1], RIDGE_HANDICAP))
    if trial.recipe.kind == "centred":
        # Atoms tuned on three quarters of the rows overstate a fine fit's error about as much as its own understate it.
        # A rough fit gains little from more rows, so there the folds are right.
        flattered = max(0, 1 - rms(held_out[0] - y) / (ROUGH_ERROR * y.std() + 1e-300)) / 2
        held_out += flattered * (np.array([own.predicted, own.deviations]) - held_out)
    return replace(trial, candidate=replace(own, predicted=held_out[0], deviations=held_out[1]))


def _is_sober(trial: Trial, y: np.ndarray) -> bool:
    """Whether centred atoms' own errors can stand: further rows will test them, or they cannot have fitted noise."""
    fine = trial.candidate.error(y) < 0.1 * ROUGH_ERROR * y.std()
    return len(y) > trial.rows or (len(y) >= FLATTERED_ROWS and (fine or len(y) >= 10 * trial.recipe.parameters))


def finalists(trials: list[Trial], X: np.ndarray, y: np.ndarray, jobs: Jobs) -> list[Trial]:
    """The trials that a stack might use, cross-validated where their own errors cannot be trusted.

    Errors count for more by exp(the shortfall in evidence for each row), as the evidence is the less noisy of the two.
    """
    n = trials[0].rows
    best = max(trial.evidence for trial in trials if trial.recipe.kind == "centred")
    handicaps = np.exp(np.clip(np.nan_to_num([best - trial.evidence for trial in trials]) / n, 0, 20))
    trials = [replace(t, candidate=replace(t.candidate, handicap=h)) for t, h in zip(trials, handicaps, strict=True)]
    trials.sort(key=lambda trial: trial.candidate.error(y))
    centred = [trial for trial in trials if trial.recipe.kind == "centred"][:FINALISTS]
    least = centred[0].candidate.error(y)
    centred = [trial for trial in centred if trial.candidate.error(y) <= 4 * least]
    others = [trial for trial in trials if trial.recipe.kind != "centred" and trial.candidate.error(y) < 2 * least]
    if n < FOLDS:
        return centred
    if n >= FLATTERED_ROWS:
        others = [trial for trial in others if trial.candidate.error(y) < least]
    trusted = [trial for trial in centred if _is_sober(trial, y)]
    doubted = [trial for trial in centred + others if trial not in trusted]
    return trusted + jobs.run("cross-validating", [partial(_cross_validated, trial, X[:n], y[:n]) for trial in doubted])


def extended(trial: Trial, X: np.ndarray, y: np.ndarray, tuning_rows: int, scored: int) -> Candidate:
    """The trial with its weights from all of these rows, tuned again on the first `tuning_rows` if those are more."""
    rows, expansion = trial.rows, trial.candidate.expansions[0]
    if (more := min(tuning_rows, trial.recipe.most_rows, len(y))) > 1.3 * rows:
        rows, expansion = more, steadied(trial.recipe(X[:more], y[:more]).expansion)
    expansion = updated(expansion, X[rows:], y[rows:])
    return Candidate((thinned(expansion),), *left_out(expansion, X, y, slice(scored)))


def is_exact(trial: Trial, X: np.ndarray, y: np.ndarray) -> bool:
    """Whether it predicts these rows but for rounding, with no term that rests on a single row."""
    candidate, rounding = trial.candidate, 1e-9 * y.std() + 1e-15 * np.abs(y).max()
    spare = trial.rows - len(candidate.expansions[0].terms[0].weights)
    if spare < 3 or candidate.error(y) > rounding or candidate.deviations.max() > 1e3 * candidate.deviations.min():
        return False
    return rms(candidate.expansions[0].predict(X) - y) <= rounding
