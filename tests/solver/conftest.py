import sys
import textwrap

import pytest

from sbo.evaluation.solver.problem import SolverProblem


@pytest.fixture
def solver(tmp_path):
    """Build a problem whose solver is the given Python text. It gets x as its argument, and prints y."""

    def build(script="", **settings):
        (tmp_path / "solver.py").write_text("import os, sys\n" + textwrap.dedent(script))
        defaults = {
            "variables": {"x": {"min": 0, "max": 1}},
            "objectives": {"y": "minimize"},
            "command": [sys.executable, "-S", "{{ study }}/solver.py", "{{ x }}"],
            "outputs": {"y": {}},
        }
        return SolverProblem(**defaults | settings, base=tmp_path)

    return build
