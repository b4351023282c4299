"""Real processes: what a solver gets, how it fails, and what is left of it afterwards."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from pymoo.core.mixed import MixedVariableGA
from pymoo.optimize import minimize

from sbo.evaluation.attempt import run_attempt
from sbo.evaluation.folder import request_stop, withdraw_stop
from sbo.evaluation.solver import job
from sbo.evaluation.solver.job import stop_attempt
from tests.solver.processes import alive, wait_for

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")

# A child, and a daemon that leaves both its parent and its session and ignores the polite signal.
FAMILY = """
import signal, time
def live(name):
    with open(name + ".tmp", "w") as file:
        file.write(str(os.getpid()))
    os.rename(name + ".tmp", name + ".pid")
    time.sleep(300)
if not os.fork():
    live("child")
if not os.fork():
    os.setsid()
    if not os.fork():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        live("daemon")
    os._exit(0)
while not (os.path.exists("child.pid") and os.path.exists("daemon.pid")):
    time.sleep(0.01)
"""
linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands a daemon back to the supervisor")

# Counts its runs beside the attempt, and waits for the test's leave to finish.
GATED = """
import time
with open("../calls", "a") as file:
    file.write(f"{os.getpid()}\\n")
while not os.path.exists("../go"):
    time.sleep(0.02)
print(sys.argv[1])
"""


def calls(folder):
    return (folder / "calls").read_text().split() if (folder / "calls").exists() else []


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("print('diverged')", "y in stdout.txt: 'diverged' is not a number"),
        ("", "y in stdout.txt: the file is empty"),
        (
            "print(1); print('*ERROR: no licence\\nbye', file=sys.stderr); sys.exit(3)",
            'code 3; it said "*ERROR: no licence"',
        ),
    ],
)
def test_a_failure_has_its_reason(solver, tmp_path, script, reason):
    outcome = run_attempt(solver(script), {"x": 0.5}, tmp_path / "a")
    assert reason in outcome.reason and not outcome.values


def test_another_attempts_result_is_never_read(solver, tmp_path):
    problem = solver("if sys.argv[1] == '1.0': open('out', 'w').write('1.0D+03')", outputs={"y": {"file": "out"}})
    assert run_attempt(problem, {"x": 1.0}, tmp_path / "a").values == {"y": 1000}
    (tmp_path / "b").mkdir()
    for place in (tmp_path, tmp_path / "b"):
        (place / "out").write_text("7")
    assert "did not write this file" in run_attempt(problem, {"x": 0.5}, tmp_path / "b").reason


def test_text_reaches_the_solver_as_it_is(solver, tmp_path):
    text = "a b; touch hacked \"q\" 'r' $HOME `id` {{ 1 + 1 }} *"
    (tmp_path / "in put").write_text("{{ x }}")
    problem = solver(
        "import json; json.dump([sys.argv[1], os.environ['X'], input(), os.getcwd()], open('seen', 'w')); print(1)",
        variables={"x": {"options": [text, "plain"]}},
        environment={"X": "{{ x }}"},
        templates={"in; put": "in put"},
        stdin="in; put",
    )
    folder = tmp_path / "it's a; folder"
    assert run_attempt(problem, {"x": text}, folder).values == {"y": 1}
    assert json.loads((folder / "seen").read_text()) == [text, text, text, str(folder.resolve())]
    assert not list(tmp_path.rglob("hacked"))


def test_commands_run_in_turn_until_one_fails(solver, tmp_path):
    steps = [
        [sys.executable, "-S", "-c", f"print({code}); exit = __import__('sys').exit({code})"] for code in (8, 0, 2, 0)
    ]
    outcome = run_attempt(solver(command=steps, exit_codes=[0, 8]), {"x": 0.5}, tmp_path / "a")
    assert "exited with code 2" in outcome.reason
    assert (tmp_path / "a/stdout.txt").read_text().split() == ["8", "0", "2"]


def test_a_script_is_found_beside_the_study_and_a_file_that_was_not_copied_is_pointed_out(solver, tmp_path):
    (tmp_path / "mesh").touch()
    problem = solver("open(sys.argv[1])", command=["{{ python }}", "-S", "solver.py", "mesh"])
    assert "'mesh'\"; add mesh to solver.files" in run_attempt(problem, {"x": 0.5}, tmp_path / "a").reason


FULL_DISK = """
import errno, os
def fsync(descriptor, real=os.fsync):
    if os.path.exists(os.environ["FULL"]):
        raise OSError(errno.ENOSPC, "No space left on device")
    real(descriptor)
