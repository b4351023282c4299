"""Gradients and fidelities in study.toml, through the commands."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sbo
from sbo.evaluation.solver.problem import SolverProblem
from sbo.study.places import results_of
from sbo.study.present import read_study
from sbo.study.setup import load_setup
from sbo.surrogate.of_runs import fit_runs
from sbo.tables import TableWarning
from sbo.tables.runs import read_runs

posix = pytest.mark.skipif(os.name != "posix", reason="needs sh")
VARIABLES = {"a": {"min": 0, "max": 1}, "kind": {"options": ["p", "q"]}, "b": {"min": 0, "max": 1}}
NAN = np.nan

STUDY = """
budget = 2
variables = { a = { min = 1, max = 2 }, b = { min = 1, max = 2 } }
objectives.y = "maximize"
[fidelities]
fine = { mesh = 80 }
coarse = { cost = 0.25, mesh = 20 }
[solver]
command = ["sh", "job.sh"]
templates = { "job.sh" = "job.template" }
[solver.outputs]
y = { pattern = "value", gradient = "dy/d{variable}" }
"""
TEMPLATE = """echo value {{ a * b }}
echo mesh {{ mesh }}
echo dy/da {{ b }}
echo dy/db {{ a }}
"""
PYTHON = """
budget = 2
variables = { a = { min = 1, max = 2 }, b = { min = 1, max = 2 } }
cases = { cold = { load = 1 }, hot = { load = 3 } }
fidelities = { fine = { mesh = 80 }, coarse = { cost = 0.25, mesh = 20 } }
derived = { worst = "max(stress) * b", warm = "max(stress + heat)" }
objectives.worst = "minimize"
constraints = { stress = ">= 0.5", warm = "<= 100" }
python.function = "model.py:simulate"
"""
MODEL = """
from pymoo.core.problem import Problem

def simulate(a, b, load, mesh, fidelity):
    assert mesh == {"fine": 80, "coarse": 20}[fidelity]
    return {"stress": load * a * a, "heat": 1 / mesh, "gradients": {"stress": {"a": 2 * load * a, "b": 0}}}

class Meshed(Problem):
    def __init__(self, mesh):
        super().__init__(n_var=1 + (mesh == 1), xl=0, xu=1)
        self.mesh = mesh

    def _evaluate(self, X, out):
        out["F"], out["dF"] = self.mesh * X, 0 * X + self.mesh
