"""The columns of gradients and of the fidelity, in `sbo fit`."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import sbo
from sbo.cli.main import app
from sbo.tables.reader import load_table
from sbo.tables.training import Extras, training_runs


def polar(n, seed=0):
    alpha, mach = np.random.default_rng(seed).uniform(0.1, 1, (2, n))
    frame = pd.DataFrame({"alpha": alpha, "mach": mach, "cd": np.sin(6 * alpha) * mach})
    return frame.assign(**{"dcd/dalpha": 6 * np.cos(6 * alpha) * mach, "dcd/dmach": np.sin(6 * alpha)})


def read(frame, outputs="cd", inputs=None, **extras):
    return training_runs(load_table(frame), outputs, inputs, extras=Extras(**extras))


def fit(*arguments):
    result = CliRunner().invoke(app, ["fit", *map(str, arguments), "--effort", "0.25"])
    assert result.exit_code == 0, result.output
    return result


@pytest.mark.parametrize(
    "form",
    "dcd/d{} d(cd)/d({}) dcd_d{} d_cd_d_{} dCDd{} ∂cd/∂{} dcd/d{}[1/deg] cd_wrt_{} grad_cd_{} sens(cd,{})".split(),  # noqa: SIM905
)
def test_gradients_are_known_by_their_names_wherever_they_stand(form):
    frame = polar(8)
    named = frame.set_axis(["alpha", "mach", "cd", form.format("alpha"), form.format("mach")], axis=1)
    for runs in (read(named.iloc[:, [4, 0, 3, 1, 2]]), read(named, "*", "alpha,mach")):
        assert (runs.description.space.names, runs.description.output_names) == (["alpha", "mach"], ["cd"])
        assert (runs.gradients[:, 0] == frame.iloc[:, 3:].to_numpy()).all()


def test_other_names_are_given_and_gaps_are_missing():
    frame = polar(8).set_axis(["alpha", "mach", "cd", "s_alpha", "s_mach"], axis=1).astype(object)
    frame.iloc[1, 3], frame.iloc[2, 4] = None, "failed"
    for gradients in ("s_{input}", "s_alpha,s_mach", "s_*"):
        runs = read(frame, gradients=gradients)
        assert runs.succeeded.all()
        assert np.argwhere(np.isnan(runs.gradients[:, 0])).tolist() == [[1, 0], [2, 1]]
    with pytest.raises(ValueError, match=r"the 1 columns \['s_mach'\], but need one for each"):
        read(frame, inputs="alpha,mach", gradients="s_mach")
    assert read(polar(8), gradients="none").gradients is None


def test_a_derivative_is_an_output_or_an_input_only_by_its_full_name():
    frame = polar(8).assign(**{"cl": np.arange(8) % 3, "dcl/dmach": 1.0})
    frame.insert(0, "dcd/dreynolds", 2.0)
    assert read(frame).description.space.names == ["alpha", "mach"]
    assert read(frame, "cd,dcd/dmach", "alpha,mach").description.output_names == ["cd", "dcd/dmach"]
    with pytest.raises(ValueError, match="'dcd/dmach' and 'dcd_dmach' are one derivative"):
        read(frame.assign(dcd_dmach=1.0))


def test_the_true_fidelity_is_plain_or_must_be_named():
    frame = polar(9).iloc[:, :3]
    assert read(frame.assign(Fidelity=["low", "low", "high"] * 3)).coarse.tolist() == [True, True, False] * 3
    assert read(frame.assign(cells=[50, 50, 400] * 3), fidelity="cells").coarse.sum() == 6
    sized = frame.assign(size=[4.0, 4.0, 0.5] * 3)
    with pytest.raises(ValueError, match="which 'size' is the true one"):
        read(sized, fidelity="size")
    assert read(sized, fidelity="size", true_fidelity="0.50").coarse.sum() == 6
    assert not read(frame.assign(fidelity=["a", "b", "b"] * 3), inputs="alpha,mach,fidelity").coarse.any()


def test_the_command_fits_slopes_and_coarse_rows_and_says_so(tmp_path):
    coarse, new = polar(30).assign(fidelity="coarse"), polar(100, 2)
    coarse["cd"] += 1
    pd.concat([coarse, polar(4, 1).assign(fidelity="fine")]).to_csv(tmp_path / "t.csv", index=False)
    assert "fitted 4 true rows, with 30 of fidelity coarse and 68 slopes" in fit(tmp_path / "t.csv", "-y", "cd").stdout
    assert sbo.load(tmp_path / "t.sbo").predict(new[["alpha", "mach"]])[:, 0] == pytest.approx(new["cd"], abs=0.02)


def test_the_command_names_wrong_slopes_by_their_columns_and_lines(tmp_path):
    frame = polar(25)
    frame["dcd/dmach"] *= -1
    frame.loc[3, "dcd/dalpha"] = 1e6
    frame.to_csv(tmp_path / "t.csv", index=False)
    row, column = json.loads(fit(tmp_path / "t.csv", "-y", "cd", "--json").stdout)["slope_faults"]
    assert row.endswith("t.csv, line 5: the slopes of cd contradict the values, and were left out")
    assert column == "the slopes of cd by mach have the wrong sign, and were reversed"
