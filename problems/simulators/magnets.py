"""Air-core coils on Magpylib. Units are SI."""

import numpy as np

from problems.formula import Formula

PAIRS, FIELD = 3, 0.01
POLAR = np.linspace(0, np.pi / 2, 10)
ARC = np.c_[np.sin(POLAR), 0 * POLAR, np.cos(POLAR)]
# The centre, the surface of the sample, and where people stand.
PROBES = np.vstack([np.zeros(3), 0.1 * ARC, 1.2 * ARC])
OHMS_PER_METRE = 1.7e-8 / 4e-4  # of a copper winding 4 cm² in section


def flux_density(radii: np.ndarray, places: np.ndarray, currents: np.ndarray) -> np.ndarray:
    """The field at the probes of coaxial loops, each with a twin beyond the midplane."""
    from magpylib.func import circle_field

    loop, probe = np.indices((2 * len(radii), len(PROBES))).reshape(2, -1)
    observers = PROBES[probe] - np.outer(np.r_[places, -places][loop], [0, 0, 1])
    B = circle_field("B", observers, diameters=2 * np.tile(radii, 2)[loop], currents=np.tile(currents, 2)[loop])
    return B.reshape(-1, len(PROBES), 3).sum(axis=0)


def shielded_coil(probes: slice = slice(None)) -> Formula:
    """Three coil pairs that make 10 mT: log10 of the ripple in percent, power in kW, log10 of the stray field in µT.

    The variables are each pair's radius and distance from the midplane, and the currents of the last two relative
    to the first. The ripple may reach 5% and the power 10 kW.
    """

    def respond(x: np.ndarray) -> list[float]:
        radii, places, currents = x[:PAIRS], x[PAIRS : 2 * PAIRS], np.r_[1, x[2 * PAIRS :]]
        B = np.linalg.norm(flux_density(radii, places, currents), axis=1)
        amperes = FIELD / B[0]
        sample, outside = (amperes * B[1:]).reshape(2, -1)[:, probes]
        ripple = 100 * np.sqrt(np.mean((sample / FIELD - 1) ** 2))
        power = 4 * np.pi * OHMS_PER_METRE * radii @ (amperes * currents) ** 2 / 1000
        return [np.log10(ripple), power, np.log10(1e6 * outside.max()), ripple / 5 - 1, power / 10 - 1]

    bounds = [(0.15, 0.5)] * PAIRS + [(0.02, 0.4)] * PAIRS + [(-1, 2)] * (PAIRS - 1)
    return Formula(respond, bounds, n_obj=3, n_ieq_constr=2)
