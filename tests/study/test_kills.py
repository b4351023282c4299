"""`sbo run` on an external solver, ended in the ways that real runs end."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from typer.testing import CliRunner

import sbo
from sbo.cli.main import app
from tests.solver.processes import alive, wait_for

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs sh and POSIX signals")

STUDY = """
budget = 4
workers = 4
variables.x = { min = 0, max = 1 }
objectives.y = "minimize"
[solver]
command = ["sh", "{{ study }}/solver.sh", "{{ x }}", "{{ study }}"]
outputs.y = {}
"""
# Notes its call, and finishes once the test opens its gate.
SOLVER = """
echo "$1 $$" >> "$2/calls"
until [ -e "$2/go-$1" ] || [ -e "$2/go" ]; do sleep 0.1; done
echo "$1"
"""


def calls(folder):
    """The design and the pid of each call so far."""
    return [line.split() for line in (folder / "calls").read_text().splitlines()]


def status(folder):
    return json.loads(CliRunner().invoke(app, ["status", str(folder), "--json"]).stdout)


def resume(folder):
    (folder / "go").touch()
    assert CliRunner().invoke(app, ["run", str(folder), "--workers", "1"]).exit_code == 0
    frame = sbo.read_results(folder)
    assert frame.status.tolist() == ["done"] * 4 and frame.y.tolist() == frame.x.tolist()


@pytest.fixture
def driver(tmp_path):
    """A run with two of its four jobs done, and two in progress."""
    (tmp_path / "study.toml").write_text(STUDY)
    (tmp_path / "solver.sh").write_text(SOLVER)
    (tmp_path / "calls").touch()
    script = "import signal; signal.signal(2, signal.default_int_handler); from sbo.cli.main import app; app()"
    with (tmp_path / "log").open("w") as log:
        command = [sys.executable, "-c", script, "run", tmp_path]
        process = psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT, start_new_session=True)
    try:
        wait_for(lambda: len(calls(tmp_path)) == 4)
        for x, _ in calls(tmp_path)[:2]:
            (tmp_path / f"go-{x}").touch()
        wait_for(lambda: status(tmp_path)["done"] == 2)
        yield process
    finally:
        (tmp_path / "go").touch()
        process.wait()


def test_after_a_hard_kill_of_the_study_its_solvers_are_adopted(driver, tmp_path):
    assert (status(tmp_path)["state"], status(tmp_path)["running"]) == ("running", 2)
    second = CliRunner().invoke(app, ["run", str(tmp_path)])
    assert second.exit_code == 2 and "in use by another run" in second.stderr

    os.killpg(driver.pid, signal.SIGKILL)
    driver.wait()
    assert (status(tmp_path)["state"], status(tmp_path)["interrupted"]) == ("interrupted", 2)
    (tmp_path / f"go-{calls(tmp_path)[2][0]}").touch()
    wait_for(lambda: len(list(tmp_path.glob("study-runs/*/.sbo/done.json"))) == 3)
    assert alive(calls(tmp_path)[3][1])
    resume(tmp_path)
    assert len(calls(tmp_path)) == 4


def test_after_a_hard_kill_of_everything_only_the_unfinished_run_again(driver, tmp_path):
    for process in [driver, *driver.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    driver.wait()
    resume(tmp_path)
    designs = [x for x, _ in calls(tmp_path)]
    assert sorted(designs[4:]) == sorted(designs[2:4])


def test_ctrl_c_leaves_no_solver_running(driver, tmp_path):
    os.killpg(driver.pid, signal.SIGINT)
    assert driver.wait() == 130
    assert not any(alive(pid) for _, pid in calls(tmp_path))
    log = (tmp_path / "log").read_text()
    assert "`sbo run` resumes it" in log and "Traceback" not in log
    resume(tmp_path)
    assert len(calls(tmp_path)) == 6
