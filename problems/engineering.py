"""Classic design problems in closed form. A constraint is written as demand over capacity, minus one."""

import numpy as np
from pymoo.problems.multi.carside import Carside

from problems.formula import Formula, outputs


def speed_reducer_outputs(x: np.ndarray) -> np.ndarray:
    face, module, teeth = x[:3]
    lengths, diameters = x[3:5], x[5:7]
    pinion = module * teeth
    gears = 0.7854 * face * module**2 * np.polyval([3.3333, 14.9334, -43.0934], teeth)
    shafts = diameters**2 @ (7.4777 * diameters + 0.7854 * lengths - 1.508 * face)
    shaft_stresses = np.sqrt((745 * lengths / pinion) ** 2 + [16.9e6, 157.5e6]) / (0.1 * diameters**3)
    usage = np.r_[
        27 / (face * module * pinion),
        397.5 / (face * pinion**2),
        1.93 * lengths**3 / (pinion * diameters**4),
        shaft_stresses / [1100, 850],
        pinion / 40,
        5 * module / face,
        face / (12 * module),
        ([1.5, 1.1] * diameters + 1.9) / lengths,
    ]
    return np.r_[gears + shafts, usage - 1]


def speed_reducer() -> Formula:
    """Golinski's gearbox: the least weight under limits on tooth stress, shaft stress and deflection."""
    bounds = [(2.6, 3.6), (0.7, 0.8), (17, 28), (7.3, 8.3), (7.3, 8.3), (2.9, 3.9), (5, 5.5)]
    return Formula(speed_reducer_outputs, bounds, n_ieq_constr=11)


def spring() -> Formula:
    """Arora's tension spring: the least weight under limits on deflection, shear, surge frequency and diameter."""

    def respond(x: np.ndarray) -> list[float]:
        wire, coil, turns = x
        # The published shear formula divides by coil - wire, which is zero on a plane through the box.
        with np.errstate(divide="ignore"):
            shear = coil * (4 * coil - wire) / (12566 * wire**3 * (coil - wire)) + 1 / (5108 * wire**2)
        return [
            (turns + 2) * coil * wire**2,
            1 - coil**3 * turns / (71785 * wire**4),
            shear - 1,
            1 - 140.45 * wire / (coil**2 * turns),
            (wire + coil) / 1.5 - 1,
        ]

    return Formula(respond, [(0.05, 2), (0.25, 1.3), (2, 15)], n_ieq_constr=4)


def vessel_outputs(shell: float, head: float, radius: float, length: float) -> list[float]:
    material = 0.6224 * shell * radius * length + 1.7781 * head * radius**2
    welding = shell**2 * (3.1661 * length + 19.84 * radius)
    volume = np.pi * radius**2 * (length + 4 * radius / 3)
    return [material + welding, 0.0193 * radius - shell, 0.00954 * radius - head, 1 - volume / 1_296_000]


def pressure_vessel() -> Formula:
    """Sandgren's air tank, with plates of any thickness: the least cost for 750 cubic feet."""
    return Formula(lambda x: vessel_outputs(*x), [(0.0625, 6.1875)] * 2 + [(10, 200)] * 2, n_ieq_constr=3)


def welded_beam() -> Formula:
    """Ragsdell and Phillips's bracket, in Coello's form: the least cost under stress, deflection and buckling."""
    load, span, young, shear_modulus = 6000, 14, 30e6, 12e6

    def respond(x: np.ndarray) -> np.ndarray:
        weld, seam, height, width = x
        reach = np.hypot(seam, weld + height) / 2
        direct = load / (np.sqrt(2) * weld * seam)
        polar_moment = 2 * np.sqrt(2) * weld * seam * (seam**2 / 12 + (weld + height) ** 2 / 4)
        twisting = load * (span + seam / 2) * reach / polar_moment
        buckling_load = 4.013 * young * height * width**3 / (6 * span**2)
        buckling_load *= 1 - height / (4 * span) * np.sqrt(young / shear_modulus)
        usage = [
            np.sqrt(direct**2 + direct * twisting * seam / reach + twisting**2) / 13600,
            6 * load * span / (width * height**2) / 30000,
            4 * load * span**3 / (young * height**3 * width) / 0.25,
            load / buckling_load,
            weld / width,
        ]
        return np.r_[1.10471 * weld**2 * seam + 0.04811 * height * width * (span + seam), np.subtract(usage, 1)]

    return Formula(respond, [(0.125, 2), (0.1, 10), (0.1, 10), (0.1, 2)], n_ieq_constr=5)


def three_bar_truss() -> Formula:
    """Nowacki's symmetric truss: the least volume under three stress limits."""

    def respond(x: np.ndarray) -> np.ndarray:
        outer, middle = x
        stiffness = np.sqrt(2) * outer**2 + 2 * outer * middle
        usage = np.array([np.sqrt(2) * outer + middle, middle, np.sqrt(2) * outer]) / stiffness
        return np.r_[100 * (2 * np.sqrt(2) * outer + middle), usage - 1]

    return Formula(respond, [(0.01, 1)] * 2, n_ieq_constr=3)


def stepped_cantilever() -> Formula:
    """Svanberg's beam of five hollow square sections: the least weight under a limit on the tip's deflection."""
    return Formula(lambda x: [0.0624 * x.sum(), [61, 37, 19, 7, 1] @ x**-3 - 1], [(1, 10)] * 5, n_ieq_constr=1)


def car_side_impact() -> Formula:
    """Gu's response surfaces of a side crash, as pymoo has them, with the weight as the only objective."""
    car = Carside()
    bounds = np.c_[car.xl, car.xu]
    return Formula(lambda x: np.delete(outputs(car, x[None])[0], [1, 2]), bounds, n_ieq_constr=car.n_ieq_constr)


def tuned_tank() -> Formula:
    """The cheapest coil in µH, capacitor and trimmer in nF that ring within 0.2% of 1 MHz.

    The coil has 0.1 nF of its own. The trimmer is dearer than the capacitor, so the optimum has none.
    """

    def respond(x: np.ndarray) -> list[float]:
        coil, capacitor, trimmer = x
        megahertz = 1 / (2 * np.pi * np.sqrt(1e-3 * coil * (capacitor + trimmer + 0.1)))
        return [coil + 4 * capacitor + 6 * trimmer, abs(megahertz - 1) - 0.002]

    return Formula(respond, [(1, 40), (0.2, 8), (0, 1)], n_ieq_constr=1)
