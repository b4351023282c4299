"""Tables with a column for each value of a curve."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import sbo
from sbo.cli.main import app
from sbo.report.surrogates import by_interest
from sbo.surrogate.outline import Outline
from sbo.tables.writer import write_table

TIMES = np.linspace(0, 2, 6000)


def simulate(rows, seed, times=TIMES, prefix="trace_"):
    gain, lag = np.random.default_rng(seed).uniform(1, 2, (2, rows, 1))
    trace = pd.DataFrame(gain * (1 - np.exp(-times / lag))).add_prefix(prefix)
    return pd.concat([pd.DataFrame(np.hstack([gain, lag, gain * lag]), columns=["gain", "lag", "cost"]), trace], axis=1)


def run(line):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_fit_predict_and_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulate(20, 0).to_csv("runs.csv", index=False)
    (truth := simulate(3, 1))[["gain", "lag"]].to_csv("new.csv", index=False)
    summary = run("fit runs.csv -y cost,trace_* --effort 0.25")
    assert "trace_* is a curve of 6,000 values" in summary
    assert len(summary.splitlines()) < 12

    run("predict runs.sbo new.csv -o predicted.csv")
    predicted = pd.read_csv("predicted.csv").iloc[:, 2:-1]
    assert list(predicted)[3:6] == ["predicted_trace_0", "predicted_trace_0_low", "predicted_trace_0_high"]
    np.testing.assert_allclose(predicted.iloc[:, ::3], truth.iloc[:, 2:], atol=0.01)

    shown = by_interest(Outline.of(model := sbo.load("runs.sbo")), 6)
    assert shown[0] == 0
    assert (np.diff(shown) > 500).all()
    figure = sbo.Report(model, ["trace_5999", "cost"]).predicted()
    np.testing.assert_allclose(np.sort(figure.data[1].x), np.sort(simulate(20, 0).trace_5999), rtol=1e-5)
    run("report runs.sbo -o report.html")
    assert "trace_*, 6,000 values" in (tmp_path / "report.html").read_text()


def test_columns_that_are_named_by_numbers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulate(20, 0, TIMES[::100], prefix="").to_csv("runs.csv", index=False)
    outputs = json.loads(run("fit runs.csv -x gain,lag -y * --json --effort 0.25"))["outputs"]
    assert list(outputs) == ["cost", "*"]
    assert outputs["*"]["values"] == 60
    assert outputs["*"]["cv_rmse"] <= outputs["*"]["worst"]["cv_rmse"] < 0.02


def test_a_sheet_is_refused_more_columns_than_it_holds(tmp_path):
    with pytest.raises(ValueError, match="16,384 columns, not 20,000"):
        write_table(pd.DataFrame(np.zeros((1, 20_000))), tmp_path / "wide.xlsx")
