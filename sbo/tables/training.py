"""Which columns and rows of a table a model is fitted to."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np
import pandas as pd

from sbo.core.description import Description, Output
from sbo.core.runs import Runs
from sbo.core.space import MOST_CATEGORIES, Space
from sbo.core.variable import Variable
from sbo.tables.cells import is_number
from sbo.tables.columns import few, loose, matching_columns, numbers, texts
from sbo.tables.fidelities import coarse_levels, fidelity_label
from sbo.tables.gradients import Slope, attach_gradients, listed, named_as_slopes, templated
from sbo.tables.runs import FLAGS, STATUS, input_numbers, read_designs, runs_in
from sbo.tables.table import Table

Names = str | Sequence[str] | None

# Names, as `loose` spells them: those that number the runs, those that may, and what tools add to a table.
SERIAL = re.compile(r"(?:eval|run|design|sample|trial|job|sim|point|row|)id|variation|eval(?:uation)?")
COUNTER = re.compile(
    r"<?(?:eval|run|case|design(?:point)?|sample|trial|row|std|exp(?:eriment)?|test|iter(?:ation)?|job|point|scenario|)"
    r"(?:id|no|nr|num|number|index|order|#|)>?|column1|dp|unnamed:0|name|\*"
)
BOOKKEEPING = re.compile(
    rf"{STATUS.pattern}|{'|'.join(FLAGS)}|reason|notes?|comments?|remarks?|feasible|best|seconds|outside|predicted.+"
    r"|pareto|centerpt|pttype"
)
RESULT = re.compile(r"stress|mises|deflection|displacement|drag|efficiency|safety|residual|objective|^c[dl]$")
# A column is taken for a result when those before it leave less than this share of its variance unexplained.
UNEXPLAINED = 0.03
SAMPLE_ROWS = 1000
LEAST_ROWS = 4


class Extras(NamedTuple):
    """How the user names the columns of gradients and of the fidelity, and the true one; None to go by their names."""

    gradients: Names = None
    fidelity: str | None = None
    true_fidelity: str | None = None


def training_runs(
    table: Table,
    outputs: Names,
    inputs: Names = None,
    categorical: Names = None,
    failed_values: tuple[float, ...] | None = None,
    study: Description | None = None,
    extras: Extras | None = None,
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
        table.declared = study.space, _rest_inactive(table, study)
        failed_values = study.failed_values if failed_values is None else failed_values
    if not outputs:
        raise ValueError(f"name the columns to predict (--outputs); {table.source} has {few(table.frame.columns)}")
    extras = extras or Extras()
    output_labels, input_labels, slopes, fidelity = _roles(table, outputs, inputs, extras)
    levels = None if fidelity is None else coarse_levels(table, fidelity, extras.true_fidelity, study)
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
    attach_gradients(table, runs, slopes, labels[1], labels[0])
    table.left_out += int((~runs.succeeded).sum())
    if levels is not None:
        runs.log["fidelity"] = levels[table.frame.index].to_numpy()
        runs = runs.redescribed(description, runs.X)
    if not runs.succeeded.any():
        row = "row" if levels is None else "row of the true fidelity"
        raise ValueError(
            "\n".join([f"{table.source}: no {row} has a result for all of {few(output_labels)}", *table.report])
        )
    return runs


def _roles(
    table: Table, outputs: str | Sequence[str], inputs: Names, extras: Extras
) -> tuple[dict[str, str], dict[str, str], dict[str, list[Slope]], str | None]:
    """The outputs, the inputs, the derivatives and the fidelity. Only its full name makes one of those an input."""
    entries = [extras.gradients] if isinstance(extras.gradients, str) else list(extras.gradients or ())
    templates = [entry for entry in entries if "{input}" in entry]
    given = _select(table, [entry for entry in entries if entry not in (*templates, "none")])
    named = {
        *_select(table, outputs, table.frame.columns).values(),
        *_select(table, inputs or (), table.frame.columns).values(),
    }
    slopes = {label: ways for label, ways in named_as_slopes(table.frame.columns).items() if label not in named}
    fidelity = fidelity_label(table, extras.fidelity, named)
    if fidelity is None and extras.true_fidelity is not None:
        raise ValueError(f"{table.source} has no column of the fidelity; name it (--fidelity) among {few(table.frame)}")
    aside = {*slopes, *given.values(), fidelity}
    for template in templates:
        slopes |= templated(table, template, list(_select(table, outputs, aside).values()))
    output_labels = _select(table, outputs, aside := aside | set(slopes))
    if inputs:
        input_labels = _select(table, inputs, aside)
    else:
        # A column that has slopes like those of an output is a result too.
        results = {slope.output for ways in slopes.values() for slope in ways}
        sloped = given or results & set(output_labels.values())
        input_labels = _other_columns(table, output_labels, aside | results if sloped else {fidelity})
    if inputs and outputs in ("*", ["*"]):
        # No other pattern selects a curve whose columns are named by numbers alone.
        output_labels = {name: label for name, label in output_labels.items() if label not in input_labels.values()}
    if not (output_labels and input_labels):
        raise ValueError(f"{table.source}: a pattern matches only gradients or the fidelity; give those by full name")
    taken = {*output_labels.values(), *given.values()}
    if both := [name for name, label in input_labels.items() if label in taken]:
        raise ValueError(f"{both[0]!r} cannot be both an input and an output")
    if given:
        numeric = [label for label in input_labels.values() if np.isfinite(numbers(table.frame[label])).any()]
        slopes = listed(list(given.values()), list(output_labels.values()), numeric)
    return output_labels, input_labels, {} if "none" in entries else slopes, fidelity


def _rest_inactive(table: Table, study: Description) -> np.ndarray:
    """Give each inactive variable its one value, so that the model learns nothing from what stood there. Return X."""
    if not (space := study.space).conditions:
        return np.empty((0, len(space.variables)))
    X, labels = read_designs(table, space, study.units)
    table.frame = table.frame.copy()
    for variable, label, active, value in zip(space.variables, labels, space.active(X).T, space.resting, strict=True):
        if label is not None and not active.all():
            table.frame[label] = table.frame[label].astype(object).where(active, variable.decode(value)).infer_objects()
    return X


def wanted_columns(outputs: Names, inputs: Names, study: Description | None) -> list[str]:
    """The names that `training_runs` will look for."""
    entries = [entry for names in (outputs, inputs) for entry in ([names] if isinstance(names, str) else names or [])]
    named = [name.strip() for entry in entries for name in {entry, *entry.split(",")}]
    return [*named, *study.space.names, *study.output_names] if study else named


def _variable(name: str, column: pd.Series) -> tuple[Variable, np.ndarray]:
    if column.dtype.kind == "f":
        return Variable(name, "real", column.min(), column.max()), column.to_numpy()
    codes, options = pd.factorize(column, sort=True)
    return Variable(name, "choice", options=tuple(options)), codes.astype(float)


def _select(table: Table, names: str | Sequence[str], aside: Collection[str | None] = ()) -> dict[str, str]:
    """Map the model's names to the table's labels. An entry may be a name, a pattern, or a list with commas.

    A pattern passes over the labels that are set `aside`.
    """
    columns, matching = table.frame.columns.tolist(), table.spellings.matching
    selected: dict[str, str] = {}
    for entry in [names] if isinstance(names, str) else names:
        for name in [entry] if matching(entry) else [part.strip() for part in entry.split(",")]:
            pattern = name.replace("[", "[[]").lower()
            found = [] if matching(name) else [c for c in columns if fnmatchcase(c.lower(), pattern)]
            selected |= {label: label for label in found if label not in aside} if found else {name: table.column(name)}
    return selected


def _other_columns(table: Table, outputs: dict[str, str], aside: Collection[str | None]) -> dict[str, str]:
    """The columns that are neither outputs nor labels. Where one may be a result or a counter, the user must choose."""
    frame, labels = table.frame, list(table.frame.columns)
    # Counters start afresh in each of several stacked tables.
    parts = np.array([str(row).rpartition(":")[0] for row in frame.index])
    taken, places = set(outputs.values()), {label: place for place, label in enumerate(labels)}
    rest = [label for label in labels if label not in taken and label not in aside]
    inputs = [label for label in rest if not _is_label(label, frame[label], parts)]
    if not inputs:
        raise ValueError(
            f"{table.source}: none of the columns {few(rest)} looks like an input; name them (--inputs, -x)"
        )
    first = min(places[label] for label in taken)
    before = [label for label in inputs if places[label] < first]
    varying = [label for label in (before or inputs[::-1]) if frame[label].nunique() > 1]
    counters = [label for label in varying if _counts(label, numbers(frame[label]), parts)]
    doubt = ""
    if 0 < len(before) < len(inputs):
        doubt = (
            f"{few(before)} stand before the outputs and {few(inputs[len(before) :])} after; some may be results too"
        )
    elif len(varying) > 1 and counters:
        doubt = f"{counters[0]!r} looks like a counter, not an input"
    elif len(varying) > 1 and (result := _result_among(frame[varying], frame[labels[first]])):
        doubt = f"{result!r} looks like another result, not an input"
    if doubt:
        raise ValueError(f"{table.source}: {doubt}; name the inputs (--inputs, -x) among {few(inputs)}")
    chosen = set(inputs)
    if ignored := [label for label in rest if label not in chosen and not label.startswith("predicted_")]:
        table.notes.append(f"not taken as inputs, being labels, counters or empty: {', '.join(ignored)}")
    return {label: label for label in inputs}


def _result_among(columns: pd.DataFrame, output: pd.Series) -> str | None:
    """A column that decides the output alone; or the last, if it is named as a result or follows from the others."""
    stems = [loose(label).rstrip("0123456789") for label in (*columns, output.name)]
    step = 1 + len(columns) // SAMPLE_ROWS
    values = np.column_stack([numbers(column[::step]) for _, column in (*columns.items(), (None, output))])
    whole = np.isfinite(values[:, np.isfinite(values).any(axis=0)]).all(axis=1)
    X, last, y = values[whole, :-2], values[whole, -2], values[whole, -1]
    # In a short table, one of several true inputs may well put the output in order.
    for index in range(1, X.shape[1]) if len(y) > 3 * LEAST_ROWS else ():
        if _decides(X[:, index], y):
            return str(columns.columns[index])
    X, levels = X[:, np.isfinite(X).all(axis=0)], len(set(last[np.isfinite(last)]))
    # A chosen input often has a few levels, each used many times.
    named = (RESULT.search(stems[-2]) and 2 * levels > len(y)) or stems[-2] == stems[-1] != stems[0]
    follows = levels >= 2 * LEAST_ROWS and (
        _follows(X, last) or ((last > 0).all() and _follows(np.log(X[:, (X > 0).all(axis=0)]), np.log(last)))
    )
    return str(columns.columns[-1]) if named or follows or _decides(last, y) else None


def _decides(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether y, in the order of x, turns far less often than the two times in three that chance gives."""
    signs = np.sign(np.diff(y[np.argsort(x, kind="stable")]))
    signs = signs[signs != 0]
    distinct = len(set(x[np.isfinite(x)])) >= max(LEAST_ROWS, 0.8 * len(x))
    return bool(distinct and len(signs) >= LEAST_ROWS - 1 and np.count_nonzero(np.diff(signs)) <= len(signs) // 7)


def _follows(X: np.ndarray, y: np.ndarray) -> bool:
    """Whether a quadratic in X explains y; a plane, if the rows are too few for that."""
    terms = np.column_stack([np.ones(len(y)), (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1e-300)])
    if terms.shape[1] * (terms.shape[1] + 1) <= len(y):
        first, second = np.triu_indices(terms.shape[1])
        terms = terms[:, first] * terms[:, second]
    weights, _, rank, _ = np.linalg.lstsq(terms, y, rcond=None)
    spare = len(y) - rank
    return bool(spare > 4 and np.square(y - terms @ weights).sum() < UNEXPLAINED * spare * y.var())


def _is_label(label: str, column: pd.Series, parts: np.ndarray) -> bool:
    values = numbers(column)
    if BOOKKEEPING.fullmatch(loose(label)) or column.isna().all():
        return True
    if np.isnan(values).all() and column.dtype.kind != "c":
        return column.nunique() == 1 or column.nunique() > max(3, len(column) / 2)
    values, parts = values[np.isfinite(values)], parts[np.isfinite(values)]
    whole = (values == values.round()).all()
    # Designs may be numbered by generation, as 0.1, 0.2, …, 1.1.
    named = COUNTER.fullmatch(loose(label)) and (whole or loose(label) == "design")
    unique = named and len(set(zip(parts, values, strict=True))) == len(values)
    # A nameless first column is a counter only if it counts up by one.
    counts = label != "column_1" or (np.diff(values)[parts[1:] == parts[:-1]] == 1).all()
    return bool((whole and SERIAL.fullmatch(loose(label))) or (unique and counts))


def _counts(label: str, values: np.ndarray, parts: np.ndarray) -> bool:
    """Whether whole numbers mostly go up by one. Under a counter's name they may start afresh, as in pasted tables."""
    steps = np.diff(values)[parts[1:] == parts[:-1]]
    rising = (steps > 0).all() or (COUNTER.fullmatch(loose(label)) and label != "column_1")
    return bool(len(steps) >= LEAST_ROWS - 1 and rising and (steps == 1).mean() > 0.7 and values[0] % 1 == 0)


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
