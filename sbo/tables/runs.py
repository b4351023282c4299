"""The rows of a table as runs: designs with results, designs still pending, and failures."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sbo.core.description import Description
from sbo.core.failures import marked, suspects
from sbo.core.fidelities import FIDELITY, TRUE
from sbo.core.gradients import Gradient, slope_label
from sbo.core.runs import Runs
from sbo.core.space import Space
from sbo.core.variable import Variable
from sbo.tables.cells import FAILURE, GAP, NOT_A_NUMBER, is_word, to_number
from sbo.tables.columns import loose, matching_columns, numbers, texts
from sbo.tables.reader import Tables, load_tables
from sbo.tables.table import Table

TRUTHS = {"true": 1, "yes": 1, "y": 1, "on": 1, "x": 1, "1": 1, "false": 0, "no": 0, "n": 0, "off": 0, "0": 0}
MOST_NOTED = 5
# Names and words, as `loose` spells them.
STATUS = re.compile(r".*status|(?:trial|run|job)?state|outcome")
FLAGS = {"failed": 1, "success": 0, "succeeded": 0, "converged": 0}
FINISHED = re.compile(
    r"(?:\w+\.)?(?:ok(?:ay)?|done|complete(?:d|dsuccessfully)?|finished|succe(?:ss(?:ful)?|eded)|converged|solved"
    r"|pass(?:ed)?|good|valid|normal|calculated|evaluated|terminated|up-?to-?date|(?:in)?feasible|optimal)"
)
WAITING = re.compile(r"(?:\w+\.)?(?:pending|running|queued|waiting|interrupted|todo|new|staged|candidate|submitted)")
STOPPED = re.compile(
    r"prun|cancel|stop|abandon|skip|pause|suspend|preempt|partial|invalid|(?:in|un|not)(?:compl|finish)"
    r"|stale|forgotten|guiding|coarse"
)


def read_runs(source: Tables, description: Description) -> tuple[Runs, list[str]]:
    """Take a study's variables and outputs from a table by name, in the study's units. Return the remarks too."""
    tabulated = description.tabulated
    table = load_tables(source, wanted=[*description.space.names, *tabulated.output_names])
    X, inputs = read_designs(table, description.space, description.units)
    outputs = [table.column(output.name, output.unit) for output in tabulated.outputs]
    fidelities = _fidelities(table, description)
    X, table.frame = X[fidelities.notna().to_numpy()], table.frame[fidelities.notna().to_numpy()]
    runs = runs_in(table, tabulated, X, inputs, outputs, "taken as")
    runs.log["fidelity"] = fidelities[table.frame.index].to_numpy()
    runs.log["gradients"] = _gradients(table, tabulated)
    runs = runs.redescribed(description, X=runs.X)
    # A pending row would be run as a true one.
    unfinished = runs.coarse & runs.pending
    return runs[~unfinished] if unfinished.any() else runs, table.report


def _gradients(table: Table, description: Description) -> list[dict[str, Gradient]]:
    """Those of each row, from columns that are named as in a study's results."""
    variables, found = tuple(description.space.names), [dict[str, Gradient]() for _ in table.frame.index]
    for name in description.output_names:
        labels = {variable: label for variable in variables if (label := slope_label(name, variable)) in table.frame}
        slopes = np.array([numbers(table.frame[label]) for label in labels.values()]).T
        for own, row in zip(found, slopes, strict=False):
            if np.isfinite(row).any():
                own[name] = Gradient(tuple(labels), np.where(np.isfinite(row), row, np.nan))
    return found


def _fidelities(table: Table, description: Description) -> pd.Series:
    """That of each row, as runs hold it; NaN for a row that is left out, since the study has no such fidelity."""
    if not (description.fidelities and matching_columns(table.frame.columns, FIDELITY)):
        return pd.Series("", table.frame.index, object)
    known = {loose(name): name for name in description.fidelities}
    known |= dict.fromkeys(["", TRUE, loose(description.true_name)], "")
    found = pd.Series(
        map(known.get, map(loose, texts(table.frame[table.column(FIDELITY, "")]))), table.frame.index, object
    )
    table.leave_out(table.frame.index[found.isna()], f"its {FIDELITY} is none of the study's")
    finish_coarse(table, found.fillna("").astype(bool).to_numpy())
    return found


