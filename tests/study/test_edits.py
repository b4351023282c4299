"""A study survives its owner changing their mind, and designs can simply be run."""

import json
import multiprocessing
import os
import shutil
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from pathlib import Path

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from typer.testing import CliRunner

import sbo
from sbo.cli.main import app
from sbo.evaluation.store import sql
from sbo.evaluation.store.file import Held
from sbo.study import running

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs awk and POSIX signals")

STUDY = """budget = 6
[variables]
x = { min = 0, max = 9 }
[objectives]
mass = "minimize"
[constraints]
sag = "<= 3.5"
[solver]
command = ["awk", "-f", "deck.awk"]
templates = { "deck.awk" = "deck.template" }
environment = { SERVER = "27000@vault" }
[solver.outputs]
mass = { pattern = "mass" }
sag = { pattern = "sag" }
"""
DECK = """BEGIN { title = "Beam, rev A"; server = "27000@vault"
x = {{ x }}; load = 12
if (x == 8) exit 1
print "mass", 2 * x; print "sag", load / x; print "cost", 10 - x; print "sag_at_tip", 2 * load / x }
"""
COST = ('sag = { pattern = "sag" }', 'sag = { pattern = "sag" }\ncost = { pattern = "cost" }')


def command(*words, code=0):
    result = CliRunner().invoke(app, list(map(str, words)))
    assert result.exit_code == code, (result.output, result.exception)
    return result


def status():
    return json.loads(command("status", "--json").stdout)


def best():
    return [design["id"] for design in status()["best"]]


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


def dump():
    with closing(sqlite3.connect("study.db")) as db:
        return list(db.iterdump())


def in_threads(patch):
    """Worker processes take a second to start."""
    patch.setattr(running, "_executor", lambda setup, workers: nullcontext(ThreadPoolExecutor(workers)))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """Runs 1 to 6 are x = 2, 3, 4, 5, 6 and 8. The last has failed, and run 3 is the best."""
    folder = tmp_path_factory.mktemp("beam")
    (folder / "study.toml").write_text(STUDY)
    (folder / "deck.template").write_text(DECK)
    sbo.run_study(folder, designs=pd.DataFrame({"x": [2, 3, 4, 5, 6, 8]}))
    return folder


@pytest.fixture(autouse=True)
def folder(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "my beam"))
    in_threads(monkeypatch)
    return tmp_path / "my beam"


def test_a_forgotten_run_keeps_its_number_and_comes_back_whole(folder):
    before = sbo.read_results(".")
    assert "Forgot runs 3-4, 6" in command("runs", "forget", "3-4", "#6").stderr
    assert (best(), status()["forgotten"], status()["failed"], status()["spent"]) == ([5], 3, 0, 6)
    assert pd.read_csv("study-results.csv").status[2] == "forgotten"
    command("run")
    assert best() == [5]
    command("runs", "restore", folder, "3,4", 6)
    assert sbo.read_results(".").equals(before) and [path.name for path in folder.glob("*.csv")] == [
        "study-results.csv"
    ]


def test_a_repeat_takes_the_place_of_the_old_run_once():
    for _ in range(2):
        assert "Run 3 was repeated as run 7" in command("runs", "repeat", 3).stderr
    assert "which failed" in command("runs", "repeat", 6, code=1).stderr
    frame = sbo.read_results(".")
    assert frame.status[[3, 6, 7, 8]].tolist() == ["forgotten", "forgotten", "done", "failed"]
    assert (len(frame), frame.x[7], best()) == (8, 4, [7])


def test_new_and_corrected_outputs_are_read_from_the_folders(folder):
    edit("study.toml", *COST)
    edit("study.toml", 'sag = "<= 3.5"', 'sag = "<= 5"\ncost = "<= 4.5"')
    edit("study.toml", 'pattern = "sag"', 'pattern = "sag_at_tip"')
    assert "as it last ran" in status()["notes"][0]
    assert "sbo runs reread" in command("run", "--old-runs", "keep", code=2).stderr
    frame = sbo.reread_runs(".").to_frame()
    assert frame.cost[:5].tolist() == [8, 7, 6, 5, 4] and frame.sag[1] == 12 and frame.status[6] == "failed"
    command("run")
    assert (best(), status()["notes"], len(list(folder.glob("study-runs/*")))) == ([5], [], 6)


def test_a_wrong_pattern_costs_nothing_and_a_deleted_file_loses_nothing(folder):
    before = sbo.read_results(".")
    edit("study.toml", 'pattern = "sag"', "pattern = 'sag (\\d)$'")
    assert sbo.reread_runs(".").to_frame().status[4] == "failed"
    edit("study.toml", "pattern = 'sag (\\d)$'", 'pattern = "sag"')
    sbo.reread_runs(".")
    next(folder.glob("study-runs/0002-*/stdout.txt")).unlink()
    assert sbo.reread_runs(".").to_frame().equals(before)


