"""A model from a table, and the account of it that `sbo fit` prints."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from sbo.cli.study import load_study
from sbo.cli.training_rows import Names, TrainingRows, training_rows
from sbo.files import PathLike
from sbo.tables.reader import Tables, load_tables
from sbo.tables.table import warn

if TYPE_CHECKING:
    from sbo.surrogate.dictionary import DictionaryRegressor

# The cross-validated error, over the output's standard deviation, up to which each verdict holds.
VERDICTS = {0.1: "good", 0.3: "fair", 0.8: "rough: trends only", float("inf"): "little better than the mean"}


def fit_table(
    table: Tables,
    outputs: Names = None,
    inputs: Names = None,
    *,
    study: PathLike | None = None,
    categorical: Names = None,
    failed_values: Sequence[float] | None = None,
    effort: float = 1.0,
) -> "DictionaryRegressor":
    """Fit the default model to files or DataFrames, as `sbo fit` does, without their failed and pending rows.

    Parameters
    ----------
    outputs, inputs : column names or patterns; by default the inputs are the other columns, less labels and counters
    study : a study.toml that names the columns instead
    categorical : inputs whose numbers are only labels
    failed_values : numbers that mark a failed run; by default they are recognized, and `()` takes all as results
    """
    loaded = load_study(str(study)) if study else None
    rows = training_rows(load_tables(table), outputs, inputs, categorical, failed_values, loaded)
    warn(rows.notes)
    return fit_rows(rows, effort, verbose=False)


def fit_rows(rows: TrainingRows, effort: float, verbose: bool) -> "DictionaryRegressor":
    from sbo.surrogate.dictionary import DictionaryRegressor

    model = DictionaryRegressor(effort=effort, verbose=verbose).fit(rows.X, rows.Y)
    model.units_ = rows.units
    return model


def summary(model: "DictionaryRegressor", rows: TrainingRows) -> dict[str, Any]:
    errors = zip(rows.Y.columns, model.cv_rmse_.tolist(), model.cv_error_.tolist(), strict=True)
    return {
        "rows": len(rows.X),
        "left_out": rows.left_out,
        "inputs": list(rows.X.columns),
        "categories": {name: sorted(set(column)) for name, column in rows.X.items() if column.dtype.kind == "O"},
        "outputs": {
            name: {"cv_rmse": rmse, "cv_error": error, "unit": rows.units.get(name, "")} for name, rmse, error in errors
        },
    }


def describe(facts: dict[str, Any]) -> str:
    categories = facts["categories"]
    inputs = [f"{name} ({len(categories[name])} options)" if name in categories else name for name in facts["inputs"]]
    errors = {
        name: {
            "cross-validated RMSE": f"{output['cv_rmse']:.3g} {output['unit']}".strip(),
            "of the spread": f"{100 * output['cv_error']:.3g}%" if output["cv_error"] >= 1e-4 else "<0.01%",
            "fit": next((word for limit, word in VERDICTS.items() if output["cv_error"] <= limit), "unknown"),
        }
        for name, output in facts["outputs"].items()
    }
    head = f"fitted {facts['rows']:,} rows; {facts['left_out']:,} left out\ninputs: {', '.join(inputs)}"
    return f"{head}\n\n{pd.DataFrame(errors).T.to_string()}\n\nsaved {facts['model']}"
