"""The loop's model of a curve or a field: its modes in one set of atoms, chosen by the error on left-out rows."""

from dataclasses import replace
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from sbo.surrogate.fit.kernel import Centred
from sbo.surrogate.fit.likelihood import NOISY_LOG_NOISE, Gaussian, Local
from sbo.surrogate.fit.recipe import View
from sbo.surrogate.model.modes import Modes, SharedExpansion
from sbo.surrogate.selection import settings
from sbo.surrogate.selection.selector import Observations

# Further modes cost time in every prediction, and hold next to nothing.
MOST_MODES = 40
# Of a longer response, a sample of the values shows the error well enough.
JUDGED_VALUES = 500
MOST_ROTATED_INPUTS = 12


class Modal(NamedTuple):
    modes: Modes
    model: SharedExpansion
    left_out: np.ndarray


class _Trial(NamedTuple):
    error: float
    recipe: Centred
    basis: tuple[Modes, np.ndarray]
    modal: Modal


def fit_modes(observations: Observations, Y: np.ndarray) -> Modal:
    """Fit Y (n, m) to the observations' inputs, best near the first row. The others follow in order of distance."""
    X, plain, logged = observations.X, observations.scalings.plain, observations.scalings.logged
    distances = np.linalg.norm(plain.forward(X) - plain.forward(X[:1]), axis=1)
    likelihood = Gaussian(NOISY_LOG_NOISE) if observations.noisy else Local(distances=distances)
    steps, tolerance = settings.OBJECTIVE_TUNING
    usual = Centred(View(plain), steps=steps, tolerance=tolerance, likelihood=likelihood)
    trials = [_tried(usual, Modes.of(Y, log, MOST_MODES), X, Y) for log in (False, True)[: 1 + bool((Y > 0).all())]]
    changes: list[dict[str, Any]] = [{"view": View(logged)}] * observations.scalings.curved
    # A fit's flat valleys are directions in which no response moves, and they seldom lie along the axes.
    changes += [{"family": "rotated"}] * (1 < X.shape[1] <= MOST_ROTATED_INPUTS) + [{"shape": "gaussian"}]
    for change in changes:
        best = min(trials, key=attrgetter("error"))
        trials.append(_tried(replace(best.recipe, **change), best.basis, X, Y))
    return min(trials, key=attrgetter("error")).modal


def _tried(recipe: Centred, basis: tuple[Modes, np.ndarray], X: np.ndarray, Y: np.ndarray) -> _Trial:
    (modes, C), judged = basis, slice(None, None, 1 + Y.shape[1] // JUDGED_VALUES)
    model, left_out = recipe.fit_shared(X, C)
    model = replace(
        model, posterior=replace(model.posterior, noise=model.posterior.noise * recipe.likelihood.shares(len(X))[0])
    )
    errors = Modes(modes.centre[judged], modes.shapes[:, judged], modes.log).values(left_out) - Y[:, judged]
    sizes = np.sqrt(np.square(errors).mean(axis=1)) + 1e-300
    error = float(np.average(np.log(sizes), weights=1 / (3 + np.arange(len(Y)))))
    return _Trial(error, recipe, basis, Modal(modes, model, left_out))
