"""A store is refused once anything that decides its results has changed, and only then."""

import importlib
import os
import sys
import tempfile
import textwrap
import time
import uuid
from contextlib import nullcontext
from dataclasses import replace
from enum import Enum

import numpy as np
import pandas as pd
import pytest
from pymoo.constraints.as_penalty import ConstraintsAsPenalty
from pymoo.core.problem import ElementwiseProblem
from pymoo.optimize import minimize
from pymoo.problems import get_problem
from pymoo.problems.functional import FunctionalProblem
from scipy.interpolate import CubicSpline

from sbo import SBO, SolverProblem, read_store
from sbo.evaluation.fingerprint import code
from sbo.evaluation.fingerprint.bytecode import read_code
from sbo.evaluation.ledger import Ledger
from sbo.evaluation.store import StoreError

PYTHON = {
    "part.py": '''
        """A part."""
        from pathlib import Path
        from pymoo.core.problem import ElementwiseProblem
        import alloys
        from sections import Section

        LOAD, TITLE, SEEN = 200.0, "rev A", []

        def plot():
            return TITLE

        class Part(ElementwiseProblem):
            safety = 1.5

            def __init__(self):
                super().__init__(n_var=2, xl=1, xu=9)
                self.E, self.options, self.calls = 70, {"mesh": "fine", "runs": 0}, 0

            def _evaluate(self, x, out, *args, **kwargs):
                """Bending."""
                import late
                self.calls += 1
                self.options["runs"] += 1
                SEEN.append(x)
                with open("calls.txt", "a") as log:
                    print(x, file=log)
                offset = float(Path(__file__).parent.joinpath("data", "offset" + ".dat").read_text())
                stress = 6 * LOAD * self.safety / Section(self.E).modulus(x)  # Navier
                out["F"] = stress / alloys.STRENGTH["steel"] + offset + late.K
    ''',
    "alloys.py": 'STRENGTH = {"steel": 355}\nUNUSED = 1',
    "sections.py": """
        class Section:
            def __init__(self, E):
                self.E = E * 1.0
            def modulus(self, x, power=2):
                return self.E * x[0] * x[1] ** power
    """,
    "late.py": "K = 3  # three",
    "data/offset.dat": "0.5",
    "notes.txt": "to do",
}
SOLVER = {
    "run.sh": """
        # Runs it.
        here=$(dirname "$0")
        echo ran >> "$here/count.txt"
        "$1" -S "$here/tools/post.py"  # the results
    """,
    "tools/post.py": """
        import pathlib, laws  # neighbours
        print(laws.K * float((pathlib.Path(__file__).parents[1] / "load.csv").read_text()))
    """,
    "tools/laws.py": '"""Laws."""\nK = 2',
    "load.csv": "5",
    "deck.tpl": """
        ** Bracket
        {# ask Production #}
        {{ x }}
        {% include "steel.inc" %}
        *INCLUDE, INPUT={{ study }}/mesh.msh
    """,
    "steel.inc": "210e9",
    "mesh.msh": "1, 0.0",
    "case/fields": "0",
    "notes.txt": "to do",
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda problem, budget: minimize(problem, SBO(store="s.db", initial=9), ("n_evals", budget), seed=1)


@pytest.fixture
def edited(tmp_path, monkeypatch, run):
    """Writes the files and runs their problem; then edits one, and resumes as a new process would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in PYTHON:
            sys.modules.pop(name.removesuffix(".py"), None)

    def problem(files):
        forget()
        if files is PYTHON:
            return importlib.import_module("part").Part()
        return SolverProblem(
            variables={"x": {"min": 0, "max": 1}},
            objectives={"y": "minimize"},
            command=["sh", "run.sh", "{{ python }}"],
            templates={"job.inp": "deck.tpl"},
            files=["case"],
            outputs={"y": {}},
        )

    def resume(files, name, old, new):
        if files is SOLVER and os.name != "posix":
            pytest.skip("the solver is a shell script")
        for path, text in files.items():
            (tmp_path / path).parent.mkdir(exist_ok=True)
            (tmp_path / path).write_text(textwrap.dedent(text) + "\n")
        importlib.invalidate_caches()
        assert run(problem(files), 2).success
        text = (tmp_path / name).read_text()
        assert old in text
        (tmp_path / name).write_text(text.replace(old, new))
        return run(problem(files), 3)

    yield resume
    forget()


@pytest.mark.parametrize(
    ("files", "name", "old", "new", "cause"),
    [
        (PYTHON, "part.py", "6 *", "18 *", "code of _evaluate"),
        (PYTHON, "part.py", "200.0", "600.0", "global LOAD changed from 200 to 600"),
        (PYTHON, "part.py", "1.5", "2", "safety changed from 1.5 to 2"),
        (PYTHON, "part.py", "70", "210", "E changed from 70 to 210"),
        (PYTHON, "part.py", "fine", "coarse", r"options\['mesh'\] has changed"),
        (PYTHON, "alloys.py", "355", "235", r"alloys.STRENGTH\['steel'\] changed from 355 to 235"),
        (PYTHON, "sections.py", "1.0", "0.9", "Section.__init__"),
        (PYTHON, "sections.py", "power=2", "power=3", "default argument of global Section.modulus"),
        (PYTHON, "late.py", "3", "4", "script late.py"),
        (PYTHON, "data/offset.dat", "0.5", "0.6", "file data/offset.dat"),
        (SOLVER, "run.sh", "-S", "-S -B", "script run.sh"),
        (SOLVER, "tools/post.py", "K *", "K /", "script tools/post.py"),
        (SOLVER, "tools/laws.py", "2", "3", "script tools/laws.py"),
        (SOLVER, "load.csv", "5", "6", "file load.csv"),
        (SOLVER, "deck.tpl", "{{ x }}", "{{ 2 * x }}", "template for job.inp"),
        (SOLVER, "steel.inc", "210", "70", "template steel.inc"),
        (SOLVER, "mesh.msh", "0.0", "0.1", "file mesh.msh"),
        (SOLVER, "case/fields", "0", "1", "input case/fields"),
    ],
)
def test_an_edit_that_changes_results_is_refused_by_name(edited, files, name, old, new, cause):
    with pytest.raises(StoreError, match=cause):
        edited(files, name, old, new)
    assert read_store("s.db").spent == 2


@pytest.mark.parametrize(
    ("files", "name", "old", "new"),
    [
        (PYTHON, "part.py", "  # Navier", "\n\n        # Euler"),
        (PYTHON, "part.py", "Bending.", "Beam theory."),
        (PYTHON, "part.py", "stress", "sigma"),
        (PYTHON, "part.py", "xu=9", "xu=12"),
        (PYTHON, "part.py", "rev A", "rev B"),
        (PYTHON, "alloys.py", "UNUSED = 1", "UNUSED = 2"),
        (PYTHON, "late.py", "three", "3"),
        (PYTHON, "notes.txt", "to do", "done"),
        (SOLVER, "run.sh", "Runs it.", "See notes.txt."),
        (SOLVER, "run.sh", "the results", "outputs"),
        (SOLVER, "tools/laws.py", "Laws.", "Rules."),
        (SOLVER, "deck.tpl", "Bracket", "Bracket, rev B"),
        (SOLVER, "deck.tpl", "Production", "Sales"),
        (SOLVER, "notes.txt", "to do", "done"),
    ],
)
def test_comments_limits_and_unrelated_files_may_be_edited(edited, files, name, old, new):
    assert edited(files, name, old, new).study.spent == 3


class Holder(ElementwiseProblem):
    def __init__(self, held):
        super().__init__(n_var=2, xl=0, xu=1)
        self.held, self.count, self.random = held, 0, np.random.default_rng()

    def _evaluate(self, x, out, *args, **kwargs):
        self.count += 1
        out["F"] = x[0] + (self.held is None) + 0 * self.random.random()


def scaled(factor):
    return lambda x: factor * x[0]


@pytest.mark.parametrize(
    "make",
    [
        lambda k: Holder(["steel", "alu"][k]),
        lambda k: Holder([1, [2, k]]),
        lambda k: Holder({"a": {"b": {k}}}),
        lambda k: Holder(np.eye(3) + k),
        lambda k: Holder(pd.DataFrame({"a": [1, k]})),
        lambda k: Holder(CubicSpline([0, 1, 2], [0, k, 3])),
        lambda k: Holder([None, 5][k]),
        lambda k: Holder(Enum("Alloy", {"STEEL": 210 + k}).STEEL),
        lambda k: Holder(np.vectorize(scaled(1 + k))),
        lambda k: Holder(dict(os.environ, THREADS=str(k))),
        lambda k: FunctionalProblem(2, scaled(1 + k), xl=0, xu=1),
        lambda k: get_problem(["sphere", "rastrigin"][k], n_var=2),
        lambda k: get_problem("ackley", n_var=2, a=20 + k),
        lambda k: ConstraintsAsPenalty(get_problem(["g6", "g8"][k])),
        lambda k: ConstraintsAsPenalty(get_problem("g6"), penalty=1 + k),
    ],
)
def test_a_problems_state_is_part_of_it(run, make):
    used = make(0)
    assert [run(problem, budget).study.spent for problem, budget in ((used, 1), (used, 2), (make(0), 3))] == [1, 2, 3]
    with pytest.raises(StoreError, match="changed"):
        run(make(1), 4)


@pytest.mark.parametrize("make", [time.time, lambda: f"run-{uuid.uuid4()}", lambda: tempfile.mkdtemp(dir=".")])
def test_stamps_and_scratch_folders_are_not(run, make):
    assert [run(Holder(make()), budget).study.spent for budget in (1, 2)] == [1, 2]


class Installed(ElementwiseProblem):
    """Its solver changes where no file shows it."""

    fingerprint = "beam"

    def __init__(self, load):
        super().__init__(n_var=2, n_ieq_constr=1, xl=[10, 20], xu=[50, 100])
        self.load = load

    def _evaluate(self, x, out, *args, **kwargs):
        out["F"], out["G"] = x[0] * x[1], self.load * np.hypot(3e4 / (x[0] * x[1] ** 2), 0.2) - 1


@pytest.mark.parametrize("budget", [18, 19, 20, 30])
def test_no_old_run_is_reported_once_new_ones_contradict_it(run, budget):
    run(Installed(1), 16)
    result = run(Installed(3), budget)
    assert result.G[0] == Installed(3).evaluate(result.X)[1][0]
    assert "contradict" in result.message or "16 earlier runs were set aside" in result.message
    if budget == 30:
        study = read_store("s.db")
        assert result.success and study.to_frame().status.tolist()[:16] == ["stale"] * 16
        assert [study.evaluations[row].version for row in (0, -1)] == [1, 2]
        assert np.array_equal(run(Installed(3), 30).X, result.X)


@pytest.mark.parametrize(("old", "new", "refused"), [("6 *", "18 *", True), ("Navier", "Euler", False)])
def test_code_is_still_watched_under_another_version_of_python(edited, monkeypatch, old, new, refused):
    close = Ledger.close

    def close_and_upgrade(*arguments):
        close(*arguments)
        monkeypatch.setattr(code, "DIALECT", "Python 4.0")
        monkeypatch.setattr(code, "read_code", lambda compiled: replace(read_code(compiled), digest="#other"))

    monkeypatch.setattr(Ledger, "close", close_and_upgrade)
    with pytest.raises(StoreError, match="code of _evaluate") if refused else nullcontext():
        assert edited(PYTHON, "part.py", old, new).success
