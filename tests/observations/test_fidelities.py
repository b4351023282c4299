"""The loop with coarse models: the budget, the result, the store, and what is refused."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest
from pymoo.core.problem import Problem
from pymoo.core.variable import Choice, Real
from pymoo.optimize import minimize

from sbo import SBO, ResponseProblem

pytestmark = pytest.mark.usefixtures("spendthrift")


class Model(Problem):
    """A coarse one has a negative `offset`, and so looks better than any true run."""

    def __init__(self, offset=0.0, **changes):
        super().__init__(**{"n_var": 2, "n_ieq_constr": 1, "xl": 0, "xu": 1} | changes)
        self.offset, self.calls = offset, []

    def _evaluate(self, X, out, *args, **kwargs):
        self.calls += X.tolist()
        out["F"], out["G"] = (X**2).sum(axis=1) + self.offset, X[:, 0] - 2


def run(problem, fidelities, budget=3, **options):
    return minimize(problem, SBO(fidelities=fidelities, **options), ("n_evals", budget), seed=1)


@pytest.mark.parametrize("cost", ["1/10", "1/3", "7/10"])
@pytest.mark.parametrize("options", [{}, {"batch_size": 3}, {"workers": 3}])
def test_the_budget_is_used_but_never_passed_and_the_result_is_a_true_run(cost, options):
    true, coarse, cost = Model(), Model(-5), Fraction(cost)
    with ThreadPoolExecutor(3) as pool:
        result = run(true, [(coarse, float(cost))], 4, **options, executor=pool if "workers" in options else None)
    spent = len(true.calls) + cost * len(coarse.calls)
    assert 3 < spent <= 4 and coarse.calls and result.study.cost == pytest.approx(float(spent))
    assert result.algorithm.evaluator.n_eval == 4 and result.stop == "budget" and len(result.pop) == len(true.calls)
    assert result.F[0] == min(np.square(true.calls).sum(axis=1))
    frame = result.to_frame()
    assert (frame.fidelity == "coarse").tolist() == (frame.status == "coarse").tolist() == (frame.f1 < 0).tolist()


def test_costs_add_up_exactly(monkeypatch):
    def only_coarse(task, runs, count, remaining):
        return np.full((1, 2), len(runs) / 100), ["coarse"]

    monkeypatch.setattr("sbo.algorithm.loop.propose_with_fidelities", only_coarse)
    assert run(Model(), [(Model(-5), 0.1)], 4).study.runs_by_fidelity == {"": 1, "coarse": 30}
    assert run(Model(), [(Model(-5), 0.1)], 1).study.runs_by_fidelity == {"": 1, "coarse": 0}


def test_no_termination_comes_before_a_true_run(capsys):
    result = minimize(Model(), SBO(fidelities=[(Model(-5), 0.1)]), ("n_gen", 2), seed=1, verbose=True)
    assert result.F[0] > 0 and "n_coarse" in capsys.readouterr().out


def test_ask_names_the_fidelity_and_brings_its_problem():
    algorithm = SBO(batch_size=2, fidelities={"rough": (Model(-5), 0.25)}).setup(Model(), termination=("n_evals", 3))
    while algorithm.has_next():
        algorithm = pickle.loads(pickle.dumps(algorithm))
        for one in algorithm.ask()[::-1]:
            assert (one.get("problem").offset < 0) == (one.get("fidelity") == "rough")
            algorithm.tell(infills=algorithm.evaluator.eval(one.get("problem"), one))
    runs = algorithm.study.runs
    assert (runs.at("rough").F < 0).all() and (runs.at("").F > 0).all() and 2 < algorithm.study.cost <= 3
    assert algorithm.evaluator.n_eval == 3


def test_a_resumed_run_repeats_nothing_whatever_becomes_of_the_coarse_model(tmp_path, caplog):
    def resumed(budget, *fidelities, **options):
        true = Model()
        return run(true, list(fidelities), budget, store=tmp_path / "s.db", **options).study, len(true.calls)

    first = resumed(2)[0]
    added, calls = resumed(4, (Model(-5), 0.2))
    assert calls == 1 and (added.runs.X[:2] == first.runs.X).all() and (count := added.runs.coarse.sum()) > 0
    for fidelities in ([(Model(-5), 0.2)], [], [(Model(-5), 0.2)]):
        study, calls = resumed(4, *fidelities)
        assert (calls, study.cost, study.runs.at("coarse").succeeded.sum()) == (0, added.cost, count)
    kept = resumed(4, (Model(-6), 0.2), old_runs="keep")[0]
    assert kept.runs.at("coarse").succeeded.all() and not caplog.text
    changed, calls = resumed(4, (Model(-7), 0.2))
    assert (calls, changed.cost, changed.best_ids) == (0, added.cost, added.best_ids)
    assert not changed.runs.at("coarse").informative.any() and "offset changed from -6 to -7" in caplog.text


def test_an_interrupted_coarse_run_is_run_again_by_its_own_model(tmp_path):
    class Interrupted(Model):
        fingerprint = "coarse"

        def _evaluate(self, X, out, *args, **kwargs):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(Model(), [(Interrupted(), 0.2)], store=tmp_path / "s.db")
    resumed, unbroken = run(Model(), [(Model(-5), 0.2)], store=tmp_path / "s.db"), run(Model(), [(Model(-5), 0.2)])
    np.testing.assert_array_equal(resumed.study.runs.outputs, unbroken.study.runs.outputs)


def test_an_earlier_result_brings_its_coarse_runs_only_to_a_study_that_has_their_model():
    earlier = run(Model(), [(Model(-5), 0.2)])
    for fidelities, count in (([(Model(-5), 0.2)], earlier.study.runs.coarse.sum()), (None, 0)):
        result = run(Model(), fidelities, 1, initial=earlier)
        assert result.study.runs.coarse.sum() == count and result.study.cost == 1 and 0 < result.F[0] <= earlier.F[0]


def test_a_coarse_response_problem_may_have_other_shapes_and_goals_of_its_own():
    def largest(X, r):
        return {"F": r["field"].max(axis=1)}

    def field(size, goals):
        return ResponseProblem(lambda x: {"field": np.linspace(0, x[0], size)}, goals, xl=[0], xu=[1])

    coarse = [(field(3, largest), 0.1), (field(4, lambda X, r: {"F": -r["field"][:, -1]}), 0.1)]
    runs = run(field(9, largest), coarse).study.runs
    for name, sign in (("", 1), ("coarse", 1), ("coarse2", -1)):
        own = runs.at(name)
        assert len(own) and own.succeeded.all()
        np.testing.assert_allclose(own.F, sign * own.X)
    assert runs.at("coarse").has_responses.all()


def mixed(*options):
    return Problem(vars={"t": Real(bounds=(0, 1)), "kind": Choice(options=list(options))})


@pytest.mark.parametrize(
    ("true", "fidelities", "cause"),
    [
        *((Model(), [(Model(), cost)], "coarse: the cost") for cost in (0, -0.1, 1, 2, np.nan, np.inf, "0.1", True)),
        (Model(), [(Model(), 0.1), (Model(n_var=3), 0.2)], "coarse2: its variables differ: it has 3"),
        (Model(), [(Model(xu=np.array([1, 2])), 0.1)], "x2 has the bounds"),
        (Model(), [(Model(vtype=int), 0.1)], "x1 has the kind integer"),
        (mixed("a", "b"), [(mixed("a", "c"), 0.1)], "kind has the options"),
        (Model(), [(Model(n_ieq_constr=0), 0.1)], "outputs differ: it has n_ieq_constr=0"),
        (Model(), [Model()], "with its cost"),
        (Model(), (Model(), 0.1), "with its cost"),
    ],
)
def test_what_does_not_fit_is_refused_before_any_run(true, fidelities, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        run(true, fidelities)
    assert not getattr(true, "calls", None)
