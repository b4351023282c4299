"""The fit of one output: which dictionaries are tried for a table of this size, and which of them are stacked.

The rows come in a shuffled order, so that any leading run of them is a fair sample. The first `scored` rows are the
ones that every candidate predicts without having seen them.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.stats import rankdata

from sbo.surrogate.expansion import Expansion, LinearSpread, Term
from sbo.surrogate.few_rows import Trial, extended, finalists, is_exact, tried
from sbo.surrogate.jobs import Jobs
from sbo.surrogate.many_rows import best_pilot, layered_candidate
from sbo.surrogate.recipes import FEW_ROWS, MOST_CENTRES, View, likely_views, recipes_for, sparse_recipes
from sbo.surrogate.stack import Candidate, Stack, blend, rms, stacked
from sbo.surrogate.update import reined
from sbo.surrogate.varpro import CONSTANT
from sbo.surrogate.warps import InputWarp, OutputWarp

SCORED_ROWS = 2000
SCREENING_ROWS = 300
TUNING_ROWS = 800
MOST_MEMBERS = 4
# A family is given up when its first, cheap fit has this many times the error of the other.
HOPELESS = 3.0
# Layers trained in small batches do not get below this share of the deviation.
FINER_THAN_LAYERS = 3e-4


def fit_output(X: np.ndarray, y: np.ndarray, effort: float, jobs: Jobs) -> tuple[Stack, np.ndarray]:
    """The stack, and its predictions of the scored rows."""
    mean = _mean_candidate(X, y)
    if not np.ptp(y) or not np.ptp(X, axis=0).any():
        return stacked([mean], np.ones(1), y)
    candidates = [_reined(candidate, X, y) for candidate in _candidates(X, y, effort, jobs)]
    weights = blend(candidates, y, MOST_MEMBERS)
    trust = _trust(weights @ np.array([candidate.predicted for candidate in candidates]), mean.predicted, y)
    return stacked([*candidates, mean], np.append(trust * weights, 1 - trust), y)


def _reined(candidate: Candidate, X: np.ndarray, y: np.ndarray) -> Candidate:
    error = candidate.error(y) / candidate.handicap / y.std()
    return replace(candidate, expansions=tuple(reined(expansion, X, y, error) for expansion in candidate.expansions))


def _mean_candidate(X: np.ndarray, y: np.ndarray) -> Candidate:
    n, warp = len(y), OutputWarp().standardized(y)
    spread = LinearSpread((CONSTANT,), np.full((1, 1), n**-0.5), 1.0)
    expansion = Expansion(InputWarp.fit(X), (Term(CONSTANT, np.zeros(1)),), warp, spread)
    predicted = warp.centre - (y[:SCORED_ROWS] - warp.centre) / max(n - 1, 1)
    return Candidate((expansion,), predicted, np.full(len(predicted), warp.spread))


def _trust(predicted: np.ndarray, by_mean: np.ndarray, y: np.ndarray) -> float:
    """From 0, where the best of many fits to pure noise would do as well, to 1.

    The log likelihood ratio against the mean is also taken on ranks, since one huge output can hide a good fit.
    """
    n, y = len(predicted), y[: len(predicted)]
    if n < 8 or not np.ptp(predicted) or not np.ptp(y):
        return 1.0
    agreement = max(np.corrcoef(rankdata(predicted), rankdata(y))[0, 1], 0)
    unexplained = min((rms(predicted - y) / rms(by_mean - y)) ** 2, 1 - agreement**2)
    return float(np.clip(-n / 2 * np.log(max(unexplained, 1e-300)) / min(3, n / 8) - 1, 0, 1))


def _candidates(X: np.ndarray, y: np.ndarray, effort: float, jobs: Jobs) -> list[Candidate]:
    rows = slice(FEW_ROWS if len(y) <= FEW_ROWS else SCREENING_ROWS)
    trials = [tried(recipe, X[rows], y[rows]) for recipe in sparse_recipes(X, y)]
    for trial in trials:
        if is_exact(trial, X, y):
            return [extended(trial, X[:SCORED_ROWS], y[:SCORED_ROWS], 0, SCORED_ROWS)]
    views = likely_views(X, y)
    work = [partial(tried, recipe, X[rows], y[rows]) for recipe in recipes_for(views, len(y), X.shape[1], effort)]
    trials = finalists(trials + jobs.run("trying dictionaries", work), X, y, jobs)
    if len(y) <= FEW_ROWS:
        return [trial.candidate for trial in trials]
    return _for_many_rows(trials, views, X, y, effort, jobs)


def _for_many_rows(
    trials: list[Trial], views: list[View], X: np.ndarray, y: np.ndarray, effort: float, jobs: Jobs
) -> list[Candidate]:
    scored = min(len(y), SCORED_ROWS)

    def extend(trials: list[Trial], tuning_rows: int, rows: int) -> list[Candidate]:
        work = [partial(extended, trial, X[:rows], y[:rows], tuning_rows, scored) for trial in trials]
        return jobs.run("extending dictionaries", work)

    shares = blend([trial.candidate for trial in trials], y, 3 if effort >= 1 else 1)
    trials = [trials[index] for index in np.argsort(-shares) if shares[index]]
    (first,), layered = extend(trials[:1], 0, scored), []
    least, held = first.error(y), min(scored, len(y) // 5)
    if least > FINER_THAN_LAYERS * y.std():
        pilot = best_pilot(views, X, y, held, effort, jobs)
        # Layers gain little on their pilot unless they have rows that centred atoms cannot take.
        if pilot.error < (HOPELESS if len(y) > scored else 1.5) * rms(first.predicted[:held] - y[:held]):
            layered = [layered_candidate(pilot, X, y, scored, effort, jobs)]
    if layered and least > HOPELESS * layered[0].error(y):
        return layered
    centres = max(scored, int(MOST_CENTRES * min(effort, 2) ** (1 / 3)))
    return layered + extend(trials, int(TUNING_ROWS * min(effort, 2) ** 0.5), centres)
