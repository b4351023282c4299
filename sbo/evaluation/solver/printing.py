"""Numbers as a solver is given them: short enough for any reader."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from jinja2.filters import do_format

# CalculiX reads 20 characters of a number. The longest with 12 digits, -1.23456789012e-100, has 19.
DIGITS = 12


def as_text(value: Any, digits: int = DIGITS) -> Any:
    """Write a real number in its shorter form, always with a point; write true and false as 1 and 0."""
    if isinstance(value, bool):
        return int(value)
    if not isinstance(value, float):
        return value
    value = float(f"{value:.{digits}g}")
    return min(np.format_float_positional(value, trim="0"), np.format_float_scientific(value, trim="0"), key=len)


class _Printable(float):
    """A number that becomes the same text by whichever way a template turns it into one."""

    text: str

    def __str__(self) -> str:
        return self.text

    def __format__(self, spec: str) -> str:
        return (
            float.__format__(self, spec)
            if "." in spec or spec[-1:].isalpha()
            else format(self.text, spec if re.search("[<>^]", spec) else f">{spec}")
        )


def printable(value: Any, digits: int) -> Any:
    if isinstance(value, Mapping):
        return {name: printable(item, digits) for name, item in value.items()}
    if not isinstance(value, float):
        return value
    number = _Printable(value)
    number.text = as_text(value, digits)
    return number


def formatted(digits: int, text: str, *values: Any, **named: Any) -> str:
    """Jinja's `format`, in which %s gives a value as it would be printed alone."""
    shown = [int(value) if isinstance(value, bool) else printable(value, digits) for value in values]
    return do_format(text, *shown, **printable(named, digits))


def in_field(value: Any, width: int) -> str:
    """A value at the right of a field of a card, with as many digits as fit."""
    for digits in range(DIGITS, 0, -1):
        if len(text := str(as_text(value, digits))) <= width:
            return text.rjust(width)
    raise ValueError(f"{text} does not fit a field of {width} characters")
