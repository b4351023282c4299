"""design, fit, predict and suggest, as a user types them."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from pymoo.core.problem import ElementwiseProblem
from pymoo.optimize import minimize
from typer.testing import CliRunner

import sbo
from sbo.cli.main import app
from sbo.tables import TableWarning
from sbo.tables.reader import load_table
from sbo.tables.training import training_runs

STUDY = """
seed = 4
[variables]
width = { min = 1, max = 5, unit = "mm" }
ribs = { type = "integer", min = 1, max = 4 }
alloy = { options = ["steel", "=alu"] }
[objectives]
life = "maximize"
[constraints]
mass = "<= 12"
[cheap_constraints]
fits = "ribs <= 2 * width"
"""


def simulate(frame):
    steel = frame["alloy"] == "steel"
    return frame.assign(life=3 * frame.width + frame.ribs + 2 * steel, mass=frame.width * frame.ribs + 1)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.toml").write_text(STUDY)
    return tmp_path


def run(line, code=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


@pytest.fixture
def runs():
    run("design study.toml -n 30 -o plan.xlsx")
    table = simulate(sbo.read_table("plan.xlsx"))
    table.to_csv("runs.csv", index=False)
    return table


def test_design_leaves_room_for_results_and_fills_gaps(runs):
    assert list(runs.columns) == ["width", "ribs", "alloy", "life", "mass"]
    assert len(runs) == 30 and (runs.ribs <= 2 * runs.width).all() and set(runs.alloy) == {"steel", "=alu"}
    more = pd.read_csv(io.StringIO(run("design study.toml -n 5 --existing runs.csv").stdout))
    assert len(more) == 5 and more.life.isna().all() and not set(more.width) & set(runs.width)
    grid = pd.read_csv(io.StringIO(run("design . --method factorial --levels 3 --levels ribs=2").stdout))
    assert len(grid) == 10 and set(grid.width) == {1, 3, 5}


def test_fit_and_predict(runs, folder):
    messy = runs.astype({"life": object}).rename(columns={"width": "Width [mm]"})
    messy.insert(0, "Run", range(1, 31))
    messy.loc[0, "life"], messy.loc[1, "life"] = "diverged", None
    messy.loc[[2, 3], ["life", "mass"]] = -1
    messy.loc[messy.index[messy.alloy == "steel"][-1], "alloy"] = "Steel"
    messy.to_csv("messy.csv", sep=";", index=False)
    result = run("fit messy.csv -y life,mass --json")
    facts = json.loads(result.stdout)
    assert (facts["rows"], facts["left_out"], facts["inputs"]) == (26, 4, ["Width [mm]", "ribs", "alloy"])
    assert facts["categories"] == {"alloy": ["=alu", "steel"]} and facts["outputs"]["life"]["cv_error"] < 0.05
    assert "2 rows left out as failed (lines 4, 5): -1" in result.stderr

    (folder / "new.csv").write_text("alloy,ribs,width\nsteel,2,3\nsteel,2,30\nbrass,2,3\nsteel,,3\n")
    result = run("predict messy.sbo new.csv -o out.csv")
    out = sbo.read_table("out.csv")
    assert out.loc[0, ["predicted_life", "predicted_mass"]].tolist() == pytest.approx([13, 7], rel=0.01)
    assert out.predicted_life_low[0] <= out.predicted_life[0] <= out.predicted_life_high[0]
    assert out.outside.tolist() == [False, True, True, True] and out.predicted_life[2:].isna().all()
    assert "2 rows not predicted (lines 4, 5)" in result.stderr
    with pytest.warns(TableWarning):
        pd.testing.assert_frame_equal(sbo.predict_table("messy.sbo", "new.csv"), out, check_dtype=False)

    (folder / "metres.csv").write_text("alloy,ribs,width [m]\nsteel,2,0.003\n")
    assert "'mm' is expected" in run("predict messy.sbo metres.csv", 2).stderr


def test_another_result_before_the_output_is_not_taken_as_an_input():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(1, 9, (20, 3)), columns=["w", "h", "load"]).assign(y2=random.random(20))
    table.insert(0, "StdOrder", random.permutation(20))
    assert training_runs(load_table(table), "y2").description.space.names == ["w", "h", "load"]
    for name, values in [("stress", table.load / table.w / table.h**2), ("y1", random.random(20))]:
        wider = table.copy()
        wider.insert(4, name, values)
        with pytest.raises(ValueError, match=f"'{name}' looks like another result"):
            training_runs(load_table(wider), "y2")


def test_a_model_without_names_or_intervals_predicts_columns_in_order():
    X = np.random.default_rng(0).random((30, 2))
    model = sbo.IncrementalRegressor().fit(X, X[:, 0] - X[:, 1])
    predicted = sbo.predict_table(model, pd.DataFrame(X[:3], [7, 8, 9], ["a", "b"]))
    assert list(predicted.columns) == ["a", "b", "predicted_y", "outside"] and list(predicted.index) == [7, 8, 9]
    np.testing.assert_allclose(predicted.predicted_y, model.predict(X[:3]))


def test_suggestions_avoid_pending_rows_and_come_with_predictions(runs):
    result = run("suggest study.toml runs.csv -n 2 -o first.csv")
    best = runs.life[runs.mass <= 12].max()
    assert f"30 done, 0 failed, 0 pending; best so far: life = {best:.6g}" in result.stderr
    first = sbo.read_table("first.csv")
    assert first.life.isna().all()
    np.testing.assert_allclose(first.predicted_life, simulate(first).life, rtol=0.02)
    with pytest.warns(TableWarning, match="2 rows taken as pending"):
        second = sbo.suggest("study.toml", [runs, "first.csv"], 2)
    assert not pd.concat([runs, first, second]).duplicated(["width", "ribs", "alloy"]).any()


class Bowl(ElementwiseProblem):
    def __init__(self):
        super().__init__(n_var=2, n_obj=1, n_ieq_constr=1, xl=-2.0, xu=2.0)
        self.seen = []

    def _evaluate(self, x, out):
        self.seen.append(x.tolist())
        out["F"], out["G"] = (x[0] - 1) ** 2 + np.sin(x[1]), x[0] + x[1] ** 2 - 1


def test_a_scripted_loop_makes_the_designs_of_minimize(folder):
    (folder / "study.toml").write_text(
        'seed = 7\n[variables]\na = { min = -2, max = 2 }\nb = { min = -2, max = 2 }\n[objectives]\nf = "minimize"\n'
        '[constraints]\ng = "<= 0"\n'
    )
    direct, scripted, tables = Bowl(), Bowl(), ""
    minimize(direct, sbo.SBO(batch_size=3), ("n_evals", 15), seed=7)
    for batch in range(5):
        run(f"suggest study.toml {tables} -n 3 -o {batch}.csv")
        table = sbo.read_table(f"{batch}.csv")
        table[["f", "g"]] = np.hstack(scripted.evaluate(table[["a", "b"]].to_numpy()))
        table.to_csv(f"{batch}.csv", index=False)
        tables += f" {batch}.csv"
    assert scripted.seen == direct.seen


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit runs.csv", "name the columns to predict"),
        ("fit runs.csv -y lfe", "did you mean 'life'"),
        ("fit runs.csv -y life", "some may be results too"),
        ("fit runs.csv -y life -x life,width", "both an input and an output"),
        ("fit runs.csv -y mass --failed-value x", "takes a number"),
        ("fit absent.csv -y mass", "absent.csv: No such file"),
        ("fit runs.csv -y mass -o runs.csv", "is an input"),
        ("suggest study.toml runs.csv -o runs.csv", "is an input"),
        ("design study.toml --existing runs.csv -o runs.csv", "is an input"),
        ("predict runs.sbo runs.csv -o runs.csv", "is an input"),
        ("suggest study.toml runs.csv -n 0", "whole number from 1"),
        ("design study.toml --method factorial --levels many", "--levels takes"),
    ],
)
def test_mistakes_are_named_and_harm_nothing(runs, folder, line, cause):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert cause in run(line, 2).stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
