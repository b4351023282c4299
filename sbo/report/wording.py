"""How numbers, values and limits are written in a report."""

from typing import Any

from sbo.core.description import Output
from sbo.core.variable import Variable

INACTIVE = "inactive"


def number(value: float, digits: int = 4) -> str:
    """To `digits` significant digits, but whole up to ten million, where an exponent would read worse."""
    if 10**digits - 0.5 <= abs(value) < 1e7:
        return f"{value:.0f}"
    mantissa, _, exponent = f"{value + 0.0:.{digits}g}".partition("e")
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa


def percent(share: float) -> str:
    return "< 0.001%" if 0 < share < 1e-5 else f"{number(100 * share, 2)}%"


def with_unit(name: str, unit: str) -> str:
    return name if not unit or name.endswith((f"[{unit}]", f"({unit})")) else f"{name} [{unit}]"


def setting(variable: Variable, code: float, digits: int = 6) -> str:
    """One value of a variable, from its numeric form."""
    value: Any = variable.decode(code)
    return number(code, digits) if variable.kind == "real" else str(value)


def limits(output: Output) -> str:
    lower, upper = (None if limit is None else number(limit, 6) for limit in (output.lower, output.upper))
    if output.is_equality:
        return f"= {upper} ± {number(output.band, 2)}"
    return f"{lower} to {upper}" if lower and upper else f"≥ {lower}" if lower else f"≤ {upper}"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def listed(items: list[str], most: int = 10) -> str:
    return ", ".join(items[:most]) + f" and {len(items) - most:,} more" * (len(items) > most)
