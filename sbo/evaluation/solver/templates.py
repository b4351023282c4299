"""Designs written into a solver's input as text, in numbers short enough for any reader."""

import hashlib
import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from functools import lru_cache, partial
from typing import Any

import jinja2
import jinja2.meta
import numpy as np

from sbo.core.space import Variable
from sbo.core.wording import nearest

# CalculiX reads 20 characters of a number. The longest with 12 digits, -1.23456789012e-100, has 19.
DIGITS = 12
MATHS = {
    name: getattr(math, name)
    for name in ("pi", "sqrt", "exp", "log", "log10", "sin", "cos", "tan", "atan2", "radians", "floor", "ceil")
} | {"abs": abs, "min": min, "max": max}
# A line that holds only a {% tag %} or a {# comment #}.
TAG_LINE = re.compile(r"^[ \t]*(\{%(?:(?!%\}).)*?|\{#(?:(?!#\}).)*?)([-+]?[%#]\})[ \t]*\n", re.MULTILINE)


def shortened(variable: Variable) -> Variable:
    """The variable with only values that its digits write exactly, so that the solver sees the stored design."""
    digits = variable.digits or DIGITS
    if variable.kind == "choice":
        options = (float(f"{o:.{digits}g}") if isinstance(o, float) else o for o in variable.options)
        return replace(variable, options=tuple(options))
    if variable.kind != "real":
        return variable
    lower, upper = (
        float(Context(digits, inward).plus(Decimal(repr(float(bound)))))
        for bound, inward in ((variable.lower, ROUND_CEILING), (variable.upper, ROUND_FLOOR))
    )
    if variable.lower == variable.upper:
        lower = upper = float(f"{variable.lower:.{digits}g}")
    if lower > upper:
        raise ValueError(f"variables.{variable.name}: no number of {digits} digits lies in its bounds; raise digits")
    return replace(variable, lower=lower, upper=upper, digits=digits)


def as_text(value: Any, digits: int = DIGITS) -> Any:
    """Write a real number in its shorter form, always with a point; write true and false as 1 and 0."""
    if isinstance(value, bool):
        return int(value)
    if not isinstance(value, float):
        return value
    value = float(f"{value:.{digits}g}")
    return min(np.format_float_positional(value, trim="0"), np.format_float_scientific(value, trim="0"), key=len)


@dataclass(frozen=True)
class Template:
    """Jinja text. `key` says where the user wrote it."""

    key: str
    source: str
    digits: int = DIGITS

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.source.encode(errors="surrogateescape")).hexdigest()[:16]

    def names(self, known: Collection[str]) -> set[str]:
        """Return the names that the text uses, after checking its syntax and that they are all known."""
        try:
            used = jinja2.meta.find_undeclared_variables(_environment(self.digits).parse(self.source))
        except jinja2.TemplateSyntaxError as error:
            raise ValueError(
                f"{self.key}: line {error.lineno}: {error.message}; "
                "put the solver's own braces between {% raw %} and {% endraw %}"
            ) from None
        if unknown := used - set(known) - set(MATHS):
            raise ValueError(f"{self.key}: {min(unknown)!r} is not a variable; {nearest(min(unknown), known)}")
        return used

    def render(self, values: Mapping[str, Any]) -> str:
        try:
            return _compiled(self.source, self.digits).render(MATHS | dict(values))
        except (jinja2.TemplateError, ArithmeticError, TypeError, ValueError) as error:
            raise ValueError(f"{self.key}: {error}") from None


def _environment(digits: int) -> jinja2.Environment:
    return jinja2.Environment(
        undefined=jinja2.StrictUndefined, keep_trailing_newline=True, finalize=partial(as_text, digits=digits)
    )


@lru_cache(maxsize=256)
def _compiled(source: str, digits: int) -> jinja2.Template:
    # Blank lines break many input decks, so a tag's own line vanishes. Jinja's trim_blocks would also join a line that
    # merely ends in a tag to the next one.
    return _environment(digits).from_string(TAG_LINE.sub(r"\1\n\2", source))
