"""A wind turbine's blade section on NeuralFoil."""

import numpy as np

from problems.airfoil import WEIGHTS, thickness
from problems.formula import Formula

REYNOLDS, TRIP = 2e6, 0.05
PLACES = [0.5, 0.8, 0.95]


def blade_section(network: str = "large") -> Formula:
    """The lift-to-drag ratio with a soiled nose against the thickness at 30% of the chord, both to be great.

    The variables are Kulfan weights at four places on each side, and the angle of attack in degrees. A gust of 3°
    must still add lift, the pitching moment is bounded, and the sides must not cross.
    """
    from neuralfoil import get_aero_from_kulfan_parameters

    def respond(x: np.ndarray) -> list[float]:
        upper, lower = (np.interp(np.linspace(0, 3, WEIGHTS), range(4), side) for side in (x[:4], x[4:8]))
        shape = {"upper_weights": upper, "lower_weights": lower, "leading_edge_weight": 0, "TE_thickness": 0.003}
        flow = {"alpha": x[8] + np.array([0, 3]), "Re": REYNOLDS, "xtr_upper": TRIP, "xtr_lower": TRIP}
        aero = get_aero_from_kulfan_parameters(shape, **flow, model_size=network)
        lift, gust = aero["CL"]
        thinnest = min(thickness(upper, lower, place) for place in PLACES)
        limits = [0.2 - (gust - lift), -0.15 - aero["CM"][0], 0.004 - thinnest]
        return [-lift / aero["CD"][0], -thickness(upper, lower, 0.3), *limits]

    return Formula(
        respond, [(0.1, 0.5)] * 4 + [(-0.5, -0.05)] * 2 + [(-0.4, 0.3)] * 2 + [(0, 12)], n_obj=2, n_ieq_constr=3
    )
