"""What a study found: its headline and tables."""

import re
from collections import defaultdict

import numpy as np

from sbo.report.blocks import Cell, Headline, Table, figure, table
from sbo.report.runs import ACTIVE_WITHIN, Runs, thinned
from sbo.report.wording import count, duration, limits, listed, number, percent, setting, with_unit
from sbo.space import Variable

MOST_FRONT_ROWS = 200
MOST_REASONS = 30
_VISIBLE_ROWS = 12
_MOST_REASON_LENGTH = 1500
_STATES = {"budget": "Budget spent", "termination": "Finished", "exhausted": "Every design tried"}
_STATES |= {"failing": "Stopped by failures", "interrupted": "Interrupted", "": "Not finished"}


def study_headline(runs: Runs) -> Headline:
    study = runs.study
    facts = {"runs": f"{study.spent:,}" + (f" of {study.budget:,}" if study.budget else "")}
    for caption, amount, shown in (
        ("earlier results", sum(evaluation.earlier for evaluation in study.evaluations), False),
        ("feasible", runs.feasible.sum() if runs.constraints else 0, bool(runs.constraints)),
        ("failed", runs.failed.sum(), True),
        ("running" if study.running else "unfinished", runs.history.pending.sum(), False),
    ):
        if amount or shown:
            facts[caption] = f"{amount:,}"
    if (seconds := sum(evaluation.seconds or 0 for evaluation in study.evaluations)) >= 1:
        facts["simulation time"] = duration(seconds)
    facts["state"] = "Running" if study.running else _STATES[study.stop]
    return Headline(*_outcome(runs), facts)


def _outcome(runs: Runs) -> tuple[str, str, list[str]]:
    if not len(runs.best):
        if runs.usable.any():
            return (
                "No result lies within the bounds",
                "bad",
                ["Every design with results is outside the present bounds."],
            )
        if runs.failed.any():
            return "Every run failed", "bad", ["The reasons are listed below."]
        return "No results yet", "bad", ["No run has finished."]
    run, slacks = runs.ids[runs.focus], runs.slack(runs.focus)
    if not runs.solved:
        missed = listed([runs.outputs[k].name for k in runs.by_interest if slacks.get(k, 0) < 0])
        return "No feasible design was found", "bad", [f"Run {run} comes closest. It violates: {missed}."]
    if runs.has_front:
        sentences = [f"The balanced one is run {run}, which is nearest to the best of every objective."]
        active = sorted({index for row in thinned(runs.best, MOST_FRONT_ROWS) for index in runs.active(row)})
        title, where = f"Pareto front of {count(len(runs.best), 'design')}", " on the front"
    else:
        index = runs.objectives[0]
        output, active, where = runs.outputs[index], runs.active(runs.focus), ""
        title = f"Best {output.name}: {number(runs.raw[runs.focus, index], 6)} {output.unit}".strip()
        sentences = [f"Found in run {run}{_gain(runs)}."]
        if (runs.history.F[runs.feasible, 0] < runs.history.F[runs.focus, 0]).any():
            sentences.append("Runs with a better value were passed over, as noise or as outside the allowed designs.")
    if runs.constraints:
        names = listed([runs.outputs[index].name for index in active])
        sentences.append(f"Active constraints{where}: {names}." if active else f"No constraint is active{where}.")
    return title, "good", sentences


def _gain(runs: Runs) -> str:
    first = int(runs.feasible.argmax())
    start, end = runs.raw[[first, runs.focus], runs.objectives[0]]
    if runs.history.F[runs.focus, 0] >= runs.history.F[first, 0]:
        return ""
    origin = f"the first {'feasible design' if runs.constraints else 'result'}"
    if start > 0 and 0.05 < end / start < 10:
        return f", {percent(abs(end / start - 1))} {'above' if end > start else 'below'} {origin} ({number(start)})"
    return f"; {origin} had {number(start)}"


def design_tables(runs: Runs) -> list[Table]:
    """The variables, outputs and constraints of the best, balanced or least violating design."""
    row, units = runs.focus, runs.description.units
    variables = [
        [
            Cell(with_unit(variable.name, units.get(variable.name, ""))),
            _setting(variable, code),
            *_place(variable, code),
        ]
        for variable, code in zip(runs.variables, runs.history.X[row], strict=True)
    ]
    outputs = [
        [Cell(with_unit(output.name, output.unit)), figure(value), Cell(output.sense or "recorded", "quiet")]
        for output, value in zip(runs.outputs, runs.raw[row], strict=True)
        if output.sense or not output.is_constraint
    ]
    tables = [
        table("Variables", ["Variable", "Value", "Bounds", ""], variables),
        table("Outputs", ["Output", "Value", "Goal"], outputs),
    ]
    return tables + ([_constraint_table(runs)] if runs.constraints else [])


