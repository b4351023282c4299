"""pymoo problems from a function of one design, which returns objectives, then inequalities, then equalities."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pymoo.core.problem import Problem
from pymoo.core.variable import Variable


def set_outputs(problem: Problem, out: dict[str, Any], Y: np.ndarray) -> None:
    """Split the columns of `Y` into pymoo's F, G and H."""
    for key, block in zip("FGH", np.split(Y, np.cumsum([problem.n_obj, problem.n_ieq_constr]), axis=1), strict=True):
        if block.size:
            out[key] = block


def outputs(problem: Problem, X: Any) -> np.ndarray:
    """Evaluate the designs `X`; a row each, with the columns F, G and H."""
    return np.hstack(problem.evaluate(X, return_values_of=["F", "G", "H"]))


class Formula(Problem):
    """Real variables within `bounds`, a (lower, upper) pair each. The function takes an array."""

    def __init__(self, function: Callable[[np.ndarray], ArrayLike], bounds: ArrayLike, **counts: int) -> None:
        xl, xu = np.array(bounds, dtype=float).T
        super().__init__(n_var=len(xl), xl=xl, xu=xu, **counts)
        self.function = function

    def _evaluate(self, X: np.ndarray, out: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        set_outputs(self, out, np.vstack([self.function(x) for x in X]))


class MixedFormula(Problem):
    """Named variables of any type. The function takes them as keywords."""

    def __init__(self, function: Callable[..., ArrayLike], variables: dict[str, Variable], **counts: int) -> None:
        super().__init__(vars=variables, **counts)
        self.function = function

    def _evaluate(self, X: np.ndarray, out: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        set_outputs(self, out, np.vstack([self.function(**x) for x in X]))
