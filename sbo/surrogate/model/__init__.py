"""Fitted models, as plain data."""

from typing import Protocol

import numpy as np


class Model(Protocol):
    """A model of one output, over rows X (n, d) in the user's units. An `Expansion` is one, and so is a `Stack`."""

    def predict(self, X: np.ndarray) -> np.ndarray: ...

    def std(self, X: np.ndarray) -> np.ndarray: ...

    def gradient(self, X: np.ndarray) -> np.ndarray: ...
