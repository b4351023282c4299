"""An external program as a pymoo problem."""

import copy
import os
import signal
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sbo.core.description import Description
from sbo.core.files import decoded
from sbo.core.mistakes import validate
from sbo.core.schema import ProblemTables
from sbo.core.wording import one_line
from sbo.evaluation.attempt import Readings, SimulationError, Unusable
from sbo.evaluation.describing import compared_units, describe
from sbo.evaluation.fingerprint import version_1
from sbo.evaluation.folder import stop_requested
from sbo.evaluation.secrets import redacted
from sbo.evaluation.simulators import SimulatorProblem
from sbo.evaluation.solver import job
from sbo.evaluation.solver.gradients import read_with_gradients
from sbo.evaluation.solver.inputs import Inputs
from sbo.evaluation.solver.outputs import read_outputs
from sbo.evaluation.solver.programs import with_drive_letter

TAIL_BYTES = 4000


class SolverProblem(SimulatorProblem):
    """A pymoo problem whose evaluation is a program that reads and writes files.

    The arguments are the tables of study.toml as dicts, and the keys of its [solver] table. Designs are dicts.

    `F` and `G` follow pymoo: a maximized objective is negated, and a constraint is its excess relative to its limit.
    A result's `to_frame()` has your own signs. pymoo's mixed-variable algorithms can run the problem too. They see a
    failure as infinity, and the solver gets a stepped variable's nearest allowed value.

    Parameters
    ----------
    variables, objectives, constraints
        Such as ``{"wall": {"min": 1, "max": 8}}``, ``{"mass": "minimize"}`` and ``{"stress": "<= 250"}``.
    cases, data, derived
        Such as ``{"hot": {"temp": 125}}``, ``{"lab": {"file": "lab.csv", "column": "v", "over": "t"}}`` and
        ``{"misfit": "rms(trace - lab)"}``.
    fidelities
        Such as ``{"fine": {"mesh": 80}, "coarse": {"cost": 0.1, "mesh": 20}}``.
    command
        The program and its arguments, or a list of such commands. No shell reads them. Each word is a template.
    outputs
        Where each output is, such as ``{"mass": {"file": "results.json", "key": "mass"}}``.
    templates
        The path of a Jinja template, for each input file that the solver reads.
    files
        Files and folders to copy into each attempt.
    stdin, environment, exit_codes
        A file to feed to the program, variables to add to its environment, and the codes that mean success.
    timeout
        Seconds, or text such as "2 h", after which the program and all that it started are ended.
    retries
        How often a failed design is run again. By default the search learns whether that helps.
    base
        The folder from which the paths above start.
    folder
        Where the attempts' folders go.
    name
        The title of the study in reports.
    """

    def __init__(
        self,
        *,
        variables: Mapping[str, Any],
        objectives: Mapping[str, Any] | None = None,
        constraints: Mapping[str, Any] | None = None,
        cases: Mapping[str, Any] | None = None,
        data: Mapping[str, Any] | None = None,
        derived: Mapping[str, Any] | None = None,
        fidelities: Mapping[str, Any] | None = None,
        command: Sequence[Any],
        outputs: Mapping[str, Any],
        templates: Mapping[str, str | Path] | None = None,
        files: Sequence[str | Path] = (),
        stdin: str | None = None,
        environment: Mapping[str, str | int] | None = None,
        exit_codes: Sequence[int] = (0,),
        timeout: float | str | None = None,
        retries: int | None = None,
        base: str | Path = ".",
        folder: str | Path = "runs",
        name: str = "",
    ) -> None:
        solver = {
            "command": command,
            "outputs": outputs,
            "templates": templates or {},
            "files": files,
            "stdin": stdin,
            "environment": environment or {},
            "exit_codes": exit_codes,
            "timeout": timeout,
            "retries": retries,
        }
        given = {"variables": variables, "objectives": objectives or {}, "constraints": constraints or {}}
        given |= {"cases": cases or {}, "data": data or {}, "derived": derived or {}, "solver": solver}
        tables = validate(ProblemTables, _plain(given | {"fidelities": fidelities or {}}))
        self._set_up(tables, describe(tables, name, Path(base)), Path(base).resolve(), Path(base, folder).resolve())

    @classmethod
    def of_study(cls, tables: ProblemTables, description: Description, base: Path, runs: Path) -> "SolverProblem":
        """That of a study file, which is checked and described already. Both paths are resolved."""
        problem = cls.__new__(cls)
        problem._set_up(tables, description, base, runs)
        return problem

    def _set_up(self, tables: ProblemTables, description: Description, base: Path, runs: Path) -> None:
        assert tables.solver
        self.outputs, self._compared = tables.solver.outputs, compared_units(description)
        self.inputs = Inputs(tables.solver, description, base, runs)
        super().__init__(replace(description, space=self.inputs.space), runs)
        self.time_limit = tables.solver.timeout

    def at(self, fidelity: str) -> "SolverProblem":
        twin = copy.copy(self)
        twin.description, twin.inputs = self.description.at(fidelity), self.inputs.at(fidelity)
        return twin

    def fingerprint_now(self, ignored: Collection[Path]) -> dict[str, str]:
        assert self.folder
        return self.inputs.fingerprint([*ignored, self.folder])

    def fingerprint_1(self) -> dict[str, str]:
        return version_1.of_solver(self.inputs)

    def simulate(self, design: Mapping[str, Any], folder: Path | None) -> Readings:
        """Run the solver in `folder` and read its outputs; or adopt a run that a killed study began there."""
        assert folder
        folder, environment = with_drive_letter(folder.resolve()), {}
        try:
            environment = self.inputs.environment_of(design, folder)
            mark = job.finish(folder, environment) if job.submitted(folder) else None
            if mark is None or (mark["state"] == "interrupted" and not stop_requested(folder)):
                job.clear(folder)
                job.submit(folder, self.inputs.write(design, folder))
                mark = job.finish(folder, environment)
        except ValueError as error:
            raise SimulationError(redacted(str(error), environment)) from None
        if mark["state"] != "finished":
            raise SimulationError(self._reason(mark, folder, environment))
        return self.read(folder, environment)

    def read(self, folder: Path, environment: Mapping[str, str]) -> Readings:
        """The outputs in the folder of a solver that has finished."""
        readings = read_with_gradients(self.outputs, self.description.space, folder)
        for name, data, units in self._compared:
            for own, other in zip(readings.units.get(name, ()), units, strict=False):
                if own and other and own != other:
                    raise Unusable(
                        f"{name} is in {own} where {data} is in {other}; convert the data, or spell both alike"
                    )
        for name, fault in readings.faults.items():
            readings.faults[name] = redacted(fault, environment) + _complaint(folder, environment, only_errors=True)
        for name, unread in readings.gradient_faults.items():
            readings.gradient_faults[name] = unread._replace(text=redacted(unread.text, environment))
        return readings

    def recount(self, folder: Path) -> Readings:
        """Bring the folder of a run by sbo 0.1 up to date, and read what it did not keep."""
        job.forget_environment(folder)
        return read_outputs(self.outputs, folder)

    def _reason(self, mark: dict[str, Any], folder: Path, environment: Mapping[str, str]) -> str:
        if mark["state"] == "interrupted":
            return "the solver was ended from outside"
        if mark["state"] == "timeout":
            return f"ran past the time limit of {mark['timeout']:g} s"
        program = Path(mark["program"]).name
        if mark["state"] == "unstarted":
            return f"could not start {program}: {mark['error']}"
        forgotten = "".join(f"; add {name} to solver.files?" for name in self.inputs.forgotten(folder))
        return f"{program} {_ending(mark['code'])}{_complaint(folder, environment, only_errors=False)}{forgotten}"


def _ending(code: int) -> str:
    if code < 0:
        return f"was killed by signal {-code} ({signal.strsignal(-code)})"
    # Windows's own codes are known by their hexadecimal form.
    return f"exited with code 0x{code:X}" if code >= 2**31 else f"exited with code {code}"


def _complaint(folder: Path, environment: Mapping[str, str], only_errors: bool) -> str:
    """The line near the end of the solver's messages that most likely says what went wrong."""
    lines: list[str] = []
    for path in filter(Path.is_file, (folder / "stdout.txt", folder / "stderr.txt")):
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - TAIL_BYTES, 0))
            lines += filter(str.strip, redacted(decoded(file.read()), environment).splitlines())
    lines = [line for line in lines if "error" in line.lower()] or ([] if only_errors else lines)
    return f'; it said "{one_line(lines[-1])[:200]}"' if lines else ""


def _plain(value: Any) -> Any:
    """Python's tuples, paths and NumPy numbers as the types that TOML has."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value
