"""study.toml: its text, and the keys that it has beyond those of a problem."""

import re
import tomllib
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from sbo.evaluation.mistakes import validate
from sbo.evaluation.settings import ProblemTables, Table

MAX_BYTES = 10_000_000


class PythonTable(Table):
    function: str | None = None
    problem: str | None = None
    arguments: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.function is None) == (self.problem is None):
            raise ValueError('needs either function = "model.py:simulate" or problem = "model.py:MyProblem"')
        return self


class ClusterTable(Table):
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
    workers: int = Field(1, ge=1)
    seed: int = Field(1, ge=0)
    initial: int | None = Field(None, ge=1)
    start_from: str | None = None
    cheap_constraints: dict[str, str] = Field(default_factory=dict)
    python: PythonTable | None = None
    cluster: ClusterTable | None = None

    def check(self) -> None:
        """Refuse keys that do not go together."""
        if self.python and self.solver:
            raise ValueError("has both [python] and [solver]; keep one")
        if self.initial and self.start_from:
            raise ValueError("initial: the table in start_from takes the place of an initial design; remove one")
        given = sorted(self.model_fields_set & {"variables", "objectives", "constraints"})
        if given and self.python and self.python.problem:
            raise ValueError(f"{given[0]}: a pymoo problem brings its own; remove the table")


def read_study_file(path: Path) -> StudyFile:
    if not path.is_file():
        raise ValueError("no such study file; `sbo init NAME` writes one")
    if path.suffix.lower() != ".toml":
        raise ValueError("is not a study file, whose name ends in .toml")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"is larger than {MAX_BYTES // 10**6} MB, so it is not a study file")
    try:
        text = path.read_text(encoding="utf-8-sig")
        return validate(StudyFile, tomllib.loads(text))
    except UnicodeDecodeError:
        raise ValueError("is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(_syntax(str(error), text)) from None


def _syntax(message: str, text: str) -> str:
    place = re.search(r"at line (\d+)", message)
    if not place:
        return f"{message}; is a quote or a bracket left open?"
    line = text.split("\n")[int(place[1]) - 1].strip()
    hints = {
        "[“”‘’\xa0]": "retype the quotes and spaces, which a word processor has changed",
        r'"[^"]*\\': "put text with backslashes in 'single quotes'",
        r"=\s*-?\d+,\d": "write decimals with a point",
        r"=\s*-?\.\d|\d\.(?!\d)": "write a digit on both sides of the point, as in 0.5 and 2.0",
        r"\b(True|False)\b": "write true and false in lower case",
        r"=\s*(?!true|false)[A-Za-z<>≤≥]": "put text in quotes",
        r"^[^=\"']*\w +\w[^=]*=|^[^=\"']*[^\x00-\x7f][^=]*=": "put a name with spaces or special letters in quotes",
    }
    hint = next((f"; {hint}" for pattern, hint in hints.items() if re.search(pattern, line)), "")
    return f"{message}{hint}: {line[:200]}"
