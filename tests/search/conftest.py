import numpy as np
import pytest
from pymoo.core.problem import ElementwiseProblem
from pymoo.optimize import minimize

from sbo import SBO


class Recorded(ElementwiseProblem):
    """`function` gives the objectives, the inequalities and the equalities of one design, side by side."""

    def __init__(self, function, **shape):
        super().__init__(**shape)
        self.function, self.calls = function, []

    def _evaluate(self, x, out, *args, **kwargs):
        self.calls.append(x.copy())
        y = np.atleast_1d(np.array(self.function(x), float))
        out["F"], out["G"], out["H"] = np.split(y, [self.n_obj, self.n_obj + self.n_ieq_constr])


@pytest.fixture
def solve():
    """Minimize a function over the unit cube, or over `vars`; return the result and the designs that were run."""

    def run(function, n_var, budget, seed=1, shape=None, **options):
        bounds = {"n_var": n_var, "xl": 0.0, "xu": 1.0} if isinstance(n_var, int) else {"vars": n_var}
        problem = Recorded(function, **bounds, **(shape or {}))
        return minimize(problem, SBO(**options), ("n_evals", budget), seed=seed), np.array(problem.calls)

    return run
