"""When variables are active, from conditions such as `kind == "ribbed"`. The text is walked, never executed.

A test of a variable that is itself inactive is false, so conditions nest.
"""

import ast
import graphlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, TypeVar, cast

import numpy as np

from sbo.core.syntax import names_in, syntax
from sbo.core.variable import Variable
from sbo.core.wording import blame, nearest

ORDERINGS: dict[type, np.ufunc] = {
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
MIRRORED: dict[type, type] = {ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE}
MIRRORED |= {ast.Eq: ast.Eq, ast.NotEq: ast.NotEq}
FORMS = 'write it like kind == "ribbed", kind in ("a", "b"), ribs >= 2 or not braced, and join tests with and or or'
Truth = TypeVar("Truth")


class _Truths(ast.NodeTransformer):
    """Takes true and false as TOML spells them."""

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(node.id == "true") if node.id in ("true", "false") else node


class Conditions:
    """A ValueError names the variable whose `when` is at fault.

    order    the columns, each after those that its condition reads
    parents  the columns that some condition reads
    """

    def __init__(self, variables: Sequence[Variable]) -> None:
        self._variables, self._columns = variables, {variable.name: k for k, variable in enumerate(variables)}
        self._trees: dict[int, ast.expr] = {}
        read: dict[int, list[int]] = {column: [] for column in range(len(variables))}
        for column, variable in enumerate(variables):
            if variable.when is not None:
                with blame(f"the `when` of {variable.name!r}"):
                    self._trees[column] = tree = _parsed(variable.when)
                    read[column] = list(map(self._parent, names_in(tree)))
                    self._holds(column, np.zeros((0, len(variables))), np.zeros((0, len(variables)), bool))
        self.parents = {parent for own in read.values() for parent in own}
        try:
            self.order = list(graphlib.TopologicalSorter(read).static_order())
        except graphlib.CycleError as error:
            names = [repr(variables[column].name) for column in reversed(error.args[1])]
            raise ValueError(f"the `when` of {names[0]} is circular: {' depends on '.join(names)}") from None

    def __bool__(self) -> bool:
        return bool(self._trees)

    def active(self, X: np.ndarray) -> np.ndarray:
        """For each cell of X, whether that variable counts in that design."""
        active = np.ones(X.shape, bool)
        for column in filter(self._trees.__contains__, self.order):
            active[:, column] = self._holds(column, X, active)
        return active

    def fold(
        self, column: int, test: Callable[[int, type, Any], Truth], join: Callable[[bool, list[Truth]], Truth]
    ) -> Truth:
        """A variable's condition, built of test(column, sign, value) and join(whether all must hold, parts)."""

        def pair(node: ast.expr, left: ast.expr, sign: ast.cmpop, right: ast.expr) -> Truth:
            if isinstance(left, ast.Name):
                return test(self._columns[left.id], type(sign), _literal(right))
            if isinstance(right, ast.Name) and type(sign) in MIRRORED:
                return test(self._columns[right.id], MIRRORED[type(sign)], _literal(left))
            raise _unreadable(node)

        def walk(node: ast.expr) -> Truth:
            match node:
                case ast.BoolOp(word, parts):
                    return join(isinstance(word, ast.And), list(map(walk, parts)))
                case ast.Name(name) | ast.UnaryOp(ast.Not(), ast.Name(name)):
                    if self._variables[self._columns[name]].kind == "binary":
                        return test(self._columns[name], ast.Eq, isinstance(node, ast.Name))
                case ast.Compare(first, signs, others):
                    sides = zip(pairwise([first, *others]), signs, strict=True)
                    return join(True, [pair(node, left, sign, right) for (left, right), sign in sides])
            raise _unreadable(node)

        return walk(self._trees[column])

    def _parent(self, name: str) -> int:
        if name not in self._columns:
            fix = nearest(name, list(map(str, self._columns)))
            raise ValueError(f"{name!r} is not a variable (an option goes in quotes); {fix}")
        if self._variables[self._columns[name]].levels == np.inf:
            raise ValueError(f"{name!r} is continuous; test a choice, a binary, an integer or a variable with a step")
        return self._columns[name]

    def _holds(self, column: int, X: np.ndarray, active: np.ndarray) -> np.ndarray:
        def test(parent: int, sign: type, value: Any) -> np.ndarray:
            return active[:, parent] & compared(self._variables[parent], X[:, parent], sign, value)

        return self.fold(column, test, lambda every, parts: np.asarray((np.all if every else np.any)(parts, axis=0)))


def _parsed(text: Any) -> ast.expr:
    if isinstance(text, str):
        with suppress(ValueError, RecursionError):
            return cast(ast.expr, _Truths().visit(syntax(text)))
    raise ValueError(f"{text!r:.80} is not a condition; {FORMS}")


def compared(variable: Variable, codes: np.ndarray, sign: type, value: Any) -> np.ndarray:
    values = value if sign in (ast.In, ast.NotIn) and isinstance(value, list) else [value]
    if any(isinstance(one, list) for one in values) or sign in (ast.Is, ast.IsNot):
        raise ValueError(f"cannot test {variable.name!r} in that way; {FORMS}")
    if (sign in ORDERINGS or variable.kind != "choice") and not all(isinstance(one, int | float) for one in values):
        raise ValueError(f"compare {variable.name!r} with a number, or test a choice with == or in")
    if sign in ORDERINGS:
        if not variable.is_numeric:
            raise ValueError(f"the options of {variable.name!r} have no order; test it with == or in")
        return np.asarray(ORDERINGS[sign](variable.numbers(codes), value))
    wanted = [variable.encode(one) for one in values]
    # Bounds may be narrowed for a while, but a value between the steps is a slip.
    for code in wanted:
        if (variable.kind == "binary" or variable.lower <= code <= variable.upper) and (fault := variable.fault(code)):
            raise ValueError(f"{variable.name!r} is never {code:g}, which {fault}")
    return np.isin(codes, wanted) == (sign in (ast.Eq, ast.In))


def _literal(node: ast.expr) -> Any:
    """Text, a number or a list of these."""
    if isinstance(node, ast.Tuple | ast.List | ast.Set):
        return list(map(_literal, node.elts))
    with suppress(ValueError, TypeError):
        if (value := ast.literal_eval(node)) is None or isinstance(value, str | int | float):
            return value
    raise _unreadable(node)


def _unreadable(node: ast.expr) -> ValueError:
    return ValueError(f"cannot test {ast.unparse(node)!r}; {FORMS}")
