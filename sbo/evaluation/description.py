"""What a study varies and measures, in the user's own names, signs and units."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from sbo.history import EQUALITY_TOLERANCE, History
from sbo.space import Space

# Starts the entries of a fingerprint that may come and go, as when a problem's class gains an argument.
ARGUMENT = "argument "


@dataclass(frozen=True)
class Output:
    """One number that a simulation returns: an objective, a constraint, both, or just recorded.

    Equal limits make an equality, which holds within `tolerance` (by default 0.01% of the limit, or 1e-4 about zero).
    """

    name: str
    sense: Literal["minimize", "maximize"] | None = None
    lower: float | None = None
    upper: float | None = None
    tolerance: float | None = None
    unit: str = ""

    @property
    def is_constraint(self) -> bool:
        return self.lower is not None or self.upper is not None

    def holds(self, value: float) -> bool:
        if self.upper is not None and self.lower == self.upper:
            return abs(value - self.upper) <= self.band
        return (self.lower is None or value >= self.lower) and (self.upper is None or value <= self.upper)

    @property
    def band(self) -> float:
        """How far an equality may be missed."""
        return self.tolerance or EQUALITY_TOLERANCE * (abs(self.upper or 0) or 1)


class Column(NamedTuple):
    """One column of F, G or H: (outputs[output] − offset) / scale. A negative scale turns the sense round."""

    output: int
    offset: float
    scale: float


@dataclass(frozen=True)
class Description:
    """The variables and outputs of a study.

    units        the unit of each variable that has one
    fingerprint  whatever else decides the results, by name; a store is refused once an entry differs
    retries      how often a failed design is run again, or None to learn whether that helps
    """

    space: Space
    outputs: tuple[Output, ...]
    name: str = ""
    units: dict[str, str] = field(default_factory=dict)
    fingerprint: dict[str, str] = field(default_factory=dict)
    retries: int | None = None

    @property
    def output_names(self) -> list[str]:
        return [output.name for output in self.outputs]

    @cached_property
    def columns(self) -> tuple[list[Column], list[Column], list[Column]]:
        """Those of F, G and H. Limits are relative, so that pascals and metres weigh alike in a violation."""
        F, G, H = [], [], []
        for index, output in enumerate(self.outputs):
            if output.sense:
                F.append(Column(index, 0.0, -1.0 if output.sense == "maximize" else 1.0))
            if output.upper is not None and output.lower == output.upper:
                H.append(Column(index, output.upper, output.band / EQUALITY_TOLERANCE))
                continue
            for limit, sign in ((output.lower, -1.0), (output.upper, 1.0)):
                if limit is not None:
                    G.append(Column(index, limit, sign * (abs(limit) or 1.0)))
        return F, G, H

    @property
    def n_obj(self) -> int:
        return len(self.columns[0])

    @property
    def n_ieq(self) -> int:
        return len(self.columns[1])

    @property
    def n_eq(self) -> int:
        return len(self.columns[2])

    def to_pymoo(self, raw: np.ndarray) -> np.ndarray:
        """Turn rows of outputs into F, G and H side by side."""
        outputs, offsets, scales = self._conversion
        return (np.asarray(raw, float).reshape(-1, len(self.outputs))[:, outputs] - offsets) / scales

    def from_pymoo(self, Y: np.ndarray) -> np.ndarray:
        """The inverse of `to_pymoo`; NaN for an output that is only recorded."""
        outputs, offsets, scales = self._conversion
        raw = np.full((len(Y), len(self.outputs)), np.nan)
        raw[:, outputs] = Y * scales + offsets
        return raw

    def history(self, X: np.ndarray, raw: np.ndarray, pending: np.ndarray | None = None) -> History:
        return History.of(X, self.to_pymoo(raw), self.n_obj, self.n_ieq, pending)

    @cached_property
    def _conversion(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        table = np.array([column for kind in self.columns for column in kind]).reshape(-1, 3)
        return table[:, 0].astype(int), table[:, 1], table[:, 2]
