"""A solver's environment may hold licences and passwords, so its values are written nowhere."""

import hashlib
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from sbo.evaluation.fingerprint.entries import DIGEST

# Starts the entry of a fingerprint for one variable.
ENVIRONMENT = "environment variable "
# A shorter value, such as a number of threads, would be found in any message.
SHORTEST_SECRET = 5
SECRET_WORD = re.compile(r"(?i)passw|passphrase|secret|token|credential|licen[cs]e|(?:api|access|private).?key|bearer")
URL_PASSWORD = re.compile(r"(://[^\s/:@]*:)[^\s/@]+@")


@cache
def sealed(name: str, value: str) -> str:
    """A digest that shows a change, and is slow enough to make guessing the value dear."""
    return (
        DIGEST
        + hashlib.scrypt(value.encode(errors="replace"), salt=f"sbo {name}".encode(), n=2**14, r=8, p=1).hex()[:16]
    )


def redacted(text: str, environment: Mapping[str, str]) -> str:
    for name, value in sorted(environment.items(), key=lambda item: -len(item[1])):
        if len(value) >= SHORTEST_SECRET:
            text = text.replace(value, f"${name}")
    return text


def is_secret_file(path: Path) -> bool:
    return path.name.startswith(".") or path.suffix in (".pem", ".lic", ".env") or bool(SECRET_WORD.search(path.name))


def masked(text: str) -> str:
    """A script or a deck as a store keeps it: each line is cut off after a word that announces a secret."""
    lines = URL_PASSWORD.sub(r"\1***@", text.encode(errors="replace").decode()).split("\n")
    return "\n".join(line[: word.end()] + "***" if (word := SECRET_WORD.search(line)) else line for line in lines)
