"""Problems whose goals are computed from a curve or a field. Each response keeps six digits, as a solver prints it."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.integrate import solve_ivp
from scipy.linalg import eigh

from sbo import ResponseProblem


class Responding(NamedTuple):
    """`optimum` is the best objective that long searches have found."""

    simulate: Callable[[np.ndarray], dict[str, Any]]
    goals: Callable[[np.ndarray, dict[str, np.ndarray]], dict[str, Any]]
    bounds: list[tuple[float, float]]
    n_constraints: int
    optimum: float

    def problem(self) -> ResponseProblem:
        xl, xu = np.array(self.bounds).T
        return ResponseProblem(partial(_printed, self.simulate), self.goals, xl=xl, xu=xu, n_ieq_constr=self.n_constraints)


def _printed(simulate: Callable[[np.ndarray], dict[str, Any]], x: np.ndarray) -> dict[str, Any]:
    return {name: np.char.mod("%.5e", values).astype(float) for name, values in simulate(x).items()}


def kinetics(x: np.ndarray) -> dict[str, Any]:
    """A → B ⇌ C → D with a second-order side reaction, from log10 of five rates: B and C at 20 times."""
    k = 10.0**x

    def rates(_: float, y: np.ndarray) -> list[float]:
        a, b, c = y
        return [-k[0] * a, k[0] * a - k[1] * b + k[2] * c - k[4] * b * b, k[1] * b - (k[2] + k[3]) * c]

    return {"y": solve_ivp(rates, (0, 10), [1, 0, 0], "LSODA", np.linspace(0.5, 10, 20), rtol=1e-8, atol=1e-10).y[1:]}


def ladder(x: np.ndarray) -> dict[str, Any]:
    """The gain in dB of a fifth-order LC ladder with lossy coils, from log10 of its parts and of their loss."""
    s, parts = 1j * np.geomspace(0.2, 3, 60), 10.0**x
    volts, amperes = np.ones(60, complex), np.ones(60, complex)
    for index, part in enumerate(parts[:5]):
        if index % 2:
            volts = volts + amperes * (s * part + parts[5])
        else:
            amperes = amperes + volts * s * part
    return {"y": -20 * np.log10(np.abs(volts + 0.5 * amperes))}


def wall(x: np.ndarray) -> dict[str, Any]:
    """Two temperatures in a heated wall of two layers, from log10 of conductivities, capacities and the film."""
    first, second, *capacities, film = 10.0**x
    links, mass = np.repeat([first, second], [10, 9]) * 20, np.repeat(capacities, 10) / 20
    K = np.diag(np.append(links, film) + np.append(0, links)) - np.diag(links, 1) - np.diag(links, -1)
    rates, shapes = eigh(K, np.diag(mass))
    times = np.geomspace(0.02, 5, 25)[:, None]
    return {"y": ((1 - np.exp(-rates * times)) * shapes[0] / rates) @ shapes[[0, 14]].T}


def pharmacology(x: np.ndarray) -> dict[str, Any]:
    """A dose through gut, blood and tissue with saturable clearance, from log10 of six constants."""
    absorption, inward, outward, most, half, volume = 10.0**x

    def rates(_: float, y: np.ndarray) -> list[float]:
        gut, blood, tissue = y
        exchange = inward * blood - outward * tissue
        return [-absorption * gut, absorption * gut - exchange - most * blood / (half + blood), exchange]

    times = np.geomspace(0.1, 24, 30)
    return {"y": solve_ivp(rates, (0, 24), [1, 0, 0], "LSODA", times, rtol=1e-8, atol=1e-11).y[1] / volume}


def absorbers(x: np.ndarray) -> dict[str, Any]:
    """The receptance of a machine with two tuned masses, from their frequencies and damping ratios."""
    w = np.linspace(0.6, 1.4, 200)
    links = [f * f + 2j * ratio * f * w for f, ratio in (x[:2], x[2:])]
    return {"y": 1 / np.abs(1 - w * w + 0.02j * w - sum(0.03 * w * w * link / (link - w * w) for link in links))}


def shaft(x: np.ndarray) -> dict[str, Any]:
    """A round shaft, clamped at both ends under a uniform load, from its diameter at even stations."""
    at = np.linspace(0, 1, 150)
    diameter = np.interp(at, np.linspace(0, 1, len(x)), x)
    free, shapes, give = at * (1 - at) / 2, np.array([1 - at, at]), diameter**-4.0
    moment = free - np.linalg.solve(shapes * give @ shapes.T, shapes * give @ free) @ shapes
    sag = np.mean(moment * give * np.minimum(at, 1 - at) / 2)
    return {"mass": np.mean(diameter**2), "sag": sag, "stress": moment / diameter**3}


def array(x: np.ndarray) -> dict[str, Any]:
    """The pattern of a symmetric antenna array outside its main lobe, from its gaps in wavelengths."""
    places = np.cumsum(x) - x[0] / 2
    return {"y": np.cos(2 * np.pi * np.outer(np.linspace(0.17, 0.8, 120), places)).mean(axis=1)}


@cache
def _measured(simulate: Callable[[np.ndarray], dict[str, Any]], truth: tuple[float, ...], noise: float) -> np.ndarray:
    y = simulate(np.array(truth))["y"]
    return y + np.random.default_rng(7).normal(0, noise, y.shape)


def _fit(simulate: Any, truth: tuple[float, ...], noise: float, bounds: Any, optimum: float) -> Responding:
    def goals(X: np.ndarray, r: dict[str, np.ndarray]) -> dict[str, Any]:
        return {"F": np.square(r["y"] - _measured(simulate, truth, noise)).reshape(len(X), -1).sum(axis=1)}

    return Responding(simulate, goals, bounds, 0, optimum)


def _peak(X: np.ndarray, r: dict[str, np.ndarray]) -> dict[str, Any]:
    return {"F": np.abs(r["y"]).max(axis=1)}


def _lightest(X: np.ndarray, r: dict[str, np.ndarray]) -> dict[str, Any]:
    return {"F": r["mass"], "G": np.column_stack([r["sag"] / 0.004 - 1, np.abs(r["stress"]).max(axis=1) / 0.06 - 1])}


TUNED = {
    "kinetics": _fit(kinetics, (0.1, -0.2, -0.6, -0.8, -0.4), 0.003, [(-1.5, 0.7)] * 5, 0.000241857),
    "ladder": _fit(ladder, (0.25, 0.05, 0.4, 0.1, 0.1, -1.2), 0.05, [(-0.3, 0.6)] * 5 + [(-2, -0.5)], 0.0967659),
    "absorbers": Responding(absorbers, _peak, [(0.7, 1.0), (0.02, 0.3), (0.9, 1.3), (0.02, 0.3)], 0, 4.80533),
    "shaft": Responding(shaft, _lightest, [(0.4, 2.0)] * 9, 2, 0.653547),
}
# No setting was chosen on these.
UNTUNED = {
    "wall": _fit(wall, (0.3, -0.3, -0.2, 0.3, 0.5), 0.004, [(-0.8, 0.9)] * 5, 0.000532625),
    "pharmacology": _fit(pharmacology, (0.2, -0.3, -0.7, -0.8, -0.5, 0.1), 0.003, [(-1.2, 0.5)] * 6, 0.000129119),
    "array": Responding(array, _peak, [(0.25, 0.9)] * 6, 0, 0.0818093),
}
