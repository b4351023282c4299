"""A scikit-learn regressor of the user's, in the place of a dictionary."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from sbo.surrogate.model.warps import InputWarp, OutputWarp


@dataclass(frozen=True, eq=False)
class External:
    """It is fitted to scaled inputs and a standardized output."""

    regressor: Any
    inputs: InputWarp
    warp: OutputWarp

    @classmethod
    def fit(cls, template: Any, X: np.ndarray, y: np.ndarray, inputs: InputWarp, seed: int) -> "External":
        """`seed` goes to every `random_state` that is unset. Some regressors refuse few rows only when they predict."""
        regressor, warp = clone(template), OutputWarp().standardized(y)
        parameters = regressor.get_params()
        if unseeded := [key for key, value in parameters.items() if key.endswith("random_state") and value is None]:
            regressor.set_params(**dict.fromkeys(unseeded, seed % 2**32))
        regressor.fit(inputs.forward(X), warp.forward(y))
        model = cls(regressor, inputs, warp)
        model.predict(X[:1])
        return model

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.warp.inverse(np.ravel(self.regressor.predict(self.inputs.forward(X))))[0]
