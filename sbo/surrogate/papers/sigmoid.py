"""Belyaev and Burnaev's approximator: f(z) = α₀ + Σ αⱼ tanh(θⱼ·z + bⱼ), built by their Algorithm 1."""

from math import ceil
from numbers import Integral
from typing import Literal

import numpy as np
from sklearn.utils import check_scalar

from sbo.surrogate.fit.recipe import rms
from sbo.surrogate.fit.start import start
from sbo.surrogate.fit.varpro import Dictionary, Projection, train
from sbo.surrogate.model.expansion import Term
from sbo.surrogate.papers.baseline import Network, nguyen_widrow
from sbo.surrogate.papers.regressor import RidgeRegressor
from sbo.surrogate.papers.split import HELD_OUT, folds, random_split, tree_split

_CHOICES = {
    "split": ("tree", "random"),
    "start": ("sphere", "nguyen-widrow"),
    "training": ("projection", "joint"),
    "radius": ("rows", "inputs"),
}
_SIZES = (1, 2, 4, 8, 16, 32, 64)
_FOLDS, _PARTS = 3, round(1 / HELD_OUT)
# Folds are scored until this many rows have been, so a large table needs only one.
_SCORED_ROWS = 2000
# A step costs the square of the number of tuned parameters: in memory, and in time for each row.
_MOST_PARAMETERS = 10_000
_MOST_PARAMETERS_TRIED = 700
# The fits averaged by default: on up to _SCORED_ROWS rows, and on more, where each is slow and they differ less.
_FITS, _LONG_FITS = 10, 5
# A fit that errs this many times as much as the best is stuck in a poor minimum, and is left out of the mean.
_STUCK = 3
# Steps on all rows, with none held out to stop them. With fewer rows than this, they would fit noise. Heuristic.
_LAST_STEPS, _ROWS_PER_PARAMETER = 40, 3

# Atoms, and their weights (p + 1, m).
Weighted = tuple[Dictionary, np.ndarray]


