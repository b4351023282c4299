"""The result as built: its estimated yield, the limits that its copies break, and the scatter that is to blame."""

from sbo.core.description import Description
from sbo.core.yields import Yield, percent
from sbo.report.blocks import Cell, Section, table


def section(estimate: Yield, description: Description, front: bool) -> Section:
    scatters, units = {v.name: v.scatter for v in description.space.variables if v.scatter}, description.units
    limits = [[Cell(name), Cell(percent(share), "number")] for name, share in estimate.broken.items()]
    variables = [
        [Cell(str(name)), Cell(scatters[name].text(units.get(name, "")), "quiet"), Cell(percent(share), "number")]
        for name, share in estimate.variables.items()
    ]
    tables = [table("Limits", ["Limit", "Copies that break it"], limits)] if limits else []
    tables.append(table("Scatter", ["Variable", "Tolerance", "Share of the blame"], variables))
    caption = "These figures are estimates, from models of the runs. The interval includes the models' own error."
    caption += f" Of the front's designs, run {estimate.run} has the least yield." * front
    finding = f"Run {estimate.run} has an estimated yield of {estimate.figure}."
    warning = estimate.sentence(front) * bool(estimate.unvaried or estimate.reached is False)
    return Section("As built", caption, tables=tables, warning=warning, findings=[finding])
