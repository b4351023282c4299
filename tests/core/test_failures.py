"""The one rule for what a failure is, as the loop, a table and a report each meet it."""

import numpy as np
import pytest
from pymoo.core.problem import Problem
from pymoo.optimize import minimize

import sbo
from sbo.core.space import Space, Variable
from sbo.tables.runs import read_runs
from tests.search.made_up import runs_of

X = np.linspace(1, 2, 12)[:, None]
ORDINARY = np.column_stack([3 + np.sin(X), 1 + X**2])
SPACE = Space((Variable("x", lower=1, upper=2),))


def spoilt(*values):
    return np.vstack([ORDINARY[:5], values, ORDINARY[6:]])


CASES = {
    "huge": (spoilt(1e20, 3), [5]),
    "huge and negative": (spoilt(-1e30, 3), [5]),
    "one value fills the outputs": (spoilt(9999, 9999), [5]),
    "a negative one does": (spoilt(-1, -1), [5]),
    "large": (spoilt(2.5e6, 3), []),
    "equal by chance": (spoilt(3.9, 3.9), []),
    "huge throughout": (1e22 * ORDINARY, []),
    "huge by degrees": (ORDINARY * np.geomspace(1e15, 1e25, 12)[:, None], []),
    "copies with a heavy tail": (np.exp(20 * X) * [1, 1], []),
}


@pytest.mark.parametrize(("Y", "failed"), CASES.values(), ids=CASES)
def test_the_loop_and_a_table_agree(Y, failed):
    class Listed(Problem):
        def _evaluate(self, x, out, *args, **kwargs):
            out["F"] = Y[np.searchsorted(X[:, 0], x[:, 0])]

    result = minimize(Listed(n_var=1, n_obj=2, xl=1, xu=2), sbo.SBO(initial=X), ("n_evals", len(X)))
    frame = result.to_frame()
    assert np.flatnonzero(frame.status == "failed").tolist() == failed
    assert [one.id - 1 for one in result.study.evaluations if one.state == "failed"] == failed
    assert not frame.best.iloc[failed].any()
    assert frame.reason.iloc[failed].str.contains("marks a failure").all()
    assert np.flatnonzero(read_runs(frame[["x1", "f1", "f2"]], result.study.description)[0].failed).tolist() == failed


def test_a_part_of_the_runs_keeps_the_verdicts_on_the_whole():
    assert runs_of(SPACE, X, 1e22 * ORDINARY)[[3]].succeeded.all()
    assert runs_of(SPACE, X, spoilt(9999, 9999))[[5]].failed.all()
