"""The search's next designs, from a table of the runs so far."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from sbo.algorithm.guidance import guided_proposal
from sbo.core.accuracy import MaxError, predictable
from sbo.core.failures import declared
from sbo.core.files import PathLike
from sbo.core.runs import Runs
from sbo.core.study import Study
from sbo.core.wording import quantity
from sbo.search.best import best_rows
from sbo.search.designs import squared_gaps
from sbo.search.model_error import error_sentence, model_error
from sbo.search.task import Task
from sbo.study.aiming import Aim
from sbo.study.planning import check_count, shortfall
from sbo.study.predicting import prediction_columns
from sbo.study.present import study_of
from sbo.study.setup import Setup, load_setup
from sbo.surrogate.of_runs import fit_runs, model_inputs
from sbo.surrogate.outline import predictions
from sbo.tables.reader import Tables
from sbo.tables.runs import read_runs
from sbo.tables.table import warn

MAX_SUGGESTIONS = 1000
# Predictions for a few designs need only the runs near them.
PREDICTING_ROWS = 400


def suggest(
    study: PathLike,
    table: Tables = (),
    count: int = 1,
    *,
    failed_values: Sequence[float] | None = None,
    aim: str | None = None,
    max_error: MaxError = None,
) -> pd.DataFrame:
    """Return a DataFrame of the next designs, with predictions and empty outputs to fill in, as `sbo suggest` does.

    Parameters
    ----------
    study : a study file or its folder
    table : a file, a DataFrame or a list of them
        The runs so far. Rows with empty outputs are pending. By default, the runs in the study's store.
    count : the number of designs
    failed_values : as for `fit_table`
    aim, max_error
        As for `run_study`. `attrs["model_error"]` holds the estimate. Once that is within `max_error`, no design is
        returned.
    """
    frame, notes = plan_next(load_setup(study, aim=Aim(aim, max_error)), table, count, failed_values)
    warn(notes)
    return frame


def plan_next(
    setup: Setup, tables: Tables, count: int, failed_values: Sequence[float] | None
) -> tuple[pd.DataFrame, list[str]]:
    check_count(count, MAX_SUGGESTIONS)
    description, space, accuracy = setup.description, setup.space, setup.task.accuracy
    if failed_values is not None:
        description = replace(description, failed_values=declared(failed_values))
    if not (description.n_obj or accuracy):
        raise ValueError(
            f"{setup.path} has no [objectives], so no design is better than another; add one, or choose runs for a "
            "model, with --aim model"
        )
    none = isinstance(tables, list | tuple) and not tables
    if none and setup.store.exists():
        study = study_of(replace(setup, description=description))
        runs, notes = study.runs, list(study.notes)
    else:
        description = accuracy.in_table(description) if accuracy else description
        runs, notes = (Runs.of(description), []) if none else read_runs(tables, description)
    error = accuracy and model_error(setup.task, runs)
    count = 0 if error and error["met"] else count
    new = guided_proposal(setup.task, runs, count)
    runs = Study(runs).as_shown().runs
    blank = runs.description.space.to_frame(new)
    blank = blank.reindex(columns=[*space.names, *runs.description.tabulated.output_names])
    frame = pd.concat([blank, _predictions(runs[runs.succeeded].canonical, new)], axis=1)
    frame.attrs["summary"] = _progress(setup.task, runs)
    if error:
        frame.attrs["model_error"] = error
        frame.attrs["summary"] += f". {error_sentence(error, runs.description)}"
    return frame, notes + shortfall(len(new), count)


def _predictions(runs: Runs, new: np.ndarray) -> pd.DataFrame:
    """95% intervals from the default model. With no more runs than variables, its guesses would mislead."""
    space, variables = runs.description.space, runs.description.derived_variables
    names = predictable(runs.description)
    values = np.full((3, len(new), len(names)), np.nan)
    if len(runs) > max(len(space.free), 2) and len(new):
        near = runs[np.argsort(squared_gaps(space, runs.X, new), kind="stable")[:PREDICTING_ROWS]]
        # As 0/1 columns, since a suggestion may have an option that no run has had.
        known, wanted = (model_inputs(space.variables, X, choices_as_text=False) for X in (near.X, new))
        whole = np.isfinite(near.outputs).all(axis=0)[[name not in variables for name in near.description.output_names]]
        model = fit_runs(near, list(compress(names, whole)), known)
        values[:, :, whole] = predictions(model, wanted)
    return prediction_columns(names, values)


def _progress(task: Task, runs: Runs) -> str:
    counts = f"{runs.succeeded.sum():,} done, {runs.failed.sum():,} failed, {runs.pending.sum():,} pending"
    if task.accuracy or not len(rows := best_rows(task, runs)):
        return counts
    if not runs.feasible[rows[0]]:
        return f"{counts}; no run meets the constraints yet"
    if runs.description.n_obj > 1:
        return f"{counts}; {len(rows):,} on the Pareto front"
    best = runs.recorded(rows[0])
    inactive = runs.description.space.inactive(best.design)
    shown = [f"{name} = {quantity(v)}" for name, v in (best.values | best.design).items() if name not in inactive]
    return f"{counts}; best so far: {', '.join(shown)}"
