"""The default surrogate, as a scikit-learn regressor."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.special import ndtri
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from sbo.core.threads import allowed_cores, one_thread
from sbo.surrogate.encoding import (
    MOST_INPUTS,
    OUTSIDE_MARGIN,
    UNKNOWN,
    Encoding,
    at_ends,
    default_names,
    find_categories,
    given_names,
    numbered,
)
from sbo.surrogate.fit.groups import Groups
from sbo.surrogate.grouping import find_curves
from sbo.surrogate.model.curve import Curve, single_columns
from sbo.surrogate.model.stack import Stack, Suspect, SuspectSlopes, Validation
from sbo.surrogate.outline import check_level
from sbo.surrogate.rows import LARGEST_VALUE, Rows, by_fidelity, read_gradients
from sbo.surrogate.selection.corrective import Corrective
from sbo.surrogate.selection.curves import fit_curve
from sbo.surrogate.selection.jobs import Jobs
from sbo.surrogate.selection.screening import fit_levels
from sbo.surrogate.selection.selector import Level
from sbo.surrogate.selection.settings import FEW_ROWS, LEADING_MODES, SCORED_ROWS
from sbo.surrogate.selection.stacking import Stacked
from sbo.surrogate.selection.stated import BETWEEN_TWO, stated_error, unknowable
from sbo.surrogate.suspects import suspect_slopes, suspect_values
from sbo.surrogate.warm import Seen, warmed

# A fit is long, and worth further processes, past the rows that take layers or so many rows times outputs or slopes.
LONG_FIT_CELLS, LONG_FIT_SLOPES = 2000, 10_000
# A model with curves keeps fewer rows in `validation_`, which would otherwise be most of its file.
KEPT_CELLS, LEAST_KEPT_ROWS = 200_000, 30
_CHECKED_ROWS = 8192
_BLOCK_ROWS = 256


class DictionaryRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """The default model: a scikit-learn regressor that averages the best of several dictionaries, with no tuning.

    Parameters
    ----------
    effort : float
        Trades time for accuracy, about in proportion on large tables: try 0.25 for a quick look and 4 for the best.
    warm_start : bool
        When the rows are those of the last fit and a few more, keep the atoms and update only their weights.
    verbose : bool
        Whether a long fit reports its progress on stderr.
    n_jobs : int or None
        The processes of a long fit; by default, as many as BLAS has threads. The model does not depend on it.
    robust : bool
        Whether to leave out the values and mend the gradients that look wrong; see `suspects_` and `slope_faults_`.

    Attributes
    ----------
    cv_error_, cv_rmse_ : ndarray of shape (n_outputs,)
        The root mean square error to expect of a new design, over the output's standard deviation and in its units.
    cv_interval_ : ndarray of shape (n_outputs, 2)
        The range in which `cv_error_` would lie, if it were measured on many new designs.
    suspects_ : tuple of Suspect
        The values that were left out as wrong: each one's `output`, `row` (from 0), `actual` and `expected` value.
    slope_faults_ : tuple of SuspectSlopes
        The gradients that contradict the values, and what was done with them.
    n_slopes_ : int
        The number of derivatives that were given.
    fidelities_ : tuple of (str, int)
        If there are several, the label of each and the number of its rows; the true one last.
    validation_ : Validation
        Up to 2,000 training rows, shuffled, as `codes` and `actual`, with the values `predicted` without them. Fewer
        are kept beside a long curve.
    encoding_ : Encoding
        The inputs' `names`, `categories`, `low` and `high`.
    output_names_ : tuple of str
        From the DataFrame or Series; otherwise y, or y0, y1 and so on.
    outputs_ : tuple of Stack
        The model of each output that belongs to no curve.
    curves_ : tuple of Curve
        The model of each group of 32 or more outputs, such as trace_1, trace_2, …, that is fitted through its modes.
    """

    encoding_: Encoding
    seen_: Seen
    curves_: tuple[Curve, ...] = ()
    suspects_: tuple[Suspect, ...] = ()
    slope_faults_: tuple[SuspectSlopes, ...] = ()
    fidelities_: tuple[tuple[str, int], ...] = ()
    n_slopes_ = 0

    def __init__(
        self,
        effort: float = 1.0,
        warm_start: bool = False,
        verbose: bool = False,
        n_jobs: int | None = None,
        robust: bool = True,
    ) -> None:
        self.effort = effort
        self.warm_start = warm_start
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.robust = robust

    def fit(self, X: Any, y: Any, gradients: Any = None, fidelity: Any = None, true_fidelity: Any = None) -> Self:
        """Fit inputs (n, d) to outputs (n,) or (n, m). In a DataFrame, text and category columns are categorical.

        Parameters
        ----------
        gradients : array of shape (n, d) or (n, m, d), optional
            The derivatives of y at each row, as `gradient` returns them, with NaN where one is missing.
        fidelity : array of shape (n,), optional
            The label or number of the solver that made each row. The model and its errors are of the true one.
        true_fidelity : optional
            By default the highest number, or the highest of words such as coarse and fine, or low and high.
        """
        if not isinstance(self.effort, Real) or not 0 < float(self.effort) <= 100:
            raise ValueError(f"effort must be a number above 0 and at most 100, not {self.effort!r}. The default is 1.")
        # A fit that fails or is interrupted leaves the model as it was.
        fresh = type(self)(**self.get_params())
        encoding, codes, Y = fresh._read(X, y)
        rows = Rows(codes, Y, read_gradients(gradients, Y.shape, encoding), np.arange(len(Y)))
        levels = by_fidelity(rows, fidelity, true_fidelity)
        rows = next(reversed(levels.values()))
        codes, Y = rows.codes, rows.Y
        fresh._count(levels)
        fresh.encoding_, fresh.seen_ = encoding, Seen.of(np.hstack([codes, Y]))
        with one_thread():
            if not (self.warm_start and hasattr(self, "cv_interval_") and fresh._continue(self, codes, Y)):
                fresh._fit_afresh(levels)
        if fresh.curves_:
            kept = max(KEPT_CELLS // Y.shape[1], LEAST_KEPT_ROWS)
            fresh.validation_ = Validation(*(part[:kept].copy() for part in vars(fresh.validation_).values()))
        for name in ("feature_names_in_", "curves_", "suspects_", "n_slopes_", "fidelities_", "slope_faults_"):
            vars(self).pop(name, None)
        vars(self).update(vars(fresh))
        return self

    def _read(self, X: Any, y: Any) -> tuple[Encoding, np.ndarray, np.ndarray]:
        categories = find_categories(X) if hasattr(X, "iloc") and X.ndim == 2 else ()
        table = numbered(X, tuple(map(str, X.columns)), categories) if any(categories) else X
        codes, targets = validate_data(self, table, y, dtype=np.float64, multi_output=True, y_numeric=True)
        Y = check_array(targets, dtype=np.float64, ensure_2d=False, input_name="y").reshape(len(codes), -1)
        names = tuple(getattr(self, "feature_names_in_", default_names("x", codes.shape[1])))
        low, high = codes.min(axis=0), codes.max(axis=0)
        encoding = Encoding(names, categories or (None,) * len(names), low, high, at_ends(codes, low, high))
        if (width := encoding.expand(codes[:1]).shape[1]) > MOST_INPUTS:
            raise ValueError(f"X has {width:,} inputs, counting each category as one; the limit is {MOST_INPUTS:,}.")
        self.flat_ = targets.ndim == 1
        self.output_names_ = given_names(y) or (("y",) if self.flat_ else default_names("y", Y.shape[1]))
        sizes = np.append(np.abs(codes).max(axis=0), np.abs(Y).max(axis=0))
        for name, size in zip((*names, *self.output_names_), sizes, strict=True):
            if size > LARGEST_VALUE:
                raise ValueError(
                    f"{name!r} holds a value of size {size:.3g}. If that marks a failed run, drop its row."
                )
        return encoding, codes, Y

    def _count(self, levels: dict[str, Rows]) -> None:
        if count := sum(int(np.isfinite(r.gradients).sum()) for r in levels.values() if r.gradients is not None):
            self.n_slopes_ = count
        if len(levels) > 1:
            self.fidelities_ = tuple((label, len(rows.Y)) for label, rows in levels.items())

    def _fit_afresh(self, given: dict[str, Rows]) -> None:
        levels, codes = [rows.level(self.encoding_) for rows in given.values()], [*given.values()][-1].codes
        (table, Y, _), longest = levels[-1], max(len(level.Y) for level in levels)
        curves = find_curves(self.output_names_, Y)
        fits = Y.shape[1] + sum(LEADING_MODES - len(columns) for _, columns in curves)
        long = longest > FEW_ROWS or longest * fits >= LONG_FIT_CELLS or self.n_slopes_ >= LONG_FIT_SLOPES
        jobs = Jobs((self.n_jobs or allowed_cores()) if long else 1, self.verbose and long)
        policy, scored = Corrective(float(self.effort), jobs), Y[:SCORED_ROWS]
        stacks, predicted, stated = list[Stack](), np.empty(scored.shape), np.empty((3, Y.shape[1]))
        spread = _spread(Y, table.groups)
        for name, columns in curves:
            own = [level.outputs(columns) for level in levels]
            curve, predicted[:, columns], deviations = fit_curve(name, columns, own, policy)
            stated[:, columns] = stated_error(curve, (predicted - scored)[:, columns], deviations, table.groups)
            self.curves_ += (curve,)
        for column in (single := single_columns(self.curves_, Y.shape[1])):
            name = self.output_names_[column]
            jobs.subject = name if len(single) == 1 else f"{name} ({len(stacks) + 1} of {len(single)})"
            (stack, held_out, deviations, carried), wrong = self._fit_output(int(column), given, levels, policy)
            right = levels[-1].output(column).only(~wrong)
            errors = held_out - right.y[: len(held_out)]
            stated[:, column] = stated_error(stack, errors, deviations, right.groups, carried)
            whole, spread[column] = np.empty(len(Y)), _spread(right.y, right.groups)
            whole[np.flatnonzero(~wrong)[: len(held_out)]], whole[wrong] = held_out, stack.predict(table.X[wrong])
            predicted[:, column], stacks = whole[:SCORED_ROWS], [*stacks, stack]
        self.outputs_: tuple[Stack, ...] = tuple(stacks)
        self.validation_ = Validation(codes[:SCORED_ROWS].copy(), scored.copy(), predicted)
        stated = np.hypot(stated, unknowable(table.X, table.groups)[:, None] * spread * (np.ptp(Y, axis=0) > 0))
        self.cv_rmse_, self.cv_error_, self.cv_interval_ = stated[0], stated[0] / spread, (stated[1:] / spread).T

    def _fit_output(
        self, column: int, given: dict[str, Rows], levels: list[Level], policy: Corrective
    ) -> tuple[Stacked, np.ndarray]:
        """The model of one output and flags on its wrong rows, at the true fidelity. What looks wrong is noted."""
        fits = fit_levels([level.output(column) for level in levels], policy, bool(self.robust))
        for (label, rows), found in zip(given.items(), fits, strict=True):
            coarse = None if found is fits[-1] else label
            self.suspects_ += suspect_values(found, rows, column, self.encoding_, coarse)
            self.slope_faults_ += suspect_slopes(found, rows, column, self.encoding_, coarse)
        return fits[-1].fit, fits[-1].wrong

    def _continue(self, last: Self, codes: np.ndarray, Y: np.ndarray) -> bool:
        """Take over the last fit and add the new rows to it, if it can be continued."""
        alike = last.encoding_.categories == self.encoding_.categories and len(last.outputs_) == Y.shape[1]
        plain = not (self.n_slopes_ or last.n_slopes_ or self.fidelities_ or last.fidelities_)
        if last.curves_ or last.suspects_ or not (alike and plain) or (new := last.seen_.added(self.seen_)) is None:
            return False
        X = self.encoding_.expand(codes[new])
        stacks = [warmed(stack, X, y) for stack, y in zip(last.outputs_, Y[new].T, strict=True)]
        if None in stacks:
            return False
        self.outputs_, self.seen_ = tuple(filter(None, stacks)), replace(self.seen_, tuned=last.seen_.tuned)
        added = codes[new], Y[new], np.column_stack([stack.predict(X) for stack in last.outputs_])
        parts = zip(vars(last.validation_).values(), added, strict=True)
        self.validation_ = Validation(*(np.vstack(pair)[-SCORED_ROWS:] for pair in parts))
        squares = len(last.seen_.hashes) * last.cv_rmse_**2 + np.square(added[2] - added[1]).sum(axis=0)
        self.cv_rmse_ = np.sqrt(squares / len(Y))
        growth = np.divide(self.cv_rmse_, last.cv_rmse_, out=np.ones(Y.shape[1]), where=last.cv_rmse_ > 0)
        self.cv_error_, self.cv_interval_ = growth * last.cv_error_, growth[:, None] * last.cv_interval_
        return True

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predictions, (n,) or (n, m) as `y` was, and with `return_std` the standard deviations of their errors.

        Those include the noise of a new run, and grow outside the data.
        """
        if return_std:
            return tuple(np.moveaxis(self._for_outputs(X, self._with_std), -1, 0))
        return self._for_outputs(X, lambda part, codes: part.predict(self.encoding_.expand(codes)))

    def predict_interval(self, X: Any, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper ends of intervals that hold this share of new results, each shaped as a prediction.

        They need not be symmetric. Where all of an output's rows and the prediction have one sign, so do both ends.
        """
        check_level(level)

        def ends(part: Stack | Curve, codes: np.ndarray) -> np.ndarray:
            mean, std = np.moveaxis(self._with_std(part, codes), -1, 0)
            low, high = part.interval(self.encoding_.expand(codes), ndtri((1 + level) / 2) * std)
            return np.stack([np.minimum(low, mean), mean, np.maximum(high, mean)], axis=-1)

        low, mean, high = np.moveaxis(self._for_outputs(X, ends), -1, 0)
        actual = self.validation_.actual
        positive, negative = (mean > 0) & (actual.min(axis=0) >= 0), (mean < 0) & (actual.max(axis=0) <= 0)
        low[positive & (low < 0)], high[negative & (high > 0)] = 0, 0
        return low, high

    def gradient(self, X: Any) -> np.ndarray:
        """Derivatives of the predictions in the user's units, (n, d) or (n, m, d); zero for categorical inputs."""

        def slopes(part: Stack | Curve, codes: np.ndarray) -> np.ndarray:
            found, active = part.gradient(self.encoding_.expand(codes)), self.encoding_.rested(codes)[1]
            return self.encoding_.contract(found) * (active if found.ndim == 2 else active[:, None])

        return self._for_outputs(X, slopes)

    def outside(self, X: Any) -> np.ndarray:
        """Whether each row has an input beyond the range of the training rows, by more than 2% of that range.

        So is a value between the only two that an input had, and a new category.
        """
        return self._by_blocks(X, lambda codes: self._excess(codes) > 0)

    def _excess(self, codes: np.ndarray) -> np.ndarray:
        """How far each row lies outside the data, in ranges. A new category counts as one."""
        beyond = np.maximum(self.encoding_.low - codes, codes - self.encoding_.high) / self.encoding_.width
        if any(self.encoding_.categories):
            beyond[(codes == UNKNOWN) & [bool(known) for known in self.encoding_.categories]] = 1
        # The doubt that follows is the square of this.
        between = 2 * np.sqrt(BETWEEN_TWO) * -beyond * self.encoding_.two_valued
        return np.maximum(np.maximum(beyond, between).max(axis=1) - OUTSIDE_MARGIN, 0)

    def _with_std(self, part: Stack | Curve, codes: np.ndarray) -> np.ndarray:
        mean, std = part.predict_with_std(self.encoding_.expand(codes))
        # No held-out row vouches for the model beyond the data, however well it fits within them.
        if (excess := self._excess(codes)).any():
            std = np.hypot(std, np.multiply.outer(excess**2, part.deviation))
        for suspect in self.suspects_:
            if (
                part
                is self.outputs_[np.searchsorted(single_columns(self.curves_, len(self.output_names_)), suspect.output)]
            ):
                std = np.hypot(std, suspect.doubt(codes, self.encoding_.width))
        return np.stack([mean, std], axis=-1)

    def _for_outputs(self, X: Any, method: Callable[[Stack | Curve, np.ndarray], np.ndarray]) -> np.ndarray:
        def joined(codes: np.ndarray) -> np.ndarray:
            parts = [method(stack, codes)[:, None] for stack in self.outputs_]
            values = np.concatenate(parts + [method(curve, codes) for curve in self.curves_], axis=1)
            if self.curves_:
                columns = [single_columns(self.curves_, values.shape[1]), *(curve.columns for curve in self.curves_)]
                if (np.diff(order := np.concatenate(columns)) < 0).any():
                    return values.take(np.argsort(order), axis=1)
            return values

        result = self._by_blocks(X, joined)
        return result[:, 0] if self.flat_ else result

    def _by_blocks(self, X: Any, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Apply `function` to the codes of a few rows at a time, so that memory does not grow with their number."""
        if not hasattr(self, "outputs_"):
            check_is_fitted(self)
        result, first, (low, high) = None, 0, self.encoding_.reach
        for chunk in self._checked(X):
            for block in range(0, len(chunk), _BLOCK_ROWS):
                codes = np.minimum(np.maximum(chunk[block : block + _BLOCK_ROWS], low), high)
                part = function(self.encoding_.rested(codes)[0])
                if result is None:
                    result = np.empty((len(X) if _is_long(X) else len(chunk), *part.shape[1:]), part.dtype)
                result[first : first + len(part)] = part
                first += len(part)
        assert result is not None, "an empty table does not pass the checks"
        return result

    def _checked(self, X: Any) -> Iterator[np.ndarray]:
        names, categories = self.encoding_.names, self.encoding_.categories
        plain = type(X) is np.ndarray and X.dtype == float and X.shape[1:] == (len(names),) and len(X)
        # scikit-learn's checks take longer than predicting one row does.
        if plain and not any(categories) and not hasattr(self, "feature_names_in_") and np.isfinite(X.sum()):
            yield X
            return
        rows = getattr(X, "iloc", X)
        for chunk in (rows[part] for part in gen_batches(len(X), _CHECKED_ROWS)) if _is_long(X) else [X]:
            yield validate_data(self, numbered(chunk, names, categories), dtype=np.float64, reset=False)


def _is_long(X: Any) -> bool:
    return (isinstance(X, np.ndarray | list) or hasattr(X, "iloc")) and len(X) > _CHECKED_ROWS


def _spread(Y: np.ndarray, groups: Groups) -> np.ndarray:
    """The standard deviation over the groups, or one for a constant."""
    return np.where(np.ptp(Y, axis=0) > 0, groups.rms(Y - np.average(Y, axis=0, weights=groups.weights)), 1)
