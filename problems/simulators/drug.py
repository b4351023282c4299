"""Pharmacokinetics on libRoadRunner. Units are mg, litres and hours."""

from functools import cache
from typing import Any

import numpy as np

from problems.formula import Formula

MODEL = """
gut -> blood; ka * gut
blood -> tissue; k12 * blood - k21 * tissue
blood -> metabolite; vmax * blood / (km * central + blood)
metabolite -> ; clearance * metabolite / spread
gut = 0; blood = 0; tissue = 0; metabolite = 0
"""
# Each parameter's bounds, and the value behind the measurements.
PARAMETERS = {
    "ka": (0.1, 10, 4.2),
    "k12": (0.01, 10, 1.6),
    "k21": (0.01, 10, 0.06),
    "vmax": (1, 1000, 210),
    "km": (0.1, 100, 0.9),
    "central": (3, 300, 90),
    "clearance": (0.3, 100, 2.1),
    "spread": (3, 300, 11),
}
HOURS, DOSES = [0, 0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 16, 24, 36], [100, 600]
ASSAY_ERROR, ASSAY_LIMIT = 0.08, 0.01


@cache
def runner() -> Any:
    import antimony
    import roadrunner

    antimony.loadAntimonyString(MODEL + "".join(f"{name} = 1\n" for name in PARAMETERS))
    model = roadrunner.RoadRunner(antimony.getSBMLString())
    model.integrator.relative_tolerance, model.integrator.absolute_tolerance = 1e-9, 1e-12
    model.timeCourseSelections = ["blood", "metabolite"]
    return model


def concentrations(values: np.ndarray, dose: float) -> np.ndarray:
    """The drug and its metabolite in plasma after an oral dose, a row for each sample."""
    model = runner()
    model.reset()
    for name, value in zip([*PARAMETERS, "gut"], [*values, dose], strict=True):
        model[name] = float(value)
    return np.array(model.simulate(times=HOURS))[1:] / [model["central"], model["spread"]]


def drug_fit(samples: slice = slice(None)) -> Formula:
    """The least mean squared log residual of two dosing studies, by log10 of eight parameters."""
    table = np.log10(list(PARAMETERS.values()))

    def readings(x: np.ndarray) -> np.ndarray:
        return np.log(np.array([concentrations(10**x, dose) for dose in DOSES]) + ASSAY_LIMIT)

    measured = np.random.default_rng(0).normal(readings(table[:, 2]), ASSAY_ERROR)
    return Formula(lambda x: np.mean((readings(x) - measured)[:, samples] ** 2), table[:, :2])
