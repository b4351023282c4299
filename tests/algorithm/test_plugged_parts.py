"""Regressors and pymoo algorithms that are particular about what they are given."""

import numpy as np
import pytest
from pymoo.algorithms.moo.nsga3 import NSGA3
from pymoo.core.mixed import MixedVariableGA
from pymoo.optimize import minimize
from pymoo.problems.functional import FunctionalProblem
from pymoo.util.ref_dirs import get_reference_directions
from sklearn.neighbors import KNeighborsRegressor

from sbo import SBO

pytestmark = pytest.mark.filterwarnings("error")


def test_a_surrogate_that_refuses_few_rows_is_used_once_there_are_enough(bowl):
    sizes = []

    class Watched(KNeighborsRegressor):
        def predict(self, X):
            predictions = super().predict(X)
            sizes.append(self.n_samples_fit_)
            return predictions

    result = minimize(bowl(), SBO(initial=4, surrogate=Watched(n_neighbors=5)), ("n_evals", 7), seed=1)
    assert (len(result.pop), min(sizes)) == (7, 5)


def test_reference_directions_while_nothing_is_feasible():
    objectives = [lambda x: x[0], lambda x: x[1]]
    problem = FunctionalProblem(2, objectives, constr_ieq=[lambda x: 1 + np.sin(x.sum())], xl=0, xu=1)
    inner = NSGA3(get_reference_directions("das-dennis", 2, n_partitions=20))
    result = minimize(problem, SBO(initial=4, inner=inner), ("n_evals", 10), seed=1)
    assert (len(result.pop), result.success) == (10, False)
    assert result.pop[:4].get("CV").min() > 1.05 > result.CV.min()


def test_pymoos_mixed_variable_algorithm_searches_the_models(mixed):
    predictions = []
    inner = MixedVariableGA(callback=lambda algorithm: predictions.append(algorithm.evaluator.n_eval))
    algorithm = SBO(initial=8, inner=inner).setup(mixed(), termination=("n_evals", 11), seed=1)
    predictions.clear()
    result = algorithm.run()
    assert sum(count >= 600 for count in predictions) >= 3
    assert (result.X["n"], result.X["b"]) == (1, False)


def test_an_algorithm_for_several_objectives_searches_the_models_of_a_front():
    objectives = [lambda x: np.hypot(x[0] - 0.2, x[1] - 0.3), lambda x: np.hypot(x[0] - 0.8, x[1] - 0.3)]
    generations, directions = [], get_reference_directions("das-dennis", 2, n_partitions=99)
    inner = NSGA3(directions, callback=lambda algorithm: generations.append(algorithm.n_iter))
    problem = FunctionalProblem(2, objectives, xl=0, xu=1)
    algorithm = SBO(initial=5, inner=inner).setup(problem, termination=("n_evals", 6), seed=1)
    generations.clear()
    algorithm.run()
    assert generations
