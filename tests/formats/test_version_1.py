"""Files that version 0.1.0 wrote must keep working. Never write them anew: a new format gets files of its own."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pymoo.core.problem import ElementwiseProblem
from pymoo.core.variable import Binary, Choice, Integer, Real
from pymoo.optimize import minimize
from typer.testing import CliRunner

import sbo
from sbo.cli.main import app

HERE = Path(__file__).parent


class Plate(ElementwiseProblem):
    """store-1.db holds one earlier result, six runs of which four failed, and a design that never finished."""

    def __init__(self, load=2.5):
        variables = {
            "thickness": Real(bounds=(0.5, 8)),
            "ribs": Integer(bounds=(0, 6)),
            "coated": Binary(),
            "alloy": Choice(options=["stål", 7075, (1, 2)]),
        }
        super().__init__(vars=variables, n_obj=2, n_ieq_constr=1, n_eq_constr=1)
        self.load, self.seen = load, []

    def outputs(self, x):
        mass, sag = x["thickness"] + x["ribs"] + x["coated"], self.load / x["thickness"] / (1 + x["ribs"])
        return {"f1": mass, "f2": sag + (x["alloy"] == 7075), "g1": sag - 1, "h1": 0.0}

    def _evaluate(self, x, out, *args, **kwargs):
        self.seen.append(x)
        if x["ribs"] > 4:
            raise RuntimeError("the mesh folded")
        f1, f2, out["G"], out["H"] = self.outputs(x).values()
        out["F"] = [f1, f2]


@pytest.fixture
def store(tmp_path):
    return shutil.copy(HERE / "store-1.db", tmp_path)


def test_a_store_opens_whole(store):
    study = sbo.read_store(store)
    assert (study.seed, study.budget, study.spent, study.stop, study.running) == (7, 8, 6, "interrupted", False)
    assert [(v.name, v.kind, v.lower, v.upper, v.log) for v in study.description.space.variables] == [
        ("thickness", "real", 0.5, 8, True),
        ("ribs", "integer", 0, 6, False),
        ("coated", "binary", 0, 1, False),
        ("alloy", "choice", 0, 2, False),
    ]
    earlier, *runs, unfinished = study.evaluations
    assert earlier.earlier
    assert earlier.design == {"thickness": 2.0, "ribs": 1, "coated": True, "alloy": "stål"}
    assert unfinished.state == "pending"
    assert [run.reason.startswith("RuntimeError: the mesh") for run in runs] == [run.design["ribs"] > 4 for run in runs]
    assert all(run.seconds >= 0 for run in runs)
    done = [evaluation for evaluation in study.evaluations if evaluation.state == "done"]
    assert [evaluation.values for evaluation in done] == [Plate().outputs(evaluation.design) for evaluation in done]
    assert (len(done), [evaluation.id for evaluation in study.best]) == (3, [1, 7])


def test_a_store_resumes_with_its_unfinished_design(store):
    problem, before = Plate(), sbo.read_store(store).evaluations
    minimize(problem, sbo.SBO(store=store, log_scale=["thickness"]), ("n_evals", 8))
    after = sbo.read_store(store)
    assert (after.seed, after.spent, len(problem.seen)) == (7, 8, 2)
    assert list(map(vars, after.evaluations[:7])) == list(map(vars, before[:7]))
    assert problem.seen[0]["thickness"] == before[7].design["thickness"]


def test_a_store_still_knows_its_problem(store):
    with pytest.raises(ValueError, match="load"):
        minimize(Plate(load=3), sbo.SBO(store=store), ("n_evals", 8))


def test_designs_that_were_lost_with_a_batch_still_run_again(tmp_path):
    class Folding(ElementwiseProblem):
        def _evaluate(self, x, out, *args, **kwargs):
            out["F"] = np.cos(5 * x) if x <= 0.8 else np.nan

    store = shutil.copy(HERE / "batch-1.db", tmp_path)
    frame = minimize(Folding(n_var=1, xl=0, xu=1), sbo.SBO(store=store), ("n_evals", 6)).to_frame()
    assert frame.x1.tolist() == [0.1, 0.3, 0.5, 0.9, 0.5, 0.9]
    assert frame.status.tolist() == ["done", "done", "failed", "failed", "done", "failed"]


@pytest.mark.skipif(os.name != "posix", reason="the solver is a shell script")
def test_a_killed_solver_study_adopts_its_finished_attempts(tmp_path):
    """Of the three that are pending, 5 has its result marked, 6 only the solver's end, and 7 never started."""
    study = shutil.copytree(HERE / "solver-1", tmp_path / "strut") / "strut.toml"
    before = sbo.read_results(study)
    assert before.status.tolist() == ["done", "done", "failed", "failed", "pending", "pending", "pending"]
    assert study.with_suffix(".db").read_bytes() == (HERE / "solver-1/strut.db").read_bytes()
    assert CliRunner().invoke(app, ["run", str(study)]).exit_code == 0
    after = sbo.read_results(study)
    assert (study.parent / "strut-runs/calls").read_text().split() == ["call"]
    assert after[["wall", "ribs"]].equals(before[["wall", "ribs"]])
    assert after.drop(columns="best")[:4].equals(before.drop(columns="best")[:4])
    assert after.mass[4:].tolist() == [6.86574, 2.93966, 13.4617]


