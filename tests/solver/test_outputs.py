import random

import pytest

from sbo.core.solver_schema import OutputTable
from sbo.evaluation.solver.outputs import read_outputs


def read(folder, text, file="out.txt", **how):
    (folder / file).write_bytes(text if isinstance(text, bytes) else text.encode())
    readings = read_outputs({"y": OutputTable(file=file, **how)}, folder)
    if readings.faults:
        raise ValueError(readings.faults["y"])
    return readings["y"]


@pytest.mark.parametrize(
    ("text", "how", "value"),
    [
        ("1.0D+03\n", {}, 1000),
        ("  -.5d-1 ", {}, -0.05),
        ("1.25-100", {}, 1.25e-100),
        ("\ufeff7\r\n", {}, 7),
        ("drag = 1\ndrag = 2.5 N\n", {"pattern": "drag"}, 2.5),
        ("drag = 1\ndrag = 2.5 N\n", {"pattern": "drag", "take": "first"}, 1),
        ("drag: -3.5N, lift: 2", {"pattern": "drag"}, -3.5),
        ("drag: -3.5kN, lift: 2", {"pattern": r"drag: (\S+)kN"}, -3.5),
        ("CD = 0.5 CDp = 0.25 CD2 = 3 dCD = 4", {"pattern": "CD"}, 0.5),
        ("drag=0.25,0.5", {"pattern": "drag"}, 0.25),
        ("The drag is 3.5.", {"pattern": "drag is"}, 3.5),
        ("gap 1.5eV", {"pattern": "gap"}, 1.5),
        ("S-1.234E+02-5.678E+02", {"pattern": "S"}, -123.4),
        ("S 1.5-120.5", {"pattern": "S"}, 1.5),
        ("drag 1.0D+03", {"pattern": r"drag ([-+\d.eE]+)"}, 1000),
        ("drag 1.5e-3", {"pattern": r"drag ([\d.]+)"}, 0.0015),
        ("drag 1.5-100", {"pattern": r"drag ([\d.]+)"}, 1.5e-100),
        ("modes 10-20", {"pattern": r"\d+-(\d+)"}, 20),
        ("f(x) [N] 2", {"pattern": r"f\(x[)] \[N] (?P<f>[\d.]+)"}, 2),
        ("drag 12.75", {"pattern": r"drag (\d+)"}, 12.75),
        ("  1.50100.25", {"pattern": r"^(.{6})"}, 1.5),
        ("s 1\r\ns -4\r\ns 3\r\n", {"pattern": r"^s (\S+)$", "take": "absmax"}, 4),
        (b"T in \xb0C: 80", {"pattern": "C"}, 80),
        ('{"y": 3}', {"file": "o.json"}, 3),
        ('{"a": {"b": [1, {"c": "1D1"}]}}', {"key": "a.b.1.c"}, 10),
        ('{"a.b": 4, "a": {"b": 5}}', {"key": "a.b"}, 4),
        ('{"a": [1, 2, 6]}', {"key": "a", "take": "mean"}, 3),
        ("t,y\n0,5\n1,6.5\n", {"file": "o.csv"}, 6.5),
        ("# Force coefficients\n# Time Cd Cl\n1 0.5 2\n2 0.25 3\n", {"column": "Cd"}, 0.25),
        ("1 1.0D+03\n2 2.0D+03\n", {"column": 2, "take": "sum"}, 3000),
        ("t;drag [N]\n0;1,5\n1;2,25\n", {"column": "drag", "take": "min"}, 1.5),
        ("Results of run 7\n\nt y\n0 5\n1 6\n\nNormal end\n", {"column": "y"}, 6),
    ],
)
def test_numbers_are_read(tmp_path, text, how, value):
    assert read(tmp_path, text, **how) == value


