"""The commands that take a table, give one, or both. Tables go to standard output and remarks to standard error."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sbo.cli.aim_options import AimOption, MaxErrorOption, aim_of

if TYPE_CHECKING:
    from sbo.tables.table import Table

FORMATS = "A table: CSV, TSV, whitespace or xlsx."

StudyPath = Annotated[Path, typer.Argument(metavar="STUDY", help="A study.toml, or its folder.")]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="A .csv, .tsv or .xlsx; standard output if absent.")
]
Sheet = Annotated[str | None, typer.Option(help="The sheet of a spreadsheet; the fullest visible one if absent.")]
Decimal = Annotated[str | None, typer.Option(help="The decimal mark, . or , where 1,234 could be read both ways.")]
HeaderLine = Annotated[int | None, typer.Option(metavar="LINE", help="The line with the column names; 0 if none.")]
Encoding = Annotated[str | None, typer.Option(help="The table's encoding, if not UTF-8 or Windows-1252: e.g. cp932.")]
Force = Annotated[bool, typer.Option("--force", help="Replace the output file even if its data would be lost.")]
FailedValue = Annotated[
    list[str] | None,
    typer.Option(help="A number that marks a failed run, or 'none'. If absent, 1e30 and the like are recognized."),
]


def design(
    study: StudyPath,
    count: Annotated[int | None, typer.Option("--count", "-n", help="Default: 10 for each variable.")] = None,
    method: Annotated[str, typer.Option(help="lhs, sobol or factorial.")] = "lhs",
    levels: Annotated[list[str] | None, typer.Option(help="Factorial levels: 3, or width=5 for one variable.")] = None,
    existing: Annotated[
        list[Path] | None, typer.Option(help="A table whose gaps the new designs fill; the study's runs if absent.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="The study's seed if absent.")] = None,
    output: Output = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    header: HeaderLine = None,
    encoding: Encoding = None,
    force: Force = False,
) -> None:
    """Plan a set of runs that covers the study's variables."""
    from sbo.study.planning import plan_design
    from sbo.study.replacing import check_plan_output
    from sbo.study.setup import load_setup
    from sbo.tables.writer import check_table_output, write_table

    setup = load_setup(study)
    check_table_output(output, [setup.path, *(existing or [])])
    check_plan_output(None if force else output, setup.space.names)
    table = _load(existing, setup.space.names, sheet, decimal, header, encoding) if existing else None
    frame, notes = plan_design(setup, count, method, _levels(levels, setup.space.names), None, table, seed)
    _tell(notes)
    write_table(frame.reindex(columns=[*frame.columns, *setup.description.tabulated.output_names]), output)
    _tell([f"wrote {len(frame):,} designs to {output}"] if output else [])


def suggest(
    study: StudyPath,
    tables: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[TABLE]...", help="The runs so far; those in the study's store if absent."),
    ] = None,
    count: Annotated[int, typer.Option("--count", "-n", help="How many designs to suggest.")] = 1,
    aim: AimOption = None,
    max_error: MaxErrorOption = None,
    output: Output = None,
    failed_value: FailedValue = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    header: HeaderLine = None,
    encoding: Encoding = None,
    force: Force = False,
) -> None:
    """Suggest the next designs to run, with predictions.

    A row with empty outputs is pending. Write 'failed' in an output to mark a run that failed.
    """
    from sbo.study.replacing import check_plan_output
    from sbo.study.setup import load_setup
    from sbo.study.suggesting import plan_next
    from sbo.tables.writer import check_table_output, write_table

    setup = load_setup(study, aim=aim_of(aim, max_error))
    check_table_output(output, [setup.path, *(tables or [])])
    check_plan_output(None if force else output, setup.space.names)
    wanted = [*setup.space.names, *setup.description.tabulated.output_names]
    runs = _load(tables, wanted, sheet, decimal, header, encoding) if tables else ()
    frame, notes = plan_next(setup, runs, count, _failed_values(failed_value))
    _tell([*notes, frame.attrs["summary"]])
    write_table(frame, output)
    _tell([f"wrote {len(frame):,} designs to {output}"] if output else [])