@pytest.mark.skipif(os.name != "posix", reason="the solver is a shell script")
def test_a_resumed_solver_study_keeps_no_secret_and_still_knows_its_solver(tmp_path):
    study = shutil.copytree(HERE / "solver-1", tmp_path / "strut") / "strut.toml"
    # An edit moves the store to the present format, and leaves these checks to the next run.
    assert sbo.forget_runs(study, [5, 6, 7]).spent == 4
    sbo.restore_runs(study, [5, 6, 7])
    text = study.read_text()
    study.write_text(text.replace("key-7731", "key-7732"))
    assert "environment variable LICENCE has changed" in CliRunner().invoke(app, ["run", str(study)]).stderr
    study.write_text(text)
    assert CliRunner().invoke(app, ["run", str(study)]).exit_code == 0
    assert [path for path in tmp_path.rglob("*") if path.is_file() and b"key-7731" in path.read_bytes()] == [study]


def test_a_study_of_a_python_function_resumes(tmp_path):
    study = shutil.copytree(HERE / "python-1", tmp_path / "wave") / "wave.toml"
    before = sbo.read_results(study)
    assert CliRunner().invoke(app, ["run", str(study), "--budget", "4"]).exit_code == 0
    after = sbo.read_results(study)
    assert after.x[:3].equals(before.x)
    assert after.y.tolist() == pytest.approx(np.cos(3 * after.x).tolist())


@pytest.mark.parametrize("name", ["dictionary", "sigmoid", "incremental", "layered", "atoms"])
def test_a_saved_model_predicts_as_it_did_and_saves_again(name, tmp_path):
    """predictions-1.json holds what each model answered before it was saved.

    atoms-1.sbo was assembled, not fitted: it has every type and shape of atom, and every warp.
    """
    recorded = json.loads((HERE / "predictions-1.json").read_text())[name]
    sbo.save(sbo.load(HERE / f"{name}-1.sbo"), tmp_path / "again.sbo")
    model, X = sbo.load(tmp_path / "again.sbo"), pd.DataFrame(recorded.pop("X"))
    answers = {"mean": model.predict(X), "gradient": model.gradient(X)}
    if isinstance(model, sbo.DictionaryRegressor):
        answers["std"] = model.predict(X, return_std=True)[1]
    assert answers.keys() == recorded.keys()
    for key, values in answers.items():
        np.testing.assert_allclose(values, recorded[key], rtol=1e-5, atol=1e-7, err_msg=key)
