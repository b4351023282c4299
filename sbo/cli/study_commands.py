"""The commands `init`, `run` and `status`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sbo.cli.errors import Exit
from sbo.cli.table_commands import Force
from sbo.study.places import results_of, runs_of, store_of, study_file
from sbo.study.starting import STARTER_FILES, write_starter

if TYPE_CHECKING:
    from sbo.study.setup import Setup

StudyPath = Annotated[Path, typer.Argument(metavar="STUDY", help="A study file, or its folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")]


def init(folder: Annotated[Path, typer.Argument(help="Where to write it.")]) -> None:
    """Write a starter study that runs as it is."""
    write_starter(folder)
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
    from sbo.cli.progress import progress
    from sbo.core.files import check_output
    from sbo.evaluation.store import read_store
    from sbo.study import running
    from sbo.study.results import keep_results, read_study, write_results
    from sbo.study.setup import load_setup

    setup = load_setup(path)
    problem, (earlier, notes) = setup.problem(), running.earlier_results(setup)
    for note in notes:
        typer.echo(f"note: {note}", err=True)
    if dry_run:
        raise typer.Exit(_dry_run(setup, problem, as_json))
    if not (budget := budget or setup.settings.budget):
        raise ValueError(f"{setup.path}: budget: is missing; add a line such as budget = 100 at the top of the file")
    check_output(results_of(path))
    if kept := keep_results(path):
        typer.echo(f"note: the store lacks runs that {results_of(path).name} holds, so that is now {kept}", err=True)
    workers, interrupted = running.workers_for(setup, budget, workers), False
    if not quiet:
        # The first result may be hours away.
        verb = "Resuming" if setup.store.exists() else "Starting"
        typer.echo(f"{verb} {setup.name}: {budget} evaluations in all, {workers} at a time", err=True)
    try:
        with progress(setup.store, quiet) as callback:
            running.optimize(setup, problem, earlier, budget, workers, callback)
    except KeyboardInterrupt:
        if not setup.store.exists():
            raise
        interrupted = True
    record = read_study(path)
    summary = _show(record, as_json)
    write_results(record, results_of(path), running.inputs_of(setup), force=True)
    if not as_json:
        if record.description.measurements and not interrupted:
            from sbo.calibration import calibrate

            if calibration := calibrate(read_store(setup.store)):
                typer.echo(f"\n{calibration}")
        attempts = f", and each attempt's files are in {runs_of(path)}" if setup.settings.solver else ""
        typer.echo(f"\nEvery evaluation is in {results_of(path)}{attempts}.")
    if interrupted:
        raise typer.Exit(Exit.INTERRUPTED)
    if summary["state"] == "failed" or not summary["feasible"]:
        raise typer.Exit(Exit.STOPPED if summary["state"] == "failed" else Exit.INFEASIBLE)


def status(
    path: StudyPath = Path("study.toml"),
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write every evaluation to this table.")] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Show how a study stands, also while it runs."""
    from sbo.study.results import read_study, write_results

    record = read_study(path)
    if output:
        write_results(record, output, [study_file(path), store_of(path)], force)
    _show(record, as_json)


def _show(record: Any, as_json: bool) -> dict[str, Any]:
    from sbo.cli.summary import report_lines, summarize

    summary = summarize(record)
    typer.echo(json.dumps(summary, indent=2) if as_json else "\n".join(report_lines(record)))
    return summary


def _dry_run(setup: "Setup", problem: Any, as_json: bool) -> Exit:
    from sbo.cli.summary import value_lines
    from sbo.core.runs import Evaluation, Runs
    from sbo.core.wording import duration
    from sbo.study.running import dry_run

    design, outcome, folder = dry_run(setup, problem)
    runs = Runs.of(problem.description, [outcome.of(Evaluation(0, "", design))])
    outcome = replace(outcome, values=runs.recorded(0).values, reason=runs.reason(0))
    counts = {name: tally.found for name, tally in (outcome.tallies or {}).items()}
    seconds = (outcome.ended or 0) - (outcome.started or 0)
    if as_json:
        shown = {
            "variables": design,
            "outputs": outcome.values,
            "reason": outcome.reason,
            "seconds": seconds,
            "counts": counts,
        }
        typer.echo(json.dumps(shown | {"folder": folder and str(folder)}, indent=2, default=str))
    else:
        typer.echo(f"One design ran for {duration(seconds)}{f' in {folder}' if folder else ''}. Nothing was stored.")
        typer.echo("\n".join(value_lines(setup.description, design | outcome.values)))
        for name, count in counts.items():
            if count > 1:
                typer.echo(f"{name} {'comes from' if name in outcome.values else 'has'} {count:,} values.")
        if outcome.reason:
            typer.echo(f"It failed: {outcome.reason}")
    return Exit.STOPPED if outcome.reason else Exit.DONE
