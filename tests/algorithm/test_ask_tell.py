import pickle

import numpy as np
import pytest
from pymoo.core.evaluator import Evaluator
from pymoo.core.population import Population
from pymoo.optimize import minimize
from pymoo.problems import get_problem

from sbo import SBO


def started(problem, budget=20, **options):
    return SBO(**options).setup(problem, termination=("n_evals", budget), seed=1)


def test_it_makes_the_designs_of_minimize(bowl):
    algorithm = started(bowl(), 8)
    while algorithm.has_next():
        batch = algorithm.ask()
        algorithm.evaluator.eval(algorithm.problem, batch)
        last = algorithm.tell(infills=batch)
    assert algorithm.evaluator.n_eval == 8
    assert np.array_equal(last.pop.get("X"), minimize(bowl(), SBO(), ("n_evals", 8), seed=1).pop.get("X"))


@pytest.mark.parametrize("before", [0, 5])
def test_four_asks_told_in_reverse_are_distinct_and_counted_once(bowl, before):
    algorithm = started(bowl())
    for _ in range(before):
        algorithm.next()
    batches = [algorithm.ask() for _ in range(4)]
    for batch in [*reversed(batches), batches[0]]:
        algorithm.tell(Evaluator().eval(bowl(), batch))
    assert algorithm.evaluator.n_eval == before + 4
    assert len(np.unique(algorithm.pop.get("X"), axis=0)) == before + 4
    assert np.array_equal(algorithm.pop[before:].get("X"), [batch[0].X for batch in batches])


def test_pending_designs_count_against_the_budget(bowl):
    algorithm = started(bowl(), 5, batch_size=3)
    assert [len(algorithm.ask()) for _ in range(3)] == [3, 2, 0]
    assert algorithm.has_next()


def test_results_are_matched_to_designs_that_went_through_a_file(bowl):
    algorithm = started(bowl(), 3, batch_size=3)
    X = algorithm.ask().get("X").round(4)[::-1]
    result = algorithm.tell(Population.new(X=X, F=np.array([[3.0], [np.nan], [1.0]])))
    assert np.array_equal(result.pop.get("X"), X[::-1])
    assert result.to_frame().status.tolist() == ["done", "failed", "done"]
    assert result.F == 1


def test_telling_before_asking_and_without_a_termination(bowl):
    algorithm = SBO().setup(bowl())
    for value in (2.0, 2.0, 1.0):
        algorithm.tell(Population.new(X=np.array([[0.5, 0.5]]), F=np.array([[value]])))
    assert algorithm.result().pop.get("f").tolist() == [2, 1]
    assert len(algorithm.ask()) == 1


def test_a_design_without_its_values_is_refused_and_stays_pending(bowl):
    algorithm = started(bowl(constraint=sum))
    batch = algorithm.ask()
    with pytest.raises(ValueError, match="told without F"):
        algorithm.tell(batch)
    with pytest.raises(ValueError, match="G must have the shape"):
        algorithm.tell(batch.set(F=[np.ones(1)]))
    algorithm.tell(batch[0].set("failure", "no licence"))
    assert [(e.state, e.reason) for e in algorithm.study.evaluations] == [("failed", "no licence")]


def test_a_used_up_space_ends_the_loop_without_an_empty_batch(bowl):
    algorithm, sizes = started(bowl(vtype=int), batch_size=3), []
    while algorithm.has_next():
        batch = algorithm.ask()
        sizes.append(len(batch))
        algorithm.tell(Evaluator().eval(algorithm.problem, batch))
    assert sizes == [3, 1]


@pytest.mark.parametrize("stored", [False, True])
def test_a_pickle_keeps_the_pending_designs(tmp_path, stored):
    problem = get_problem("sphere", n_var=2)
    algorithm = started(problem, store=tmp_path / "s.db" if stored else None)
    first = algorithm.ask()
    saved = pickle.dumps(algorithm)
    algorithm.close()
    algorithm = pickle.loads(saved)
    assert not np.array_equal(algorithm.ask().get("X"), first.get("X"))
    algorithm.tell(Evaluator().eval(problem, first))
    assert [e.state for e in algorithm.study.evaluations] == ["done", "pending"]


def test_a_new_process_is_asked_the_unanswered_designs_again(bowl, tmp_path):
    X = started(bowl(), batch_size=2, store=tmp_path / "s.db").ask().get("X")
    algorithm = started(bowl(), batch_size=2, store=tmp_path / "s.db")
    algorithm.tell(Population.new(X=X[:1], F=np.ones((1, 1))))
    assert np.array_equal(algorithm.ask().get("X"), X[1:])
