"""A run's progress on standard error: a live panel on a terminal, and a line for each evaluation elsewhere."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import typer

from sbo.cli.summary import best_line, evaluation_line, headline, running_line
from sbo.core.study import Study
from sbo.evaluation.store import StoreError, read_store


@contextmanager
def progress(store: Path, quiet: bool) -> Iterator[Callable[[Study, list[str]], None]]:
    """Yield what to call with the study, and the names of the runs that have just ended."""

    def print_new(study: Study, names: list[str]) -> None:
        study = study.as_shown()
        new = np.isin(study.runs.log["name"], [] if quiet else names)
        for evaluation in study.runs.evaluations(new):
            line = evaluation_line(study, evaluation)
            if not terminal:
                print(" | ".join(filter(None, (line, best_line(study), headline(study)))), file=sys.stderr, flush=True)
            elif evaluation.state == "failed" or evaluation.id in study.best_ids or not study.description.n_obj:
                print(line, file=sys.stderr)

    terminal = sys.stderr.isatty() and not quiet
    if not terminal:
        yield print_new
        return
    from rich.console import Console
    from rich.live import Live

    with Live(get_renderable=lambda: _panel(store), console=Console(stderr=True), refresh_per_second=2, transient=True):
        yield print_new


def show_notes(notes: Iterable[str]) -> None:
    for note in notes:
        typer.echo(f"note: {note}", err=True)


def _panel(store: Path) -> Any:
    from rich.console import Group
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    try:
        study = read_store(store, arrays=False)
    except StoreError:
        return Text("Starting")
    top = Table.grid(padding=(0, 2))
    top.add_row(ProgressBar(study.budget, study.spent, width=20), Text(headline(study)))
    return Group(top, Text(best_line(study), "bold"), Text(running_line(study), "dim"))
