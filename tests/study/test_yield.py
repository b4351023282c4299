"""Tolerances in a study file: `sbo yield`, and a search for a reliability."""

import json

import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

import sbo
from sbo.cli.main import app
from sbo.evaluation.ledger import Ledger
from sbo.study.places import results_of
from sbo.study.setup import load_setup
from sbo.study.yields import Question

STUDY = """
budget = 10
[variables]
wall = { min = 1, max = 8, unit = "mm" }
load = { value = 100 }
[cases]
cold = { factor = 1.0 }
hot = { factor = 1.25 }
[derived]
use = "stress / 40"
[objectives]
mass = "minimize"
[constraints]
use = "<= 1"
[python]
function = "model.py:simulate"
"""
MODEL = """
def simulate(wall, load, factor):
    return {"mass": 2 * wall, "stress": factor * load / wall}
"""


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def closed_form(wall):
    """The hot case holds while 1.25·load ≤ 40·wall, which is a plane."""
    return stats.norm.cdf((40 * wall - 125) / ((40 * 0.05) ** 2 + (1.25 * 4) ** 2) ** 0.5)


@pytest.fixture
def study(tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    (tmp_path / "study.toml").write_text("workers = 1" + STUDY)
    return tmp_path / "study.toml"


def scatter(study):
    edit(study, '"mm" }', '"mm", std = 0.05 }')
    edit(study, "100 }", '100, std = "4%" }')


def test_from_a_nominal_optimum_to_a_reliable_design_without_losing_a_run(study):
    assert command("run", study).exit_code == 0
    assert "no variable scatters" in command("yield", study).stderr
    scatter(study)
    assert "no run has varied" in command("yield", study).stdout

    nominal = json.loads(command("yield", study, "--runs", 5, "--json").stdout)
    assert nominal["share"] == pytest.approx(closed_form(nominal["design"]["wall"]), abs=0.02)
    assert (list(nominal["limits"]), list(nominal["variables"])) == (["use.hot", "use.cold"], ["load", "wall"])
    given = sbo.estimate_yield(study, design={"wall": 3.4})
    assert given.low <= closed_form(3.4) <= given.high < given.low + 0.02
    assert str(given) in command("yield", study, "--set", "wall=3.4").stdout

    edit(study, "budget = 10", 'budget = 21\nreliability = "99%"')
    summary = json.loads(command("run", study, "--json").stdout)
    design = summary["best"][0]["variables"]
    assert (summary["spent"], design["load"], summary["as_built"]["reached"]) == (21, 100, True)
    assert 0.99 < closed_form(design["wall"]) < 0.995
    assert "estimated yield of 99." in command("status", study).stdout
    assert sbo.estimate_yield(study).share == pytest.approx(summary["as_built"]["share"])
    assert command("report", study, "-o", study.with_name("report.html")).exit_code == 0
    assert "Share of the blame" in study.with_name("report.html").read_text()

    edit(study, "std = 0.05", "band = 7")
    result = command("run", study)
    assert result.exit_code == 3 and "No design is known to reach the reliability of 99%" in result.stdout

    study.write_text(STUDY)
    summary = json.loads(command("run", study, "--json").stdout)
    assert (summary["done"], summary["as_built"]) == (21, None)
    assert summary["best"][0]["variables"]["wall"] == pytest.approx(3.125, rel=1e-3)


def test_a_copy_that_was_cut_short_is_run_on_resuming(study):
    scatter(study)
    assert sbo.estimate_yield(study, design={"wall": 3.3}, runs=4).run == 1
    problem = load_setup(study).problem()
    ledger = Ledger(problem.description, load_setup(study).store, problem)
    ledger.open()
    ledger.add(problem.description.space.encode([{"wall": 3.31, "load": 104.5}]))
    ledger.close()
    runs = sbo.run_study(study, budget=5).runs
    assert runs.succeeded.all() and runs.X[-1].tolist() == [3.31, 104.5]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"mm" }', '"mm", std = -0.05 }', "variables.wall: std is -0.05, but a deviation cannot be negative"),
        ('"mm" }', '"mm", band = "wide" }', "variables.wall: band must be a number"),
        ('"mm" }', '"mm", std = 1, band = 1 }', "keep one"),
        ('"mm" }', '"mm", type = "integer", std = 1 }', "make it a real with a step of 1"),
        ('"mm" }', '"mm", sigma = 1 }', "did you mean 'std'"),
        ("budget = 10", "budget = 10\nreliability = 0.9", "reliability needs a variable that scatters"),
    ],
)
def test_faulty_keys_are_refused_before_any_run(study, old, new, message):
    edit(study, old, new)
    result = command("run", study)
    assert result.exit_code == 2 and message in result.stderr
    assert not study.with_suffix(".db").exists()


def test_a_faulty_design_is_refused_before_any_run(study):
    scatter(study)
    for value, message in (("wall=9", "outside the bounds"), ("wal=3", "did you mean 'wall'"), ("wall=x", "a number")):
        result = command("yield", study, "--set", "wall=2", "--set", value, "--runs", 3)
        assert result.exit_code == 2 and message in result.stderr
    assert not study.with_suffix(".db").exists()


def test_a_solver_sees_each_copy_as_it_is_stored(tmp_path):
    (tmp_path / "in.template").write_text('{{ wall }} {{ "%.1f" % load }}')
    (tmp_path / "study.toml").write_text("""
        [variables]
        wall = { min = 1, max = 8, step = 0.5, start = 3, band = 0.2 }
        load = { value = 115, std = 5 }
        [constraints]
        stress = "<= 40"
        [solver]
        command = ["awk", '{ printf "stress %.12g", $2 / $1 }', "in.txt"]
        templates = { "in.txt" = "in.template" }
        outputs = { stress = { pattern = "stress" } }
    """)
    estimate = sbo.estimate_yield(tmp_path, runs=8, workers=2)
    runs = sbo.read_results(tmp_path)
    assert len(runs) == 8 and runs.load.nunique() > 2 and (runs.wall % 0.5).any()
    assert runs.stress.to_numpy() == pytest.approx((runs.load / runs.wall).to_numpy(), rel=1e-9)
    assert estimate.share == pytest.approx(stats.norm.cdf(1 + 8 * np.linspace(-0.2, 0.2, 99)).mean(), abs=0.02)


def test_the_command_that_resumes_is_quoted_for_windows(study, monkeypatch):
    scatter(study)
    study.write_text(study.read_text().replace("wall =", '"höhe" ='), encoding="utf-8")
    study.with_name("model.py").write_text(MODEL.replace("wall", "höhe"), encoding="utf-8")
    monkeypatch.setattr("sbo.core.wording.WINDOWS", True)
    question = Question(design={"höhe": 3}, runs=2)
    before = question.study(study)
    resume = question.launch(study, before, question.design_in(before), None).resume
    assert resume == "sbo yield --set höhe=3.0 --set load=100.0 --runs 2"


def test_a_yield_says_where_the_results_that_were_saved_meanwhile_have_gone(study):
    scatter(study)
    saving = f"__import__('pathlib').Path({str(results_of(study))!r}).write_text('id,note\\n1,mine')"
    edit(study.with_name("model.py"), "return", f"{saving}; return")
    assert "study-results-1.csv" in command("yield", study, "--set", "wall=3.3", "--runs", 4).stderr
