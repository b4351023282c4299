"""A study's numbers keep pointing at the right runs, and nothing that was paid for or kept secret gets out of hand."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
from typer.testing import CliRunner

import sbo
from sbo.cli.main import app

STUDY = """
budget = 4
[variables]
x = { min = 0, max = 4 }
[objectives]
y = "minimize"
[solver]
command = ["{{ python }}", "-S", "solve.py", "{{ x }}"]
environment = { LICENCE = "27000@vault" }
[solver.outputs]
y = { pattern = "y" }
z = { pattern = "z" }
"""
SOLVER = """
import math, os, sys
x = float(sys.argv[1])
if x > 3:
    sys.exit("error: no seat on " + os.environ["LICENCE"])
print("z", len(os.environ["LICENCE"]), "y", math.cosh(x - 1) if x != 2 else "diverged")
"""


@pytest.fixture
def study(tmp_path):
    (tmp_path / "solve.py").write_text(SOLVER)
    (tmp_path / "study.toml").write_text(STUDY)
    return tmp_path / "study.toml"


def run(study, *words, table=None):
    if table is not None:
        study.with_name("old.csv").write_text(table)
        study.write_text(f'start_from = "old.csv"{STUDY}')
    result = CliRunner().invoke(app, ["run", str(study), "--json", *map(str, words)])
    return json.loads(result.stdout) if result.stdout else result.stderr


def test_the_environment_reaches_the_solver_and_no_file_of_ours(study):
    summary = run(study, table="x,y,z\n3.5,,\n")
    assert summary["best"][0]["outputs"]["z"] == 11 and "no seat on $LICENCE" in summary["failures"][0]["reason"]
    holders = {path.name for path in study.parent.rglob("*") if path.is_file() and b"@vault" in path.read_bytes()}
    assert holders == {"study.toml", "stderr.txt"}


def test_the_outputs_that_could_be_read_are_kept(study):
    shown = run(study, "--dry-run")
    assert shown["outputs"] == {"z": 11} and "'diverged' is not a number" in shown["reason"]


def test_the_store_follows_corrections_to_earlier_results(study):
    def best(rows):
        return run(study, "--budget", 1, table=f"x,y,z\n0.1,1.4,0\n0.2,1.3,0\n2.9,,\n{rows}")["best"][0]

    assert best("0.9,0.1,0")["outputs"]["y"] == 0.1
    assert best("0.9,1.1,0")["outputs"]["y"] == 1.1
    assert best("0.8,1.1,0")["variables"]["x"] == 0.8
    assert best("")["outputs"]["y"] == 1.3
    assert best("0.9,1.1,0")["id"] == 3
    assert sbo.read_results(study).status.tolist() == ["done", "done", "done", "done", "stale"]


def test_an_earlier_row_that_cannot_be_run_is_named(study):
    message = run(study, table="x,y,z\n1,1,0\n7,,\n")
    assert "old.csv, line 3" in message and "its x of 7 is outside the bounds, 0 to 4" in message


def test_numbers_and_folders_agree_in_a_store_that_starts_from_the_last(study):
    run(study, "--budget", 5)
    before = sbo.read_results(study)
    study.with_suffix(".db").unlink()
    header, *rows = study.with_name("study-results.csv").read_text().splitlines()
    run(study, "--budget", 2, table="\n".join([header, *rows[:1:-1], rows[0]]))
    after = sbo.read_results(study)
    kept = before.x.drop(2)
    assert after.index.tolist() == [*kept.index, 6, 7] and after.x[:4].equals(kept)
    for number, x in after.x.items():
        (folder,) = study.with_name("study-runs").glob(f"{number:04d}-*")
        assert json.loads((folder / "design.json").read_text()) == {"x": x}


@pytest.mark.parametrize("harm", [os.remove, lambda path: os.truncate(path, 0)])
def test_the_results_survive_the_loss_of_the_store(study, harm):
    run(study)
    results = study.with_name("study-results.csv").read_text()
    harm(study.with_suffix(".db"))
    shutil.rmtree(study.with_name("study-runs"))
    run(study, "--budget", 1)
    assert results in [path.read_text() for path in study.parent.glob("*.csv")]


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
@pytest.mark.parametrize("delay", [0.3, 0.9, 1.6, 2.2])
def test_ctrl_c_during_start_up_shows_no_traceback(study, delay):
    command = [sys.executable, "-m", "sbo", "run", study, "--workers", "2", "--budget", "500"]

    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, start_new_session=True, preexec_fn=as_in_a_terminal
    ) as process:
        time.sleep(delay)
        os.killpg(process.pid, signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
