"""The text of study.toml, with a hint for each common slip."""

import re
import tomllib
from pathlib import Path

from sbo.core.mistakes import validate
from sbo.core.schema import StudyFile

MAX_BYTES = 10_000_000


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
