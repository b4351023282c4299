"""Curves, data, derived outputs and cases in a study file."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from pymoo.optimize import minimize
from typer.testing import CliRunner

import sbo
from sbo.cli.main import app
from sbo.core.runs import Evaluation, Runs
from sbo.evaluation.attempt import judge
from sbo.evaluation.solver.outputs import read_outputs
from sbo.study.setup import load_setup

CURVES = """
[variables]
x = { min = 0, max = 4 }
[solver]
command = ["{{ python }}", "-S", "solve.py", "{{ x }}"]
[solver.outputs]
ramp = { file = "wave.csv", column = "v", over = "time" }
modes = { pattern = "mode", take = "all", count = 3 }
[data]
lab = { file = "lab.csv", column = "v", over = "time" }
[objectives]
y = "minimize"
[derived]
"""
CASES = """
budget = 8
[variables]
x = { min = 0, max = 4 }
[cases]
cold = { load = 1 }
hot = { load = 3 }
[solver]
command = ["{{ python }}", "-S", "solve.py", "{{ x }}", "{{ load }}", "{{ case }}"]
[solver.outputs]
stress = { pattern = "stress" }
[objectives]
x = "minimize"
[constraints]
stress = "<= 2"
"""
SOLVER = """
import pathlib, sys, time
x, load, here = float(sys.argv[1]), float(sys.argv[2]), pathlib.Path(__file__).parent
with open(here / "calls", "a") as calls:
    print(sys.argv[3], file=calls)
{}
print("stress", load / (x + 0.1))
"""


def write(folder, study, **files):
    for name, text in {"study.toml": study, "lab.csv": "time,v\n1,3\n0.5,\n2,2\n", "solve.py": "", **files}.items():
        (folder / name).write_text(text)
    return folder / "study.toml"


def run(study, *words):
    result = CliRunner().invoke(app, ["run", str(study), "--json", *map(str, words)])
    assert result.stdout, result.stderr
    return json.loads(result.stdout)


def derived(folder, expression, wave="time,v\n0,0\n0.1,0.2\n0.2,0.4\n3,6\n"):
    """A run whose ramp is 2t, on uneven steps."""
    setup = load_setup(
        write(folder, f'{CURVES}y = "{expression}"', **{"wave.csv": wave, "stdout.txt": "mode 5 mode 7 mode 12"})
    )
    outcome = judge(setup.description, read_outputs(setup.settings.solver.outputs, folder))
    return Runs.of(setup.description, [outcome.of(Evaluation(1, "", {"x": 1.5}))])


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("mean(ramp)", 3),
        ("integral(ramp)", 9),
        ("integral(ramp, 1, 2)", 3),
        ("at(ramp, x)", 3),
        ("crossing(ramp, 5)", 2.5),
        ("max(between(ramp, 0.5, 1.25))", 2.5),
        ("rms(ramp - lab)", np.sqrt(2.5)),
        ("sum((lab - ramp)^2)", 5),
        ("argmax(-abs(ramp - 0.4))", 0.2),
        ("last(ramp - axis(ramp))", 3),
        ("modes[1] / modes[-3] + min(modes[1:])", 8.4),
        ("mean(modes) + max(x, 2, 1) * pi", 8 + 2 * np.pi),
    ],
)
def test_expressions_reduce_curves_on_their_own_steps(tmp_path, expression, value):
    assert derived(tmp_path, expression).F[0, 0] == pytest.approx(value)


def test_a_curve_that_stops_short_of_the_data_fails_and_is_kept(tmp_path):
    runs = derived(tmp_path, "rms(ramp - lab)", "time,v\n0,0\n1.5,3\n")
    assert runs.reason(0) == "ramp stops at 1.5, short of 2, which lab needs"
    assert runs.recorded(0).arrays["ramp"].tolist() == [0, 3]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ('y = "a + 1"\na = "b"\nb = "2 * y"', "derived.y: is part of a cycle, y -> a -> b -> y"),
        ('y = "max(rmap)"', "'rmap', which derived.y uses; did you mean 'ramp'"),
        ('y = "ramp - lab"', "objectives.y: is not one number"),
        ('y = "at(x, 1)"', r"derived.y: at\(\) takes a curve first"),
        ("y = \"__import__('os')\"", "derived.y: cannot compute"),
        ('y = "x"\nramp = "x"', "derived.ramp: is also a name under"),
        ('y = "x"\n[cases]\na = { t = 1 }\nb = {}', "b has no t"),
        ('y = "x"\n[cases]\n"../a" = {}', "needs a name of its own"),
    ],
)
def test_a_mistake_is_named_before_any_run(tmp_path, lines, cause):
    with pytest.raises(ValueError, match=cause):
        load_setup(write(tmp_path, CURVES + lines))


def test_a_limit_holds_in_every_case_and_the_result_says_which_limits_it(tmp_path):
    study = write(tmp_path, CASES, **{"solve.py": SOLVER.format("")})
    best = run(study, "--budget", 12)["best"][0]
    assert best["variables"]["x"] == pytest.approx(1.4, rel=0.01) and best["limiting_cases"] == {"stress": "hot"}
    assert best["outputs"]["stress"] == best["outputs"]["stress.hot"] <= 2
    assert {folder.name for folder in tmp_path.glob("study-runs/0001-*/*")} == {"cold", "hot"}
    assert set(sbo.read_results(study)["stress is limited by"]) == {"hot"}


def test_cases_run_side_by_side_and_a_failed_one_names_itself(tmp_path):
    wait = "while len(set((here / 'calls').read_text().split())) < 2: time.sleep(0.01)\nif load > 2: sys.exit('melted')"
    study = write(tmp_path, CASES.replace("[solver]", "[solver]\ntimeout = 60"), **{"solve.py": SOLVER.format(wait)})
    assert run(study, "--budget", 1)["failures"][0]["reason"].startswith("case hot: python")
    assert sbo.read_results(study)["stress.cold"].notna().all()


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_case_that_has_ended_is_stored_and_never_runs_again(tmp_path):
    study = write(
        tmp_path,
        CASES,
        **{"solve.py": SOLVER.format("while load > 2 and not (here / 'go').exists(): time.sleep(0.05)")},
    )
    with subprocess.Popen([sys.executable, "-m", "sbo", "run", study, "--budget", "1", "-q"]) as driver:
        deadline, frame = time.monotonic() + 100, None
        while (frame is None or not frame["stress.cold"].notna().any()) and time.monotonic() < deadline:
            time.sleep(0.1)
            frame = sbo.read_results(study) if (tmp_path / "calls").exists() else None
        driver.send_signal(signal.SIGTERM)
    (tmp_path / "go").touch()
    assert frame.status.tolist() == ["pending"] and run(study, "--budget", 1)["done"] == 1
    assert (tmp_path / "calls").read_text().split().count("cold") == 1


def test_a_python_function_has_cases_and_curves_and_its_goals_may_change(tmp_path):
    text = (
        CASES[: CASES.index("[solver]")]
        + '[python]\nfunction = "model.py:field"\n[objectives]\npeak = "minimize"\n[derived]\n'
    )
    model = (
        "import numpy as np\ndef field(x, load):\n    return {'s': np.hypot(x - load, np.linspace(0, 1, 9)), 'm': x}"
    )
    best = run(write(tmp_path, text + 'peak = "max(s)"', **{"model.py": model}), "--budget", 14)["best"][0]
    assert best["variables"]["x"] == pytest.approx(2, abs=0.01)
    after = run(write(tmp_path, text + 'peak = "min(s.cold) + 0 * m"'), "--budget", 14)
    assert after["best"][0]["outputs"]["peak"] == pytest.approx(abs(after["best"][0]["variables"]["x"] - 1))


def test_a_largest_value_over_a_fixed_mesh_is_modelled_through_its_values(tmp_path):
    script = "import math, sys\nx, y = map(float, sys.argv[1:])\n"
    script += "for k in range(5): print('node', math.hypot(x - math.cos(1.3 * k), y - math.sin(1.3 * k)))"
    (tmp_path / "solve.py").write_text(script)
    problem = sbo.SolverProblem(
        variables={name: {"min": -0.6, "max": 0.9} for name in "xy"},
        objectives={"far": "minimize"},
        command=["{{ python }}", "-S", "solve.py", "{{ x }}", "{{ y }}"],
        outputs={"far": {"pattern": "node", "take": "max"}},
        base=tmp_path,
    )
    assert minimize(problem, sbo.SBO(), ("n_evals", 14), seed=1).F[0] == pytest.approx(1, abs=2e-4)


def test_tables_hold_the_responses_and_the_goals_follow(tmp_path):
    text = '[variables]\nx = { min = 0, max = 4 }\n[objectives]\nx = "minimize"\n'
    text += '[constraints]\nmargin = ">= 0"\n[derived]\nmargin = "2 - stress"'
    rows = "".join(f"{x},{3 / (x + 0.1)}\n" for x in (0.5, 1, 1.3, 2, 3, 4))
    new = sbo.suggest(write(tmp_path, text, **{"runs.csv": f"x,stress\n{rows}"}), tmp_path / "runs.csv")
    assert list(new.columns[:3]) == ["x", "stress", "predicted_margin"] and new.x[0] == pytest.approx(1.4, abs=0.1)


@pytest.mark.skipif(not shutil.which("ngspice"), reason="needs ngspice")
def test_the_calibration_example_reaches_the_noise_in_its_data(tmp_path):
    study = shutil.copytree(Path(__file__).parents[2] / "examples/calibration", tmp_path / "line")
    best = run(study, "--budget", 25)["best"][0]
    assert best["outputs"]["misfit"] < 0.021
    assert best["variables"]["board"] + best["variables"]["probe"] == pytest.approx(47, rel=0.05)


def test_data_in_other_units_or_beyond_every_stored_curve_stop_the_study(tmp_path):
    script = "print('mode 1 mode 2 mode 3'); open('wave.csv', 'w').write('time [s],v\\n0,0\\n3,6\\n')"
    study = write(tmp_path, f'budget = 2\n{CURVES}y = "rms(ramp - lab) + x"', **{"solve.py": script})
    for data, cause in (
        ("time [ms],v\n1,3\n2,2", "ramp is in s where lab is in ms"),
        ("time,v\n1,3\n2,2", ""),
        ("time,v\n1,3\n4,2", "stops at 3"),
    ):
        (tmp_path / "lab.csv").write_text(data)
        result = CliRunner().invoke(app, ["run", str(study), "-q"])
        assert cause in result.stderr and result.exit_code == 2 * bool(cause)
    with pytest.warns(UserWarning, match="as it last ran"):
        assert sbo.read_results(study).status.tolist() == ["done", "done"]
