"""One selector under either policy, and its likelihood swapped for another."""

from dataclasses import dataclass

import numpy as np
import pytest

from sbo.surrogate.fit.kernel import Centred
from sbo.surrogate.fit.likelihood import Gaussian
from sbo.surrogate.fit.recipe import View
from sbo.surrogate.model.warps import InputWarp
from sbo.surrogate.selection import selector
from sbo.surrogate.selection.jobs import Jobs
from sbo.surrogate.selection.quick import Quick
from sbo.surrogate.selection.selector import Observations, Scalings
from sbo.surrogate.selection.thorough import Thorough

X, T = np.random.default_rng(0).uniform(1, 2, (2, 40, 2))


def wave(X):
    return np.sin(5 * X[:, 0]) * np.exp(X[:, 1])


@pytest.fixture(params=["quick", "thorough"])
def fit(request):
    def fit(y):
        observations = Observations(X, y, Scalings.of(X))
        if request.param == "quick":
            return selector.fit(observations, Quick())
        return selector.fit(observations, Thorough(1.0, Jobs(1, False))).model

    return fit


def test_either_policy_gives_a_model_with_deviations_and_gradients(fit):
    model = fit(wave(X))
    errors = np.abs(model.predict(T) - wave(T))
    assert np.median(errors) < 0.01 * wave(T).std()
    assert np.mean(errors < 3 * model.std(T)) > 0.8
    differences = [(model.predict(T + step) - model.predict(T - step)) / 2e-4 for step in 1e-4 * np.eye(2)]
    np.testing.assert_allclose(model.gradient(T), np.transpose(differences), atol=1e-3)


def test_either_policy_finds_an_exact_law(fit):
    model = fit(3 * X[:, 0] ** 2.5 / X[:, 1])
    np.testing.assert_allclose(model.predict(2 * T), 3 * (2 * T[:, 0]) ** 2.5 / (2 * T[:, 1]), rtol=1e-3)


def test_another_likelihood_changes_what_centred_atoms_make_of_a_wrong_row():
    @dataclass(frozen=True)
    class Doubting(Gaussian):
        row: int | None = None

        def shares(self, n_rows):
            return np.where(np.arange(n_rows) == self.row, 1e9, 1.0)

        def revised(self, fit):
            return Doubting(row=int(np.abs(fit.residuals).argmax())) if self.row is None else None

    y = wave(X) + 30 * (np.arange(40) == 7)
    fits = (Centred(View(InputWarp.fit(X)), likelihood=one).fit(X, y) for one in (Gaussian(), Doubting()))
    plain, robust = (np.std(fit.expansion.predict(T) - wave(T)) for fit in fits)
    assert robust < plain / 10
