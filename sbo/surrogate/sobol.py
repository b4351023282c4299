"""Sobol indices of a fitted model: the share of an output's variance that is due to each input.

S  an index of the model, by Saltelli's estimators (scipy.stats.sobol_indices) on several scrambled Sobol sequences
u  the share of the variance that the model misses: its cross-validated error times the top of that error's range
n  the rows that this error was measured on

The interval is a heuristic for the index of the true response, measured by benchmarks/sensitivity.py. The share u may
belong to any input, which gives [S(1 − u), S(1 − u) + u]. Both ends then move out by a 95% margin for the scatter
between the sequences and for errors that happen to line up with the input's effect, of variance 4uS(1 − S)/n.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from sbo.surrogate.outline import Input, Outline, as_rows, error_ranges, input_names, is_own, output_names, restricted

_SEQUENCES = 8
# A long curve is taken so many outputs at a time, which bounds the memory.
_BLOCK_OUTPUTS = 1000

Quantiles = Callable[[np.ndarray], np.ndarray]


def sensitivity(
    model: Any, bounds: Mapping[str, Any] | Sequence[Any] | None = None, *, samples: int = 8192, seed: int = 0
) -> pd.DataFrame:
    """First-order and total Sobol indices, with 95% intervals, for inputs that vary independently.

    Returns a DataFrame with the index (output, input) and the columns first, first_low, first_high, total, total_low
    and total_high. For a `DictionaryRegressor`, the intervals allow for its cross-validated error, by a heuristic.

    Parameters
    ----------
    model : fitted regressor
        One of this package or, with `bounds` for every input, any of scikit-learn.
    bounds : dict by name, or list
        How each input varies: a pair (low, high), a SciPy distribution, or a list of categories. By default it is
        uniform over the range of the fitted rows; categories, and the only two values of an input, are equally likely.
    samples : int
        The model predicts about samples × (inputs + 2) rows.
    seed : int
        Scrambles the Sobol sequences.
    """
    if samples < 16 * _SEQUENCES:
        raise ValueError(f"samples is {samples}; it must be at least {16 * _SEQUENCES}")
    if getattr(model, "curves_", ()) and (count := len(model.output_names_)) > _BLOCK_OUTPUTS:
        blocks = np.split(np.arange(count), range(_BLOCK_OUTPUTS, count, _BLOCK_OUTPUTS))
        return pd.concat([sensitivity(restricted(model, part), bounds, samples=samples, seed=seed) for part in blocks])
    inputs = _inputs(model)
    given = _by_name(bounds, inputs)
    quantiles = [_quantiles(column, given.get(column.name)) for column in inputs]

    def response(U: np.ndarray) -> np.ndarray:
        codes = np.column_stack([quantile(u) for quantile, u in zip(quantiles, U.T, strict=True)])
        return np.reshape(model.predict(as_rows(model, codes)), (len(U), -1)).T

    random, size = np.random.default_rng(seed), 2 ** int(np.ceil(np.log2(samples / _SEQUENCES)))
    estimates = np.array([_estimate(response, len(inputs), size, random) for _ in range(_SEQUENCES)])
    columns = {}
    for kind, values in zip(("first", "total"), estimates.swapaxes(0, 1), strict=True):
        for suffix, column in zip(("", "_low", "_high"), _with_interval(values, model), strict=True):
            columns[kind + suffix] = column.ravel()
    names = [output_names(model, estimates.shape[2]), [column.name for column in inputs]]
    return pd.DataFrame(columns, pd.MultiIndex.from_product(names, names=["output", "input"]))


def _inputs(model: Any) -> Sequence[Input]:
    if is_own(model):
        return Outline.of(model).inputs
    if not hasattr(model, "n_features_in_"):
        raise ValueError(f"sensitivity needs a fitted regressor; this {type(model).__name__} is not one")
    return [Input(name, np.nan, np.nan) for name in input_names(model)]


def _by_name(bounds: Mapping[str, Any] | Sequence[Any] | None, inputs: Sequence[Input]) -> Mapping[str, Any]:
    names = [column.name for column in inputs]
    if bounds is None:
        return {}
    if not isinstance(bounds, Mapping):
        if len(bounds) != len(names):
            raise ValueError(f"bounds has {len(bounds)} entries; give one (low, high) for each of {len(names)} inputs")
        return dict(zip(names, bounds, strict=True))
    if unknown := [name for name in bounds if name not in names]:
        raise ValueError(f"bounds names {unknown[0]!r}, which is not an input of the model: {names}")
    return bounds


def _quantiles(column: Input, given: Any) -> Quantiles:
    """The map from [0, 1) to the codes of one input."""
    if column.categories:
        chosen = column.categories if given is None else [str(option) for option in given]
        if not chosen or set(chosen) - set(column.categories):
            raise ValueError(f"the bounds of {column.name!r} must list some of {list(column.categories)}: {given!r}")
        return partial(_one_of, np.array([column.categories.index(option) for option in chosen], float))
    if hasattr(given, "ppf"):
        return given.ppf
    if given is None and column.two_valued:
        return partial(_one_of, np.array([column.low, column.high]))
    if given is None and np.isnan(column.low):
        raise ValueError(f"this model does not record the range of {column.name!r}; give it in bounds")
    ends = np.asarray((column.low, column.high) if given is None else given)
    if ends.shape != (2,) or ends.dtype.kind not in "iuf" or not np.isfinite(ends).all() or ends[0] > ends[1]:
        raise ValueError(f"the bounds of {column.name!r} must be a finite pair (low, high), not {given!r}")
    return lambda u: ends[0] + u * (ends[1] - ends[0])


def _one_of(values: np.ndarray, u: np.ndarray) -> np.ndarray:
    return values[(u * len(values)).astype(int)]


def _estimate(response: Quantiles, n_inputs: int, size: int, random: np.random.Generator) -> np.ndarray:
    """First-order and total indices from one sequence, (2, outputs, inputs)."""
    points = stats.qmc.Sobol(2 * n_inputs, bits=52, rng=random).random(size)
    A, B = np.hsplit(points, 2)
    mixed = np.array([response(np.where(np.arange(n_inputs) == column, B, A)) for column in range(n_inputs)])
    # A constant output is added because SciPy fails on a single index.
    values = {"f_A": response(A), "f_B": response(B), "f_AB": mixed}
    values = {key: np.insert(value, 0, 0.0, axis=-2) for key, value in values.items()}
    with np.errstate(invalid="ignore", divide="ignore"):
        result = stats.sobol_indices(func=values, n=size)
    return np.reshape([result.first_order, result.total_order], (2, -1, n_inputs))[:, 1:]


def _with_interval(estimates: np.ndarray, model: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    index = estimates.mean(axis=0).clip(0, 1)
    variance = stats.t.ppf(0.975, _SEQUENCES - 1) ** 2 * estimates.var(axis=0, ddof=1) / _SEQUENCES
    missed = np.zeros((len(index), 1))
    if hasattr(model, "validation_"):
        missed = (
            np.minimum(np.nan_to_num(np.sqrt(model.cv_error_ * error_ranges(model)[:, 1]), nan=1.0), 1)[:, None] ** 2
        )
        variance += 1.96**2 * 4 * missed * index * (1 - index) / max(len(model.validation_.actual), 1)
    known, margin = index * (1 - missed), np.sqrt(variance)
    return index, (known - margin).clip(0, 1), (known + missed + margin).clip(0, 1)
