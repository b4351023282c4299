"""An airfoil shape problem on NeuralFoil, which the `airfoil` extra installs."""

from typing import Any

import numpy as np
from pymoo.core.problem import Problem
from scipy.stats import binom

REYNOLDS = 1e6
MIN_LIFT, MIN_MOMENT = 0.8, -0.1
# The thickness that a main and a rear spar need, by their place; both are shares of the chord.
SPARS = {0.3: 0.12, 0.8: 0.04}
WEIGHTS = 8


def thickness(upper: np.ndarray, lower: np.ndarray, place: float) -> np.ndarray:
    """Kulfan's shape: a round nose and a sharp tail, times a Bernstein polynomial. A row of weights a section."""
    return np.sqrt(place) * (1 - place) * (upper - lower) @ binom.pmf(np.arange(WEIGHTS), WEIGHTS - 1, place)


class Airfoil(Problem):
    """The least drag, in counts, with enough lift, a bounded pitching moment and room for two spars.

    The 17 variables are eight Kulfan weights of the upper side, eight of the lower, and the angle of attack in degrees.
    """

    def __init__(self) -> None:
        xl = np.r_[[0.1] * WEIGHTS, -0.25, [-0.2] * (WEIGHTS - 1), 0]
        xu = np.r_[[0.35] * WEIGHTS, -0.08, [0.1] * (WEIGHTS - 1), 6]
        super().__init__(n_var=len(xl), n_ieq_constr=2 + len(SPARS), xl=xl, xu=xu)

    def _evaluate(self, X: np.ndarray, out: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        from neuralfoil import get_aero_from_kulfan_parameters

        upper, lower, angle = X[:, :WEIGHTS], X[:, WEIGHTS:-1], X[:, -1]
        shape = {"upper_weights": upper.T, "lower_weights": lower.T, "leading_edge_weight": 0, "TE_thickness": 0}
        aero = get_aero_from_kulfan_parameters(shape, alpha=angle, Re=REYNOLDS, model_size="large")
        spars = [1 - thickness(upper, lower, place) / needed for place, needed in SPARS.items()]
        out["F"] = 1e4 * aero["CD"]
        out["G"] = np.column_stack([1 - aero["CL"] / MIN_LIFT, aero["CM"] / MIN_MOMENT - 1, *spars])