"""


def write(**files):
    for name, text in files.items():
        Path(name.replace("_", ".")).write_text(text)


def read(folder, output, **files):
    tables = {"variables": VARIABLES, "derived": {"z": "max(y)"} if output.get("take") == "all" else {}}
    problem = SolverProblem(**tables, command=["solve"], outputs={"y": output}, base=folder)
    for name, text in ({"stdout_txt": "1"} | files).items():
        (folder / name.replace("_", ".")).write_text(text)
    return problem.read(folder, {})


@pytest.mark.parametrize(
    ("output", "files", "expected"),
    [
        ({"file": "r.json", "gradient": "dy"}, {"r_json": '{"y": 1, "dy": [2, 3]}'}, [2, 3]),
        ({"file": "r.json", "gradient": "dy"}, {"r_json": '{"y": 1, "dy": [2, null, 3]}'}, [2, 3]),
        ({"file": "r.json", "gradient": "d.y"}, {"r_json": '{"y": 1, "d": {"y": {"b": 3, "c": 9}}}'}, [NAN, 3]),
        ({"gradient": {"file": "s.csv"}}, {"s_csv": "name,y\nb,3\na,2\n"}, [2, 3]),
        ({"gradient": {"file": "s.csv", "column": "dy"}}, {"s_csv": "n,dy\n0,2\n1,3\n"}, [2, 3]),
        ({"gradient": {"file": "s.dat", "variables": ["b", "a"]}}, {"s_dat": "3.0D0\n2\n"}, [2, 3]),
        ({"pattern": "y =", "gradient": "slope"}, {"stdout_txt": "y = 1\nslope 2\nslope nan"}, [2, NAN]),
        ({"pattern": "y =", "gradient": "all"}, {"stdout_txt": "all: 7 7\nall: [2, 3]\ny = 1"}, [2, 3]),
        ({"pattern": "y =", "gradient": "d{variable}"}, {"stdout_txt": "da 7\nda 2\ny = 1"}, [2, NAN]),
        (
            {"file": "t.csv", "take": "absmax", "gradient": "d{variable}"},
            {"t_csv": "y,da,db\n1,7,7\n-5,-2,-3\n2,7,7\n"},
            [2, 3],
        ),
        (
            {"file": "t.csv", "take": "all", "over": "f", "gradient": "d{variable}"},
            {"t_csv": "f,y,da,db\n2,1,4,5\n1,1,2,3\n"},
            [[2, 3], [4, 5]],
        ),
    ],
)
def test_a_gradient_is_read_in_each_of_the_ways(tmp_path, output, files, expected):
    readings = read(tmp_path, output, **files)
    assert not readings.gradient_faults
    np.testing.assert_array_equal(readings.gradients["y"].over(["a", "b"]), expected)


@pytest.mark.parametrize(
    ("text", "cause", "misshapen"),
    [("", "is empty", False), ("adjoint diverged", "more than numbers", False), ("1 2 3 4", r"not (4,)", True)],
)
def test_an_unreadable_gradient_leaves_the_value(tmp_path, text, cause, misshapen):
    readings = read(tmp_path, {"gradient": {"file": "s.dat"}}, s_dat=text)
    assert readings == {"y": 1} and not readings.faults and not readings.gradients
    assert cause in readings.gradient_faults["y"].text and readings.gradient_faults["y"].misshapen == misshapen


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        *(("0.25", cost, "fidelities: coarse: the cost is a share") for cost in ("0", "-1", "1", "nan", '"low"')),
        ("cost = 0.25, ", "", "coarse: has no cost"),
        ("fine = { mesh = 80 }", "", "what a true run has"),
        (", mesh = 20", "", "coarse: has no mesh"),
        ("mesh = ", "a = ", "fidelities.a: is also a name under"),
        ('"dy/d{variable}"', '{ variables = ["a", "c"] }', "gradient.variables: 'c' is not a variable"),
        ('"dy/d{variable}"', '{ colum = "c" }', "gradient.colum: unknown key"),
    ],
)
def test_mistakes_are_named(tmp_path, old, new, cause):
    (tmp_path / "study.toml").write_text(STUDY.replace(old, new))
    with pytest.raises(ValueError, match=cause):
        load_setup(tmp_path)


@posix
def test_a_solver_with_both_through_the_commands(cli, spendthrift):
    write(study_toml=STUDY + 'cells = { pattern = "mesh" }', job_template=TEMPLATE)
    trial = json.loads(cli("run", "--dry-run", "--json").stdout)
    assert trial["gradients"] == {"y": {"a": 1.5, "b": 1.5}} and trial["fidelities"]["coarse"]["outputs"]["cells"] == 20
    shown = cli("run").output
    assert "#1 (coarse) y = " in shown and "1.75 of 2 evaluations (1 true run and 3 coarse)" in shown
    frame, runs = sbo.read_results("."), read_study(".").runs
    assert frame.cells.tolist() == [20, 20, 20, 80] and frame.fidelity.tolist() == ["coarse"] * 3 + ["fine"]
    np.testing.assert_allclose(frame["d(y)/d(a)"], frame.b)
    np.testing.assert_allclose(runs.at("coarse").dY[:, 0], -runs.X[:3, ::-1])

    cli("runs", "repeat", 2)
    cli("runs", "forget", 1)
    write(study_toml=STUDY.replace('"dy/d{variable}"', '{ pattern = "dy/d.", variables = ["b", "a"] }'))
    assert "way to read the gradient of y" in cli("run", code=2).output
    cli("runs", "reread")
    runs = read_study(".").runs.at("coarse")
    assert runs.states.tolist() == ["forgotten", "forgotten", "done", "done"]
    np.testing.assert_allclose(runs.gradients[2:, 0], runs.X[2:])
    status = json.loads(cli("status", "--json").stdout)
    assert (status["cost"], status["gradients"], status["best"][0]["id"]) == (2, {"y": 1}, 4)
    cli("report", "-o", "page.html")
    assert all(words in Path("page.html").read_text() for words in ("Cost of a run", "Results with a gradient"))


@posix
def test_a_coarse_model_comes_changes_and_goes_at_no_cost_to_the_true_runs(cli, spendthrift):
    table = STUDY[STUDY.index("[fidelities]") : STUDY.index("[solver]")]
    plain = STUDY.replace(table, "").replace("[solver]", '[solver]\nfiles = ["80"]')
    both = (
        STUDY.replace("[solver]", '[solver]\nfiles = ["80", "20"]').replace("= 80", '= "80"').replace("= 20", '= "20"')
    )

    def states(budget, study, template=TEMPLATE):
        write(study_toml=study, job_template=template)
        cli("run", "--budget", budget)
        return sbo.read_results(".").status.tolist()

    write(**{"80": "fine mesh", "20": "coarse mesh"})
    assert states(1, plain, TEMPLATE.replace("{{ mesh }}", "80")) == ["done"]
    assert states(3, both) == ["done", "coarse", "coarse", "done"]
    write(**{"20": "another coarse mesh"})
    assert states(3, both) == ["done", "stale", "stale", "done"]
    cli("runs", "keep", 2)
    write(study_toml=both.replace('mesh = "80"', 'mesh = "90"'))
    assert "its mesh changed from 80 to 90" in cli("run", code=2).output
    assert states(3, plain, TEMPLATE.replace("{{ mesh }}", "80")) == ["done", "coarse", "stale", "done"]


@posix
def test_a_solver_whose_gradient_has_the_wrong_length_is_stopped_at_once(cli):
    study = STUDY.replace('"dy/d{variable}"', '"slopes"').replace("coarse = { cost = 0.25, mesh = 20 }", "")
    write(study_toml=study, job_template=TEMPLATE + "echo slopes 1 2 3")
    assert "y.gradient in stdout.txt: it must have the shape (2,)" in cli("run", code=2).output
    assert sbo.read_results(".").status.tolist() == ["done"]


def test_gradients_follow_through_cases_expressions_and_limits(cli, spendthrift):
    write(study_toml=PYTHON, model_py=MODEL)
    cli("run", "--workers", 1)
    study = read_study(".", arrays=True)
    for runs in map(study.runs.at, ("", "coarse")):
        (a, b), names = runs.X.T, runs.description.output_names
        slopes = dict(zip(names, runs.gradients.transpose(1, 2, 0), strict=True))
        np.testing.assert_allclose(slopes["worst"], [6 * a * b, 3 * a * a], rtol=1e-7)
        np.testing.assert_allclose(slopes["stress"], [2 * a, 0 * a], rtol=1e-7)
        np.testing.assert_allclose(runs.dY[:, 1:3, 0].T, [-4 * a, -12 * a])
        assert np.isnan(slopes["warm"]).all()
    write(
        study_toml=PYTHON.replace(
            "a = { min = 1, max = 2 }, b", "c = { min = 0, max = 1, was = 0 }, a = { min = 1, max = 2 }, b"
        )
    )
    runs = read_study(".", arrays=True).runs.at("")
    np.testing.assert_allclose(runs.dY[:, 1, :2], [[NAN, -4 * runs.X[0, 1]]])


def test_a_pymoo_problem_is_built_for_each_fidelity(cli, spendthrift):
    study = "\n".join([*PYTHON.splitlines()[1:5:3], 'python.problem = "model.py:Meshed"'])
    write(study_toml=study.replace("mesh = 20", "mesh = 1"), model_py=MODEL)
    assert "fidelities.coarse: its variables differ" in cli("run", code=2).output
    write(study_toml=study)
    cli("run")
    runs = read_study(".").runs
    assert [runs.at(name).gradients.mean() for name in ("", "coarse")] == [80, 20]


def test_a_table_of_results_keeps_its_coarse_rows_apart(cli):
    write(study_toml=STUDY, plain_toml=STUDY.replace("coarse = { cost = 0.25, mesh = 20 }", ""))
    rows = ["1,1,1,fine,done", "2,2,9,coarse,coarse", "2,1,,coarse,coarse", "1,2,8,medium,done", "1.5,1,2,,done"]
    write(old_csv="\n".join(["a,b,y,fidelity,status", *rows]))
    runs, notes = read_runs("old.csv", load_setup("study.toml").description)
    assert [runs.at(name).outputs.ravel().tolist() for name in ("", "coarse")] == [[1, 2], [9]]
    assert not runs.pending.any() and any("none of the study's" in note for note in notes)
    assert 9 not in read_runs("old.csv", load_setup("plain.toml").description)[0].outputs


@posix
def test_a_log_that_every_fidelity_writes_is_no_change(cli, spendthrift):
    write(study_toml=STUDY, job_template=TEMPLATE + 'cd "{{ study }}"; echo {{ a }} | tee -a calls')
    for budget in (1, 3, 3):
        cli("run", "--budget", budget)
    assert sbo.read_results(".").status.tolist() == ["done", "coarse", "coarse", "done"]
    assert {entry for key, entry in read_study(".").description.fingerprint.items() if "calls" in key} == {"*"}


def test_the_models_of_a_study_and_of_its_results_table_take_its_gradients_and_coarse_runs(cli, spendthrift):
    write(study_toml=PYTHON.replace("budget = 2", "budget = 6"), model_py=MODEL)
    cli("run", "study.toml")
    study = read_study("study.toml")
    (name,) = [name for name in study.description.output_names if "stress" in name and "hot" in name]
    counts = int(study.runs.succeeded.sum()), {"coarse": int(study.runs.coarse.sum())}, 2 * len(study.runs)
    for source in (["study.toml"], [results_of("study.toml"), "-x", "a,b"]):
        facts = json.loads(cli("fit", *source, "-y", name, "--json", "--effort", 0.25, "-o", "m.sbo").stdout)
        assert (facts["rows"], facts["coarse_rows"], facts["slopes"]) == counts
    model = fit_runs(study.runs, name, template=sbo.DictionaryRegressor(0.25))
    assert (model.fidelities_[-1], model.n_slopes_) == (("fine", counts[0]), counts[2])
    assert model.predict(pd.DataFrame({"a": [1.5], "b": [1.5]})) == pytest.approx(6.75, rel=1e-3)


@posix
def test_a_program_that_only_a_coarse_model_needs_is_looked_for_before_any_run(cli):
    study = STUDY.replace("= 80 }", '= 80, tool = "sh" }').replace("= 20 }", '= 20, tool = "no-such-solver" }')
    write(study_toml=study.replace('["sh",', '["{{ tool }}",'), job_template=TEMPLATE)
    assert "fidelities.coarse: solver.command: cannot run 'no-such-solver'" in cli("run", code=2).output
    assert not Path("study.db").exists()


@posix
def test_a_gradient_that_is_deleted_from_the_earlier_results_leaves_the_store(cli):
    write(study_toml='start_from = "old.csv"' + STUDY, job_template=TEMPLATE, plan_csv="a,b\n2,2\n")
    for slopes, kept in (("7,7", {"y"}), (",", set())):
        write(old_csv=f"a,b,y,d(y)/d(a),d(y)/d(b)\n1,1,1,{slopes}\n1,2,2,2,1\n")
        cli("run", "--designs", "plan.csv")
        assert [set(run.gradients) for run in read_study("study.db").evaluations] == [kept, {"y"}, {"y"}]


def test_the_model_of_a_study_takes_the_gradients_of_its_derived_outputs(cli):
    write(study_toml=PYTHON, model_py=MODEL, plan_csv="a,b\n1,1\n1,2\n2,1\n2,2\n1.5,1.2\n1.2,1.6\n")
    cli("run", "--designs", "plan.csv", "--workers", 1)
    with pytest.warns(TableWarning, match="taken as gradients"):
        assert sbo.fit_table("study.toml", "worst", effort=0.25).n_slopes_ == 12
