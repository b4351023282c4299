import numpy as np
import pytest
from pymoo.core.problem import ElementwiseProblem, Problem
from pymoo.core.variable import Binary, Choice, Integer, Real


class Bowl(Problem):
    """A bowl about 0.3 that is no polynomial, and records what it is asked. `spoil` may replace a value, or raise."""

    def __init__(self, n_var=2, spoil=None, constraint=None, **kwargs):
        super().__init__(n_var=n_var, n_ieq_constr=int(constraint is not None), **{"xl": 0, "xu": 1, **kwargs})
        self.spoil, self.constraint, self.seen, self.batches = spoil, constraint, [], []

    def _evaluate(self, X, out, *args, **kwargs):
        self.seen += list(X)
        self.batches.append(len(X))
        F = (np.cosh(X - 0.3) - 1).sum(axis=1)
        out["F"] = np.array([self.spoil(x, f) for x, f in zip(X, F, strict=True)]) if self.spoil else F
        if self.constraint:
            out["G"] = np.array([self.constraint(x) for x in X])


class Mixed(ElementwiseProblem):
    OPTIONS = ("steel", 2.5, (1, 2))

    def __init__(self):
        variables = {"r": Real(bounds=(0.1, 2)), "n": Integer(bounds=(1, 5)), "b": Binary()}
        super().__init__(vars={**variables, "c": Choice(options=list(self.OPTIONS))}, n_ieq_constr=1)
        self.seen = []

    def _evaluate(self, x, out, *args, **kwargs):
        self.seen.append(x)
        out["F"] = np.hypot(1, x["r"]) + x["n"] + x["b"] + self.OPTIONS.index(x["c"])
        out["G"] = 0.5 - x["r"]


@pytest.fixture
def bowl():
    return Bowl


@pytest.fixture
def mixed():
    return Mixed
