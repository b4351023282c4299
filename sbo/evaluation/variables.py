"""Variables and designs, between pymoo's forms and those of `sbo.core.space`."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from pymoo.core.problem import Problem
from pymoo.core.variable import Binary, Choice, Integer, Real

from sbo.core.description import Description
from sbo.core.space import Space
from sbo.core.variable import Variable


def takes_dicts(problem: Problem) -> bool:
    return getattr(problem, "vars", None) is not None


def native(space: Space, X: np.ndarray, as_dict: bool) -> Any:
    """Rows of X in the form that a problem takes: dicts, or a new array of the variables' type."""
    if as_dict:
        return space.decode(X)
    kind = space.variables[0].kind if (np.round(X) == X).all() else "real"
    return X.astype({"binary": bool, "integer": int}.get(kind, float))


def encode(space: Space, designs: Iterable[Any]) -> np.ndarray:
    """Rows of X from designs in either form."""
    named, names = [], space.names
    # pymoo's own sampling turns options of mixed types into text.
    spelt = {v.name: {str(option): option for option in v.options} for v in space.variables if v.kind == "choice"}
    for design in designs:
        if not isinstance(design, Mapping):
            if np.shape(np.array(design, object)) != (len(names),):
                raise ValueError(f"a design needs {len(names)} values, one for each variable, but got {design!r}")
            design = dict(zip(names, design, strict=True))
        if missing := [name for name in names if name not in design]:
            raise ValueError(f"the design {design!r} has no value for {missing[0]!r}")
        texts = [name for name in spelt if isinstance(design[name], str)]
        named.append({**design, **{name: spelt[name].get(design[name], design[name]) for name in texts}})
    X = space.encode(named)
    if not np.isfinite(X).all():
        raise ValueError(f"the design {named[np.isfinite(X).all(axis=1).argmin()]!r} has a value that is not finite")
    return X


def space_of(problem: Problem) -> Space:
    if takes_dicts(problem):
        return Space(tuple(map(variable_of, problem.vars, problem.vars.values())))
    if problem.n_var < 1:
        raise ValueError("the problem has no variables; give it n_var with xl and xu, or vars")
    vtype = np.dtype(int if problem.vtype is np.integer else problem.vtype).kind
    if vtype == "b":
        return Space(tuple(Variable(f"x{i + 1}", "binary") for i in range(problem.n_var)))
    for name in ("xl", "xu"):
        bounds = getattr(problem, name)
        if bounds is None:
            raise ValueError(f"the problem has missing bounds: {name} is None; give every variable finite xl and xu")
        if np.size(bounds) not in (1, problem.n_var):
            raise ValueError(f"the problem's bounds {name} have {np.size(bounds)} values for {problem.n_var} variables")
    limits = zip(*(np.resize(bounds, problem.n_var).tolist() for bounds in (problem.xl, problem.xu)), strict=True)
    return Space(
        tuple(Variable(f"x{i + 1}", "integer" if vtype in "iu" else "real", *pair) for i, pair in enumerate(limits))
    )


def variable_of(name: str, variable: Any) -> Variable:
    if isinstance(variable, Choice):
        return Variable(name, "choice", options=() if variable.options is None else tuple(variable.options))
    if isinstance(variable, Binary):
        return Variable(name, "binary")
    if isinstance(variable, Real | Integer):
        return Variable(name, "integer" if isinstance(variable, Integer) else "real", *variable.bounds)
    raise TypeError(f"variable {name!r} is {variable!r}; use pymoo's Real, Integer, Binary or Choice")


def pymoo_variable(variable: Variable) -> Any:
    if variable.kind == "choice":
        return Choice(options=list(variable.options))
    if variable.kind == "integer":
        return Integer(bounds=(int(variable.lower), int(variable.upper)))
    return Binary() if variable.kind == "binary" else Real(bounds=(variable.lower, variable.upper))


def name_of(problem: Problem) -> str:
    return str(problem.name() if callable(problem.name) else problem.name)


def outputs_behind(description: Description, rows: int, F: Any, G: Any = None, H: Any = None) -> np.ndarray:
    """The outputs behind pymoo's F, G and H, whose shapes are checked: a blind reshape would scramble them."""
    blocks = []
    for name, given, columns in zip("FGH", (F, G, H), map(len, description.goals), strict=True):
        block = np.asarray([] if given is None else given, float)
        unambiguous = block.ndim < 2 and block.size == rows * columns and min(rows, columns) <= 1
        if block.shape != (rows, columns) and not unambiguous:
            raise ValueError(
                f"{name} must have the shape {(rows, columns)}, one row for each design, not {block.shape}"
            )
        blocks.append(block.reshape(rows, columns))
    return description.outputs_behind(np.hstack(blocks))
