"""The commands `report` and `export`."""

from pathlib import Path
from typing import Annotated

import typer

from sbo.cli.table_commands import Force
from sbo.core.files import check_output
from sbo.study.places import store_of, study_file


def report(
    source: Annotated[Path, typer.Argument(help="A study file, its folder or store, or a model file.")] = Path(),
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The page to write. Default: NAME-report.html, beside SOURCE.")
    ] = None,
    show: Annotated[
        list[str] | None, typer.Option(help="An output to plot; repeat for more. Default: up to six.", metavar="NAME")
    ] = None,
    title: Annotated[str, typer.Option(help="The heading of the page.", show_default=False)] = "",
    force: Force = False,
) -> None:
    """Write one HTML page, which works offline, on a study or a fitted model."""
    source, store = study_file(source), store_of(source)
    if not store.exists() and source.exists():
        raise FileNotFoundError(f"{source} has no results yet; `sbo run` starts it")
    if not store.exists():
        raise FileNotFoundError(f"there is no {source}; name a study file, a store or a model file")
    if store.suffix.lower() in (".csv", ".tsv", ".txt", ".dat", ".xlsx"):
        raise ValueError(f"{source} is a table; make a model of it with `sbo fit`, and report on that")
    output = output or source.with_name(f"{source.stem}-report.html")
    check_output(output, [source, store])

    from sbo.study.replacing import check_own_output
    from sbo.study.reporting import Report

    if not force:
        check_own_output(output, b"<!DOCTYPE html>", "web page")
    Report(source, show, title).write(output)
    typer.echo(f"Wrote {output}")


def export(
    model: Annotated[Path, typer.Argument(help="A model file from `sbo fit`, or a study to fit one to.")],
    output: Annotated[Path, typer.Argument(help="The file to write: NAME.c, NAME.onnx or NAME.fmu.")],
    platform: Annotated[
        list[str] | None,
        typer.Option(help="An FMU's binary: win64, linux64 or darwin64; repeat for more. Default: this machine's."),
    ] = None,
    force: Force = False,
) -> None:
    """Write a fitted model as C99 source, as ONNX, or as an FMU for system simulators."""
    check_output(output, [model, store_of(model)])

    from sbo.exchange.formats import ENDINGS
    from sbo.study import exporting
    from sbo.study.replacing import check_own_output

    if not force and output.suffix.lower() in ENDINGS:
        check_own_output(output, b"sbo", "model that sbo exported")
    exporting.export(model, output, platforms=platform or ())
    typer.echo(f"Wrote {output}")
