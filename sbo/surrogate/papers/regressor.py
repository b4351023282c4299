"""What the regressors of the two papers share: scikit-learn's interface round one sum of ridge atoms an output."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from sbo.core.threads import one_thread
from sbo.surrogate.encoding import MOST_INPUTS, given_names
from sbo.surrogate.model.expansion import Expansion, Term
from sbo.surrogate.model.warps import InputWarp, OutputWarp

_BLOCK = 4096


class RidgeRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator, ABC):
    """Checks, sorts and scales the rows, so that a subclass sees the same arrays whatever their order and units."""

    @abstractmethod
    def _check_options(self) -> None: ...

    @abstractmethod
    def _fit_scaled(self, Z: np.ndarray, Y: np.ndarray) -> list[tuple[Term, ...]]:
        """The terms of each output, from inputs (n, d) in [−1, 1] and outputs (n, m) of zero mean and unit variance."""

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Fit inputs (n, d) to outputs (n,) or (n, m)."""
        self._check_options()
        for name in X.select_dtypes(exclude="number") if hasattr(X, "select_dtypes") else ():
            if any(isinstance(value, str) for value in X[name]):
                raise ValueError(f"Column {name!r} holds text. Encode it as numbers, or use DictionaryRegressor.")
        rows, targets = validate_data(self, X, y, dtype=np.float64, multi_output=True, y_numeric=True)
        if rows.shape[1] > MOST_INPUTS:
            raise ValueError(f"X has {rows.shape[1]:,} inputs; the limit is {MOST_INPUTS:,}.")
        Y = check_array(targets, dtype=np.float64, ensure_2d=False, input_name="y").reshape(len(rows), -1)
        order = np.lexsort(np.hstack([rows, Y]).T)
        rows, Y = rows[order], Y[order]
        inputs = InputWarp.fit(rows)
        warps = [OutputWarp().standardized(column) for column in Y.T]
        scaled = np.column_stack([warp.forward(column) for warp, column in zip(warps, Y.T, strict=True)])
        # Training amplifies rounding, which would otherwise make the model depend on the number of threads.
        with one_thread():
            terms = self._fit_scaled(inputs.forward(rows), scaled)
        self.expansions_ = tuple(Expansion(inputs, *pair) for pair in zip(terms, warps, strict=True))
        self.output_names_ = given_names(y)
        self.flat_output_ = targets.ndim == 1
        self.bounds_ = np.array([rows.min(axis=0), rows.max(axis=0)])
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predictions, (n,) or (n, m) as `y` was."""
        return self._each_output(Expansion.predict, X)

    def gradient(self, X: ArrayLike) -> np.ndarray:
        """Derivatives of the predictions in the user's units, (n, d) or (n, m, d)."""
        return self._each_output(Expansion.gradient, X)

    def _each_output(self, method: Callable[[Expansion, np.ndarray], np.ndarray], X: Any) -> np.ndarray:
        check_is_fitted(self, "expansions_")
        X = validate_data(self, X, dtype=np.float64, reset=False)
        blocks = (X[rows] for rows in gen_batches(len(X), _BLOCK))
        result = np.concatenate([np.stack([method(e, block) for e in self.expansions_], axis=1) for block in blocks])
        return result[:, 0] if self.flat_output_ else result
