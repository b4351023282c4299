"""Each optimum in the catalog, against a published design and against solvers that do not know it."""

from itertools import product

import numpy as np
import pytest
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.optimize import minimize as pymoo_minimize
from scipy.optimize import minimize

from problems import fronts, functions, mixed
from problems.catalog import CASES, G_PROBLEMS
from problems.formula import outputs
from problems.fronts import Front


def names_in(*groups):
    return [name for name, case in CASES.items() if case.group in groups]


PUBLISHED = {
    "goldstein_price": [0, -1],
    "branin": [np.pi, 2.275],
    "hartmann3": [0.114614, 0.555649, 0.852547],
    "hartmann6": [0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573],
    "shekel": [4, 4, 4, 4],
    "michalewicz5": [2.202906, 1.570796, 1.284992, 1.923058, 1.72047],
    "styblinski_tang6": [-2.903534] * 6,
    "three_bar_truss": [0.788675, 0.408248],
    "spring": [0.051689, 0.356718, 11.288966],
    "pressure_vessel": [0.778169, 0.384649, 40.319619, 200],
    "welded_beam": [0.20573, 3.470489, 9.036624, 0.20573],
    "stepped_cantilever": [6.016, 5.3092, 4.4943, 3.5015, 2.1527],
    "speed_reducer": [3.5, 0.7, 17, 7.3, 7.71532, 3.350215, 5.286654],
    "ten_bar_truss": [30.5218, 0.1, 23.1999, 15.2229, 0.1, 0.5514, 7.4572, 21.0364, 21.5284, 0.1],
    "plate_vessel": {"shell": 13, "head": 7, "radius": 42.098446, "length": 176.636596},
    "coil_spring": {"turns": 9, "coil": 1.223041, "wire": 0.283},
}
BY_CONSTRUCTION = {
    "three_concepts": {"concept": "keen", "a": 0, "b": 0, "c": 0.85, "d": 0.15, "e": 0, "f": 0},
    "switched_landscapes": {"kind": "funnel", "count": 7, "bypass": True, "x": -1, "y": -0.7, "z": 1.2},
    "lattice_ellipsoid": {f"x{i}": value for i, value in enumerate(mixed.LATTICE_MINIMIZER)},
}


def optimal_design(name):
    problem = CASES[name].make()
    if name[1:].isdigit():
        return np.atleast_2d(problem.pareto_set())[0]  # the G-problems hold theirs in code, with no download
    known = PUBLISHED | BY_CONSTRUCTION
    return known[name] if name in known else functions.minimizer(problem.n_var, problem.xu[0])


def polish(problem, start):
    """SLSQP in the unit cube; the objective, or infinity if it ends infeasible."""
    span, n_ieq = problem.xu - problem.xl, problem.n_ieq_constr
    known = {}

    def respond(u):
        if u.tobytes() not in known:
            known[u.tobytes()] = outputs(problem, (problem.xl + span * u)[None])[0]
        return known[u.tobytes()]

    scale = abs(respond(start)[0])
    constraints = [{"type": "ineq", "fun": lambda u: -respond(u)[1 : 1 + n_ieq]}] * bool(n_ieq)
    constraints += [{"type": "eq", "fun": lambda u: respond(u)[1 + n_ieq :]}] * bool(problem.n_eq_constr)
    settings = {"method": "SLSQP", "bounds": [(0, 1)] * len(start), "options": {"ftol": 1e-12, "maxiter": 150}}
    y = respond(minimize(lambda u: respond(u)[0] / scale, start, constraints=constraints, **settings).x)
    return y[0] if np.r_[y[1 : 1 + n_ieq], abs(y[1 + n_ieq :])].max(initial=0) < 1e-6 else np.inf


@pytest.mark.parametrize("name", [*PUBLISHED, *BY_CONSTRUCTION])
def test_the_known_design_is_feasible_and_scores_the_optimum(name):
    y = outputs(CASES[name].make(), np.array([optimal_design(name)]))[0]
    assert y[0] == pytest.approx(CASES[name].optimum, rel=1e-5)
    assert (y[1:] < 1e-4).all()


@pytest.mark.parametrize("name", [name for name in names_in("smooth", "rugged") if name not in PUBLISHED])
def test_a_moved_function_is_zero_at_its_minimizer_and_positive_elsewhere(name):
    problem, best = CASES[name].make(), optimal_design(name)
    steps = np.random.default_rng(0).normal(size=(60, problem.n_var)) * np.logspace(-3, 1, 60)[:, None]
    assert outputs(problem, best[None]) == pytest.approx(CASES[name].optimum, abs=1e-12)
    assert (outputs(problem, best + steps) > 0).all()