def test_mistakes_change_nothing(folder):
    def refused(*words):
        stored = dump()
        message = command(*words, code=2).stderr
        assert dump() == stored
        return message

    for verb in ("forget", "repeat"):
        assert "there is no run 9; the study has runs 1-6" in refused("runs", verb, 2, 9)
    assert "'two' is not the number of a run" in refused("runs", "forget", "two")
    with closing(Held("study.db")):
        for words in (("forget", 2), ("reread",)):
            assert "in use by another run" in refused("runs", *words)
    for rows, cause in (("1\n12", "line 3 is still to be run, but its x of 12"), ("1,a\n,b", "a variable is empty")):
        (folder / "plan.csv").write_text(f"x{',note' * (',' in rows)}\n{rows}\n")
        assert cause in refused("run", "--designs", "plan.csv")
    edit("study.toml", COST[0], COST[1].replace('"cost"', '"price"'))
    assert "cost can be read in no run" in refused("runs", "reread")
    edit("study.toml", "price", "cost")
    shutil.rmtree(next(folder.glob("study-runs/0002-*")))
    assert "cannot read run 2 afresh" in refused("runs", "reread")
    command("runs", "forget", 2)
    sbo.reread_runs(".")
    assert sbo.restore_runs(".", 2).evaluations[1].state == "stale"


def test_a_change_is_shown_line_by_line_and_no_secret_is_stored(folder):
    edit("deck.template", "rev A", "rev B")
    edit("deck.template", "load = 12", 'load = 12; password = "hunter2"')
    assert "template for deck.awk has changed" in status()["notes"][0]
    message = command("run", code=2).stderr
    assert '-BEGIN { title = "Beam, rev A"; server = "$SERVER"\n' in message
    assert '+BEGIN { title = "Beam, rev B"' in message and "load = 12; passw***" in message
    assert "--old-runs keep" in message and "--old-runs guide" in message
    command("run", "--old-runs", "keep")
    assert (best(), status()["notes"]) == ([3], [])
    assert not any(secret in (folder / "study.db").read_bytes() for secret in (b"@vault", b"hunter2"))


def test_a_guiding_run_is_tried_first_and_is_never_the_result():
    edit("deck.template", "load = 12", "load = 20")
    assert "Raise that" in command("run", "--old-runs", "guide", code=3).stdout
    assert (best(), status()["guiding"], status()["stale"]) == ([], 5, 1)
    for budget in (7, 8):
        sbo.run_study(".", budget=budget, old_runs="guide")
    frame = sbo.read_results(".")
    assert frame.x[7] == 4 and frame.status[[7, 8]].tolist() == ["done", "done"] and best() == [8]
    assert sbo.keep_runs(".", 3).to_frame().status[3] == "done"


def test_what_the_old_solver_left_unfinished_is_not_taken_for_new(folder):
    with closing(sqlite3.connect("study.db")) as db, db:
        db.execute("UPDATE evaluations SET state = 'pending', outputs = '{}' WHERE id IN (1, 2)")
    next(folder.glob("study-runs/0002-*/.sbo-result.json")).unlink()
    (folder / "study-results.csv").unlink()
    edit("deck.template", "load = 12", "load = 9")
    frame = sbo.run_study(".", old_runs="guide").to_frame()
    assert (frame.status[:2].tolist(), frame.sag[:2].tolist()) == (["guiding", "done"], [6, 3])


def test_a_variable_is_added_with_the_value_that_it_had():
    edit("deck.template", "load = 12", "load = {{ load }}")
    edit("study.toml", "[objectives]", "load = { min = 5, max = 20 }\n[objectives]")
    assert "add was =" in command("run", code=2).stderr
    edit("study.toml", "max = 20", "max = 20, was = 13")
    assert "+x = {{ x }}; load = {{ load }}" in command("run", code=2).stderr
    command("run", "--old-runs", "keep")
    edit("study.toml", "was = 13", "was = 12")
    frame = sbo.run_study(".", designs=pd.DataFrame({"x": [2], "load": [6]})).to_frame()
    assert frame.load.tolist() == [12] * 6 + [6] and best() == [7]


def test_a_template_that_only_names_the_old_value_is_no_change():
    edit("deck.template", "load = 12", "load = {{ load }}")
    edit("study.toml", "[objectives]", "load = { min = 5, max = 20, was = 12.0 }\n[objectives]")
    assert sbo.run_study(".").best[0].design == {"x": 4, "load": 12}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("<= 3.5", "<= 2.5", [4]),
        ('mass = "minimize"', 'mass = "maximize"', [5]),
        ("min = 0", "min = 4.5", [4]),
        ("[solver]\n", '[cheap_constraints]\nwide = "x >= 5.5"\n[solver]\n', [5]),
        ('mass = "minimize"', 'odd = "minimize"\n[derived]\nodd = "abs(mass - 10)"', [4]),
        ("<= 3.5", "< = 3", [3]),
    ],
)
def test_status_answers_under_the_file_as_it_stands(old, new, expected):
    stored = dump()
    edit("study.toml", old, new)
    edit("study.toml", "budget = 6", "budget = 9")
    assert best() == expected and dump() == stored
    assert (status()["budget"], len(status()["notes"])) == ((6, 1) if "< =" in new else (9, 0))


