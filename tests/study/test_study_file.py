import re
from pathlib import Path

import numpy as np
import pytest

from sbo.core.runs import Runs
from sbo.study.setup import load_setup

STUDY = """
budget = 40

[variables]
width = { min = 10, max = 80, unit = "mm" }
rate = { min = 1e-4, max = 1, log = true }
ribs = { type = "integer", min = 1, max = 6 }
material = { options = ["steel", "aluminium"] }
gauge = { options = [0.5, 2, 4] }
braced = { type = "binary" }
"tip load" = { value = 1000.0 }

[objectives]
mass = { goal = "minimize", unit = "kg" }
life = "maximise"

[constraints]
stress = { max = 250, unit = "MPa" }
life = ">= 40"
offset = { equals = 2, tolerance = 0.01 }
"""
DESIGN = {"width": 20, "rate": 0.1, "ribs": 3, "material": "steel", "gauge": 2, "braced": True, "tip load": 1000}


def load(folder, text, encoding="utf-8"):
    (folder / "study.toml").write_bytes(text.encode(encoding))
    return load_setup(folder)


def test_every_kind_of_variable_and_goal(tmp_path):
    study = load(tmp_path, STUDY)
    kinds = [variable.kind for variable in study.space.variables]
    assert kinds == ["real", "real", "integer", "choice", "choice", "binary", "real"]
    assert study.space.free.tolist() == [0, 1, 2, 3, 4, 5] and study.space.variables[1].log
    assert study.description.output_names == ["mass", "life", "stress", "offset"]
    assert study.description.all_units == {"width": "mm", "mass": "kg", "stress": "MPa"}
    rows = np.array([[3, 50, 250, 2.009], [3, 39, 250, 2], [3, 50, 251, 2], [3, 50, 250, 2.011]])
    runs = Runs.from_outputs(study.description, np.zeros((4, 7)), rows)
    assert runs.F[0].tolist() == [3, -50] and runs.feasible.tolist() == [True, False, False, False]


def test_a_file_saved_on_windows_is_the_same_study(tmp_path):
    assert load(tmp_path, STUDY.replace("\n", "\r\n"), "utf-8-sig").description == load(tmp_path, STUDY).description
    with pytest.raises(ValueError, match="save it as UTF-8"):
        load(tmp_path, STUDY, "utf-16")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("budget", "budgit", "budgit: unknown key; did you mean 'budget'"),
        ("= 40\n", '= "40"\n', "budget: must be a whole number without quotes"),
        ("= 40\n", "= 0\n", "budget: must be greater than or equal to 1"),
        ("[objectives]", "workers = 4\n[objectives]", "variables.workers: belongs at the top of the file"),
        ("[objectives]", "[objective]", "did you mean 'objectives'"),
        ("min = 10,", "lower = 10,", "variables.width.lower: unknown key; did you mean 'min'"),
        ("min = 10,", "", "variables.width: needs min"),
        ("min = 10,", "min = 90,", "variables.width: .*reversed bounds"),
        ("max = 80", "max = inf", "variables.width.max: must be a finite number"),
        ("min = 1e-4", "min = 0", "variables.rate: .*must be positive"),
        ("min = 1e-4", "min = .1", "line 6.*a digit on both sides"),
        ("min = 1e-4", "min = 0,1", "line 6.*decimals with a point"),
        ("true", "True", "lower case"),
        ('"mm"', "“mm”", "word processor"),
        ('"mm"', "mm", "put text in quotes"),
        ('"mm"', '"C:\\Users"', "single quotes"),
        ('"tip load"', "tip load", "name with spaces"),
        ('"integer"', '"int"', "variables.ribs.type: .*did you mean 'integer'"),
        ('{ type = "binary" }', "[0, 1]", "variables.braced: must be a table"),
        ('"aluminium"]', '"steel"]', "variables.material: lists an option twice"),
        ('"aluminium"]', '"a"], log = true', "takes no log"),
        ('"maximise"', '"maximze"', "objectives.life.*did you mean 'maximize'"),
        ('goal = "minimize", ', "", "objectives.mass.goal: is missing"),
        ('">= 40"', "40", "constraints.life: 40 is not a limit"),
        ("max = 250", "max = 250, min = 300", "constraints.stress: has min above max"),
        ("budget = 40", '[cluster]\nqueue = "slrum"', "cluster.queue: .*did you mean 'slurm'"),
        ("budget = 40", '[solver]\ncommand = ["a"]', "solver.outputs: is missing"),
        ("budget = 40", '[python]\nproblem = "g7"', "a pymoo problem brings its own"),
    ],
)
def test_a_mistake_is_reported_with_its_key_and_fix(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=f"study.toml: .*{message}"):
        load(tmp_path, STUDY.replace(old, new, 1))


def test_all_mistakes_are_reported_at_once(tmp_path):
    with pytest.raises(ValueError) as error:
        load(tmp_path, STUDY.replace("unit", "units"))
    assert len(str(error.value).splitlines()) == 3


def holds(folder, expression):
    study = load(folder, f"{STUDY}[cheap_constraints]\nrule = '''{expression} '''")
    return study.task.cheap.hold(study.space.encode([DESIGN]))[0]


@pytest.mark.parametrize(
    ("expression", "truth"),
    [
        ("8 * ribs <= width", False),
        ("2 * ribs^2 ≤ width", True),
        ("-ribs**2 = -9", True),
        ("ribs < 3", False),
        ("ribs >= 3", True),
        ("1 <= width / ribs <= 6", False),
        ("1 <= width / ribs <= 7", True),
        ("rate + 0.2 == 0.3", True),
        ("gauge * braced = 2", True),
        ('width * (material == "steel") + 50 * (material != "steel") = 20', True),
        ("`tip load` / max(width, 50, 3) = 20", True),
        ("sqrt(10 - width) <= 1", False),
        ("sin(pi / 2) > ribs % 2 - 0.5", True),
    ],
)
def test_cheap_constraints_are_arithmetic(tmp_path, expression, truth):
    assert holds(tmp_path, expression) == truth


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("widht <= 3", "did you mean 'width'"),
        ("mass <= 3", r"belongs under \[constraints\]"),
        ("width - 3", "not one comparison"),
        ("2 width <= 3", "not arithmetic"),
        ("width != 3", "compare with"),
        ("material <= 1", "is text"),
        ('(material == "wood") <= 1', "not an option"),
        ("open('made', 'w') <= 1", "cannot compute"),
        ("width.real <= 1", "cannot compute"),
        ("+".join(["width"] * 1000) + " <= 1", "group them"),
    ],
    ids=lambda text: text[:20],
)
def test_nothing_but_arithmetic_is_computed(tmp_path, expression, message):
    with pytest.raises(ValueError, match=f"cheap_constraints.rule: .*{message}"):
        holds(tmp_path, expression)


def test_the_reference_shows_valid_tables(tmp_path):
    page = (Path(__file__).parents[2] / "docs/reference/study-file.md").read_text(encoding="utf-8")
    variables, goals, cheap, outputs, python, cluster = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    assert len(load(tmp_path, variables + goals + cheap + python + cluster).task.cheap.lower) == 4
    assert "drag" in load(tmp_path, f'{variables}[solver]\ncommand = ["a"]\n{outputs}').description.output_names
