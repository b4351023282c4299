"""One table, saved and typed in many ways, reads the same; what cannot be read is named."""

import gzip
import warnings
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import sbo
from sbo.tables import TableWarning, source

NAMES = ["span", "load", "sag"]
VALUES = [[1.5, 1200.0, -0.25], [2.0, 35000.5, 0.001], [3.25, 7.0, 12.0]]
ROWS = "1.5,1200,-0.25\n2,35000.5,1e-3\n3.25,7,12\n"
CLEAN = "span,load,sag\n" + ROWS
SPACED = ROWS.replace(",", "   ")
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read_text(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", TableWarning)
            return sbo.read_table(path, **options)

    return read_text


SAME = {
    "clean": CLEAN,
    "windows": b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
    "padded end": CLEAN + "\x1a\0\0",
    "old mac": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "decimal commas and spaces": GERMAN.replace(";", " "),
    "decimal commas in quotes": '"' + GERMAN.strip().replace(";", '","').replace("\n", '"\n"') + '"',
    "thousands points": GERMAN.replace("1200", "1.200").replace("35000", "35.000"),
    "thousands spaces": GERMAN.replace("1200", "1\u00a0200").replace("35000", "35 000"),
    "thousands commas": CLEAN.replace("1200", '"1,200"').replace("35000.5", '"35,000.5"'),
    "one decimal comma": CLEAN.replace("3.25", '"3,25"'),
    "fortran": "span load sag\n1.5D0 1.2D+03 -2.5d-1\n2. 0.350005+005 .1E-02\n+3.25 7 12\n",
    "typographic minus": CLEAN.replace("-0", "−0"),
    "spaces after commas": CLEAN.replace(",", ",  "),
    "padded quotes": '"span"  ,   "load" ,  "sag"\n' + ROWS.replace(",", " ,  "),
    "trailing separators": CLEAN.replace("\n", ",\n") + ",,,\n,,,\n",
    "trailing separators on rows": "span,load,sag\n" + ROWS.replace("\n", ",\n"),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "Beam tests, March 2024\n\n" + CLEAN,
    "padded title": "Beam tests,,\nRuns,3,\n,,\n" + CLEAN,
    "title of the same width": "Beams,rig 2,March\n\n" + CLEAN,
    "long settings": "Setting,Value\n" + "".join(f"option {n},{n}\n" for n in range(12)) + "\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "units": "span,load,sag\nm,kN,mm\n" + ROWS,
    "units with a one": "span,load,sag\n[m],1,[mm]\n" + ROWS,
    "units with gaps": "span,load,sag\n(m),,\n" + ROWS,
    "units in cells": "span,load,sag\n1.5 m,1200 [N],-0.25\n2 m,35000.5 [N],1e-3\n3.25 m,7 [N],12\n",
    "groups": "Inputs,,Output\n" + CLEAN,
    "repeated groups": "in,in,out\n" + CLEAN,
    "commented header": "# made by hand today\n# span load sag\n" + SPACED,
    "commented header and units": "! span load sag\n! (m) (N) (mm)\n" + SPACED,
    "comment below the header": "span,load,sag\n# three good runs\n" + ROWS,
    "remark amid the rows": "span load sag\n" + SPACED.replace("\n", "\n# solver was restarted\n", 1),
    "repeated header": CLEAN.replace("\n2,", "\nspan,load,sag\n2,"),
    "trailing comments": "span load sag\n" + SPACED.replace("\n", " # run 1\n"),
    "rules": "span load sag\n---- ---- ---\n  m    N   mm\n=============\n" + SPACED,
    "aligning tabs": "span\tload\t\tsag\n1.5\t1200\t\t-0.25\n2\t35000.5\t1e-3\n3.25\t7\t\t12\n",
    "markdown": "```\n| span | load | sag |\n|---|--:|:-:|\n"
    + "".join(f"| {r} |\n" for r in ROWS.replace(",", "|").split()),
    "names in a list": 'report\n"a title"\n("span" "load" "sag")\n' + SPACED,
    "names after a keyword": 'TITLE = "beam"\nVARIABLES = "span", "load", "sag"\n' + SPACED,
    "names on several lines": 'VARIABLES = "span"\n"load"\n"sag"\n' + SPACED,
    "names after a word": '(title "a b")\n(labels "span" "load" "sag")\n' + ROWS.replace(",", "\t"),
    "commas in the names only": "span, load, sag\n" + SPACED,
    "settings below commented names": "# span load sag\n# mesh=fine steps=40 turbo\n" + SPACED,
    "sentence below commented names": "# span load sag\n# written by hand\n" + SPACED,
    "units in words": "span,load,sag\ninches,U/min,percent\n" + ROWS,
    "units of one letter": "span,load,sag\n1.5s,1200N,-0.25\n2s,35000.5N,1e-3\n3.25s,7N,12\n",
    "fused decimals": "span load sag\n 1.500 1200.000-0.250\n 2 35000.5 1e-3\n 3.25 7 12\n",
    "fused long exponents": "span load sag\n 1.5 0.12E+004-0.25E+000\n 2 35000.5 1e-3\n 3.25 7 12\n",
    "bracketed names": "# span\t(load sag)\n" + SPACED,
    "names between commas": "# span,load,sag\n" + SPACED,
    "fused fortran": "span load sag\n 1.5E+00 1.2E+03-2.5E-01\n 2 35000.5 1e-3\n 3.25 7 12\n",
    "vectors": "# span load sag\n1.5\t(1200 -0.25)\n2\t(35000.5 1e-3)\n3.25\t(7 12)\n",
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_every_spelling_reads_as_the_clean_table(read, content):
    frame = read(content)
    assert list(frame.columns) == NAMES
    assert frame.to_numpy(float).tolist() == VALUES
    assert frame.attrs["left_out"] == 0


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (CLEAN + "Mean,12069,3.9\n", 5),
        ("span load sag\n" + SPACED + "\nLargest 35000.5 12\n", 6),
        (CLEAN.replace(",", "\t").replace("\n2\t", "\nStep: R=2K  (Run: 2/2)  done\n2\t"), 3),
        ("Unit\tV\tV\nStart\t0\t0\nend of settings\n" + CLEAN.replace(",", "\t"), 2),
        (CLEAN + "Elapsed,12\n", 5),
        (CLEAN + ",Mean,3.9\n", 5),
        (CLEAN + "All runs converged\n", 5),
        (CLEAN.replace("\n2,", "\n#9,9,9\n2,"), 3),
        (CLEAN.replace("\n2,", "\nsecond batch,,\n2,"), 3),
        ("span,load\n1,2\n" + CLEAN, 2),
        ("span load sag\n" + SPACED + "4 5", 5),
        ("span load sag\n" + SPACED.replace("\n", "\nrestart from step 7 of 9\n", 1), 3),
    ],
)
def test_a_row_left_out_is_counted_and_located(tmp_path, content, line):
    (tmp_path / "t.csv").write_text(content)
    with pytest.warns(TableWarning, match=rf"1 row left out \(line {line}\)"):
        frame = sbo.read_table(tmp_path / "t.csv")
    assert frame.to_numpy(float).tolist() == VALUES
    assert frame.attrs["left_out"] == 1


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("1,2,3\n4,5,6\n", ["column_1", "column_2", "column_3"], [[1, 2, 3], [4, 5, 6]]),
        ("3\n1 2\n4 5\n6 7\n", ["column_1", "column_2"], [[1, 2], [4, 5], [6, 7]]),
        ("y\n1,5\n2,25\n", ["y"], [[1.5], [2.25]]),
        ("x,y\n1,200\n", ["x", "y"], [[1, 200]]),
        ("x;y\n1,200;3\n", ["x", "y"], [[1.2, 3]]),
        ("x,y\n", ["x", "y"], []),
        ("m,V\nkg,mL\n1,2\n", ["m", "V"], [[1, 2]]),
        ("alpha,100,200\n1,2,3\n4,5,6\n", ["alpha", "100", "200"], [[1, 2, 3], [4, 5, 6]]),
        ("x  Mode 1  Mode 2\n1  2  3\n4  5  6\n", ["x", "Mode 1", "Mode 2"], [[1, 2, 3], [4, 5, 6]]),
        ("x (m) F [kN]\n1 2\n", ["x (m)", "F [kN]"], [[1, 2]]),
        ("Time, s;Force, N\n1,5;2,5\n", ["Time, s", "Force, N"], [[1.5, 2.5]]),
        ("Design point\tx\nDP 1\t2\nDP 2\t3\n", ["Design point", "x"], [["DP 1", 2], ["DP 2", 3]]),
        ("name   x    y\nDP 1   2    3\nDP 2   4    5\n", ["name", "x", "y"], [["DP 1", 2, 3], ["DP 2", 4, 5]]),
        ("a   b   c\n1   2   3\n4       6\n7   8\n", ["a", "b", "c"], [[1, 2, 3], [4, None, 6], [7, 8, None]]),
        ("a\tb\tc\n1\t\t3\n\t5\t6\n", ["a", "b", "c"], [[1, None, 3], [None, 5, 6]]),
        ("x,y,z\n1,2\n3,4\n", ["x", "y", "z"], [[1, 2, None], [3, 4, None]]),
        ("x,y\n1,#DIV/0!\n#N/A,2\n3,-nan(ind)\n4,n/a\n", ["x", "y"], [[1, None], [None, 2], [3, None], [4, None]]),
        ("x,y\n1,failed\n2,3\n", ["x", "y"], [[1, "failed"], [2, 3]]),
        ("c,y\nNone,\nNA,2\nrib,\n", ["c", "y"], [["None", None], ["NA", 2], ["rib", None]]),
        ("c,d,y\nsteel,round,\n", ["c", "d", "y"], [["steel", "round", None]]),
        ("case,y\nmin,1\nmid,2\nmax,3\n", ["case", "y"], [["min", 1], ["mid", 2], ["max", 3]]),
        ('"x\n(mm)",note\n1,"a\nb"\n2,3" pipe\n', ["x (mm)", "note"], [[1, "a b"], [2, '3" pipe']]),
        ('"x","y"\n"1",5,6\n"2",7,8\n', ["column_1", "x", "y"], [[1, 5, 6], [2, 7, 8]]),
        ('"x" "y"\n"1" 5 6\n"2" 7 8\n', ["column_1", "x", "y"], [[1, 5, 6], [2, 7, 8]]),
        ("   x  y\n0  5  6\n1  7  8\n", ["column_1", "x", "y"], [[0, 5, 6], [1, 7, 8]]),
        (",x\n0,5\n1,6\n", ["column_1", "x"], [[0, 5], [1, 6]]),
        ("#,x\n1,5\n2,6\n", ["column_1", "x"], [[1, 5], [2, 6]]),
        ("run,x\n#1,5\n#2,6\n", ["run", "x"], [["#1", 5], ["#2", 6]]),
        ("0,1,2\n0.5,4,5\n", ["0", "1", "2"], [[0.5, 4, 5]]),
        (
            "  a     b    Top Xtr Bot Xtr\n 1.0   2.0   0.99999 0.12345\n",
            ["a", "b", "Top Xtr", "Bot Xtr"],
            [[1, 2, 0.99999, 0.12345]],
        ),
        (
            " a  b  c d  e  f\n-- -- ---- -- --\n 1  2    3  4  5  6\n",
            ["a", "b", "c d", "e", "f (column 5)", "f (column 6)"],
            [[1, 2, 3, 4, 5, 6]],
        ),
        ("x T=300 T=400\n1 2 3\n", ["x", "T=300", "T=400"], [[1, 2, 3]]),
        ("Mass: Length:\n1 2\n", ["Mass:", "Length:"], [[1, 2]]),
        ('x,"y","z"\n1,2\n', ["x", "y", "z"], [[1, 2, None]]),
        ("x,y\n1,*\n2,3\n", ["x", "y"], [[1, None], [2, 3]]),
        ("x,x\n1,2\n", ["x (column 1)", "x (column 2)"], [[1, 2]]),
        ("In,,Out,\nT,p,T,p\n1,2,3,4\n", ["In T", "In p", "Out T", "Out p"], [[1, 2, 3, 4]]),
        ("day,y\n2024-01-02,1\n01.02.2024,2\n", ["day", "y"], [["2024-01-02", 1], ["01.02.2024", 2]]),
        ("f,z\n1,2+3i\n2,4\n", ["f", "z"], [[1, 2 + 3j], [2, 4]]),
        ("v,Run 1,Run 2,Run 3\nx,1,2,3\ny,4,5,6\n", ["design", "x", "y"], [[f"Run {n}", n, n + 3] for n in (1, 2, 3)]),
        ("Größe;T °C\n1;2\n".encode("cp1252"), ["Größe", "T °C"], [[1, 2]]),
        ("应力,d µm\n1,2\n", ["应力", "d µm"], [[1, 2]]),
    ],
)
def test_tables_of_other_shapes(read, content, names, rows):
    frame = read(content)
    assert list(frame.columns) == names
    assert frame.astype(object).where(frame.notna(), None).to_numpy().tolist() == rows


