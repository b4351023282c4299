"""The commands under `sbo runs`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sbo.cli.errors import Exit
from sbo.cli.study_commands import AsJson, OldRunsOption, Quiet, StudyPath, Workers, follow, show
from sbo.core.wording import runs_named
from sbo.study.places import is_study

if TYPE_CHECKING:
    from sbo.study.editing import Edit

Words = Annotated[
    list[str],
    typer.Argument(
        metavar="ID", help="Numbers of runs, such as 7 or 10-14. A study file or folder may go before them."
    ),
]
NUMBERS = re.compile(r"#?([0-9]{1,7})(?:-([0-9]{1,7}))?")


def forget(words: Words, as_json: AsJson = False) -> None:
    """Set runs aside. Their numbers and folders stay, and `sbo runs restore` brings them back."""
    from sbo.study.editing import edit_runs, forgotten

    edit = edit_runs(*_parsed(words), forgotten)
    _tell(edit, "Forgot {}. `sbo runs restore` undoes that.", "each was forgotten already", as_json)


def restore(words: Words, as_json: AsJson = False) -> None:
    """Bring back runs that were forgotten."""
    from sbo.study.editing import edit_runs, restored

    _tell(edit_runs(*_parsed(words), restored), "Restored {}.", "none of them was forgotten", as_json)


def keep(words: Words, as_json: AsJson = False) -> None:
    """Let runs that only guide the search count as results again."""
    from sbo.study.editing import edit_runs, kept

    _tell(edit_runs(*_parsed(words), kept), "Kept {}.", "none of them is a guiding run", as_json)


def reread(path: StudyPath = Path("study.toml"), as_json: AsJson = False) -> None:
    """Read the outputs afresh from the runs' folders. The study file says how, and nothing is simulated."""
    from sbo.study.editing import reread_outputs

    _tell(reread_outputs(path), "Read new values for {}.", "the folders hold what the store has", as_json)


def repeat(
    words: Words, workers: Workers = None, old_runs: OldRunsOption = None, quiet: Quiet = False, as_json: AsJson = False
) -> None:
    """Run these designs again. They get new numbers, and the old runs are forgotten."""
    from sbo.study.running import Launch

    path, ids = _parsed(words)
    launch = Launch.of(path, None, workers, old_runs, repeats=ids)
    runs = follow(launch, quiet, as_json).runs
    latest = {
        number: runs.later_twins(row).nonzero()[0][-1:] for number, row in zip(ids, runs.rows_of(ids), strict=False)
    }
    for number, rows in latest.items():
        for row in rows:
            ending = f", which failed; `sbo runs restore {number}` brings the old one back" * bool(runs.reason(row))
            typer.echo(f"Run {number} was repeated as run {runs.ids[row]}{ending}.", err=True)
    if any(runs.reason(row) for rows in latest.values() for row in rows):
        raise typer.Exit(Exit.STOPPED)


def _parsed(words: list[str]) -> tuple[Path, list[int]]:
    """The study, and the numbers."""
    studies, ids = list[Path](), list[int]()
    for word in words:
        spans = [NUMBERS.fullmatch(part.strip()) for part in word.strip(",").split(",")]
        if all(span and int(span[1]) <= int(span[2] or span[1]) for span in spans):
            ids += [n for span in spans if span for n in range(int(span[1]), int(span[2] or span[1]) + 1)]
        elif not studies and (is_study(word) or Path(word).is_file()):
            studies.append(Path(word))
        else:
            raise ValueError(f"{word!r} is not the number of a run, such as 7, nor a range, such as 10-14")
    if not ids:
        raise ValueError("name at least one run, by its number")
    return (*studies, Path("study.toml"))[0], list(dict.fromkeys(ids))


def _tell(edit: "Edit", done: str, why_not: str, as_json: bool) -> None:
    typer.echo(done.format(runs_named(edit.changed)) if edit.changed else f"No run has changed: {why_not}.", err=True)
    show(edit.study, as_json)
