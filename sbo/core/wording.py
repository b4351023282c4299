"""Pieces of the messages that several layers give."""

import difflib
import shlex
import subprocess
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

from sbo.core.files import WINDOWS

# What people who come from other tools type, where spelling alone would not find the key.
SYNONYMS = {
    "min": ("lower", "low", "lb", "xl", "minimum", "at_least"),
    "max": ("upper", "high", "ub", "xu", "maximum", "at_most", "limit"),
    "options": ("values", "choices", "levels", "categories"),
    "type": ("kind",),
    "was": ("old", "before", "previous", "default"),
    "start": ("initial", "current", "present", "baseline", "nominal", "x0"),
    "step": ("increment", "grid", "resolution"),
    "when": ("if", "condition", "active", "active_if", "only_if", "depends_on"),
    "std": ("sigma", "sd", "stdev", "deviation", "scatter"),
    "band": ("tolerance", "tol", "plus_minus", "uniform"),
    "reliability": ("yield",),
    "goal": ("sense", "direction"),
    "equals": ("target", "value"),
    "budget": ("n_evals", "evaluations", "max_evals"),
    "workers": ("jobs", "n_jobs", "parallel"),
    "variables": ("parameters", "inputs"),
    "timeout": ("time_limit",),
    "pattern": ("regex",),
    "real": ("float", "continuous"),
    "integer": ("int",),
    "binary": ("bool", "boolean"),
    "choice": ("categorical",),
}


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Suggest the known word that was meant; empty if none is close."""
    known = list(known)
    close = [name for name in known if word.lower() in (name.lower(), *SYNONYMS.get(name, ()))]
    close = close or difflib.get_close_matches(word, known, 1)
    return f"did you mean {close[0]!r}?" if close else ""


def nearest(word: str, known: Collection[str]) -> str:
    """Suggest the known word that was meant, or else list them all."""
    return did_you_mean(word, known) or f"use one of {', '.join(known)}"


def one_line(text: str) -> str:
    """Without line breaks or a solver's terminal codes."""
    return "".join(filter(str.isprintable, " ".join(text.split())))


def shell_word(text: str) -> str:
    """As the user would type it in a command. cmd.exe knows no single quotes."""
    return subprocess.list2cmdline([text]) if WINDOWS else shlex.quote(text)


def quantity(value: Any, unit: str = "") -> str:
    return f"{f'{value:.6g}' if isinstance(value, float) else value} {unit}".rstrip()


def and_joined(words: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def runs_named(ids: Iterable[int], most: int = 12) -> str:
    """Such as "run 7" or "runs 1-4, 9"."""
    ids = sorted(ids)
    spans = [[number for _, number in span] for _, span in groupby(enumerate(ids), lambda pair: pair[1] - pair[0])]
    texts = [f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans]
    return f"run{'s' * (len(ids) > 1)} {', '.join(texts[:most])}{' and more' * (len(texts) > most)}"


def duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.{int(seconds < 10 * size)}f} {unit}"
    return f"{seconds:.0f} s"


@contextmanager
def blame(place: object) -> Iterator[None]:
    """Put a file or a key before each line of a ValueError."""
    try:
        yield
    except ValueError as error:
        raise ValueError("\n".join(f"{place}: {line}" for line in str(error).splitlines())) from None
