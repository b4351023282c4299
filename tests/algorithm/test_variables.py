"""`step`, `start`, `when` and `repair` for a pymoo problem."""

import pickle

import numpy as np
import pytest
from pymoo.core.problem import ElementwiseProblem
from pymoo.core.repair import Repair
from pymoo.core.variable import Choice, Integer, Real
from pymoo.operators.repair.rounding import RoundingRepair
from pymoo.optimize import minimize

import sbo

WHEN = {"ribs": 'kind == "ribbed"'}


class Bowl(ElementwiseProblem):
    def __init__(self):
        super().__init__(n_var=2, xl=0, xu=3)

    def _evaluate(self, x, out, *args, **kwargs):
        out["F"] = (x[0] - 1.23) ** 2 + 2 * (x[1] - 2.17) ** 2


class Panel(ElementwiseProblem):
    def __init__(self):
        kind = Choice(options=["plain", "ribbed"])
        super().__init__(vars={"kind": kind, "wall": Real(bounds=(1, 2)), "ribs": Integer(bounds=(1, 3))})

    def _evaluate(self, x, out, *args, **kwargs):
        out["F"] = x["wall"] + (x["ribs"] - 3.5 if x["kind"] == "ribbed" else 0)


class Sorted(Repair):
    def _do(self, problem, X, **kwargs):
        return np.sort(X, axis=1)[:, ::-1]


class Thick(Repair):
    def _do(self, problem, X, **kwargs):
        return [design | {"wall": max(design["wall"], 1.5)} for design in X]


def test_the_start_runs_first_and_the_best_of_the_grid_is_found():
    res = minimize(Bowl(), sbo.SBO(step=0.1, start=[0.3, 0.1 + 0.2]), ("n_evals", 11), seed=1)
    X = res.pop.get("X")
    assert X[0].tolist() == [0.3, 0.3]
    assert X.tolist() == [[float(f"{value:.1f}") for value in x] for x in X]
    assert res.X.tolist() == [1.2, 2.2]
    assert res.study.present.id == 1


def test_each_design_runs_once_until_the_space_is_used_up():
    same = [{"kind": "plain", "wall": 1.0, "ribs": ribs} for ribs in (1, 3)]
    res = minimize(Panel(), sbo.SBO(3, same, step={"wall": 1}, when=WHEN), ("n_evals", 20), seed=1)
    plain = [("plain", wall, 2) for wall in (1, 2)]
    ribbed = [("ribbed", wall, ribs) for wall in (1, 2) for ribs in (1, 2, 3)]
    assert sorted(tuple(x.values()) for x in res.pop.get("X")) == plain + ribbed
    assert res.stop == "exhausted"
    assert len(sbo.design(Panel(), method="factorial", levels=3, step={"wall": 1}, when=WHEN)) == 8
    F = res.surrogate_problem().evaluate(np.array(same), return_values_of=["F"])
    assert F[0] == pytest.approx(F[1])


def test_every_design_is_repaired_and_the_optimum_is_that_of_the_repaired_ones():
    res = minimize(Bowl(), sbo.SBO(repair=Sorted(), initial=[[0, 1]]), ("n_evals", 11), seed=1)
    X = res.pop.get("X")
    assert (X[:, 0] >= X[:, 1]).all()
    assert len(np.unique(X, axis=0)) == 11
    assert res.F[0] == pytest.approx(2 / 3 * 0.94**2, rel=0.05)


def test_a_repair_may_use_up_the_space_and_survives_a_pickle():
    problem = Bowl()
    problem.xu = np.ones(2)
    algorithm = pickle.loads(pickle.dumps(sbo.SBO(4, repair=RoundingRepair()).setup(problem, seed=1)))
    assert sorted(algorithm.ask().get("X").tolist()) == [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert not len(algorithm.ask())


def test_a_repair_takes_dicts_where_the_problem_does():
    batch = sbo.SBO(5, repair=Thick()).setup(Panel(), seed=1).ask()
    assert min(x["wall"] for x in batch.get("X")) == 1.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"step": [0.5]}, "step needs 2 values"),
        ({"step": {"x3": 1}}, "step names 'x3', which is no variable"),
        ({"step": {0: "1"}}, "step of 'x1' must be a positive number"),
        ({"step": [None, 2], "start": {1: 1}}, "start of 'x2', 1, is off its steps"),
        ({"step": 1, "initial": [[0.5, 1]]}, "design 1 is still to be run, but its x1 of 0.5 is off its steps"),
        ({"when": {"x1": "x2 > 1"}}, "'x2' is continuous"),
        ({"when": {"x1": lambda x: True}}, "is not a condition"),
        ({"repair": RoundingRepair}, "repair must be an instance"),
        ({"repair": Thick()}, "repair fails on designs within the bounds"),
        ({"repair": Sorted(), "start": [1, 2]}, "repair moves the start of 'x1' from 1.0 to 2.0"),
    ],
)
def test_bad_options_are_refused_before_any_run(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sbo.SBO(**options).setup(Bowl())
