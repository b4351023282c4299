"""What a study declares of its variables, handed on to a model that was fitted to its runs."""

import ast
import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from sbo.core.conditions import compared
from sbo.core.space import Space
from sbo.core.variable import GRID_TOLERANCE, Variable
from sbo.surrogate.activity import Rule
from sbo.surrogate.encoding import Encoding
from sbo.tables.runs import option_indices

ALWAYS, NEVER = ("all",), ("any",)


def declare(model: Any, space: Space, X: np.ndarray) -> None:
    """Give a model the types, starts and conditions of the variables that are its inputs. X are the study's designs."""
    if not hasattr(model, "encoding_"):
        return
    encoding = model.encoding_
    names = encoding.names if hasattr(model, "feature_names_in_") else space.names
    by_name = {name: place for place, name in enumerate(names)}
    places = {column: by_name[name] for column, name in enumerate(space.names) if name in by_name}
    inputs, variables = _Inputs(encoding, space, X, places), {places[k]: space.variables[k] for k in places}
    starts = {place: inputs.code(column, space.resting[column]) for column, place in places.items()}
    model.encoding_ = replace(
        encoding,
        kinds={place: v.kind for place, v in variables.items() if v.kind in ("integer", "binary")},
        starts=starts,
        conditions=tuple(
            (places[k], starts[places[k]], space.conditions.fold(k, inputs.test, _joined))
            for k in space.conditions.order
            if k in places and space.variables[k].when is not None
        ),
    )


@dataclass(frozen=True)
class _Inputs:
    """`places` maps a column of X to the model's input, where it has one."""

    encoding: Encoding
    space: Space
    X: np.ndarray
    places: Mapping[int, int]

    def code(self, column: int, number: float) -> float:
        """A number of X as the model takes it. The first category stands in for one that it has not seen."""
        if self.encoding.categories[self.places[column]]:
            return float(np.argmax(self._categories(column) == number))
        return float(self.space.variables[column].numbers(np.array([number]))[0])

    def test(self, column: int, sign: type, value: Any) -> Rule:
        variable = self.space.variables[column]
        if column not in self.places:
            # The model cannot see this variable, so the test counts as true unless it never was.
            held = self.space.active(self.X)[:, column] & compared(variable, self.X[:, column], sign, value)
            return ALWAYS if held.any() else NEVER
        place = self.places[column]
        if not self.encoding.categories[place]:
            return _numeric_test(variable, place, sign, value)
        numbers = self._categories(column)
        held = np.isnan(numbers) | compared(variable, np.nan_to_num(numbers), sign, value)
        return ("any", *(("within", place, code, code) for code in np.flatnonzero(held).tolist()))

    def _categories(self, column: int) -> np.ndarray:
        """The number of X behind each of the model's categories; NaN for a text that is none of the options."""
        variable, labels = self.space.variables[column], pd.Series(self.encoding.categories[self.places[column]])
        if variable.kind == "choice":
            return option_indices(labels, variable.options)
        return np.asarray(pd.to_numeric(labels, errors="coerce"), float)


def _numeric_test(variable: Variable, place: int, sign: type, value: Any) -> Rule:
    margin, far = GRID_TOLERANCE * (variable.step or 0), sys.float_info.max

    def within(sign: type, number: float) -> Rule:
        low, high = float(number) - margin, float(number) + margin
        ends: dict[type, tuple[float, float]] = {
            ast.Lt: (-far, math.nextafter(low, -far)),
            ast.LtE: (-far, high),
            ast.Eq: (low, high),
            ast.GtE: (low, far),
            ast.Gt: (math.nextafter(high, far), far),
        }
        return ("within", place, *ends[sign])

    values = value if isinstance(value, list) else [value]
    if sign in (ast.NotEq, ast.NotIn):
        return ("all", within(ast.LtE, far), *(("any", within(ast.Lt, one), within(ast.Gt, one)) for one in values))
    return ("any", *(within(ast.Eq if sign is ast.In else sign, one) for one in values))


def _joined(every: bool, rules: list[Rule]) -> Rule:
    return ("all" if every else "any", *rules)
