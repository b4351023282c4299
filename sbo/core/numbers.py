"""Real numbers as programs print them, in tables and in a solver's text alike."""

import re

# Fortran writes 1.0D+03, and drops the letter from an exponent of three digits: 1.5-100 or 12.500+102. But 10.5-120 is
# more likely a range.
_BARE = r"(?:\d?\.\d++|\d{2,3}\.\d{3,}+)[-+][0-3]\d\d(?![\d.])"


def real_pattern(digits: str) -> str:
    """The pattern of an unsigned number, given that of the digits before its exponent."""
    return rf"(?:{_BARE}|{digits}(?:[eEdD][-+−]?\d+)?)"


# Signed, and with plain digits.
NUMBER = re.compile("[-+]?" + real_pattern(r"(?:\d+\.?\d*|\.\d+)"))


def to_float(text: str) -> float:
    """Read a match of `real_pattern` whose digits are plain."""
    try:
        return float(text)
    except ValueError:
        return float(re.sub(r"[dD]|(?<=\d)(?=[-+])", "e", re.sub("[−–]", "-", text)))
