"""The column of a table that says at which fidelity each row was run."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from sbo.core.description import Description
from sbo.core.fidelities import FIDELITY
from sbo.core.levels import MOST_LEVELS, are_numbers, true_level
from sbo.core.wording import blame
from sbo.tables.columns import loose, texts
from sbo.tables.runs import STATUS, option_indices
from sbo.tables.table import Table

REMEDY = "--true-fidelity"


def fidelity_label(table: Table, named: str | None, taken: Collection[str]) -> str | None:
    """The column that is named, or else one that is called so and holds a few levels. `taken` are inputs and outputs."""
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
    table.frame, cells = table.frame[cells != ""].copy(), cells[cells != ""]
    # The results of a study say of each coarse run that it is one.
    for status in (status for status in table.frame.columns if STATUS.fullmatch(loose(status))):
        if (marked := texts(table.frame[status]) == "coarse").any():
            named = named or next(iter(cells[texts(table.frame[status]) == "done"]), None)
            table.frame[status] = table.frame[status].astype(object).mask(marked, "done")
    levels, counts = np.unique(cells.astype(str), return_counts=True)
    if named is None and study and study.fidelities:
        named = study.true_name
    if named is None and loose(label) != FIDELITY and are_numbers(levels) and len(levels) > 1:
        # A cell size falls as the fidelity rises, and a count of cells grows. The dear runs are the few.
        if (counts <= counts[levels.astype(float).argmax()]).sum() > 1:
            raise ValueError(f"{table.source}: which {label!r} is the true one, of {levels.tolist()}? Use {REMEDY}")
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
