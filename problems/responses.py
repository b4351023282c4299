"""Functions to approximate, each with its ranges: the set on which the default model is measured."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from pymoo.core.problem import Problem
from scipy.stats import qmc

from problems import engineering, functions
from problems.approximation import FUNCTIONS
from problems.formula import outputs
from problems.truss import ten_bar_truss


def wing_weight(X: np.ndarray) -> np.ndarray:
    """A light aircraft's wing, from Forrester, Sóbester and Keane."""
    area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint = X.T
    cosine = np.cos(np.radians(sweep))
    shape = (aspect / cosine**2) ** 0.6 * taper**0.04 * (100 * thickness / cosine) ** -0.3
    return 0.036 * area**0.758 * fuel**0.0035 * pressure**0.006 * shape * (load * gross) ** 0.49 + area * paint


def circuit(X: np.ndarray) -> np.ndarray:
    """The midpoint voltage of a transformerless push-pull amplifier, from Ben-Ari and Steinberg."""
    base1, base2, feedback, collector1, collector2, gain = X.T
    load = gain * (collector2 + 9)
    return ((12 * base2 / (base1 + base2) + 0.74 + 0.74 * feedback / collector1) * load + 11.35 * feedback) / (
        load + feedback
    )


def piston(X: np.ndarray) -> np.ndarray:
    """The cycle time of a piston, from Kenett and Zacks."""
    mass, area, volume, spring, pressure, ambient, gas = X.T
    force, energy = pressure * area + 19.62 * mass - spring * volume / area, pressure * volume * ambient / gas
    swept = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * energy) - force)
    return 2 * np.pi * np.sqrt(mass / (spring + area**2 * energy / swept**2))


def robot_arm(X: np.ndarray) -> np.ndarray:
    """The reach of a plane arm: the lengths of its segments, then their angles."""
    lengths, angles = np.hsplit(X, 2)
    return np.abs((lengths * np.exp(1j * np.cumsum(angles, axis=1))).sum(axis=1))


def friedman(X: np.ndarray) -> np.ndarray:
    """Five inputs matter; any others do not."""
    return 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]


def resonance(X: np.ndarray) -> np.ndarray:
    """The amplitude of a driven, damped mass on a spring."""
    mass, stiffness, damping, frequency = X.T
    return 1 / np.hypot(stiffness - mass * frequency**2, damping * frequency)


def shock(X: np.ndarray) -> np.ndarray:
    """A steep, curved front on a gentle slope."""
    return np.tanh(15 * (X[:, 0] - 0.3 - 0.4 * X[:, 1] ** 2)) + X[:, 2] * X[:, 1]


def worst_mode(X: np.ndarray) -> np.ndarray:
    """The largest of three stresses, which has kinks."""
    a, b, c, d = X.T
    return np.max([a / b, 0.8 * c * d, 1.5 / (a + d)], axis=0)


@dataclass(frozen=True)
class Response:
    formula: Callable[[np.ndarray], np.ndarray]
    bounds: Sequence[tuple[float, float]]
    noise: float = 0.0

    def sample(self, rows: int, seed: int, tests: int = 2000) -> tuple[np.ndarray, ...]:
        """A Latin hypercube and its outputs, then random test rows and theirs. `noise` is a share of the deviation."""
        rng, (low, high) = np.random.default_rng(seed), np.transpose(self.bounds)
        unit = np.vstack([qmc.LatinHypercube(len(low), rng=rng).random(rows), rng.random((tests, len(low)))])
        X = low + (high - low) * unit
        y = self.formula(X)
        y = y + self.noise * np.nanstd(y) * rng.standard_normal(len(y))
        return X[:rows], y[:rows], X[rows:], y[rows:]


def _by_row(function: Callable[[np.ndarray], float], bounds: Sequence[tuple[float, float]]) -> Response:
    return Response(partial(np.apply_along_axis, function, 1), bounds)


def _output(problem: Problem, column: int) -> Response:
    return Response(lambda X: outputs(problem, X)[:, column], list(zip(problem.xl, problem.xu, strict=True)))


_WING = [(150, 200), (220, 300), (6, 10), (-10, 10), (16, 45), (0.5, 1), (0.08, 0.18), (2.5, 6), (1700, 2500)]
_PISTON = [(30, 60), (0.005, 0.02), (0.002, 0.01), (1000, 5000), (9e4, 11e4), (290, 296), (340, 360)]

EXACT = {
    "wing_weight": Response(wing_weight, [*_WING, (0.025, 0.08)]),
    "circuit": Response(circuit, [(50, 150), (25, 70), (0.5, 3), (1.2, 2.5), (0.25, 1.2), (50, 300)]),
    "piston": Response(piston, _PISTON),
    "robot_arm": Response(robot_arm, [(0, 1)] * 3 + [(0, 2 * np.pi)] * 3),
    "friedman": Response(friedman, [(0, 1)] * 10),
    "resonance": Response(resonance, [(1, 2), (1, 3), (0.2, 0.6), (0.5, 2)]),
    "shock": Response(shock, [(0, 1)] * 3),
    "worst_mode": Response(worst_mode, [(0.5, 1.5)] * 4),
    "truss_stress": _output(ten_bar_truss(), 1),
    "weld_shear": _output(engineering.welded_beam(), 1),
    "branin": _by_row(functions.branin, functions.BRANIN_BOUNDS),
    "goldstein_price": _by_row(functions.goldstein_price, [(-2, 2)] * 2),
    "hartmann3": _by_row(functions.hartmann, [(0, 1)] * 3),
    "ackley": _by_row(functions.ackley, [(-2, 3)] * 3),
    "griewank": _by_row(functions.griewank, [(-4, 5)] * 4),
    "levy": _by_row(functions.levy, [(-10, 10)] * 4),
    "zakharov": _by_row(functions.zakharov, [(-5, 10)] * 6),
    "turned_rosenbrock": _output(functions.moved(functions.rosenbrock, 4, 2), 0),
    "turned_powers": _output(functions.moved(functions.different_powers, 12, 5), 0),
    "allinit": Response(FUNCTIONS["allinit"].formula, [(-1, 1)] * 4),
}
NOISY = {
    f"noisy_{name}": Response(EXACT[name].formula, EXACT[name].bounds, noise)
    for name, noise in {"piston": 0.05, "friedman": 0.2, "shock": 0.1, "hartmann3": 0.3, "wing_weight": 0.5}.items()
}
RESPONSES = EXACT | NOISY
