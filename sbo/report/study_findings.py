"""What a study found: its headline and tables."""

from collections import defaultdict

import numpy as np

from sbo.core.baseline import comparison
from sbo.core.variable import Variable
from sbo.core.wording import duration
from sbo.report.blocks import Cell, Headline, Listing, figure, table
from sbo.report.standing import ACTIVE_WITHIN, Standing, evenly_spaced
from sbo.report.wording import INACTIVE, count, limits, listed, number, percent, setting, with_unit

MOST_FRONT_ROWS = 200
MOST_REASONS = 30
_VISIBLE_ROWS = 12
_MOST_REASON_LENGTH = 1500
_STATES = {"budget": "Budget spent", "termination": "Finished", "exhausted": "Every design tried"}
_STATES |= {"failing": "Stopped by failures", "interrupted": "Interrupted", "": "Not finished"}
_STATES |= {"listed": "Listed designs run"}


def study_headline(standing: Standing) -> Headline:
    study = standing.study
    facts = {"runs": f"{study.spent:,}" + (f" of {study.budget:,}" if study.budget else "")}
    if study.spending:
        spent = f"{round(study.cost, 2):,.10g}" + (f" of {study.budget:,}" if study.budget else "")
        facts = {"cost, in true runs": spent} | {
            f"{k or 'true'} runs": f"{n:,}" for k, n in study.runs_by_fidelity.items()
        }
    for caption, amount, shown in (
        ("earlier results", study.runs.earlier.sum(), False),
        ("feasible", standing.feasible.sum() if standing.constraints else 0, bool(standing.constraints)),
        ("failed", standing.runs.failed.sum(), True),
        *((state, (standing.runs.states == state).sum(), False) for state in ("stale", "guiding", "forgotten")),
        ("running" if study.running else "unfinished", standing.runs.pending.sum(), False),
    ):
        if amount or shown:
            facts[caption] = f"{amount:,}"
    if (seconds := np.nansum(study.runs.log["ended"] - study.runs.log["started"])) >= 1:
        facts["simulation time"] = duration(seconds)
    facts["state"] = "Running" if study.running else _STATES[study.stop]
    return Headline(*_outcome(standing), facts, study.notes)


def _outcome(standing: Standing) -> tuple[str, str, list[str]]:
    if standing.has_focus and not standing.objectives:
        title = count(int(standing.usable.sum()), "result")
        return title, "good", ["The study has no objective, so no design is the best."]
    if not len(standing.best):
        if standing.usable.any():
            return (
                "No result lies within the bounds",
                "bad",
                ["Every design with results is outside the present bounds, or off their steps."],
            )
        if aside := int((standing.runs.aside & ~standing.runs.coarse).sum()):
            return "No result still holds", "bad", [f"{count(aside, 'run')} had results that are now set aside."]
        if standing.runs.failed.any():
            return "Every run failed", "bad", ["The reasons are listed below."]
        return "No results yet", "bad", [f"No {'true ' * bool(standing.study.spending)}run has finished."]
    run, slacks = standing.runs.ids[standing.focus], standing.slack(standing.focus)
    if not standing.solved:
        missed = listed([standing.outputs[k].name for k in standing.by_interest if slacks.get(k, 0) < 0])
        return "No feasible design was found", "bad", [f"Run {run} comes closest. It violates: {missed}."]
    if standing.has_front:
        sentences = [f"The balanced one is run {run}, which is nearest to the best of every objective."]
        active = sorted(
            {index for row in evenly_spaced(standing.best, MOST_FRONT_ROWS) for index in standing.active(row)}
        )
        title, where = f"Pareto front of {count(len(standing.best), 'design')}", " on the front"
    else:
        index = standing.objectives[0]
        output, active, where = standing.outputs[index], standing.active(standing.focus), ""
        title = f"Best {output.name}: {number(standing.runs.outputs[standing.focus, index], 6)} {output.unit}".strip()
        sentences = [f"Found in run {run}{_gain(standing)}."]
        if case := standing.limiting.get(output.name):
            sentences.append(f"That is its worst case, {case}.")
        if (standing.runs.F[standing.feasible, 0] < standing.runs.F[standing.focus, 0]).any():
            why = "for their yield" if standing.description.reliability else "as noise"
            sentences.append(f"Runs with a better value were passed over, {why} or as outside the allowed designs.")
    if standing.constraints:
        names = listed([standing.outputs[index].name for index in active])
        sentences.append(f"Active constraints{where}: {names}." if active else f"No constraint is active{where}.")
    sentences += filter(None, [standing.study.yield_remark])
    return (
        title,
        "bad" if standing.study.misses_reliability else "good",
        [
            *sentences,
            *filter(None, [comparison(standing.runs, standing.is_best), standing.study.outlook, standing.study.remark]),
        ],
    )


def _gain(standing: Standing) -> str:
    first = int(standing.feasible.argmax())
    start, end = standing.runs.outputs[[first, standing.focus], standing.objectives[0]]
    if standing.runs.F[standing.focus, 0] >= standing.runs.F[first, 0] or standing.study.present:
        return ""
    origin = f"the first {'feasible design' if standing.constraints else 'result'}"
    if start > 0 and 0.05 < end / start < 10:
        return f", {percent(abs(end / start - 1))} {'above' if end > start else 'below'} {origin} ({number(start)})"
    return f"; {origin} had {number(start)}"


