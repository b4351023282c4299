"""Predictions as columns of a table."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sbo.surrogate.outline import as_rows, check_level, input_names, output_names, predictions
from sbo.tables.columns import matching_columns
from sbo.tables.reader import TableLike, load_table
from sbo.tables.runs import input_numbers, option_indices
from sbo.tables.table import Table, warn


def predict_table(model: Any, table: TableLike, *, level: float = 0.95) -> pd.DataFrame:
    """Return a file's or a DataFrame's rows with predictions added, as `sbo predict` does.

    `model` is a fitted regressor of sbo, or a model file. Each output gains `predicted_NAME`, and the ends of its
    interval in `predicted_NAME_low` and `_high`. `outside` flags the rows beyond the model's data.
    """
    from sbo.exchange.model_file import load

    model = load(model) if isinstance(model, str | os.PathLike) else model
    frame, notes = predict_rows(model, load_table(table, wanted=input_names(model)), level)
    warn(notes)
    return frame.set_axis(table.index) if isinstance(table, pd.DataFrame) else frame


def predict_rows(model: Any, table: Table, level: float) -> tuple[pd.DataFrame, list[str]]:
    check_level(level)
    codes = _codes(model, table)
    known = np.isfinite(codes).all(axis=1)
    table.note_rows(
        table.frame.index[~known], "not predicted", "an input is empty, or is a text that is new to the model"
    )
    # An empty table has the same columns as any other, so one made-up row stands in for it.
    values, beyond = _evaluate(model, codes[known] if known.any() else np.zeros((1, codes.shape[1])), level)
    names = output_names(model, values.shape[2])
    added = prediction_columns(names, values).assign(outside=beyond)[: known.sum()]
    table.note_rows(table.frame.index[known][added["outside"]], "flagged", "outside the model's data; trust them less")
    added = added.set_axis(table.frame.index[known]).reindex(table.frame.index)
    added["outside"] = added["outside"].ne(False)
    if replaced := [label for label in added.columns if label in table.frame.columns]:
        table.notes.append(f"new values replace the earlier predictions, from the column {replaced[0]!r} on")
    frame = pd.concat([table.frame.drop(columns=replaced), added], axis=1).reset_index(drop=True)
    return frame, table.report


def prediction_columns(names: Sequence[str], values: np.ndarray) -> pd.DataFrame:
    """`values` holds the predictions and, if there are any, the ends of their intervals: (1 or 3, n, outputs)."""
    labels = [f"predicted_{name}{end}" for name in names for end in ("", "_low", "_high")[: len(values)]]
    return pd.DataFrame(np.moveaxis(values, 0, 2).reshape(values.shape[1], len(labels)), columns=labels)


def _codes(model: Any, table: Table) -> np.ndarray:
    """The model's inputs by name, a category as its index. A model fitted without names takes the columns in order."""
    count, labels = model.n_features_in_, list(table.frame.columns)
    names = input_names(model)
    if hasattr(model, "feature_names_in_") or all(matching_columns(labels, name) for name in names):
        labels = [table.column(name, getattr(model, "units_", {}).get(name, "")) for name in names]
    elif len(labels) != count:
        raise ValueError(
            f"the model's {count} inputs have no names, so {table.source} needs just those columns, in order"
        )
    categories = model.encoding_.categories if hasattr(model, "encoding_") else [None] * count
    pairs = zip(labels, categories, strict=True)
    return np.column_stack(
        [
            option_indices(table.frame[label], options) if options else input_numbers(table, label)
            for label, options in pairs
        ]
    )


def _evaluate(model: Any, codes: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the values for `prediction_columns`, and the flags. The two papers' regressors have no intervals."""
    X = as_rows(model, codes)
    if hasattr(model, "encoding_"):
        return predictions(model, X, level), model.outside(X)
    low, high = model.bounds_
    return predictions(model, X)[:1], ((codes < low) | (codes > high)).any(axis=1)
