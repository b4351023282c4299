"""The keys of study.toml. Its variables, goals and solver are also the arguments of `SolverProblem`."""

import re
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, FiniteFloat, field_validator, model_validator

from sbo.core.fidelities import checked_table
from sbo.core.keys import FilePath, Keys
from sbo.core.remaining import read_amount
from sbo.core.scatter import Scatter
from sbo.core.solver_schema import DataTable, SolverTable
from sbo.core.variable import Variable
from sbo.core.wording import blame

MOST_CASES = 500
SPELLINGS = {"min": "minimize", "minimise": "minimize", "max": "maximize", "maximise": "maximize"}
SIGNS = {"<=": "max", "≤": "max", ">=": "min", "≥": "min", "=": "equals", "==": "equals"}


class VariableTable(Keys):
    type: Literal["real", "integer", "binary", "choice"] | None = None
    min: FiniteFloat | None = None
    max: FiniteFloat | None = None
    log: bool = False
    options: list[Any] | None = Field(None, min_length=1)
    value: Any = None
    start: Any = None
    step: FiniteFloat | None = None
    when: str | None = None
    digits: int | None = Field(None, ge=1, le=17)
    unit: str = ""
    was: Any = None
    std: Any = None
    band: Any = None

    @model_validator(mode="before")
    @classmethod
    def _table(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            raise ValueError("must be a table, such as { min = 1, max = 5 }, { options = [1, 5] } or { value = 3 }")
        return value

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        allows: set[str]
        if self.value is not None:
            kind, needs, allows = "fixed", {"value"}, set()
        elif self.type == "choice" or (self.type is None and self.options):
            kind, needs, allows = "choice", {"options"}, {"start"}
        elif self.type == "binary":
            kind, needs, allows = "binary", set(), {"start"}
        else:
            kind, needs, allows = self.type or "real", {"min", "max"}, {"log", "digits", "start", "step"}
        if missing := sorted(needs - self.model_fields_set):
            raise ValueError(f"needs {' and '.join(reversed(missing))}, as a {kind} variable")
        if extra := sorted(self.model_fields_set - needs - allows - {"type", "unit", "was", "when", "std", "band"}):
            raise ValueError(f"is a {kind} variable, which takes no {' or '.join(extra)}; remove that")
        options = self.options or ([] if self.value is None else [self.value])
        if not all(isinstance(option, str | int | float) for option in options):
            raise ValueError("takes only text, numbers, true or false as its options or value")
        if len(set(options)) < len(options):
            raise ValueError("lists an option twice; remove one")
        return self

    def variable(self, name: str) -> Variable:
        variable = replace(self._range(name), step=self.step, when=self.when)
        if self.std is not None and self.band is not None:
            raise ValueError("has both std, for a normal scatter, and band, for a uniform one; keep one")
        variable = variable.scattering(Scatter.of(self.std, "std") or Scatter.of(self.band, "band", "uniform"))
        return variable if self.start is None else variable.starting_at(self.start)

    def _range(self, name: str) -> Variable:
        if isinstance(self.value, str | bool):
            return Variable(name, "choice", options=(self.value,))
        if self.value is not None:
            whole = isinstance(self.value, int) and self.type != "real"
            return Variable(name, "integer" if whole else "real", self.value, self.value)
        if self.options:
            return Variable(name, "choice", options=tuple(self.options))
        if self.min is None or self.max is None:
            return Variable(name, "binary")
        return Variable(name, self.type or "real", self.min, self.max, self.log, digits=self.digits)


class ObjectiveTable(Keys):
    goal: Literal["minimize", "maximize"]
    unit: str = ""

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: Any) -> Any:
        table = value if isinstance(value, dict) else {"goal": value}
        if not isinstance(table.get("goal"), str):
            return table
        goal = table["goal"].strip().lower()
        return table | {"goal": SPELLINGS.get(goal, goal)}


