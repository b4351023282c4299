"""What a study had besides the values of true runs: coarse models, and gradients."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from sbo.core.fidelities import total_cost
from sbo.core.wording import one_line
from sbo.report.blocks import Cell, Section, figure, table
from sbo.report.standing import Standing
from sbo.report.wording import listed

MOST_OUTPUTS = 60
_LONGEST_REASON = 300


def sections(standing: Standing) -> Iterator[Section]:
    if standing.study.runs_by_fidelity:
        yield _fidelities(standing)
    if standing.runs.gradients is not None or (standing.description.differentiated and standing.runs.succeeded.any()):
        yield _gradients(standing)


def _fidelities(standing: Standing) -> Section:
    study, rows, findings = standing.study, [], []
    for name, paid in study.runs_by_fidelity.items():
        runs, cost = study.runs.at(name), study.description.cost_of(name)
        seconds = (runs.log["ended"] - runs.log["started"])[runs.succeeded]
        seconds, failed = seconds[np.isfinite(seconds)], np.flatnonzero(runs.failed & ~runs.earlier)
        numbers = (cost, paid, len(failed), total_cost([cost] * paid))
        typical = figure(np.median(seconds) if len(seconds) else np.nan, 3)
        rows.append([Cell(name or study.description.true_name), *map(figure, numbers), typical])
        if name and len(failed):
            reason = one_line(runs.reason(int(failed[-1])))[:_LONGEST_REASON]
            findings.append(f"The latest failure of {name}, in run {runs.ids[failed[-1]]}: {reason}")
    caption = "Costs are in true runs. Coarse runs only steer the search: the result is always a true run."
    header = ["Fidelity", "Cost of a run", "Runs", "Failed", "Spent", "Typical seconds"]
    return Section("Fidelities", caption, tables=[table("", header, rows)], findings=findings)


def _gradients(standing: Standing) -> Section:
    runs, space = standing.runs, standing.description.space
    wanted = space.differentiable & np.isin(np.arange(len(space.names)), space.free)
    shape = (len(runs), len(standing.outputs), len(space.names))
    known = np.zeros(shape, bool) if runs.gradients is None else np.isfinite(runs.gradients) & wanted
    rows = []
    for index in standing.telling[:MOST_OUTPUTS]:
        count, lacking = int(known[:, index].any(axis=1).sum()), wanted & ~known[:, index].any(axis=0)
        share = f"{count:,} of {runs.succeeded.sum():,}" if count else "none"
        names = (listed([str(name) for name in compress(space.names, lacking)]) or "none") if count else "all"
        rows.append([Cell(standing.outputs[index].name), Cell(share, "number"), Cell(names, "quiet")])
    caption = "A derived output has a gradient where all that it rests on has one."
    header = ["Output", "Results with a gradient", "Variables without a slope"]
    return Section(
        "Gradients", caption * bool(runs.description.derive), tables=[table("", header, rows)] if rows else []
    )