@pytest.mark.parametrize("separator", [" ", "\t"])
@pytest.mark.parametrize("title", ["Results of Monday", "# Date: early March", "# Re = high", "Wing 2412 clean"])
def test_a_title_of_as_many_words_as_columns_names_nothing(read, title, separator):
    frame = read(f"{title}\n{ROWS.replace(',', separator)}")
    assert list(frame.columns) == ["column_1", "column_2", "column_3"]
    assert frame.to_numpy(float).tolist() == VALUES


def test_a_gzip_file_is_unpacked_within_the_limit(tmp_path, monkeypatch):
    path = tmp_path / "t.csv.gz"
    path.write_bytes(gzip.compress((CLEAN + "\n" * 1000).encode()))
    assert sbo.read_table(path).to_numpy().tolist() == VALUES
    monkeypatch.setattr(source, "MAX_BYTES", 500)
    with pytest.raises(ValueError, match="unpacked"):
        sbo.read_table(path)


def test_units_are_kept_apart(read):
    assert read("a,b [kN],c (inner),d\n(m),,,\n1,2,3,4%\n").attrs["units"] == {"a": "m", "b [kN]": "kN", "d": "%"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("Dear colleague\nhere it is\n", "no table"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "lines 2, 3: 4 cells stand under 2 names"),
        (CLEAN.replace("1200", "1,200"), "line 2: 4 cells stand under 3 names"),
        ("x\ty\n1,200\t3\n", "'1,200' may mark decimals or thousands"),
        ("x;y\n1.200;3\n", "'1.200' may mark decimals or thousands"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\x81\x8d", "not text"),
        (CLEAN.encode("utf-16-le"), "byte-order mark"),
        (CLEAN.replace("\n2,", '\n2,"'), "quot"),
    ],
)
def test_what_cannot_be_read_is_named(read, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(content)


def test_the_decimal_mark_settles_ambiguous_numbers(read):
    assert read("x\ty\n1,200\t3\n", decimal=",").x[0] == 1.2
    assert read("x\ty\n1,200\t3\n", decimal=".").x[0] == 1200


def test_random_tables_come_back_bit_for_bit(read):
    random = np.random.default_rng(0)
    for _ in range(40):
        shape = random.integers(1, 30), random.integers(2, 7)
        values = random.normal(size=shape) * 10.0 ** random.integers(-20, 20, shape[1])
        separator, decimal = [(",", "."), (";", ","), ("\t", ","), (" ", "."), ("|", ".")][random.integers(5)]
        if separator != " ":
            values[:, 1:][random.random(shape)[:, 1:] < 0.2] = np.nan
        frame = pd.DataFrame(values).add_prefix("v")
        np.testing.assert_array_equal(read(frame.to_csv(sep=separator, decimal=decimal, index=False)), values)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_spreadsheet_with_a_title_a_margin_and_typed_numbers(tmp_path):
    rows = [
        [None, "Beam tests"],
        [],
        [None, *NAMES],
        [None, "m", "N", "mm"],
        [None, 1.234, "2,5", True],
        [None, 2, 3.5],
    ]
    path = workbook(tmp_path / "t.XLSX", notes=[["a", "b"], [7, 8]], runs=rows)
    with pytest.warns(TableWarning, match="read 'runs'"):
        frame = sbo.read_table(path)
    assert frame[["span", "load"]].to_numpy().tolist() == [[1.234, 2.5], [2, 3.5]]
    assert frame.attrs["units"] == {"span": "m", "load": "N", "sag": "mm"}
    assert sbo.read_table(path, sheet="notes").b[0] == 8
    with pytest.raises(ValueError, match="no sheet 'other'"):
        sbo.read_table(path, sheet="other")


def test_spreadsheets_that_are_damaged_or_vast_are_refused(tmp_path, monkeypatch):
    path = tmp_path / "t.xlsx"
    path.write_text(CLEAN)
    with pytest.raises(ValueError, match="damaged"):
        sbo.read_table(path)
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(path)
    with pytest.raises(ValueError, match="spans more than"):
        sbo.read_table(path)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 10**6)
    monkeypatch.setattr(source, "MAX_BYTES", 10**5)
    with pytest.raises(ValueError, match="unpacked"):
        sbo.read_table(path)


