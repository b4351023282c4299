"""A model from a table, or from a study's runs."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sbo.core.accuracy import predictable
from sbo.core.failures import declared
from sbo.core.fidelities import FIDELITY
from sbo.core.files import PathLike
from sbo.core.gradients import slope_label
from sbo.core.runs import Runs
from sbo.study.places import is_study
from sbo.study.present import read_study
from sbo.study.setup import Setup, load_setup
from sbo.tables.reader import Tables, load_tables
from sbo.tables.table import Table, warn
from sbo.tables.training import Extras, Names, training_runs, wanted_columns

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
    gradients: Names = None,
    fidelity: str | None = None,
    true_fidelity: str | float | None = None,
    effort: float = 1.0,
    robust: bool = True,
) -> "DictionaryRegressor":
    """Fit the default model to files or DataFrames, as `sbo fit` does, without their failed and pending rows.

    A study file, its folder or its store stands for the results of that study.

    Parameters
    ----------
    table : a file, a DataFrame or a list of them
    outputs, inputs : column names or patterns; by default the inputs are the other columns, less labels and counters
    study : a study.toml that names the columns instead
    categorical : inputs whose numbers are only labels
    failed_values : numbers that mark a failed run; by default they are recognized, and `()` takes all as results
    gradients : a template such as "sens_{output}_{input}", columns in order, or "none"; by default such as dcd/dalpha
    fidelity : the column that labels coarse and true rows, or "none"; by default the one of that name
    true_fidelity : its true level; by default the highest number, or the highest of words such as coarse and fine
    effort : as for `DictionaryRegressor`, which is what this returns
    robust : whether to leave out the values that look wrong; a warning names them
    """
    extras = Extras(gradients, fidelity, None if true_fidelity is None else str(true_fidelity))
    setup = load_setup(study) if study else None
    loaded, runs = rows_to_fit(table, outputs, inputs, categorical, declared(failed_values), setup, extras)
    warn(loaded.report)
    from sbo.surrogate.outline import slope_sentences, suspect_sentences

    model = fit_model(loaded, runs, effort, robust, verbose=False)
    warn([f"{sentence}; it was left out" for sentence in suspect_sentences(model)] + slope_sentences(model))
    return model


def rows_to_fit(
    sources: Tables,
    outputs: Names,
    inputs: Names,
    categorical: Names,
    failed_values: tuple[float, ...] | None,
    setup: Setup | None,
    extras: Extras,
    **reading: Any,
) -> tuple[Table, Runs]:
    """Those of tables, whose columns a `setup` may name, or of a study. `reading` are the options of `load_table`."""
    if path := _study_among(sources):
        return _study_runs(path, outputs, inputs, categorical, failed_values, extras)
    description = setup.description.tabulated if setup else None
    table = load_tables(sources, wanted=wanted_columns(outputs, inputs, description), **reading)
    return table, training_runs(table, outputs, inputs, categorical, failed_values, description, extras)


def _study_among(sources: Tables) -> Path | None:
    """The study that is given in place of tables, if one is."""
    listed = sources if isinstance(sources, list | tuple) else [sources]
    studies = [Path(one) for one in listed if isinstance(one, str | os.PathLike) and is_study(one)]
    if studies and len(listed) > 1:
        raise ValueError(f"{studies[0]} is a study; give either one study or tables. --study names a table's columns")
    return studies[0] if studies else None


def _study_runs(
    path: Path,
    outputs: Names,
    inputs: Names,
    categorical: Names,
    failed_values: tuple[float, ...] | None,
    extras: Extras,
) -> tuple[Table, Runs]:
    """A study's results as a table, and what to fit: by default each variable that varies, and each whole output."""
    # The slopes of derived outputs follow from the expressions, and from the curves that those read.
    study = read_study(path, arrays=True)
    if (
        extras.gradients not in (None, "none", ["none"])
        or extras.fidelity not in (None, "none")
        or extras.true_fidelity
    ):
        raise ValueError(f"{path} is a study, which names its own gradients and fidelities; only 'none' can be given")
    description, fidelities = study.description, () if extras.fidelity else study.runs.log["fidelity"]
    levels = {name: (own := study.runs.at(name))[own.succeeded].canonical for name in sorted({"", *fidelities})}
    if not len(runs := levels[""]):
        raise ValueError(f"{path} has no results to fit a model to")
    frame = pd.concat([_frame(own, extras.gradients is None) for own in levels.values() if len(own)])
    varied = [name for name, column in zip(description.space.names, runs.X.T, strict=True) if np.ptp(column)]
    values = predictable(description)
    whole = [name for name in values if np.isfinite(frame.loc[runs.ids, name]).all()]
    if len(frame) > len(runs):
        extras = Extras(None, FIDELITY + "_" * (FIDELITY in frame), description.true_name)
        frame[extras.fidelity] = [name or extras.true_fidelity for name, own in levels.items() for _ in own.ids]
    if not (inputs or varied) or not (outputs or whole):
        raise ValueError(
            f"{path}: a model needs {'an output that each run has' if varied else 'runs of several designs'}"
        )
    table = Table(frame, str(path), "run", left_out=len(study.runs) - len(frame), earlier_report=study.notes)
    if not outputs and (partial := [name for name in values if name not in whole]):
        table.notes.append(f"not fitted, since some runs lack them: {', '.join(partial)}; ask for them with --outputs")
    # Its failures are already left out.
    return table, training_runs(
        table, outputs or whole, inputs or varied, categorical, failed_values or (), description, extras
    )


def _frame(runs: Runs, with_slopes: bool) -> pd.DataFrame:
    """The designs, the outputs and their slopes."""
    description, space = runs.description, runs.description.space
    names = {name: k for k, name in enumerate(description.output_names) if name not in description.derived_variables}
    columns = {name: runs.outputs[:, k] for name, k in names.items()}
    if with_slopes and (gradients := runs.gradients) is not None:
        gradients = np.where(space.active(runs.X)[:, None], gradients, np.nan)
        for name, k in names.items():
            for column in np.flatnonzero(np.isfinite(gradients[:, k]).any(axis=0) & (np.ptp(runs.X, axis=0) > 0)):
                columns[slope_label(name, space.names[column])] = gradients[:, k, column]
    return pd.concat([space.to_frame(runs.X).infer_objects(), pd.DataFrame(columns)], axis=1).set_axis(runs.ids)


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