def finish_coarse(table: Table, rows: np.ndarray) -> None:
    """Judge these rows by their results. sbo's own tables give them a status that no reader takes for a result's."""
    if "status" in table.frame:
        finished = (table.frame["status"] == "coarse") & rows
        reasons = texts(table.frame["reason"]) if "reason" in table.frame else np.full(len(rows), "")
        verdicts = pd.Series(np.where(reasons == "", "done", "failed"), table.frame.index)
        table.frame = table.frame.assign(status=table.frame["status"].astype(object).mask(finished, verdicts))


def read_designs(table: Table, space: Space, units: Mapping[str, str]) -> tuple[np.ndarray, list[Any]]:
    """Return X and the label of each variable's column, and cut the table down to the rows that are whole designs."""
    labels = [_label(table, variable, units.get(variable.name, "")) for variable in space.variables]
    X = np.column_stack([_encoded(table, label, v) for label, v in zip(labels, space.variables, strict=True)])
    if space.conditions:
        # An inactive variable needs no value, nor even a column.
        X = np.where(np.isnan(X) & ~space.active(np.where(np.isnan(X), space.resting, X)), space.resting, X)
        for label, variable, column in zip(labels, space.variables, X.T, strict=True):
            if label is None and np.isnan(column).any():
                table.column(variable.name, "")  # raises, with the names that the table does have
    usable = np.isfinite(X).all(axis=1)
    table.leave_out(table.frame.index[~usable], "a variable is empty, or is none of its options")
    if len(X) and not usable.any():
        name = space.names[np.isfinite(X).sum(axis=0).argmin()]
        raise ValueError(f"{table.source}: no row is a whole design; check the values of {name!r} against the study")
    table.frame = table.frame[usable]
    return X[usable], labels


def runs_in(
    table: Table, description: Description, X: np.ndarray, inputs: Sequence[Any], outputs: Sequence[Any], verdict: str
) -> Runs:
    """The runs whose designs are X and whose outputs are under these labels. Each kind without results is noted."""
    others = table.frame.drop(columns=[label for label in (*inputs, *outputs) if label is not None])
    failed, waiting, unfinished = _statuses(table, others)
    table.frame, X, others, failed, waiting = (each[~unfinished] for each in (table.frame, X, others, failed, waiting))
    frame, required, Y = table.frame, description.required, np.empty((len(X), len(outputs)))
    for index, label in enumerate(outputs):
        Y[:, index], worded = _output(table, label)
        failed |= worded & required[index]
    table.note_rows(frame.index[failed], f"{verdict} failed", "a word, an error or NaN marks the run")
    witnesses = np.hstack([Y[:, ~required], others.select_dtypes("number", "complex").to_numpy(float, na_value=np.nan)])
    results = np.where((failed | waiting)[:, None], np.nan, Y[:, required])
    markers = marked(results, witnesses, description.failed_values)
    for value in np.unique(results[markers])[:MOST_NOTED].tolist():
        doubt = f"; if it is a true result, {_remedy(None)}" * (description.failed_values is None)
        rows = (markers & (results == value)).any(axis=1)
        table.note_rows(frame.index[rows], f"{verdict} failed", f"{value:g} stands in for a result{doubt}")
    failed |= markers.any(axis=1)
    pending = ~failed & (waiting | np.isnan(results).any(axis=1))
    table.note_rows(frame.index[pending], f"{verdict} pending", "an output is missing")
    done = ~failed & ~pending
    if description.failed_values is None:
        for value, rows in suspects(X[done], results[done], witnesses[done]).items():
            raise ValueError(
                f"{table.source}, {table.where(frame.index[done][rows])}: {value:g} may mark a failed run, or be a "
                f"true result; for a failure, {_remedy(value)}; for a result, {_remedy(None)}"
            )
    runs = Runs.from_outputs(description, X, np.where(done[:, None], Y, np.nan), pending)
    runs.log["name"] = [table.place_of(row) for row in frame.index]
    return runs


def _remedy(value: float | None) -> str:
    option, key = ("none", "") if value is None else (f"{value:g}",) * 2
    return f"give --failed-value {option}, or failed_values = [{key}] in the study file or the call"


def input_numbers(table: Table, label: Any, advice: str = "") -> np.ndarray:
    """A numeric input, with NaN where it is empty. Any other text is a slip that the user should put right."""
    values, words = _numbers_and_words(table, label)
    bad = np.array([not (GAP.fullmatch(w) or NOT_A_NUMBER.fullmatch(w)) for w in words], bool)
    if bad.any():
        raise table.bad_cells(label, _among(np.isnan(values), bad), f"is not a number{advice}")
    return np.where(np.isfinite(values), values, np.nan)


