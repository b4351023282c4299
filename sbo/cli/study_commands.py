"""The commands `init`, `run` and `status`."""

import json
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sbo.cli.errors import Exit
from sbo.cli.places import results_of, runs_of, store_of, study_file

if TYPE_CHECKING:
    from sbo.cli.study import Study

STARTER = Path(__file__).with_name("starter")
STARTER_FILES = ("study.toml", "input.template", "solver.py")

StudyPath = Annotated[Path, typer.Argument(metavar="STUDY", help="A study file, or its folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")]


def init(folder: Annotated[Path, typer.Argument(help="Where to write it.")]) -> None:
    """Write a starter study that runs as it is."""
    for name in STARTER_FILES:
        if (folder / name).exists():
            raise ValueError(f"{folder / name} exists already; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for name in STARTER_FILES:
        shutil.copyfile(STARTER / name, folder / name)
    typer.echo(f"Wrote {', '.join(STARTER_FILES)} in {folder}. In that folder, try:")
    typer.echo("  sbo run study.toml --dry-run\n  sbo run study.toml")


def run(
    path: StudyPath = Path("study.toml"),
    budget: Annotated[int | None, typer.Option(min=1, help="Evaluations in all, in place of the file's.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Evaluations at a time, in place of the file's.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Evaluate one design and show what was read.")] = False,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run a study, or resume it.

    Exit codes: 0 a feasible result, 1 every evaluation failed or the run had to stop, 2 a mistake in the input,
    3 nothing feasible, 130 interrupted.
    """
    from sbo.cli import running
    from sbo.cli.results import read_study, write_results
    from sbo.cli.study import load_study
    from sbo.files import check_output

    study = load_study(path)
    if dry_run:
        raise typer.Exit(_dry_run(study, as_json))
    problem, budget = study.problem(), budget or study.settings.budget
    if not budget:
        raise ValueError(f"{study.path}: budget: is missing; add a line such as budget = 100 at the top of the file")
    check_output(results_of(path))
    interrupted = False
    try:
        running.optimize(study, problem, budget, workers or study.settings.workers, quiet)
    except KeyboardInterrupt:
        if not study.store.exists():
            raise
        interrupted = True
    record = read_study(path)
    summary = _show(record, as_json)
    write_results(record, results_of(path), running.inputs_of(study))
    if not as_json:
        attempts = f", and each attempt's files are in {runs_of(path)}" if study.settings.solver else ""
        typer.echo(f"\nEvery evaluation is in {results_of(path)}{attempts}.")
    if interrupted:
        raise typer.Exit(Exit.INTERRUPTED)
    if summary["state"] == "failed" or not summary["feasible"]:
        raise typer.Exit(Exit.STOPPED if summary["state"] == "failed" else Exit.INFEASIBLE)


def status(
    path: StudyPath = Path("study.toml"),
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write every evaluation to this table.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show how a study stands, also while it runs."""
    from sbo.cli.results import read_study, write_results

    record = read_study(path)
    if output:
        write_results(record, output, [study_file(path), store_of(path)])
    _show(record, as_json)


def _show(record: Any, as_json: bool) -> dict[str, Any]:
    from sbo.cli.summary import report_lines, summarize

    summary = summarize(record)
    typer.echo(json.dumps(summary, indent=2) if as_json else "\n".join(report_lines(record)))
    return summary


def _dry_run(study: "Study", as_json: bool) -> Exit:
    from sbo.cli.running import dry_run
    from sbo.cli.summary import duration, value_lines

    design, outcome, folder = dry_run(study, study.problem())
    seconds = (outcome.ended or 0) - (outcome.started or 0)
    if as_json:
        shown = {"variables": design, "outputs": outcome.values, "reason": outcome.reason, "seconds": seconds}
        typer.echo(json.dumps(shown | {"folder": folder and str(folder)}, indent=2, default=str))
    else:
        typer.echo(f"One design ran for {duration(seconds)}{f' in {folder}' if folder else ''}. Nothing was stored.")
        typer.echo("\n".join(value_lines(study.description, design | outcome.values)))
        if outcome.reason:
            typer.echo(f"It failed: {outcome.reason}")
    return Exit.STOPPED if outcome.reason else Exit.DONE
