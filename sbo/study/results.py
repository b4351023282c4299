"""A study's evaluations as a table, under the user's names, signs and units."""

from pathlib import Path
from typing import TYPE_CHECKING

from sbo.core.study import Study
from sbo.evaluation.store import read_store
from sbo.study.places import store_of, study_file

if TYPE_CHECKING:
    import pandas as pd


def read_results(path: str | Path) -> "pd.DataFrame":
    """Return a row for each evaluation of a study, which may be running. `attrs["units"]` holds the units.

    `path` is a study file, its folder or its store.
    """
    return _frame(read_study(path))


def read_study(path: str | Path) -> Study:
    store = store_of(path)
    if not store.exists():
        if not study_file(path).exists():
            raise ValueError(f"{study_file(path)}: no such study file or store; `sbo init NAME` starts a study")
        raise ValueError(f"{study_file(path)} has not been run yet: there is no {store}")
    return read_store(store)


def write_results(study: Study, path: Path, inputs: list[Path]) -> None:
    from sbo.tables import write_table

    frame = _frame(study)
    labels = {name: f"{name} [{unit}]" for name, unit in frame.attrs["units"].items()}
    write_table(frame.rename(columns=labels).reset_index(), path, inputs)


def _frame(study: Study) -> "pd.DataFrame":
    frame = study.to_frame()
    frame.attrs["units"] = dict(study.description.all_units)
    return frame
