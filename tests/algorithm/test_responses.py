"""ResponseProblem: the search goes through the responses, and bad ones are named without a run being lost."""

from itertools import product

import numpy as np
import pytest
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.constraints.as_penalty import ConstraintsAsPenalty
from pymoo.core.evaluator import Evaluator
from pymoo.core.variable import Choice, Integer, Real
from pymoo.optimize import minimize

from problems.curves import TUNED
from sbo import SBO, ResponseProblem, read_store
from sbo.search.regions import home_region
from sbo.search.situation import Situation
from sbo.search.task import Task

T = np.linspace(0, 1, 60)


def decay(x):
    return {"trace": x[0] * np.exp(-x[1] * T) + x[2] * np.sin(3 * T), "cost": x.sum()}


def misfit(truth):
    return lambda X, r: {"F": np.square(r["trace"] - decay(np.array(truth))["trace"]).sum(axis=1)}


def fit(simulate=decay, goals=None, **settings):
    return ResponseProblem(simulate, goals or misfit([1.2, 2.0, 0.4]), xl=[0, 0, 0], xu=[3, 3, 3], **settings)


def run(problem, budget, **options):
    return minimize(problem, SBO(**options), ("n_evals", budget), seed=1)


@pytest.mark.parametrize("batch_size", [1, 3])
def test_a_curve_is_fitted_in_a_few_runs(batch_size):
    result = run(fit(), 21, batch_size=batch_size)
    np.testing.assert_allclose(result.X, [1.2, 2.0, 0.4], atol=5e-3)
    assert result.to_frame().cost.tolist() == result.pop.get("X").sum(axis=1).tolist()


def test_a_minimax_fit_reaches_chebyshevs_error():
    t = np.cos(np.linspace(0, np.pi, 61))

    def error(x):
        return {"error": t**4 - np.polyval(np.sinh(x), t)}

    problem = ResponseProblem(error, lambda X, r: {"F": np.abs(r["error"]).max(axis=1)}, xl=-1.3, xu=1.5, n_var=4)
    assert run(problem, 28).F[0] == pytest.approx(1 / 8, rel=2e-4)


def test_a_largest_stress_is_met_exactly():
    result = run(TUNED["shaft"].problem(), 45)
    assert result.success and result.F[0] == pytest.approx(TUNED["shaft"].optimum, rel=0.01)


def test_a_goal_is_modelled_directly_where_that_predicts_better():
    def beats(x):
        return {"wave": np.cosh(x[0] - x[1]) * np.sin(2 * np.pi * np.arange(64) / 8 + 300 * x[2])}

    def composed(problem):
        situation = Situation(Task(), run(problem, 16, initial=16).study.runs)
        return situation.models(home_region(situation.ranking)).composite is not None

    assert composed(fit()) and not composed(fit(beats, lambda X, r: {"F": np.square(r["wave"]).mean(axis=1)}))


def test_mixed_variables_several_objectives_and_failures():
    def simulate(x):
        if x["depth"] > 4.5:
            raise RuntimeError("no mesh")
        return {"stress": {"steel": 1, "alu": 2}[x["metal"]] * (1.1 - T) / (x["depth"] ** 2 * x["ribs"])}

    def goals(X, r):
        mass = X["depth"] * X["ribs"] * np.array([{"steel": 3, "alu": 1}[x["metal"]] for x in X])
        return {"F": np.column_stack([mass, r["stress"].mean(axis=1)]), "G": r["stress"].max(axis=1) - 0.5}

    variables = {
        "depth": Real(bounds=(1, 5)),
        "ribs": Integer(bounds=(1, 3)),
        "metal": Choice(options=["steel", "alu"]),
    }
    problem = ResponseProblem(simulate, goals, vars=variables, n_obj=2, n_ieq_constr=1)
    result = run(problem, 24)
    grid = product(np.linspace(1, 4.5, 36), (1, 2, 3), ("steel", "alu"))
    F, G = problem.evaluate([dict(zip(variables, design, strict=True)) for design in grid])
    beaten = (F[G[:, 0] <= 0, None] < 0.95 * result.F).all(axis=2).any(axis=0)
    assert len(result.F) > 8 and beaten.mean() < 0.2
    assert all(x["depth"] <= 4.5 for x in result.X)


def test_the_store_keeps_responses_so_that_goals_can_change_without_a_run(tmp_path):
    first = run(fit(), 12, store=tmp_path / "s.db")
    second = run(
        fit(goals=lambda X, r: {"F": -r["trace"][:, 0], "G": r["cost"] - 4}, n_ieq_constr=1),
        12,
        store=tmp_path / "s.db",
    )
    X, stored = first.pop.get("X"), read_store(tmp_path / "s.db")
    assert -second.F[0] == X[X.sum(axis=1) <= 4, 0].max() == -stored.best[0].values["f1"]
    np.testing.assert_array_equal(stored.evaluations[3].arrays["trace"], decay(X[3])["trace"])


