"""The ten functions on which Belyaev and Burnaev compare their methods.

The paper names them without formulas, domains or coefficients, and its two references for those were not consulted. So
any of them may differ from the authors'. Each takes one point a row. The sources, and what is a guess:

allinit      CUTE's ALLINITU, in OptimizationProblems.jl. It has no finite box, so the domain is a guess.
beale, michalewicz (m = 10), whitley    SciPy's global optimization benchmarks
hartmann     Dixon and Szegő's. That it has 3 inputs and not 6 is a guess.
ishigami     The R package SPOT; a = 7 and b = 0.1 are guesses.
gsobol       The R package sensobol; the coefficients are a guess.
rosenbrock, zdt3    pymoo. That zdt3 means the second objective is a guess.
wbd          The cost in pymoo's `welded_beam`. No source says that "wbd" means welded beam design, or which output.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from pymoo.problems import get_problem

from problems.functions import hartmann, michalewicz


def allinit(X: np.ndarray) -> np.ndarray:
    """The objective of ALLINIT, from Gould's CUTE collection."""
    a, b, c, d = X.T
    plain = a**2 + b**2 + (a * b) ** 2 + c + d + (c + d) ** 2 + 2 * np.sin(c) ** 2 - 4
    squared = np.array([d - 1, b**2, c**2 + (a + d) ** 2, a - 4 + np.sin(d) ** 2 + (b * c) ** 2, np.sin(d) ** 2])
    return plain + (squared**2).sum(axis=0)


def beale(X: np.ndarray) -> np.ndarray:
    return ((np.array([1.5, 2.25, 2.625]) - X[:, :1] * (1 - X[:, 1:] ** np.arange(1, 4))) ** 2).sum(axis=1)


def ishigami(X: np.ndarray) -> np.ndarray:
    return np.sin(X[:, 0]) * (1 + X[:, 2] ** 4 / 10) + 7 * np.sin(X[:, 1]) ** 2


def gsobol(X: np.ndarray) -> np.ndarray:
    """Sobol's g-function with its usual coefficients: 0, 1, 4.5, 9, and 99 from there on."""
    damping = np.r_[0, 1, 4.5, 9, np.full(X.shape[1], 99)][: X.shape[1]]
    return np.prod(1 + (np.abs(4 * X - 2) - 1) / (1 + damping), axis=1)


def whitley(X: np.ndarray) -> np.ndarray:
    pairs = 100 * (X[:, :, None] ** 2 - X[:, None, :]) ** 2 + (1 - X[:, None, :]) ** 2
    return (pairs**2 / 4000 - np.cos(pairs) + 1).sum(axis=(1, 2))


def rosenbrock(X: np.ndarray) -> np.ndarray:
    return get_problem("rosenbrock", n_var=X.shape[1]).evaluate(X)[:, 0]


def zdt3(X: np.ndarray) -> np.ndarray:
    """The second objective; the first is just x₁."""
    return get_problem("zdt3", n_var=X.shape[1]).evaluate(X)[:, 1]


def wbd(X: np.ndarray) -> np.ndarray:
    """The cost of the welded beam design."""
    return get_problem("welded_beam").evaluate(X, return_values_of=["F"])[:, 0]


@dataclass(frozen=True)
class Function:
    """A formula on a box. It scales to any number of inputs if `dimension` is None."""

    formula: Callable[[np.ndarray], np.ndarray]
    low: float | tuple[float, ...]
    high: float | tuple[float, ...]
    dimension: int | None = None

    def sample(self, rows: int, dimension: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        X = rng.uniform(self.low, self.high, (rows, dimension))
        return X, self.formula(X)


FUNCTIONS = {
    "allinit": Function(allinit, -1, 1, 4),
    "beale": Function(beale, -4.5, 4.5, 2),
    "hartmann": Function(partial(np.apply_along_axis, hartmann, 1), 0, 1, 3),
    "ishigami": Function(ishigami, -np.pi, np.pi, 3),
    "wbd": Function(wbd, (0.125, 0.1, 0.1, 0.125), (5, 10, 10, 5), 4),
    "gsobol": Function(gsobol, 0, 1),
    "michalewicz": Function(partial(np.apply_along_axis, michalewicz, 1), 0, np.pi),
    "rosenbrock": Function(rosenbrock, -2.048, 2.048),
    "whitley": Function(whitley, -10.24, 10.24),
    "zdt3": Function(zdt3, 0, 1),
}


def relative_error(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    """The paper's equation (4): the root mean square error over that of the best constant."""
    return float(np.sqrt(np.mean((model.predict(X) - y) ** 2) / np.var(y)))
