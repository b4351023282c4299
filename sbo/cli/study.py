"""A study, as study.toml describes it."""

from dataclasses import dataclass
from pathlib import Path

from sbo.cli import expressions
from sbo.cli.schema import StudyFile, read_study_file
from sbo.evaluation.goals import Goals
from sbo.evaluation.mistakes import blame
from sbo.search.task import Task
from sbo.space import Space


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
    with blame(path):
        settings = read_study_file(path)
        space, goals = settings.space(), settings.goals()
        comparisons = []
        for name, text in settings.cheap_constraints.items():
            with blame(f"cheap_constraints.{name}"):
                comparisons += expressions.parse(text, space)
    cheap = expressions.combine(comparisons) if comparisons else None
    retries = settings.solver.retries if settings.solver else None
    task = Task(space, settings.seed, cheap, settings.initial, retries=retries)
    units = dict.fromkeys([*space.names, *goals.names], "")
    for tables in (settings.variables, settings.constraints, settings.objectives):
        units |= {name: table.unit for name, table in tables.items() if table.unit}
    return Study(path, settings, task, goals, units)
