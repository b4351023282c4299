"""The loop's model of a curve or a field: its modes in one set of atoms, chosen by the error on left-out rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sbo.surrogate.fit.kernel import Centred
from sbo.surrogate.fit.likelihood import EXACT_LOG_NOISE, NOISY_LOG_NOISE, Gaussian
from sbo.surrogate.fit.recipe import View
from sbo.surrogate.model.modes import Modes, SharedExpansion
from sbo.surrogate.selection import settings
from sbo.surrogate.selection.selector import Observations

# Further modes cost time in every prediction, and hold next to nothing.
MOST_MODES = 40
# Of a longer response, a sample of the values shows the error well enough.
JUDGED_VALUES = 500


class Modal(NamedTuple):
    modes: Modes
    model: SharedExpansion
    left_out: np.ndarray


def fit_modes(observations: Observations, Y: np.ndarray) -> Modal:
    """Fit Y (n, m) to the observations' inputs. The leading rows matter most."""
    X, plain, logged = observations.X, observations.scalings.plain, observations.scalings.logged
    noise = Gaussian(NOISY_LOG_NOISE if observations.noisy else EXACT_LOG_NOISE)
    steps, tolerance = settings.OBJECTIVE_TUNING
    usual = Centred(View(plain), steps=steps, tolerance=tolerance, likelihood=noise)
    bases = [Modes.of(Y, log, MOST_MODES) for log in (False, True)[: 1 + bool((Y > 0).all())]]
    judged = slice(None, None, 1 + Y.shape[1] // JUDGED_VALUES)

    def tried(
        recipe: Centred, basis: tuple[Modes, np.ndarray]
    ) -> tuple[float, Centred, tuple[Modes, np.ndarray], Modal]:
        modes, C = basis
        model, left_out = recipe.fit_shared(X, C)
        errors = Modes(modes.centre[judged], modes.shapes[:, judged], modes.log).values(left_out) - Y[:, judged]
        sizes = np.sqrt(np.square(errors).mean(axis=1)) + 1e-300
        return (
            float(np.average(np.log(sizes), weights=1 / (3 + np.arange(len(Y))))),
            recipe,
            basis,
            Modal(modes, model, left_out),
        )

    trials = [tried(usual, basis) for basis in bases]
    if (logged.radius[logged.floor > 0] > settings.LEAST_LOG_RADIUS).any():
        trials.append(tried(replace(usual, view=View(logged)), min(trials, key=lambda trial: trial[0])[2]))
    _, recipe, basis, _ = min(trials, key=lambda trial: trial[0])
    trials.append(tried(replace(recipe, shape="gaussian"), basis))
    if X.shape[1] > 1 and len(X) ** 2 * X.shape[1] < settings.QUICK_FACTOR_NUMBERS:
        trials.append(tried(replace(recipe, family="factor", shape="gaussian"), basis))
    return min(trials, key=lambda trial: trial[0])[3]
