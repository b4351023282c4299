"""The command `yield`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from sbo.cli.errors import Exit
from sbo.cli.study_commands import AsJson, Quiet, StudyPath, Workers


def yield_(
    path: StudyPath = Path("study.toml"),
    run: Annotated[int | None, typer.Option(metavar="ID", help="This run's design, in place of the best.")] = None,
    values: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change one value of that design.")
    ] = None,
    runs: Annotated[int, typer.Option(min=0, help="Spend so many true runs to narrow the interval.")] = 0,
    workers: Workers = None,
    quiet: Quiet = False,
    as_json: AsJson = False,
) -> None:
    """Estimate the share of a design's copies that meet all limits as built, and name what is to blame."""
    from sbo.cli.progress import progress, show_notes
    from sbo.study.yields import Question

    if faulty := [text for text in values or () if "=" not in text]:
        raise ValueError(f"--set {faulty[0]}: write a name and a value, as in --set wall=3.5")
    pairs = (text.split("=", 1) for text in values or ())
    question = Question(run, {name.strip(): value.strip() for name, value in pairs}, runs)
    study = question.study(path)
    x, notes = question.design_in(study), study.notes
    if runs:
        launch = question.launch(path, study, x, workers)
        show_notes(launch.notes)
        try:
            with progress(launch.setup.store, quiet) as watcher:
                launch.run(watcher)
        except KeyboardInterrupt:
            typer.echo(f"Interrupted. The runs so far are kept, and `{launch.resume}` goes on.", err=True)
            raise typer.Exit(Exit.INTERRUPTED) from None
        show_notes(launch.write_results(launch.standing())[1])
        notes = (study := question.study(path)).notes
    estimate = question.answer(study, x)
    if as_json:
        typer.echo(json.dumps({**vars(estimate), "notes": list(notes)}, indent=2))
        return
    advice = "These figures are estimates, from models of the runs."
    if not runs and estimate.high - estimate.low > 1e-3:
        advice += " With --runs 20, further runs narrow the interval."
    typer.echo("\n\n".join([str(estimate), advice, *notes]))