@pytest.mark.parametrize(
    ("limit", "cause"), [("MAX_BYTES", "larger"), ("MAX_ROWS", "more lines"), ("MAX_LINE", "longer")]
)
def test_limits(read, monkeypatch, limit, cause):
    monkeypatch.setattr(source, limit, 3)
    with pytest.raises(ValueError, match=cause):
        read(CLEAN)


def test_too_many_columns_are_refused(read):
    with pytest.raises(ValueError, match="100,001 columns"):
        read(",".join(["1"] * 100_001))


REAL = Path(__file__).parents[3] / "shared" / "data" / "tables"


@pytest.mark.skipif(not REAL.is_dir(), reason="needs the folder of real tables, ../shared/data/tables")
@pytest.mark.parametrize(
    ("name", "shape", "second", "left_out"),
    [
        ("ansys_fluent_design_points.csv", (5, 6), "pressure_outlet", 0),
        ("ansys_headerless_bom.csv", (501, 8), "column_2", 0),
        ("ansys_workbench_design_point_log.csv", (650, 12), "P1", 1),
        ("comsol_probe_table.csv", (101, 6), "Temperature (W), Probe Pint", 0),
        ("comsol_sweep_fixed_width_complex.txt", (76, 12), "Beam width (nm)", 0),
        ("dakota_cantilever_tabular.dat", (47, 12), "interface", 0),
        ("dakota_failed_runs_tabular.dat", (1000, 23), "interface", 0),
        ("excel_semicolon_decimal_comma_latin1.csv", (149, 6), "Débit mesuré maximal (m3/s)", 0),
        ("openfoam_forceCoeffs.dat", (41, 6), "Cm", 0),
        ("solidworks_design_study_transposed.csv", (50, 47), "CS Length", 0),
        ("units_row_wakebench.txt", (9, 6), "RootMyb1", 0),
        ("xfoil_polar_naca2312.txt", (22, 7), "CL", 0),
    ],
)
def test_files_as_real_tools_wrote_them(read, name, shape, second, left_out):
    frame = read((REAL / name).read_bytes())
    assert (frame.shape, frame.columns[1], frame.attrs["left_out"]) == (shape, second, left_out)
    assert frame.iloc[:, 2].dtype.kind in "if"