def test_a_resumed_run_repeats_an_unbroken_one_and_so_does_ask_and_tell(tmp_path):
    for budget in (7, 11):
        resumed = run(fit(), budget, store=tmp_path / "s.db")
    algorithm = SBO().setup(problem := fit(), termination=("n_evals", 11), seed=1)
    while algorithm.has_next():
        algorithm.tell(infills=Evaluator().eval(problem, algorithm.ask()))
    for other in (resumed, algorithm.result()):
        np.testing.assert_array_equal(other.pop.get("X"), run(fit(), 11).pop.get("X"))


def test_workers_earlier_goals_wrappers_and_other_algorithms_serve():
    X = np.random.default_rng(0).uniform(0, 3, (4, 3))
    assert (
        run(fit(lambda x, T=T: {"trace": x[0] + T * x[1]}, lambda X, r: {"F": r["trace"][:, 0]}), 8, workers=2).F[0]
        < 0.1
    )
    assert run(fit(), 18, initial=(X, fit().evaluate(X))).F[0] < 1e-2
    limited = fit(goals=lambda X, r: {"F": -r["cost"], "G": r["trace"].max(axis=1) - 1}, n_ieq_constr=1)
    penalized = run(ConstraintsAsPenalty(limited, penalty=100), 3)
    assert np.array_equal(penalized.F, ConstraintsAsPenalty(limited, penalty=100).evaluate(penalized.X))
    assert minimize(fit(), GA(pop_size=20), ("n_gen", 10), seed=1).F[0] < 1


def test_the_result_has_a_model_of_each_response():
    models, x = run(fit(), 25, initial=25).models, np.array([1.0, 1.5, 2.0])
    assert set(models) == {"trace", "cost", "f1"}
    np.testing.assert_allclose(models["trace"].predict([x])[0], decay(x)["trace"], atol=0.03)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda r: r | {"trace": r["trace"][:-1]}, "trace has the shape (59,), and in other runs (60,)"),
        (lambda r: r | {"trace": np.where(T > 0.5, np.nan, T)}, "trace holds nan at [30]"),
        (lambda r: {"cost": r["cost"]}, "trace is missing"),
    ],
)
def test_a_bad_response_fails_its_run_by_name(spoil, reason):
    calls = []
    result = run(fit(lambda x: spoil(decay(x)) if calls.append(x) or len(calls) == 3 else decay(x)), 8)
    assert result.to_frame().reason.tolist() == ["", "", reason, *[""] * 5] and reason in result.message
    assert "cost" in result.study.evaluations[2].arrays


@pytest.mark.parametrize(
    ("goals", "cause"),
    [
        (lambda X, r: {"F": r["trace"]}, r"goals: F must have the shape \(2, 1\)"),
        (lambda X, r: {"F": r["cost"], "G": r["cost"]}, "returned G, but the problem has n_ieq_constr=0"),
        (lambda X, r: r["cost"], "goals returned ndarray"),
        (lambda X, r: {"F": r["mass"]}, r"goals raised KeyError: 'mass'.*trace \(2, 60\)"),
        (lambda X, r: {"F": r["trace"].max()}, r"goals: F must have the shape \(2, 1\)"),
    ],
)
def test_bad_goals_stop_the_run_at_once_and_lose_nothing(goals, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        run(fit(goals=goals), 9, store=tmp_path / "s.db")
    with pytest.raises(ValueError, match=cause) as caught:
        run(fit(goals=goals), 9)
    assert run(fit(), 1, store=tmp_path / "s.db").to_frame().status.tolist() == ["done"]
    assert run(fit(), 1, initial=caught.value.study).to_frame().status.tolist() == ["done", "done"]


@pytest.mark.parametrize(
    ("returned", "cause"),
    [(T, "return responses by name"), ({"z": 1j * T}, "z is complex"), ({"z": np.zeros(1_000_001)}, "the limit is")],
)
def test_responses_that_no_run_could_use_stop_the_first(returned, cause):
    with pytest.raises(ValueError, match=cause):
        run(fit(lambda x: returned), 9)


def test_a_store_alone_knows_the_data_that_the_goals_hold(tmp_path):
    run(fit(), 8, store=tmp_path / "s.db")
    (measurement,) = read_store(tmp_path / "s.db").description.measurements
    np.testing.assert_allclose(measurement.y, decay(np.array([1.2, 2.0, 0.4]))["trace"], atol=1e-6)


def test_many_numbers_in_any_units_are_modelled_together():
    def gauges(x):
        return {f"gauge {k}": value * 10.0 ** (k % 9) for k, value in enumerate(decay(x)["trace"])}

    def goals(X, r):
        return misfit([1.2, 2.0, 0.4])(
            X, {"trace": np.column_stack([v / 10.0 ** (k % 9) for k, v in enumerate(r.values())])}
        )

    np.testing.assert_allclose(run(fit(gauges, goals), 18).X, [1.2, 2.0, 0.4], atol=0.02)


def test_goals_may_be_a_list_of_columns():
    problem = fit(
        goals=lambda X, r: {"F": [r["cost"], -X[:, 0]], "G": [X[:, 1], X[:, 2], X[:, 0]]}, n_obj=2, n_ieq_constr=3
    )
    for count in (1, 2, 3, 4):
        X = np.random.default_rng(count).random((count, 3))
        np.testing.assert_allclose(
            np.hstack(problem.evaluate(X)), np.column_stack([X.sum(axis=1), -X[:, 0], X[:, [1, 2, 0]]])
        )
