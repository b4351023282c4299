import errno
import json
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from pymoo.optimize import minimize
from pymoo.problems import get_problem

from sbo import SBO, read_store
from sbo.core.description import Description, Output
from sbo.core.space import Space, Variable
from sbo.evaluation.simulators import SimulatorProblem
from sbo.evaluation.store import StoreError

WIDTH = Variable("width", lower=1, upper=9)
SHAPE = Variable("shape", "choice", options=("I", (2, 3), np.sin))
OUTPUTS = (Output("life", "maximize", unit="h"), Output("stress", upper=50.0, unit="MPa"), Output("cells"))
BEAM = Description(Space((WIDTH, SHAPE)), OUTPUTS, "beam", {"width": "mm"})


class Beam(SimulatorProblem):
    def simulate(self, design, folder):
        return {"life": design["width"], "stress": 10 * design["width"]}


@pytest.fixture
def run(tmp_path):
    def run(problem, budget, seed=1, **options):
        return minimize(problem, SBO(store=tmp_path / "s.db", initial=20, **options), ("n_evals", budget), seed=seed)

    return run


def test_it_holds_the_users_names_signs_limits_and_units(run, tmp_path):
    result = run(Beam(BEAM), 6)
    study = read_store(tmp_path / "s.db")
    assert (study.description.outputs, study.description.units) == (OUTPUTS, {"width": "mm"})
    assert (study.running, study.stop, study.budget, study.spent) == (False, "budget", 6, 6)
    assert study.best[0].values["life"] == -result.F[0] == max(w for w in study.runs.X[:, 0] if w <= 5)
    assert study.to_frame().drop(columns="shape").equals(result.to_frame().drop(columns="shape"))
    assert all(evaluation.seconds >= 0 for evaluation in study.evaluations)
    assert {path.name for path in tmp_path.iterdir()} <= {"s.db", "s.db.lock"}


def test_a_design_is_stored_before_it_starts_and_can_be_read_meanwhile(run, traced, tmp_path):
    views = []
    run(traced(lambda x: views.append((x[0], read_store(tmp_path / "s.db")))), 2)
    x, study = views[1]
    assert study.running
    assert [evaluation.state for evaluation in study.evaluations] == ["done", "pending"]
    assert study.evaluations[1].design["x1"] == x


def test_the_format_is_plain_and_reading_it_is_light(run, tmp_path):
    run(Beam(BEAM), 2)
    with closing(sqlite3.connect(tmp_path / "s.db")) as db:
        assert [db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("user_version", "journal_mode")] == [
            4,
            "delete",
        ]
        assert set(json.loads(db.execute("SELECT outputs FROM evaluations").fetchone()[0])) == {"life", "stress"}
    code = "import sbo, sys; sbo.read_store(sys.argv[1]).runs.feasible; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, tmp_path / "s.db"], text=True).split()
    assert not {"sklearn", "scipy", "pandas", "pymoo"} & set(modules)


def test_the_same_call_runs_nothing_again_and_a_run_without_a_seed_keeps_its_own(run, traced, calls):
    first = run(traced(), 3, seed=None)
    assert np.array_equal(run(traced(), 3, seed=None).X, first.X)
    assert run(traced(), 5, seed=None).study.seed == first.study.seed
    assert len(calls()) == 5


@pytest.mark.parametrize("name", ["ackley", "tnk"])
def test_a_run_that_is_resumed_at_every_step_repeats_an_unbroken_one(tmp_path, name):
    for budget in range(1, 13):
        resumed = minimize(get_problem(name), SBO(store=tmp_path / "s.db"), ("n_evals", budget), seed=1)
    assert np.array_equal(
        resumed.pop.get("X"), minimize(get_problem(name), SBO(), ("n_evals", 12), seed=1).pop.get("X")
    )


def test_a_limit_on_iterations_counts_the_stored_ones(traced, calls, tmp_path):
    for limit in (2, 2, 3):
        minimize(traced(), SBO(batch_size=2, initial=9, store=tmp_path / "s.db"), ("n_gen", limit), seed=1)
        assert len(calls()) == 2 * limit


