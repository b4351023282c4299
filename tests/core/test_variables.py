"""Steps and conditions, against grids that are written out by hand."""

from itertools import product

import numpy as np
import pytest

from sbo.core.schema import VariableTable
from sbo.core.space import Space
from sbo.core.variable import Variable
from sbo.evaluation.store import sql

KIND = {"options": ["plain", "ribbed", "cored"]}
RIBS = {"type": "integer", "min": 1, "max": 3}


def space_of(**tables):
    return Space(tuple(VariableTable(**table).variable(name) for name, table in tables.items())).checked()


@pytest.mark.parametrize(
    ("table", "values"),
    [
        ({"min": 0.1, "max": 0.45, "step": 0.1}, [0.1, 0.2, 0.3, 0.4]),
        ({"min": -0.3, "max": 0.3, "step": 0.15}, [-0.3, -0.15, 0, 0.15, 0.3]),
        ({"min": 1.1e-12, "max": 3.3e-12, "step": 1.1e-12}, [1.1e-12, 2.2e-12, 3.3e-12]),
        ({"min": 0.125, "max": 21, "step": 10, "log": True}, [0.125, 10.125, 20.125]),
        ({"type": "integer", "min": 2, "max": 9, "step": 3}, [2, 5, 8]),
    ],
)
def test_a_step_gives_exactly_the_values_that_one_would_type(table, values):
    space = space_of(x=table)
    X = space.from_unit(np.linspace(0, 1, 200)[:, None])
    assert np.unique(X).tolist() == values
    assert space.size == len(values)
    np.testing.assert_array_equal(space.from_unit(space.to_unit(X)), X)
    assert space.contains(X + 1e-9 * table["step"]).all()
    assert not space.contains(X + 0.4 * table["step"]).any()


@pytest.mark.parametrize(
    ("when", "truth"),
    [
        ('kind == "ribbed"', lambda kind, n, braced: kind == 1),
        ('kind != "ribbed" and not braced', lambda kind, n, braced: kind != 1 and not braced),
        ('kind in ("plain", "cored") or braced == true', lambda kind, n, braced: kind != 1 or braced),
        ("1 < n <= 2", lambda kind, n, braced: n == 2 and braced),
        ("n not in [1]", lambda kind, n, braced: n > 1 and braced),
    ],
)
def test_conditions_nest_and_equal_designs_count_once(when, truth):
    x = {"min": 0, "max": 1, "step": 0.25, "when": when}
    space = space_of(x=x, kind=KIND, n=RIBS | {"when": "braced"}, braced={"type": "binary"})
    X = np.array(list(product([0, 0.25, 0.5, 0.75, 1], range(3), (1, 2, 3), (0, 1))))
    assert space.active(X)[:, 0].tolist() == [bool(truth(*row[1:])) for row in X]
    distinct = {(x if truth(kind, n, b) else 0.5, kind, n if b else 2, b) for x, kind, n, b in X.tolist()}
    assert set(map(tuple, space.canonical(X).tolist())) == distinct
    assert sorted(map(tuple, space.combinations([v.values for v in space.variables]).tolist())) == sorted(distinct)
    assert space.size == len(distinct)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"step": 0}, "step of 'x' must be a positive number"),
        ({"step": -1}, "step of 'x' must be a positive number"),
        ({"step": 7.5}, "step of 'x', 7.5, exceeds its range"),
        ({"step": 1e-13}, "too fine"),
        ({"step": 0.5, "type": "integer"}, "not a whole number"),
        ({"step": 0.25, "digits": 2}, "gives the value 1.25"),
        ({"step": 0.5, "start": 3.2}, "start of 'x', 3.2, is off its steps of 0.5 from 1; the nearest value is 3"),
        ({"start": 9}, "start of 'x', 9, is outside the bounds"),
        ({"when": 'knid == "ribbed"'}, "`when` of 'x': 'knid' is not a variable.*did you mean 'kind'"),
        ({"when": 'kind == "ribed"'}, "'ribed' is not an option of variable 'kind'"),
        ({"when": 'kind > "plain"'}, "compare 'kind' with a number"),
        ({"when": "kind"}, "cannot test 'kind'"),
        ({"when": "ribs == 1.5"}, "'ribs' is never 1.5"),
        ({"when": "ribs + 1 > 2"}, "cannot test"),
        ({"when": "x > 2"}, "'x' is continuous"),
        ({"when": "x > 2", "step": 1}, "circular: 'x' depends on 'x'"),
        ({"when": ""}, "is not a condition"),
    ],
)
def test_mistakes_are_refused_by_name(given, message):
    with pytest.raises(ValueError, match=message):
        space_of(kind=KIND, ribs=RIBS, x={"min": 1, "max": 8} | given)


def test_a_circle_of_conditions_is_named():
    with pytest.raises(ValueError, match="circular: 'kind' depends on 'ribs' depends on 'kind'"):
        space_of(kind=KIND | {"when": "ribs > 1"}, ribs=RIBS | {"when": 'kind == "ribbed"'})


def test_the_rounding_of_a_template_in_an_older_store_is_no_step():
    stored = {"name": "x", "kind": "real", "lower": 1, "upper": 8, "options": [], "step": 0.01}
    assert sql._variable(stored) == Variable("x", "real", 1, 8, decimals=2)
