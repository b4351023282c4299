"""Runs that are chosen for a model, through the commands and their Python forms."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import sbo
from sbo.cli.main import app

VARIABLES = """
[variables]
x = { min = 0, max = 2 }
y = { min = 1, max = 3 }
"""
FUNCTION = '[python]\nfunction = "model.py:simulate"\n'
MODEL = """
import math

def simulate(x, y):
    return {"wave": math.sin(2 * x) * y, "load": math.exp(x * y / 2)}
"""


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)))


def written(folder, text):
    folder.mkdir(exist_ok=True)
    (folder / "model.py").write_text(MODEL)
    (folder / "study.toml").write_text(text)
    return folder / "study.toml"


def solved(frame):
    return frame[["x", "y"]].assign(wave=np.sin(2 * frame.x) * frame.y, load=np.exp(frame.x * frame.y / 2))


def test_a_run_without_an_objective_stops_at_an_error_that_holds(tmp_path):
    study = written(tmp_path, "budget = 60\n" + VARIABLES + FUNCTION)
    short = command("run", study, "--max-error", "5%", "--budget", 10, "--workers", 2)
    assert short.exit_code == 3
    assert "too few results" in short.stdout
    result = command("run", study, "--max-error", "5%", "--json")
    summary = json.loads(result.stdout)
    assert (result.exit_code, summary["model_error"]["met"]) == (0, True)
    assert summary["model_error"]["results"] == summary["spent"] < 45
    assert "model error at most" in result.stderr
    test = solved(pd.DataFrame(np.random.default_rng(0).uniform([0, 1], [2, 3], (500, 2)), columns=["x", "y"]))
    errors = sbo.fit_table(study).predict(test[["x", "y"]]) - test[["wave", "load"]]
    assert (np.sqrt((errors**2).mean()) < 0.05 * test[["wave", "load"]].std()).all()
    assert "within max_error" in command("status", study).stdout
    assert sbo.run_study(study, max_error="5%").spent == summary["spent"]
    assert sbo.suggest(study, count=3, max_error="5%").empty
    further = sbo.suggest(study, count=3, max_error={"wave": 1e-9})
    assert (len(further), list(further.attrs["model_error"]["outputs"])) == (3, ["wave"])


def test_a_resumed_run_makes_the_designs_that_a_table_gets(tmp_path):
    study = written(tmp_path, 'aim = "model"\nmodel_outputs = ["wave", "load"]\n' + VARIABLES + FUNCTION)
    sbo.run_study(study, budget=9)
    table = sbo.run_study(study, budget=11).to_frame()[["x", "y", "wave", "load"]]
    for known in (0, 8, 10):
        suggested = (
            sbo.suggest(study, table[:known]) if known else sbo.suggest(written(tmp_path / "new", study.read_text()))
        )
        assert suggested[["x", "y"]].to_numpy()[0] == pytest.approx(table[["x", "y"]].to_numpy()[known])


def test_a_study_of_tables_names_its_outputs_and_awaits_pending_rows(tmp_path):
    study, plan = written(tmp_path, 'aim = "model"\nmodel_outputs = ["wave"]\n' + VARIABLES), tmp_path / "plan.csv"
    assert command("suggest", study, "-n", 10, "-o", plan).exit_code == 0
    assert pd.read_csv(plan).wave.isna().all()
    done = solved(pd.read_csv(plan))
    first = sbo.suggest(study, done, 2)
    with pytest.warns(UserWarning, match="2 rows taken as pending"):
        second = sbo.suggest(study, pd.concat([done, first[["x", "y"]].assign(wave="pending")]), 2)
    both = pd.concat([first, second])[["x", "y"]].to_numpy()
    assert np.linalg.norm(both[:, None] - both, axis=2)[np.triu_indices(4, 1)].min() > 0.2


def test_stepped_and_conditional_variables_get_valid_distinct_designs(tmp_path):
    variables = VARIABLES.replace("max = 2 }", "max = 2, step = 0.25 }").replace(
        "max = 3 }", 'max = 3, when = "x > 1" }'
    )
    study = written(tmp_path, 'aim = "model"\nmodel_outputs = ["wave"]\n' + variables)
    done = solved(sbo.suggest(study, count=8))
    both = pd.concat([done, sbo.suggest(study, done, 8)])[["x", "y"]]
    assert len(both.drop_duplicates()) == 16
    assert (both.x % 0.25 == 0).all()
    assert both.x[both.x <= 1].is_unique


def test_a_model_needs_no_feasible_design_and_the_search_can_follow(tmp_path):
    goals = '[objectives]\nwave = "minimize"\n[constraints]\nload = "<= 0"\n'
    study = written(tmp_path, 'aim = "model"\nbudget = 3\n' + VARIABLES + goals + FUNCTION)
    assert command("run", study).exit_code == 0
    search = command("run", study, "--aim", "optimum", "--budget", 4, "--json")
    assert (search.exit_code, json.loads(search.stdout)["model_error"]) == (3, None)


def test_an_output_that_a_function_lacks_stops_the_run_at_its_first_result(tmp_path):
    study = written(tmp_path, "budget = 30\nmax_error = { laod = 0.1 }\n" + VARIABLES + FUNCTION)
    with pytest.raises(ValueError, match=r"max_error: 'laod'.*load"):
        sbo.run_study(study)
    assert (sbo.read_results(study).status == "done").sum() in (1, 2)


@pytest.mark.parametrize(
    ("top", "options", "message"),
    [
        ("max_error = 0.05", [], 'max_error: must be a share such as "2%"'),
        ("max_error = { wave = -1 }", [], "max_error.wave: must be a share"),
        ('max_error = "1%"\naim = "optimum"', [], "remove one"),
        ('aim = "model"\nmin_gain = "1%"', [], "min_gain: ends a search"),
        ('aim = "model"\nmodel_outputs = ["wav"]', [], "model_outputs: 'wav' is none of the outputs"),
        ("", ["--aim", "modl"], "aim: 'modl' is unknown"),
        ("", ["--max-error", "0.05"], "--max-error takes one share"),
        ("", ["--max-error", "1%", "--max-error", "wave=2"], "--max-error takes one share"),
        ("", ["--max-error", "1%", "--designs", "plan.csv"], "--designs runs a table's designs"),
    ],
)
def test_mistakes_are_named_before_anything_runs(tmp_path, top, options, message):
    study = written(tmp_path, f'budget = 5\n{top}\n{VARIABLES}[objectives]\nwave = "minimize"\n{FUNCTION}')
    result = command("run", study, *options)
    assert result.exit_code == 2
    assert message in result.stderr
    assert not (tmp_path / "study.db").exists()
