"""A study, as study.toml describes it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from sbo.core import expressions
from sbo.core.description import Description
from sbo.core.failures import declared
from sbo.core.files import PathLike
from sbo.core.schema import PROBLEM_KEYS, StudyFile
from sbo.core.space import Space
from sbo.core.wording import blame
from sbo.evaluation.describing import describe
from sbo.search.task import Task
from sbo.study import places
from sbo.study.toml_file import read_study_file

if TYPE_CHECKING:
    from sbo.evaluation.simulators import SimulatorProblem


@dataclass(frozen=True)
class Setup:
    """`settings` is the file as written."""

    path: Path
    settings: StudyFile
    description: Description
    task: Task

    @property
    def name(self) -> str:
        return self.description.name

    @property
    def space(self) -> Space:
        return self.description.space

    @property
    def store(self) -> Path:
        return places.store_of(self.path)

    def problem(self) -> "SimulatorProblem":
        """What evaluates the designs, once its files have been found and checked."""
        from sbo.evaluation.solver.problem import SolverProblem
        from sbo.study.python_problem import PythonProblem

        settings, base = self.settings, self.path.resolve().parent
        with blame(self.path):
            if not self.description.n_obj:
                raise ValueError('objectives: is missing; add one, such as mass = "minimize"')
            if settings.python:
                return PythonProblem(settings.python, base, self.description)
            if not settings.solver:
                raise ValueError("has no [solver] or [python] table; add one, or run the designs of `sbo suggest`")
            tables = settings.model_dump(include=set(PROBLEM_KEYS), exclude_unset=True)
            runs = places.runs_of(self.path).resolve()
            solver = settings.solver.model_dump(exclude_unset=True)
            problem = SolverProblem(**tables, **solver, base=base, folder=runs, name=self.name)
            problem.description = replace(problem.description, failed_values=self.description.failed_values)
            # A cluster's nodes may have programs that this machine lacks.
            if not settings.cluster:
                problem.inputs.check_programs()
            return problem


def load_setup(path: PathLike) -> Setup:
    """Read and check a study file, or the study.toml in a folder. A ValueError names each key at fault."""
    path = places.study_file(path)
    base = path.resolve().parent
    with blame(path):
        settings = read_study_file(path)
        settings.check()
        name = settings.name or (base.name if path.stem == "study" else path.stem)
        if settings.python and settings.python.problem:
            from sbo.study.python_problem import describe_problem

            description = replace(describe_problem(settings.python, base), name=name)
        else:
            description = describe(settings, name, base)
        description = replace(description, failed_values=declared(settings.failed_values))
        comparisons = cheap_comparisons(settings, description.space)
    cheap = expressions.combine([part for parts in comparisons.values() for part in parts]) if comparisons else None
    task = Task(settings.seed, cheap and cheap.scaled(description.space), settings.initial)
    return Setup(path, settings, description, task)


def cheap_comparisons(settings: StudyFile, space: Space) -> dict[str, list[expressions.Comparison]]:
    comparisons = {}
    for key, text in settings.cheap_constraints.items():
        with blame(f"cheap_constraints.{key}"):
            comparisons[key] = expressions.parse(text, space)
    return comparisons
