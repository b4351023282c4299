"""Batch files, consoles and process trees, which only Windows or Wine can show."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from typer.testing import CliRunner

import sbo
from sbo.cli.main import app
from sbo.evaluation.attempt import run_attempt
from sbo.evaluation.folder import request_stop
from tests.solver.processes import alive, wait_for
from tests.windows.test_rules import LICENSED, problem_in

pytestmark = pytest.mark.skipif(os.name != "nt", reason="needs Windows")

ECHO = "import json, sys; json.dump(sys.argv[1:], open('seen', 'w')); print(1)"
WORDS = ["job=a", "a b", "a&echo>hacked", "x|y<z", "(p;q,r)", "a^b", "!OS!", "", "C:\\a b\\", "μm"]


def write_batch(path, script):
    """One that passes its arguments on to a program, as `abaqus.bat` does."""
    path.parent.mkdir(exist_ok=True)
    path.with_suffix(".py").write_text(script)
    path.write_text(f'@"{sys.executable}" -S "%~dp0{path.stem}.py" %*\n')


def test_a_batch_file_on_the_path_gets_its_values_as_text(tmp_path):
    write_batch(tmp_path / "my tools (x86)/abaqus.bat", ECHO)
    environment = {"Path": f"{tmp_path / 'my tools (x86)'};{os.environ['PATH']}"}
    problem = problem_in(tmp_path, ["abaqus", *WORDS, "{{ x }}"], environment=environment)
    problem.inputs.check_programs()
    folder = tmp_path / "R&D, μ"
    assert run_attempt(problem, {"x": -0.5}, folder).values == {"y": 1}
    assert json.loads((folder / "seen").read_text()) == [*WORDS, "-0.5"]
    assert not list(tmp_path.rglob("hacked"))


def test_a_batch_file_beside_the_study_is_watched_with_what_it_names_in_any_case(tmp_path):
    (tmp_path / "run.bat").write_text("@call %~dp0SOLVE.CMD\n@exit /b 7")
    (tmp_path / "solve.cmd").write_text("@echo diverged")
    problem = problem_in(tmp_path, ["run"])
    assert (
        'run.bat exited with code 7; it said "diverged"' in run_attempt(problem, {"x": 0.5}, tmp_path / "runs/a").reason
    )
    assert {"script run.bat", "file solve.cmd"} <= set(map(str.lower, problem.fingerprint_now([])))


def test_a_program_that_an_earlier_command_builds_is_found(tmp_path):
    build = ["{{ python }}", "-S", "-c", "open('built.bat', 'w').write('@echo 3')"]
    problem = problem_in(tmp_path, [build, [".\\built"]])
    problem.inputs.check_programs()
    assert run_attempt(problem, {"x": 0.5}, tmp_path / "a").values == {"y": 3}


def test_an_option_or_a_folder_that_cannot_work_is_refused_before_any_run(tmp_path):
    write_batch(tmp_path / "run.bat", ECHO)
    with pytest.raises(ValueError, match="would not take"):
        problem_in(tmp_path, ["run", "{{ x }}"], variables={"x": {"options": ["M6", '1/4"']}}).inputs.check_programs()
    with pytest.raises(ValueError, match="too long for Windows"):
        sbo.SolverProblem(
            variables={"x": {"min": 0, "max": 1}}, command=["run"], outputs={"y": {}}, folder=tmp_path / ("a" * 200)
        ).inputs.check_programs()


def test_a_crash_is_shown_by_its_code(tmp_path):
    crash = ["{{ python }}", "-S", "-c", "import os; os._exit(0xC0000005 - 2**32)"]
    assert "code 0xC0000005" in run_attempt(problem_in(tmp_path, crash), {"x": 0.5}, tmp_path / "a").reason


def test_a_solver_behind_a_batch_file_has_time_to_return_its_licence(tmp_path):
    write_batch(tmp_path / "run.bat", LICENSED)
    folder = tmp_path / "a"
    with ThreadPoolExecutor() as threads:
        threads.submit(run_attempt, problem_in(tmp_path, ["run"]), {"x": 0.5}, folder)
        wait_for((folder / "licence").exists)
        request_stop(folder)
    assert (folder / "returned").exists()


# Leaves a process that has no console, and whose parent is gone at once.
FAMILY = """
import subprocess, sys, time
daemon = [sys.executable, "-S", "-c", "import time; time.sleep(300)"]
parent = f"import subprocess; print(subprocess.Popen({daemon}, creationflags=subprocess.DETACHED_PROCESS).pid)"
with open("pid", "w") as file:
    subprocess.run([sys.executable, "-S", "-c", parent], stdout=file)
