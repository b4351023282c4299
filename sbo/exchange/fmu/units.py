"""A unit's text as powers of the SI units, so that a simulator can check and convert its connections.

A wrong definition would do more harm than none, so a text that can be read in two ways gets none:
`C`, `F`, `pH`, `W/mK`, `J/kg K`, `ms-1`.
"""

import math
import re
import unicodedata

import numpy as np

BASES = ("kg", "m", "s", "A", "K", "mol", "cd", "rad")

_PREFIXES = {"p": -12, "n": -9, "u": -6, "μ": -6, "m": -3, "k": 3, "M": 6, "G": 9}
# Each as a multiple of those before it. These take a prefix,
_METRIC = {
    "g": (1e-3, "kg"),
    "N": (1, "kg*m/s^2"),
    "Pa": (1, "N/m^2"),
    "bar": (1e5, "Pa"),
    "J": (1, "N*m"),
    "Nm": (1, "J"),
    "W": (1, "J/s"),
    "Wh": (3600, "J"),
    "Ah": (3600, "A*s"),
    "V": (1, "W/A"),
    "C": (1, "A*s"),
    "F": (1, "C/V"),
    "H": (1, "V*s/A"),
    "Wb": (1, "V*s"),
    "T": (1, "Wb/m^2"),
    "Hz": (1, "1/s"),
    **dict.fromkeys(("Ω", "ohm", "Ohm"), (1, "V/A")),
    **dict.fromkeys(("l", "L"), (1e-3, "m^3")),
}
# and these do not.
_OTHERS = {
    "%": (0.01, "1"),
    "cm": (0.01, "m"),
    "dm": (0.1, "m"),
    "hPa": (100, "Pa"),
    "Nmm": (1e-3, "Nm"),
    "ppm": (1e-6, "1"),
    "sec": (1, "s"),
    "min": (60, "s"),
    **dict.fromkeys(("h", "hr"), (3600, "s")),
    **dict.fromkeys(("deg", "°", "degree", "degrees"), (math.pi / 180, "rad")),
    "rev": (math.tau, "rad"),
    **dict.fromkeys(("rpm", "RPM"), (1, "rev/min")),
    **dict.fromkeys(("degC", "degK"), (1, "K")),
    "degF": (5 / 9, "K"),
    "t": (1000, "kg"),
    "atm": (101325, "Pa"),
    **dict.fromkeys(("in", "inch"), (0.0254, "m")),
    "ft": (0.3048, "m"),
    "mph": (0.44704, "m/s"),
    "lbm": (0.45359237, "kg"),
    "lbf": (9.80665, "lbm*m/s^2"),
    "psi": (1, "lbf/in^2"),
    "ksi": (1000, "psi"),
}
# In a product, a temperature is a difference and has no offset.
_OFFSETS = {"degC": 273.15, "degF": 459.67 * 5 / 9}
_FACTOR = re.compile(r"(1|[^\W\d_]+|°|%)(?:\^?(-?[1-9]))?")
_TIMES = re.compile(r"\s*[*·⋅.]\s*|\s+")
_TWO_READINGS = re.compile(r"(?<![^\W\d_])(?:(?:C|F|pH)\b|ms\^?-)")
_DEGREES = re.compile(r"(?:°|deg(?:rees?)?) ?([CFK])")

# The factor, and then the power of each base.
_Size = np.ndarray


def base_unit(text: str) -> dict[str, float] | None:
    """The attributes of FMI's BaseUnit, by which value × factor + offset is in SI units; None if they are not known."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("**", "^")
    text = _DEGREES.sub(r"deg\1", text)
    with np.errstate(over="ignore"):
        size = None if _TWO_READINGS.search(text) else _quotient(text, _KNOWN)
    if size is None or not 0 < size[0] < math.inf:
        return None
    found: dict[str, float] = {base: int(power) for base, power in zip(BASES, size[1:], strict=True) if power}
    if (factor := float(f"{size[0]:.15g}")) != 1:
        found["factor"] = factor
    return found | ({"offset": _OFFSETS[text]} if text in _OFFSETS else {})


def _quotient(text: str, known: dict[str, _Size]) -> _Size | None:
    size = known["1"].copy()
    for place, part in enumerate(part.strip() for part in text.split("/")):
        grouped = part.startswith("(") and part.endswith(")")
        factors = [_FACTOR.fullmatch(one) for one in _TIMES.split(part[1:-1] if grouped else part)]
        for factor in factors:
            if not factor or factor[1] not in known or (place and len(factors) > 1 and not grouped):
                return None
            power = int(factor[2] or 1) * (-1 if place else 1)
            size[0] *= known[factor[1]][0] ** power
            size[1:] += known[factor[1]][1:] * power
    return size


def _symbols() -> dict[str, _Size]:
    known = dict(zip(("1", *BASES), np.column_stack([np.ones(9), np.eye(9)[:, 1:]]), strict=True))

    def times(factor: float, size: _Size | None) -> _Size:
        assert size is not None, "each unit is defined by earlier ones"
        return np.append(factor * size[0], size[1:])

    for symbol, (factor, definition) in (_METRIC | _OTHERS).items():
        known[symbol] = times(factor, _quotient(definition, known))
    prefixed = {
        prefix + symbol: times(10.0**power, known[symbol])
        for symbol in ("m", "s", "A", "mol", "rad", *_METRIC)
        for prefix, power in _PREFIXES.items()
    }
    return prefixed | known


_KNOWN = _symbols()
