"""A solver's environment may hold licences and passwords, so its values are written nowhere."""

import hashlib
from collections.abc import Mapping
from functools import cache

from sbo.evaluation.fingerprint.entries import DIGEST

# Starts the entry of a fingerprint for one variable.
ENVIRONMENT = "environment variable "
# A shorter value, such as a number of threads, would be found in any message.
SHORTEST_SECRET = 5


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
