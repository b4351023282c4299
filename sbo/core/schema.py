"""The keys of study.toml. Its variables, goals and solver are also the arguments of `SolverProblem`."""

import json
import re
from dataclasses import replace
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

from sbo.core.fidelities import checked_table
from sbo.core.remaining import read_amount
from sbo.core.scatter import Scatter
from sbo.core.variable import Variable
from sbo.core.wording import blame

MOST_CASES = 500
# Where a gradient is read, this stands for the name of each variable in turn.
VARIABLE = "{variable}"
SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
SPELLINGS = {"min": "minimize", "minimise": "minimize", "max": "maximize", "maximise": "maximize"}
TABLE_ENDINGS = (".csv", ".tsv", ".xlsx")
SHELL_WORDS = {"|", "&&", "<", ">", ">>", "2>&1"}
SIGNS = {"<=": "max", "≤": "max", ">=": "min", "≥": "min", "=": "equals", "==": "equals"}


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(s|m|min|h|d)\s*", value)
    if not match:
        raise ValueError(f'{value!r} is not a time; write seconds, or text such as "90 s", "20 min" or "2 h"')
    return float(match[1]) * SECONDS[match[2]]


def _commands(value: Any) -> Any:
    """One command is a list of words; several are a list of such lists."""
    if isinstance(value, str):
        words = ", ".join(f'"{word}"' for word in value.split())
        raise ValueError(f"must be a list of words, since no shell reads it; write [{words}]")
    if not isinstance(value, list):
        return value
    commands = value if value and all(isinstance(command, list) for command in value) else [value]
    if not all(commands) or any(isinstance(word, list | dict) for command in commands for word in command):
        raise ValueError('must be a list of words, such as ["ccx", "job"], or a list of such lists')
    for command in commands:
        if shell := SHELL_WORDS.intersection(map(str, command)):
            raise ValueError(
                f"has {min(shell)!r}, but no shell reads it; list several commands in turn, feed a file with the key "
                "stdin, and read what was printed from stdout.txt"
            )
        for place, word in enumerate(map(str, command)):
            if not place or re.match(r"(\S*=)?[A-Z]:[\b\t\n\f\r]", word):
                _unescaped(word)
    return [[str(word) for word in command] for command in commands]


def _unescaped(path: str) -> str:
    r"""In double quotes, "C:\tools\run.bat" holds a tab and a carriage return."""
    if re.search(r"[\b\t\n\f\r]", path):
        raise ValueError(f"{path!r} has lost its backslashes; write /, or in TOML put the path in 'single quotes'")
    return path


def _inside(name: str) -> str:
    # Windows paths take both kinds of slash, so they serve to check either.
    path = PureWindowsPath(_unescaped(name))
    if path.anchor or ".." in path.parts or not path.parts:
        raise ValueError(f"{name!r} must be a path inside the attempt's folder, which no other attempt shares")
    return name


def _count(value: Any) -> Any:
    if value != "any" and not (type(value) is int and value > 0):
        raise ValueError(f'must be the number of values that each run has, or "any", not {value!r}')
    return value


def _encoding(name: str) -> str:
    try:
        b" ".decode(name, "ignore")
    except LookupError:
        raise ValueError(f'{name!r} is not an encoding; write one such as "utf-16-le" or "shift-jis"') from None
    return name


FilePath = Annotated[str, AfterValidator(_unescaped)]
AttemptFile = Annotated[str, AfterValidator(_inside)]


class Keys(BaseModel):
    # Strict, so that `log = "no"` or `budget = true` is a mistake and not a guess.
    model_config = ConfigDict(protected_namespaces=(), extra="forbid", strict=True, frozen=True)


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


class Reading(Keys):
    """Where numbers stand in a file. `over` is found in the same way, and makes them a curve."""

    key: str | None = None
    column: str | int | None = None
    pattern: str | None = None
    over: str | int | None = None
    encoding: Annotated[str | None, AfterValidator(_encoding)] = None
    header: int | None = Field(None, ge=1)
    unit: str = ""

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
        if self.pattern is not None and self.over is not None:
            self._one_group(str(self.over))
        return self


class GradientTable(Reading):
    """`variables` are those whose slopes stand there, in their order."""

    file: AttemptFile | None = None
    variables: list[str] | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _no_curve(self) -> Self:
        if extra := sorted(self.model_fields_set & {"over", "unit"}):
            raise ValueError(f"takes no {extra[0]}, since it has that of its output; remove it")
        return self


class OutputTable(Reading):
    file: AttemptFile = "stdout.txt"
    take: Literal["last", "first", "min", "max", "absmax", "mean", "sum", "all"] = "last"
    count: Annotated[int | Literal["any"] | None, BeforeValidator(_count)] = None
    gradient: GradientTable | None = None

    @model_validator(mode="before")
    @classmethod
    def _gradient_alike(cls, value: Any) -> Any:
        """Like `over`, a gradient that is given as one word is found in the same way as its output."""
        if not (isinstance(value, dict) and type(value.get("gradient")) in (str, int)):
            return value
        ending = PureWindowsPath(str(value.get("file", ""))).suffix.lower()
        implied = "key" if ending == ".json" else "column" if ending in TABLE_ENDINGS else "pattern"
        way = next((way for way in ("key", "column", "pattern") if way in value), implied)
        return value | {"gradient": {way: value["gradient"]}}

    @model_validator(mode="before")
    @classmethod
    def _whole_curve(cls, value: Any) -> Any:
        return {"take": "all"} | value if isinstance(value, dict) and "over" in value else value

    @property
    def way(self) -> str:
        """What decides the number, as a store compares it."""
        order = ("file", "key", "column", "pattern", "over", "take")
        given = self.model_dump(include=set(order), exclude_defaults=True)
        return json.dumps({key: given[key] for key in order if key in given}, separators=(",", ":"), ensure_ascii=False)

    @property
    def gradient_reading(self) -> "OutputTable":
        """Where its gradient stands: by default in the same file."""
        assert self.gradient
        own = self.gradient.model_dump(exclude={"variables"}, exclude_none=True)
        same = (
            {} if own.get("file", self.file) != self.file else self.model_dump(include={"file", "encoding", "header"})
        )
        return OutputTable.model_construct(**same | own, take="all")


class DataTable(Reading):
    file: FilePath


class DerivedTable(Keys):
    expression: str
    unit: str = ""

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: Any) -> Any:
        return (
            value if isinstance(value, dict) else {"expression": str(value) if type(value) in (int, float) else value}
        )


class SolverTable(Keys):
    command: Annotated[list[list[str]], BeforeValidator(_commands)]
    templates: dict[AttemptFile, FilePath] = {}
    files: list[FilePath] = []
    stdin: AttemptFile | None = None
    environment: dict[str, str | int] = {}
    exit_codes: list[int] = Field([0], min_length=1)
    timeout: Annotated[FiniteFloat | None, BeforeValidator(_seconds)] = Field(None, gt=0)
    retries: int | None = Field(None, ge=0)
    outputs: dict[str, OutputTable]


PROBLEM_KEYS = ("variables", "objectives", "constraints", "cases", "data", "derived", "fidelities")


class ProblemTables(Keys):
    variables: dict[str, VariableTable] = {}
    objectives: dict[str, ObjectiveTable] = {}
    constraints: dict[str, ConstraintTable] = {}
    solver: SolverTable | None = None
    cases: dict[str, dict[str, Any]] = Field({}, max_length=MOST_CASES)
    data: dict[str, DataTable] = {}
    derived: dict[str, DerivedTable] = {}
    fidelities: Annotated[dict[str, dict[str, Any]], AfterValidator(checked_table)] = {}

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
