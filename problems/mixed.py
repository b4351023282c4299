"""Problems with integer, binary and choice variables."""

import numpy as np
from pymoo.core.variable import Binary, Choice, Integer, Real

from problems import functions
from problems.engineering import vessel_outputs
from problems.formula import MixedFormula


def plate_vessel() -> MixedFormula:
    """Sandgren's air tank, with plates that come in sixteenths of an inch."""
    variables = {
        "shell": Integer(bounds=(1, 99)),
        "head": Integer(bounds=(1, 99)),
        "radius": Real(bounds=(10, 200)),
        "length": Real(bounds=(10, 200)),
    }
    return MixedFormula(
        lambda shell, head, radius, length: vessel_outputs(shell / 16, head / 16, radius, length),
        variables,
        n_ieq_constr=3,
    )


WIRE_GAUGES = [0.207, 0.225, 0.244, 0.263, 0.283, 0.307, 0.331, 0.362, 0.394, 0.4375, 0.5]


def coil_spring() -> MixedFormula:
    """Sandgren's compression spring: the least volume of wire, in whole turns of a stock gauge."""

    def respond(turns: int, coil: float, wire: float) -> np.ndarray:
        index = coil / wire
        wahl_factor = (4 * index - 1) / (4 * index - 4) + 0.615 / index
        rate = 11.5e6 * wire / (8 * turns * index**3)
        usage = [
            8000 * wahl_factor * index / (np.pi * wire**2) / 189_000,
            (1000 / rate + 1.05 * (turns + 2) * wire) / 14,
            3 / index,
            300 / rate / 6,
            1.25 * rate / 700,
        ]
        return np.r_[np.pi**2 * coil * wire**2 * (turns + 2) / 4, np.subtract(usage, 1)]

    variables = {"turns": Integer(bounds=(1, 70)), "coil": Real(bounds=(0.6, 3)), "wire": Choice(options=WIRE_GAUGES)}
    return MixedFormula(respond, variables, n_ieq_constr=5)


# Each option has a landscape of its own: (function, minimizer, least value).
_LANDSCAPES = {
    "bowl": (functions.sphere, [1, -1, 0.5], 1.5),
    "valley": (functions.zakharov, [-0.5, 1, 1], 1.2),
    "funnel": (functions.different_powers, [-1, -0.7, 1.2], 1.0),
    "ripples": (functions.levy, [0.3, 0.6, -1], 2.0),
}


def switched_landscapes() -> MixedFormula:
    """A choice that changes the function of three reals, beside an integer and a switch. The minimum is 1."""

    def respond(kind: str, count: int, bypass: bool, **reals: float) -> float:
        function, minimizer, least = _LANDSCAPES[kind]
        z = np.array([reals[name] for name in "xyz"]) - minimizer
        return least + function(z) + 0.1 * (count - 7 + z[0]) ** 2 + 0.4 * (not bypass)

    variables = {"kind": Choice(options=list(_LANDSCAPES)), "count": Integer(bounds=(0, 10)), "bypass": Binary()}
    return MixedFormula(respond, variables | {name: Real(bounds=(-2, 2)) for name in "xyz"})


LATTICE_MINIMIZER = np.array([3, -4, 1, 6, -2, 0.7, -2.4, 4.1, 1.3, -5.2])


def lattice_ellipsoid() -> MixedFormula:
    """A quadratic that couples five integers with five reals. The minimum is 0."""
    variables = {f"x{i}": (Integer if i < 5 else Real)(bounds=(-10, 10)) for i in range(10)}

    def respond(**x: float) -> float:
        return functions.sphere(np.cumsum([x[name] for name in variables] - LATTICE_MINIMIZER))

    return MixedFormula(respond, variables)


# Young's modulus in Pa, density in kg per cubic metre, allowed stress in Pa: round handbook values.
MATERIALS = {"steel": (210e9, 7850, 250e6), "aluminium": (70e9, 2700, 160e6), "titanium": (114e9, 4430, 600e6)}


