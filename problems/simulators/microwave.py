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


def stub_filter() -> Formula:
    """The least transmission in dB at 4.8 GHz of five stepped lines, which reflect at most 0.15 up to 2.4 GHz.

    The filter is symmetric. The variables are three impedances, and three lengths in degrees at 2.4 GHz.
    """
    from skrf import tlineFunctions as lines

    shares, order = np.append(np.linspace(0.1, 1, 19), 2), [0, 1, 2, 1, 0]

    def respond(x: np.ndarray) -> list[float]:
        load = np.full(len(shares), 50 + 0j)
        for impedance, length in zip(x[:3][order], x[3:][order], strict=True):
            load = lines.zl_2_zin(impedance, load, 1j * np.radians(length) * shares)
        sizes = abs(lines.zl_2_Gamma0(50, load))
        return [10 * np.log10(1 - sizes[-1] ** 2), sizes[:-1].max() - 0.15]

    return Formula(respond, [(12, 45), (60, 150), (12, 45)] + [(5, 60)] * 3, n_ieq_constr=1)


def narrow_match() -> Formula:
    """The shortest three lines, in degrees, that match a transistor's drain to 0.2 at both ends of a narrow band."""
    s = 2e9j * np.pi * GIGAHERTZ
    drain = 14 + 1 / (s * 5e-12)

    def respond(x: np.ndarray) -> list[float]:
        return [x[3:].sum(), *reflection(drain, x[:3], x[3:])[[10, 14]] - 0.2]

    return Formula(respond, [(15, 110)] * 3 + [(3, 70)] * 3, n_ieq_constr=2)
