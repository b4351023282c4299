"""Plane problems on scikit-fem's quadratic elements. Triangle meshes each design anew, so outputs carry mesh noise."""

from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline

from problems.formula import Formula

HALF_WIDTH, HALF_HEIGHT, POISSON = 150.0, 80.0, 0.3  # mm


def meshed(outline: np.ndarray, largest_area: float, quadratic: bool = True) -> Any:
    """Quadratic or linear elements in a polygon, whose corners become the first nodes."""
    import skfem
    import triangle

    corners = np.arange(len(outline))
    polygon = {"vertices": outline, "segments": np.c_[corners, np.roll(corners, -1)]}
    mesh = triangle.triangulate(polygon, f"pq28a{largest_area:.10f}")
    mesh = skfem.MeshTri(mesh["vertices"].T.copy(), mesh["triangles"].T.copy())
    return skfem.Basis(mesh, skfem.ElementTriP2() if quadratic else skfem.ElementTriP1(), intorder=2)


def rim_stress(rim: np.ndarray, pull: tuple[float, float], quadratic: bool = True) -> np.ndarray:
    """The stress along each side of a hole in a quarter plate, whose edges are pulled in x and y."""
    import skfem
    from scipy.sparse import bmat

    corners = [(0, HALF_HEIGHT), (HALF_WIDTH, HALF_HEIGHT), (HALF_WIDTH, 0)]
    basis = meshed(np.vstack([rim, corners]), 250, quadratic)
    xx, xy, yy = (
        skfem.BilinearForm(lambda u, v, _, i=i, j=j: v.grad[i] * u.grad[j]).assemble(basis)
        for i, j in ((0, 0), (0, 1), (1, 1))
    )
    shear = (1 - POISSON) / 2
    coupling = POISSON * xy + shear * xy.T
    stiffness = bmat([[xx + shear * yy, coupling], [coupling.T, yy + shear * xx]], "csr") / (1 - POISSON**2)
    loads = []
    for axis, edge in enumerate([HALF_WIDTH, HALF_HEIGHT]):
        facets = basis.mesh.facets_satisfying(lambda p, axis=axis, edge=edge: np.isclose(p[axis], edge))
        loads.append(pull[axis] * skfem.LinearForm(lambda v, _: v).assemble(basis.boundary(facets)))
    mirrored = np.flatnonzero(abs(basis.doflocs.ravel()) < 1e-9)
    moves = skfem.solve(*skfem.condense(stiffness, np.concatenate(loads), D=mirrored)).reshape(2, -1).T
    sides = np.diff(rim, axis=0)
    # Young's modulus is 1, so the stress along a free edge is its strain.
    return (np.diff(moves[: len(rim)], axis=0) * sides).sum(axis=1) / (sides**2).sum(axis=1)


def plate_cutout(sides: int = 30, quadratic: bool = True) -> Formula:
    """The least peak stress in MPa around a cutout of at least 6000 mm², by six radii of a spline.

    A design fails if its cutout closes or cuts the edge of the plate.
    """
    angles = np.linspace(0, np.pi / 2, sides + 1)

    def respond(radii: np.ndarray) -> list[float]:
        radius = CubicSpline(np.linspace(0, np.pi / 2, len(radii)), radii, bc_type="clamped")(angles)
        rim = radius[:, None] * np.c_[np.cos(angles), np.sin(angles)]
        if radius.min() < 1 or (rim > [HALF_WIDTH - 1, HALF_HEIGHT - 1]).any():
            return [np.nan] * 2
        area = 2 * np.sin(angles[1]) * radius[1:] @ radius[:-1]
        return [abs(rim_stress(rim, (100, 40), quadratic)).max(), 1 - area / 6000]

    return Formula(respond, [(15, 100)] * 6, n_ieq_constr=1)


CONDUCTIVITY, FILM = 20.0, 150.0  # of stainless steel in W/(m K), and of forced air in W/(m² K)


def fin_heat(length: float, half_thicknesses: np.ndarray) -> float:
    """The heat that half a fin sheds, in W per metre of width and kelvin at its root. Lengths are in metres."""
    import skfem

    side = np.c_[np.linspace(0, length, len(half_thicknesses)), half_thicknesses]
    basis = meshed(np.vstack([side, [(length, 0), (0, 0)]]), 4e-6)
    wetted = basis.mesh.facets_satisfying(lambda p: (p > 1e-12).all(axis=0), boundaries_only=True)
    conduction = skfem.BilinearForm(lambda u, v, _: (u.grad * v.grad).sum(axis=0)).assemble(basis)
    convection = skfem.BilinearForm(lambda u, v, _: u * v).assemble(basis.boundary(wetted))
    matrix, root = CONDUCTIVITY * conduction + FILM * convection, basis.doflocs[0] < 1e-12
    excess = skfem.solve(*skfem.condense(matrix, x=root.astype(float), D=np.flatnonzero(root)))
    return (matrix @ excess)[root].sum()


def cooling_fin() -> Formula:
    """The most heat from a fin of at most 150 mm² in section, by its length and six thicknesses in mm."""

    def respond(x: np.ndarray) -> list[float]:
        length, thicknesses = x[0], x[1:]
        section = np.trapezoid(thicknesses, dx=length / (len(thicknesses) - 1))
        return [-2 * fin_heat(length / 1000, thicknesses / 2000), section - 150]

    return Formula(respond, [(10, 100)] + [(0.5, 10)] * 6, n_ieq_constr=1)
