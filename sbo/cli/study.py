"""A study, as study.toml describes it."""

import math
from dataclasses import dataclass
from pathlib import Path

from sbo.cli import expressions
from sbo.cli.mistakes import StudyError, blame, read_study_file
from sbo.cli.schema import ConstraintTable, StudyFile, VariableTable
from sbo.evaluation.goals import Constraint, Goals, Objective
from sbo.search.task import Task
from sbo.space import Space, Variable


@dataclass(frozen=True)
class Study:
    """`settings` is the file as written. `units` has an entry, perhaps empty, for each variable and output."""

    path: Path
    settings: StudyFile
    task: Task
    goals: Goals
    units: dict[str, str]

    @property
    def name(self) -> str:
        return self.settings.name or self.path.resolve().parent.name

    @property
    def space(self) -> Space:
        return self.task.space

    @property
    def store(self) -> Path:
        return self.path.with_suffix(".db")


def load_study(path: str | Path) -> Study:
    """Read and check a study file, or the study.toml in a folder."""
    path = Path(path) / "study.toml" if Path(path).is_dir() else Path(path)
    settings = read_study_file(path)
    if not settings.variables:
        raise StudyError(
            path, "variables: is missing; add a [variables] table, with lines like x = { min = 0, max = 1 }"
        )
    variables = []
    for name, table in settings.variables.items():
        with blame(path, f"variables.{name}"):
            variables.append(_variable(name, table))
    space = Space(tuple(variables))
    goals = Goals(
        tuple(Objective(name, table.goal == "maximize") for name, table in settings.objectives.items()),
        tuple(_constraint(name, table) for name, table in settings.constraints.items()),
    )
    comparisons = []
    for name, text in settings.cheap_constraints.items():
        with blame(path, f"cheap_constraints.{name}"):
            comparisons += expressions.parse(text, space)
    cheap = expressions.combine(comparisons) if comparisons else None
    retries = settings.solver.retries if settings.solver else None
    task = Task(space, settings.seed, cheap, settings.initial, retries=retries)
    units = dict.fromkeys([*space.names, *goals.names], "")
    for tables in (settings.variables, settings.constraints, settings.objectives):
        units |= {name: table.unit for name, table in tables.items() if table.unit}
    return Study(path, settings, task, goals, units)


def _variable(name: str, table: VariableTable) -> Variable:
    if table.value is not None:
        if isinstance(table.value, str | bool):
            return Variable(name, "choice", options=(table.value,))
        whole = isinstance(table.value, int) and table.type != "real"
        return Variable(name, "integer" if whole else "real", table.value, table.value)
    if table.options:
        return Variable(name, "choice", options=tuple(table.options))
    if table.min is None or table.max is None:
        return Variable(name, "binary")
    return Variable(name, table.type or "real", table.min, table.max, table.log, digits=table.digits)


def _constraint(name: str, table: ConstraintTable) -> Constraint:
    if table.equals is not None:
        return Constraint(name, table.equals, table.equals, table.tolerance)
    return Constraint(name, -math.inf if table.min is None else table.min, math.inf if table.max is None else table.max)
