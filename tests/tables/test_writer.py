"""Output files are whole, never replace an input, and keep text as text."""

import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest

from sbo.core.files import whole_file
from sbo.tables import read_table, write_table

LABELS = ["=1+1", "+45/-45", "@home", "#4 bar", "it's", 'say "a, b"', "Größe"]
TABLE = pd.DataFrame({"=name": LABELS, "value": -np.random.default_rng(0).random(7), "n": range(7), "on": True})


@pytest.mark.parametrize("ending", [".csv", ".tsv", ".xlsx"])
def test_what_is_written_reads_back_the_same(tmp_path, ending):
    write_table(TABLE, tmp_path / f"t{ending}")
    pd.testing.assert_frame_equal(read_table(tmp_path / f"t{ending}"), TABLE, check_exact=True)


def test_no_text_becomes_a_formula(tmp_path):
    write_table(TABLE, tmp_path / "t.csv")
    rows = list(csv.reader((tmp_path / "t.csv").read_text("utf-8-sig").splitlines()))
    assert [row[0] for row in rows[:4]] == ["'=name", "'=1+1", "'+45/-45", "'@home"]
    assert float(rows[1][1]) == TABLE.value[0]
    write_table(TABLE, tmp_path / "t.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [(text, "s") for text in ["=name", *LABELS]]


def test_an_interrupted_write_leaves_the_old_file_and_no_other(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), whole_file(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("t.csv", "old")]


def test_an_input_is_not_replaced_under_another_name(tmp_path):
    source = tmp_path / "runs.csv"
    source.write_text("precious")
    (tmp_path / "link.csv").hardlink_to(source)
    with pytest.raises(ValueError, match="is an input"):
        write_table(TABLE, tmp_path / "link.csv", [source])
    assert source.read_text() == "precious"


@pytest.mark.parametrize(("name", "cause"), [("no/t.csv", "no folder"), ("t.json", "must end in"), (".", "a folder")])
def test_unusable_paths_are_named(tmp_path, name, cause):
    with pytest.raises(ValueError, match=cause):
        write_table(TABLE, tmp_path / name)
