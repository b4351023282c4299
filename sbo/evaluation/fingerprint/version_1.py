"""Fingerprints as a store of version 1 has them. They cover less, and serve only to check such a store once."""

import ast
import hashlib
import inspect
import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pymoo.core.problem import Problem
from pymoo.problems.functional import FunctionalProblem

from sbo.evaluation.fingerprint.entries import READING
from sbo.evaluation.secrets import ENVIRONMENT
from sbo.evaluation.solver.inputs import Inputs
from sbo.evaluation.variables import name_of, takes_dicts

# Starts the entries that may come and go, as when a problem's class gains an argument.
ARGUMENT = "argument "
CLUTTER = ("__pycache__", ".git", ".DS_Store")


def of_problem(problem: Problem) -> dict[str, str]:
    """The problem's name and numeric arguments, unless it has a `fingerprint` of its own."""
    if own := getattr(problem, "fingerprint", None):
        return {"fingerprint": str(own)}
    entries = {"problem": name_of(problem)}
    if isinstance(problem, FunctionalProblem):
        entries["functions"] = ", ".join(map(_function_name, [*problem.objs, *problem.constr_ieq, *problem.constr_eq]))
    classes = [base for base in type(problem).__mro__ if base not in Problem.__mro__ and "__init__" in vars(base)]
    arguments = {name for base in classes for name in inspect.signature(vars(base)["__init__"]).parameters}
    bounds = [] if takes_dicts(problem) else [np.unique(problem.xl), np.unique(problem.xu)]
    for name in sorted(arguments - set(inspect.signature(Problem).parameters)):
        value = vars(problem).get(name)
        if isinstance(value, Problem):
            entries |= {f"{ARGUMENT}{name}, {key}": text for key, text in of_problem(value).items()}
        elif isinstance(value, int | float | np.number | np.ndarray) and np.asarray(value).dtype.kind in "iuf":
            array = np.asarray(value, float)
            if not any(np.array_equal(np.unique(array), bound) for bound in bounds):
                entries[ARGUMENT + name] = hashlib.sha256(array.tobytes()).hexdigest() if array.ndim else str(array)
    return entries


def _function_name(function: Any) -> str:
    name = getattr(function, "__name__", type(function).__name__)
    if name != "<lambda>":
        return name
    code = function.__code__
    constants = [constant for constant in code.co_consts if not inspect.iscode(constant)]
    return f"lambda {hashlib.sha256(repr((code.co_code, code.co_names, constants)).encode()).hexdigest()[:8]}"


def of_solver(inputs: Inputs) -> dict[str, str]:
    solver = inputs.solver
    return {
        "solver command": "; ".join(map(shlex.join, solver.command)),
        "solver stdin": solver.stdin or "",
        **{ENVIRONMENT + name: template.source for name, template in inputs.environment.items()},
        **{READING + name: output.way for name, output in solver.outputs.items()},
        **{f"template for {name}": _short(template.source) for name, template in inputs.templates.items()},
        **{f"file {name}": _tree(inputs.base / name) for name in inputs.sources()},
    }


def of_python(reference: str, arguments: str, source: str | None) -> dict[str, str]:
    code = _short(ast.unparse(ast.parse(Path(source).read_bytes()))) if source and source.endswith(".py") else ""
    return {"Python name": reference, "Python arguments": arguments, "Python code": code}


def changed(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    differing = [key for key in {**old, **new} if old.get(key) != new.get(key)]
    return [key for key in differing if not key.startswith((ARGUMENT, READING)) or (key in old and key in new)]


def _short(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:16]


def _tree(root: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(root.rglob("*")) if root.is_dir() else [root]:
        if path.is_file() and not set(CLUTTER).intersection(path.relative_to(root).parts):
            with path.open("rb") as file:
                digest.update(os.fsencode(path.relative_to(root).as_posix()))
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]
