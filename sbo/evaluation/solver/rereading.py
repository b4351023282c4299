"""Stored runs, with their outputs read afresh from their folders."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from sbo.core.description import AXIS, VALUES, in_case
from sbo.core.runs import Evaluation, Status
from sbo.core.wording import runs_named
from sbo.evaluation.attempt import Outcome, Readings, judge
from sbo.evaluation.cases import case_job, merged
from sbo.evaluation.folder import PROGRAM, read_record
from sbo.evaluation.solver.inputs import GRADIENT_OF
from sbo.evaluation.solver.job import forget_environment
from sbo.evaluation.solver.problem import SolverProblem


def reread(problem: SolverProblem, runs: Sequence[Evaluation], unchanged: Collection[str]) -> list[Evaluation]:
    """Those that could be read, or a ValueError if a result would be lost. `unchanged` outputs are read as before.

    A run whose solver failed has nothing to read, and an earlier result follows its table.
    """
    assert problem.folder
    wanted = (Status.DONE, Status.FAILED, Status.GUIDING)
    problems = {"": problem} | {name: problem.at(name) for name in problem.description.fidelities}
    read, gone, faults, found = [], list[tuple[int, Path]](), dict[str, str](), set[str]()
    for run in (run for run in runs if run.status in wanted and not run.earlier):
        if (own := problems.get(run.fidelity)) is None:
            continue
        try:
            cases = {case: _readings(own, run, case, unchanged) for case in problem.description.case_names}
        except FileNotFoundError as error:
            if run.status != Status.FAILED and not (run.forgotten or run.fidelity):
                gone.append((run.id, Path(*error.args)))
            elif run.status != Status.FAILED and not problem.outputs.keys() <= set(unchanged):
                read.append(run.set_aside("its files were gone when the outputs were read afresh"))
            continue
        for readings in cases.values():
            found |= {*readings, *map(GRADIENT_OF.format, readings.gradients)}
            texts = {GRADIENT_OF.format(name): fault.text for name, fault in readings.gradient_faults.items()}
            faults = {name: f"in run {run.id}, {text}" for name, text in (readings.faults | texts).items()} | faults
        read.append(_ended(run, merged({case: judge(own.description, one) for case, one in cases.items()})))
    if gone:
        raise ValueError(
            f"cannot read {runs_named(number for number, _ in gone)} afresh: {gone[0][1]} is gone. Put that back, or "
            "first set aside what is gone, with `sbo runs forget`"
        )
    for name in (name for name in faults if name not in found and name not in unchanged):
        raise ValueError(f"{name} can be read in no run: {faults[name]}")
    return read


def _readings(problem: SolverProblem, run: Evaluation, case: str, unchanged: Collection[str]) -> Readings:
    assert problem.folder
    design, folder = case_job(problem.description, run.design, problem.folder / run.name, case)
    if not folder.is_dir() or (run.status == Status.FAILED and not _finished(folder)):
        raise FileNotFoundError(folder)
    forget_environment(folder)
    readings = problem.read(folder, problem.inputs.environment_of(design, folder))
    for name in list(readings.faults):
        held, path = in_case(name, case), folder / problem.outputs[name].file
        if (value := run.arrays.get(held, run.values.get(held))) is None:
            continue
        if name not in unchanged:
            if not path.exists():
                raise FileNotFoundError(path)
            continue
        # Large files are often deleted or cut short, and what was read from them still holds.
        readings[name] = value
        readings.tallies |= {name: run.tallies[held]} if run.tallies and held in run.tallies else {}
        readings.beside |= {
            name + e: run.arrays[held + e] for e in (AXIS, VALUES, VALUES + AXIS) if held + e in run.arrays
        }
        del readings.faults[name]
    for name in problem.outputs:
        if GRADIENT_OF.format(name) in unchanged and (gradient := run.gradients.get(in_case(name, case))):
            # As with the values, and the order of the variables may have changed since.
            readings.gradients[name] = gradient
    return readings


def _finished(folder: Path) -> bool:
    return (read_record(folder / PROGRAM.mark) or {}).get("state") == "finished"


def _ended(run: Evaluation, outcome: Outcome) -> Evaluation:
    again = replace(outcome.of(run), started=run.started, ended=run.ended)
    return replace(again, status=run.status) if run.status == Status.GUIDING else again
