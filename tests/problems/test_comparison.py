import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.compare import runs, table
from benchmarks.compare.roster import OPTIMIZERS
from problems.catalog import CASES
from problems.trial import Trial


def steps(*levels):
    """One run of 30 evaluations whose gap holds each level for an equal time."""
    return [runs.Run(np.repeat(levels, 30 // len(levels)).tolist(), levels[-1], 30, 1.0, None)]


def test_sbo_is_measured_against_the_best_peer():
    stored = {"sbo": steps(1, 0.1, 0.01), "pymoo": steps(1, 1, 0.5), "cobyqa": steps(1, 1, 0.1)}
    # After a quarter and a half of the budget the peers are where they began.
    assert table.standing("branin", stored) == table.Standing(
        "cobyqa", 0.1, closer=10, sooner=pytest.approx((21 / 11) ** (1 / 3))
    )


def test_a_run_that_finds_nothing_feasible_loses_by_the_cap():
    standing = table.standing("branin", {"sbo": steps(np.inf), "pymoo": steps(1, 1, 0.5)})
    assert (standing.closer, standing.sooner) == (0.01, pytest.approx(21 ** (1 / 3) / 60))


def test_a_cell_says_when_it_rests_on_fewer_seeds():
    printed = table.gap_table({"branin": {"sbo": steps(0.5) * 3, "pymoo": steps(0.01)}})
    assert printed.endswith("| branin | 30 | 5.0e-1 | **1.0e-2** (n=1) |")


def test_cobyqa_pays_once_for_each_design():
    trial = Trial(CASES["welded_beam"])
    runs.make_run(OPTIMIZERS["cobyqa"], trial, seed=2)
    assert len(np.unique(np.round(trial.X, 11), axis=0)) == len(trial.X) == trial.case.budget


def test_under_noise_the_reported_design_is_scored():
    scored = [runs.make_run(OPTIMIZERS["pymoo"], Trial(CASES["noisy_branin"], seed), seed) for seed in range(8)]
    assert all(run.gap >= run.curve[-1] for run in scored)
    assert any(run.gap > run.curve[-1] for run in scored)


def test_the_command_stores_runs_and_reads_them_back(tmp_path):
    def compare(*optimizers):
        options = ["--cases", "branin", "--seeds", "1", "--results", tmp_path, "--plots", tmp_path]
        command = [sys.executable, "-m", "benchmarks.compare", *options, "--optimizers", *optimizers]
        return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True).stdout

    runs.save(steps(100, 50)[0], runs.path_of(tmp_path, "branin", "sbo", 1))
    printed = compare("sbo", "pymoo")
    stored = runs.load(tmp_path, ["branin"])["branin"]
    assert stored["sbo"] == steps(100, 50)
    assert f"| pymoo GA | {table.show_gap(stored['pymoo'][0].gap)} |" in printed
    assert "pymoo GA" in (tmp_path / "convergence.svg").read_text()


def test_a_run_of_another_budget_is_refused(tmp_path):
    runs.save(steps(1)[0], runs.path_of(tmp_path, "spring", "sbo", 1))
    with pytest.raises(ValueError, match="another budget"):
        runs.load(tmp_path, ["spring"])