def tube_outputs(material: str, gauge: int, diameter: float) -> list[float]:
    young, density, allowed_stress = MATERIALS[material]
    load, outer, inner = 2000, diameter / 1000, (diameter - 2 * gauge) / 1000
    inertia = np.pi * (outer**4 - inner**4) / 64
    mass = density * np.pi * (outer**2 - inner**2) / 4
    deflection = 1000 * load / (3 * young * inertia)
    return [mass, deflection, load * outer / (2 * inertia * allowed_stress) - 1, diameter / (40 * gauge) - 1]


def cantilever_tube() -> MixedFormula:
    """A tube, a metre long with 2 kN at its tip: mass in kg against deflection in mm, without yield or crippling."""
    variables = {
        "material": Choice(options=list(MATERIALS)),
        "gauge": Integer(bounds=(1, 8)),
        "diameter": Real(bounds=(30, 100)),
    }
    return MixedFormula(tube_outputs, variables, n_obj=2, n_ieq_constr=2)


# Pairs of plies, by the angle of their fibres, and the stiffnesses Q11, Q22, Q12 and Q66 of graphite-epoxy in GPa.
PLY_ANGLES, PLY_PAIRS, PLY_STIFFNESS = {"0": 0, "45": 45, "90": 90}, 12, (128.8, 13.2, 3.95, 6.4)


def laminate_outputs(angles: np.ndarray) -> np.ndarray:
    """For rows of angles, from the middle out: minus the buckling load, and the shortfall of the axial stiffness."""
    (q11, q22, q12, q66), c, s = PLY_STIFFNESS, np.cos(np.radians(angles)) ** 2, np.sin(np.radians(angles)) ** 2
    along = q11 * c * c + 2 * (q12 + 2 * q66) * c * s + q22 * s * s
    across = q11 * s * s + 2 * (q12 + 2 * q66) * c * s + q22 * c * c
    twist = 3 * (q11 + q22 - 2 * q12 - 4 * q66) * c * s + q12 + 2 * q66
    leverage = np.diff(np.linspace(0, 1, PLY_PAIRS + 1) ** 3)
    d11, d22, d33 = (stiffness @ leverage for stiffness in (along, across, twist))
    # A simply supported plate, four times as long as wide, with half of the axial load across it.
    loads = [(d11 * k**4 + 2 * d33 * k**2 + d22) / (k**2 + 0.5) for k in np.arange(1, 9) / 4]
    return np.stack([-np.min(loads, axis=0), 1 - along.mean(axis=-1) / 52], axis=-1)


def laminate() -> MixedFormula:
    """The stacking sequence of a symmetric plate of 48 plies, after Le Riche and Haftka. It has only choices."""
    variables = {f"pair{i}": Choice(options=list(PLY_ANGLES)) for i in range(PLY_PAIRS)}
    return MixedFormula(
        lambda **x: laminate_outputs(np.array([PLY_ANGLES[x[name]] for name in variables])), variables, n_ieq_constr=1
    )


def three_concepts() -> MixedFormula:
    """Each option has two variables of its own. The best one, at 0.3, is the worst in the middle of the box."""

    def respond(concept: str, **x: float) -> float:
        a, b, c, d, e, f = (x[name] for name in "abcdef")
        return {
            "plain": 2 * np.cosh(a - 0.45) - 1 + (b - 0.6) ** 2,
            "keen": 8 * (c - 0.85) ** 2 + 12 * np.cosh(d - 0.15) - 11.7,
            "middling": 0.8 + 3 * (e - 0.2) ** 2 + np.sin(f - 0.7) ** 2,
        }[concept]

    reals = {name: Real(bounds=(0, 1)) for name in "abcdef"}
    return MixedFormula(respond, {"concept": Choice(options=["plain", "keen", "middling"])} | reals)
