"""Truss sizing by finite elements: the lightest bars that keep stresses and displacements within limits."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pymoo.core.problem import ElementwiseProblem

YOUNG = 1e4  # ksi, aluminium
DENSITY = 0.1  # lb per cubic inch


class Truss(ElementwiseProblem):
    """Pin-jointed linear bars; the variables are their areas.

    nodes  coordinates, with the free nodes first
    bars   pairs of node indices
    loads  the force on each free node
    """

    def __init__(
        self,
        nodes: ArrayLike,
        bars: ArrayLike,
        loads: ArrayLike,
        areas: tuple[float, float],
        max_stress: float,
        max_displacement: float,
    ) -> None:
        nodes, (start, end) = np.array(nodes, dtype=float), np.transpose(bars)
        self.loads = np.ravel(loads)
        self.lengths = np.linalg.norm(nodes[end] - nodes[start], axis=1)
        self.max_stress, self.max_displacement = max_stress, max_displacement
        # Row i turns the displacements of the free nodes into the strain of bar i.
        strain = np.zeros((len(start), *nodes.shape))
        strain[np.arange(len(start)), end] = (nodes[end] - nodes[start]) / self.lengths[:, None] ** 2
        strain[np.arange(len(start)), start] = -strain[np.arange(len(start)), end]
        self.strain = strain.reshape(len(start), -1)[:, : self.loads.size]
        super().__init__(n_var=len(start), n_ieq_constr=len(start) + self.loads.size, xl=areas[0], xu=areas[1])

    def solve(self, areas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the stress in each bar and the displacements of the free nodes."""
        stiffness = YOUNG * (self.strain.T * areas * self.lengths) @ self.strain
        displacements = np.linalg.solve(stiffness, self.loads)
        return YOUNG * self.strain @ displacements, displacements

    def _evaluate(self, x: np.ndarray, out: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        stresses, displacements = self.solve(x)
        out["F"] = DENSITY * self.lengths @ x
        out["G"] = np.abs(np.r_[stresses / self.max_stress, displacements / self.max_displacement]) - 1


def ten_bar_truss() -> Truss:
    """The two-bay cantilever with 100 kips on each lower node. A second local optimum weighs 5076.67 lb."""
    return Truss(
        nodes=[(720, 360), (720, 0), (360, 360), (360, 0), (0, 360), (0, 0)],
        bars=[(4, 2), (2, 0), (5, 3), (3, 1), (2, 3), (0, 1), (4, 3), (5, 2), (2, 1), (3, 0)],
        loads=[(0, 0), (0, -100), (0, 0), (0, -100)],
        areas=(0.1, 35),
        max_stress=25,
        max_displacement=2,
    )
