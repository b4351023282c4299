import numpy as np
import pytest
from pymoo.optimize import minimize
from pymoo.termination.default import DefaultSingleObjectiveTermination

from sbo import SBO


def diverge(x, f):
    if x[0] > 0.5:
        raise RuntimeError("the mesh folded")
    return f


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda x, f: np.nan if x[0] > 0.5 else f, "f1 is nan"),
        (lambda x, f: -np.inf if x[0] > 0.5 else f, "f1 is -inf"),
        (diverge, "RuntimeError: the mesh folded (test_failures.py, line"),
    ],
)
def test_a_failure_is_recorded_with_its_reason_and_is_never_the_result(bowl, spoil, reason):
    problem = bowl(spoil=spoil)
    result = minimize(problem, SBO(initial=8), ("n_evals", 8), seed=1)
    frame = result.to_frame()
    failed = frame.x1 > 0.5
    assert len(problem.seen) == len(frame) == 8
    assert failed.any()
    assert failed.equals(frame.status == "failed")
    assert frame.reason[failed].str.startswith(reason).all()
    assert result.F == frame.f1[~failed].min() == result.pop.get("F").min()
    assert reason in result.message


def test_nan_in_a_constraint_does_not_win_as_least_violating(bowl):
    problem = bowl(constraint=lambda x: np.nan if x[0] > 0.5 else 1 + x[1])
    result = minimize(problem, SBO(initial=8), ("n_evals", 8), seed=1)
    assert min(1 + x[1] for x in problem.seen if x[0] <= 0.5) == result.CV
    assert not result.success
    assert not result.feas
    assert "infeasible" in result.message


def test_a_batch_is_one_call_until_it_raises_and_then_its_designs_run_singly(bowl):
    problem = bowl(spoil=diverge)
    frame = minimize(problem, SBO(initial=12, batch_size=4), ("n_evals", 12), seed=1).to_frame()
    first = problem.batches.count(4)
    assert first
    assert problem.batches == [4] * first + [1] * (12 - 4 * first)
    lost, again = frame.iloc[4 * first - 4 : 4 * first], frame.iloc[4 * first : 4 * first + 4]
    assert lost.reason.str.contains("its batch raised RuntimeError").all()
    assert again.x1.tolist() == lost.x1.tolist()
    assert (again.status == "failed").equals(again.x1 > 0.5)


@pytest.mark.parametrize("termination", [("n_evals", 100), DefaultSingleObjectiveTermination()])
def test_when_everything_fails_it_stops_early_with_the_first_error(bowl, termination):
    def broken(x, f):
        raise KeyError(f"call {len(problem.seen)}")

    problem, best = bowl(spoil=broken, constraint=sum), []
    with pytest.warns(RuntimeWarning, match="KeyError: 'call 1'"):
        result = minimize(problem, SBO(), termination, seed=1, verbose=True, callback=lambda a: best.append(a.opt[0].f))
    assert best == [np.inf] * 10
    assert (result.X, result.success, result.stop) == (None, False, "failing")
    assert "'call 1'" in result.message


def test_limits_hold_while_nothing_has_succeeded(bowl):
    problem = bowl(spoil=lambda x, f: np.nan)
    with pytest.warns(RuntimeWarning, match="All 3 evaluations failed"):
        minimize(problem, SBO(), ("n_gen", 3), seed=1)


def test_an_interrupted_run_hands_over_its_results(bowl):
    def interrupt(x, f):
        if len(problem.seen) == 3:
            raise KeyboardInterrupt
        return f

    problem = bowl(spoil=interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        minimize(problem, SBO(), ("n_evals", 9), seed=1)
    result = minimize(problem, SBO(initial=caught.value.study), ("n_evals", 1), seed=1)
    assert np.array_equal(result.pop.get("X"), [*problem.seen[:2], problem.seen[3]])
