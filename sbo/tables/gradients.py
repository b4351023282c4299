"""The columns of a table that hold derivatives of other columns."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from sbo.core.gradients import Gradient
from sbo.core.runs import Runs
from sbo.tables.cells import FAILURE
from sbo.tables.columns import UNIT_IN_NAME, few, unit_in_name
from sbo.tables.runs import input_numbers
from sbo.tables.table import Table

# What stands before the output and between it and the input, as `_bare` spells a name.
FORMS = [
    (re.compile(before, re.IGNORECASE), re.compile(between, re.IGNORECASE))
    for before, between in [
        ("d", "/d|(?:by)?d|wrt"),
        ("grad(?:ient)?|deriv(?:ative)?|sens(?:itivity)?|jac(?:obian)?", "[,/:]|wrt|"),
        ("", "wrt|(?:grad(?:ient)?|deriv(?:ative)?|sens(?:itivity)?)(?:wrt)?"),
    ]
]
# These forms are plain even where the input is no column, as one that was held fixed need not be.
QUOTIENT = re.compile(r"[d∂](.+?)[/_] ?[d∂].")


class Slope(NamedTuple):
    """The labels of the two columns that a derivative relates."""

    output: str
    input: str


def _bare(name: str) -> str:
    return re.sub(r"[\s_.()[\]{}]+", "", unicodedata.normalize("NFKC", name).replace("∂", "d"))


def _spellings(label: str) -> set[str]:
    """With and without a unit, since `d(y)/d(m)` ends as `y (m)` does."""
    unit = label.endswith("]") or unit_in_name(label)
    return {_bare(label), _bare(UNIT_IN_NAME.sub("", label) if unit else label)} - {""}


def _splits(name: str) -> Iterator[tuple[str, str]]:
    for before, between in FORMS:
        if start := before.match(name):
            for cut in range(start.end() + 1, len(name)):
                if joint := between.match(name, cut):
                    yield name[start.end() : cut], name[joint.end() :]


def named_as_slopes(labels: Sequence[str]) -> dict[str, list[Slope]]:
    """Each label that reads as the derivative of one column by another, with all the ways in which it does."""
    exact, folded, found = dict[str, list[str]](), dict[str, list[str]](), {}
    for label in labels:
        for spelling in _spellings(label):
            exact.setdefault(spelling, []).append(label)
            folded.setdefault(spelling.casefold(), []).append(label)

    def columns(name: str) -> list[str]:
        return exact.get(name) or folded.get(name.casefold(), [])

    for label in labels:
        splits = (split for spelling in _spellings(label) for split in _splits(spelling))
        pairs = {Slope(*pair) for split in splits for pair in product(*map(columns, split))}
        if pairs := {pair for pair in pairs if len({label, *pair}) == 3}:
            found[label] = sorted(pairs)
        elif (quotient := QUOTIENT.match(label)) and (outputs := columns(_bare(quotient[1]))):
            found[label] = [Slope(output, "") for output in outputs]
    return found


def templated(table: Table, template: str, outputs: Sequence[str]) -> dict[str, list[Slope]]:
    """The labels that a template such as `sens_{output}_{input}` gives, for any column as the input."""
    if "{output}" not in template and len(outputs) > 1:
        raise ValueError(f"the gradients {template!r} need {{output}}, to tell those of {few(outputs)} apart")
    found: dict[str, list[Slope]] = {}
    for pair in product(outputs, table.frame.columns):
        output, variable = (UNIT_IN_NAME.sub("", label).strip() if unit_in_name(label) else label for label in pair)
        for label in table.spellings.matching(template.replace("{output}", output).replace("{input}", variable)):
            found.setdefault(label, []).append(Slope(*pair))
    if not found:
        raise ValueError(f"{table.source}: no column is named as {template!r}; the columns are {few(table.frame)}")
    return found


def listed(labels: Sequence[str], outputs: Sequence[str], inputs: Sequence[str]) -> dict[str, list[Slope]]:
    """Labels in the order of the inputs, for one output after the other."""
    if len(labels) != len(outputs) * len(inputs):
        raise ValueError(
            f"the gradients are the {len(labels)} columns {few(labels)}, but need one for each of the outputs "
            f"{few(outputs)} and each of the numeric inputs {few(inputs)}, in that order"
        )
    return {label: [Slope(*pair)] for label, pair in zip(labels, product(outputs, inputs), strict=True)}


def attach_gradients(
    table: Table, runs: Runs, slopes: dict[str, list[Slope]], outputs: Sequence[str], inputs: Sequence[str]
) -> None:
    """Give the runs those of the `slopes` that relate their outputs and inputs, which have these labels."""
    description, used, unused = runs.description, dict[Slope, str](), []
    rows, variables = {label: k for k, label in enumerate(outputs)}, tuple(description.space.names)
    columns = {label: k for k, label in enumerate(inputs) if description.space.variables[k].kind == "real"}
    for label, readings in slopes.items():
        readings = [slope for slope in readings if slope.output in rows and slope.input in columns]
        if len(readings) > 1:
            ways = " or ".join(f"of {slope.output!r} by {slope.input!r}" for slope in readings)
            raise ValueError(f"{table.source}: {label!r} could be the derivative {ways}; name them (--gradients)")
        if readings and used.setdefault(readings[0], label) != label:
            raise ValueError(f"{table.source}: {used[readings[0]]!r} and {label!r} are one derivative; remove one")
        unused += [label] * (not readings and any(slope.output in rows for slope in slopes[label]))
    if unused:
        table.notes.append(f"not used, being derivatives by what is no numeric input: {few(unused)[1:-1]}")
    if not used:
        return
    values = np.full((len(runs), len(outputs), len(inputs)), np.nan)
    for slope, label in used.items():
        values[:, rows[slope.output], columns[slope.input]] = _numbers(table, label)
    names = [(k, name) for k, name in enumerate(description.output_names) if np.isfinite(values[:, k]).any()]
    runs.log["gradients"] = [{name: Gradient(variables, run[k]) for k, name in names} for run in values]
    table.notes.append(f"taken as gradients: {few(used.values())[1:-1]}")


def _numbers(table: Table, label: str) -> np.ndarray:
    """An adjoint solver may fail where the values stand, so a cell that says so is only a gap."""
    column = table.frame[label]
    failed = np.array([isinstance(cell, str) and bool(FAILURE.search(cell)) for cell in column], bool)
    return input_numbers(replace(table, frame=column.mask(failed).to_frame()), label)