def test_changed_bounds_limits_and_order_keep_the_history(run):
    before = run(Beam(BEAM), 8).to_frame()
    space = Space((replace(SHAPE, options=("T", *SHAPE.options[::-1])), replace(WIDTH, upper=7)))
    result = run(Beam(replace(BEAM, space=space, outputs=(OUTPUTS[2], OUTPUTS[0], Output("stress", upper=80.0)))), 8)
    assert result.to_frame()[["width", "shape", "stress"]].equals(before[["width", "shape", "stress"]])
    assert result.X["width"] == before.width[before.width <= 7].max()
    assert pytest.approx(result.X["width"] / 8 - 1) == result.G


def test_an_unfinished_design_outside_new_bounds_is_not_run(run, traced, calls, tmp_path):
    SBO(initial=[[0.9, 0.9]], store=tmp_path / "s.db").setup(traced()).ask()
    assert len(run(traced(xu=0.5), 2).study.evaluations) == 2
    assert max(calls()) <= 0.5


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"space": Space((WIDTH, SHAPE, Variable("depth")))}, "variables are width, shape, not width, shape, depth"),
        ({"space": Space((replace(WIDTH, kind="integer"), SHAPE))}, "'width' is real, not integer"),
        ({"space": Space((WIDTH, replace(SHAPE, options=("T", "L"))))}, "has the option 'I'"),
        ({"outputs": OUTPUTS[:2], "responses": ()}, "outputs are life, stress, cells, not life, stress"),
    ],
)
def test_a_changed_problem_is_refused_and_the_store_is_left_alone(run, tmp_path, change, cause):
    run(Beam(BEAM), 1)
    content = (tmp_path / "s.db").read_bytes()
    with pytest.raises(StoreError, match=cause):
        run(Beam(replace(BEAM, **change)), 2)
    assert (tmp_path / "s.db").read_bytes() == content
    assert run(Beam(BEAM), 2).study.spent == 2


def test_a_store_of_failures_alone_makes_way_for_the_mended_problem(run):
    with pytest.warns(RuntimeWarning, match="mass is missing"):
        run(Beam(replace(BEAM, outputs=(Output("mass", "minimize"),), responses=())), 2)
    assert run(Beam(BEAM), 2).to_frame().status.tolist() == ["done", "done"]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("PRAGMA user_version = 5", "newer than this sbo reads"),
        ("PRAGMA application_id = 0", "not a store of sbo's"),
        ("UPDATE evaluations SET design = '{}'", "is damaged"),
        ("UPDATE evaluations SET name = '../elsewhere'", "is damaged"),
    ],
)
def test_a_foreign_or_damaged_database_is_refused(run, tmp_path, statement, cause):
    run(Beam(BEAM), 1)
    with closing(sqlite3.connect(tmp_path / "s.db")) as db, db:
        db.execute(statement)
    with pytest.raises(StoreError, match=cause):
        run(Beam(BEAM), 2)


def test_another_kind_of_file_is_not_overwritten(run, tmp_path):
    (tmp_path / "s.db").write_text("width,life\n1,2\n")
    with pytest.raises(StoreError, match="not a database"):
        run(Beam(BEAM), 1)
    assert (tmp_path / "s.db").read_text() == "width,life\n1,2\n"
    with pytest.raises(StoreError, match="there is no store"):
        read_store(tmp_path / "other.db")


@pytest.mark.parametrize("executor", [None, "threads"])
def test_a_full_disk_stops_the_run_and_the_store_resumes(traced, calls, tmp_path, executor):
    def fill_disk(algorithm):
        # SQLite reports a full disk when it may not add a page.
        store = algorithm._loop.ledger._store
        with store._turn:
            store._db.execute("PRAGMA max_page_count = 1")

    with ThreadPoolExecutor(2) as threads:
        algorithm = SBO(store=tmp_path / "s.db", initial=40, executor=executor and threads)
        with pytest.raises(StoreError, match=r"cannot write the store .* disk is full"):
            minimize(traced(), algorithm, ("n_evals", 40), seed=1, callback=fill_disk)
    assert 0 < read_store(tmp_path / "s.db").spent < 40
    minimize(traced(), SBO(store=tmp_path / "s.db", initial=40), ("n_evals", 40), seed=1)
    assert len(calls()) == len(set(calls())) == 40


def test_a_full_disk_under_the_simulation_is_no_fault_of_the_design(run, traced, tmp_path):
    def write(x):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="No space left"):
        run(traced(write), 3)
    assert [evaluation.state for evaluation in read_store(tmp_path / "s.db").evaluations] == ["pending"]
