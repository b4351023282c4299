"""The pieces of a report, as plain text for the page to lay out and escape."""

from dataclasses import dataclass, field

import numpy as np
import plotly.graph_objects as go

from sbo.report.wording import number


@dataclass(frozen=True)
class Cell:
    """`kind` is a class of the style sheet; `position` draws a mark between two bounds; `exact` shows on hover."""

    text: str
    kind: str = ""
    position: float | None = None
    exact: str = ""


@dataclass(frozen=True)
class Listing:
    title: str
    header: list[Cell]
    rows: list[list[Cell]]
    note: str = ""
    wide: bool = False


@dataclass(frozen=True)
class Column:
    """Of a sortable table. `ranks` order its `texts`, with None for an empty cell; `links` are where they lead."""

    name: str
    kind: str
    texts: list[str]
    ranks: list[int | None]
    links: list[str] | None = None


@dataclass(frozen=True)
class Headline:
    """`tone` is "good" or "bad"; `facts` are figures by their captions; `notes` are warnings on the whole page."""

    text: str
    tone: str
    sentences: list[str]
    facts: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def table(title: str, header: list[str], rows: list[list[Cell]], note: str = "", wide: bool = False) -> Listing:
    """A heading is aligned as the cell below it."""
    kinds = ["number" * ("number" in cell.kind.split()) for cell in rows[0]]
    return Listing(title, list(map(Cell, header, kinds)), rows, note, wide)


def figure(value: float, digits: int = 6) -> Cell:
    return Cell(number(value, digits) if np.isfinite(value) else "", "number", exact=repr(float(value)))


@dataclass(frozen=True)
class Section:
    """`findings` are sentences to stand out. A `narrow` plot shrinks to a phone's width, where others scroll.

    `layouts` are the plot as it is drawn for each least width, the widest first. `sortable` is a table, by columns.
    """

    title: str
    caption: str = ""
    plot: go.Figure | None = None
    tables: list[Listing] = field(default_factory=list)
    warning: str = ""
    findings: list[str] = field(default_factory=list)
    narrow: bool = False
    layouts: dict[int, go.Figure] = field(default_factory=dict)
    sortable: list[Column] = field(default_factory=list)
