"""The estimate of what more runs would gain, and the termination on it."""

import json

import numpy as np
import pytest
from pymoo.optimize import minimize
from pymoo.problems import get_problem
from typer.testing import CliRunner

import sbo
from problems.formula import Formula
from sbo.cli.main import app
from sbo.core.remaining import remaining_gain
from sbo.core.space import Space, Variable
from tests.search.made_up import runs_of


def gain_of(Y, n_obj=1, best=None):
    runs = runs_of(Space((Variable("x"),)), np.linspace(0, 1, len(Y))[:, None], Y, n_obj)
    return remaining_gain(runs, np.arange(len(Y)) == np.nanargmin(runs.F[:, 0]) if best is None else best)


def test_a_steady_descent_is_expected_to_go_on():
    gain = gain_of(100.0 - np.arange(30))
    assert (gain.runs, gain.amount, gain.share) == (15, 20, 20 / 71)


def test_a_pause_among_scattered_results_is_not_taken_for_the_end():
    assert gain_of(np.r_[20 + np.arange(14.0), 10, 40 + np.arange(15.0)]).amount == 13


def test_an_exact_result_that_has_long_stood_is_settled():
    assert gain_of(np.r_[20, 10, 40 + np.arange(28.0)]).share == 0


def test_nothing_is_said_of_few_runs_or_of_a_first_feasible_design():
    assert gain_of(np.arange(8.0)) is None
    assert gain_of(np.c_[-np.arange(30.0), 27.5 - np.arange(30)]) is None


def test_no_gain_is_named_that_would_take_a_positive_objective_below_zero():
    def outlook(Y):
        runs = runs_of(Space((Variable("x"),)), np.linspace(0, 1, len(Y))[:, None], Y)
        return gain_of(Y).sentence(runs)

    assert outlook(31.0 - np.arange(30)).endswith("by a large share of its value.")
    assert outlook(27.0 - np.arange(30)).endswith("by at most 20.")


def test_a_settled_study_goes_on_after_a_change_of_mind(tmp_path):
    (tmp_path / "model.py").write_text("def cost(x):\n    return {'cost': 1 + x, 'size': 2 * x}\n")
    text = (
        'budget = 30\nmin_gain = "1%"\nvariables.x = { min = 0.1, max = 4 }\nobjectives.cost = "minimize"\n'
        'constraints.size = ">= 1"\npython.function = "model.py:cost"\n'
    )
    (study := tmp_path / "study.toml").write_text(text)
    spent = sbo.run_study(study).spent
    assert sbo.run_study(study).spent == spent < 25

    def estimate_after(old, new):
        study.write_text(text.replace(old, new))
        return json.loads(CliRunner().invoke(app, ["status", str(study), "--json"]).stdout)["remaining_gain"]

    assert estimate_after("max = 4", 'max = 4, unit = "mm"')["share"] < 0.01
    for change in [("max = 4", "max = 5"), ("minimize", "maximize"), (">= 1", ">= 0.4")]:
        assert estimate_after(*change) is None
    assert sbo.run_study(study).best[0].design["x"] == pytest.approx(0.2, abs=0.01)


def test_a_front_gains_by_its_hypervolume():
    F = np.array([[0, 1], [1, 0], *[[1, 1]] * 27, [0.5, 0.5]])
    gain = gain_of(F, 2, (F != 1).any(axis=1))
    assert (gain.amount, gain.share) == (None, 1)
    F[-1] = 0.9
    assert gain_of(F, 2, (F != 1).any(axis=1)).share == pytest.approx(2 * 0.01 / 0.22)


@pytest.mark.parametrize("min_gain", ["0.1%", 0.003])
def test_a_run_stops_once_it_has_settled(min_gain):
    problem = Formula(lambda x: np.cosh(2 * x - 0.4).sum(), [(0, 1)] * 3)
    result = minimize(problem, sbo.SBO(), sbo.GainTermination(min_gain, 100), seed=1)
    assert (result.stop, result.study.spent < 45) == ("termination", True)
    assert result.F[0] - 3 < 0.003 > result.remaining_gain.amount
    assert "improve f1 by at most" in result.message


@pytest.mark.parametrize(("min_gain", "cause"), [("soon", "such as"), (0, "positive"), (0.5, "several objectives")])
def test_a_bad_min_gain_is_refused_by_name(min_gain, cause):
    with pytest.raises(ValueError, match=f"min_gain: .*{cause}"):
        minimize(get_problem("zdt1", n_var=3), sbo.SBO(), sbo.GainTermination(min_gain, 100))


def test_a_study_starts_from_its_present_design_stops_on_min_gain_and_says_so(tmp_path):
    (tmp_path / "model.py").write_text("import math\ndef cost(x):\n    return {'cost': math.cosh(x - 1)}\n")
    (tmp_path / "study.toml").write_text(
        'budget = 60\nmin_gain = "1%"\n[variables]\nx = { min = 0, max = 4, start = 3 }\n'
        '[objectives]\ncost = "minimize"\n[python]\nfunction = "model.py:cost"\n'
    )
    for command in ("run", "run", "report"):
        assert (ran := CliRunner().invoke(app, [command, str(tmp_path)])).exit_code == 0, ran.output
    status = json.loads(CliRunner().invoke(app, ["status", str(tmp_path), "--json"]).stdout)
    assert status["spent"] < 25 and status["remaining_gain"]["share"] < 0.01
    assert sbo.read_store(tmp_path / "study.db").runs.X[0, 0] == 3
    outlook = sbo.read_store(tmp_path / "study.db").outlook
    assert outlook in CliRunner().invoke(app, ["status", str(tmp_path)]).stdout
    assert outlook in next(tmp_path.glob("*.html")).read_text()
