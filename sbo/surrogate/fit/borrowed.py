"""Fit an output in centred atoms that were tuned to another on the same rows, which costs n² and not n³.

Of many constraints, most are like some other: the stress in the next element, or under the next load.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter

import numpy as np

from sbo.surrogate.fit.slopes import Slopes
from sbo.surrogate.model.atoms import SlopedAtoms
from sbo.surrogate.model.expansion import Expansion, KernelPosterior, Term
from sbo.surrogate.model.warps import OutputWarp, WarpedOutputs

# The number of rows, the places of the slopes, and the inputs whose logarithms those are by.
_Key = tuple[int, bytes, bytes]


@dataclass(frozen=True, eq=False)
class Lenders:
    """Expansions in centred atoms. Each lends to the outputs that have as many rows, which must be the same ones."""

    expansions: Sequence[Expansion] = ()

    @cached_property
    def _alike(self) -> dict[_Key, tuple[list[Expansion], np.ndarray]]:
        """Those that see the same rows, and the same slopes in the same units, with their whiteners."""
        groups: dict[_Key, list[tuple[Expansion, np.ndarray]]] = {}
        for one in self.expansions:
            if isinstance(one.posterior, KernelPosterior):
                atoms = one.posterior.kernel[0]
                slopes = (_places(atoms), one.inputs.floor.tobytes()) if isinstance(atoms, SlopedAtoms) else (b"", b"")
                groups.setdefault((len(atoms.centres), *slopes), []).append((one, one.posterior.whitener))
        return {key: ([one for one, _ in pairs], np.array([W for _, W in pairs])) for key, pairs in groups.items()}

    def fit(
        self, X: np.ndarray, y: np.ndarray, slopes: np.ndarray | None, warps: Sequence[OutputWarp]
    ) -> Expansion | None:
        """In the atoms and under the warp that give the most evidence; None if none have these rows and slopes."""
        found, values = [], WarpedOutputs.of(y, warps)
        for (count, places, _), (expansions, whiteners) in self._alike.items():
            given = Slopes.of(slopes, X, expansions[0].inputs)
            if count == len(y) and places == (_places(given) if given else b""):
                found.append(_likeliest(expansions, whiteners, given.appended(values, y) if given else values))
        return min(found, key=itemgetter(0))[1] if found else None


def _places(slopes: Slopes | SlopedAtoms) -> bytes:
    return slopes.rows.tobytes() + slopes.columns.tobytes()


def _likeliest(expansions: list[Expansion], whiteners: np.ndarray, outputs: WarpedOutputs) -> tuple[float, Expansion]:
    whitened = outputs.T @ whiteners
    variances = np.square(whitened).mean(axis=2) + 1e-300
    determinants = np.log(whiteners.diagonal(axis1=1, axis2=2)).sum(axis=1, keepdims=True)
    costs = outputs.T.shape[1] / 2 * np.log(variances) - determinants - outputs.log_jacobians
    lender, warp = np.unravel_index(costs.argmin(), costs.shape)
    lent, scale = expansions[lender].posterior, float(variances[lender, warp])
    assert isinstance(lent, KernelPosterior)
    terms = tuple(Term(atoms, lent.whitener @ whitened[lender, warp]) for atoms in lent.kernel)
    posterior = replace(lent, scale=scale, noise=scale * lent.noise / lent.scale)
    return float(costs.min()), Expansion(expansions[lender].inputs, terms, outputs.warps[warp], posterior)
