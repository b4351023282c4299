"""Cheap constraints written as arithmetic, such as `2 * wall <= width`. The text is walked, never executed."""

import ast
import functools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from sbo.core.cheap import CheapConstraints
from sbo.core.space import Space, Variable
from sbo.core.wording import did_you_mean

MAX_LENGTH = 10_000
MAX_DEPTH = 300
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    name: getattr(np, name) for name in ("abs", "sqrt", "exp", "log", "log10", "sin", "cos", "tan", "floor", "ceil")
}
EXTREMES = {"min": np.minimum, "max": np.maximum}
SPELLINGS = {"^": "**", "≤": "<=", "≥": ">=", "=": "==", "−": "-", "×": "*", "\xa0": " "}
# Quoted text, a name in backticks, or a sign that Python spells otherwise.
TOKENS = re.compile(r"""'[^']*'|"[^"]*"|`([^`]*)`|[<>=!]=|[\^≤≥=−×\xa0]""")


@dataclass(frozen=True)
class Comparison:
    """lower ≤ expression ≤ upper. `variables` gives the column and the variable for each name in the expression."""

    expression: ast.expr
    lower: float
    upper: float
    variables: dict[str, tuple[int, Variable]]

    def __call__(self, X: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.broadcast_to(self._value(self.expression, X, 0), len(X))

    def _value(self, node: ast.expr, X: np.ndarray, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise ValueError(f"has more than {MAX_DEPTH} operations in a row; group them with brackets")
        value = functools.partial(self._value, X=X, depth=depth + 1)
        match node:
            case ast.Constant(value=int() | float() as number):
                return float(number)
            case ast.Name(id=name):
                return self._numbers(name, X)
            case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
                return OPERATORS[type(operator)](value(left), value(right))
            case ast.UnaryOp(sign, operand) if type(sign) in OPERATORS:
                return OPERATORS[type(sign)](value(operand))
            case ast.Call(ast.Name(id=name), [argument], []) if name in FUNCTIONS:
                return FUNCTIONS[name](value(argument))
            case ast.Call(ast.Name(id=name), [_, _, *_] as arguments, []) if name in EXTREMES:
                return functools.reduce(EXTREMES[name], map(value, arguments))
            case ast.Compare(ast.Name(id=name), [ast.Eq() | ast.NotEq() as test], [ast.Constant(str() as option)]):
                column, variable = self._variable(name)
                return 1.0 * ((X[:, column] == variable.encode(option)) == isinstance(test, ast.Eq))
        raise ValueError(
            f"cannot compute {ast.unparse(node)!r}; use numbers, variables, + - * / % ^ and the functions "
            f"{', '.join([*FUNCTIONS, *EXTREMES])}"
        )

    def _variable(self, name: str) -> tuple[int, Variable]:
        if name not in self.variables:
            fix = did_you_mean(name, self.variables) or "a limit on an output belongs under [constraints]"
            raise ValueError(f"{name!r} is not a variable; {fix}")
        return self.variables[name]

    def _numbers(self, name: str, X: np.ndarray) -> Any:
        if name == "pi" and name not in self.variables:
            return math.pi
        column, variable = self._variable(name)
        if variable.kind != "choice":
            return X[:, column]
        if any(isinstance(option, str) for option in variable.options):
            raise ValueError(f"{name!r} is text; write ({name} == {variable.options[0]!r}) for 1 or 0")
        return np.array(variable.options, float)[X[:, column].astype(int)]


def parse(text: str, space: Space) -> list[Comparison]:
    """Return the comparisons in `text`: two for a chain such as `1 <= a / b <= 3`."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"is longer than {MAX_LENGTH} characters")
    variables = {variable.name: (column, variable) for column, variable in enumerate(space.variables)}

    def respell(token: re.Match[str]) -> str:
        if token[1] is None:
            return SPELLINGS.get(token[0], token[0])
        if token[1] not in space.names:
            raise ValueError(f"{token[1]!r} is not a variable")
        alias = f"__column{space.names.index(token[1])}"
        variables[alias] = variables[token[1]]
        return alias

    try:
        tree = ast.parse(TOKENS.sub(respell, " ".join(text.splitlines()).strip()), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(
            f"{text!r} is not arithmetic; write products with *, and put `backticks` round a name with spaces"
        ) from None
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
