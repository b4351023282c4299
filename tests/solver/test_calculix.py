"""The example, on the real solver."""

import json
import re
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import sbo
from sbo.cli.main import app
from sbo.evaluation.attempt import run_attempt
from sbo.study.setup import load_setup

pytestmark = pytest.mark.skipif(not shutil.which("ccx"), reason="CalculiX is not installed")

EXAMPLE = Path(__file__).parents[2] / "examples" / "calculix"

# A spring of unit stiffness, whose end moves by its load.
SPRING = """*NODE, NSET=NALL
1, 0.0, 0.0, 0.0
2, 1.0, 0.0, 0.0
*ELEMENT, TYPE=SPRINGA, ELSET=EALL
1, 1, 2
*SPRING, ELSET=EALL

1.0
*BOUNDARY
1, 1, 3
2, 2, 3
*STEP
*STATIC
*CLOAD
2, 1, {{ x / 3 }}
*NODE PRINT, NSET=NALL
U
*END STEP
"""


@pytest.fixture
def example(tmp_path):
    for name in ("study.toml", "bracket.inp"):
        shutil.copy(EXAMPLE / name, tmp_path)
    return tmp_path


def test_a_uniform_bracket_follows_beam_theory(example):
    design = {"root": 80.0, "middle": 80.0, "tip": 80.0, "thickness": 8.0}
    values = run_attempt(load_setup(example).problem(), design, example / "uniform").values
    load, length, modulus, inertia = 5000, 400, 210e3, 8 * 80**3 / 12
    shear = 1.2 * load * length / (modulus / 2.6 * 8 * 80)
    assert values["volume"] == pytest.approx(400 * 80 * 8)
    assert values["deflection"] == pytest.approx(load * length**3 / (3 * modulus * inertia) + shear, rel=0.03)
    # The integration points lie a little inside the surface.
    assert values["stress"] == pytest.approx(load * length * 40 / inertia, rel=0.1)
    # Prandtl's load for lateral buckling ignores that the wall keeps the section from warping.
    prandtl = 4.013 * (modulus * 80 * 8**3 / 12 * modulus / 2.6 * 0.312 * 80 * 8**3) ** 0.5 / length**2
    assert 1 < values["buckling"] * load / prandtl < 1.2


@pytest.mark.parametrize("x", [1.2345678901234567e-05, -3.3333333333333335e-10])
def test_long_numbers_reach_calculix_unharmed(solver, tmp_path, x):
    (tmp_path / "spring.inp").write_text(SPRING)
    outputs = {"y": {"file": "job.dat", "pattern": r"^ +2 +(\S+)"}}
    problem = solver(command=["ccx", "job"], templates={"job.inp": "spring.inp"}, outputs=outputs)
    assert run_attempt(problem, {"x": x}, tmp_path / "a").values["y"] == pytest.approx(x / 3, rel=1e-6, abs=0)


def test_the_example_finds_a_light_bracket_and_stores_what_calculix_saw(example):
    result = CliRunner().invoke(app, ["run", str(example), "--budget", "22", "--workers", "1", "--json"])
    assert result.exit_code == 0, result.output
    summary = json.loads(result.stdout)
    # Long runs end at 201,200; the middle of the bounds has 282,625.
    assert summary["feasible"] and not summary["failed"] and summary["best"][0]["outputs"]["volume"] < 220_000
    for number, row in sbo.read_results(example).iterrows():
        (folder,) = example.glob(f"study-runs/{number:04d}-*")
        deck = (folder / "job.inp").read_text()
        assert (
            max(len(field.strip()) for line in deck.splitlines() if line[0] != "*" for field in line.split(",")) <= 20
        )
        corner = re.search(r"^43, \S+, (\S+), (\S+)$", deck, re.MULTILINE)
        assert [float(corner[1]), float(corner[2])] == pytest.approx([row.root / 2, row.thickness / 2], rel=1e-11)
        assert json.loads((folder / "design.json").read_text()) == row[["root", "middle", "tip", "thickness"]].to_dict()
