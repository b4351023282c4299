"""Fitted state to and from JSON values, with the numeric arrays set aside in a list.

Numbers, text, booleans, None and lists stand for themselves. Anything else is an object with a "type".
Decoding builds only the containers below and the classes of `TAGS`, so a file cannot name code to run.
"""

import math
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from sbo.surrogate.encoding import Encoding
from sbo.surrogate.model.atoms import (
    BowlAtoms,
    FactorAtoms,
    FormAtom,
    LayeredAtoms,
    PolynomialAtoms,
    QuadraticAtoms,
    RadialAtoms,
    RidgeAtoms,
    SlopedAtoms,
)
from sbo.surrogate.model.curve import Curve
from sbo.surrogate.model.expansion import Expansion, KernelPosterior, LinearPosterior, SummedPosterior, Term
from sbo.surrogate.model.modes import Modes, SharedExpansion
from sbo.surrogate.model.stack import Stack, Suspect, SuspectSlopes, Validation
from sbo.surrogate.model.warps import InputWarp, OutputWarp
from sbo.surrogate.warm import Seen

# These tags, and the names of the classes' fields, are the file format. Classes may move and change their names.
TAGS: dict[str, type] = {
    "stack": Stack,
    "expansion": Expansion,
    "term": Term,
    "input warp": InputWarp,
    "output warp": OutputWarp,
    "kernel posterior": KernelPosterior,
    "linear posterior": LinearPosterior,
    "summed posterior": SummedPosterior,
    "ridge atoms": RidgeAtoms,
    "layered atoms": LayeredAtoms,
    "polynomial atoms": PolynomialAtoms,
    "quadratic atoms": QuadraticAtoms,
    "bowl atoms": BowlAtoms,
    "form atom": FormAtom,
    "radial atoms": RadialAtoms,
    "factor atoms": FactorAtoms,
    "sloped atoms": SlopedAtoms,
    "curve": Curve,
    "modes": Modes,
    "shared expansion": SharedExpansion,
    "encoding": Encoding,
    "validation": Validation,
    "suspect": Suspect,
    "suspect slopes": SuspectSlopes,
    "seen": Seen,
}
_TAG_OF = {kind: tag for tag, kind in TAGS.items()}
_NUMERIC_KINDS = "biuf"


class Encoder:
    """Collects in `arrays` the arrays of all that it encodes; one that is used twice is kept once."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []
        self._positions: dict[int, int] = {}

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if isinstance(value, np.ndarray):
            return self._encode_array(value)
        if isinstance(value, np.str_):
            return str(value)
        if isinstance(value, np.generic) and value.dtype.kind in _NUMERIC_KINDS:
            return {"type": "scalar", "dtype": value.dtype.name, "item": self.encode(value.item())}
        if kind is float and not math.isfinite(value):
            return {"type": "float", "text": repr(value)}
        if value is None or kind in (bool, int, float, str):
            return value
        if kind is list:
            return [self.encode(item) for item in value]
        if kind is tuple:
            return {"type": "tuple", "items": self.encode(list(value))}
        if kind is dict:
            return {"type": "dict", "items": [self.encode(list(pair)) for pair in value.items()]}
        if kind in _TAG_OF:
            state = {field.name: self.encode(getattr(value, field.name)) for field in fields(value)}
            return {"type": _TAG_OF[kind], "fields": state}
        raise TypeError(f"a {kind.__name__} is not plain data")

    def _encode_array(self, array: np.ndarray) -> dict[str, Any]:
        if array.dtype.kind not in _NUMERIC_KINDS:
            kind = "strings" if array.dtype.kind == "U" else "objects"
            return {"type": kind, "items": self.encode(array.tolist())}
        if id(array) not in self._positions:
            self._positions[id(array)] = len(self.arrays)
            self.arrays.append(array)
        return {"type": "array", "index": self._positions[id(array)]}


def decode(value: Any, arrays: Sequence[np.ndarray]) -> Any:
    match value:
        case list():
            return [decode(item, arrays) for item in value]
        case {"type": "float", "text": text}:
            return float(text)
        case {"type": "scalar", "dtype": dtype, "item": item}:
            return np.array(decode(item, arrays), dtype)[()]
        case {"type": "tuple", "items": items}:
            return tuple(decode(items, arrays))
        case {"type": "dict", "items": items}:
            return dict(decode(items, arrays))
        case {"type": "strings" | "objects" as kind, "items": items}:
            return np.array(decode(items, arrays), str if kind == "strings" else object)
        case {"type": "array", "index": index}:
            return arrays[index]
        case {"type": str(tag), "fields": dict(state)} if tag in TAGS:
            return TAGS[tag](**{field: decode(item, arrays) for field, item in state.items()})
        case dict():
            raise ValueError(f"unknown type {value.get('type')!r}")
    return value
