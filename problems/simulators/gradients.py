"""Cases as an adjoint solver would give them: with the slopes of all outputs at no further cost."""

from collections.abc import Callable
from typing import Any

import numpy as np
from pymoo.core.problem import Problem

from problems.formula import outputs
from problems.trial import Case, Trial

STEP = 1e-6


def differences(problem: Problem, x: np.ndarray) -> np.ndarray:
    """(outputs, variables), by one-sided differences towards the middle of the box."""
    steps = STEP * (problem.xu - problem.xl) * np.where(2 * x > problem.xl + problem.xu, -1, 1)
    Y = outputs(problem, np.vstack([x, x + np.diag(steps)]))
    return (Y[1:] - Y[0]).T / steps


class TrialWithGradients(Trial):
    """`exact` is the case's problem without rounding. `spoil` changes the slopes that the optimizer sees."""

    def __init__(
        self, case: Case, exact: Problem, seed: int = 0, spoil: Callable[[np.ndarray], np.ndarray] = np.asarray
    ) -> None:
        super().__init__(case, seed)
        self.exact, self.spoil = exact, spoil

    def slopes(self, x: np.ndarray) -> np.ndarray:
        return self.spoil(differences(self.exact, x))

    def _evaluate(self, X: np.ndarray, out: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        super()._evaluate(X, out)
        blocks = np.split(np.array(list(map(self.slopes, X))), np.cumsum([self.n_obj, self.n_ieq_constr]), axis=1)
        out.update({key: block for key, block in zip(("dF", "dG", "dH"), blocks, strict=True) if block.size})
