import pytest
from scipy import constants

from sbo.exchange.fmu.units import base_unit

PRESSURE, ENERGY = {"kg": 1, "m": -1, "s": -2}, {"kg": 1, "m": 2, "s": -2}
KNOWN = {
    "mm": {"m": 1, "factor": 1e-3},
    "µm²": {"m": 2, "factor": 1e-12},
    "g/cm^3": {"kg": 1, "m": -3, "factor": 1e3},
    "MPa": PRESSURE | {"factor": 1e6},
    "psi": PRESSURE | {"factor": constants.psi},
    "kN·m": ENERGY | {"factor": 1e3},
    "Nm": ENERGY,
    "kWh": ENERGY | {"factor": 3.6e6},
    "mN": {"kg": 1, "m": 1, "s": -2, "factor": 1e-3},
    "m s⁻¹": {"m": 1, "s": -1},
    "ms": {"s": 1, "factor": 1e-3},
    "l/min": {"m": 3, "s": -1, "factor": constants.liter / constants.minute},
    "W/(m**2 K)": {"kg": 1, "s": -3, "K": -1},
    "J/kg/K": {"m": 2, "s": -2, "K": -1},
    "kΩ": {"kg": 1, "m": 2, "s": -3, "A": -2, "factor": 1e3},
    "pF": {"kg": -1, "m": -2, "s": 4, "A": 2, "factor": 1e-12},
    "rpm": {"s": -1, "rad": 1, "factor": constants.pi / 30},
    "°": {"rad": 1, "factor": constants.degree},
    "℃": {"K": 1, "offset": constants.zero_Celsius},
    "deg F": {"K": 1, "factor": 5 / 9, "offset": constants.convert_temperature(0, "F", "K")},
    "deg K": {"K": 1},
    "°C/W": {"kg": -1, "m": -2, "s": 3, "K": 1},
    "%": {"factor": 0.01},
}


def test_units_have_their_si_definitions():
    for text, expected in KNOWN.items():
        assert base_unit(text) == pytest.approx(expected, rel=1e-12, abs=0), text


def test_what_is_unknown_or_reads_two_ways_has_none():
    texts = ["C", "F", "C/W", "pH", "W/mK", "J/kg K", "ms-1", "lb", "dB", "EUR", "m/", "()", "m^99", "Gm^9 " * 9 + "m"]
    assert [text for text in texts if base_unit(text) is not None] == []
