"""Variables, goals and solvers as users write them: the tables of study.toml, and the arguments of `SolverProblem`."""

import math
import re
from pathlib import PureWindowsPath
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    field_validator,
    model_validator,
)

from sbo.evaluation.goals import Constraint, Goals, Objective
from sbo.space import Space, Variable

SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
SPELLINGS = {"min": "minimize", "minimise": "minimize", "max": "maximize", "maximise": "maximize"}
SIGNS = {"<=": "max", "≤": "max", ">=": "min", "≥": "min", "=": "equals", "==": "equals"}


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(s|m|min|h|d)\s*", value)
    if not match:
        raise ValueError(f'{value!r} is not a time; write seconds, or text such as "90 s", "20 min" or "2 h"')
    return float(match[1]) * SECONDS[match[2]]


def _words(value: Any) -> Any:
    if isinstance(value, str):
        words = ", ".join(f'"{word}"' for word in value.split())
        raise ValueError(f"must be a list of words, since no shell reads it; write [{words}]")
    return value


def _inside(name: str) -> str:
    # Windows paths take both kinds of slash, so they serve to check either.
    path = PureWindowsPath(name)
    if path.anchor or ".." in path.parts or not path.parts:
        raise ValueError(f"{name!r} must be a path inside the attempt's folder, which no other attempt shares")
    return name


AttemptFile = Annotated[str, AfterValidator(_inside)]


class Table(BaseModel):
    # Strict, so that `log = "no"` or `budget = true` is a mistake and not a guess.
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class VariableTable(Table):
    type: Literal["real", "integer", "binary", "choice"] | None = None
    min: FiniteFloat | None = None
    max: FiniteFloat | None = None
    log: bool = False
    options: list[Any] | None = Field(None, min_length=1)
    value: Any = None
    digits: int | None = Field(None, ge=1, le=17)
    unit: str = ""

    @model_validator(mode="before")
    @classmethod
    def _table(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            raise ValueError("must be a table, such as { min = 1, max = 5 }, { options = [1, 5] } or { value = 3 }")
        return value

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.value is not None:
            kind, needs, allows = "fixed", {"value"}, set()
        elif self.type == "choice" or (self.type is None and self.options):
            kind, needs, allows = "choice", {"options"}, set()
        elif self.type == "binary":
            kind, needs, allows = "binary", set(), set()
        else:
            kind, needs, allows = self.type or "real", {"min", "max"}, {"log", "digits"}
        if missing := sorted(needs - self.model_fields_set):
            raise ValueError(f"needs {' and '.join(reversed(missing))}, as a {kind} variable")
        if extra := sorted(self.model_fields_set - needs - allows - {"type", "unit"}):
            raise ValueError(f"is a {kind} variable, which takes no {' or '.join(extra)}; remove that")
        options = self.options or ([] if self.value is None else [self.value])
        if not all(isinstance(option, str | int | float) for option in options):
            raise ValueError("takes only text, numbers, true or false as its options or value")
        if len(set(options)) < len(options):
            raise ValueError("lists an option twice; remove one")
        return self

    def variable(self, name: str) -> Variable:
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


class ObjectiveTable(Table):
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


class ConstraintTable(Table):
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

    def constraint(self, name: str) -> Constraint:
        if self.equals is not None:
            return Constraint(name, self.equals, self.equals, self.tolerance)
        return Constraint(name, -math.inf if self.min is None else self.min, math.inf if self.max is None else self.max)


class OutputTable(Table):
    file: AttemptFile = "stdout.txt"
    key: str | None = None
    column: str | int | None = None
    pattern: str | None = None
    take: Literal["last", "first", "min", "max", "absmax", "mean", "sum"] = "last"

    @field_validator("pattern")
    @classmethod
    def _one_group(cls, pattern: str) -> str:
        try:
            groups = re.compile(pattern).groups
        except re.error as error:
            raise ValueError(f"is not a regular expression ({error}); put \\ before a plain ( ) [ ] * + or ?") from None
        if groups > 1:
            raise ValueError("has several (groups); keep the one round the number, and write the others as (?:...)")
        return pattern

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if sum(way is not None for way in (self.key, self.column, self.pattern)) > 1:
            raise ValueError("takes only one of key (JSON), column (a table) and pattern (text)")
        return self


class SolverTable(Table):
    command: Annotated[list[Any], BeforeValidator(_words)] = Field(min_length=1)
    templates: dict[AttemptFile, str] = {}
    files: list[str] = []
    environment: dict[str, str] = {}
    timeout: Annotated[FiniteFloat | None, BeforeValidator(_seconds)] = Field(None, gt=0)
    retries: int | None = Field(None, ge=0)
    outputs: dict[str, OutputTable]


class ProblemTables(Table):
    variables: dict[str, VariableTable] = {}
    objectives: dict[str, ObjectiveTable] = {}
    constraints: dict[str, ConstraintTable] = {}
    solver: SolverTable | None = None

    def space(self) -> Space:
        if not self.variables:
            raise ValueError("variables: is missing; add some, such as x = { min = 0, max = 1 }")
        return Space(tuple(table.variable(name) for name, table in self.variables.items()))

    def goals(self) -> Goals:
        goals = Goals(
            tuple(Objective(name, table.goal == "maximize") for name, table in self.objectives.items()),
            tuple(table.constraint(name) for name, table in self.constraints.items()),
        )
        for name in goals.names:
            if name in self.variables:
                raise ValueError(
                    f"{'objectives' if name in self.objectives else 'constraints'}.{name}: is the name of a variable; "
                    "give the output a name of its own, or limit variables under cheap_constraints"
                )
        return goals
