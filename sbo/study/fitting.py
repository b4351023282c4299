"""A model from a table, or from a study's runs."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from sbo.core.failures import declared
from sbo.core.files import PathLike
from sbo.core.runs import Runs
from sbo.study.places import is_study
from sbo.study.present import read_study
from sbo.study.setup import load_setup
from sbo.tables.reader import Tables, load_tables
from sbo.tables.table import Table, warn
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
    robust: bool = True,
) -> "DictionaryRegressor":
    """Fit the default model to files or DataFrames, as `sbo fit` does, without their failed and pending rows.

    A study file, its folder or its store stands for the results of that study.

    Parameters
    ----------
    outputs, inputs : column names or patterns; by default the inputs are the other columns, less labels and counters
    study : a study.toml that names the columns instead
    categorical : inputs whose numbers are only labels
    failed_values : numbers that mark a failed run; by default they are recognized, and `()` takes all as results
    robust : whether to leave out the values that look wrong; a warning names them
    """
    if source := study_among(table):
        loaded, runs = study_runs(source, outputs, inputs, categorical, declared(failed_values))
    else:
        description = load_setup(study).description.tabulated if study else None
        loaded = load_tables(table, wanted=wanted_columns(outputs, inputs, description))
        runs = training_runs(loaded, outputs, inputs, categorical, declared(failed_values), description)
    warn(loaded.report)
    from sbo.surrogate.outline import suspect_sentences

    model = fit_model(loaded, runs, effort, robust, verbose=False)
    warn([f"{sentence}; it was left out" for sentence in suspect_sentences(model)])
    return model


def study_among(sources: Tables) -> Path | None:
    """The study that is given in place of tables, if one is."""
    listed = sources if isinstance(sources, list | tuple) else [sources]
    studies = [Path(one) for one in listed if isinstance(one, str | os.PathLike) and is_study(one)]
    if studies and len(listed) > 1:
        raise ValueError(f"{studies[0]} is a study; give either one study or tables. --study names a table's columns")
    return studies[0] if studies else None


def study_runs(
    path: Path, outputs: Names, inputs: Names, categorical: Names, failed_values: tuple[float, ...] | None
) -> tuple[Table, Runs]:
    """A study's results as a table, and what to fit: by default each variable that varies, and each whole output."""
    study = read_study(path)
    description, runs = study.description, study.runs[study.runs.succeeded].canonical
    if not len(runs):
        raise ValueError(f"{path} has no results to fit a model to")
    frame = description.space.to_frame(runs.X).infer_objects()
    varied = [name for name, column in zip(frame, runs.X.T, strict=True) if np.ptp(column)]
    values = {
        name: column
        for name, column in zip(description.output_names, runs.outputs.T, strict=True)
        if name not in description.derived_variables
    }
    whole = [name for name, column in values.items() if np.isfinite(column).all()]
    if not (inputs or varied) or not (outputs or whole):
        raise ValueError(
            f"{path}: a model needs {'an output that each run has' if varied else 'runs of several designs'}"
        )
    frame = pd.concat([frame, pd.DataFrame(values)], axis=1).set_axis(runs.ids)
    table = Table(frame, str(path), "run", left_out=len(study.runs) - len(runs), earlier_report=study.notes)
    if not outputs and (partial := [name for name in values if name not in whole]):
        table.notes.append(f"not fitted, since some runs lack them: {', '.join(partial)}; ask for them with --outputs")
    # Its failures are already left out.
    return table, training_runs(
        table, outputs or whole, inputs or varied, categorical, failed_values or (), description
    )


def fit_model(table: Table, runs: Runs, effort: float, robust: bool, verbose: bool) -> "DictionaryRegressor":
    from sbo.algorithm.declared import declare
    from sbo.surrogate.of_runs import fit_runs
    from sbo.surrogate.regressor import DictionaryRegressor

    model = fit_runs(
        runs, runs.description.output_names, template=DictionaryRegressor(effort, verbose=verbose, robust=robust)
    )
    model.units_ = runs.description.all_units
    if table.declared:
        declare(model, *table.declared)
    return model
