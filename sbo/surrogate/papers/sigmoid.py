"""Belyaev and Burnaev's approximator: f(z) = α₀ + Σ αⱼ tanh(θⱼ·z + bⱼ), built by their Algorithm 1."""

from math import ceil
from numbers import Integral
from typing import Literal

import numpy as np
from sklearn.utils import check_scalar

from sbo.surrogate.fit.start import start
from sbo.surrogate.fit.varpro import Dictionary, Projection, train
from sbo.surrogate.model.expansion import Term
from sbo.surrogate.papers.baseline import Network, nguyen_widrow
from sbo.surrogate.papers.regressor import RidgeRegressor
from sbo.surrogate.papers.split import folds, random_split, tree_split

_CHOICES = {
    "split": ("tree", "random"),
    "start": ("sphere", "nguyen-widrow"),
    "training": ("projection", "joint"),
    "radius": ("rows", "inputs"),
}
_SIZES = (1, 2, 4, 8, 16, 32, 64)
_FOLDS = 3
# Folds are scored until this many rows have been, so a large table needs only one.
_SCORED_ROWS = 2000
# A step costs the square of the number of tuned parameters: in memory, and in time for each row.
_MOST_PARAMETERS = 10_000
_MOST_PARAMETERS_TRIED = 700


class SigmoidRegressor(RidgeRegressor):
    """A linear expansion in tuned sigmoids, with all outputs on one dictionary.

    The first value of `split`, `start` and `training` is the paper's proposal, and the second its baseline.

    Parameters
    ----------
    n_atoms : int or None
        The number of sigmoids. None chooses it by cross-validation.
    split : "tree" or "random"
        How a fifth of the rows is held out for early stopping: by Algorithm 2, or at random.
    start : "sphere" or "nguyen-widrow"
        The first sigmoids: by Algorithm 3, or by Nguyen and Widrow's rule.
    training : "projection" or "joint"
        Variable projection with a ridge penalty set by GCV, or plain Levenberg-Marquardt on all parameters.
    radius : "rows" or "inputs"
        Algorithm 3's radius is √d·p^(1/N) as the paper prints it, or √d·p^(1/d) as in Nguyen and Widrow.
    max_steps : int
        The most Levenberg-Marquardt steps. The fits that choose the size take at most half as many.
    patience : int
        Training stops once this many steps in a row have not lowered the validation error.
    random_state : int or None
        None starts Algorithm 3 from a fixed, evenly spread sequence. A seed draws the start, as published, and also
        seeds the baseline's parts, which otherwise use seed 0.

    Attributes
    ----------
    n_atoms_ : int
    size_errors_ : dict
        The cross-validated error of each size tried, as RMSE over the outputs' standard deviation.
    expansions_ : tuple of Expansion, one for each output
    """

    def __init__(
        self,
        n_atoms: int | None = None,
        *,
        split: Literal["tree", "random"] = "tree",
        start: Literal["sphere", "nguyen-widrow"] = "sphere",
        training: Literal["projection", "joint"] = "projection",
        radius: Literal["rows", "inputs"] = "rows",
        max_steps: int = 1000,
        patience: int = 20,
        random_state: int | None = None,
    ) -> None:
        self.n_atoms = n_atoms
        self.split = split
        self.start = start
        self.training = training
        self.radius = radius
        self.max_steps = max_steps
        self.patience = patience
        self.random_state = random_state

    def _check_options(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be {choices[0]!r} or {choices[1]!r}, not {getattr(self, name)!r}.")
        check_scalar(self.max_steps, "max_steps", Integral, min_val=0)
        check_scalar(self.patience, "patience", Integral, min_val=1)
        if self.n_atoms is not None:
            check_scalar(self.n_atoms, "n_atoms", Integral, min_val=1)
        if self.random_state is not None:
            check_scalar(self.random_state, "random_state", Integral, min_val=0)

    def _fit_scaled(self, Z: np.ndarray, Y: np.ndarray) -> list[tuple[Term, ...]]:
        if self.n_atoms and self.n_atoms > (most := _MOST_PARAMETERS // (Z.shape[1] + 1)):
            raise ValueError(f"n_atoms can be at most {most:,} with {Z.shape[1]} inputs, not {self.n_atoms:,}.")
        self.size_errors_ = {} if self.n_atoms else self._size_errors(Z, Y)
        self.n_atoms_ = self.n_atoms or min(self.size_errors_, key=self.size_errors_.__getitem__, default=1)
        dictionary, weights = self._train(Z, Y, self.n_atoms_, self.max_steps)
        return [dictionary.terms(column) for column in weights.T]

    def _size_errors(self, Z: np.ndarray, Y: np.ndarray) -> dict[int, float]:
        """Cross-validate ever larger dictionaries, until two in a row bring no gain or the rows cannot carry more."""
        fold, errors = folds(Z, _FOLDS), dict[int, float]()
        if fold.max() < _FOLDS - 1:
            return errors
        most = max(min(len(Z), _MOST_PARAMETERS_TRIED) // (Z.shape[1] + 1), min(len(Z) // 10, 8))
        for size in (size for size in _SIZES if size <= most):
            residuals = []
            for out in fold == np.arange(min(_FOLDS, ceil(_FOLDS * _SCORED_ROWS / len(Z))))[:, None]:
                dictionary, weights = self._train(Z[~out], Y[~out], size, self.max_steps // 2)
                residuals.append(dictionary.evaluate(Z[out])[0] @ weights - Y[out])
            errors[size] = float(np.sqrt(np.mean(np.vstack(residuals) ** 2)))
            if size >= 8 and np.argmin(list(errors.values())) < len(errors) - 2:
                break
        return errors

    def _train(self, Z: np.ndarray, Y: np.ndarray, size: int, steps: int) -> tuple[Dictionary, np.ndarray]:
        # A stream for each part, so that switching one part leaves the draws of the others as they were.
        for_split, for_start, for_weights = np.random.default_rng(self.random_state or 0).spawn(3)
        held = tree_split(Z, Y) if self.split == "tree" else random_split(len(Z), for_split)
        validation = (Z[held], Y[held]) if held.any() else None
        Z, Y = Z[~held], Y[~held]
        if self.start == "sphere":
            exponent = 1 / Z.shape[0 if self.radius == "rows" else 1]
            theta = start(size, Z.shape[1], exponent, None if self.random_state is None else for_start)
        else:
            theta = nguyen_widrow(size, Z.shape[1], for_start)
        # Training never moves the share of a constant input, so new values of it would shift predictions at random.
        theta[:, :-1] *= np.ptp(Z, axis=0) > 0
        dictionary = Dictionary(theta, ("tanh",) * size)
        if self.training == "projection":
            point = train(Projection(dictionary, Z, Y), steps, validation, self.patience)
            return point.dictionary, point.linear.weights
        weights = for_weights.uniform(-1, 1, (size + 1, Y.shape[1]))
        network = train(Network(dictionary, weights, Z, Y), steps, validation, self.patience)
        return network.dictionary, network.weights
