"""A heat pump on CoolProp. Units are SI, but for the variables."""

from functools import cache
from typing import Any

import numpy as np

from problems.formula import Formula

SOURCE, SINK = (278.15, 283.15), (308.15, 343.15)  # the cold and the warm end of each water stream
PINCH, MAX_DISCHARGE = 3, 368.15


@cache
def propane() -> Any:
    from CoolProp import AbstractState

    return AbstractState("HEOS", "Propane")


def state(pressure: float, **other: float) -> Any:
    """Propane at a pressure and one of T, Q, Hmass or Smass. The next call overwrites it."""
    from CoolProp import CoolProp

    ((key, value),) = other.items()
    propane().update(*CoolProp.generate_update_pair(CoolProp.iP, pressure, CoolProp.get_parameter_index(key), value))
    return propane()


def compress(enthalpy: float, inlet: float, outlet: float) -> float:
    """The enthalpy after a compressor whose efficiency falls with its pressure ratio."""
    ideal = state(outlet, Smass=state(inlet, Hmass=enthalpy).smass()).hmass()
    return enthalpy + (ideal - enthalpy) / (0.8 - 0.02 * outlet / inlet)


def cycle(low: float, middle: float, high: float, superheat: float, subcooling: float, share: float) -> list[float]:
    """The heating COP, then the margins in K that must not be negative, for a kilogram through the condenser."""
    boiling, injecting, condensing = (state(pressure, Q=1).T() for pressure in (low, middle, high))
    dew = state(high, Q=1).hmass()
    liquid = state(high, T=condensing - subcooling).hmass()
    # The economizer boils the injected share, to 5 K of superheat, with heat from the rest.
    injected = state(middle, T=injecting + 5).hmass()
    cooled = state(high, Hmass=liquid - share / (1 - share) * (injected - liquid)).T()
    suction = state(low, T=boiling + superheat).hmass()
    first = compress(suction, low, middle)
    mixed = (1 - share) * first + share * injected
    second = compress(mixed, middle, high)
    return [
        (second - liquid) / ((1 - share) * (first - suction) + second - mixed),
        min(SOURCE[0] - boiling, SOURCE[1] - boiling - superheat) - PINCH,
        min(cooled - injecting, condensing - subcooling - injecting - 5) - PINCH,
        condensing - np.interp(dew, [liquid, second], SINK) - PINCH,
        condensing - subcooling - SINK[0] - PINCH,
        MAX_DISCHARGE - state(high, Hmass=second).T(),
    ]


def heat_pump() -> Formula:
    """The greatest COP of a two-stage propane heat pump with vapour injection, which heats water from 35 to 70 °C.

    The variables are three pressures in bar, superheat and subcooling in K, and the injected share of the flow.
    A design fails if its pressures are out of order or CoolProp finds no state, as above the critical pressure.
    """

    def respond(x: np.ndarray) -> np.ndarray:
        try:
            return -np.array(cycle(*1e5 * x[:3], *x[3:])) if x[0] < x[1] < x[2] else np.full(6, np.nan)
        except ValueError:
            return np.full(6, np.nan)

    return Formula(respond, [(2, 7), (4, 25), (15, 45), (3, 20), (1, 40), (0, 0.4)], n_ieq_constr=5)
