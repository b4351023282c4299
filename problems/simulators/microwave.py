"""Microwave circuits on scikit-rf, in a 50 ohm system."""

import numpy as np

from problems.formula import Formula

GIGAHERTZ, CENTRE = np.linspace(1.8, 3.0, 25), 2.4


def reflection(
    load: np.ndarray, impedances: np.ndarray, degrees: np.ndarray, gigahertz: np.ndarray = GIGAHERTZ
) -> np.ndarray:
    """The reflection of a load behind lossless lines, which are listed from the load. Lengths hold at `CENTRE`."""
    from skrf import tlineFunctions as lines

    for impedance, length in zip(impedances, degrees, strict=True):
        load = lines.zl_2_zin(impedance, load, 1j * np.radians(length) * gigahertz / CENTRE)
    return abs(lines.zl_2_Gamma0(50, load))


def line_match(gigahertz: np.ndarray = GIGAHERTZ) -> Formula:
    """The least worst reflection of a power transistor's gate, by the impedance and length of four lines."""
    s = 2e9j * np.pi * gigahertz
    gate = 8 + s * 0.4e-9 + 1 / (s * 4e-12)
    return Formula(lambda x: reflection(gate, x[:4], x[4:], gigahertz).max(), [(10, 120)] * 4 + [(5, 180)] * 4)
