"""No command writes over data that exists nowhere else; repeating a command goes on working."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from pymoo.optimize import minimize
from pymoo.problems import get_problem
from typer.testing import CliRunner

import sbo
from sbo.cli.main import app
from sbo.study.results import keep_results, read_study, write_results

STUDY = 'variables = { a = { min = 0, max = 1 }, b = { min = 0, max = 1 } }\nobjectives = { y = "minimize" }\n'
RESULTS = Path("study-results.csv")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("study.toml").write_text(STUDY)


def run(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def refuses(line, path):
    before, result = Path(path).read_bytes(), run(line)
    return result.exit_code == 2 and "--force" in result.stderr and Path(path).read_bytes() == before


@pytest.mark.parametrize("command", ["design", "suggest"])
@pytest.mark.parametrize("name", ["plan.csv", "plan.xlsx"])
def test_a_plan_is_replaced_only_while_nothing_is_filled_in(command, name):
    line = f"{command} study.toml -n 4 -o {name}"
    assert run(line).exit_code == run(line).exit_code == 0
    plan = sbo.read_table(name)
    for changed in (plan.assign(y=[None, 2, None, None]), plan.assign(y="failed"), plan.assign(note="rig 2")):
        sbo.tables.write_table(changed, name)
        assert refuses(line, name)
    assert run(f"{line} --force").exit_code == 0 and sbo.read_table(name).y.isna().all()


@pytest.mark.parametrize("text", ["p,q\n1,2\n", "Dear colleague\n", "a,b,y\n1,2,\n#3,4,5\n", "Rig 2\na,b,y\n1,2,\n"])
def test_other_files_are_not_replaced_by_a_plan(text):
    Path("other.csv").write_text(text)
    assert refuses("design study.toml -o other.csv", "other.csv")


def test_predictions_models_and_pages_replace_only_their_own_kind():
    sbo.design("study.toml", 8).eval("y = a + b").to_csv("runs.csv", index=False)
    repeated = ["fit runs.csv -y y -o m.sbo", "predict m.sbo runs.csv -o p.csv", "export m.sbo m.c", "report m.sbo"]
    assert [run(line).exit_code for line in repeated * 2] == [0] * 8
    for name in ("other.csv", "other.c"):
        shutil.copy("runs.csv", name)
    for line in ("fit runs.csv -y y -o", "report m.sbo -o", "predict m.sbo runs.csv -o"):
        assert refuses(f"{line} other.csv", "other.csv")
    assert refuses("fit runs.csv -y y -o study.toml", "study.toml") and refuses("export m.sbo other.c", "other.c")
    pd.read_csv("p.csv").assign(measured=1.5).to_csv("p.csv", index=False)
    assert refuses(repeated[1], "p.csv")


def study_of(budget, seed=1):
    minimize(get_problem("sphere", n_var=2), sbo.SBO(store="study.db"), ("n_evals", budget), seed=seed)
    return read_study("study.db")


def test_results_replace_only_earlier_results_of_their_study():
    for budget in (3, 5):
        write_results(study_of(budget), RESULTS, [])
        assert len(pd.read_csv(RESULTS)) == budget and keep_results("study.toml") is None
    Path("study.db").unlink()
    other = study_of(5, seed=2)
    with pytest.raises(ValueError, match="would be lost"):
        write_results(other, RESULTS, [])
    write_results(other, RESULTS, [], force=True)
    assert keep_results("study.toml") is None


@pytest.mark.parametrize("accident", ["deleted", "emptied", "replaced"])
def test_results_outlive_their_store(accident):
    write_results(study_of(4), RESULTS, [])
    before = RESULTS.read_bytes()
    Path("study-results-1.csv").write_text("taken")
    Path("study.db").unlink()
    if accident == "emptied":
        Path("study.db").touch()
    if accident == "replaced":
        study_of(4, seed=2)
    assert keep_results("study.toml") == Path("study-results-2.csv")
    assert Path("study-results-2.csv").read_bytes() == before and not RESULTS.exists()


def test_a_plan_of_too_many_cells_is_refused():
    with pytest.raises(ValueError, match="at most 400,000 designs"):
        sbo.design([(0, 1)] * 50, 5_000_000)
    with pytest.raises(ValueError, match="20,000,000 cells"):
        sbo.design([(0, 1)] * 22, method="factorial")