def fit(
    tables: Annotated[list[Path], typer.Argument(metavar="TABLE...", help=f"{FORMATS} Or one study, for its results.")],
    outputs: Annotated[list[str] | None, typer.Option("--outputs", "-y", help="Columns to predict: a,b or y*.")] = None,
    inputs: Annotated[
        list[str] | None, typer.Option("--inputs", "-x", help="Columns to predict from; the others if absent.")
    ] = None,
    study: Annotated[Path | None, typer.Option(help="A study.toml that names the inputs and outputs.")] = None,
    categorical: Annotated[list[str] | None, typer.Option(help="Inputs whose numbers are only labels.")] = None,
    gradients: Annotated[
        list[str] | None,
        typer.Option(help="Gradient columns: a list, a template like d_{output}_{input}, or 'none'. Default: dy/dx."),
    ] = None,
    fidelity: Annotated[
        str | None,
        typer.Option(help="The column that tells coarse rows from true ones, or 'none'; 'fidelity' if absent."),
    ] = None,
    true_fidelity: Annotated[str | None, typer.Option(help="The true rows' label. Default: highest or finest.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The model file; the first table's name with .sbo if absent.")
    ] = None,
    effort: Annotated[float, typer.Option(help="Below 1 is quicker, above 1 more accurate.")] = 1.0,
    keep_all: Annotated[bool, typer.Option("--keep-all", help="Fit even the values that look wrong.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False,
    failed_value: FailedValue = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    header: HeaderLine = None,
    encoding: Encoding = None,
    force: Force = False,
) -> None:
    """Fit a model to a study or to tables, and report its cross-validated error."""
    from sbo.cli.fit_summary import fit_lines, summarize_fit
    from sbo.core.files import check_output
    from sbo.study.fitting import fit_model, rows_to_fit
    from sbo.study.places import store_of
    from sbo.study.replacing import check_own_output
    from sbo.study.setup import load_setup
    from sbo.tables.training import Extras

    extras = Extras(gradients, fidelity, true_fidelity)
    output = output or store_of(tables[0]).with_suffix(".sbo")
    setup = load_setup(study) if study else None
    check_output(output, [*tables, store_of(tables[0]), *([setup.path] if setup else [])])
    if not force:
        check_own_output(output, b"model.json", "model file")
    reading = {"sheet": sheet, "decimal": decimal, "header": header, "encoding": encoding}
    markers = _failed_values(failed_value)
    table, runs = rows_to_fit(tables, outputs, inputs, categorical, markers, setup, extras, **reading)
    _tell(table.report)

    from sbo.exchange.model_file import save

    model = fit_model(table, runs, effort, robust=not keep_all, verbose=True)
    save(model, output)
    facts = summarize_fit(model, runs, table.left_out, output)
    typer.echo(json.dumps(facts, indent=2) if as_json else fit_lines(facts))


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")],
    table: Annotated[Path, typer.Argument(metavar="TABLE", help=FORMATS)],
    output: Output = None,
    level: Annotated[float, typer.Option(help="The share of true values that an interval should hold.")] = 0.95,
    sheet: Sheet = None,
    decimal: Decimal = None,
    header: HeaderLine = None,
    encoding: Encoding = None,
    force: Force = False,
) -> None:
    """Add predictions to a table, with intervals and a flag on rows outside the model's data."""
    from sbo.exchange.model_file import load
    from sbo.study.predicting import predict_rows
    from sbo.study.replacing import check_prediction_output
    from sbo.surrogate.outline import input_names
    from sbo.tables.writer import check_table_output, write_table

    check_table_output(output, [model, table])
    fitted = load(model)
    rows = _load([table], input_names(fitted), sheet, decimal, header, encoding)
    check_prediction_output(None if force else output, input_names(fitted), rows)
    frame, notes = predict_rows(fitted, rows, level)
    _tell(notes)
    write_table(frame, output)
    _tell([f"wrote {len(frame):,} rows to {output}"] if output else [])


def _load(
    paths: list[Path],
    wanted: list[str],
    sheet: str | None,
    decimal: str | None,
    header: int | None,
    encoding: str | None,
) -> "Table":
    from sbo.tables.reader import load_tables

    return load_tables(paths, wanted=wanted, sheet=sheet, decimal=decimal, header=header, encoding=encoding)


def _tell(notes: list[str]) -> None:
    for note in notes:
        typer.echo(note, err=True)


def _failed_values(given: list[str] | None) -> tuple[float, ...] | None:
    try:
        return tuple(float(value) for value in given if value.lower() != "none") if given else None
    except ValueError:
        raise ValueError(f"--failed-value takes a number or 'none', not {given}") from None


def _levels(given: list[str] | None, names: list[str]) -> dict[str, Any] | None:
    pairs = [entry.rpartition("=") for each in given or [] for entry in each.split(",")]
    if not all(count.strip().isdecimal() for _, _, count in pairs):
        raise ValueError(f"--levels takes a whole number, or a name and a number as in width=5, not {given}")
    levels = {name.strip(): int(count) for name, _, count in pairs}
    return (dict.fromkeys(names, levels.pop("")) | levels if "" in levels else levels) or None
