import numpy as np
import pytest
from typer.testing import CliRunner

from sbo.cli.main import app


@pytest.fixture
def spendthrift(monkeypatch):
    """In place of the search: three coarse runs to each true one, at random and whatever the budget."""

    def propose(task, runs, count, remaining):
        space, turns = runs.description.space, range(len(runs), len(runs) + count)
        U = np.array([np.random.default_rng(turn).random(len(space.names)) for turn in turns])
        names = list(runs.description.fidelities)
        X = space.lower + U * (space.upper - space.lower)
        return X, ["" if turn % 4 == 3 else names[turn % len(names)] for turn in turns]

    monkeypatch.setattr("sbo.algorithm.loop.propose_with_fidelities", propose)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(*words, code=0):
        result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return invoke