@pytest.mark.parametrize("name", [f"g{number}" for number in G_PROBLEMS])
def test_slsqp_from_pymoos_design_ends_at_the_optimum_of_a_g_problem(name):
    problem = CASES[name].make()
    start = (optimal_design(name) - problem.xl) / (problem.xu - problem.xl)
    assert polish(problem, start) == pytest.approx(CASES[name].optimum, rel=1e-6)


@pytest.mark.parametrize("name", names_in("engineering"))
def test_slsqp_from_random_starts_finds_the_optimum_of_an_engineering_problem(name):
    if name == "airfoil":
        pytest.importorskip("neuralfoil")
    problem = CASES[name].make()
    starts = np.random.default_rng(0).uniform(0.1, 0.7, (1 if name == "airfoil" else 3, problem.n_var))
    assert min(polish(problem, start) for start in starts) == pytest.approx(CASES[name].optimum, rel=1e-6)


def test_no_coil_spring_on_a_grid_beats_the_optimum():
    problem = CASES["coil_spring"].make()
    grid = product(range(3, 20), np.linspace(0.6, 3, 100), mixed.WIRE_GAUGES)
    Y = np.array([problem.function(*design) for design in grid])
    assert 1 <= Y[(Y[:, 1:] <= 0).all(axis=1), 0].min() / CASES["coil_spring"].optimum < 1.02


def test_no_stacking_sequence_beats_the_laminates_optimum():
    angles = 45 * np.indices([3] * mixed.PLY_PAIRS, np.int8).reshape(mixed.PLY_PAIRS, -1).T.astype(float)
    Y = mixed.laminate_outputs(angles)
    assert Y[Y[:, 1] <= 0, 0].min() == pytest.approx(CASES["laminate"].optimum)


def test_the_truss_is_in_equilibrium_with_its_loads():
    truss = CASES["ten_bar_truss"].make()
    areas = np.random.default_rng(0).uniform(1, 30, 10)
    forces = truss.solve(areas)[0] * areas
    # A cut through the inner bay: the diagonals carry the shear, and moments balance about the lower support.
    assert (forces[6] - forces[7]) / np.sqrt(2) == pytest.approx(200)
    assert (forces[0] + forces[6] / np.sqrt(2)) * 360 == pytest.approx(100 * 360 + 100 * 720)


def test_the_airfoils_thickness_is_aerosandboxs():
    aerosandbox = pytest.importorskip("aerosandbox")
    from problems.airfoil import thickness

    upper, lower = np.linspace(0.2, 0.3, 8), np.linspace(-0.2, 0.05, 8)
    section = aerosandbox.KulfanAirfoil(upper_weights=upper, lower_weights=lower, leading_edge_weight=0, TE_thickness=0)
    assert thickness(upper, lower, 0.3) == pytest.approx(section.local_thickness(0.3))


@pytest.mark.parametrize("name", ["zdt1_30", "zdt2_6", "zdt3_6", "zdt6_5", "bnh", "osy", "cantilever_tube"])
def test_a_stored_front_is_the_computed_one(name):
    front, stored = Front.through(fronts.SAMPLES[name]()), CASES[name].optimum
    assert np.r_[front.ideal, front.nadir, front.volume] == pytest.approx(
        np.r_[stored.ideal, stored.nadir, stored.volume], rel=1e-5, abs=1e-9
    )


@pytest.mark.parametrize("name", ["tnk", "welded_beam_2obj", "car_side_3obj", "dtlz2_3obj", "dtlz7_3obj"])
def test_nsga2_comes_close_to_a_stored_front_and_does_not_pass_it(name):
    result = pymoo_minimize(CASES[name].make(), NSGA2(eliminate_duplicates=False), ("n_gen", 80), seed=1)
    assert 0.85 < CASES[name].optimum.share(result.F) < 1


@pytest.mark.parametrize("n_obj", [3, 5])
def test_the_sphere_fronts_volume_matches_monte_carlo(n_obj):
    points = np.random.default_rng(0).uniform(0, 1.1, (200_000, n_obj))
    dominated = np.mean(np.linalg.norm(points, axis=1) > 1) * 1.1**n_obj
    assert fronts.sphere_front(n_obj).volume == pytest.approx(dominated, rel=0.01)


@pytest.mark.parametrize("name", ["hartmann3", "welded_beam", "rosenbrock4"])
def test_a_failing_region_leaves_the_optimum_reachable(name):
    (case,) = [case for other, case in CASES.items() if case.group == "failing" and other.endswith(name)]
    problem = case.make()
    assert not case.fails((optimal_design(name) - problem.xl) / (problem.xu - problem.xl), None)
