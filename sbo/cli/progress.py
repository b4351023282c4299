"""A run's progress on standard error: a live panel on a terminal, and a line for each evaluation elsewhere."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sbo.cli.summary import best_line, evaluation_line, headline, running_line
from sbo.evaluation.record import Study
from sbo.evaluation.store import StoreError, read_store


@contextmanager
def progress(store: Path, quiet: bool) -> Iterator[Callable[[Any], None]]:
    """Yield the callback for SBO."""
    shown: set[str] = set()
    with suppress(StoreError):
        shown = {evaluation.name for evaluation in read_store(store).evaluations if evaluation.state != "pending"}

    def print_new(algorithm: Any) -> None:
        study = algorithm.study
        for evaluation in study.evaluations:
            if quiet or evaluation.name in shown or evaluation.earlier or evaluation.state == "pending":
                continue
            shown.add(evaluation.name)
            line = evaluation_line(study, evaluation)
            if not terminal:
                print(f"{line} | {best_line(study)} | {headline(study)}", file=sys.stderr, flush=True)
            elif evaluation.state == "failed" or evaluation.id in study.best_ids:
                print(line, file=sys.stderr)

    terminal = sys.stderr.isatty() and not quiet
    if not terminal:
        yield print_new
        return
    from rich.console import Console
    from rich.live import Live

    with Live(get_renderable=lambda: _panel(store), console=Console(stderr=True), refresh_per_second=2, transient=True):
        yield print_new


def _panel(store: Path) -> Any:
    from rich.console import Group
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    try:
        study: Study = read_store(store)
    except StoreError:
        return Text("Starting")
    top = Table.grid(padding=(0, 2))
    top.add_row(ProgressBar(study.budget, study.spent, width=20), Text(headline(study)))
    return Group(top, Text(best_line(study), "bold"), Text(running_line(study), "dim"))