def _setting(variable: Variable, code: float) -> Cell:
    return figure(code) if variable.kind == "real" else Cell(setting(variable, code), "number")


def _place(variable: Variable, code: float) -> list[Cell]:
    if variable.lower == variable.upper:
        return [Cell("fixed", "quiet"), Cell("")]
    if variable.kind in ("choice", "binary"):
        return [Cell(listed(list(map(str, variable.options))), "quiet"), Cell("")]
    low, value, high = (np.log if variable.log else np.array)([variable.lower, code, variable.upper])
    position = (value - low) / (high - low)
    end = "at lower" if position < 1e-3 else "at upper" if position > 1 - 1e-3 else ""
    return [Cell(f"{number(variable.lower)} to {number(variable.upper)}", "quiet", position), Cell(end, "active")]


def _constraint_table(runs: Runs) -> Table:
    rows = []
    for index, slack in runs.slack(runs.focus).items():
        output, value = runs.outputs[index], runs.raw[runs.focus, index]
        limit = min((end for end in (output.lower, output.upper) if end is not None), key=lambda end: abs(end - value))
        margin = percent(slack) if limit else number(np.copysign(value, slack) if slack else 0, 3)
        state = "violated" if slack < 0 else "active" if slack <= ACTIVE_WITHIN else ""
        name = Cell(with_unit(output.name, output.unit))
        rows.append([name, figure(value), Cell(limits(output), "quiet"), Cell(margin, "number"), Cell(state, state)])
    return table("Constraints", ["Constraint", "Value", "Limit", "Margin", ""], rows)


def front_table(runs: Runs) -> Table:
    objectives, units = [runs.outputs[index] for index in runs.objectives], runs.description.units
    header = ["Run", *(with_unit(output.name, output.unit) for output in objectives)]
    header += [with_unit(variable.name, units.get(variable.name, "")) for variable in runs.variables]
    rows = []
    for row in thinned(runs.best, MOST_FRONT_ROWS):
        cells = [Cell(f"{runs.ids[row]}{' ★' * int(row == runs.focus)}"), *map(figure, runs.raw[row, runs.objectives])]
        cells += map(_setting, runs.variables, runs.history.X[row])
        active = Cell(listed([runs.outputs[index].name for index in runs.active(row)]))
        rows.append(cells + [active] * bool(runs.constraints))
    note = f"{len(rows)} of the {len(runs.best):,} designs, evenly spread." * (len(rows) < len(runs.best))
    note += " Scroll the table for more." * (len(rows) > _VISIBLE_ROWS)
    return table("Designs on the front", header + ["Active"] * bool(runs.constraints), rows, note, wide=True)


def failure_table(runs: Runs) -> Table:
    """Reasons that differ only in their numbers, or in the name of the run's folder, are one kind."""
    kinds = defaultdict(list)
    for row in np.flatnonzero(runs.failed).tolist():
        evaluation = runs.study.evaluations[row]
        reason = evaluation.reason or ("returned a penalty value" if evaluation.state == "done" else "no reason given")
        kind = re.sub(
            r"(?<!code )(?<!status )(?<![\w.])-?\d[\d.e+-]*", "#", reason.replace(evaluation.name or "#", "#")
        )
        kinds[kind].append((row, reason))
    rows = []
    for members in sorted(kinds.values(), key=len, reverse=True)[:MOST_REASONS]:
        ids, (first, reason) = [str(runs.ids[row]) for row, _ in members], members[0]
        design = Cell(", ".join(runs.summary(first)[1:]), "quiet")
        reason = reason[:_MOST_REASON_LENGTH] + "…" * (len(reason) > _MOST_REASON_LENGTH)
        rows.append([Cell(f"{len(ids):,}", "number"), Cell(reason, "reason"), design, Cell(listed(ids), "quiet")])
    note = f"The {MOST_REASONS} commonest of {len(kinds):,} reasons." * (len(kinds) > MOST_REASONS)
    return table("", ["Count", "Reason, from the first", "Design of the first", "Runs"], rows, note, wide=True)
