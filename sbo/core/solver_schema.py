"""The keys of [solver] and [data]: what to run, and where numbers stand in a file."""

import json
import re
from pathlib import PureWindowsPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat, field_validator, model_validator

from sbo.core.keys import FilePath, Keys, unescaped

# Where a gradient is read, this stands for the name of each variable in turn.
VARIABLE = "{variable}"
SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
TABLE_ENDINGS = (".csv", ".tsv", ".xlsx")
SHELL_WORDS = {"|", "&&", "<", ">", ">>", "2>&1"}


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
                unescaped(word)
    return [[str(word) for word in command] for command in commands]


def _inside(name: str) -> str:
    # Windows paths take both kinds of slash, so they serve to check either.
    path = PureWindowsPath(unescaped(name))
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


AttemptFile = Annotated[str, AfterValidator(_inside)]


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


class SolverTable(Keys):
    command: Annotated[list[list[str]], BeforeValidator(_commands)]
    templates: dict[AttemptFile, FilePath] = Field(default_factory=dict)
    files: list[FilePath] = Field(default_factory=list)
    stdin: AttemptFile | None = None
    environment: dict[str, str | int] = Field(default_factory=dict)
    exit_codes: list[int] = Field([0], min_length=1)
    timeout: Annotated[FiniteFloat | None, BeforeValidator(_seconds)] = Field(None, gt=0)
    retries: int | None = Field(None, ge=0)
    outputs: dict[str, OutputTable]