def option_indices(column: pd.Series, options: Sequence[Any]) -> np.ndarray:
    """The index of the option that each cell names, exactly or else loosely; NaN if it names none."""
    names = [str(option) for option in options]
    lookup: dict[Any, float] = {}
    for spelling in (loose, _value_or_text, str):
        keys = [spelling(name) for name in names]
        lookup |= {key: index for index, key in enumerate(keys) if keys.count(key) == 1}
    codes, cells = pd.factorize(texts(column))
    found = [lookup.get(cell, lookup.get(_value_or_text(cell), lookup.get(loose(cell), np.nan))) for cell in cells]
    return np.array(found, float)[codes]


def _label(table: Table, variable: Variable, unit: str) -> Any:
    implied = variable.lower == variable.upper or variable.was is not None or variable.when is not None
    if implied and not matching_columns(table.frame.columns, variable.name):
        if variable.was is not None:
            table.notes.append(f"no column is {variable.name!r}, so that is {variable.decode(variable.was)}, as it was")
        return None
    return table.column(variable.name, unit)


def _encoded(table: Table, label: Any, variable: Variable) -> np.ndarray:
    if label is None:
        fixed = variable.lower if variable.lower == variable.upper else np.nan
        return np.full(len(table.frame), fixed if variable.was is None else variable.was)
    if variable.kind == "choice":
        return option_indices(table.frame[label], variable.options)
    if variable.kind == "binary":
        return np.array([TRUTHS.get(cell.lower(), np.nan) for cell in texts(table.frame[label])], float)
    values = input_numbers(table, label)
    return np.where(np.isnan(values) & (variable.lower == variable.upper), variable.lower, values)


def _output(table: Table, label: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return an output's values, and which cells mark a failure."""
    values, words = _numbers_and_words(table, label)
    marks = np.array([not GAP.fullmatch(word) for word in words], bool)
    # A word with digits, such as `~12` or `3 kg`, is more likely a result than a failure.
    slips = [bool(re.search(r"\d", w)) and not (FAILURE.search(w) or NOT_A_NUMBER.fullmatch(w)) for w in words]
    if any(slips):
        problem = "is not a number; correct it, empty the cell, or write 'failed'"
        raise table.bad_cells(label, _among(np.isnan(values), np.array(slips)), problem)
    if len(words) == len(values) and any(mark and is_word(word) for mark, word in zip(marks, words, strict=True)):
        raise table.bad_cells(label, marks, "is not a number, and an output needs numbers")
    return values, _among(np.isnan(values), marks) | np.isinf(values)


def _numbers_and_words(table: Table, label: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the column's numbers, and the text of each cell that has none."""
    column = table.frame[label]
    values = numbers(column)
    if column.dtype.kind in "cO" and any(isinstance(cell, complex) and cell.imag for cell in column[np.isnan(values)]):
        problem = "is a complex number; give its real part, imaginary part or magnitude a column of its own"
        raise table.bad_cells(label, np.isnan(values) & column.notna().to_numpy(), problem)
    missing = np.isnan(values)
    return values, texts(column[missing]) if missing.any() else np.empty(0, object)


def _among(rows: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Spread a mask over the selected rows to one over all rows."""
    mask = np.zeros(len(rows), bool)
    mask[rows] = chosen
    return mask


def _statuses(table: Table, others: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows that a status or a flag marks as failed, as waiting, and as unfinished, which are left out."""
    failed, waiting, unfinished = np.zeros((3, len(others)), bool)
    for label in others.columns:
        if loose(label) in FLAGS:
            failed |= np.array([TRUTHS.get(cell.lower()) == FLAGS[loose(label)] for cell in texts(others[label])], bool)
        elif STATUS.fullmatch(loose(label)):
            codes, words = pd.factorize(texts(others[label]))
            finished = [bool(FINISHED.fullmatch(loose(word))) for word in words]
            for code, word in enumerate(words):
                rows = codes == code
                if FAILURE.search(word):
                    failed |= rows
                elif WAITING.fullmatch(loose(word)):
                    waiting |= rows
                elif word and not finished[code] and (any(finished) or STOPPED.search(loose(word))):
                    table.leave_out(others.index[rows & ~unfinished], f"{label} {word!r} is not known to mean finished")
                    unfinished |= rows
                elif word and not finished[code] and 1 < len(words) <= MOST_NOTED:
                    table.note_rows(others.index[rows], "kept", f"{label} {word!r} is no word for failed or finished")
    return failed, waiting, unfinished


def _value_or_text(text: str) -> float | str:
    value = to_number(text, ".")
    return text if value is None else value
