import math
import random

import numpy as np
import pytest

from sbo.core.space import Space, Variable
from sbo.evaluation.solver.templates import Template, as_text, shortened


def written(problem, tmp_path, design=None):
    folder = tmp_path / "attempt"
    folder.mkdir()
    return folder, problem.inputs.write(design or {"x": 0.5}, folder)


def test_every_design_fits_20_characters_and_is_written_exactly():
    generator = random.Random(0)
    for _ in range(200):
        lower, upper = sorted(generator.uniform(-1, 1) * 10 ** generator.randint(-120, 120) for _ in range(2))
        variables = [
            Variable("real", "real", lower, upper),
            Variable("log", "real", abs(lower) / 3, abs(lower), log=True),
            Variable("fixed", "real", upper, upper),
            Variable("choice", "choice", options=(lower, upper)),
        ]
        space = Space(tuple(map(shortened, variables)))
        for design in space.decode(space.from_unit(np.tile([[0], [generator.random()], [1]], 3))):
            assert lower <= design["real"] <= upper
            for value in design.values():
                assert len(as_text(value)) <= 20 and "." in as_text(value)
                assert float(as_text(value)) == value


def test_digits_set_the_length_of_a_number(solver, tmp_path):
    problem = solver(variables={"x": {"min": 0, "max": math.pi, "digits": 3}})
    space = problem.description.space
    assert space.from_unit(np.array([[1.0], [1 / 3]])).ravel().tolist() == [3.14, 1.05]
    problem = solver(variables={"x": {"min": 0, "max": 1, "digits": 17}})
    assert written(problem, tmp_path, {"x": 1 / 3})[1]["commands"][0][-1] == repr(1 / 3)


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("{{ x / 3e4 }} {{ 2.1e11 }} {{ 2.0 }}", "1.66666666667e-05 2.1e+11 2.0"),
        ("{{ n }} {{ flag }} {{ sqrt(n + 1) }}\n", "3 1 2.0\n"),
        ("a\n  {% for i in range(n) %}\n{{ i }}\n  {% endfor %}\n{# note #}\nb\n", "a\n0\n1\n2\nb\n"),
        ("a {% if flag %}on{% endif %}\nb\n", "a on\nb\n"),
        ("{{ text }} $x ${y} {z}", "{{ 7 * 7 }} <&> $x ${y} {z}"),
    ],
)
def test_templates(source, text):
    assert Template("t", source).render({"x": 0.5, "n": 3, "flag": True, "text": "{{ 7 * 7 }} <&>"}) == text


def test_a_template_from_windows_or_in_latin_1_gives_a_clean_input(solver, tmp_path):
    (tmp_path / "deck").write_bytes(b"\xef\xbb\xbf** \xb0C\r\n{{ design['wall size'] }}\r\n")
    problem = solver(variables={"wall size": {"min": 0, "max": 1}}, command=["true"], templates={"in/job": "deck"})
    folder, _ = written(problem, tmp_path, {"wall size": 0.25})
    assert (folder / "in/job").read_bytes().splitlines() == [b"** \xb0C", b"0.25"]


def test_old_results_in_a_copied_case_are_removed(solver, tmp_path):
    (tmp_path / "case").mkdir()
    for name in ("mesh", "out.txt"):
        (tmp_path / "case" / name).write_text("1")
    folder, _ = written(solver(files=["case"], outputs={"y": {"file": "case/out.txt"}}), tmp_path)
    assert [path.name for path in (folder / "case").iterdir()] == ["mesh"]
    assert (tmp_path / "case/out.txt").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"command": "ccx job"}, r'no shell reads it; write \["ccx", "job"\]'),
        ({"command": ["xfoil", "<", "in"]}, "stdin"),
        ({"command": ["ccx", "{{ X }}"]}, "'X' is not a variable; did you mean 'x'"),
        ({"command": ["ccx", "{{ x"]}, "solver.command: line 1"),
        ({"templates": {"job.inp": "missing"}}, "solver.templates: there is no file"),
        ({"templates": {"../job.inp": "solver.py"}}, "inside the attempt's folder"),
        ({"files": ["."]}, "holds the attempts themselves"),
        ({"stdin": "in.txt"}, "solver.stdin"),
        ({"outputs": {"y": {"file": "../last/out.txt"}}}, "solver.outputs.y.file"),
        ({"outputs": {"y": {"file": "design.json"}}}, "is an input"),
        ({"outputs": {"yy": {}}}, "where to read 'y'; did you mean 'yy'"),
        ({"outputs": {"y": {"pattern": "(a)(b)"}}}, "several"),
        ({"outputs": {"y": {"pattern": "y (N"}}}, "not a regular expression"),
        ({"timeout": "soon"}, "solver.timeout: 'soon' is not a time"),
        ({"variables": {"x": {"min": 1.01, "max": 1.02, "digits": 2}}}, "raise digits"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(solver, tmp_path, settings, message):
    with pytest.raises(ValueError, match=message):
        solver(**settings)
    assert not (tmp_path / "runs").exists()


def test_a_variable_that_the_solver_never_sees_is_pointed_out(solver):
    with pytest.warns(UserWarning, match="no template or command uses z"):
        solver(variables={name: {"min": 0, "max": 1} for name in "xz"})


def test_the_fingerprint_follows_what_decides_the_results(solver, tmp_path):
    def fingerprint(script="pass", deck="{{ x }}", mesh="1", **settings):
        (tmp_path / "deck").write_text(deck)
        (tmp_path / "mesh").write_text(mesh)
        return solver(script, templates={"in": "deck"}, files=["mesh"], **settings).description.fingerprint

    original = fingerprint()
    assert original == fingerprint(timeout=5, retries=2, variables={"x": {"min": -1, "max": 3}})
    changes = [
        {"script": "print(1)"},
        {"deck": "{{ 2 * x }}"},
        {"mesh": "2"},
        {"command": ["other", "{{ x }}"]},
        {"environment": {"MODEL": "fine"}},
        {"outputs": {"y": {"take": "max"}}},
    ]
    assert [change for change in changes if fingerprint(**change) == original] == []


def test_a_log_that_the_solver_writes_beside_the_study_is_no_change(solver, tmp_path):
    command = ["solve", "{{ x }}", "--log", "{{ study }}/calls.log"]
    before = solver(command=command).description.fingerprint
    (tmp_path / "calls.log").write_text("1")
    assert solver(command=command).description.fingerprint == before
