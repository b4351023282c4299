"""The keys of study.toml, and the rules that each table must meet on its own."""

import re
import shlex
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, model_validator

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
        words = ", ".join(f'"{word}"' for word in shlex.split(value))
        raise ValueError(f"must be a list of words, since no shell reads it; write [{words}]")
    return value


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


class PythonTable(Table):
    function: str | None = None
    problem: str | None = None
    arguments: dict[str, Any] = {}

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.function is None) == (self.problem is None):
            raise ValueError('needs either function = "model.py:simulate" or problem = "model.py:MyProblem"')
        return self


class OutputTable(Table):
    file: str = "stdout.txt"
    key: str | None = None
    column: str | int | None = None
    pattern: str | None = None
    take: Literal["last", "first", "min", "max", "absmax", "mean", "sum"] = "last"


class SolverTable(Table):
    command: Annotated[list[Any], BeforeValidator(_words)] = Field(min_length=1)
    templates: dict[str, str] = {}
    files: list[str] = []
    environment: dict[str, str] = {}
    timeout: Annotated[FiniteFloat | None, BeforeValidator(_seconds)] = Field(None, gt=0)
    retries: int | None = Field(None, ge=0)
    outputs: dict[str, OutputTable]


class ClusterTable(Table):
    address: str | None = None
    queue: Literal["slurm", "pbs"] | None = None
    options: dict[str, Any] = {}

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.address is None) == (self.queue is None):
            raise ValueError('needs either the address of a Dask scheduler, or queue = "slurm" or "pbs"')
        if self.address and self.options:
            raise ValueError("has options, which only go with a queue; remove them")
        return self


class StudyFile(Table):
    name: str | None = None
    budget: int | None = Field(None, ge=1)
    workers: int = Field(1, ge=1)
    seed: int = Field(1, ge=0)
    initial: int | None = Field(None, ge=1)
    start_from: str | None = None
    variables: dict[str, VariableTable] = {}
    objectives: dict[str, ObjectiveTable] = {}
    constraints: dict[str, ConstraintTable] = {}
    cheap_constraints: dict[str, str] = {}
    python: PythonTable | None = None
    solver: SolverTable | None = None
    cluster: ClusterTable | None = None
