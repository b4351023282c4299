"""Run a pymoo algorithm on the acquisition, from the best of the screened candidates."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.core.mixed import MixedVariableMating
from pymoo.core.population import Population
from pymoo.core.problem import Problem
from pymoo.core.variable import Real
from pymoo.optimize import minimize

from sbo.search import settings

Score = Callable[[np.ndarray], np.ndarray]


class _Box(Problem):
    def __init__(self, score: Score, n_var: int, n_obj: int) -> None:
        super().__init__(n_var=n_var, n_obj=n_obj, xl=0.0, xu=1.0)
        self.score = score
        # pymoo's operators for mixed variables take a design as a dict.
        self.vars = {axis: Real(bounds=(0.0, 1.0)) for axis in range(n_var)}

    def _evaluate(self, X: np.ndarray, out: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        if isinstance(X[0], dict):
            X = np.array([[design[axis] for axis in self.vars] for design in X])
        out["F"] = self.score(np.clip(X, 0, 1))


def wants_objectives(inner: Any) -> bool:
    """Whether the algorithm is one of pymoo's for several objectives, or derives from one."""
    return any(".moo." in kind.__module__ for kind in type(inner).__mro__)


def evolve(inner: Any, score: Score, n_obj: int, seeds: np.ndarray, random: np.random.Generator) -> None:
    """Minimize `score` over the unit box, which keeps what it is shown. `seeds` are points of the box, best first."""
    algorithm = DE(pop_size=settings.POPULATION, variant="DE/best/1/bin", CR=0.7) if inner is None else deepcopy(inner)
    size = getattr(algorithm, "pop_size", None)
    if size and hasattr(algorithm, "initialization"):
        first = np.vstack([seeds, random.random((size, seeds.shape[1]))])[:size]
        mixed = isinstance(getattr(algorithm, "mating", None), MixedVariableMating)
        algorithm.initialization.sampling = Population.new(X=[dict(enumerate(s)) for s in first]) if mixed else first
    limit = ("n_gen", settings.GENERATIONS) if inner is None else ("n_evals", settings.USER_PREDICTIONS)
    # pymoo's CMA-ES reseeds NumPy's global generator, which belongs to the user.
    state = np.random.get_state()  # noqa: NPY002
    try:
        problem = _Box(score, seeds.shape[1], n_obj)
        minimize(problem, algorithm, limit, seed=int(random.integers(1, 2**31)), copy_algorithm=False)
    finally:
        np.random.set_state(state)  # noqa: NPY002
