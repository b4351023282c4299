"""Coarse twins of the simulated problems: the same variables and outputs, from fewer cells, steps or samples."""

from typing import Any

import numpy as np

from problems.formula import Formula, MixedFormula
from problems.simulators.cases import printed

# The settings of each solver. A twin is in the group of its problem, tuned or untuned.
COARSE: dict[str, dict[str, Any]] = {
    "plate_cutout": {"sides": 15, "quadratic": False},
    "line_match": {"gigahertz": np.array([1.9, 2.4, 2.9])},
    "drug_fit": {"samples": slice(1, None, 3)},
    "shielded_coil": {"probes": slice(1, None, 4)},
    "pipe_network": {"iterations": 1},
    "arm_throw": {"stride": 5},
    "blade_section": {"network": "xxsmall"},
    "speaker_fit": {"frequencies": slice(1, None, 4)},
}


def coarse(name: str) -> Formula | MixedFormula:
    return printed(name, **COARSE[name])
