"""`sbo run --dry-run`: what is read from one design, at each fidelity."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import typer

from sbo.cli.errors import Exit
from sbo.cli.progress import show_notes
from sbo.cli.summary import LISTED, value_lines
from sbo.core.description import Description
from sbo.core.runs import Evaluation, Runs
from sbo.core.study import Study
from sbo.core.wording import duration
from sbo.evaluation.attempt import Simulator
from sbo.evaluation.fidelities import own_fidelities
from sbo.study.running import dry_run
from sbo.study.setup import Setup, load_setup


def show_dry_run(path: Path, as_json: bool) -> Exit:
    setup = load_setup(path)
    problem, trials = setup.problem(), {}
    show_notes(setup.earlier_results(setup.description)[1])
    for name, simulator in {"": problem, **own_fidelities(problem)}.items():
        description, trials[name] = _trial(setup, simulator)
        if not as_json:
            typer.echo("\n".join(_lines(description, trials[name], name)))
    mistaken = any(trial["reason"] or trial.get("gradient_faults") for trial in trials.values())
    if as_json:
        shown = trials.pop("")
        typer.echo(json.dumps(shown | ({"fidelities": trials} if trials else {}), indent=2, default=str))
    return Exit.STOPPED if mistaken else Exit.DONE


def _trial(setup: Setup, simulator: Simulator) -> tuple[Description, dict[str, Any]]:
    design, outcome, folder = dry_run(setup, simulator)
    runs = Study(Runs.of(simulator.description, [outcome.of(Evaluation(0, "", design))])).as_shown().runs
    shown: dict[str, Any] = {
        "variables": design,
        "outputs": runs.recorded(0).values,
        "reason": runs.reason(0),
        "seconds": (outcome.ended or 0) - (outcome.started or 0),
        "counts": {name: tally.found for name, tally in (outcome.tallies or {}).items()},
        "folder": folder and str(folder),
    }
    if runs.gradients is not None:
        names, rows = runs.description.space.names, zip(runs.description.output_names, runs.gradients[0], strict=True)
        slopes = {output: {names[k]: float(row[k]) for k in np.flatnonzero(np.isfinite(row))} for output, row in rows}
        shown["gradients"] = {output: own for output, own in slopes.items() if own}
    if outcome.gradient_faults:
        shown["gradient_faults"] = [fault.text for fault in outcome.gradient_faults.values()]
    return runs.description, shown


def _lines(description: Description, trial: dict[str, Any], fidelity: str) -> list[str]:
    ran = f"ran for {duration(trial['seconds'])}" + f" in {trial['folder']}" * bool(trial["folder"])
    lines = [f"\nAt the fidelity {fidelity}, it {ran}." if fidelity else f"One design {ran}. Nothing was stored."]
    lines += value_lines(description, trial["variables"] | trial["outputs"])
    for name, count in trial["counts"].items():
        lines += [f"{name} {'comes from' if name in trial['outputs'] else 'has'} {count:,} values."] * (count > 1)
    for name, slopes in trial.get("gradients", {}).items():
        parts = [f"{slope:.6g} by {variable}" for variable, slope in slopes.items()]
        more = f" and {len(parts) - LISTED} more" * (len(parts) > LISTED)
        lines.append(f"The gradient of {name} is {', '.join(parts[:LISTED])}{more}.")
    lines += [f"A gradient is missing: {text}" for text in trial.get("gradient_faults", ())]
    return lines + [f"It failed: {trial['reason']}"] * bool(trial["reason"])
