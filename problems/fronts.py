"""Pareto fronts, computed here because pymoo downloads some of its own. `python -m problems.fronts` prints them."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import moocore
import numpy as np
from pymoo.core.problem import Problem
from pymoo.problems import get_problem
from pymoo.util.ref_dirs import get_reference_directions
from scipy.optimize import minimize

from problems.formula import outputs
from problems.mixed import MATERIALS, tube_outputs

REFERENCE_POINT = 1.1


@dataclass(frozen=True)
class Front:
    """A front's extremes, and its hypervolume once they are scaled to 0 and 1."""

    ideal: tuple[float, ...]
    nadir: tuple[float, ...]
    volume: float

    @classmethod
    def through(cls, F: np.ndarray) -> "Front":
        F = moocore.filter_dominated(F)
        ideal, nadir = tuple(F.min(axis=0).tolist()), tuple(F.max(axis=0).tolist())
        return cls(ideal, nadir, cls(ideal, nadir, 1.0).share(F))

    def share(self, F: np.ndarray) -> float:
        """The share of the front's hypervolume that the points `F` dominate."""
        scaled = (F - self.ideal) / np.subtract(self.nadir, self.ideal)
        return moocore.hypervolume(scaled, ref=REFERENCE_POINT) / self.volume


def sphere_front(n_obj: int) -> Front:
    """DTLZ2's front, exactly: the reference box less an orthant of the unit ball."""
    orthant = {2: np.pi / 4, 3: np.pi / 6, 4: np.pi**2 / 32, 5: np.pi**2 / 60}[n_obj]
    return Front((0.0,) * n_obj, (1.0,) * n_obj, REFERENCE_POINT**n_obj - orthant)


def feasible_objectives(problem: Problem, X: np.ndarray) -> np.ndarray:
    Y = outputs(problem, X)
    return Y[(Y[:, problem.n_obj :] <= 1e-6).all(axis=1), : problem.n_obj]


def on_grid(problem: Problem, n_free: int, steps: int) -> np.ndarray:
    """The objectives on a grid of the first variables, with the others at their lower bounds."""
    axes = np.meshgrid(*np.linspace(problem.xl, problem.xu, steps).T[:n_free])
    X = np.tile(problem.xl, (steps**n_free, 1))
    X[:, :n_free] = np.reshape(axes, (n_free, -1)).T
    return feasible_objectives(problem, X)


def by_scalarizing(problem: Problem, scales: list[float], partitions: int) -> np.ndarray:
    """Points of a smooth front: SLSQP finds the extremes, then pushes out from a lattice between them."""
    m, span = problem.n_obj, problem.xu - problem.xl

    def respond(z: np.ndarray) -> np.ndarray:
        return outputs(problem, (problem.xl + span * z[:-1])[None])[0] / np.r_[scales, np.ones(problem.n_ieq_constr)]

    def solve(weights: np.ndarray, origin: np.ndarray) -> np.ndarray:
        def slack(z: np.ndarray) -> np.ndarray:
            y = respond(z)
            return np.r_[z[-1] - weights * (y[:m] - origin), -y[m:]]

        z = minimize(
            lambda z: z[-1] + 1e-5 * respond(z)[:m].sum(),
            np.r_[np.full(problem.n_var, 0.5), 1],
            method="SLSQP",
            bounds=[(0, 1)] * problem.n_var + [(None, None)],
            constraints={"type": "ineq", "fun": slack},
            options={"ftol": 1e-12, "maxiter": 200},
        ).x
        return problem.xl + span * z[:-1]

    extremes = np.array([solve(weights, np.zeros(m)) for weights in np.eye(m)])
    corners = outputs(problem, extremes)[:, :m] / scales
    lattice = get_reference_directions("das-dennis", m, n_partitions=partitions)
    X = [solve(1 / np.ptp(corners, axis=0), corners.min(axis=0) + np.ptp(corners, axis=0) * w) for w in lattice]
    return feasible_objectives(problem, np.vstack([extremes, X]))


def tube_points() -> np.ndarray:
    Y = np.array([tube_outputs(*x) for x in product(MATERIALS, range(1, 9), np.linspace(30, 100, 1401))])
    return Y[(Y[:, 2:] <= 0).all(axis=1), :2]


# Dense samples that hold each front, by the name of the case.
SAMPLES: dict[str, Callable[[], np.ndarray]] = {
    "zdt1_30": lambda: on_grid(get_problem("zdt1"), 1, 20_000),
    "zdt2_6": lambda: on_grid(get_problem("zdt2"), 1, 20_000),
    "zdt3_6": lambda: on_grid(get_problem("zdt3"), 1, 20_000),
    "zdt6_5": lambda: on_grid(get_problem("zdt6"), 1, 20_000),
    "dtlz7_3obj": lambda: on_grid(get_problem("dtlz7", n_var=6, n_obj=3), 2, 400),
    "bnh": lambda: on_grid(get_problem("bnh"), 2, 500),
    "tnk": lambda: on_grid(get_problem("tnk"), 2, 1500),
    "osy": lambda: osy_points(),
    "welded_beam_2obj": lambda: by_scalarizing(get_problem("welded_beam"), [30, 0.01], 400),
    "car_side_3obj": lambda: by_scalarizing(get_problem("carside"), [20, 0.5, 2], 40),
    "cantilever_tube": tube_points,
}


def osy_points() -> np.ndarray:
    """The five straight pieces of Osyczka and Kundu's Pareto set."""
    pieces = [
        ([5, 1, 1, 0, 5, 0], [5, 1, 5, 0, 5, 0]),
        ([5, 1, 1, 0, 1, 0], [5, 1, 5, 0, 1, 0]),
        ([4.056, 2.056 / 3, 1, 0, 1, 0], [5, 1, 1, 0, 1, 0]),
        ([0, 2, 1, 0, 1, 0], [0, 2, 3.732, 0, 1, 0]),
        ([0, 2, 1, 0, 1, 0], [1, 1, 1, 0, 1, 0]),
    ]
    return feasible_objectives(get_problem("osy"), np.vstack([np.linspace(*ends, 2000) for ends in pieces]))


if __name__ == "__main__":
    for name, sample in SAMPLES.items():
        front = Front.through(sample())
        ideal, nadir = (tuple(float(f"{value:.6g}") for value in point) for point in (front.ideal, front.nadir))
        print(f'"{name}": Front({ideal}, {nadir}, {front.volume:.6f}),', flush=True)
