"""Transmission grids on PYPOWER's Newton power flow. Powers are in MW and Mvar, voltages per unit."""

from functools import cache
from typing import Any

import numpy as np
from pymoo.core.variable import Integer, Real

from problems.formula import Formula, MixedFormula

# Columns of PYPOWER's tables.
BUS_TYPE, PD, QD, BS, VMAX, VMIN = 1, 2, 3, 5, 11, 12
GEN_BUS, PG, QMAX, QMIN, PMAX, PMIN = 0, 1, 3, 4, 8, 9
FROM, TO, RATING, TAP = 0, 1, 5, 8
LOAD_BUS, VOLTAGE_BUS, SLACK_BUS = 1, 2, 3
BASE = 100.0
PEAK = 3.5  # the load of `voltage_control`, over the published one


@cache
def network(name: str) -> dict[str, Any]:
    """One of PYPOWER's cases, with its buses numbered from 0."""
    from pypower import api

    return api.ext2int(getattr(api, name)())


def power_flow(bus: np.ndarray, admittance: Any, supply: np.ndarray, setpoints: np.ndarray) -> tuple[np.ndarray, ...]:
    """The voltage and the generation at each bus, from a flat start; NaN if Newton's method does not converge."""
    from pypower.api import newtonpf, ppoption

    load, start = bus[:, PD] + 1j * bus[:, QD], np.ones(len(bus), dtype=complex)
    start[bus[:, BUS_TYPE] != LOAD_BUS] = setpoints
    kinds = [np.flatnonzero(bus[:, BUS_TYPE] == kind) for kind in (SLACK_BUS, VOLTAGE_BUS, LOAD_BUS)]
    options = ppoption(VERBOSE=0, PF_TOL=1e-10, PF_MAX_IT=8)
    V, converged, _ = newtonpf(admittance, (supply - load) / BASE, start, *kinds, options)
    V = V if converged else V * np.nan
    return V, BASE * V * np.conj(admittance @ V) + load


def outside(value: np.ndarray, lower: Any, upper: Any) -> np.ndarray:
    return np.maximum(lower - value, value - upper)


def power_dispatch() -> Formula:
    """The least hourly cost of the IEEE 24-bus system, by the power of 29 units and the voltage at 11 buses.

    The three units at the slack bus share what remains. Their power, each bus's reactive power or voltage, and the
    most loaded line are limited.
    """
    from pypower.api import makeYbus, totcost

    bus, gen, branch, prices = (network("case24_ieee_rts")[key] for key in ("bus", "gen", "branch", "gencost"))
    admittance, from_side, to_side = makeYbus(BASE, bus, branch)
    place, held = gen[:, GEN_BUS].astype(int), bus[:, BUS_TYPE] != LOAD_BUS
    slack = bus[place, BUS_TYPE] == SLACK_BUS
    free = ~slack & (gen[:, PMAX] > 0)
    p_min, p_max, q_min, q_max = (np.bincount(place, gen[:, column], len(bus)) for column in (PMIN, PMAX, QMIN, QMAX))

    def respond(x: np.ndarray) -> np.ndarray:
        power = np.zeros(len(gen))
        power[free], setpoints = np.split(x, [free.sum()])
        V, made = power_flow(bus, admittance, np.bincount(place, power, len(bus)), setpoints)
        power[slack] = made.real[place[slack]] / slack.sum()
        flows = [abs(V[branch[:, end].astype(int)] * (side @ V)) for end, side in ((FROM, from_side), (TO, to_side))]
        return np.r_[
            totcost(prices, power).sum(),
            outside(made.real, p_min, p_max)[bus[:, BUS_TYPE] == SLACK_BUS],
            outside(made.imag, q_min, q_max)[held],
            outside(abs(V), bus[:, VMIN], bus[:, VMAX])[~held],
            np.max(BASE * np.array(flows) / branch[:, RATING]) - 1,
        ]

    bounds = np.vstack([gen[free][:, [PMIN, PMAX]], bus[held][:, [VMIN, VMAX]]])
    return Formula(respond, bounds, n_ieq_constr=len(bus) + 2)


def voltage_control() -> MixedFormula:
    """The least loss of the IEEE 14-bus system near its loading limit, with load voltages from 0.94 to 1.06.

    The variables are five voltage setpoints, three transformers' taps in steps of 1.25%, and the number of 10 Mvar
    capacitors at three buses. A design fails if the voltage collapses.
    """
    from pypower.api import makeYbus

    bus, gen, branch = (network("case14")[key].copy() for key in ("bus", "gen", "branch"))
    bus[:, [PD, QD]] *= PEAK
    supply = PEAK * np.bincount(gen[:, GEN_BUS].astype(int), gen[:, PG], len(bus))
    transformers, banks = np.flatnonzero(branch[:, TAP]), [8, 9, 13]
    variables = {f"voltage{i}": Real(bounds=(0.9, 1.1)) for i in range(len(gen))}
    variables |= {f"tap{i}": Integer(bounds=(-8, 8)) for i in transformers}
    variables |= {f"bank{i}": Integer(bounds=(0, 6)) for i in banks}

    def respond(**x: float) -> np.ndarray:
        setpoints, taps, capacitors = np.split(np.array([x[name] for name in variables], dtype=float), [5, 8])
        branch[transformers, TAP], bus[banks, BS] = 1 + 0.0125 * taps, 10 * capacitors
        V, made = power_flow(bus, makeYbus(BASE, bus, branch)[0], supply, setpoints)
        loads = abs(V[bus[:, BUS_TYPE] == LOAD_BUS])
        return np.r_[made.real.sum() - bus[:, PD].sum(), 0.94 - loads.min(), loads.max() - 1.06]

    return MixedFormula(respond, variables, n_ieq_constr=2)
