import numpy as np
import pytest

import sbo
from sbo.core.runs import Evaluation, Runs, Status
from sbo.core.study import Study


def _study(simulate, objective, X, **variables):
    """The runs X of a `ResponseProblem` with the objective of the responses, or of the designs and responses."""
    variables = variables or {"xl": np.zeros(np.shape(X)[1]), "xu": np.ones(np.shape(X)[1])}
    description = sbo.ResponseProblem(simulate, lambda X, r: {"F": objective(X, r)}, **variables).description
    designs = description.space.decode(np.array(X))
    arrays = [{name: np.array(values) for name, values in simulate(x).items()} for x in X]
    rows = [Evaluation(k + 1, str(k), designs[k], Status.DONE, arrays=arrays[k]) for k in range(len(X))]
    return Study(Runs.of(description, rows))


@pytest.fixture(scope="session")
def study():
    return _study
