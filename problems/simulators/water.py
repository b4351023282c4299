"""A water distribution network on EPANET."""

import os
import warnings
from functools import cache
from typing import Any

import numpy as np
from pymoo.core.variable import Integer

from problems.formula import MixedFormula

# The two-loop network of Alperovits and Shamir (1977). Node 1 is a reservoir, and every pipe is 1 km long.
JUNCTIONS = {"2": (150, 100), "3": (160, 100), "4": (155, 120), "5": (150, 270), "6": (165, 330), "7": (160, 200)}
PIPES = ["12", "23", "24", "45", "46", "67", "35", "57"]
INCHES = np.array([1, 2, 3, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24])
PRICES = np.array([2, 5, 8, 11, 16, 23, 32, 50, 60, 90, 130, 170, 300, 550])
SOURCE_HEAD, LENGTH, ROUGHNESS, MIN_PRESSURE = 210, 1000, 130, 30


@cache
def project() -> Any:
    from epanet import toolkit as en

    model = en.createproject()
    en.init(model, os.devnull, "", en.CMH, en.HW)
    en.setoption(model, en.ACCURACY, 1e-7)
    for name, (elevation, demand) in JUNCTIONS.items():
        en.setjuncdata(model, en.addnode(model, name, en.JUNCTION), elevation, demand, "")
    en.setnodevalue(model, en.addnode(model, "1", en.RESERVOIR), en.ELEVATION, SOURCE_HEAD)
    for name in PIPES:
        en.addlink(model, name, en.PIPE, *name)
    return model


def pressures(inches: np.ndarray, iterations: int = 200) -> np.ndarray:
    """The pressure at each junction, in metres of water."""
    from epanet import toolkit as en

    model = project()
    en.setoption(model, en.TRIALS, iterations)
    for link, diameter in enumerate(inches, 1):
        en.setpipedata(model, link, LENGTH, 25.4 * diameter, ROUGHNESS, 0)
    en.openH(model)
    en.initH(model, en.INITFLOW)
    with warnings.catch_warnings(action="ignore"):  # of negative pressures, which the constraints report
        en.runH(model)
    found = [en.getnodevalue(model, en.getnodeindex(model, name), en.PRESSURE) for name in JUNCTIONS]
    en.closeH(model)
    return np.array(found)


def pipe_network(iterations: int = 200) -> MixedFormula:
    """The least cost of eight pipes in stock sizes that leave enough pressure at each junction."""

    def respond(**x: int) -> np.ndarray:
        sizes = [int(x[f"pipe{name}"]) for name in PIPES]
        return np.r_[LENGTH * PRICES[sizes].sum(), MIN_PRESSURE - pressures(INCHES[sizes], iterations)]

    variables = {f"pipe{name}": Integer(bounds=(0, len(INCHES) - 1)) for name in PIPES}
    return MixedFormula(respond, variables, n_ieq_constr=len(JUNCTIONS))
