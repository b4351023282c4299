"""The `sbo` command. Command modules import nothing heavy until they run, so that help and status are quick."""

import typer

from sbo.cli.errors import guarded
from sbo.cli.report_commands import export, report
from sbo.cli.runs_commands import forget, keep, repeat, reread, restore
from sbo.cli.study_commands import init, run, status
from sbo.cli.table_commands import design, fit, predict, suggest
from sbo.cli.yield_command import yield_

app = typer.Typer(
    help="Optimize expensive simulations with surrogate models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

for command in (init, run, status, report, design, fit, predict, suggest, export):
    app.command()(guarded(command))
app.command("yield")(guarded(yield_))

runs = typer.Typer(help="Forget, repeat or reread a study's runs.", no_args_is_help=True, rich_markup_mode=None)
for edit in (forget, restore, repeat, reread, keep):
    runs.command()(guarded(edit))
app.add_typer(runs, name="runs")
