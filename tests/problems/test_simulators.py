"""The simulated problems: their stored optima, and their models against independent truths."""

import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from scipy.constants import mu_0
from scipy.linalg import expm
from scipy.sparse import csr_matrix

from problems.catalog import CASES
from problems.formula import outputs
from problems.fronts import Front
from problems.simulators import circuits, combustion, continua, drug, frame, grid, magnets, microwave, water
from problems.simulators.cases import SIMULATIONS, stored_optima
from problems.simulators.coarse import COARSE, coarse
from problems.simulators.tolerances import SCATTERED, reliable_optima
from problems.trial import Trial


def require(name, table=SIMULATIONS):
    for need in table[name].needs.split():
        if not (shutil.which(need) if need == "ngspice" else find_spec(need)):
            pytest.skip(f"{need} is not installed")


def test_the_catalog_imports_no_simulator():
    needs = {need for simulation in SIMULATIONS.values() for need in simulation.needs.split()}
    code = f"import sys, problems.catalog; assert not {needs} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2], check=True)


@pytest.mark.parametrize("name", SIMULATIONS)
def test_the_stored_designs_are_feasible_and_reach_the_optimum(name):
    require(name)
    problem, optimum, X = CASES[name].make(), CASES[name].optimum, stored_optima()[name]["designs"]
    X = [dict(zip(problem.vars, x, strict=True)) for x in X] if hasattr(problem, "vars") else X
    F, G = np.split(outputs(problem, np.array(X)), [problem.n_obj], axis=1)
    assert (G <= 1e-8).all()
    if isinstance(optimum, Front):
        assert F.min(axis=0) == pytest.approx(optimum.ideal, rel=1e-5)
        assert 0.75 < optimum.share(F) < 1
    else:
        assert F[0, 0] == pytest.approx(optimum, rel=1e-5)


def test_a_simulators_own_failure_is_recorded():
    require("plate_cutout")
    trial = Trial(CASES["plate_cutout"])
    assert np.isnan(trial.observe(trial.xu)).all()
    assert np.isnan(trial.Y).all()
    assert trial.case.fails


def test_the_dispatch_optimum_is_that_of_pypowers_interior_point_method():
    require("power_dispatch")
    from pypower import api

    solved = api.opf(api.case24_ieee_rts(), api.ppoption(VERBOSE=0))
    assert CASES["power_dispatch"].optimum == pytest.approx(solved["f"], rel=1e-5)


def test_a_line_carries_no_more_than_its_limit():
    require("power_dispatch")
    bus, admittance = np.zeros((2, 13)), csr_matrix([[-1j, 1j], [1j, -1j]])
    bus[:, grid.BUS_TYPE] = grid.SLACK_BUS, grid.LOAD_BUS
    bus[1, grid.PD] = 48
    assert abs(grid.power_flow(bus, admittance, np.zeros(2), np.ones(1))[0][1]) == pytest.approx(0.8)
    bus[1, grid.PD] = 51
    assert np.isnan(grid.power_flow(bus, admittance, np.zeros(2), np.ones(1))[0]).all()


def test_a_frame_with_rigid_beams_drifts_as_a_shear_building():
    require("steel_frame")
    inertia = np.tile([1e-3, 1e-3, 1e3], (frame.STOREYS, 1))
    drift, _ = frame.analyse(np.full_like(inertia, 1e3), inertia, floor_load=0.0)
    stiffness = (frame.BAYS + 1) * 12 * frame.YOUNG * 1e-3 / frame.HEIGHT**3
    assert drift == pytest.approx(frame.WIND * np.arange(frame.STOREYS, 0, -1) / stiffness, rel=1e-3)


def test_the_pipe_network_has_its_published_cost_and_hazen_williams_losses():
    require("pipe_network")
    assert CASES["pipe_network"].optimum == 419_000
    loss = 10.667 * 1000 * (1120 / 3600 / 130) ** 1.852 / (18 * 0.0254) ** 4.871
    assert water.pressures(np.full(8, 18))[0] == pytest.approx(210 - 150 - loss, rel=1e-4)


def test_a_small_dose_follows_linear_kinetics():
    require("drug_fit")
    rates = np.array([[-2, 0, 0, 0], [2, -0.8, 0.1, 0], [0, 0.5, -0.1, 0], [0, 0.3, 0, -0.2]])
    exact = np.array([expm(rates * hour)[[1, 3], 0] for hour in drug.HOURS[1:]]) / [10, 20]
    assert drug.concentrations([2, 0.5, 0.1, 3e7, 1e7, 10, 4, 20], 1) == pytest.approx(exact, rel=1e-5)


def test_a_quarter_wave_line_matches_a_resistor():
    require("line_match")
    assert microwave.reflection(np.full(25, 8.0), [20], [90])[12] == pytest.approx(0, abs=1e-9)


def test_a_small_round_hole_triples_the_stress():
    require("plate_cutout")
    angles = np.linspace(0, np.pi / 2, 31)
    rim = 4 * np.c_[np.cos(angles), np.sin(angles)]
    assert continua.rim_stress(rim, (1, 0))[[0, -1]] == pytest.approx([-1, 3], rel=0.03)


def test_a_thin_straight_fin_sheds_the_textbook_heat():
    require("cooling_fin")
    m = np.sqrt(continua.FILM / (continua.CONDUCTIVITY * 5e-4))
    assert continua.fin_heat(0.02, np.full(6, 5e-4)) == pytest.approx(continua.FILM / m * np.tanh(m * 0.0205), rel=2e-3)


def test_the_ignition_fit_ends_at_the_scatter_of_its_measurements():
    require("ignition_fit")
    scatter = np.sqrt(combustion.measured_delays().var(axis=0).mean())
    assert CASES["ignition_fit"].optimum == pytest.approx(scatter, rel=1e-4)


def test_a_helmholtz_pair_has_the_textbook_field():
    require("shielded_coil")
    B = magnets.flux_density(np.array([0.3]), np.array([0.15]), np.array([1.0]))
    assert B[0, 2] == pytest.approx(0.8**1.5 * mu_0 / 0.3)


def test_the_speakers_impedance_is_that_of_its_ladder():
    require("speaker_fit")
    values, s = np.array(list(circuits.SPEAKER.values()))[:, 2], 2j * np.pi * np.logspace(1, 4, 31)
    rcoil, lcoil, leddy, reddy, rloss, lspring, cmass, lbox, cvent, rleak = values
    motion = 1 / rloss + 1 / (s * lspring) + s * cmass + 1 / (s * lbox + 1 / (s * cvent) + rleak)
    exact = rcoil + s * lcoil + 1 / (1 / (s * leddy) + 1 / reddy) + 1 / motion
    assert circuits.impedance(values) == pytest.approx(exact)


@pytest.mark.parametrize("name", COARSE)
def test_a_coarse_twin_has_the_outputs_of_its_problem_with_other_values(name):
    require(name)
    problem, x = CASES[name].make(), stored_optima()[name]["designs"][0]
    design = np.array([dict(zip(problem.vars, x, strict=True)) if hasattr(problem, "vars") else x])
    true, rough = outputs(problem, design), outputs(coarse(name), design)
    assert true.shape == rough.shape
    assert np.isfinite(rough).all()
    assert (true != rough).any()


@pytest.mark.parametrize("name", reliable_optima())
def test_the_stored_reliable_designs_clear_their_limits_and_reach_their_value(name):
    require(name, SCATTERED)
    stored = reliable_optima()[name]
    objective, *limits = SCATTERED[name].make().function(np.array(stored["design"]))
    assert objective == pytest.approx(stored["optimum"], rel=1e-4) and max(limits) < 0
