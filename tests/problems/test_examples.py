"""The examples, on budgets just past their initial designs."""

import numpy as np
import pytest

from examples import airfoil, ask_tell, surrogate_problem, tradeoff, truss
from problems.functions import branin
from problems.mixed import tube_outputs
from problems.truss import ten_bar_truss


def test_truss(capsys):
    result = truss.main(budget=28)
    weight, limits = ten_bar_truss().evaluate(result.X)
    assert limits.max() <= 0
    printed = capsys.readouterr().out
    assert "n_eval" in printed
    assert f"Weight: {weight[0]:.2f} lb" in printed


def test_tradeoff():
    result = tradeoff.main(budget=16)
    Y = np.array([tube_outputs(**design) for design in result.X])
    assert len(Y) > 2
    assert Y[:, :2] == pytest.approx(result.F)
    assert Y[:, 2:].max() <= 0


def test_ask_tell():
    result = ask_tell.main(budget=14)
    assert result.F[0] == branin(result.X)
    assert len(result.to_frame()) == 14


def test_airfoil():
    pytest.importorskip("neuralfoil")
    result = airfoil.main(budget=40)
    assert 52 < result.F[0] < 100
    assert result.G.max() <= 0


def test_surrogate_problem():
    predicted, simulated = surrogate_problem.main()
    assert predicted == pytest.approx(simulated, abs=0.01 * np.ptp(simulated))
