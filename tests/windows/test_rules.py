"""What Windows asks for, as far as any system can show it."""

import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path, PureWindowsPath

import pytest
from typer.testing import CliRunner

import sbo
from sbo.cli.main import app
from sbo.core import files
from sbo.evaluation.attempt import run_attempt
from sbo.evaluation.fingerprint.files import Files
from sbo.evaluation.folder import request_stop
from sbo.evaluation.solver import programs
from sbo.evaluation.store.file import existing_uri
from tests.solver.processes import wait_for

STUDY = """
budget = 2
variables.gap = { min = 1, max = 2, unit = "μm" }
objectives.y = { goal = "minimize", unit = "Ω" }
[solver]
command = ["{{ python }}", "-S", "-c", "print({{ gap }})"]
outputs.y = {}
"""


@pytest.fixture
def study(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY, encoding="utf-8")
    return tmp_path / "study.toml"


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)))


def problem_in(folder, command, **settings):
    goals = {"variables": {"x": {"min": 0, "max": 1}}, "objectives": {"y": "minimize"}, "outputs": {"y": {}}}
    return sbo.SolverProblem(command=command, base=folder, **goals | settings)


def test_units_pass_through_output_that_is_redirected_under_code_page_1252(study):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252", "PYTHONPATH": str(Path(sbo.__file__).parents[1])}
    ended = subprocess.run([sys.executable, "-m", "sbo", "run", study], capture_output=True, env=environment)
    assert ended.returncode == 0 and "μm" in ended.stdout.decode() and "Ω" in ended.stderr.decode()
    assert "gap [μm]" in study.with_name("study-results.csv").read_text(encoding="utf-8")


@pytest.fixture
def excel(monkeypatch):
    """Opens a file so that it can be read, but neither replaced nor renamed. Other systems only mimic that."""
    opened = []

    def guarded(move):
        def moved(source, target):
            if {str(source), str(target)} & {file.name for file in opened if not file.closed}:
                raise PermissionError(13, "Access is denied", str(source))
            return move(source, target)

        return moved

    if not files.WINDOWS:
        monkeypatch.setattr(files, "WINDOWS", True)
        for name in ("replace", "rename"):
            monkeypatch.setattr(Path, name, guarded(getattr(Path, name)))
    monkeypatch.setattr(files, "PAUSES", (0.01,))
    yield lambda path: opened.append(path.open("rb")) or opened[-1]
    for file in opened:
        file.close()


def test_a_run_succeeds_while_its_results_are_open_and_loses_no_note_in_them(study, excel):
    results = study.with_name("study-results.csv")
    run("run", study, "--budget", 1)
    header, row = results.read_bytes().splitlines()
    results.write_bytes(noted := header + b",note\n" + row + b",ask about this\n")
    with excel(results):
        ended = run("run", study)
        assert ended.exit_code == 0 and "study-results-1.csv" in ended.stdout and "is open" in ended.stderr
        assert "open in a program such as Excel" in run("status", study, "-o", results, "--force").stderr
    assert len(study.with_name("study-results-1.csv").read_bytes().splitlines()) == 3
    assert run("run", study).exit_code == 0 and len(results.read_bytes().splitlines()) == 3
    assert study.with_name("study-results-2.csv").read_bytes() == noted
    assert not list(study.parent.glob(".*"))


def test_what_is_saved_in_the_results_during_a_run_is_kept(study):
    saving = "open('../../study-results.csv', 'w').write('id,note' + chr(10) + '1,mine'); print({{ gap }})"
    study.write_text(STUDY.replace("print({{ gap }})", saving), encoding="utf-8")
    assert run("run", study, "--budget", 1).exit_code == 0
    assert study.with_name("study-results-1.csv").read_text() == "id,note\n1,mine"


def test_a_file_is_replaced_once_a_passing_reader_lets_go(tmp_path, excel, monkeypatch):
    (path := tmp_path / "record").write_text("old")
    reader = excel(path)
    monkeypatch.setattr(files, "PAUSES", (0, 0))
    monkeypatch.setattr(files.time, "sleep", lambda _: reader.close())
    with files.whole_file(path) as draft:
        draft.write_text("new")
    assert path.read_text() == "new" and reader.closed


LICENSED = """
import signal, subprocess, sys, time
signal.signal(signal.SIGTERM, signal.default_int_handler)
try:
    open("licence", "w").close()
    while True:
        time.sleep(0.02)
finally:
    subprocess.run([sys.executable, "-S", "-c", "open('returned', 'w')"])
"""