def design_tables(standing: Standing) -> list[Listing]:
    """The variables, outputs and constraints of the best, balanced or least violating design."""
    row, units = standing.focus, standing.description.units
    variables = [
        [
            Cell(with_unit(variable.name, units.get(variable.name, ""))),
            value_cell(variable, code, active),
            *(_place(variable, code) if active else [Cell(f"only when {variable.when}", "quiet"), Cell("")]),
        ]
        for variable, code, active in zip(standing.variables, standing.runs.X[row], standing.counts[row], strict=True)
    ]
    elsewhere = standing.repeats.union(*standing.by_case.values())
    outputs = [
        [Cell(with_unit(output.name, output.unit)), figure(value), Cell(output.sense or "recorded", "quiet")]
        for index, (output, value) in enumerate(zip(standing.outputs, standing.runs.outputs[row], strict=True))
        if output.sense or not (output.is_constraint or index in elsewhere)
    ]
    tables = [
        table("Variables", ["Variable", "Value", "Bounds", ""], variables),
        table("Outputs", ["Output", "Value", "Goal"], outputs),
    ]
    tables += [_constraint_table(standing)] if standing.constraints else []
    return tables + ([_case_table(standing)] if standing.by_case else [])


def _case_table(standing: Standing) -> Listing:
    rows = [
        [
            Cell(with_unit(name, standing.outputs[own[0]].unit)),
            Cell(standing.limiting.get(name, "")),
            *(figure(value, 4) for value in standing.runs.outputs[standing.focus, own]),
        ]
        for name, own in standing.by_case.items()
    ]
    return table("Cases", ["Output", "Limited by", *standing.description.cases], rows)


def value_cell(variable: Variable, code: float, active: bool) -> Cell:
    if not active:
        return Cell(INACTIVE, "number quiet")
    return figure(code) if variable.kind == "real" else Cell(setting(variable, code), "number")


def _place(variable: Variable, code: float) -> list[Cell]:
    if variable.lower == variable.upper:
        return [Cell("fixed", "quiet"), Cell("")]
    if variable.kind in ("choice", "binary"):
        return [Cell(listed(list(map(str, variable.options))), "quiet"), Cell("")]
    low, value, high = (np.log if variable.log else np.array)([variable.lower, code, variable.upper])
    position = (value - low) / (high - low)
    end = "at lower" if position < 1e-3 else "at upper" if position > 1 - 1e-3 else ""
    steps = f" by {number(variable.step)}" if variable.step else ""
    return [
        Cell(f"{number(variable.lower)} to {number(variable.upper)}{steps}", "quiet", position),
        Cell(end, "active"),
    ]


def _constraint_table(standing: Standing) -> Listing:
    rows = []
    for index, slack in standing.slack(standing.focus).items():
        if index in standing.repeats and slack > ACTIVE_WITHIN:
            continue
        output, value = standing.outputs[index], standing.runs.outputs[standing.focus, index]
        limit = min((end for end in (output.lower, output.upper) if end is not None), key=lambda end: abs(end - value))
        margin = percent(slack) if limit else number(np.copysign(value, slack) if slack else 0, 3)
        state = "violated" if slack < 0 else "active" if slack <= ACTIVE_WITHIN else ""
        name = Cell(with_unit(output.name, output.unit))
        rows.append([name, figure(value), Cell(limits(output), "quiet"), Cell(margin, "number"), Cell(state, state)])
    return table("Constraints", ["Constraint", "Value", "Limit", "Margin", ""], rows)


def front_table(standing: Standing) -> Listing:
    objectives, units = [standing.outputs[index] for index in standing.objectives], standing.description.units
    header = ["Run", *(with_unit(output.name, output.unit) for output in objectives)]
    repeated = standing.description.derived_variables.intersection(output.name for output in objectives)
    variables = {k: variable for k, variable in enumerate(standing.variables) if variable.name not in repeated}
    header += [with_unit(variable.name, units.get(variable.name, "")) for variable in variables.values()]
    rows = []
    for row in evenly_spaced(standing.best, MOST_FRONT_ROWS):
        cells = [
            Cell(f"{standing.runs.ids[row]}{' ★' * int(row == standing.focus)}"),
            *map(figure, standing.runs.outputs[row, standing.objectives]),
        ]
        cells += (value_cell(one, standing.runs.X[row, k], standing.counts[row, k]) for k, one in variables.items())
        active = Cell(listed([standing.outputs[index].name for index in standing.active(row)]))
        rows.append(cells + [active] * bool(standing.constraints))
    note = f"{len(rows)} of the {len(standing.best):,} designs, evenly spread." * (len(rows) < len(standing.best))
    note += " Scroll the table for more." * (len(rows) > _VISIBLE_ROWS)
    return table("Designs on the front", header + ["Active"] * bool(standing.constraints), rows, note, wide=True)


def failure_table(standing: Standing) -> Listing:
    kinds = defaultdict(list)
    for row in np.flatnonzero(standing.runs.failed).tolist():
        kinds[standing.runs.reason(row)].append(row)
    rows = []
    for reason, members in sorted(kinds.items(), key=lambda kind: -len(kind[1]))[:MOST_REASONS]:
        ids = [str(standing.runs.ids[row]) for row in members]
        design = Cell(", ".join(standing.summary(members[0])[1:]), "quiet")
        reason = reason[:_MOST_REASON_LENGTH] + "…" * (len(reason) > _MOST_REASON_LENGTH)
        rows.append([Cell(f"{len(ids):,}", "number"), Cell(reason, "reason"), design, Cell(listed(ids), "quiet")])
    note = f"The {MOST_REASONS} commonest of {len(kinds):,} reasons." * (len(kinds) > MOST_REASONS)
    return table("", ["Count", "Reason", "Design of the first", "Runs"], rows, note, wide=True)
