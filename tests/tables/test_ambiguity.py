"""What is not data is never taken for it: titles, summaries, unfinished runs, counters and other results."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from sbo.core.description import Description, Output
from sbo.core.space import Space, Variable
from sbo.tables.reader import load_table, load_tables
from sbo.tables.runs import read_runs
from sbo.tables.training import training_runs

LINE = Description(Space((Variable("x", "real", 0, 9),)), (Output("y"),))


@pytest.fixture
def file(tmp_path):
    def write(content, name="t.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("top", "names", "line"),
    [
        ("Bracket, rev B, March\nL,t,F", ["L", "t", "F"], 2),
        ("Pump, rev B, March\nrpm,hp,bar", ["rpm", "hp", "bar"], 2),
        ("Motor, rev B, March\nV,A,W", ["V", "A", "W"], 2),
        ("Bracket,rev B,March\nspan,load,sag", ["span", "load", "sag"], 2),
        ("Wing sweep study\n# alpha cl cd", ["alpha", "cl", "cd"], 2),
        ("Wing sweep study\n\n# alpha cl cd", ["alpha", "cl", "cd"], 3),
        ("span load sag\n# three good runs", ["span", "load", "sag"], 1),
        ("span,load,sag\nfree length,tip force,tip drop", ["span", "load", "sag"], 1),
    ],
)
def test_rivals_for_the_names_are_shown_or_settled(file, top, names, line):
    path = file(top + "\n1,2,3\n4,5,6\n".replace(",", "," if "," in top else " "))
    with pytest.raises(ValueError, match="--header") as refusal:
        load_table(path)
    assert all(text in str(refusal.value) for text in top.split("\n"))
    for options in ({"wanted": names[2:]}, {"header": line}):
        table = load_table(path, **options)
        assert list(table.frame) == names and table.frame.to_numpy().tolist() == [[1, 2, 3], [4, 5, 6]]
        assert not table.lost and not table.units
    assert load_table(path, wanted=[2]).frame.iloc[:, 1].tolist() == [2, 5]


def test_the_header_line_overrules_every_guess(file):
    assert load_table(file("10,20\n1,2\n3,4\n"), header=1).frame.to_dict("list") == {"10": [1, 3], "20": [2, 4]}
    assert list(load_table(file("Wing study\n1 2\n3 4\n"), header=0).frame) == ["column_1", "column_2"]
    two = file("a,b\n1,2\n\nc,d\n3,4\n5,6\n")
    assert load_table(two, header=1).frame.to_dict("list") == {"a": [1], "b": [2]}
    assert load_table(two, header=4).frame.to_dict("list") == {"c": [3, 5], "d": [4, 6]}
    with pytest.raises(ValueError, match="no line 40"):
        load_table(two, header=40)


def test_an_encoding_can_be_named(file):
    assert list(load_table(file("幅,応力\n1,2\n".encode("cp932")), encoding="cp932").frame) == ["幅", "応力"]


def field_report(stresses, columns):
    def line(label, cell):
        return f"{label:>16}" + f"{cell:>16}" * columns

    names = f"{'Node Label':>16}" + "".join(f"{name:>16}" for name in ["S.Mises", "S.S11", "S.S22"][:columns])
    top = ["*" * 60, "Field Output Report, written Mon Mar 04 10:12:31 2024", "", "Source 1", "-" * 9, ""]
    top += ["   ODB: lug.odb", "   Step: Step-1", "   Frame: Increment      1: Step Time =    1.000", ""]
    top += ["Loc 1 : Nodal values from source 1", "", "   Averaging threshold: 75%", ""]
    top += [names, line("", "@Loc 1"), "-" * 64]
    rows = [line(node, f"{stress:.3f}") for node, stress in enumerate(stresses, 1)]
    end = ["", line("Minimum", f"{min(stresses):.3f}"), line("At Node", 1), "", line("Maximum", f"{max(stresses):.3f}")]
    return "\n".join([*top, *rows, *end, line("At Node", 2), "", line("Total", f"{sum(stresses):.3f}"), ""])


@pytest.mark.parametrize("columns", [1, 2, 3])
@pytest.mark.parametrize("nodes", [1, 2, 3, 4, 7, 700])
def test_a_field_report_of_any_length_gives_its_nodes_alone(file, nodes, columns):
    stresses = np.random.default_rng(nodes).integers(50, 300, nodes).tolist()
    for wanted in ([], ["S.Mises"]):
        table = load_table(file(field_report(stresses, columns)), wanted=wanted)
        assert table.frame["S.Mises"].tolist() == stresses and not table.lost


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1,2\n3,5\nTotal,7\nMean,3.5\n",
        "x,y\n1,2\n3,5\n\nSummary\nMin,2\nMax,5\n",
        "x,y\n1,2\n3,5\nTotal,4,7\n",
        "x y\n1 2\n3 5\nTotal 4 7\nMean value: 3.5\n",
        "x y\n1 2\nSubtotal 2\n3 5\nGrand total 7\n",
        "part x y\nrib 1 2\nweb 3 5\nTotal 7\n",
        "part x y\nrib 1 2\nweb 3 5\nMaximum 3 5\nTotal 4 7\n",
        "part,x,y\nrib,1,2\nweb,3,5\nMin,1,2\nAverage,,3.5\nStd dev,1.4,2.1\nMax,3,5\n",
        "part,x,y\nMean,2,3.5\nrib,1,2\nweb,3,5\n",
        "x,y,note\n1,2,\n3,5,\n4,7,Total\n",
        "part,x,y\nrib,1,2\nweb,3,5\nTotal mass,,7\n",
        "part,x,y\nrib,1,2\nweb,3,5\n,4,7\n",
        "part x y\nrib 1 2\nweb 3 5\n--- --- ---\nNet 4 7\n",
        "x y\n1 2\n3 5\n\nMAXIMUM VALUES\nNODE 3\nVALUE 5\n\nTOTAL VALUES\nVALUE 7\n",
    ],
)
def test_summaries_are_neither_data_nor_lost(file, text):
    table = load_table(file(text))
    assert table.frame[["x", "y"]].to_numpy().tolist() == [[1, 2], [3, 5]] and not table.lost


@pytest.mark.parametrize(
    "labels",
    [
        ["min", "nominal", "max"],
        ["nominal", "min", "max"],
        ["min", "max"],
        ["slow", "fast", "max"],
        ["max"],
        ["total", "updated", "total"],
        ["typ", "min", "mean", "max"],
        ["attention", "max", "mean", "mean"],
    ],
)
@pytest.mark.parametrize("separator", [",", " "])
def test_corners_are_data(file, labels, separator):
    gains = [1.001, 0.998, 1.002, 1.004][: len(labels)]
    rows = [f"{label},5,{gain}\n" for label, gain in zip(labels, gains, strict=True)]
    assert load_table(file(f"corner,v,gain\n{''.join(rows)}".replace(",", separator))).frame.gain.tolist() == gains


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("x,y\n", ["x", "y"]),
        ("y\n", ["y"]),
        ("x y\n", ["x", "y"]),
        ("x,y\n(mm),(N)\n", ["x", "y"]),
        ("# Forces\n# lRef : 1\n# Time\tCd\n", ["Time", "Cd"]),
        (
            " Version 6.99\n\n 1 1 Reynolds number fixed\n\n Mach =   0.000     Re =     0.200 e 6\n\n"
            "   alpha    CL        CD\n  ------ -------- ---------\n",
            ["alpha", "CL", "CD"],
        ),
    ],
)
def test_a_header_without_rows_is_an_empty_table(file, text, names):
    for wanted in ([], names[-1:]):
        table = load_table(file(text), wanted=wanted)
        assert list(table.frame) == names and table.frame.empty and not table.lost


def workbook(path, rows, hidden=()):
    book = openpyxl.Workbook()
    for sheet, cells in ((book.active, rows), (book.create_sheet("old"), hidden)):
        for row in cells:
            sheet.append(row)
    book["old"].sheet_state = "hidden"
    book.save(path)
    return path


@pytest.mark.parametrize("error", ["#NUM!", "#DIV/0!", "#N/A", "#NAME?", "#VALUE!", "#REF!", "failed"])
def test_an_error_cell_is_a_row_that_failed(tmp_path, file, error):
    for path in (workbook(tmp_path / "one.xlsx", [["y"], [1.5], [error]]), file(f"y\n1.5\n{error}\n")):
        assert load_table(path).frame.y.tolist() == [1.5, error]
    runs, _ = read_runs(workbook(tmp_path / "runs.xlsx", [["x", "y"], [1, 2], [2, error], [3]]), LINE)
    assert runs.failed.tolist() == [False, True, False] and runs.pending.tolist() == [False, False, True]


def test_an_overflow_in_a_single_column_is_a_lost_row(file):
    assert "(line 4): a number that overflowed" in load_table(file("y\n  1.50\n  2.50\n******\n")).lost[0]


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    path = workbook(tmp_path / "t.xlsx", [["x", "y"], [1, 2]], hidden=[["x", "y"], [3, 4], [5, 6]])
    assert load_table(path).frame.y.tolist() == [2]
    assert load_table(path, sheet="old").frame.y.tolist() == [4, 6]


@pytest.mark.parametrize("column", ["state", "trial_status", "Run status"])
@pytest.mark.parametrize("word", ["PRUNED", "TrialState.PRUNED", "cancelled", "EARLY_STOPPED", "Abandoned", "halfway"])
def test_only_finished_runs_are_results(file, column, word):
    runs, notes = read_runs(file(f"x,y,{column}\n1,5,COMPLETE\n2,0.1,{word}\n3,6,COMPLETE\n4,1,RUNNING\n"), LINE)
    assert runs.outputs[runs.succeeded, 0].tolist() == [5, 6]
    assert f"left out (line 3): {column} {word!r}" in notes[0]


def test_flags_mark_failures_and_a_physical_state_does_not(file):
    runs, _ = read_runs(file("x,y,state,converged\n1,5,solid,True\n2,6,liquid,True\n3,7,solid,False\n"), LINE)
    assert runs.succeeded.tolist() == [True, True, False]


def test_runs_are_named_by_their_place(file):
    first, second = file("x,y\n\n1,2\n", "a.csv"), file("x,y\n3,4\n", "b.csv")
    assert read_runs(first, LINE)[0].log["name"].tolist() == [f"{first}, line 3"]
    assert read_runs([first, second], LINE)[0].log["name"].tolist() == [f"{first}, line 3", f"{second}, line 2"]


def inputs_of(tables, output="y"):
    return training_runs(load_tables(tables), output).description.space.names


def sample(rows, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).uniform(1, 9, (rows, 3)), columns=["a", "b", "c"])


@pytest.mark.parametrize("name", ["id", "Variation", "Run", "Iteration"])
def test_a_counter_of_stacked_tables_is_no_input(name):
    tables = [sample(9, seed).eval("y = a * b + c") for seed in (0, 1)]
    for table in tables:
        table.insert(0, name, range(1, 10))
    assert inputs_of(tables) == ["a", "b", "c"]


@pytest.mark.parametrize(("name", "values"), [("Versuch", [*range(1, 6), *range(7, 14)]), ("Run", [*range(6)] * 2)])
def test_what_may_be_a_counter_is_asked_about(name, values):
    table = sample(12).eval("y = a * b + c")
    table.insert(0, name, values)
    with pytest.raises(ValueError, match=f"'{name}' looks like a counter.*-x"):
        inputs_of(table)


@pytest.mark.parametrize("rows", [5, 10, 20, 200])
@pytest.mark.parametrize("rule", ["250 / s", "log(s)", "3 - s"])
def test_a_result_that_decides_the_output_is_no_input(rows, rule):
    table = sample(rows).eval("s = 3 + sin(a * b) + cos(3 * c)").eval(f"y = {rule}")
    for columns in (table, table[["y", "s", "a", "b", "c"]], table.assign(m=sample(rows, 1).a)[[*"abcsmy"]]):
        if rows > 10 or "m" not in columns:
            with pytest.raises(ValueError, match=r"'s' looks like another result.*-x"):
                inputs_of(columns)


def test_a_result_is_known_by_a_smooth_relation_or_by_its_name():
    table = sample(20).eval("s = 3 + sin(a * b) + cos(3 * c)")
    for other in (table.eval("y = (s - 3) ** 2"), table.eval("y = a / s").rename(columns={"s": "Max stress"})):
        with pytest.raises(ValueError, match="looks like another result"):
            inputs_of(other)


def test_factorials_and_hypercubes_need_no_inputs_named():
    grid = pd.MultiIndex.from_product([[1, 2], [1, 2, 3], range(1, 6)], names=[*"abc"]).to_frame(index=False)
    for table in (grid, *(sample(15, seed) for seed in range(20))):
        assert inputs_of(table.eval("y = a * b + 3 * c")) == ["a", "b", "c"]
