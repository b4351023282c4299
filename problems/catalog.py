"""The named cases. `tests/problems` checks each optimum against its published design or an independent solver.

The sources of the engineering optima:

three_bar_truss, spring, pressure_vessel    the CEC 2020 real-world suite: RC20, RC17 and RC18
welded_beam         the accepted best for Coello's form of the problem
stepped_cantilever  the accepted best for Svanberg's beam
speed_reducer       the accepted best with both shafts at least 7.3 long
car_side            SLSQP on pymoo's `carside`, for weight alone
ten_bar_truss       the accepted best for the single load case
plate_vessel        proved by Yang, Huyck, Karamanoglu and Khan, arXiv:1403.7793
coil_spring         the accepted best for Sandgren's spring
"""

from dataclasses import replace
from functools import partial

import numpy as np
from pymoo.problems import get_problem

from problems import engineering, functions, mixed
from problems.airfoil import Airfoil
from problems.formula import Formula
from problems.fronts import Front, sphere_front
from problems.functions import moved
from problems.simulators.cases import SIMULATED
from problems.trial import Case
from problems.truss import ten_bar_truss

SMOOTH = {
    "goldstein_price": (partial(Formula, functions.goldstein_price, [(-2, 2)] * 2), 3.0, 50),
    "rosenbrock2": (partial(moved, functions.rosenbrock, 2, 2), 0.0, 50),
    "rosenbrock4": (partial(moved, functions.rosenbrock, 4, 2), 0.0, 100),
    "rosenbrock10": (partial(moved, functions.rosenbrock, 10, 2), 0.0, 500),
    "zakharov5": (partial(moved, functions.zakharov, 5, 5), 0.0, 100),
    "sharp_ridge5": (partial(moved, functions.sharp_ridge, 5, 5), 0.0, 100),
    "hidden_plane12": (partial(moved, functions.hidden_plane, 12, 5), 0.0, 80),
    "hidden_plane24": (partial(moved, functions.hidden_plane, 24, 5), 0.0, 150),
    "powers6": (partial(moved, functions.different_powers, 6, 5), 0.0, 100),
    "powers30": (partial(moved, functions.different_powers, 30, 5), 0.0, 500),
    "ellipsoid8": (partial(moved, functions.ellipsoid, 8, 5), 0.0, 100),
    "ellipsoid20": (partial(moved, functions.ellipsoid, 20, 5), 0.0, 300),
    "sphere50": (partial(moved, functions.sphere, 50, 5), 0.0, 200),
}

RUGGED = {
    "branin": (partial(Formula, functions.branin, functions.BRANIN_BOUNDS), 5 / (4 * np.pi), 30),
    "hartmann3": (partial(Formula, functions.hartmann, [(0, 1)] * 3), -3.862780, 40),
    "hartmann6": (partial(Formula, functions.hartmann, [(0, 1)] * 6), -3.322368, 100),
    "shekel": (partial(Formula, functions.shekel, [(0, 10)] * 4), -10.153200, 150),
    "michalewicz5": (partial(Formula, functions.michalewicz, [(0, np.pi)] * 5), -4.687658, 150),
    "styblinski_tang6": (partial(Formula, functions.styblinski_tang, [(-5, 5)] * 6), -39.166166 * 6, 100),
    "rastrigin5": (partial(moved, functions.rastrigin, 5, 5), 0.0, 100),
    "ackley6": (partial(moved, functions.ackley, 6, 15), 0.0, 100),
    "ackley30": (partial(moved, functions.ackley, 30, 15, rotate=False), 0.0, 500),
    "levy8": (partial(moved, functions.levy, 8, 10), 0.0, 100),
    "levy50": (partial(moved, functions.levy, 50, 10, rotate=False), 0.0, 1000),
    "griewank10": (partial(moved, functions.griewank, 10, 600), 0.0, 200),
}

# The CEC 2006 problems (Liang and others), by number: (optimum, budget). Numbers 3, 5, 13, 14 and 15 have equalities;
# the tolerance on those lets a design fall slightly below the optimum.
G_PROBLEMS = {
    1: (-15.0, 100),
    3: (-1.0, 200),
    4: (-30665.538672, 40),
    5: (5126.498110, 60),
    6: (-6961.813876, 40),
    7: (24.306209, 100),
    8: (-0.09582504, 60),
    9: (680.630057, 100),
    10: (7049.248022, 100),
    13: (0.05394984, 100),
    14: (-47.761091, 150),
    15: (961.715172, 50),
    16: (-1.905155, 100),
    18: (-np.sqrt(3) / 2, 100),
    19: (32.655593, 200),
    24: (-5.508013, 30),
}

