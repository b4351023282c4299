"""SBO under `minimize`: budgets, options, seeds, callbacks and the result."""

import pickle

import numpy as np
import pytest
from pymoo.algorithms.moo.nsga3 import NSGA3
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.callback import Callback
from pymoo.core.evaluator import Evaluator
from pymoo.core.problem import ElementwiseProblem
from pymoo.core.termination import TerminateIfAll, TerminateIfAny
from pymoo.optimize import minimize
from pymoo.problems import get_problem
from pymoo.termination import get_termination
from pymoo.termination.collection import TerminationCollection
from pymoo.termination.default import DefaultSingleObjectiveTermination
from pymoo.util.archive import SingleObjectiveArchive
from scipy.optimize import LinearConstraint, NonlinearConstraint
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR
from threadpoolctl import threadpool_info, threadpool_limits

from sbo import SBO


def evals(count):
    return get_termination("n_evals", count)


def sampling(**options):
    """An SBO that stays in its initial design, for tests that do not need the models."""
    return SBO(initial=50, **options)


@pytest.mark.parametrize(
    ("termination", "spent"),
    [
        (("n_evals", 10), 10),
        (("n_eval", 2.5), 2),
        (("n_gen", 3), 12),
        (TerminationCollection(get_termination("n_gen", 50), TerminateIfAny(evals(30), evals(7))), 7),
        (TerminateIfAll(evals(5), evals(9)), 9),
        (DefaultSingleObjectiveTermination(n_max_evals=6), 6),
    ],
)
def test_batches_of_four_never_pass_the_budget(bowl, termination, spent):
    problem = bowl()
    result = minimize(problem, sampling(batch_size=4), termination, seed=1)
    assert len(problem.seen) == result.algorithm.evaluator.n_eval == len(result.pop) == spent


def test_a_budget_below_the_initial_design(bowl):
    problem = bowl(10)
    result = minimize(problem, SBO(), ("n_evals", 3), seed=1)
    assert len(problem.seen) == 3
    assert min((np.cosh(x - 0.3) - 1).sum() for x in problem.seen) == result.F
    assert (result.X.shape, result.success, result.stop) == ((10,), True, "budget")


def test_no_termination_is_asked_for(bowl):
    problem = bowl()
    with pytest.raises(ValueError, match="needs a termination"):
        minimize(problem, SBO())
    with pytest.raises(TypeError, match="write a budget as"):
        minimize(problem, SBO(), 100)
    assert not problem.seen
    assert len(minimize(problem, sampling(termination=("n_evals", 2))).pop) == 2


@pytest.mark.parametrize(
    ("bounds", "cause"),
    [
        ({"xl": None}, "missing bounds"),
        ({"xu": np.array([1, np.inf])}, "'x2' has infinite"),
        ({"xl": np.array([2.0, 0])}, "'x1' has reversed"),
        ({"xl": np.zeros(3)}, "3 values for 2 variables"),
    ],
)
def test_bad_bounds_are_named_before_any_evaluation(bowl, bounds, cause):
    problem = bowl(**bounds)
    with pytest.raises(ValueError, match=cause):
        minimize(problem, SBO(), ("n_evals", 5))
    assert not problem.seen


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"batchsize": 2}, "did you mean 'batch_size'"),
        ({"batch_size": 0}, "batch_size must be"),
        ({"workers": 1.5}, "workers must be"),
        ({"initial": 0}, "initial must be"),
        ({"initial": "lhs"}, "initial is 'lhs'"),
        ({"initial": [[0.5, 7.0]]}, "outside the bounds"),
        ({"initial": [[0.5, 0.5, 0.5]]}, "needs 2 values"),
        ({"initial": (np.zeros((3, 2)), np.zeros(2))}, r"F must have the shape \(3, 1\)"),
        ({"surrogate": "kriging"}, "surrogate must be"),
        ({"surrogate": SVR(kernel="rfb")}, "surrogate cannot fit.*'rfb'"),
        ({"surrogate": make_pipeline(SVC())}, "surrogate cannot fit.*classifier"),
        ({"inner": GA}, "inner must be"),
        ({"inner": NSGA3(np.eye(3))}, "inner cannot minimize 1 objective of 2"),
        ({"executor": 4}, "executor must be"),
        ({"log_scale": ["x3"]}, "log_scale names 'x3'"),
        ({"log_scale": [0]}, "must be positive"),
        ({"cheap_constraints": "x1 < x2"}, "cheap_constraints holds"),
        ({"cheap_constraints": lambda x: x[0] < x[1]}, "return numbers"),
        ({"cheap_constraints": LinearConstraint([1, 1, 1], 0, 1)}, "3 columns for 2 variables"),
        ({"cheap_constraints": lambda X: X[:, 0] - 1}, "one design at a time, as a 1-D array of 2"),
        ({"cheap_constraints": lambda X: X.sum(axis=1) - 1}, "one design at a time"),
        ({"cheap_constraints": lambda x: 1.0}, "cheap constraints"),
    ],
)
def test_bad_options_are_named_before_any_evaluation(bowl, options, cause):
    problem = bowl()
    with pytest.raises((TypeError, ValueError), match=cause):
        minimize(problem, SBO(**options), ("n_evals", 5))
    assert not problem.seen


