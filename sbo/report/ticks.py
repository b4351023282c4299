"""Ticks for a short axis. Plotly counts on room that a panel among many does not have."""

import math
from collections.abc import Iterator
from itertools import combinations, pairwise
from typing import Any

import numpy as np

from sbo.report.drawing import Scale

# The width of a letter at 11 px, in the widest of the page's fonts.
LETTER = 7.0
MOST_TICKS = 6


def fitting_ticks(scale: Scale, length: float, overhang: float, whole: bool) -> dict[str, Any]:
    """The most round values whose labels keep apart over `length` pixels, and within `overhang` of the ends."""

    def fitting(values: list[float]) -> list[tuple[float, str]]:
        values, placed = [v for v in values if scale.low <= v <= scale.high and not (whole and v % 1)], []
        for value, text in zip(values, _texts(values), strict=True):
            middle, half = float(scale.position(value)) * length, LETTER * len(text) / 2
            if -overhang <= middle - half and middle + half <= length + overhang:
                placed.append((value, text, middle - half, middle + half))
        apart = all(left[3] + LETTER <= right[2] for left, right in pairwise(placed))
        return [(value, text) for value, text, *_ in placed] if apart and len(placed) <= MOST_TICKS else []

    sets = list(_round_values(scale))
    best = max(map(fitting, sets), key=len, default=[])
    if len(best) < 2:
        # Two labels far apart still give the scale.
        pairs = (
            list(pair)
            for values in sets
            for pair in sorted(combinations(values, 2), key=lambda ends: -np.ptp(scale.position(ends)))
        )
        best = next((own for own in map(fitting, pairs) if len(own) == 2), best)
    return {"tickvals": [value for value, _ in best], "ticktext": [text for _, text in best]}


def _round_values(scale: Scale) -> Iterator[list[float]]:
    """Evenly spaced sets that reach past the ends, the roundest first."""
    if scale.log:
        powers = range(math.floor(math.log10(scale.low)), math.ceil(math.log10(scale.high)) + 1)
        for stride in range(1, len(powers)):
            for start in range(stride):
                yield [float(f"1e{power}") for power in powers[start::stride]]
        for factors in ((1, 3), (1, 2, 5)):
            yield [float(f"{factor}e{power}") for power in powers for factor in factors]
    if scale.low < scale.high and not (scale.log and scale.high > 10 * scale.low):
        power = math.floor(math.log10(scale.high - scale.low)) - 1
        for factor in (50, 20, 10, 5, 2, 1):
            step = factor * 10.0**power
            counts = range(math.floor(scale.low / step), math.ceil(scale.high / step) + 1)
            yield [float(f"{count * factor}e{power}") for count in counts]


def _texts(values: list[float]) -> list[str]:
    """Written out, unless exponents are shorter for a long one."""
    plain = [np.format_float_positional(value + 0.0, trim="-") for value in values]
    short = [
        np.format_float_scientific(value, trim="-", exp_digits=1).replace("+", "") if value else "0" for value in values
    ]
    return min(plain, short, key=lambda texts: max([5, *map(len, texts)]))
