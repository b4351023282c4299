import subprocess
import sys

import pytest
from typer.testing import CliRunner

from sbo.cli.main import app

STUDY = """
budget = 8
[variables]
a = { min = 0, max = 1 }
b = { min = 0, max = 1 }
[objectives]
area = "maximize"
[cheap_constraints]
fence = "a + b = 1"
loose = "a - b < 3"
[python]
function = "garden:simulate"
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def sbo(*arguments, code=0):
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == code, (result.output, result.exception)
    return result.output


def test_a_study_is_reported_with_its_cheap_constraints(folder):
    (folder / "study.toml").write_text(STUDY)
    (folder / "garden.py").write_text("def simulate(a, b):\n    return {'area': a * b}\n")
    assert "no results yet" in sbo("report", code=2)
    sbo("run", "study.toml")
    assert "study-report.html" in sbo("report")
    assert "Active constraints: fence (cheap)." in (folder / "study-report.html").read_text(encoding="utf-8")
    store = (folder / "study.db").read_bytes()
    assert "it is an input" in sbo("report", "study.toml", "-o", "study.db", code=2)
    sbo("report", "study.db", "-o", "page.html", "--title", "My garden")
    assert "<title>My garden</title>" in (folder / "page.html").read_text(encoding="utf-8")
    assert (folder / "study.db").read_bytes() == store


def test_a_model_is_reported_and_exported(folder):
    (folder / "runs.csv").write_text("x,sag [mm]\n" + "".join(f"{x},{x**3}\n" for x in range(1, 10)))
    sbo("fit", "runs.csv", "-y", "sag")
    sbo("report", "runs.sbo")
    assert "Typical error in sag" in (folder / "runs-report.html").read_text(encoding="utf-8")
    sbo("export", "runs.sbo", "sag.c")
    assert "int sag_predict(" in (folder / "sag.c").read_text()
    assert "it is an input" in sbo("export", "runs.sbo", "runs.sbo", code=2)
    assert "not an sbo model file" in sbo("export", "runs.csv", "sag.c", code=2)
    assert "`sbo fit`" in sbo("report", "runs.csv", code=2)
    assert "there is no other.sbo" in sbo("report", "other.sbo", code=2)


def test_the_commands_import_nothing_heavy():
    script = "import sys, sbo.cli.report_commands; sys.exit(bool({'numpy', 'plotly', 'jinja2'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
