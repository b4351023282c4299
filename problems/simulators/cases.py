"""The table of simulated problems, and their cases: outputs as a solver prints them, optima from `optima.json`."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from problems.formula import Formula, MixedFormula
from problems.fronts import Front
from problems.simulators import (
    circuits,
    combustion,
    continua,
    cycles,
    drug,
    frame,
    grid,
    magnets,
    microwave,
    robot,
    rotor,
    water,
)
from problems.trial import Case, by_itself

BUDGET = 100
OPTIMA_FILE = Path(__file__).with_name("optima.json")


class Simulation(NamedTuple):
    """`make` builds the problem with unrounded outputs. `needs` names its modules and programs."""

    group: str
    make: Callable[..., Formula | MixedFormula]
    needs: str
    can_fail: bool = False
    rough: bool = False  # meshes or time steps change with the design


# No setting of the optimizer may be chosen by its results on the untuned group.
SIMULATIONS = {
    "power_dispatch": Simulation("tuned", grid.power_dispatch, "pypower"),
    "steel_frame": Simulation("tuned", frame.steel_frame, "openseespy"),
    "pipe_network": Simulation("tuned", water.pipe_network, "epanet"),
    "drug_fit": Simulation("tuned", drug.drug_fit, "roadrunner antimony"),
    "line_match": Simulation("tuned", microwave.line_match, "skrf"),
    "clock_buffer": Simulation("tuned", circuits.clock_buffer, "ngspice", can_fail=True, rough=True),
    "plate_cutout": Simulation("tuned", continua.plate_cutout, "skfem triangle", can_fail=True, rough=True),
    "ignition_fit": Simulation("tuned", combustion.ignition_fit, "cantera"),
    "heat_pump": Simulation("tuned", cycles.heat_pump, "CoolProp", can_fail=True),
    "shielded_coil": Simulation("tuned", magnets.shielded_coil, "magpylib"),
    "arm_throw": Simulation("untuned", robot.arm_throw, "mujoco"),
    "blade_section": Simulation("untuned", rotor.blade_section, "neuralfoil"),
    "cooling_fin": Simulation("untuned", continua.cooling_fin, "skfem triangle", rough=True),
    "speaker_fit": Simulation("untuned", circuits.speaker_fit, "ngspice"),
    "voltage_control": Simulation("untuned", grid.voltage_control, "pypower", can_fail=True),
}


def printed(name: str, **settings: Any) -> Formula | MixedFormula:
    """The problem under these settings of its solver, with its outputs rounded to six significant digits."""
    problem = SIMULATIONS[name].make(**settings)
    exact = problem.function

    def respond(*args: Any, **kwargs: Any) -> list[float]:
        return [float(f"{value:.6g}") for value in np.atleast_1d(exact(*args, **kwargs))]

    problem.function = respond
    return problem


def stored_optima() -> dict[str, dict[str, Any]]:
    """By name, the best known "optimum" (a number, or a front's fields) and "designs" that reach it."""
    return json.loads(OPTIMA_FILE.read_text())


def _case(name: str, optimum: float | dict[str, Any]) -> Case:
    if isinstance(optimum, dict):
        optimum = Front(tuple(optimum["ideal"]), tuple(optimum["nadir"]), optimum["volume"])
    simulation = SIMULATIONS[name]
    fails = by_itself if simulation.can_fail else None
    return Case(simulation.group, partial(printed, name), optimum, BUDGET, fails=fails)


SIMULATED = {name: _case(name, stored["optimum"]) for name, stored in stored_optima().items()}
