"""The candidate of layered atoms: short pilots choose its view and shrinkage, then each fold trains a network.

Each network predicts its fold before it has seen it, and then takes some last steps on every row.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sbo.surrogate.fit.groups import Fold
from sbo.surrogate.fit.layered import RATE, LayerTrainer, posterior_of
from sbo.surrogate.fit.recipe import View, rms
from sbo.surrogate.model.expansion import Expansion
from sbo.surrogate.selection import settings
from sbo.surrogate.selection.jobs import Jobs
from sbo.surrogate.selection.selector import Observations
from sbo.surrogate.selection.stacking import Candidate


@dataclass(frozen=True, eq=False)
class Pilot:
    """A setting, its error on the `scored` rows, and their mean absolute error over that of training rows."""

    view: View
    shrinkage: float
    error: float
    overfit: float
    scored: np.ndarray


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
    return max(
        100, int(effort * max(min(2500, (14 if shrinkage else 28) * n_rows**0.5), min(700, n_rows / 2), n_rows / 16))
    )


def _train(network: LayerTrainer, view: View, rows: Observations, steps: int, rate: float = RATE) -> None:
    inputs, warp, slopes = view.inputs, view.warps[0], None
    if rows.size > len(rows.y):
        slopes = rows.slopes / inputs.slope(rows.X) / warp.tangent(rows.y)[1][:, None]
    network.train(inputs.forward(rows.X), warp.forward(rows.y), steps, rate, slopes)


def _pilot(view: View, shrinkage: float, observations: Observations, fold: Fold, steps: int) -> Pilot:
    X, y = observations.X, observations.y
    network, scored, rest = LayerTrainer(X.shape[1], 48, shrinkage, 0), fold[0], np.delete(np.arange(len(y)), fold[1])
    _train(network, view, observations.only(rest), steps)
    model = Expansion(view.inputs, network.terms(), view.warps[0])
    unseen, seen = (model.predict(X[rows]) - y[rows] for rows in (scored, rest[: len(scored)]))
    return Pilot(view, shrinkage, rms(unseen), np.abs(unseen).mean() / (np.abs(seen).mean() + 1e-300), scored)


def best_pilot(views: list[View], observations: Observations, scored: int, effort: float, jobs: Jobs) -> Pilot:
    """Try each view, then more and more shrinkage for as long as the network overfits and shrinkage helps."""
    X, fold = observations.X, _folds(observations, scored)[0]
    run = partial(_pilot, observations=observations, fold=fold, steps=int(600 * min(effort, 2) ** 0.5))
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


def _member(pilot: Pilot, observations: Observations, fold: Fold, variant: int, effort: float) -> Candidate:
    X, y, (scored, held) = observations.X, observations.y, fold
    inputs, warp, steps = pilot.view.inputs, pilot.view.warps[0], _steps(len(y), pilot.shrinkage, effort)
    Z, t = inputs.forward(X).astype(np.float32), warp.forward(y)
    network = LayerTrainer(X.shape[1], int(64 * max(effort, 1) ** 0.25), pilot.shrinkage, variant)
    _train(network, pilot.view, observations.only(np.delete(np.arange(len(y)), held)), steps)
    unseen = Expansion(inputs, network.terms(), warp)
    noise = rms(unseen.warped(Z[scored]) - t[scored]) ** 2
    unseen = replace(unseen, posterior=posterior_of(unseen.terms, Z[-settings.LAYER_POSTERIOR_ROWS :], noise))
    _train(network, pilot.view, observations, int(settings.LAST_STEPS_SHARE * steps), RATE / 4)
    final = Expansion(
        inputs, network.terms(), warp, posterior_of(network.terms(), Z[-settings.LAYER_POSTERIOR_ROWS :], noise)
    )
    return Candidate((final,), *unseen.predict_with_std(X[scored]))


def layered_candidate(pilot: Pilot, observations: Observations, scored: int, effort: float, jobs: Jobs) -> Candidate:
    folds, held_out = _folds(observations, scored), np.empty((2, scored))
    work = [partial(_member, pilot, observations, fold, k, effort) for k, fold in enumerate(folds)]
    members = jobs.run("training layers", work)
    for (rows, _), member in zip(folds, members, strict=True):
        held_out[:, rows] = member.predicted, member.deviations
    return Candidate(tuple(member.expansions[0] for member in members), held_out[0], held_out[1])


def _folds(observations: Observations, scored: int) -> list[Fold]:
    """As few as leave each network four fifths of the groups."""
    groups = observations.groups
    count = np.ceil(settings.LAYER_FOLDS * groups[:scored].count / groups.count)
    return groups.folds(int(np.clip(count, 2, settings.LAYER_FOLDS)), scored)
