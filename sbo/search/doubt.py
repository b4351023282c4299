"""By how much one more run would cut the squared error of one output's model, over the whole domain.

c, v  the posterior covariance and variance of the warped output, the latter with the noise of a run
s     the posterior deviation in the user's units
A run at x lowers v(r) by c(r, x)² / v(x), whatever its result. So it takes this share of the mean of s²:

    gain(x) = Σ p(r) c(r, x)² / (v(r) v(x)), over the designs r of the domain, with p in proportion to s²

The sum is taken over a sample drawn from p, since a few corners often hold most of the error.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sbo.search import settings
from sbo.search.domain import Domain
from sbo.surrogate.fit.kernel import Centred
from sbo.surrogate.fit.recipe import View
from sbo.surrogate.fit.update import awaiting, updated
from sbo.surrogate.model.atoms import recentred
from sbo.surrogate.model.expansion import Expansion, KernelPosterior
from sbo.surrogate.model.warps import InputWarp, likely_warps
from sbo.surrogate.selection.selector import Scalings


@dataclass(frozen=True, eq=False)
class Doubt:
    """`sample` holds rows of the domain, drawn from p, Z their warped inputs, and `weights` p / v for each."""

    inputs: InputWarp
    posterior: KernelPosterior
    sample: np.ndarray
    Z: np.ndarray
    weights: np.ndarray
    error: float

    @classmethod
    def of(cls, X: np.ndarray, y: np.ndarray, domain: Domain, random: np.random.Generator) -> "Doubt":
        """From the inputs and results of the runs. `error` is the root mean square of s."""
        model = _fit(X, y, domain, random)
        assert isinstance(model.posterior, KernelPosterior)
        mean, variance = model.moments(domain.inputs)
        masses = np.cumsum(domain.weights * model.unwarped(mean, variance)[1] ** 2)
        count = settings.DOUBT_SAMPLE
        sample = np.searchsorted(masses, (np.arange(count) + random.random()) / count * masses[-1])
        Z, weights = model.inputs.forward(domain.inputs[sample]), 1 / (count * variance[sample])
        return cls(model.inputs, model.posterior, sample, Z, weights, float(np.sqrt(masses[-1])))

    def after(self, inputs: np.ndarray) -> "Doubt":
        """What will be left once these runs are back."""
        return replace(self, posterior=awaiting(self.posterior, self.inputs.forward(inputs))) if len(inputs) else self

    def gain(self, inputs: np.ndarray) -> np.ndarray:
        posterior, Z = self.posterior, self.inputs.forward(inputs)
        prior = sum(recentred(atoms, self.Z).values(Z) for atoms in posterior.kernel)
        covariance = posterior.scale * (prior - self._explained(Z) @ self._explained_at_sample.T)
        return covariance**2 @ self.weights / (posterior.variance(Z) + settings.LEAST_VARIANCE * posterior.scale)

    def _explained(self, Z: np.ndarray) -> np.ndarray:
        return sum(atoms.values(Z) for atoms in self.posterior.kernel) @ self.posterior.whitener

    @cached_property
    def _explained_at_sample(self) -> np.ndarray:
        return self._explained(self.Z)


def _fit(X: np.ndarray, y: np.ndarray, domain: Domain, random: np.random.Generator) -> Expansion:
    """Radial atoms in the likeliest view. The full default model chose no better runs, at several times the cost."""
    # With the bounds, so that no input that can be zero is taken in logarithms.
    scalings, warps = Scalings.of(np.vstack([X, domain.inputs, domain.landscape.corners])), likely_warps(y)
    tuned, rest = np.split(random.permutation(len(y)), [settings.DOUBT_TUNED_ROWS])
    recipes = [Centred(View(inputs, warps), tolerance=settings.DOUBT_TOLERANCE) for inputs in scalings.distinct]
    fits = [recipe.fit(X[tuned], y[tuned]) for recipe in recipes]
    return updated(max(fits, key=lambda fit: fit.evidence).expansion, X[rest], y[rest])
