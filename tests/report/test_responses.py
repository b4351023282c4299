"""Reports on studies with data, cases and derived outputs."""

import html
import re
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import sbo
from sbo.calibration import calibrate, measurements_of
from sbo.cli.main import app
from sbo.core.description import Description, Measurement, Output
from sbo.core.runs import Evaluation, Runs, Status
from sbo.core.space import Space, Variable
from sbo.core.study import Study
from sbo.evaluation.store import read_store
from sbo.report.standing import Standing
from sbo.report.study_findings import design_tables, front_table, study_headline
from sbo.study.setup import load_setup

FIT = """
budget = 14
[variables]
height = { min = 1, max = 4, unit = "<V>" }
corner = { min = 10, max = 1e3, log = true }
[python]
function = "model.py:simulate"
[data]
lab = { file = "lab.csv", column = "gain" }
sigma = { file = "lab.csv", column = "sigma" }
[derived]
misfit = "rms((gain - lab) / sigma)"
[objectives]
misfit = "minimize"
"""
MODEL = """import numpy as np
def simulate(height, corner):
    return {"gain": height / (1 + np.geomspace(1, 1e4, 30) / corner)}
"""


def rows_of(listing):
    return [[cell.text for cell in row] for row in listing.rows]


def test_a_store_alone_gives_the_calibration_of_a_sweep(tmp_path):
    x = np.geomspace(1, 1e4, 5000)
    data = 2 / (1 + x / 100) + np.random.default_rng(0).normal(0, 0.01, len(x))
    space = Space((Variable("<b>height</b>", lower=1, upper=4), Variable("corner", lower=10, upper=1e3, log=True)))
    measured = Measurement("lab", "<i>gain", data.tolist(), x.tolist(), None, "$f$")
    description = Description(space, (Output("misfit", "minimize"),), arrays=("<i>gain",), measurements=(measured,))
    rows, steps = [], np.geomspace(1, 1e4, 700)
    for run, move in enumerate(np.random.default_rng(0).normal(size=(16, 2)) * np.geomspace(0.3, 1e-4, 16)[:, None]):
        height, corner = [2, 100] * np.exp(move)
        arrays = {"<i>gain": height / (1 + steps / corner), "<i>gain (axis)": steps}
        design, values = dict(zip(space.names, (height, corner), strict=True)), {"misfit": np.abs(move).sum()}
        rows.append(Evaluation(run + 1, str(run), design, Status.DONE, values, arrays=arrays))
    report = sbo.Report(study := Study(Runs.of(description, rows)))
    figure = report.calibration()
    simulated, points, residuals = figure.data
    assert (figure.layout.xaxis.type, figure.layout.xaxis2.title.text) == ("log", "&#36;f&#36;")
    assert figure.layout.yaxis.title.text == "&lt;i&gt;gain"
    assert max(len(simulated.x), len(points.x)) <= 1500
    assert simulated.y == pytest.approx(2 / (1 + simulated.x / 100), abs=1e-3)
    assert residuals.y == pytest.approx(points.y - 2 / (1 + points.x / 100), abs=1e-3)
    height, corner = calibrate(study).parameters
    assert 1.99 < height.low < 2 < height.high < 2.01
    assert 99 < corner.low < 100 < corner.high < 101


def test_a_study_file_gives_its_weights_and_a_section(tmp_path):
    sigma = np.geomspace(0.03, 0.003, 30)
    data = 2 / (1 + np.geomspace(1, 1e4, 30) / 100) + np.random.default_rng(0).normal(0, sigma)
    np.savetxt(tmp_path / "lab.csv", np.column_stack([data, sigma]), delimiter=",", header="gain,sigma", comments="")
    (tmp_path / "model.py").write_text(MODEL)
    (path := tmp_path / "study.toml").write_text(FIT)
    for command in ("run", "report"):
        assert (done := CliRunner().invoke(app, [command, str(path)])).exit_code == 0, done.output
    page = (tmp_path / "study-report.html").read_text(encoding="utf-8")
    section = re.search("<h2>Calibration</h2>.*?</section>", page, re.DOTALL)[0]
    assert html.escape("height [<V>]") in section
    live = Runs.of(load_setup(path).description, read_store(tmp_path / "study.db").evaluations)
    (found,) = measurements_of(live)
    assert np.divide(found.weights, found.weights[0]) == pytest.approx((sigma[0] / sigma) ** 2, rel=1e-4)


def test_each_goal_names_its_limiting_case(study_of):
    outputs = [Output("power", "minimize"), Output("power.hot"), Output("power.cold"), Output("gain")]
    outputs += [Output("gain.hot", lower=1), Output("gain.cold", lower=1)]
    simulate = lambda x: (3 * x, 2 * x, 3 * x, 2 * x, 2 * x, 4 * x)  # noqa: E731
    designs = [{"x": x} for x in (0.4, 0.5, 0.9)]
    standing = Standing(study_of([Variable("x")], outputs, simulate, designs, cases={"hot": {}, "cold": {}}))
    _, shown, constraints, cases = map(rows_of, design_tables(standing))
    assert shown == [["power", "1.5", "minimize"]]
    assert [row[0] for row in constraints] == ["gain.hot"]
    assert cases == [["power", "cold", "1", "1.5"], ["gain", "hot", "1", "2"]]
    assert "That is its worst case, cold." in study_headline(standing).sentences
    assert [standing.outputs[k].name for k in standing.telling] == ["power", "gain.hot"]


def test_a_variable_that_is_a_goal_is_shown_once(study_of):
    outputs = [Output("wall", "minimize"), Output("sag", "minimize")]
    study = study_of([Variable("wall"), Variable("rib")], outputs, lambda w, r: (w, 2 - w - r), 8, needed=("sag",))
    assert [cell.text for cell in front_table(Standing(study)).header] == ["Run", "wall", "sag", "rib"]
    assert list(sbo.Report(study).parallel().layout.xaxis.ticktext) == ["wall", "rib", "sag"]


@pytest.mark.parametrize(("stale", "headline"), [(2, "Best f: 3"), (4, "No result still holds")])
def test_stale_runs_are_neither_results_nor_failures(study_of, stale, headline):
    designs = [{"x": x} for x in (1, 2, 3, 4)]
    study = study_of([Variable("x", upper=5)], [Output("f", "minimize")], lambda x: (x,), designs)
    rows = [replace(row, status=Status.STALE) if row.id <= stale else row for row in study.evaluations]
    found = study_headline(Standing(replace(study, runs=Runs.of(study.description, rows))))
    assert (found.text, found.facts["stale"], found.facts["failed"]) == (headline, str(stale), "0")
