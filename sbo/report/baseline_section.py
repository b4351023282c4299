"""The result beside the user's present design."""

import numpy as np

from sbo.core.baseline import change
from sbo.report.blocks import Cell, Section, figure, table
from sbo.report.standing import Standing
from sbo.report.study_findings import value_cell
from sbo.report.wording import listed, with_unit


def section(standing: Standing, row: int) -> Section:
    """`row` is the present design's, which has a result."""
    runs, rows, units = standing.runs, [row, standing.focus], standing.description.units
    variables = []
    for variable, codes, active in zip(standing.variables, runs.X[rows].T, standing.counts[rows].T, strict=True):
        sized = variable.is_numeric and variable.kind != "binary" and active.all()
        same = not active.any() or (active.all() and codes[0] == codes[1])
        shift = "" if same else change(*variable.numbers(codes).tolist()) if sized else "changed"
        cells = [value_cell(variable, code, counts) for code, counts in zip(codes, active, strict=True)]
        variables.append([Cell(with_unit(variable.name, units.get(variable.name, ""))), *cells, Cell(shift, "number")])
    header = ["Present", standing.focus_name.split()[0], "Change"]
    outputs = [_output_row(standing, index, rows) for index in _shown(standing, row)]
    caption = f"Run {runs.ids[row]} is the design that start gives. Both were simulated."
    free = [standing.variables[k] for k in standing.description.space.free if standing.counts[row, k]]
    if unsaid := [str(variable.name) for variable in free if variable.start is None and variable.was is None]:
        caption += f" These have no start, and stood in the middle of their ranges: {listed(unsaid)}."
    tables = [table("Variables", ["Variable", *header], variables), table("Outputs", ["Output", *header, ""], outputs)]
    return Section("Against the present design", caption, tables=tables)


def _shown(standing: Standing, row: int) -> list[int]:
    """Each goal once, and any case in which the present design breaks a limit."""
    broken = [index for index, slack in standing.slack(row).items() if slack < 0]
    return list(dict.fromkeys([*standing.objectives, *standing.telling, *broken]))


def _output_row(standing: Standing, index: int, rows: list[int]) -> list[Cell]:
    output, (before, after) = standing.outputs[index], standing.runs.outputs[rows, index].tolist()
    shift = change(before, after) if np.isfinite([before, after]).all() and before != after else ""
    verdict = Cell("")
    if output.is_constraint and not output.holds(after):
        verdict = Cell("violated", "violated")
    elif output.is_constraint and not output.holds(before):
        verdict = Cell("now met")
    elif output.sense and shift:
        verdict = Cell("better" if (after < before) == (output.sense == "minimize") else "worse")
    return [Cell(with_unit(output.name, output.unit)), figure(before), figure(after), Cell(shift, "number"), verdict]
