"""What decides the results of a pymoo problem, so that a store can tell when they are stale."""

import hashlib
import inspect
from typing import Any

import numpy as np
from pymoo.core.problem import Problem
from pymoo.problems.functional import FunctionalProblem

from sbo.evaluation.store.changes import ARGUMENT
from sbo.evaluation.variables import takes_dicts


def name_of(problem: Problem) -> str:
    return str(problem.name() if callable(problem.name) else problem.name)


def fingerprint_of(problem: Problem) -> dict[str, str]:
    """The problem's name and what it was built with, unless it has a `fingerprint` of its own.

    Only constructor arguments count, since other attributes, such as counters, change as it runs.
    """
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
            entries |= {f"{ARGUMENT}{name}, {key}": text for key, text in fingerprint_of(value).items()}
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
