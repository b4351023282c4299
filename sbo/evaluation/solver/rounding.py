"""A variable takes only values that its templates print exactly, so that the solver sees the stored design."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Any, NamedTuple

import numpy as np
from jinja2 import nodes

from sbo.core.space import Space
from sbo.core.variable import Variable
from sbo.evaluation.solver.printing import DIGITS, as_text

PERCENT_FIELD = re.compile(r"%[-+ #0]*\d*(?:\.(\d+))?([a-zA-Z])")
BRACE_FIELD = re.compile(r"\{(?::[^.}a-zA-Z]*(?:\.(\d+))?([a-zA-Z])?)?\}")


class Precision(NamedTuple):
    """What one place in a template keeps of a number: digits, decimals, or what fits a width. By default, all."""

    digits: int | None = None
    decimals: int | None = None
    width: int | None = None


def as_printed(space: Space, trees: Iterable[nodes.Template]) -> Space:
    uses = defaultdict(list)
    for tree in trees:
        for name, precision in _uses(tree, Precision()):
            uses[name].append(precision)
    return Space(tuple(_shortened(_rounded(variable, uses[variable.name])) for variable in space.variables))


def _uses(node: nodes.Node, precision: Precision) -> Iterator[tuple[str, Precision]]:
    """Each name that stands under this node, with how it is printed."""
    children = [(child, Precision()) for child in node.iter_child_nodes()]
    match node:
        case nodes.Name(name=name) | nodes.Getitem(node=nodes.Name(name="design"), arg=nodes.Const(value=name)):
            yield name, precision
            return
        case nodes.Filter(name="field", node=nodes.Node() as value, args=[nodes.Const(value=width)]):
            children = [(value, Precision(width=width))]
        case nodes.Filter(name="round" | "int", node=nodes.Node() as value, args=[]):
            children = [(value, Precision(decimals=0))]
        case nodes.Filter(name="round", node=nodes.Node() as value, args=[nodes.Const(value=decimals), *_]):
            children = [(value, Precision(decimals=decimals))]
        case nodes.Filter(name="format", node=nodes.Const(value=str(text)), args=values):
            children = _paired(values, PERCENT_FIELD.findall(text.replace("%%", ""))) or children
        case nodes.Mod(left=nodes.Const(value=str(text)), right=right):
            values = right.items if isinstance(right, nodes.Tuple) else [right]
            children = _paired(values, PERCENT_FIELD.findall(text.replace("%%", ""))) or children
        case nodes.Call(node=nodes.Getattr(node=nodes.Const(value=str(text)), attr="format"), args=values):
            children = _paired(values, BRACE_FIELD.findall(text)) or children
    for child, printed in children:
        yield from _uses(child, printed)


def _paired(values: list[Any], fields: list[tuple[str, str]]) -> list[tuple[nodes.Node, Precision]]:
    def precision(places: str, letter: str) -> Precision:
        count = int(places or 6)
        kinds = {"f": (None, count), "d": (None, 0), "i": (None, 0), "e": (count + 1, None), "g": (count or 1, None)}
        return Precision(*kinds.get(letter.lower(), ()))

    return (
        [(v, precision(*field)) for v, field in zip(values, fields, strict=True)] if len(values) == len(fields) else []
    )


def _rounded(variable: Variable, uses: list[Precision]) -> Variable:
    """Every field must hold the value. Of other places the finest counts, since a coarser one is likely a label."""
    if variable.kind != "real" or (variable.lower == variable.upper and not variable.scatter):
        return variable
    digits = min([variable.digits or DIGITS, *(_fitting(variable, use.width) for use in uses if use.width)])
    size = math.floor(math.log10(max(abs(variable.lower), abs(variable.upper)))) + 1
    finest = max(
        uses,
        key=lambda use: use.digits or (DIGITS if use.decimals is None else size + use.decimals),
        default=Precision(),
    )
    variable = replace(variable, digits=min(digits, finest.digits or digits))
    if finest.decimals is None or size + finest.decimals >= DIGITS:
        return variable
    if variable.step or variable.lower == variable.upper:
        return replace(variable, decimals=finest.decimals)
    step = Decimal(10) ** -finest.decimals
    lower, upper = (float(bound.quantize(step, inward)) for bound, inward in _bounds(variable))
    if lower >= upper:
        raise ValueError(
            f"variables.{variable.name}: a template rounds it to {finest.decimals} decimals, which leaves it no "
            "room within its bounds; print it with more"
        )
    return replace(variable, lower=lower, upper=upper, decimals=finest.decimals)


def _fitting(variable: Variable, width: int) -> int:
    """The most digits with which values of every size in the bounds fit. Those very near zero lose some."""
    largest = max(abs(variable.lower), abs(variable.upper))
    least = largest / 1000 if variable.lower <= 0 <= variable.upper else min(abs(variable.lower), abs(variable.upper))
    powers = np.arange(math.floor(math.log10(least)), math.floor(math.log10(largest)) + 1)
    longest = ((-10 if variable.lower < 0 else 10) / 9 * 10.0**powers).tolist()
    fits = (n for n in range(DIGITS, 0, -1) if all(len(as_text(value, n)) <= width for value in longest))
    return next(fits, 1)


def _bounds(variable: Variable) -> list[tuple[Decimal, str]]:
    """Each bound, with the rounding that leads inward."""
    return [(Decimal(repr(float(variable.lower))), ROUND_CEILING), (Decimal(repr(float(variable.upper))), ROUND_FLOOR)]


def _shortened(variable: Variable) -> Variable:
    digits = variable.digits or DIGITS
    if variable.kind == "choice":
        options = (float(f"{o:.{digits}g}") if isinstance(o, float) else o for o in variable.options)
        return replace(variable, options=tuple(options))
    if variable.kind != "real" or variable.step:
        return variable
    lower, upper = (float(Context(digits, inward).plus(bound)) for bound, inward in _bounds(variable))
    if variable.lower == variable.upper:
        lower = upper = float(f"{variable.lower:.{digits}g}")
    if lower > upper:
        raise ValueError(f"variables.{variable.name}: no number of {digits} digits lies in its bounds; raise digits")
    return replace(variable, lower=lower, upper=upper, digits=digits)
