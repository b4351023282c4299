import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import sbo
from sbo.cli.main import app
from sbo.cli.summary import seconds_left
from sbo.core.description import Description
from sbo.core.runs import Evaluation, Runs, Status
from sbo.core.space import Space, Variable
from sbo.core.study import Study

STUDY = """
budget = 6
[variables]
x = { min = 0, max = 4, unit = "m" }
kind = { options = ["=a", "b"] }
[objectives]
gain = { goal = "maximize", unit = "W" }
[constraints]
size = { min = 1, unit = "m" }
[cheap_constraints]
short = "x <= 3"
[python]
function = "model.py:simulate"
"""
MODEL = """
def simulate(x, kind):
    print("chatter")
    return {"gain": 10 - x + (kind == "b"), "size": x}
"""


def sbo_command(*words):
    return CliRunner().invoke(app, list(map(str, words)))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def study(tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    (tmp_path / "study.toml").write_text(STUDY)
    return tmp_path / "study.toml"


def test_the_starter_runs_and_is_never_overwritten(tmp_path, monkeypatch):
    assert sbo_command("init", tmp_path / "my bracket").exit_code == 0
    monkeypatch.chdir(tmp_path / "my bracket")
    dry = json.loads(sbo_command("run", "--dry-run", "--json").stdout)
    # A steel box of 90 x 47.5 x 4.5 mm, 600 mm long.
    assert dry["outputs"]["mass"] == pytest.approx(7.85e-6 * 600 * (90 * 47.5 - 81 * 38.5))
    assert "has not been run yet" in sbo_command("status").stderr
    result = sbo_command("run", "study.toml", "--budget", 3)
    assert "finished; 3 of 3 evaluations" in result.stdout
    assert len(result.stderr.splitlines()) == 1 + 3 and "\x1b" not in result.output
    edit(tmp_path / "my bracket/input.template", "3000.0", "4000.0")
    refused = sbo_command("run")
    assert refused.exit_code == 2 and "template for input.txt has changed" in refused.stderr
    assert sbo_command("init", ".").exit_code == 2
    assert "4000.0" in (tmp_path / "my bracket/input.template").read_text()


def test_results_keep_the_users_names_signs_and_units_and_survive_new_limits(study):
    result = sbo_command("run", study, "--json")
    summary, frame = json.loads(result.stdout), sbo.read_results(study)
    assert result.exit_code == 0 and len(frame) == 6 and frame.x.max() <= 3
    assert frame.gain.tolist() == (10 - frame.x + (frame.kind == "b")).tolist()
    assert summary["best"][0]["outputs"]["gain"] == frame.gain[frame.x >= 1].max()
    assert frame.attrs["units"] == {"x": "m", "gain": "W", "size": "m"}
    text = study.with_name("study-results.csv").read_text()
    assert text.startswith("id,x [m],kind,gain [W],size [m],status") and ",=a" not in text
    assert json.loads(sbo_command("status", study, "--json").stdout) == summary

    edit(study, "min = 1,", "min = 3.5,")
    result = sbo_command("run", study)
    assert result.exit_code == 3 and "Nothing is feasible" in result.stdout
    assert sbo.read_results(study).x.tolist() == frame.x.tolist()
    assert sbo_command("status", study, "-o", study.with_suffix(".db")).exit_code == 2


def test_a_run_starts_from_a_table(study):
    study.with_name("old.csv").write_text("X [m];kind;gain;size\n1,0;b;10,0;1,0\n2,5;b;failed;\n0,75;b;;\n")
    edit(study, "budget = 6", 'budget = 2\nstart_from = "old.csv"')
    summary = json.loads(sbo_command("run", study, "--json").stdout)
    assert (summary["earlier"], summary["spent"], summary["best"][0]["variables"]["x"]) == (2, 2, 1)
    assert sbo.read_results(study).x.tolist()[:3] == [1, 2.5, 0.75]
    edit(study.with_name("old.csv"), "[m]", "[mm]")
    assert "start_from" in sbo_command("run", study).stderr


def test_a_study_in_which_everything_fails_shows_the_error(study):
    study.with_name("model.py").write_text("def simulate(**design):\n    raise RuntimeError('no licence')")
    result = sbo_command("run", study, "--budget", 100, "--quiet")
    assert result.exit_code == 1 and "RuntimeError: no licence (model.py, line 2)" in result.stdout
    assert len(sbo.read_results(study)) <= 20
    assert sbo_command("run", study, "--dry-run").exit_code == 1


def test_a_function_that_exits_fails_only_its_evaluation(study):
    edit(study.with_name("model.py"), 'print("chatter")', "raise SystemExit('bad mesh')")
    assert "sys.exit('bad mesh')" in json.loads(sbo_command("run", study, "--dry-run", "--json").stdout)["reason"]


def test_a_pymoo_problem_by_name(study):
    study.write_text('budget = 4\n[python]\nproblem = "zdt1"\narguments = { n_var = 2 }')
    result = sbo_command("run", study)
    frame = sbo.read_results(study)
    assert result.exit_code == 0 and frame.f1.tolist() == frame.x1.tolist() and "x3" not in frame


def test_retries_are_bounded_and_count_against_the_budget(study):
    solver = "import sys; sys.exit('too long') if {{ x }} > 1.5 else print(1)"
    study.write_text(
        f"""budget = 7
        variables.x = {{ min = 0, max = 3 }}
        objectives.y = "minimize"
        [solver]
        command = ["{{{{ python }}}}", "-S", "-c", "{solver}"]
        retries = 1
        outputs.y = {{}}"""
    )
    sbo_command("run", study)
    frame = sbo.read_results(study)
    assert len(frame) == len(list(study.with_name("study-runs").iterdir())) == 7
    assert frame[frame.status == "failed"].x.value_counts().max() == 2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("budget = 6", "", "budget: is missing"),
        ("model.py:", "modle.py:", "python.function: there is no file"),
        (":simulate", ":simulat", "did you mean 'simulate'"),
        (":simulate", "", "a colon and a name"),
        ("kind = {", "sort = {", "as in def simulate(x, sort)"),
        ('[python]\nfunction = "model.py:simulate"', "", "has no [solver] or [python] table"),
        (
            '[python]\nfunction = "model.py:simulate"',
            '[solver]\ncommand = ["no-such-solver"]\noutputs = { gain = {}, size = {} }',
            "cannot run 'no-such-solver'",
        ),
        ("budget = 6", 'budget = 6\nstart_from = "none.csv"', "start_from: there is no file"),
    ],
)
def test_a_mistake_stops_the_run_before_it_starts(study, old, new, message):
    edit(study, old, new)
    result = sbo_command("run", study)
    assert result.exit_code == 2 and message in result.stderr
    assert not study.with_suffix(".db").exists()


