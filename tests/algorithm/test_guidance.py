import numpy as np
import pytest
from pymoo.core.problem import Problem
from pymoo.optimize import minimize

from sbo import SBO


class Bowl(Problem):
    def __init__(self, n_var=2, **options):
        super().__init__(n_var=n_var, xl=0, xu=2, **options)

    def _evaluate(self, X, out, *args, **kwargs):
        out["F"] = np.square(X - 1).sum(axis=1)


class Raised(Bowl):
    def _evaluate(self, X, out, *args, **kwargs):
        out["F"] = np.square(X - 1).sum(axis=1) + 5


def test_guides_that_fill_a_discrete_space_are_run_again_best_first(tmp_path):
    minimize(Bowl(1, vtype=int), SBO(store=tmp_path / "s.db"), ("n_evals", 3), seed=1)
    with pytest.raises(ValueError, match=r'\n\+ +out\["F"\] = .* \+ 5\n'):
        minimize(Raised(1, vtype=int), SBO(store=tmp_path / "s.db"), ("n_evals", 9))
    result = minimize(Raised(1, vtype=int), SBO(store=tmp_path / "s.db", old_runs="guide"), ("n_evals", 9))
    assert (result.F[0], result.study.best_ids, result.stop, result.study.spent) == (5, [4], "exhausted", 6)


def test_a_pymoo_problem_gains_a_variable(tmp_path):
    old = minimize(Bowl(), SBO(store=tmp_path / "s.db"), ("n_evals", 3), seed=1).to_frame()
    new = minimize(Bowl(3), SBO(store=tmp_path / "s.db", was={"x3": 1}), ("n_evals", 4)).to_frame()
    assert new.x3[:3].tolist() == [1] * 3 and new.f1[:3].equals(old.f1)
