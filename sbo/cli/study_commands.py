"""The commands `init`, `run` and `status`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sbo.cli.aim_options import AimOption, MaxErrorOption, aim_of
from sbo.cli.errors import Exit
from sbo.cli.table_commands import Force
from sbo.core.old_runs import OldRuns
from sbo.study.places import runs_of, store_of, study_file
from sbo.study.starting import STARTER_FILES, write_starter

if TYPE_CHECKING:
    from sbo.core.study import Study
    from sbo.study.running import Launch

StudyPath = Annotated[Path, typer.Argument(metavar="STUDY", help="A study file, or its folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Evaluations at a time, in place of the file's.")]


OldRunsOption = Annotated[
    OldRuns | None,
    typer.Option(metavar="keep|guide", help="After the solver changed: keep the old results, or use them as a guide."),
]


def init(folder: Annotated[Path, typer.Argument(help="Where to write it.")]) -> None:
    """Write a starter study that runs as it is."""
    write_starter(folder)
    typer.echo(f"Wrote {', '.join(STARTER_FILES)} in {folder}. In that folder, try:")
    typer.echo("  sbo run study.toml --dry-run\n  sbo run study.toml")


def run(
    path: StudyPath = Path("study.toml"),
    budget: Annotated[int | None, typer.Option(min=1, help="Evaluations in all, in place of the file's.")] = None,
    workers: Workers = None,
    designs: Annotated[
        list[Path] | None, typer.Option(metavar="TABLE", help="Run this table's designs, and no others.")
    ] = None,
    aim: AimOption = None,
    max_error: MaxErrorOption = None,
    old_runs: OldRunsOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Evaluate one design and show what was read.")] = False,
    quiet: Quiet = False,
    as_json: AsJson = False,
) -> None:
    """Run a study, or resume it.

    Exit codes: 0 a feasible result, 1 every evaluation failed or the run had to stop, 2 a mistake in the input,
    3 nothing feasible, or the reliability or --max-error not reached, 130 interrupted.
    """
    from sbo.study.running import Launch

    if dry_run and designs:
        raise ValueError("--dry-run tries one design of its own and stores nothing; give it without --designs")
    if dry_run:
        from sbo.cli.dry_run import show_dry_run

        raise typer.Exit(show_dry_run(path, as_json))
    launch = Launch.of(path, budget, workers, old_runs, designs=designs or None, aim=aim_of(aim, max_error))
    if code := _exit_code(launch, follow(launch, quiet, as_json)):
        raise typer.Exit(code)


def _exit_code(launch: "Launch", study: "Study") -> Exit:
    from sbo.cli.summary import is_feasible, state_of

    if state_of(study) == "failed":
        return Exit.STOPPED
    if study.model_error:
        return Exit.INFEASIBLE if study.model_error["met"] is False else Exit.DONE
    infeasible = launch.setup.description.n_obj and not is_feasible(study)
    return Exit.INFEASIBLE if infeasible or (launch.searches and study.misses_reliability) else Exit.DONE


def follow(launch: "Launch", quiet: bool, as_json: bool) -> "Study":
    """Show a run from its start to its summary, and return the study as it then stands."""
    from sbo.cli.progress import progress, show_notes
    from sbo.evaluation.store import read_store

    setup, interrupted = launch.setup, False
    show_notes(launch.notes)
    if not quiet:
        # The first result may be hours away.
        typer.echo(f"{_opening(launch)}, {launch.workers} at a time", err=True)
    try:
        with progress(setup.store, quiet) as watcher:
            launch.run(watcher)
    except KeyboardInterrupt:
        if not setup.store.exists():
            raise
        interrupted = True
    record = launch.standing()
    try:
        show(record, as_json)
    finally:
        results, notes = launch.write_results(record)
    show_notes(notes)
    if not as_json:
        if record.description.measurements and not interrupted:
            from sbo.calibration import calibrate

            if calibration := calibrate(read_store(setup.store)):
                typer.echo(f"\n{calibration}")
        attempts = f", and each attempt's files are in {runs_of(setup.path)}" if setup.settings.solver else ""
        typer.echo(f"\nEvery evaluation is in {results}{attempts}.")
    if interrupted:
        raise typer.Exit(Exit.INTERRUPTED)
    return record


def _opening(launch: "Launch") -> str:
    from sbo.core.wording import runs_named

    if launch.repeats:
        return f"Repeating {runs_named(launch.repeats)} of {launch.setup.name}"
    if launch.listed is not None:
        return f"Running those of the {len(launch.listed):,} designs that {launch.setup.name} does not have yet"
    verb = "Resuming" if launch.setup.store.exists() else "Starting"
    return f"{verb} {launch.setup.name}: {launch.budget} evaluations in all"


def status(
    path: StudyPath = Path("study.toml"),
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write every evaluation to this table.")] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Show how a study stands, also while it runs."""
    from sbo.study.present import read_study
    from sbo.study.results import write_results

    record = read_study(path)
    if output:
        write_results(record, output, [study_file(path), store_of(path)], force)
    show(record, as_json)


def show(record: "Study", as_json: bool) -> None:
    from sbo.cli.summary import report_lines, summarize

    typer.echo(json.dumps(summarize(record), indent=2) if as_json else "\n".join(report_lines(record)))
