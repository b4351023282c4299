"""Rows as results, pending designs and failures; markers told from true results."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sbo.core.description import Description, Output
from sbo.core.space import Space, Variable
from sbo.tables import read_table
from sbo.tables.runs import read_runs

SPACE = Space(
    (
        Variable("width", "real", 0, 10),
        Variable("alloy", "choice", options=("steel", 7075, "007")),
        Variable("braced", "binary"),
        Variable("load", "real", 5, 5),
    )
)
LINE = Space((Variable("x", "real", 0, 1),))


def read(source, space, outputs, **options):
    return read_runs(source, Description(space, tuple(map(Output, outputs)), **options))


def runs_of(tmp_path, text, space=SPACE, outputs=("mass", "stress"), **options):
    (tmp_path / "t.csv").write_text(text)
    return read(tmp_path / "t.csv", space, outputs, **options)


def test_each_kind_of_row(tmp_path):
    runs, notes = runs_of(
        tmp_path,
        "Status,Width [mm],ALLOY,braced,mass,stress\n"
        "ok,1,Steel,yes,2,3\n"
        ",20,7075.0,FALSE,4,5\n"
        ",3,007,0,,\n"
        ",4,steel,1,6,n/a\n"
        ",5,steel,1,mesh broke,\n"
        ",6,steel,1,7,NaN\n"
        "Failed,7,steel,1,8,9\n"
        ",8,brass,1,1,1\n"
        ",,steel,1,1,1\n",
    )
    assert runs.X[:3].tolist() == [[1, 0, 1, 5], [20, 1, 0, 5], [3, 2, 0, 5]]
    assert runs.outputs[:2].tolist() == [[2, 3], [4, 5]] and np.isnan(runs.outputs[2:]).all()
    assert runs.pending.tolist() == [False, False, True, True, False, False, False]
    assert "2 rows left out (lines 9, 10)" in notes[0]
    assert "3 rows taken as failed (lines 6, 7, 8)" in notes[1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y\n1,2\n2,3\nabout 3,4\n", "line 4: 'about 3' in column 'x' is not a number"),
        ("x,y\n1,2\n2,3\n3,~4\n", "line 4: '~4' in column 'y' is not a number"),
        ("x,y\n1,2+3i\n", "complex"),
        ("x,y\n1,high\n2,low\n", "an output needs numbers"),
        ("x,yy\n1,2\n", "no column 'y' .did you mean 'yy'"),
        ("x,y,y\n1,2,3\n", "could be any of"),
        ("x [m],y\n1,2\n", "in 'm', where 'mm' is expected"),
        ("x,1,2,3\ny,4,5,6\n", "designs seem to be in columns"),
    ],
)
def test_slips_are_located(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        runs_of(tmp_path, text, LINE, ["y"], units={"x": "mm"})


def test_several_tables_are_stacked_by_name(tmp_path):
    texts = ["x [mm],y\n1,2\n", "Y,note,X\n,soon,3\n", "x,y\n", "x [m],y\n1,2\n"]
    paths = [tmp_path / f"{index}.csv" for index in range(4)]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    runs, notes = read(paths[:3], LINE, ["y"])
    assert runs.X.tolist() == [[1], [3]] and runs.pending.tolist() == [False, True]
    assert "1.csv:2" in notes[0]
    with pytest.raises(ValueError, match="in 'm', where 'mm' is expected"):
        read(paths, LINE, ["y"])


def failures(x, outputs, **options):
    return np.flatnonzero(read(pd.DataFrame(outputs).assign(x=x), LINE, ["y"], **options)[0].failed).tolist()


X = np.linspace(0, 1, 21)


@pytest.mark.parametrize("value", [1e20, -1e30, -1.7976931348623157e308])
def test_huge_markers_are_failures(value):
    y = np.where(np.isin(range(21), [3, 11]), value, 5 + X)
    assert failures(X, {"y": y}) == [3, 11]
    assert failures(X, {"y": y}, failed_values=()) == []


@pytest.mark.parametrize("value", [-1, -999, 9999, 1e12])
def test_a_doubtful_value_is_asked_about(value):
    y = np.where(np.isin(range(21), [3, 11]), value, 5 + X)
    with pytest.raises(ValueError, match=r"rows 3, 11: .* may mark a failed run.*--failed-value none"):
        failures(X, {"y": y})
    assert failures(X, {"y": y}, failed_values=(value,)) == [3, 11]
    assert failures(X, {"y": y}, failed_values=()) == []


@pytest.mark.parametrize(("value", "shift"), [(-1, -2), (0, 10), (-7, 10)])
def test_a_second_column_betrays_less_obvious_ones(value, shift):
    broken = np.isin(range(21), [3, 11])
    outputs = {"y": np.where(broken, value, shift + 3.1 * X), "z": np.where(broken, value, 1 + X)}
    assert failures(X, outputs) == [3, 11]


def test_a_named_value_is_a_failure_even_once():
    assert failures(X, {"y": np.arange(21.0)}, failed_values=[4]) == [4]


@pytest.mark.parametrize(
    "outputs",
    [
        {"y": np.maximum(X - 0.5, 0)},
        {"y": 3 * X, "z": 50 * X**2},
        {"y": np.where(X > 0.6, 1e7, 1e4 * (1 + X))},
        {"y": 1e22 * (1 + X)},
        {"y": np.minimum(2000 * X, 1000)},
        {"y": np.cos(4 * np.pi * X).round(9)},
        {"y": np.where(X > 0.5, 1, -1)},
        {"y": 10.0 ** np.arange(21)},
        {"y": np.where(X > 0.8, 40, X)},
    ],
)
def test_true_results_are_not_taken_for_markers(outputs):
    assert failures(X, outputs) == []


DAKOTA = Path(__file__).parents[3] / "shared" / "data" / "tables" / "dakota_failed_runs_tabular.dat"


@pytest.mark.skipif(not DAKOTA.exists(), reason="needs the folder of real tables, ../shared/data/tables")
def test_failed_runs_of_a_real_study_are_found_from_any_output():
    frame = read_table(DAKOTA)
    space = Space(tuple(Variable(f"x{index}") for index in range(1, 7)))
    for name in frame.columns[8:]:
        assert read(frame, space, [name])[0].failed.sum() == 290, name
