"""The column of a table that says at which fidelity each row was run."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from sbo.core.description import Description
from sbo.core.fidelities import FIDELITY
from sbo.core.levels import MOST_LEVELS, are_numbers, true_level
from sbo.core.wording import blame
from sbo.tables.columns import few, loose, texts
from sbo.tables.runs import finish_coarse, option_indices
from sbo.tables.table import Table

REMEDY = "--true-fidelity"


def fidelity_label(table: Table, named: str | None, taken: Collection[str]) -> str | None:
    """The column that is named, or else one that is called so and has few levels. `taken` are inputs and outputs."""
    if named is not None:
        label = None if named == "none" else table.column(named)
        if label in taken:
            raise ValueError(f"{label!r} cannot be both the fidelity and an input or an output")
        return label
    # A study that has a variable of that name writes its own column as `fidelity_`.
    for label in (label for label in table.frame.columns[::-1] if loose(label) == FIDELITY and label not in taken):
        count = table.frame[label].nunique()
        if 0 < count <= MOST_LEVELS and (table.frame[label].dtype.kind != "f" or count < len(table.frame)):
            return label
    return None


def coarse_levels(table: Table, label: str, named: str | None, study: Description | None) -> pd.Series:
    """By the place of each row, its fidelity, or the empty text for the true one. Rows without one are left out."""
    cells = texts(table.frame[label])
    table.leave_out(table.frame.index[cells == ""], f"its {label} is empty")
    table.frame, cells = table.frame[cells != ""], cells[cells != ""]
    if "status" in table.frame and (table.frame["status"] == "coarse").any():
        named = named or next(iter(cells[table.frame["status"] == "done"]), None)
        finish_coarse(table, np.ones(len(cells), bool))
    levels, counts = np.unique(cells.astype(str), return_counts=True)
    if named is None and study and study.fidelities and loose(study.true_name) in map(loose, levels):
        named = study.true_name
    # A cell size falls as the fidelity rises, and a count of cells grows. But the dear runs are the few.
    measure = named is None and loose(label) != FIDELITY and are_numbers(levels.tolist())
    if measure and (counts <= counts[levels.astype(float).argmax()]).sum() > 1:
        raise ValueError(f"{table.source}: which {label!r} is the true one, of {few(levels.tolist())}? Use {REMEDY}")
    with blame(f"{table.source}, column {label!r}"):
        true = true_level(levels.tolist(), named and _spelt(named, levels), REMEDY)
    if len(levels) > 1:
        coarse = ", ".join(level for level in levels if level != true)
        table.notes.append(f"the model is of {label} {true}; the rows of {coarse} are taken as coarse")
    return pd.Series(np.where(cells == true, "", cells), table.frame.index)


def _spelt(named: str, levels: np.ndarray) -> str:
    """As the table has it: 1 for 1.0, and Fine for fine."""
    (index,) = option_indices(pd.Series([named]), levels.tolist())
    return named if np.isnan(index) else str(levels[int(index)])
