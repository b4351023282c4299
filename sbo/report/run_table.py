"""The table of all runs."""

from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

import numpy as np

from sbo.core.baseline import present_row
from sbo.core.files import relative_path
from sbo.core.wording import one_line
from sbo.report.blocks import Column, Section
from sbo.report.standing import Standing
from sbo.report.wording import INACTIVE, number, setting, with_unit

# Of variables, and of outputs.
MOST_COLUMNS = 60
_LONGEST_REASON = 300


def section(standing: Standing, home: Path) -> Section:
    """`home` is the page's own folder, from which the links start."""
    runs, units = standing.runs, standing.description.units
    outputs = [
        k for k in standing.by_interest if standing.outputs[k].name not in standing.description.derived_variables
    ]
    columns = [_numbers("Run", runs.ids, digits=15), _words("Status", _verdicts(standing)), *_folders(standing, home)]
    if runs.coarse.any():
        columns.insert(2, _words("Fidelity", standing.study.fidelity_names.tolist()))
    for index in outputs[:MOST_COLUMNS]:
        output = standing.outputs[index]
        columns.append(
            _numbers(with_unit(output.name, output.unit), np.where(runs.failed, np.nan, runs.outputs[:, index]))
        )
    for variable, codes, active in zip(standing.variables[:MOST_COLUMNS], runs.X.T, standing.counts.T, strict=False):
        name = with_unit(variable.name, units.get(variable.name, ""))
        if variable.is_numeric and variable.kind != "binary":
            column = _numbers(name, variable.numbers(codes), digits=6 if variable.kind == "real" else 15)
        else:
            column = _words(name, [setting(variable, code) for code in codes])
        columns.append(column if active.all() else _where_active(column, active))
    reasons = ["" if fine else one_line(runs.reason(row))[:_LONGEST_REASON] for row, fine in enumerate(runs.succeeded)]
    optional = [_numbers("Seconds", runs.log["ended"] - runs.log["started"], digits=3), _words("Reason", reasons)]
    caption = "Every run. Click a heading to sort by it, and again to turn the order round."
    if max(len(outputs), len(standing.variables)) > MOST_COLUMNS:
        caption += f" At most {MOST_COLUMNS} variables and {MOST_COLUMNS} outputs are shown; the results file has all."
    return Section("Runs", caption, sortable=columns + [column for column in optional if any(column.texts)])


def _where_active(column: Column, active: np.ndarray) -> Column:
    """The other cells sort last, as empty ones do."""
    texts = [text if counts else INACTIVE for text, counts in zip(column.texts, active, strict=True)]
    ranks = [rank if counts else None for rank, counts in zip(column.ranks, active, strict=True)]
    return replace(column, texts=texts, ranks=ranks)


def _verdicts(standing: Standing) -> list[str]:
    runs, best = standing.runs, standing.is_best
    masks = {
        "front" if standing.has_front else "best": best & standing.solved,
        "not allowed": runs.succeeded & ~standing.landscape.admissible,
        "infeasible": runs.succeeded & ~runs.feasible,
        "feasible": runs.succeeded & bool(standing.constraints),
    }
    verdicts = np.select(list(masks.values()), list(masks), runs.states).tolist()
    if (row := present_row(runs)) is not None:
        verdicts[row] += ", present"
    return verdicts


def _folders(standing: Standing, home: Path) -> list[Column]:
    if (root := standing.study.folder) is None:
        return []
    runs, kept = standing.runs, {path.name for path in root.iterdir()} if root.is_dir() else set()
    start = relative_path(root, home)
    start = root.as_uri() if Path(start).is_absolute() else f"./{quote(start)}"
    texts, links = [], []
    for name, expected in zip(runs.log["name"], ~runs.earlier & ~runs.pending, strict=True):
        texts.append(f"{root.name}/{name}" + " (gone)" * (name not in kept) if expected or name in kept else "")
        links.append(f"{start}/{quote(name)}/" * (name in kept))
    return [Column("Folder", "", texts, _numbers("", np.where(np.array(texts) != "", runs.ids, np.nan)).ranks, links)]


def _numbers(name: str, values: np.ndarray, digits: int = 6) -> Column:
    texts = [
        number(value, digits) if known else ""
        for value, known in zip(values.tolist(), np.isfinite(values), strict=True)
    ]
    return Column(name, "number", texts, _ranks(values, texts))


def _words(name: str, texts: list[str]) -> Column:
    return Column(name, "", texts, _ranks(np.array([text.casefold() for text in texts], object), texts))


def _ranks(values: np.ndarray, texts: list[str]) -> list[int | None]:
    ranks = np.unique(values, return_inverse=True)[1].tolist()
    return [rank if text else None for rank, text in zip(ranks, texts, strict=True)]
