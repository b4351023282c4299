"""The `sbo` command. Command modules import nothing heavy until they run, so that help and status are quick."""

from importlib import import_module
from importlib.util import find_spec

import typer

from sbo.cli.errors import guarded

app = typer.Typer(
    help="Optimize expensive simulations with surrogate models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback()
def commands() -> None:
    pass


for module, names in {
    "sbo.cli.study_commands": ("init", "run", "status"),
    "sbo.cli.table_commands": ("design", "fit", "predict", "suggest"),
    "sbo.cli.report_commands": ("report", "export"),
}.items():
    if find_spec(module):
        for name in names:
            if hasattr(import_module(module), name):
                app.command()(guarded(getattr(import_module(module), name)))