def test_time_left_shares_the_remaining_work_among_the_workers():
    starts = [100.0 * (i // 4) + 1 for i in range(8)]
    done = [
        Evaluation(i, "", {"x": 0}, Status.DONE, started=start, ended=start + 100) for i, start in enumerate(starts)
    ]
    study = Study(Runs.of(Description(Space((Variable("x"),)), ()), done), budget=20, workers=4, running=True)
    assert seconds_left(study) == 300


def test_help_and_status_load_nothing_heavy(study):
    sbo_command("run", study, "--budget", 1)
    script = f"""
import sys
from sbo.cli.main import app
app(["--help"], standalone_mode=False)
app(["status", {str(study)!r}], standalone_mode=False)
print([name for name in ("scipy", "sklearn", "pandas", "pymoo") if name in sys.modules])
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "1 of 1 evaluations" in output and output.endswith("[]\n")


def test_a_study_runs_on_the_dask_cluster_that_it_names(study):
    distributed = pytest.importorskip("distributed")
    edit(study.with_name("model.py"), 'print("chatter")', "import distributed; distributed.get_worker()")
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, processes=False, **options) as cluster:
        study.write_text(f'{STUDY}[cluster]\naddress = "{cluster.scheduler_address}"')
        assert json.loads(sbo_command("run", study, "--budget", 2, "--json").stdout)["done"] == 2
