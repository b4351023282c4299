"""The simulators' outputs as responses to approximate."""

from functools import cache, partial

import numpy as np

from problems.responses import Response
from problems.simulators.cases import SIMULATIONS, printed

# For each simulator with real variables alone, the outputs that it computes and that no formula gives.
COLUMNS = {
    "steel_frame": (1,),
    "drug_fit": (0,),
    "line_match": (0,),
    "plate_cutout": (0,),
    "heat_pump": (0, 1),
    "shielded_coil": (0, 2),
    "power_dispatch": (2,),
    "arm_throw": (0,),
    "blade_section": (0, 1),
    "cooling_fin": (0,),
    "speaker_fit": (0,),
}

_problem = cache(printed)


@cache
def _outputs(name: str, design: bytes) -> list[float]:
    return _problem(name).function(np.frombuffer(design).copy())


def _column(name: str, column: int, X: np.ndarray) -> np.ndarray:
    return np.array([_outputs(name, x.tobytes())[column] for x in X])


def simulated(group: str) -> dict[str, Response]:
    """By name and column. A design that fails gives NaN."""
    return {
        f"{name}_{column}": Response(partial(_column, name, column), np.c_[_problem(name).xl, _problem(name).xu])
        for name, columns in COLUMNS.items()
        if SIMULATIONS[name].group == group
        for column in columns
    }
