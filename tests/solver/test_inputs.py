import math
import random

import numpy as np
import pytest

from sbo.core.space import Space, Variable
from sbo.evaluation.solver.printing import as_text
from sbo.evaluation.solver.rounding import as_printed
from sbo.evaluation.solver.templates import Template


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
        space = as_printed(Space(tuple(variables)), [])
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


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{{ "%10s" | format(E) }}', "  1.35e+11"),
        ('{{ "%-10s|" % E }}', "1.35e+11  |"),
        ('{{ "%10s" | format(2 * E) }}', "   2.7e+11"),
        ('{{ "{:10}".format(E) }}', "  1.35e+11"),
        ('{{ "E=" ~ E }}', "E=1.35e+11"),
        ("{{ (E / 7) | field(10) }}", "1.9286e+10"),
        ('{{ "%.1e" | format(E) }}', "1.4e+11"),
    ],
)
def test_a_number_is_padded_as_it_prints(text, expected):
    assert Template("deck", text, 4).render({"E": 1.35e11}) == expected


@pytest.mark.parametrize(
    "text",
    [
        "{{ x | field(8) }}",
        '{{ design["x"] | field(5) }}',
        '{{ "%.2f" | format(x) }}',
        '{{ "%10.3e" % x }}',
        '{{ "{:.3g}".format(x) }}',
        "{{ x | round(1) }}",
        '{{ "%.0f" | format(x) }} {{ "%.3f" | format(x) }}',
        '{{ "%.0f" | format(x) }} {{ x }}',
    ],
)
def test_the_stored_design_is_what_a_rounding_template_prints(solver, tmp_path, text):
    (tmp_path / "deck").write_text(text)
    variables = {"x": {"min": 0.123, "max": 345.678}}
    problem = solver(variables=variables, templates={"in": "deck"}, command=["solve"])
    values = problem.description.space.from_unit(np.linspace(0, 1, 300)[:, None] ** 3).ravel().tolist()
    assert len(set(values)) > 100 and min(values) >= 0.123 and max(values) <= 345.678
    assert [
        float(problem.inputs.templates["in"].render({"x": x, "design": {"x": x}}).split()[-1]) for x in values
    ] == values


def test_a_template_includes_files(solver, tmp_path):
    (tmp_path / "deck").write_text('{% for i in [1, 2] %}\n{% include "card" %}\n{% endfor %}\n')
    (tmp_path / "card").write_text("{{ i }} {{ x }}\n")
    folder, _ = written(solver(templates={"in": "deck"}), tmp_path)
    assert (folder / "in").read_text() == "1 0.5\n2 0.5\n"
    (tmp_path / "card").write_text("{{ y }}")
    with pytest.raises(ValueError, match="'y' is not a variable"):
        solver(templates={"in": "deck"})
