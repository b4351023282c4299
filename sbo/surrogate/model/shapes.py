"""The curves that atoms are made of: of a ridge across its direction, and of a radial atom about its centre."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import expit

Curve = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

LARGEST_EXPONENT, LEAST_LOGGED = 300.0, 1e-200


def _tanh(t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    value = np.tanh(t)
    return value, 1 - value * value


def _softplus(t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.logaddexp(0, t), expit(t)


def _swish(t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """t / (1 + exp(−t)), through tanh, which NumPy vectorizes and which cannot overflow."""
    gate = np.tanh(0.5 * t)
    gate += 1
    gate *= 0.5
    value = t * gate
    slope = 1 - gate
    slope *= value
    slope += gate
    return value, slope


def _sine(t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.sin(t), np.cos(t)


def _exp(t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    value = np.exp(t.clip(-LARGEST_EXPONENT, LARGEST_EXPONENT))
    return value, value * (np.abs(t) < LARGEST_EXPONENT)


def _log(t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    positive = np.maximum(t, LEAST_LOGGED)
    return np.log(positive), (t > LEAST_LOGGED) / positive


def _power(degree: int, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Arabas and Dydyński's odd powers, which saturate at ±1."""
    size = np.minimum(np.abs(t), 1)
    below = size ** (degree - 1)
    return np.sign(t) * below * size, degree * below * (size < 1)


def _gaussian(squared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    value = np.exp(-0.5 * np.minimum(squared, 200))  # the cap avoids slow subnormal numbers
    return value, -0.5 * value


def _matern52(squared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    r = np.sqrt(5 * np.minimum(squared, 2000))
    decay = np.exp(-r)
    first = (1 + r) * decay
    return first + r * r * decay / 3, -5 / 6 * first


def _matern32(squared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    r = np.sqrt(3 * np.minimum(squared, 3000))
    decay = np.exp(-r)
    return (1 + r) * decay, -1.5 * decay


def _gaussian_bends(squared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    value = _gaussian(squared)[0]
    return value / 4, -value / 8


def _matern52_bends(squared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    r = np.sqrt(5 * np.minimum(squared, 2000))
    second = 25 / 12 * np.exp(-r)
    # The third has a pole at the centre, where it is only ever multiplied by the offset to the fourth power.
    return second, -2.5 * second / np.maximum(r, 1e-8)


# Each gives a value and its derivative: in θ·z + b for a ridge, in the squared scaled distance for a radial shape.
RIDGE_SHAPES: dict[str, Curve] = {"tanh": _tanh, "softplus": _softplus, "sine": _sine, "swish": _swish}
RIDGE_SHAPES |= {"exp": _exp, "log": _log}
RIDGE_SHAPES |= {f"power{degree}": partial(_power, degree) for degree in range(1, 6)}
RADIAL_SHAPES: dict[str, Curve] = {"gaussian": _gaussian, "matern52": _matern52, "matern32": _matern32}
# The second and third derivatives, for the radial shapes that are smooth enough.
RADIAL_BENDS: dict[str, Curve] = {"gaussian": _gaussian_bends, "matern52": _matern52_bends}