def test_a_misspelt_keyword_of_minimize_is_refused(bowl):
    with pytest.raises(TypeError, match="did you mean 'seed'"):
        minimize(bowl(), SBO(), ("n_evals", 5), sead=1)


def test_a_seed_repeats_the_designs_and_leaves_the_global_generator(bowl):
    algorithm, before = SBO(), pickle.dumps(np.random.get_state())  # noqa: NPY002
    runs = [minimize(bowl(), algorithm, ("n_evals", 8), seed=seed).pop.get("X") for seed in (1, 1, 2)]
    assert np.array_equal(runs[0], runs[1])
    assert not np.array_equal(runs[0], runs[2])
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


def test_runs_without_a_seed_differ(bowl):
    first, second = (minimize(bowl(), SBO(), ("n_evals", 3)).pop.get("X") for _ in range(2))
    assert not np.array_equal(first, second)


def test_a_small_space_is_used_up(bowl):
    problem = bowl(xu=2, vtype=int)
    result = minimize(problem, SBO(), ("n_evals", 20), seed=1)
    assert sorted(map(tuple, problem.seen)) == [(i, j) for i in range(3) for j in range(3)]
    assert result.stop == "exhausted"
    assert "used up" in result.message
    assert result.X.dtype.kind == "i"
    assert result.X.tolist() == [0, 0]


def test_fixed_variables_keep_their_exact_value(bowl):
    problem = bowl(xl=np.array([0.1 + 0.2, 0]), xu=np.array([0.1 + 0.2, 1]))
    minimize(problem, SBO(), ("n_evals", 6), seed=1)
    assert {x[0] for x in problem.seen} == {0.1 + 0.2}
    result = minimize(bowl(xl=0.7, xu=0.7), SBO(), ("n_evals", 6), seed=1)
    assert (result.X.tolist(), len(result.pop), result.stop) == ([0.7, 0.7], 1, "exhausted")


def test_mixed_variables_keep_their_types(mixed):
    problem = mixed()
    result = minimize(problem, SBO(initial=9), ("n_evals", 11), seed=1)
    for design in [*problem.seen, result.X]:
        assert [type(design[name]) for name in "rnb"] == [float, int, bool]
        assert any(design["c"] is option for option in problem.OPTIONS)
    assert result.X in problem.seen


def test_a_log_scale_spreads_designs_over_the_decades(bowl):
    X = minimize(bowl(xl=1e-8), SBO(initial=8, log_scale=[0]), ("n_evals", 8), seed=1).pop.get("X")
    assert (X[:, 0] < 1e-3).sum() >= 3
    assert (X[:, 1] < 1e-3).sum() <= 1


def test_every_form_of_cheap_constraint_holds(bowl):
    problem = bowl(3)
    cheap = [
        LinearConstraint([1, 1, 1], 1, 1),
        NonlinearConstraint(lambda x: x[0] * x[1], 0.02, 1),
        lambda x: x[2] - 0.6,
    ]
    minimize(problem, SBO(cheap_constraints=cheap), ("n_evals", 9), seed=1)
    X = np.array(problem.seen)
    assert X.sum(axis=1) == pytest.approx(np.ones(9), abs=1e-9)
    assert (X[:, 0] * X[:, 1] >= 0.02).all()
    assert (X[:, 2] <= 0.6).all()


def test_a_cheap_constraint_takes_a_dict_and_may_be_undefined(mixed):
    problem = mixed()
    minimize(problem, SBO(initial=6, cheap_constraints=lambda x: [1 / (x["n"] - 3)]), ("n_evals", 6), seed=1)
    assert {design["n"] for design in problem.seen} <= {1, 2}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "cheap", [lambda x: (x["r"] - 1) ** 0.5 - 9, lambda x: -np.inf if x["r"] >= 1 else 1], ids=["complex", "infinite"]
)
def test_a_cheap_constraint_may_leave_the_finite_reals(mixed, cheap):
    problem = mixed()
    minimize(problem, SBO(initial=6, cheap_constraints=cheap), ("n_evals", 6), seed=1)
    assert [design["r"] >= 1 for design in problem.seen] == [True] * 6