class ConstraintTable(Keys):
    min: FiniteFloat | None = None
    max: FiniteFloat | None = None
    equals: FiniteFloat | None = None
    tolerance: FiniteFloat | None = Field(None, gt=0)
    unit: str = ""

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return value
        match = re.fullmatch(r"\s*([<>=]=|[≤≥=])\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*", str(value))
        if not match:
            raise ValueError(
                f'{value!r} is not a limit; write "<= 250", ">= 2", "= 0" or {{ max = 250, unit = "MPa" }}'
            )
        return {SIGNS[match[1]]: float(match[2])}

    @model_validator(mode="after")
    def _limits(self) -> Self:
        if (self.equals is None) == (self.min is None and self.max is None):
            raise ValueError("needs min, max or both, or else equals")
        if self.tolerance and self.equals is None:
            raise ValueError("has a tolerance, which only goes with equals; move the limit instead")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("has min above max; swap them")
        return self


class DerivedTable(Keys):
    expression: str
    unit: str = ""

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: Any) -> Any:
        return (
            value if isinstance(value, dict) else {"expression": str(value) if type(value) in (int, float) else value}
        )


PROBLEM_KEYS = ("variables", "objectives", "constraints", "cases", "data", "derived", "fidelities")


class ProblemTables(Keys):
    variables: dict[str, VariableTable] = Field(default_factory=dict)
    objectives: dict[str, ObjectiveTable] = Field(default_factory=dict)
    constraints: dict[str, ConstraintTable] = Field(default_factory=dict)
    solver: SolverTable | None = None
    cases: dict[str, dict[str, Any]] = Field({}, max_length=MOST_CASES)
    data: dict[str, DataTable] = Field(default_factory=dict)
    derived: dict[str, DerivedTable] = Field(default_factory=dict)
    fidelities: Annotated[dict[str, dict[str, Any]], AfterValidator(checked_table)] = Field(default_factory=dict)

    @field_validator("cases")
    @classmethod
    def _alike(cls, cases: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        keys = {key for settings in cases.values() for key in settings}
        for case, settings in cases.items():
            # It names a folder too.
            if not re.fullmatch(r"\w[\w+-]*", case) or [other.lower() for other in cases].count(case.lower()) > 1:
                raise ValueError(f"{case!r} needs a name of its own, of letters, digits, _ and -")
            if missing := sorted(keys - set(settings)):
                raise ValueError(f"{case} has no {missing[0]}, which other cases have; give every case the same keys")
            if not all(isinstance(value, str | int | float) for value in settings.values()):
                raise ValueError(f"{case} takes only text, numbers, true or false")
        return cases


class PythonTable(Keys):
    function: FilePath | None = None
    problem: FilePath | None = None
    arguments: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.function is None) == (self.problem is None):
            raise ValueError('needs either function = "model.py:simulate" or problem = "model.py:MyProblem"')
        return self


class ClusterTable(Keys):
    address: str | None = None
    queue: Literal["slurm", "pbs"] | None = None
    options: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.address is None) == (self.queue is None):
            raise ValueError('needs either the address of a Dask scheduler, or queue = "slurm" or "pbs"')
        if self.address and self.options:
            raise ValueError("has options, which only go with a queue; remove them")
        return self


class StudyFile(ProblemTables):
    name: str | None = None
    budget: int | None = Field(None, ge=1)
    min_gain: str | float | None = None
    reliability: Any = None
    aim: Literal["optimum", "model"] | None = None
    max_error: Any = None
    model_outputs: list[str] = Field(default_factory=list)
    workers: int | None = Field(None, ge=1)
    seed: int = Field(1, ge=0)
    initial: int | None = Field(None, ge=1)
    start_from: FilePath | None = None
    failed_values: list[FiniteFloat] | None = None
    cheap_constraints: dict[str, str] = Field(default_factory=dict)
    python: PythonTable | None = None
    cluster: ClusterTable | None = None

    def check(self) -> None:
        """Refuse keys that do not go together."""
        if self.min_gain is not None:
            with blame("min_gain"):
                read_amount(self.min_gain)
        if self.python and self.solver:
            raise ValueError("has both [python] and [solver]; keep one")
        if self.initial and self.start_from:
            raise ValueError("initial: the table in start_from takes the place of an initial design; remove one")
        given = sorted(self.model_fields_set & set(PROBLEM_KEYS) - {"fidelities"})
        if given and self.python and self.python.problem:
            raise ValueError(f"{given[0]}: a pymoo problem brings its own; remove the table")
