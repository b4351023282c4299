"""Standard test functions. Those that scale to any dimension are written with their minimum, zero, at the origin."""

from collections.abc import Callable

import numpy as np
from scipy.stats import ortho_group

from problems.formula import Formula

Function = Callable[[np.ndarray], float]


def moved(function: Function, n_var: int, half_width: float, *, rotate: bool = True, instance: int = 0) -> Formula:
    """Put the minimum at `minimizer(...)` and turn the axes, so that neither centre nor coordinates give it away."""
    centre = minimizer(n_var, half_width, instance)
    rotation = ortho_group.rvs(n_var, random_state=1000 * instance + n_var) if rotate else np.eye(n_var)
    return Formula(lambda x: function(rotation @ (x - centre)), [(-half_width, half_width)] * n_var)


def minimizer(n_var: int, half_width: float, instance: int = 0) -> np.ndarray:
    return half_width * np.random.default_rng([n_var, instance]).uniform(-0.6, 0.6, n_var)


def sphere(z: np.ndarray) -> float:
    return z @ z


def ellipsoid(z: np.ndarray) -> float:
    """A quadratic with condition number 10,000."""
    return np.logspace(-2, 2, len(z)) @ z**2


def different_powers(z: np.ndarray) -> float:
    return np.sqrt(np.sum(np.abs(z) ** np.linspace(2, 6, len(z))))


def sharp_ridge(z: np.ndarray) -> float:
    return z[0] ** 2 + 10 * np.linalg.norm(z[1:])


def hidden_plane(z: np.ndarray) -> float:
    """Only two directions matter, as when many thicknesses act through a total stiffness and a total mass."""
    return np.log(np.cosh(2 * z[0])) + 2 * np.expm1(z[1] / 2) - z[1]


def zakharov(z: np.ndarray) -> float:
    ramp = np.arange(1, len(z) + 1) @ z / 2
    return z @ z + ramp**2 + ramp**4


def rosenbrock(z: np.ndarray) -> float:
    return 100 * np.sum(((z[:-1] + 1) ** 2 - z[1:] - 1) ** 2) + z[:-1] @ z[:-1]


def ackley(z: np.ndarray) -> float:
    funnel = -20 * np.expm1(-0.2 * np.linalg.norm(z) / np.sqrt(len(z)))
    return funnel + np.e - np.exp(np.cos(2 * np.pi * z).mean())


def rastrigin(z: np.ndarray) -> float:
    return z @ z + 20 * np.sum(np.sin(np.pi * z) ** 2)


def griewank(z: np.ndarray) -> float:
    return 1 + z @ z / 4000 - np.prod(np.cos(z / np.sqrt(np.arange(1, len(z) + 1))))


def levy(z: np.ndarray) -> float:
    w = z / 4
    middle = w[:-1] ** 2 @ (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2)
    return np.sin(np.pi * w[0]) ** 2 + middle + w[-1] ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)


def styblinski_tang(x: np.ndarray) -> float:
    """On [-5, 5]; the minimum is -39.166166 a variable, at -2.903534."""
    return np.sum(x**4 - 16 * x**2 + 5 * x) / 2


def michalewicz(x: np.ndarray) -> float:
    """On [0, pi]."""
    return -np.sin(x) @ np.sin(np.arange(1, len(x) + 1) * x**2 / np.pi) ** 20


BRANIN_BOUNDS = [(-5, 10), (0, 15)]


def branin(x: np.ndarray) -> float:
    """Three minima of 5 / (4 pi), one of them at (pi, 2.275)."""
    valley = x[1] - 5.1 * (x[0] / (2 * np.pi)) ** 2 + 5 * x[0] / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x[0]) + 10


def goldstein_price(x: np.ndarray) -> float:
    """On [-2, 2]; from 3, at (0, -1), to a million."""
    a, b = x
    first = 1 + (a + b + 1) ** 2 * (19 - 14 * a + 3 * a**2 - 14 * b + 6 * a * b + 3 * b**2)
    return first * (30 + (2 * a - 3 * b) ** 2 * (18 - 32 * a + 12 * a**2 + 48 * b - 36 * a * b + 27 * b**2))


_HARTMANN_DEPTHS = np.array([1.0, 1.2, 3.0, 3.2])
_HARTMANN_SHARPNESS = {
    3: [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]],
    6: [[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14], [3, 3.5, 1.7, 10, 17, 8], [17, 8, 0.05, 10, 0.1, 14]],
}
_HARTMANN_CENTRES = {
    3: [[0.3689, 0.117, 0.2673], [0.4699, 0.4387, 0.747], [0.1091, 0.8732, 0.5547], [0.0381, 0.5743, 0.8828]],
    6: [
        [0.1312, 0.1696, 0.5569, 0.0124, 0.8283, 0.5886],
        [0.2329, 0.4135, 0.8307, 0.3736, 0.1004, 0.9991],
        [0.2348, 0.1451, 0.3522, 0.2883, 0.3047, 0.665],
        [0.4047, 0.8828, 0.8732, 0.5743, 0.1091, 0.0381],
    ],
}


def hartmann(x: np.ndarray) -> float:
    """Four Gaussian wells in the unit cube of 3 or 6 variables."""
    distances = np.sum(_HARTMANN_SHARPNESS[len(x)] * (x - _HARTMANN_CENTRES[len(x)]) ** 2, axis=1)
    return -_HARTMANN_DEPTHS @ np.exp(-distances)


_SHEKEL_CENTRES = np.array([[4, 4, 4, 4], [1, 1, 1, 1], [8, 8, 8, 8], [6, 6, 6, 6], [3, 7, 3, 7]])
_SHEKEL_WIDTHS = np.array([0.1, 0.2, 0.2, 0.4, 0.4])


def shekel(x: np.ndarray) -> float:
    """Five narrow wells in [0, 10] of 4 variables."""
    return -np.sum(1 / (np.sum((x - _SHEKEL_CENTRES) ** 2, axis=1) + _SHEKEL_WIDTHS))