ENGINEERING = {
    "three_bar_truss": (engineering.three_bar_truss, 263.895843, 30),
    "spring": (engineering.spring, 0.01266523, 60),
    "pressure_vessel": (engineering.pressure_vessel, 5885.332774, 60),
    "welded_beam": (engineering.welded_beam, 1.724852, 60),
    "stepped_cantilever": (engineering.stepped_cantilever, 1.339956, 60),
    "speed_reducer": (engineering.speed_reducer, 2994.471066, 50),
    "car_side": (engineering.car_side_impact, 23.585658, 60),
    "tuned_tank": (engineering.tuned_tank, 19.691502, 60),
    "ten_bar_truss": (ten_bar_truss, 5060.853660, 100),
    # Nothing is published for this one: it is the best that SLSQP finds with NeuralFoil 0.3.3.
    "airfoil": (Airfoil, 52.034037, 100),
}


def _pymoo(name: str, **sizes: int) -> partial:
    return partial(get_problem, name, **sizes)


# `python -m problems.fronts` computes these fronts.
PARETO = {
    "zdt1_30": (_pymoo("zdt1", n_var=30), Front((0, 0), (1, 1), 0.876642), 200),
    "zdt2_6": (_pymoo("zdt2", n_var=6), Front((0, 0), (1, 1), 0.543308), 60),
    "zdt3_6": (_pymoo("zdt3", n_var=6), Front((0, -0.773369), (0.851843, 1), 0.727429), 100),
    "zdt6_5": (_pymoo("zdt6", n_var=5), Front((0.280775, 0), (1, 0.921165), 0.616201), 100),
    "dtlz2_3obj": (_pymoo("dtlz2", n_var=6, n_obj=3), sphere_front(3), 100),
    "dtlz2_5obj": (_pymoo("dtlz2", n_var=8, n_obj=5), sphere_front(5), 150),
    "dtlz7_3obj": (_pymoo("dtlz7", n_var=6, n_obj=3), Front((0, 0, 2.61401), (0.859649, 0.859649, 6), 0.600664), 100),
    "bnh": (_pymoo("bnh"), Front((0, 4), (136, 50), 1.025280), 40),
    "tnk": (_pymoo("tnk"), Front((0.0440116, 0.0440116), (1.03742, 1.03742), 0.516668), 60),
    "osy": (_pymoo("osy"), Front((-274, 4), (-42, 76), 0.968829), 80),
    "welded_beam_2obj": (_pymoo("welded_beam"), Front((2.38096, 0.00043904), (36.4209, 0.0157592), 1.142978), 100),
    "car_side_3obj": (_pymoo("carside"), Front((23.5857, 3.58525, 10.6106), (42.768, 4, 12.4982), 0.824329), 100),
}

MIXED = {
    "plate_vessel": (mixed.plate_vessel, 6059.714335, 60),
    "coil_spring": (mixed.coil_spring, 2.658559, 60),
    "switched_landscapes": (mixed.switched_landscapes, 1.0, 80),
    "lattice_ellipsoid": (mixed.lattice_ellipsoid, 0.0, 100),
    "three_concepts": (mixed.three_concepts, 0.3, 45),
    "laminate": (mixed.laminate, -150.937693, 60),
    "cantilever_tube": (mixed.cantilever_tube, Front((1.30822, 1.28797), (18.1509, 71.5871), 1.161228), 60),
}

CASES = {
    name: Case(group, *entry)
    for group, entries in {
        "smooth": SMOOTH,
        "rugged": RUGGED,
        "constrained": {f"g{number}": (_pymoo(f"g{number}"), *entry) for number, entry in G_PROBLEMS.items()},
        "engineering": ENGINEERING,
        "pareto": PARETO,
        "mixed": MIXED,
    }.items()
    for name, entry in entries.items()
}


def _noisy(name: str, noise: float, budget: int) -> dict[str, Case]:
    return {f"noisy_{name}": replace(CASES[name], group="noisy", noise=noise, budget=budget)}


CASES |= _noisy("branin", 1.0, 50) | _noisy("hartmann3", 0.1, 60) | _noisy("powers6", 0.5, 100)
CASES |= _noisy("car_side", 0.3, 80) | _noisy("zdt2_6", 0.05, 80)

# No failing region covers the optimum, but those of the first two cases pass close to it.
CASES |= {
    "failing_hartmann3": replace(
        CASES["hartmann3"], group="failing", budget=60, fails=lambda u, _: u[1] + u[2] > 1.45 or u[0] > 0.7
    ),
    "failing_welded_beam": replace(
        CASES["welded_beam"], group="failing", budget=80, fails=lambda u, _: u[2] - u[3] > 0.88 or u[1] < 0.25
    ),
    "flaky_powers6": replace(CASES["powers6"], group="failing", fails=lambda _, rng: rng.random() < 0.15),
    "penalty_rosenbrock4": replace(CASES["rosenbrock4"], group="failing", fails=lambda u, _: u[0] < 0.1, failure=1e12),
}

CASES |= SIMULATED