def test_callbacks_see_each_iteration_and_can_stop_at_once(bowl):
    class Stopper(Callback):
        def notify(self, algorithm):
            self.data[algorithm.n_gen] = algorithm.evaluator.n_eval, algorithm.archive[0].f == algorithm.opt[0].f
            if algorithm.n_gen == 2:
                algorithm.termination.terminate()

    problem, callback = bowl(), Stopper()
    result = minimize(
        problem, sampling(batch_size=2, callback=callback, archive=SingleObjectiveArchive()), ("n_evals", 20), seed=1
    )
    assert callback.data == {1: (2, True), 2: (4, True)}
    assert (len(problem.seen), result.stop) == (4, "termination")


def test_history_keeps_each_iteration_as_it_was(bowl, tmp_path):
    result = minimize(bowl(), sampling(store=tmp_path / "s.db"), ("n_evals", 5), seed=1, save_history=True)
    assert [(a.n_gen, a.evaluator.n_eval, len(a.pop), a.study.spent) for a in result.history] == [
        (n, n, n, n) for n in range(1, 6)
    ]
    assert [a.opt[0].f for a in result.history] == np.minimum.accumulate(result.pop.get("f")).tolist()
    assert np.array_equal(pickle.loads(pickle.dumps(result)).X, result.X)


def test_a_checkpoint_from_a_callback_resumes_exactly(bowl):
    checkpoints = []

    def save(algorithm):
        algorithm.callback, kept = Callback(), algorithm.callback
        checkpoints.append(pickle.dumps(algorithm))
        algorithm.callback = kept

    algorithm = SBO(inner=GA(pop_size=10), cheap_constraints=lambda x: x[0] - 0.9)
    whole = minimize(get_problem("ackley", n_var=2), algorithm, ("n_gen", 7), callback=save, verbose=True)
    resumed = pickle.loads(checkpoints[3]).run()
    assert np.array_equal(resumed.pop.get("X"), whole.pop.get("X"))


def test_a_finished_run_goes_on_under_a_larger_budget(bowl):
    algorithm = minimize(bowl(), sampling(), ("n_evals", 3), seed=1).algorithm
    with pytest.warns(RuntimeWarning, match="already ended"):
        minimize(bowl(), algorithm, evals(5))
    algorithm.termination = evals(5)
    assert np.array_equal(algorithm.run().pop.get("X"), minimize(bowl(), sampling(), evals(5), seed=1).pop.get("X"))


def test_the_table_is_printed_without_the_pareto_front(capsys):
    problem = get_problem("bnh")
    problem.pareto_front = lambda: pytest.fail("it may download")
    result = minimize(problem, sampling(verbose=True), ("n_evals", 6), seed=1)
    lines = capsys.readouterr().out.splitlines()
    assert lines[1].replace("|", " ").split() == ["n_gen", "n_eval", "n_failed", "cv_min", "n_nds", "f1_min", "f2_min"]
    assert lines[-2].split("|")[4].strip() == str(len(result.F))
    assert lines[-1] == result.message
    assert np.array_equal(problem.evaluate(result.X)[0], result.F)


def test_extra_outputs_and_the_users_evaluator_are_kept():
    class Noted(ElementwiseProblem):
        def _evaluate(self, x, out, *args, **kwargs):
            out["F"], out["double"] = x[0], 2 * x[0]
            x[:] = 99

    sizes = []
    evaluator = Evaluator(callback=lambda batch: sizes.append(len(batch)))
    result = minimize(Noted(n_var=1, xl=0, xu=1), sampling(), ("n_evals", 3), evaluator=evaluator)
    assert np.array_equal(result.pop.get("double"), 2 * result.pop.get("X")[:, 0])
    assert sizes == [1, 1, 1]


def test_blas_has_one_thread_while_proposing_only(bowl):
    def threads():
        return max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    def cheap(x):
        proposing.append(threads())
        return -1.0

    proposing, simulating = [], []
    with threadpool_limits(2):
        outside = threads()
        problem = bowl(spoil=lambda x, f: simulating.append(threads()) or f)
        minimize(problem, SBO(cheap_constraints=cheap), ("n_evals", 1))
    assert (proposing[-1], simulating) == (1, [outside])
