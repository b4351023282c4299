"""Hydrogen ignition on Cantera."""

from functools import cache
from typing import Any

import numpy as np

from problems.formula import Formula

REACTIONS = 29
# Shock-tube conditions in K and Pa. Each is shot three times.
SHOTS = [(1000, 1e5), (1400, 1e5), (1150, 10e5)]
MIXTURE, RISE, SCATTER = "H2:4, O2:2, AR:94", 20, 0.1


@cache
def mechanism() -> Any:
    import cantera

    return cantera.Solution("h2o2.yaml", transport_model=None)


def ignition_delay(factors: np.ndarray, temperature: float, pressure: float) -> float:
    """The seconds until the gas has warmed by `RISE` at constant volume, with each rate times its factor."""
    import cantera

    gas = mechanism()
    for reaction, factor in enumerate(factors):
        gas.set_multiplier(factor, reaction)
    gas.TPX = temperature, pressure, MIXTURE
    reactor = cantera.IdealGasReactor(gas, clone=False)
    network = cantera.ReactorNet([reactor])
    network.rtol, network.atol = 1e-7, 1e-14
    history = []
    while temperature + RISE > reactor.T:
        time = network.step()
        history.append((reactor.T - temperature - RISE, time))
    return np.polyfit(*np.transpose(history[-4:]), 3)[-1]


def log_delays(x: np.ndarray) -> np.ndarray:
    return np.log([ignition_delay(10**x, *shot) for shot in SHOTS])


def measured_delays() -> np.ndarray:
    """Log delays of a mechanism with other rates, a row for each repeat."""
    rng = np.random.default_rng(0)
    return rng.normal(log_delays(rng.uniform(-0.5, 0.5, REACTIONS)), SCATTER, (3, len(SHOTS)))


def ignition_fit() -> Formula:
    """The least root mean square error of log ignition delays, by log10 of a factor on each rate. Few rates matter."""
    measured = measured_delays()
    return Formula(lambda x: np.sqrt(np.mean((log_delays(x) - measured) ** 2)), [(-0.7, 0.7)] * REACTIONS)