os.fsync = fsync
"""


def test_a_full_disk_stops_the_study_and_blames_no_design(solver, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(FULL_DISK)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), os.pathsep)
    monkeypatch.setenv("FULL", str(tmp_path / "full"))
    monkeypatch.setattr(os, "fsync", os.fsync)
    exec(FULL_DISK, {})
    problem = solver("open(os.environ['FULL'], 'w'); print(1)")
    with pytest.raises(OSError, match="No space left"):
        run_attempt(problem, {"x": 0.5}, tmp_path / "a")


@linux
def test_a_script_can_wait_for_its_daemon(solver, tmp_path):
    script = "pid=$(sleep 0.1 >/dev/null & echo $!); while kill -0 $pid; do sleep 0.1; done; echo 1"
    assert run_attempt(solver(command=["sh", "-c", script], timeout=100), {"x": 0.5}, tmp_path / "a").values == {"y": 1}


@linux
def test_the_whole_tree_ends_at_the_time_limit(solver, tmp_path):
    outcome = run_attempt(solver(FAMILY + "live('solver')", timeout=4), {"x": 0.5}, tmp_path / "a")
    assert outcome.reason == "ran past the time limit of 4 s"
    assert [alive(path.read_text()) for path in tmp_path.glob("a/*.pid")] == [False] * 3


@linux
def test_a_solver_that_finishes_leaves_no_children(solver, tmp_path):
    assert run_attempt(solver(FAMILY + "print(2)"), {"x": 0.5}, tmp_path / "a").values == {"y": 2}
    assert [alive(path.read_text()) for path in tmp_path.glob("a/*.pid")] == [False] * 2


def test_a_stopped_attempt_runs_again(solver, tmp_path):
    problem, folder = solver(GATED), tmp_path / "a"
    with ThreadPoolExecutor() as threads:
        running = threads.submit(run_attempt, problem, {"x": 0.5}, folder)
        wait_for(lambda: calls(tmp_path))
        request_stop(folder)
        assert running.result().reason
    assert not alive(calls(tmp_path)[0])
    withdraw_stop(folder)
    (tmp_path / "go").touch()
    assert run_attempt(problem, {"x": 0.5}, folder).values == {"y": 0.5}


def test_an_attempt_that_still_runs_is_awaited_and_a_finished_one_adopted(solver, tmp_path):
    problem, folder = solver(GATED), tmp_path / "a"
    folder.mkdir()
    with ThreadPoolExecutor() as threads:
        first = threads.submit(problem.simulate, {"x": 0.5}, folder)
        wait_for(lambda: calls(tmp_path))
        second = threads.submit(problem.simulate, {"x": 0.5}, folder)
        (tmp_path / "go").touch()
        assert first.result() == second.result() == problem.simulate({"x": 0.5}, folder) == {"y": 0.5}
    assert len(calls(tmp_path)) == 1


@posix
def test_a_solver_whose_supervisor_was_killed_is_ended(solver, tmp_path):
    problem, folder = solver(GATED), tmp_path / "a"
    with ThreadPoolExecutor() as threads:
        running = threads.submit(run_attempt, problem, {"x": 0.5}, folder)
        wait_for(lambda: calls(tmp_path) and "pid" in (folder / ".sbo/started.json").read_text())
        psutil.Process(int(calls(tmp_path)[0])).parent().kill()
        assert running.result().reason == "the solver was ended from outside"
    assert not alive(calls(tmp_path)[0])


def test_a_stop_before_the_start_keeps_the_solver_from_starting(solver, tmp_path):
    problem, folder = solver(GATED), tmp_path / "a"
    folder.mkdir()
    job.submit(folder, problem.inputs.write({"x": 0.5}, folder))
    stop_attempt(folder)
    assert job.finish(folder, {})["state"] == "interrupted"
    assert not calls(tmp_path)


def test_any_pymoo_algorithm_can_drive_it(solver, tmp_path):
    problem = solver("print(3 * float(sys.argv[1]))", objectives={"y": "maximize"})
    result = minimize(problem, MixedVariableGA(pop_size=3), ("n_gen", 1), seed=1)
    assert result.F[0] == pytest.approx(-3 * max(one.X["x"] for one in result.pop))
    assert len(list((tmp_path / "runs").iterdir())) == 3
