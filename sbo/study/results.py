"""A study's evaluations as a table, and the rule that no command writes over results that exist nowhere else."""

from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sbo.core.files import PathLike
from sbo.core.study import Study
from sbo.evaluation.store import StoreError, read_store
from sbo.study.places import results_of, store_of, study_file

if TYPE_CHECKING:
    import pandas as pd

    from sbo.tables.table import Table

VERDICTS = ["status", "feasible", "best", "seconds", "reason"]
REMEDY = "choose another name, or replace it with --force"
OPENING_BYTES = 200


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


def write_results(study: Study, path: Path, inputs: list[Path], force: bool = False) -> None:
    """Unless forced, replace only an earlier table of this study."""
    from sbo.tables.writer import check_table_output, write_table

    frame = _labelled(study)
    check_table_output(path, inputs)
    if not force:
        _check_nothing_lost(path, list(frame.columns), lambda old: _is_within(old, frame))
    write_table(frame, path)


def keep_results(study_path: PathLike) -> Path | None:
    """Move the results file to a free name if it holds anything that the store lacks. Return that name."""
    path = results_of(study_path)
    if not path.is_file():
        return None
    try:
        frame = _labelled(read_store(store_of(study_path)))
        if _is_spare(path, list(frame.columns), lambda old: _is_within(old, frame)):
            return None
    except StoreError:
        if _is_spare(path, [], lambda old: old.frame.empty):
            return None
    names = (path.with_stem(f"{path.stem}-{number}") for number in count(1))
    return path.rename(next(name for name in names if not name.exists()))


def check_plan_output(path: Path | None, variables: Sequence[str]) -> None:
    """Refuse to replace any table but a plan with nothing filled in."""

    def is_unfilled(old: "Table") -> bool:
        to_fill = old.frame.isna().all().any() or list(old.frame) == variables
        return bool(to_fill and len(old.frame)) and not _entered(old, variables)

    _check_nothing_lost(path, variables, is_unfilled)


def check_prediction_output(path: Path | None, inputs: Sequence[str], new: "Table") -> None:
    """Refuse to replace any table but earlier predictions, whose columns beyond the inputs the `new` rows repeat."""

    def is_repeated(old: "Table") -> bool:
        kept = old.frame[_entered(old, inputs)].reset_index(drop=True)
        return "outside" in old.frame and _agrees(kept, new.frame.reset_index(drop=True))

    _check_nothing_lost(path, inputs, is_repeated)


def check_own_output(path: Path, mark: bytes, kind: str) -> None:
    """Refuse to replace a file that does not open with the mark of its kind."""
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if mark not in file.read(OPENING_BYTES):
                raise ValueError(f"cannot write {path}: it exists, and is no {kind}; {REMEDY}")


def _check_nothing_lost(path: Path | None, names: Sequence[str], is_spare: Callable[["Table"], bool]) -> None:
    if path and path.is_file() and not _is_spare(path, names, is_spare):
        raise ValueError(f"cannot write {path}: it holds data that would be lost; {REMEDY}")


def _is_spare(path: Path, names: Sequence[str], is_spare: Callable[["Table"], bool]) -> bool:
    """A file that sbo wrote has its names on the first line, and gives the reader nothing to remark on."""
    from sbo.tables.reader import load_table

    try:
        old = load_table(path, wanted=names)
    except ValueError:
        return not path.stat().st_size
    return not old.notes and not (old.frame.index[:1] > 2).any() and is_spare(old)


def _entered(old: "Table", inputs: Sequence[str]) -> list[str]:
    """The columns that hold something other than designs and predictions."""
    from sbo.tables.columns import matching_columns

    known = {"outside", *(label for name in inputs for label in matching_columns(old.frame.columns, name))}
    filled = old.frame.columns[old.frame.notna().any()]
    return [label for label in filled if label not in known and not label.startswith("predicted_")]


def _is_within(old: "Table", results: "pd.DataFrame") -> bool:
    """Whether the results hold each finished run of an earlier table. Verdicts such as `best` change as runs come."""
    key, frame = results.columns[0], old.frame
    if key not in frame or "status" not in frame:
        return False
    kept = frame[frame["status"].ne("pending")].set_index(key)
    return _agrees(kept.drop(columns=VERDICTS, errors="ignore"), results.set_index(key))


def _agrees(old: "pd.DataFrame", new: "pd.DataFrame") -> bool:
    """Whether every filled cell is in `new` too, under the same row and name, whatever the name's unit."""
    from sbo.tables.columns import UNIT_IN_NAME, numbers, texts

    new = new.reindex(old.index)
    bare = {UNIT_IN_NAME.sub("", label).strip(): column for label, column in new.items()}
    for label, column in old.dropna(axis=1, how="all").items():
        other = new.get(label, bare.get(UNIT_IN_NAME.sub("", label).strip()))
        if other is None:
            return False
        # A spreadsheet keeps 15 digits.
        differs = column.notna().to_numpy() & ~np.isclose(numbers(column), numbers(other), rtol=1e-14, atol=0)
        if (texts(column[differs]) != texts(other[differs])).any():
            return False
    return True


def _labelled(study: Study) -> "pd.DataFrame":
    frame = _frame(study)
    labels = {name: f"{name} [{unit}]" for name, unit in frame.attrs["units"].items()}
    return frame.rename(columns=labels).reset_index()


def _frame(study: Study) -> "pd.DataFrame":
    frame = study.to_frame()
    frame.attrs["units"] = dict(study.description.all_units)
    return frame
