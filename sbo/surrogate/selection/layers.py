"""The candidate of layered atoms: short pilots choose its view and shrinkage, then each fold trains a network.

Each network predicts its fold before it has seen it, and then takes some last steps on every row.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sbo.surrogate.fit.layered import RATE, LayerTrainer, posterior_of
from sbo.surrogate.fit.recipe import View, rms
from sbo.surrogate.model.expansion import Expansion
from sbo.surrogate.selection import settings
from sbo.surrogate.selection.jobs import Jobs
from sbo.surrogate.selection.stacking import Candidate
from sbo.surrogate.selection.validation import folds


@dataclass(frozen=True, eq=False)
class Pilot:
    """A setting, its error on held-out rows, and the ratio of their mean absolute error to that of training rows."""

    view: View
    shrinkage: float
    error: float
    overfit: float


def _standardized(view: View, X: np.ndarray) -> View:
    """The view with inputs of unit variance, but no column stretched by more than its outliers can bear."""
    Z = view.inputs.forward(X)
    centre, radius = Z.mean(axis=0), np.maximum(Z.std(axis=0), 0.1)
    inputs = view.inputs
    return replace(
        view, inputs=replace(inputs, centre=inputs.centre + inputs.radius * centre, radius=inputs.radius * radius)
    )


def _steps(n_rows: int, shrinkage: float, effort: float) -> int:
    """Noisy data, which need shrinkage, gain little from long training. Very long tables get some twenty passes."""
    return max(100, int(effort * max(min(2500, (14 if shrinkage else 28) * n_rows**0.5), 700, n_rows / 16)))


def _pilot(view: View, shrinkage: float, X: np.ndarray, y: np.ndarray, held: int, steps: int) -> Pilot:
    network = LayerTrainer(X.shape[1], 48, shrinkage, 0)
    network.train(view.inputs.forward(X[held:]), view.warps[0].forward(y[held:]), steps)
    errors = Expansion(view.inputs, network.terms(), view.warps[0]).predict(X[: 2 * held]) - y[: 2 * held]
    return Pilot(
        view, shrinkage, rms(errors[:held]), np.abs(errors[:held]).mean() / (np.abs(errors[held:]).mean() + 1e-300)
    )


def best_pilot(views: list[View], X: np.ndarray, y: np.ndarray, held: int, effort: float, jobs: Jobs) -> Pilot:
    """Try each view, then more and more shrinkage for as long as the network overfits and shrinkage helps."""
    run = partial(_pilot, X=X, y=y, held=held, steps=int(600 * min(effort, 2) ** 0.5))
    pilots = jobs.run("trying layers", [partial(run, _standardized(view, X), 0.0) for view in views])
    best = min(pilots, key=lambda pilot: pilot.error)
    for shrinkage in settings.SHRINKAGES:
        if best.overfit < 1.2:
            break
        (pilot,) = jobs.run("trying shrinkage", [partial(run, best.view, shrinkage)])
        if pilot.error > 1.03 * best.error:
            break
        best = pilot
    return best


def _member(pilot: Pilot, X: np.ndarray, y: np.ndarray, fold: np.ndarray, variant: int, effort: float) -> Candidate:
    inputs, warp, steps = pilot.view.inputs, pilot.view.warps[0], _steps(len(y), pilot.shrinkage, effort)
    Z, t = inputs.forward(X).astype(np.float32), warp.forward(y)
    network = LayerTrainer(X.shape[1], int(64 * max(effort, 1) ** 0.25), pilot.shrinkage, variant)
    network.train(np.delete(Z, fold, axis=0), np.delete(t, fold), steps)
    unseen = Expansion(inputs, network.terms(), warp)
    noise = rms(unseen.warped(Z[fold]) - t[fold]) ** 2
    unseen = replace(unseen, posterior=posterior_of(unseen.terms, Z[-settings.LAYER_POSTERIOR_ROWS :], noise))
    network.train(Z, t, int(settings.LAST_STEPS_SHARE * steps), RATE / 4)
    final = Expansion(
        inputs, network.terms(), warp, posterior_of(network.terms(), Z[-settings.LAYER_POSTERIOR_ROWS :], noise)
    )
    return Candidate((final,), *unseen.predict_with_std(X[fold]))


def layered_candidate(pilot: Pilot, X: np.ndarray, y: np.ndarray, scored: int, effort: float, jobs: Jobs) -> Candidate:
    count = int(np.clip(np.ceil(settings.LAYER_FOLDS * scored / len(y)), 2, settings.LAYER_FOLDS))
    work = [partial(_member, pilot, X, y, fold, index, effort) for index, fold in enumerate(folds(scored, count))]
    members = jobs.run("training layers", work)
    predicted, deviations = np.hstack([(member.predicted, member.deviations) for member in members])
    return Candidate(tuple(member.expansions[0] for member in members), predicted, deviations)