def test_a_solver_that_is_ended_has_time_to_return_its_licence(tmp_path):
    problem, folder = problem_in(tmp_path, ["{{ python }}", "-S", "-c", LICENSED]), tmp_path / "a"
    with ThreadPoolExecutor() as threads:
        running = threads.submit(run_attempt, problem, {"x": 0.5}, folder)
        wait_for((folder / "licence").exists)
        request_stop(folder)
        assert running.result().reason == "the solver was ended from outside"
    assert (folder / "returned").exists()


def test_a_path_that_starts_as_a_share_does_opens_as_a_store(tmp_path):
    path = tmp_path / "50% #1 μ.db"
    sqlite3.connect(path).close()
    # With two leading slashes, a POSIX path is the same file, and looks to SQLite like //server/share.
    spelt = f"\\\\?\\{path}" if os.name == "nt" else f"/{path}"
    with closing(sqlite3.connect(existing_uri(spelt), uri=True)) as db:
        db.execute("CREATE TABLE t (x)")
    assert path.stat().st_size
    with pytest.raises(sqlite3.OperationalError, match="unable to open"):
        sqlite3.connect(existing_uri(tmp_path / "other.db"), uri=True)


def test_a_solver_sees_a_mapped_drive_by_its_letter(monkeypatch):
    path = PureWindowsPath
    monkeypatch.setattr(programs, "_drives", lambda: {path("C:/"): path("C:/"), path("S:/"): path("//nas/cae/jo")})
    assert programs.with_drive_letter(path("//NAS/cae/jo/beam")) == path("S:/beam")
    assert programs.with_drive_letter(path("//nas/cae/joan")) == path("//nas/cae/joan")


@pytest.mark.parametrize(
    ("script", "word", "folder", "message"),
    [
        ("solver.exe %*", '1/2"', "C:/a", "would not take the '\"'"),
        ("solver.exe %*", "a\nb", "C:/a", "would not take"),
        ("solver.exe %*", "%OS%", "C:/a", "would not take the '%'"),
        ("@CALL abq2024.bat %*", "x^2", "C:/a", "would not take"),
        ("setlocal EnableDelayedExpansion", "go!", "C:/a", "would not take the '!'"),
        ("solver.exe %*", "a", "//nas/cae/a", "net use"),
    ],
)
def test_what_a_batch_file_would_spoil_is_refused(tmp_path, script, word, folder, message):
    (batch := tmp_path / "run.bat").write_text(script)
    programs.check_batch(str(batch), ["a & b"], PureWindowsPath("C:/a"))
    with pytest.raises(ValueError, match=message):
        programs.check_batch(str(batch), [word], PureWindowsPath(folder))


def test_a_script_beside_a_batch_file_is_watched(tmp_path):
    (tmp_path / "run.bat").write_text('python "%~dp0post.py"')
    (tmp_path / "post.py").write_text("print(1)")
    watched = Files(tmp_path)
    watched.add(tmp_path / "run.bat")
    assert set(watched.entries) == {"script run.bat", "script post.py"}


@pytest.mark.parametrize("line", [r'command = ["C:\tools\run.bat"]', r'command = ["x", "in=D:\new"]'])
def test_backslashes_that_toml_took_for_escapes_are_pointed_out(study, line):
    study.write_text(STUDY.partition("command")[0] + f"{line}\noutputs.y = {{}}", encoding="utf-8")
    ended = run("run", study)
    assert ended.exit_code == 2 and "'single quotes'" in ended.stderr


def test_names_that_windows_reserves_are_refused_there(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "WINDOWS", True)
    for name in ("aux", "out/NUL.txt", "com1", "a:b.csv", "what?", "end."):
        with pytest.raises(ValueError, match="Windows allows no"):
            files.check_name(name)
    for name in ("auxiliary", "./job.aux", "../com10", ".hidden"):
        files.check_name(name)
    with pytest.raises(ValueError, match="'aux'"):
        problem_in(tmp_path, ["solver"], cases={"main": {"load": 1}, "aux": {"load": 2}})


def test_copies_of_read_only_files_can_be_replaced(tmp_path):
    (tmp_path / "case").mkdir()
    for name in ("case/mesh", "case/out", "deck"):
        (tmp_path / name).write_text("1")
        (tmp_path / name).chmod(0o444)
    problem = problem_in(tmp_path, ["x"], files=["case"], templates={"in": "deck"}, outputs={"y": {"file": "case/out"}})
    problem.inputs.write({"x": 0.5}, tmp_path / "a")
    assert all((tmp_path / "a" / name).stat().st_mode & 0o200 for name in ("case/mesh", "in"))
    assert not (tmp_path / "a/case/out").exists()
