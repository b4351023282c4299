"""A study, as study.toml describes it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sbo.core import expressions
from sbo.core.accuracy import predictable
from sbo.core.cheap import CheapConstraints
from sbo.core.description import Description
from sbo.core.failures import declared
from sbo.core.fidelities import costs_and_settings
from sbo.core.files import PathLike
from sbo.core.runs import Runs
from sbo.core.schema import PROBLEM_KEYS, StudyFile
from sbo.core.space import Space
from sbo.core.wording import blame
from sbo.evaluation.describing import describe, with_fidelities
from sbo.evaluation.fingerprint.entries import digest
from sbo.search.task import Task
from sbo.study import places
from sbo.study.aiming import Aim
from sbo.study.toml_file import read_study_file

if TYPE_CHECKING:
    from sbo.evaluation.simulators import SimulatorProblem
    from sbo.evaluation.solver.problem import SolverProblem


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
        from sbo.study.python_problem import PythonProblem

        settings, base = self.settings, self.path.resolve().parent
        with blame(self.path):
            if settings.python:
                return PythonProblem(settings.python, base, self.description, bool(settings.fidelities))
            if not settings.solver:
                raise ValueError("has no [solver] or [python] table; add one, or run the designs of `sbo suggest`")
            problem = self.solver()
            # A cluster's nodes may have programs that this machine lacks.
            if not settings.cluster:
                problem.inputs.check_programs()
                for name in self.description.fidelities:
                    with blame(f"fidelities.{name}"):
                        problem.inputs.at(name).check_programs()
            return problem

    def earlier_results(self, description: Description) -> tuple[Runs | None, list[str]]:
        """The table that `start_from` names, and the remarks on it."""
        if not self.settings.start_from:
            return None, []
        from sbo.tables.runs import read_runs

        path, results = self.path.parent / self.settings.start_from, places.results_of(self.path)
        with blame(f"{self.path}: start_from"):
            if not path.is_file():
                raise ValueError(f"there is no file {path}; paths start from the study's folder")
            if results.exists() and path.samefile(results):
                raise ValueError(f"each run rewrites {path.name}; start from a copy under another name")
            return read_runs(path, description)

    def solver(self) -> "SolverProblem":
        from sbo.evaluation.solver.problem import SolverProblem

        base, runs = self.path.resolve().parent, places.runs_of(self.path).resolve()
        return SolverProblem.of_study(self.settings, self.description, base, runs)


def load_setup(path: PathLike, known: Description | None = None, aim: Aim | None = None) -> Setup:
    """Read and check a study file, or the study.toml in a folder. A ValueError names each key at fault.

    What is `known` of a pymoo problem spares building it, which runs its code.
    """
    path = places.study_file(path)
    base = path.resolve().parent
    with blame(path):
        settings = read_study_file(path)
        settings.check()
        name = settings.name or (base.name if path.stem == "study" else path.stem)
        if settings.python and settings.python.problem:
            description = with_fidelities(replace(known or _describe_problem(settings, base), name=name), settings)
        else:
            description = describe(settings, name, base)
        if accuracy := (aim or Aim()).accuracy(settings):
            description = description if settings.solver or settings.python else accuracy.in_table(description)
            # Without an objective, a function's outputs show only once it has run.
            if description.n_obj or not description.open:
                accuracy.check(predictable(description))
        stated = _stated(settings, description, base)
        description = replace(description, failed_values=declared(settings.failed_values), stated=stated)
        description = description.keeping(settings.reliability)
        task = Task(settings.seed, cheap_of(description), settings.initial, accuracy=accuracy)
    return Setup(path, settings, description, task)


def _describe_problem(settings: StudyFile, base: Path) -> Description:
    from sbo.study.python_problem import describe_problem

    assert settings.python
    return describe_problem(settings.python, base, costs_and_settings(settings.fidelities)[1].get("", {}))


def _stated(settings: StudyFile, description: Description, base: Path) -> dict[str, Any]:
    """`verdicts` covers all that decides how runs are judged."""
    judging = settings.model_dump_json(include={*PROBLEM_KEYS, "cheap_constraints", "failed_values", "reliability"})
    table = base / (settings.start_from or "")
    return {
        "budget": settings.budget,
        "cheap_constraints": settings.cheap_constraints,
        "start_from": digest(table.read_bytes()) if table.is_file() else None,
        "verdicts": digest(judging, description.derivation, repr(description.counts)),
    }


def cheap_of(description: Description) -> CheapConstraints | None:
    """Those that its study file states."""
    parts = [part for parts in cheap_comparisons(description).values() for part in parts]
    return expressions.combine(parts).scaled(description.space) if parts else None


def cheap_comparisons(description: Description) -> dict[str, list[expressions.Comparison]]:
    comparisons = {}
    for key, text in description.stated.get("cheap_constraints", {}).items():
        with blame(f"cheap_constraints.{key}"):
            comparisons[key] = expressions.parse(text, description.space)
    return comparisons
