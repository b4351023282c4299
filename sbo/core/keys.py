"""What all tables of study.toml share."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict


class Keys(BaseModel):
    # Strict, so that `log = "no"` or `budget = true` is a mistake and not a guess.
    model_config = ConfigDict(protected_namespaces=(), extra="forbid", strict=True, frozen=True)


def unescaped(path: str) -> str:
    r"""In double quotes, "C:\tools\run.bat" holds a tab and a carriage return."""
    if re.search(r"[\b\t\n\f\r]", path):
        raise ValueError(f"{path!r} has lost its backslashes; write /, or in TOML put the path in 'single quotes'")
    return path


FilePath = Annotated[str, AfterValidator(unescaped)]