print(2, flush=True)
time.sleep(float(sys.argv[1]))
"""


@pytest.mark.parametrize(("seconds", "reason"), [(0, ""), (300, "ran past the time limit of 15 s")])
def test_no_process_outlives_its_attempt(tmp_path, seconds, reason):
    (tmp_path / "family.py").write_text(FAMILY)
    problem = problem_in(tmp_path, ["{{ python }}", "-S", "family.py", seconds], timeout=15)
    assert run_attempt(problem, {"x": 0.5}, tmp_path / "a").reason == reason
    assert not alive((tmp_path / "a/pid").read_text())


STUDY = """
budget = 2
workers = 2
variables.x = { min = 0, max = 1 }
objectives.y = "minimize"
[solver]
command = ["{{ python }}", "-S", "solver.py", "{{ x }}"]
outputs.y = {}
"""
GATED = """
import os, sys, time
open(f"../{os.getpid()}.pid", "w").close()
while not os.path.exists("../go"):
    time.sleep(0.05)
print(sys.argv[1])
"""
# Does to its own console what the test orders. Closing one ends each process that is attached to it.
DRIVER = """
import ctypes, os, signal, sys, threading
from sbo.__main__ import main
def obey():
    while not (os.path.exists("ctrl-c") or os.path.exists("close")):
        threading.Event().wait(0.05)
    if os.path.exists("ctrl-c"):
        return os.kill(0, signal.CTRL_C_EVENT)
    pids = (ctypes.c_uint32 * 100)()
    count = ctypes.windll.kernel32.GetConsoleProcessList(pids, 100)
    assert count > 1
    for pid in sorted(pids[:count], key=lambda pid: pid == os.getpid()):
        os.kill(pid, signal.SIGTERM)
ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
threading.Thread(target=obey, daemon=True).start()
main()
"""


def solvers(folder):
    return [path.stem for path in folder.glob("study-runs/*.pid")]


@pytest.fixture
def driver(tmp_path):
    """A run in a console of its own, with two solvers at work."""
    (tmp_path / "study.toml").write_text(STUDY)
    (tmp_path / "solver.py").write_text(GATED)
    with (tmp_path / "log").open("w") as log:
        options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, "cwd": tmp_path}
        process = subprocess.Popen(
            [sys.executable, "-c", DRIVER, "run"], creationflags=subprocess.CREATE_NO_WINDOW, **options
        )
    try:
        wait_for(lambda: len(solvers(tmp_path)) == 2)
        yield process
    finally:
        process.kill()
        (tmp_path / "study-runs/go").touch()


def resume(folder):
    (folder / "study-runs/go").touch()
    assert CliRunner().invoke(app, ["run", str(folder), "--workers", "1"]).exit_code == 0
    frame = sbo.read_results(folder)
    assert frame.status.tolist() == ["done"] * 2 and frame.y.tolist() == frame.x.tolist()


def test_solvers_outlive_a_closed_console_and_are_adopted(driver, tmp_path):
    (tmp_path / "close").touch()
    driver.wait(120)
    assert all(map(alive, solvers(tmp_path)))
    resume(tmp_path)
    assert len(solvers(tmp_path)) == 2


def test_ctrl_c_leaves_no_solver_running(driver, tmp_path):
    (tmp_path / "ctrl-c").touch()
    assert driver.wait(120) == 130
    assert not any(map(alive, solvers(tmp_path))) and "Traceback" not in (tmp_path / "log").read_text()
    resume(tmp_path)


def test_a_solver_ends_with_its_supervisor(driver, tmp_path):
    driver.kill()
    for pid in solvers(tmp_path):
        psutil.Process(int(pid)).parent().kill()
    wait_for(lambda: not any(map(alive, solvers(tmp_path))))
