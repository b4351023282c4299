"""A store of format 2 must keep working. Never write it anew."""

import os
import shutil
from pathlib import Path

import pytest

import sbo

HERE = Path(__file__).parent


@pytest.mark.skipif(os.name != "posix", reason="the solver is a shell script")
def test_a_store_opens_whole_takes_an_edit_and_still_knows_its_solver(tmp_path):
    study = shutil.copytree(HERE / "solver-2", tmp_path / "spring") / "spring.toml"
    before = sbo.read_results(study)
    assert before.status.tolist() == ["done"] * 3 + ["failed"] * 2 and before.index[before.best].tolist() == [2]
    assert before["peak.heavy"][:3].tolist() == [72, 99, 24]
    assert study.with_suffix(".db").read_bytes() == (HERE / "solver-2/spring.db").read_bytes()

    assert sbo.forget_runs(study, 2).best_ids == [1]
    script = study.with_name("solver.sh").read_text()
    study.with_name("solver.sh").write_text(script.replace("33", "34"))
    with pytest.raises(ValueError, match=r"script solver\.sh has changed"):
        sbo.run_study(study)
    study.with_name("solver.sh").write_text(script)
    sbo.restore_runs(study, 2)
    assert sbo.run_study(study).evaluations[1].arrays["travel.heavy"].tolist() == [33, 99]
    assert sbo.read_results(study).equals(before)