@pytest.mark.parametrize(
    ("text", "how", "reason"),
    [
        ("diverged\n", {}, "'diverged' is not a number"),
        ("", {}, "empty"),
        ("1 2", {}, "not one number"),
        ("1e999", {}, "not a finite number"),
        ("drag = 1\ndrag = nan\n", {"pattern": "drag"}, "'nan' is not a number"),
        ("drag = 1\ndrag = nan\n", {"pattern": r"drag = (\S+)", "take": "min"}, "'nan' is not a number"),
        ("drag = 1\ndrag = NaN\n", {"pattern": r"drag = ([\d.]+)"}, "'NaN' is not a number"),
        ("drag = 1\ndrag = -inf\n", {"pattern": r"drag =\s+([-+\d.eE]+)"}, "'-inf' is not a number"),
        ("drag = 1.#INF", {"pattern": "drag"}, "not a number"),
        ("drag = 1.#INF", {"pattern": r"drag = ([\d.]+)"}, "not a number"),
        ("drag = ******", {"pattern": "drag"}, "not a number"),
        ("drag = 1,5", {"pattern": "drag"}, "not a number"),
        ("drag = 1,234.5", {"pattern": r"drag = ([\d.]+)"}, "not a number"),
        ("drag = 1.5E", {"pattern": "drag"}, "not a number"),
        ("drag =\n12 steps", {"pattern": "drag"}, "not a number"),
        ("drag -1.5", {"pattern": r"drag.*?([\d.]+)"}, "takes only '1.5' of '-1.5'"),
        ("drag 12.75", {"pattern": r"drag.*([\d.]+)"}, "takes only '5' of '12.75'"),
        ("R = 4.7k", {"pattern": "R"}, "may be scaled"),
        ("R = 4.7k ohm", {"pattern": r"R = (\S+) ohm"}, "may be scaled"),
        ("lift = 1", {"pattern": "drag"}, "nothing matches"),
        ('{"y": NaN}', {"key": "y"}, "not a finite number"),
        ('{"y": null}', {"key": "y"}, "not a finite number"),
        ('{"y": 1', {"key": "y"}, "not JSON"),
        ('{"Y": 1}', {"key": "y"}, "no key 'y'; found Y"),
        ("t,y\n0,5\n1,nan\n", {"column": "y"}, "not a"),
        ("t,y\n0,5\n1,\n", {"column": "y"}, "not a"),
        ("t x y\n0 1 5\n1 22 6\n2 333\n", {"column": "y"}, "out.txt"),
        ("t y\n0 5\n1 6\n2 diverged\n", {"column": "y"}, "out.txt"),
        ("t,y\n0,5\n", {"column": "z"}, "no column 'z'"),
        ("t,y\n0,5\n", {"column": 0}, "count from 1"),
    ],
)
def test_doubtful_results_are_failures(tmp_path, text, how, reason):
    with pytest.raises(ValueError, match=reason):
        read(tmp_path, text, **how)


def test_every_printed_form_reads_back(tmp_path):
    generator = random.Random(1)
    for _ in range(100):
        number = generator.uniform(-1, 1) * 10 ** generator.randint(-200, 200)
        text = f"{number:.16E}".replace("E", generator.choice("eEdD"))
        assert read(tmp_path, f"y = {text} m", pattern=generator.choice(["y", r"= (\S+)", r"= ([-\d.]+)"])) == number


def test_an_output_that_is_only_recorded_may_be_missing(tmp_path):
    (tmp_path / "stdout.txt").write_text("y 1")
    outputs = {name: OutputTable(pattern=name) for name in "yz"}
    assert read_outputs(outputs, tmp_path) == {"y": 1}


def test_utf_16_is_read_given_a_mark_or_an_encoding(tmp_path):
    def gain(codec, **how):
        (tmp_path / "run.log").write_bytes("gain = 12.5\r\n".encode(codec))
        return read_outputs({"y": OutputTable(file="run.log", pattern="gain", **how)}, tmp_path)

    assert gain("utf-16") == gain("utf-16-le", encoding="utf-16-le") == {"y": 12.5}
    assert 'add encoding = "utf-16-le"' in gain("utf-16-le").faults["y"]
