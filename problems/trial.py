"""A case, and one run on it that records every evaluation, so that no score rests on an optimizer's own account.

To score a run of your own, with `CASES` from `problems.catalog`:

    trial = Trial(CASES["spring"], seed=1)
    result = minimize(trial, sbo.SBO(), ("n_evals", trial.case.budget), seed=1)
    trial.gaps()  # the gap after each evaluation
    trial.gap_of(result.X)  # the true gap of the reported design
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from pymoo.core.problem import Problem

from problems.formula import outputs, set_outputs
from problems.fronts import Front

GAP_FLOOR = 1e-6
EQUALITY_TOLERANCE = 1e-4  # pymoo's


def by_itself(u: np.ndarray, rng: np.random.Generator) -> bool:
    """The `fails` of a case whose simulator returns NaN on part of the box. It adds no failure."""
    return False


@dataclass(frozen=True)
class Case:
    """A problem with what is needed to score a run on it.

    make     builds the problem, free of added noise and failures
    optimum  the least feasible objective, or the front of several
    noise    the standard deviation of the normal noise on each objective
    fails    says whether a design, scaled to the unit cube, fails; it may draw from the generator
    failure  what a failed evaluation returns for every output
    """

    group: str
    make: Callable[[], Problem]
    optimum: float | Front
    budget: int
    noise: float = 0.0
    fails: Callable[[np.ndarray, np.random.Generator], bool] | None = None
    failure: float = np.nan


def gap_curve(problem: Problem, optimum: float | Front, Y: np.ndarray, tolerance: float = 0.0) -> np.ndarray:
    """The gap after each row of `Y` (columns F, G, H); infinite until a row has G <= `tolerance` and |H| <= 1e-4.

    With one objective it is (best - optimum) / (|optimum| or 1), with several the missing share of hypervolume.
    """
    F, G, H = np.split(np.asarray(Y, dtype=float), np.cumsum([problem.n_obj, problem.n_ieq_constr]), axis=1)
    feasible = np.isfinite(F).all(axis=1) & (tolerance >= G).all(axis=1) & (abs(H) <= EQUALITY_TOLERANCE).all(axis=1)
    gaps = np.full(len(F), np.inf)
    if isinstance(optimum, Front):
        gaps[feasible] = [1 - optimum.share(F[feasible][: n + 1]) for n in range(feasible.sum())]
    else:
        gaps[feasible] = (F[feasible, 0] - optimum) / (abs(optimum) or 1)
    return np.maximum(np.minimum.accumulate(gaps), GAP_FLOOR)


class Trial(Problem):
    """The case's problem as an optimizer meets it, with noise and failures drawn from `seed`.

    X  the designs evaluated so far
    Y  their true outputs, without noise; NaN where the evaluation failed
    """

    def __init__(self, case: Case, seed: int = 0) -> None:
        self.case, self.clean, self.rng = case, case.make(), np.random.default_rng([seed, 1])
        self.X: list[Any] = []
        self.Y: list[np.ndarray] = []
        keys = ["vars"] if hasattr(self.clean, "vars") else ["n_var", "xl", "xu"]
        super().__init__(**{key: getattr(self.clean, key) for key in [*keys, "n_obj", "n_ieq_constr", "n_eq_constr"]})

    def __deepcopy__(self, memo: dict[int, Any]) -> "Trial":
        # pymoo copies the problem along with the algorithm, and a copy would keep its records to itself.
        return self

    def _evaluate(self, X: np.ndarray, out: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        set_outputs(self, out, np.array([self.observe(x) for x in X]))

    def observe(self, x: Any) -> np.ndarray:
        """Evaluate one design, record it, and return the outputs that the optimizer may see."""
        y = outputs(self.clean, np.array([x]))[0]
        failed = bool(np.isnan(y).any())
        if self.case.fails not in (None, by_itself):
            failed |= self.case.fails((x - self.xl) / (self.xu - self.xl), self.rng)
        self.X.append(x.copy())
        self.Y.append(np.full_like(y, np.nan) if failed else y.copy())
        y[: self.n_obj] += self.case.noise * self.rng.standard_normal(self.n_obj)
        return np.full_like(y, self.case.failure) if failed else y

    def gaps(self, tolerance: float = 0.0) -> np.ndarray:
        """The gap of the best design so far, after each evaluation. Under noise, score with `gap_of` instead."""
        return gap_curve(self.clean, self.case.optimum, np.array(self.Y), tolerance)

    def gap_of(self, X: Any, tolerance: float = 0.0) -> float:
        """The true gap of what an optimizer reports: a design, several, or None. It costs no evaluation."""
        if X is None:
            return np.inf
        designs = np.atleast_1d(X) if hasattr(self, "vars") else np.atleast_2d(X)
        return float(gap_curve(self.clean, self.case.optimum, outputs(self.clean, designs), tolerance)[-1])
