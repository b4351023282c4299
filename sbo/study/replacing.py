"""No command writes over data that exists nowhere else."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

    from sbo.tables.table import Table

VERDICTS = ["status", "feasible", "best", "seconds", "reason"]
REMEDY = "choose another name, or replace it with --force"
OPENING_BYTES = 200


def check_plan_output(path: Path | None, variables: Sequence[str]) -> None:
    """Refuse to replace any table but a plan with nothing filled in."""

    def is_unfilled(old: "Table") -> bool:
        to_fill = old.frame.isna().all().any() or list(old.frame) == variables
        return bool(to_fill and len(old.frame)) and not _entered(old, variables)

    check_nothing_lost(path, variables, is_unfilled)


def check_prediction_output(path: Path | None, inputs: Sequence[str], new: "Table") -> None:
    """Refuse to replace any table but earlier predictions, whose columns beyond the inputs the `new` rows repeat."""

    def is_repeated(old: "Table") -> bool:
        kept = old.frame[_entered(old, inputs)].reset_index(drop=True)
        return "outside" in old.frame and _agrees(kept, new.frame.reset_index(drop=True))

    check_nothing_lost(path, inputs, is_repeated)


def check_own_output(path: Path, mark: bytes, kind: str) -> None:
    """Refuse to replace a file that does not open with the mark of its kind."""
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if mark not in file.read(OPENING_BYTES):
                raise ValueError(f"cannot write {path}: it exists, and is no {kind}; {REMEDY}")


def check_nothing_lost(path: Path | None, names: Sequence[str], is_spare: Callable[["Table"], bool]) -> None:
    if path and path.is_file() and not can_go(path, names, is_spare):
        raise ValueError(f"cannot write {path}: it holds data that would be lost; {REMEDY}")


def can_go(path: Path, names: Sequence[str], is_spare: Callable[["Table"], bool]) -> bool:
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


def is_within(old: "Table", results: "pd.DataFrame") -> bool:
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
        if differs.any() and (texts(column[differs]) != texts(other[differs])).any():
            return False
    return True
