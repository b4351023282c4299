"""`step`, `start` and `when` in a study file, also when they come after the first runs."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from typer.testing import CliRunner

import sbo
from sbo.cli.main import app
from sbo.study.setup import load_setup

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs awk")

STUDY = """[variables]
kind = { options = ["plain", "<b>ribbed"], start = "plain" }
wall = { min = 0.1, max = 0.5, step = 0.1, start = 0.4 }
ribs = { type = "integer", min = 1, max = 3, when = 'kind == "<b>ribbed"' }
[objectives]
mass = { goal = "minimize", unit = "kg" }
[solver]
command = ["awk", "-f", "deck.awk"]
templates = { "deck.awk" = "deck.template" }
[solver.outputs]
mass = { pattern = "mass" }
"""
DECK = 'BEGIN { print "mass", 10 * {{ wall }} {% if kind != "plain" %} + {{ ribs }} {% endif %} }'
WHEN = """, when = 'kind == "<b>ribbed"'"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("study.toml").write_text(STUDY)
    Path("deck.template").write_text(DECK)


def plan(*rows):
    return pd.DataFrame(rows, columns=["kind", "wall", "ribs"])


def status(*options):
    return CliRunner().invoke(app, ["status", *options]).stdout


def test_status_and_report_compare_with_the_present_design_and_show_what_is_inactive():
    rows = [("plain", 0.4, None), ("plain", 0.4, 3), ("plain", 0.1 + 0.2, 1), ("plain", 0.1, 1)]
    with pytest.warns(UserWarning, match="only in inactive variables"):
        study = sbo.run_study(".", designs=plan(*rows, ("<b>ribbed", 0.2, 1), ("<b>ribbed", 0.5, 3)))
    assert study.spent == 5
    assert "10 * 0.3 " in (study.folder / study.evaluations[1].name / "deck.awk").read_text()
    sentence = "The present design, run 1, has mass = 4 kg. The best has 1 kg (-75%)."
    assert sentence in status()
    assert "ribs  inactive" in status()
    summary = json.loads(status("--json"))
    assert (summary["present"]["id"], summary["best"][0]["inactive"]) == (1, ["ribs"])
    report = sbo.Report("study.toml")
    report.write("page.html")
    text = " ".join(BeautifulSoup(Path("page.html").read_text(), "html.parser").get_text(" ").split())
    assert sentence in text
    assert 'ribs inactive only when kind == "<b>ribbed"' in text
    assert "wall 0.4 0.1 -75%" in text
    assert "mass [kg] 4 1 -75% better" in text
    assert "so left out: ribs" in text


def test_runs_from_before_the_keys_are_kept_and_not_repeated():
    Path("study.toml").write_text(STUDY.replace(WHEN, "").replace(" step = 0.1,", ""))
    sbo.run_study(".", designs=plan(("plain", 0.4, 1), ("plain", 0.15, 3)))
    Path("study.toml").write_text(STUDY)
    assert json.loads(status("--json"))["best"][0]["id"] == 1
    assert sbo.run_study(".", designs=plan(("plain", 0.4, 3))).spent == 2
    assert len(sbo.design("study.toml", method="factorial", levels=5)) == 5 + 15 - 1
    study = sbo.run_study(".", budget=3)
    assert study.present.id == 1
    assert [run.design["ribs"] for run in study.evaluations[:2]] == [1, 3]


def test_a_new_option_may_bring_a_variable_of_its_own_without_was():
    lines = [line for line in STUDY.splitlines() if not line.startswith("ribs")]
    Path("study.toml").write_text("\n".join(lines).replace(', "<b>ribbed"', ""))
    Path("deck.template").write_text(DECK.replace("{{ ribs }}", "1"))
    sbo.run_study(".", designs=pd.DataFrame({"wall": [0.2]}))
    Path("study.toml").write_text(STUDY.replace(WHEN, """, when = 'kind == "plain"'"""))
    Path("deck.template").write_text(DECK)
    with pytest.raises(ValueError, match="Give the value that ribs had"):
        sbo.run_study(".", budget=2, old_runs="keep")
    Path("study.toml").write_text(STUDY)
    sbo.run_study(".", designs=pd.DataFrame({"kind": ["plain"], "wall": [0.2]}), old_runs="keep")
    assert [run.design for run in sbo.read_store("study.db").evaluations] == [{"kind": "plain", "wall": 0.2, "ribs": 2}]


def test_other_algorithms_reach_the_solver_on_the_grid_too():
    problem = load_setup("study.toml").problem()
    assert problem.evaluate(np.array([{"kind": "plain", "wall": 0.27, "ribs": 1}]), return_values_of=["F"]) == 3


def test_what_would_put_the_solver_off_the_grid_is_refused():
    with pytest.raises(ValueError, match=r"its wall of 0\.25 is off its steps"):
        sbo.run_study(".", designs=plan(("plain", 0.25, 1)))
    with pytest.raises(ValueError, match="ribs"):
        sbo.run_study(".", designs=pd.DataFrame({"kind": ["plain", "<b>ribbed"], "wall": 0.2}))
    Path("deck.template").write_text(DECK.replace("{{ wall }}", "{{ wall | round(1) }}"))
    Path("study.toml").write_text(STUDY.replace("step = 0.1", "step = 0.05"))
    with pytest.raises(ValueError, match=r"the step of 'wall' gives the value 0\.15"):
        sbo.run_study(".", budget=1)
    assert not Path("study.db").exists()