class SigmoidRegressor(RidgeRegressor):
    """A linear expansion in tuned sigmoids, with all outputs on one dictionary.

    The first value of `split`, `start` and `training` is the paper's proposal, and the second its baseline.

    Parameters
    ----------
    n_atoms : int or None
        The number of sigmoids in each fit. None chooses it by cross-validation.
    n_fits : int or None
        How many fits are averaged, each from its own start and with its own rows held out. 1 is the published method.
        None takes 10, or 5 on more than 2,000 rows.
    split : "tree" or "random"
        How the first fit holds out a fifth of the rows for early stopping: by Algorithm 2, or at random.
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
        None starts the first fit from a fixed, evenly spread sequence. A seed draws that start, as published, and also
        seeds the other fits and the baseline's parts, which otherwise use seed 0.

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
        n_fits: int | None = None,
        split: Literal["tree", "random"] = "tree",
        start: Literal["sphere", "nguyen-widrow"] = "sphere",
        training: Literal["projection", "joint"] = "projection",
        radius: Literal["rows", "inputs"] = "rows",
        max_steps: int = 1000,
        patience: int = 20,
        random_state: int | None = None,
    ) -> None:
        self.n_atoms = n_atoms
        self.n_fits = n_fits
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
        for name, least in (("n_atoms", 1), ("n_fits", 1), ("random_state", 0)):
            if getattr(self, name) is not None:
                check_scalar(getattr(self, name), name, Integral, min_val=least)

    def _fit_scaled(self, Z: np.ndarray, Y: np.ndarray) -> list[tuple[Term, ...]]:
        if self.n_atoms and self.n_atoms > (most := _MOST_PARAMETERS // (Z.shape[1] + 1)):
            raise ValueError(f"n_atoms can be at most {most:,} with {Z.shape[1]} inputs, not {self.n_atoms:,}.")
        long = len(Z) > _SCORED_ROWS
        count = self.n_fits or (_LONG_FITS if long else _FITS)
        # Averaging favours larger sizes, so each size is scored as a mean too, where that is cheap.
        self.size_errors_ = {} if self.n_atoms else self._size_errors(Z, Y, 1 if long else count)
        self.n_atoms_ = self.n_atoms or min(self.size_errors_, key=self.size_errors_.__getitem__, default=1)
        dictionary, weights = self._train(Z, Y, self.n_atoms_, self.max_steps, count)
        return [dictionary.terms(column) for column in weights.T]

    def _size_errors(self, Z: np.ndarray, Y: np.ndarray, count: int) -> dict[int, float]:
        """Cross-validate ever larger dictionaries, until two in a row bring no gain or the rows cannot carry more."""
        fold, errors = folds(Z, _FOLDS), dict[int, float]()
        if fold.max() < _FOLDS - 1:
            return errors
        most = max(min(len(Z), _MOST_PARAMETERS_TRIED) // (Z.shape[1] + 1), min(len(Z) // 10, 8))
        for size in (size for size in _SIZES if size <= most):
            residuals = []
            for out in fold == np.arange(min(_FOLDS, ceil(_FOLDS * _SCORED_ROWS / len(Z))))[:, None]:
                fit = self._train(Z[~out], Y[~out], size, self.max_steps // 2, count)
                residuals.append(_residuals(fit, Z[out], Y[out]))
            errors[size] = rms(np.vstack(residuals))
            if size >= 8 and np.argmin(list(errors.values())) < len(errors) - 2:
                break
        return errors

    def _train(self, Z: np.ndarray, Y: np.ndarray, size: int, steps: int, count: int) -> Weighted:
        """The mean of `count` fits, as one dictionary. The first is the published one, and so is a single one."""
        seed, fold, fits = self.random_state or 0, folds(Z, _PARTS), []
        # A stream for each part, so that switching one part leaves the draws of the others as they were.
        for_split, for_start, for_weights = np.random.default_rng(seed).spawn(3)
        first = tree_split(Z, Y) if self.split == "tree" else random_split(len(Z), for_split)
        for number in range(count):
            held = fold == number % _PARTS if number and fold.max() == _PARTS - 1 else first
            theta = self._start(Z[~held], size, for_start, fixed=self.random_state is None and not number)
            fit = Dictionary(theta, ("tanh",) * size), for_weights.uniform(-1, 1, (size + 1, Y.shape[1]))
            fit = self._tuned(fit, Z[~held], Y[~held], steps, (Z[held], Y[held]) if held.any() else None)
            scored = held if held.any() else ~held
            fits.append((rms(_residuals(fit, Z[scored], Y[scored])), fit))
        if self.n_fits == 1:
            return fits[0][1]
        ample = len(Z) >= _ROWS_PER_PARAMETER * size * (Z.shape[1] + 1 + Y.shape[1])
        limit = _STUCK * min(error for error, _ in fits)
        steps = min(steps, _LAST_STEPS) * ample
        return _mean([self._tuned(fit, Z, Y, steps, None) for error, fit in fits if error <= limit])

    def _start(self, Z: np.ndarray, size: int, random: np.random.Generator, fixed: bool) -> np.ndarray:
        if self.start == "sphere":
            exponent = 1 / Z.shape[0 if self.radius == "rows" else 1]
            theta = start(size, Z.shape[1], exponent, None if fixed else random)
        else:
            theta = nguyen_widrow(size, Z.shape[1], random)
        # Training never moves the share of a constant input, so new values of it would shift predictions at random.
        theta[:, :-1] *= np.ptp(Z, axis=0) > 0
        return theta

    def _tuned(
        self, fit: Weighted, Z: np.ndarray, Y: np.ndarray, steps: int, validation: tuple[np.ndarray, np.ndarray] | None
    ) -> Weighted:
        if self.training == "projection":
            point = train(Projection(fit[0], Z, Y), steps, validation, self.patience)
            return point.dictionary, point.linear.weights
        network = train(Network(*fit, Z, Y), steps, validation, self.patience)
        return network.dictionary, network.weights


def _residuals(fit: Weighted, Z: np.ndarray, Y: np.ndarray) -> np.ndarray:
    return fit[0].evaluate(Z)[0] @ fit[1] - Y


def _mean(fits: list[Weighted]) -> Weighted:
    """All of the atoms side by side, and one constant."""
    theta = np.vstack([dictionary.theta for dictionary, _ in fits])
    weights = np.vstack([*(own[:-1] for _, own in fits), sum(own[-1] for _, own in fits)])
    return Dictionary(theta, ("tanh",) * len(theta)), weights / len(fits)
