"""Which columns and rows of a table a model is fitted to."""

import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from sbo.core.description import Description, Output
from sbo.core.runs import Runs
from sbo.core.space import MOST_CATEGORIES, Space, Variable
from sbo.tables.cells import is_number
from sbo.tables.columns import loose, matching_columns, numbers, texts
from sbo.tables.runs import input_numbers, runs_in
from sbo.tables.table import Table

Names = str | Sequence[str] | None

COUNTER = re.compile(
    r"<?(?:eval|run|case|design|sample|trial|row|std|exp(?:eriment)?|test|)(?:id|no|nr|number|index|order|#|)>?"
    r"|column1|dp|name|\*"
)
# Common remarks, and the columns that sbo and other planning tools add to a table.
BOOKKEEPING = re.compile(
    r"status|state|failed|reason|notes?|comments?|remarks?|feasible|best|seconds|outside|predicted.+"
    r"|pareto|centerpt|pttype"
)
# A column is taken for a result when those before it leave less than this share of its variance unexplained.
UNEXPLAINED = 0.03
SAMPLE_ROWS = 1000


def training_runs(
    table: Table,
    outputs: Names,
    inputs: Names = None,
    categorical: Names = None,
    failed_values: tuple[float, ...] | None = None,
    study: Description | None = None,
) -> Runs:
    """Select the columns by name, and the rows that have every input. The description is what those rows show."""
    if table.frame.empty:
        raise ValueError(f"{table.source} has names but no rows")
    units = dict(study.all_units) if study else {}
    if study:
        variables = [study.space.variables[column] for column in study.space.free]
        outputs, inputs = outputs or study.output_names, inputs or [v.name for v in variables]
        choices = [v.name for v in variables if not v.is_numeric and matching_columns(table.frame.columns, v.name)]
        categorical = categorical or choices
    if not outputs:
        raise ValueError(f"name the columns to predict (--outputs); {table.source} has {list(table.frame.columns)}")
    output_labels = _select(table, outputs)
    input_labels = _select(table, inputs) if inputs else _other_columns(table, output_labels)
    if both := [name for name, label in input_labels.items() if label in output_labels.values()]:
        raise ValueError(f"{both[0]!r} cannot be both an input and an output")
    for name, label in (input_labels | output_labels).items():
        expected = units.get(name, "")
        units[name] = table.units.get(table.column(label, expected), expected)
    as_text = _select(table, categorical or []).values()
    X = pd.DataFrame({name: _input(table, label, label in as_text) for name, label in input_labels.items()})
    whole = X.notna().all(axis=1).to_numpy()
    if not whole.any():
        raise ValueError(f"{table.source}: no row has every input; {X.count().idxmin()!r} is empty most often")
    table.leave_out(table.frame.index[~whole], "an input is empty or not finite")
    table.frame = table.frame[whole]
    columns, codes = zip(*(_variable(name, column) for name, column in X[whole].items()), strict=True)
    described = tuple(Output(name, unit=units[name]) for name in output_labels)
    units = {name: units[name] for name in input_labels if units[name]}
    description = Description(Space(columns), described, units=units, failed_values=failed_values)
    labels = list(input_labels.values()), list(output_labels.values())
    runs = runs_in(table, description, np.column_stack(codes), *labels, "left out as")
    if not runs.succeeded.any():
        raise ValueError(
            "\n".join([f"{table.source}: no row has a result for all of {list(output_labels)}", *table.report])
        )
    table.left_out += int((~runs.succeeded).sum())
    return runs


def _variable(name: str, column: pd.Series) -> tuple[Variable, np.ndarray]:
    if column.dtype.kind == "f":
        return Variable(name, "real", column.min(), column.max()), column.to_numpy()
    codes, options = pd.factorize(column, sort=True)
    return Variable(name, "choice", options=tuple(options)), codes.astype(float)


def _select(table: Table, names: str | Sequence[str]) -> dict[str, str]:
    """Map the model's names to the table's labels. An entry may be a name, a pattern, or a list with commas."""
    columns = table.frame.columns
    selected: dict[str, str] = {}
    for entry in [names] if isinstance(names, str) else names:
        for name in [entry] if matching_columns(columns, entry) else [part.strip() for part in entry.split(",")]:
            pattern = name.replace("[", "[[]").lower()
            found = [] if matching_columns(columns, name) else [c for c in columns if fnmatchcase(c.lower(), pattern)]
            selected |= {label: label for label in found} or {name: table.column(name)}
    return selected


