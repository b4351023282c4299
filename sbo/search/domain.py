"""Where a model has to be good: the designs that keep the cheap constraints, as far as they give results."""

from functools import cached_property

import numpy as np
from scipy.special import ndtr

from sbo.search import settings
from sbo.search.designs import sobol
from sbo.search.landscape import Landscape
from sbo.surrogate.fit.classifier import classify
from sbo.surrogate.model.expansion import Expansion
from sbo.surrogate.model.warps import InputWarp


class Domain:
    """An even sample of the space.

    X, inputs  its designs, and what models see of them
    weights    in proportion to the chance that each gives a result; they sum to one
    """

    def __init__(self, landscape: Landscape, random: np.random.Generator) -> None:
        self.landscape, space = landscape, landscape.space
        self.X = sobol(space, settings.DOMAIN_DESIGNS, random, landscape.task.cheap, landscape.runs.X[:0])
        self.inputs = self.inputs_at(self.X)
        chances = self.chance(self.inputs) + 1e-12
        self.weights = chances / chances.sum()

    def inputs_at(self, X: np.ndarray) -> np.ndarray:
        return self.landscape.inputs(self.landscape.space.to_unit(X))

    def chance(self, inputs: np.ndarray) -> np.ndarray:
        """That of a result."""
        if self._success is None:
            return np.ones(len(inputs))
        mean, variance = self._success.moments(inputs)
        return ndtr(mean / np.sqrt(variance))

    @cached_property
    def _success(self) -> Expansion | None:
        landscape, runs = self.landscape, self.landscape.runs
        works = np.isin(landscape.designs, landscape.designs[runs.succeeded])
        rows = np.flatnonzero(runs.succeeded | (runs.failed & ~works & landscape.relevant))
        rows = rows[:: 1 + len(rows) // settings.MOST_CLASSIFIED]
        if works[rows].all():
            return None
        return classify(landscape.inputs_of(rows), np.where(works[rows], 1.0, -1.0), InputWarp.fit(self.inputs))
