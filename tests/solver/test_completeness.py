"""A run that lacks some of its values is never the result, and lengths that vary by nature are left alone."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from pymoo.optimize import minimize

from sbo import SBO
from sbo.core.runs import Evaluation, Runs, Status
from sbo.core.schema import ProblemTables
from sbo.evaluation.describing import describe
from sbo.evaluation.solver.outputs import read_outputs

CORNERS = """
    x = float(sys.argv[1])
    for name, loss in (("tt", 0), ("ff", 1), ("ss", 9)):
        if name != "ss" or x < 0.3:
            print(name, "gain", 60 + x - loss)
"""


@pytest.fixture
def judged(tmp_path):
    """Runs that wrote these texts."""

    def judge(texts, ribs=None, **output):
        variables = {"ribs": {"type": "integer", "min": 1, "max": 9}}
        solver = {"command": ["solve"], "outputs": {"y": {"file": "out.txt", **output}}}
        tables = ProblemTables(variables=variables, objectives={"y": "minimize"}, solver=solver)
        runs = []
        for number, text in enumerate(texts):
            (tmp_path / "out.txt").write_text(text)
            read = read_outputs(tables.solver.outputs, tmp_path)
            design = {"ribs": ribs[number] if ribs else 1}
            runs.append(Evaluation(number, "", design, Status.DONE, dict(read), tallies=read.tallies))
        return Runs.of(describe(tables, "", tmp_path), runs)

    return judge


def lines(label, count):
    return "".join(f"{label} {i} value {1 + i / 7}\n" for i in range(count))


def table(first, keys):
    return f"{first},y\n" + "".join(f"{key},{1 + key / 7}\n" for key in keys)


@pytest.mark.parametrize("take", ["mean", "min", "sum", "last"])
def test_a_polar_needs_every_angle_even_if_most_runs_lack_one(judged, take):
    runs = judged([table("alpha", [0, 2])] * 12 + [table("alpha", [0, 2, 4])], column="y", take=take)
    assert runs.succeeded.tolist() == [False] * 12 + [True]
    assert runs.reason(0).startswith("y has 2 values, where other runs have 3")
    assert runs[:3].failed.all() and np.isnan(runs[:3].outputs).all()


@pytest.mark.parametrize(
    ("texts", "output"),
    [
        ([lines("iteration", n) for n in (3, 9, 4, 7)], {"pattern": "value", "take": "max"}),
        ([lines("node", n) for n in (4, 6, 9, 6)], {"pattern": "value", "take": "absmax"}),
        ([lines("step", n) for n in (30, 21, 14, 27)], {"pattern": "value", "take": "mean"}),
        ([lines("pass", n) for n in (5, 5, 5, 5, 3)], {"pattern": "value"}),
        ([table("time", np.linspace(0, 0.5, n)) for n in (9, 9, 9, 9, 7)], {"column": "y", "take": "max"}),
        ([table("time", np.linspace(0, end, 8)) for end in (1.3, 0.5, 0.9, 2.1)], {"column": "y"}),
        ([lines("corner", n) for n in (3, 2)], {"pattern": "value", "take": "min", "count": "any"}),
    ],
)
def test_histories_and_meshes_may_vary_in_length(judged, texts, output):
    assert judged(texts, **output).succeeded.all()


@pytest.mark.parametrize(
    ("texts", "output"),
    [
        ([lines("element", n) for n in (400, 400, 400, 400, 250)], {"pattern": "value", "take": "max"}),
        ([table("time", np.linspace(0, end, 8)) for end in (0.5, 0.5, 0.5, 0.5, 0.2)], {"column": "y"}),
        ([lines("mode", n) for n in (6, 5)], {"pattern": "value", "take": "min", "count": 6}),
    ],
)
def test_a_run_that_stopped_short_of_the_rest_has_failed(judged, texts, output):
    assert np.flatnonzero(judged(texts, **output).failed).tolist() == [len(texts) - 1]


def test_a_count_may_follow_an_integer_variable(judged):
    runs = judged([lines("rib", n) for n in (2, 3, 5, 4)], [2, 3, 5, 5], pattern="value", take="max")
    assert runs.succeeded.tolist() == [True, True, True, False]


def test_a_missing_corner_never_wins_even_in_a_store_without_tallies(solver, tmp_path):
    problem = solver(CORNERS, objectives={"y": "maximize"}, outputs={"y": {"pattern": "gain", "take": "min"}})
    for _ in range(2):
        result = minimize(problem, SBO(store=tmp_path / "s.db"), ("n_evals", 6), seed=1)
        assert result.X["x"] < 0.3 and -result.F[0] == pytest.approx(51 + result.X["x"])
        assert "y has 2 values, where other runs have 3" in result.message
        with closing(sqlite3.connect(tmp_path / "s.db")) as db, db:
            db.execute("UPDATE evaluations SET tallies = 'null'")


def test_other_algorithms_see_the_gap_in_later_generations(solver):
    problem = solver(CORNERS, outputs={"y": {"pattern": "gain", "take": "min"}})
    assert [problem.evaluate([{"x": x}])[0, 0] for x in (0.25, 0.5)] == [51.25, np.inf]


def test_named_rows_are_cases_and_a_time_on_its_own_line_makes_a_history(judged):
    gains = "mode,y\nidle,60\nrx,58\n"
    assert judged([gains, f"{gains}tx,50\n"], column="y", take="min").failed.tolist() == [True, False]
    logs = ["".join(f"Time = {i}\nTmax = {300 + i}\n" for i in range(count)) for count in (3, 9, 5, 4)]
    assert judged(logs, pattern="Tmax", take="max").succeeded.all()


def test_early_ends_fail_even_if_they_are_most_and_a_mesh_may_take_a_few_sizes(judged):
    ends = (2.5, 0.3, 0.4, 2.5, 0.45, 0.2, 2.5)
    waves = [table("time", np.linspace(0, end, 8)) for end in ends]
    assert judged(waves, column="y", take="max").succeeded.tolist() == [end == 2.5 for end in ends]
    meshes = [table("x", np.arange(count) % 7) for count in (*[200] * 8, 180, 180)]
    assert judged(meshes, column="y", take="max").succeeded.all()