def test_the_report_follows_the_file_and_lists_each_run_with_its_folder(folder):
    edit("study.toml", "<= 3.5", "<= 2.5")
    sbo.forget_runs(".", 1)
    shutil.rmtree(next(folder.glob("study-runs/0002-*")))
    sbo.Report("study.toml").write("../page.html")
    page = BeautifulSoup((folder.parent / "page.html").read_text(encoding="utf-8"), "html.parser")
    rows = [[cell.text for cell in row("td")] for row in page.select(".sortable tbody tr")]
    assert [row[1] for row in rows] == ["forgotten", "infeasible", "infeasible", "best", "feasible", "failed"]
    name = next(folder.glob("study-runs/0001-*")).name
    assert page.select_one(".sortable a")["href"] == f"./my%20beam/study-runs/{name}/"
    assert page.h1.text == "Best mass: 10" and rows[1][2].endswith("(gone)")


def killed(words, after):
    """Run a command in a process that is killed once it has written so many runs, which have reached the file."""
    put, written = sql.put_evaluation, []

    def put_and_die(db, run):
        put(db, run)
        written.append(run)
        if len(written) == after:
            db.execute("PRAGMA cache_size = 1")
            db.execute("INSERT INTO study VALUES ('spill', zeroblob(200000))")
            os.kill(os.getpid(), signal.SIGKILL)

    def work():
        sql.put_evaluation = put_and_die
        CliRunner().invoke(app, words)

    (process := multiprocessing.get_context("fork").Process(target=work)).start()
    process.join()
    assert process.exitcode == -signal.SIGKILL


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize(
    "words", ["runs forget 1-4", "runs repeat 3", "runs reread", "run --old-runs guide --budget 7"]
)
def test_a_kill_in_the_middle_of_an_edit_leaves_none_of_it(folder, words):
    if "reread" in words:
        edit("study.toml", *COST)
    before = sbo.read_store("study.db").to_frame()
    killed(words.split(), after=2)
    assert (folder / "study.db-journal").exists()
    assert sbo.read_store("study.db").to_frame().equals(before)
    command(*words.split())
    assert not sbo.read_results(".").equals(before)


def test_a_killed_repeat_is_finished_by_the_command_that_status_names():
    killed(["runs", "repeat", "3"], after=3)
    assert "`sbo runs repeat 3` resumes it" in command("status").stdout
    assert sbo.repeat_runs(".", 3).to_frame().status[-2:].tolist() == ["failed", "done"] and best() == [7]


def test_a_plan_runs_only_what_is_new_whatever_the_budget(folder):
    (folder / "plan.csv").write_text("X;note\n4,0;=old\n3,5;a\n3,5;twice\n")
    command("run", "--designs", "plan.csv", "--budget", 7)
    assert status()["spent"] == 7
    command("run", "--designs", "plan.csv")
    assert sbo.read_results(".").x[6:].tolist() == [3.5, 3.5]


def test_a_loop_of_experiments_needs_one_file_and_one_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.toml").write_text(
        'variables.r = { min = 1, max = 1e3, log = true }\npython.function = "m.py:f"\n'
    )
    (tmp_path / "m.py").write_text("def f(r):\n    return {'loss': 3 * r, 'note': 'fine'}\n")
    assert "--designs" in command("run", code=2).stderr
    for _ in range(2):
        command("design", ".", "-n", 3, "--method", "sobol", "-o", "plan.csv")
        assert "There is no objective" in command("run", "--designs", "plan.csv").stdout
    frame = sbo.read_results(".")
    assert frame.r.nunique() == 6 and frame.loss.tolist() == (3 * frame.r).tolist()
    assert json.loads(command("fit", "study.toml", "--json").stdout)["rows"] == 6
    assert sbo.load("study.sbo").predict(frame[["r"]]).ravel() == pytest.approx(frame.loss, rel=1e-3)
    command("export", "study.toml", "loss.c")
    assert "int loss_predict(" in (tmp_path / "loss.c").read_text()
    report = sbo.Report(".")
    report.write("page.html")
    assert report.slices().layout.xaxis.type == "log" and "<h1>6 results</h1>" in (tmp_path / "page.html").read_text()
    edit("study.toml", "python.", 'objectives.loss = "minimize"\npython.')
    assert sbo.run_study(".", designs=sbo.suggest(".")).best[0].design["r"] < frame.r.min()
