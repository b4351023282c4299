"""Fit an output in centred atoms that were tuned to another on the same rows, which costs n² and not n³.

Of many constraints, most are like some other: the stress in the next element, or under the next load.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sbo.surrogate.model.expansion import Expansion, KernelPosterior, Term
from sbo.surrogate.model.warps import OutputWarp, WarpedOutputs


@dataclass(frozen=True, eq=False)
class Lenders:
    """Expansions in centred atoms, all on the same rows."""

    expansions: Sequence[Expansion] = ()

    @cached_property
    def _posteriors(self) -> list[KernelPosterior]:
        return [one.posterior for one in self.expansions if isinstance(one.posterior, KernelPosterior)]

    @cached_property
    def _whiteners(self) -> np.ndarray:
        return np.array([posterior.whitener for posterior in self._posteriors])

    def fit(self, y: np.ndarray, warps: Sequence[OutputWarp]) -> Expansion:
        """In the atoms and under the warp that give `y` the most evidence."""
        outputs = WarpedOutputs.of(y, warps)
        whitened = outputs.T @ self._whiteners
        variances = np.square(whitened).mean(axis=2) + 1e-300
        determinants = np.log(self._whiteners.diagonal(axis1=1, axis2=2)).sum(axis=1, keepdims=True)
        costs = len(y) / 2 * np.log(variances) - determinants - outputs.log_jacobians
        lender, warp = np.unravel_index(costs.argmin(), costs.shape)
        lent, scale = self._posteriors[lender], float(variances[lender, warp])
        terms = tuple(Term(atoms, lent.whitener @ whitened[lender, warp]) for atoms in lent.kernel)
        posterior = replace(lent, scale=scale, noise=scale * lent.noise / lent.scale)
        return Expansion(self.expansions[lender].inputs, terms, outputs.warps[warp], posterior)