def _other_columns(table: Table, outputs: dict[str, str]) -> dict[str, str]:
    """The columns that are neither outputs nor labels, provided that they all stand on one side of the outputs."""
    labels = list(table.frame.columns)
    rest = [label for label in labels if label not in outputs.values()]
    inputs = [label for label in rest if not _is_label(label, table.frame[label])]
    if not inputs:
        raise ValueError(f"{table.source}: none of the columns {rest} looks like an input; name them (--inputs)")
    first = min(labels.index(label) for label in outputs.values())
    before = [label for label in inputs if labels.index(label) < first]
    if 0 < len(before) < len(inputs):
        raise ValueError(
            f"{table.source}: {before} stand before the outputs and {inputs[len(before) :]} after; "
            "some may be results too, so name the inputs (--inputs)"
        )
    if len(before) > 1 and _is_result(table.frame[before], labels[first]):
        raise ValueError(
            f"{table.source}: {before[-1]!r} looks like another result, not an input; "
            f"name the inputs (--inputs) among {before}, or add it to the outputs"
        )
    if ignored := [label for label in rest if label not in inputs and not label.startswith("predicted_")]:
        table.notes.append(f"not taken as inputs, being labels, counters or empty: {', '.join(ignored)}")
    return {label: label for label in inputs}


def _is_result(columns: pd.DataFrame, output: str) -> bool:
    """Whether the last column is numbered as the output is, or follows from the others, as no chosen input does."""
    stems = [label.rstrip("0123456789") for label in columns]
    if stems[-1] == output.rstrip("0123456789") != stems[0]:
        return True
    sample = columns.iloc[:: 1 + len(columns) // SAMPLE_ROWS]
    values = np.column_stack([numbers(column) for _, column in sample.items()])
    X, y = values[:, :-1], values[:, -1]
    X = X[:, np.isfinite(X).any(axis=0)]
    whole = np.isfinite(X).all(axis=1) & np.isfinite(y)
    X, y = X[whole], y[whole]
    if len(set(y)) < 8:
        return False
    return _follows(X, y) or bool((y > 0).all() and _follows(np.log(X[:, (X > 0).all(axis=0)]), np.log(y)))


def _follows(X: np.ndarray, y: np.ndarray) -> bool:
    """Whether a quadratic in X explains y; a plane, if the rows are too few for that."""
    terms = np.column_stack([np.ones(len(y)), (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1e-300)])
    if terms.shape[1] * (terms.shape[1] + 1) <= len(y):
        first, second = np.triu_indices(terms.shape[1])
        terms = terms[:, first] * terms[:, second]
    weights, _, rank, _ = np.linalg.lstsq(terms, y, rcond=None)
    spare = len(y) - rank
    return bool(spare > 4 and np.square(y - terms @ weights).sum() < UNEXPLAINED * spare * y.var())


def _is_label(label: str, column: pd.Series) -> bool:
    values = numbers(column)
    if BOOKKEEPING.fullmatch(loose(label)) or column.isna().all():
        return True
    if np.isnan(values).all() and column.dtype.kind != "c":
        return column.nunique() == 1 or column.nunique() > max(3, len(column) / 2)
    values = values[np.isfinite(values)]
    # Designs may be numbered by generation, as 0.1, 0.2, …, 1.1.
    if loose(label) == "design" and 2 * len(set(values)) > len(values):
        return True
    counts = (values == values.round()).all() and len(set(values)) == len(values)
    # A nameless first column is a counter only if it counts up by one.
    return bool(counts and COUNTER.fullmatch(loose(label)) and (label != "column_1" or (np.diff(values) == 1).all()))


def _input(table: Table, label: str, categorical: bool) -> pd.Series:
    column = table.frame[label]
    if not (categorical or isinstance(column.dtype, pd.CategoricalDtype)):
        if column.dtype.kind == "c" or column.isna().all() or np.isfinite(numbers(column)).any():
            return pd.Series(input_numbers(table, label, "; if the column holds labels, use --categorical"))
        if (quantities := np.array([is_number(cell) for cell in texts(column)])).mean() > 0.5:
            raise table.bad_cells(label, quantities, "has a unit that differs from row to row; use one unit")
    cells = texts(column)
    # Steel, steel and "steel." are one material, but m and M may well be two things.
    spellings: dict[str, str] = {}
    counts = Counter(cells[cells != ""])
    usual = {
        cell: spellings.setdefault(loose(cell) if len(cell) > 2 else cell, cell) for cell, _ in counts.most_common()
    }
    if respelt := [f"{cell!r} as {same!r}" for cell, same in usual.items() if cell != same]:
        table.notes.append(f"in column {label!r}, read {', '.join(respelt[:5])}")
    if len(spellings) > MOST_CATEGORIES:
        raise ValueError(f"{table.source}: {label!r} has {len(spellings):,} texts; an input may have {MOST_CATEGORIES}")
    return pd.Series([usual.get(cell) for cell in cells], dtype=object)
