"""A model from a table."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sbo.core.failures import declared
from sbo.core.files import PathLike
from sbo.core.runs import Runs
from sbo.study.setup import load_setup
from sbo.tables.reader import Tables, load_tables
from sbo.tables.table import warn
from sbo.tables.training import Names, training_runs, wanted_columns

if TYPE_CHECKING:
    from sbo.surrogate.regressor import DictionaryRegressor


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
    description = load_setup(study).description.tabulated if study else None
    loaded = load_tables(table, wanted=wanted_columns(outputs, inputs, description))
    runs = training_runs(loaded, outputs, inputs, categorical, declared(failed_values), description)
    warn(loaded.report)
    return fit_model(runs, effort, verbose=False)


def fit_model(runs: Runs, effort: float, verbose: bool) -> "DictionaryRegressor":
    from sbo.surrogate.of_runs import fit_runs
    from sbo.surrogate.regressor import DictionaryRegressor

    model = fit_runs(runs, runs.description.output_names, template=DictionaryRegressor(effort, verbose=verbose))
    model.units_ = runs.description.all_units
    return model
