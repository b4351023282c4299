"""Arithmetic as users type it in a study file. The text is walked, never executed."""

import ast
import functools
import math
import operator
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from sbo.core import curves
from sbo.core.curves import Cases, Value, combined
from sbo.core.variable import Variable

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


def variable_value(variable: Variable, codes: np.ndarray) -> Value:
    return variable.numbers(codes) if variable.is_numeric else curves.Text(variable, codes)


def evaluate(tree: ast.expr, find: Callable[[str], Value], known: Collection[str]) -> Value:
    """`find` gives the value of a name, or raises. A name that is `known` hides the constant pi."""

    def value(node: ast.expr, depth: int) -> Value:
        if depth > MAX_DEPTH:
            raise ValueError(f"has more than {MAX_DEPTH} operations in a row; group them with brackets")
        inner = functools.partial(value, depth=depth + 1)
        match node:
            case ast.Constant(value=int() | float() as number):
                return float(number)
            case ast.Name(id=name):
                found = math.pi if name == "pi" and name not in known else find(name)
                if isinstance(found, curves.Text):
                    raise ValueError(f"{name!r} is text; write ({name} == {found.variable.options[0]!r}) for 1 or 0")
                return found
            case ast.BinOp(left, sign, right) if type(sign) in OPERATORS:
                return combined(OPERATORS[type(sign)], inner(left), inner(right))
            case ast.UnaryOp(prefix, operand) if type(prefix) in OPERATORS:
                return combined(OPERATORS[type(prefix)], inner(operand))
            case ast.Call(ast.Name(id=name), [_, *_] as arguments, []):
                return _call(name, list(map(inner, arguments)), node)
            case ast.Compare(ast.Name(id=name), [ast.Eq() | ast.NotEq() as test], [ast.Constant(str() as option)]):
                if isinstance(text := find(name), curves.Text):
                    return 1.0 * ((text.codes == text.variable.encode(option)) == isinstance(test, ast.Eq))
            case ast.Attribute(operand, case) if isinstance(each := inner(operand), Cases):
                if case not in each:
                    raise ValueError(f"{case!r} is not a case; use one of {', '.join(each)}")
                return each[case]
            case ast.Subscript(operand, index):
                return curves.item(inner(operand), _index(index))
        raise _unknown(node)

    with np.errstate(all="ignore"):
        return value(tree, 0)


def _call(name: str, arguments: list[Value], node: ast.expr) -> Value:
    if name in FUNCTIONS and len(arguments) == 1:
        return combined(FUNCTIONS[name], *arguments)
    if name in EXTREMES and len(arguments) > 1:
        return functools.reduce(functools.partial(combined, EXTREMES[name]), arguments)
    if name in curves.SUMMARIES and len(arguments) == 1:
        return curves.summary(name, arguments[0])
    if name in curves.ALONG and len(arguments) - 1 in curves.ALONG[name][1]:
        return curves.along(name, *arguments)
    raise _unknown(node)


def _index(node: ast.expr) -> int | slice:
    try:
        ends = [node.lower, node.upper, node.step] if isinstance(node, ast.Slice) else [node]
        numbers = [end and operator.index(ast.literal_eval(end)) for end in ends]
    except (ValueError, TypeError):
        raise ValueError(f"[{ast.unparse(node)}] is not a whole number, or a range such as [1:4]") from None
    return slice(*numbers) if isinstance(node, ast.Slice) else numbers[0] or 0


def _unknown(node: ast.expr) -> ValueError:
    functions = ", ".join(dict.fromkeys([*FUNCTIONS, *EXTREMES, *curves.SUMMARIES, *curves.ALONG]))
    return ValueError(
        f"cannot compute {ast.unparse(node)!r}; use numbers, names, + - * / % ^ and the functions {functions}"
    )
