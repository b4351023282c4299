"""A study's evaluations as a table, under the user's names, signs and units."""

from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from sbo.core.files import PathLike
from sbo.core.study import Study
from sbo.evaluation.store import StoreError, read_store
from sbo.study.places import results_of, store_of
from sbo.study.present import noted, read_study
from sbo.study.replacing import can_go, check_nothing_lost, is_within

if TYPE_CHECKING:
    import pandas as pd


def read_results(path: str | Path) -> "pd.DataFrame":
    """Return a row for each evaluation of a study, which may be running. `attrs["units"]` holds the units.

    `path` is a study file, its folder or its store.
    """
    return _frame(noted(read_study(path)))


def write_results(study: Study, path: Path, inputs: list[Path], force: bool = False) -> None:
    """Unless forced, replace only an earlier table of this study."""
    from sbo.tables.writer import check_table_output, write_table

    frame = _labelled(study)
    check_table_output(path, inputs)
    if not force:
        check_nothing_lost(path, list(frame.columns), lambda old: is_within(old, frame))
    write_table(frame, path)


def keep_results(study_path: PathLike, stored: Study | None = None) -> Path | None:
    """Move the results file to a free name if it holds anything that the store lacks. Return that name."""
    path = results_of(study_path)
    if not path.is_file():
        return None
    try:
        frame = _labelled((stored or read_store(store_of(study_path), arrays=False)).as_shown())
        if can_go(path, list(frame.columns), lambda old: is_within(old, frame)):
            return None
    except StoreError:
        if can_go(path, [], lambda old: old.frame.empty):
            return None
    names = (path.with_stem(f"{path.stem}-{number}") for number in count(1))
    return path.rename(next(name for name in names if not name.exists()))


def _labelled(study: Study) -> "pd.DataFrame":
    frame = _frame(study)
    labels = {name: f"{name} [{unit}]" for name, unit in frame.attrs["units"].items()}
    return frame.rename(columns=labels).reset_index()


def _frame(study: Study) -> "pd.DataFrame":
    frame = study.to_frame()
    frame.attrs["units"] = dict(study.description.all_units)
    return frame
