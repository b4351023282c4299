"""Cheap constraints written as arithmetic, such as `2 * wall <= width`."""

import ast
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from sbo.core.arithmetic import evaluate, variable_value
from sbo.core.cheap import CheapConstraints
from sbo.core.curves import Value
from sbo.core.space import Space
from sbo.core.syntax import syntax
from sbo.core.variable import Variable
from sbo.core.wording import did_you_mean


@dataclass(frozen=True)
class Comparison:
    """lower ≤ expression ≤ upper. `variables` gives the column and the variable for each name in the expression."""

    expression: ast.expr
    lower: float
    upper: float
    variables: dict[str, tuple[int, Variable]]

    def __call__(self, X: np.ndarray) -> np.ndarray:
        def find(name: str) -> Value:
            if name not in self.variables:
                fix = did_you_mean(name, self.variables) or "a limit on an output belongs under [constraints]"
                raise ValueError(f"{name!r} is not a variable; {fix}")
            column, variable = self.variables[name]
            return variable_value(variable, X[:, column])

        return np.broadcast_to(np.asarray(evaluate(self.expression, find, self.variables)), len(X))


def parse(text: str, space: Space) -> list[Comparison]:
    """Return the comparisons in `text`: two for a chain such as `1 <= a / b <= 3`."""
    tree, variables = syntax(text), {variable.name: (i, variable) for i, variable in enumerate(space.variables)}
    if not isinstance(tree, ast.Compare):
        raise ValueError(f"{text!r} is not one comparison; write it like 'a + b <= 1'")
    sides = pairwise([tree.left, *tree.comparators])
    comparisons = [_compare(*pair, test, variables) for pair, test in zip(sides, tree.ops, strict=True)]
    for comparison in comparisons:
        comparison(space.lower[None])
    return comparisons


def _compare(left: ast.expr, right: ast.expr, test: ast.cmpop, variables: dict[str, Any]) -> Comparison:
    # A plain number stays the limit, since the tolerance of an equality is relative to it.
    if isinstance(right, ast.Constant) and isinstance(right.value, int | float):
        expression, limit = left, float(right.value)
    else:
        expression, limit = ast.BinOp(left, ast.Sub(), right), 0.0
    limits: dict[type, tuple[float, float]] = {
        ast.LtE: (-math.inf, limit),
        ast.Lt: (-math.inf, math.nextafter(limit, -math.inf)),
        ast.GtE: (limit, math.inf),
        ast.Gt: (math.nextafter(limit, math.inf), math.inf),
        ast.Eq: (limit, limit),
    }
    if type(test) not in limits:
        raise ValueError("compare with <=, <, >=, > or =")
    return Comparison(expression, *limits[type(test)], variables)


def combine(comparisons: Sequence[Comparison]) -> CheapConstraints:
    lower, upper = np.array([(comparison.lower, comparison.upper) for comparison in comparisons]).T
    return CheapConstraints(functools.partial(_values, tuple(comparisons)), lower, upper)


def _values(comparisons: Sequence[Comparison], X: np.ndarray) -> np.ndarray:
    return np.column_stack([comparison(X) for comparison in comparisons])
