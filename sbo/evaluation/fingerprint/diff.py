"""A change to a fingerprint, as its user can read it."""

import difflib
import re
from collections.abc import Mapping, Sequence
from itertools import islice
from textwrap import dedent
from typing import Any

from sbo.core.numbers import NUMBER, to_float
from sbo.evaluation.fingerprint.entries import CODE, DIGEST, text_of
from sbo.evaluation.fingerprint.files import without_comments
from sbo.evaluation.secrets import masked

MOST_ENTRIES, MOST_LINES, LONGEST_LINE = 5, 40, 200
PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
DIALECT = re.compile(r" \(Python [\d.]+\)$")


def in_dialect_of(new: Mapping[str, str], old: Mapping[str, str]) -> dict[str, str]:
    """The old fingerprint, comparable with the new. Code that another version of Python compiled goes by its source."""
    present, carried = {DIALECT.sub("", key): key for key in new if key.startswith(CODE)}, dict(old)
    for key, entry in old.items():
        twin = present.get(DIALECT.sub("", key), key)
        if twin != key and (texts := _texts(entry, new[twin])):
            was, now = (without_comments(dedent(text), "code.py") for text in texts)
            carried[twin] = new[twin] if was == now else entry
    return carried


def summary(keys: Sequence[str], old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """Say which entries have changed, with both values where those are no digests."""
    phrases = []
    for key in keys[:MOST_ENTRIES]:
        was, now = old.get(key, DIGEST), new.get(key, DIGEST)
        opaque = DIGEST in (was[:1], now[:1])
        phrases.append(f"its {key} " + ("has changed" if opaque else f"changed from {was:.80} to {now:.80}"))
    return phrases + ["and more"] * (len(keys) > MOST_ENTRIES)


def diff(keys: Sequence[str], old: Mapping[str, str], new: Mapping[str, str]) -> str:
    """The lines that differ, for the entries whose text is known on both sides."""
    lines = []
    for key in keys[:MOST_ENTRIES]:
        if texts := _texts(old.get(key, ""), new.get(key, "")):
            was, now = (text.splitlines() for text in texts)
            own = difflib.unified_diff(was, now, f"{key}, as it was", f"{key}, now", n=1, lineterm="")
            lines += [_shown(line) for line in islice(own, MOST_LINES)] + ["..."] * (next(own, None) is not None)
    return "\n".join(lines)


def is_filled_in(old: str, new: str, values: Mapping[str, Any]) -> bool:
    """Whether the old text is the new one, with these values in place of some of its `{{ names }}`."""
    if not (texts := _texts(old, new)) or texts[1] != text_of(new):
        return False
    rest, (first, *pieces) = texts[0], PLACEHOLDER.split(texts[1])
    if rest == texts[1] or not rest.startswith(first):
        return False
    rest = rest[len(first) :]
    for name, following in zip(pieces[::2], pieces[1::2], strict=True):
        if not (size := _length_of(rest, name, values)) or not rest.startswith(following, size):
            return False
        rest = rest[size + len(following) :]
    return not rest


def _length_of(text: str, name: str, values: Mapping[str, Any]) -> int:
    """That of the placeholder or of its value, at the start of the text; 0 if neither stands there."""
    if placeholder := PLACEHOLDER.match(text):
        return placeholder.end() * (placeholder[1] == name)
    if isinstance(value := values.get(name), str):
        return len(value) * text.startswith(value)
    number = NUMBER.match(text)
    return number.end() if number and to_float(number[0]) == value else 0


def _texts(old: str, new: str) -> tuple[str, str] | None:
    was, now = text_of(old), text_of(new)
    return None if was is None or now is None else (was, masked(now))


def _shown(line: str) -> str:
    line = "".join(filter(str.isprintable, line.expandtabs()))
    return line[:LONGEST_LINE] + "..." * (len(line) > LONGEST_LINE)
