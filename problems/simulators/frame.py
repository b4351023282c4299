"""A steel moment frame on OpenSees, with second-order (P-delta) columns. Units are N and m."""

from itertools import product

import numpy as np

from problems.formula import Formula

STOREYS, BAYS, HEIGHT, SPAN = 5, 3, 3.6, 7.0
YOUNG, DENSITY, ALLOWED_STRESS, ALLOWED_DRIFT = 210e9, 7850, 235e6, HEIGHT / 400
FLOOR_LOAD, WIND = 40e3, 45e3  # per metre of beam, and per floor
OUTER, INNER, BEAM = range(3)


def node(floor: int, line: int) -> int:
    return floor * (BAYS + 1) + line + 1


# Each member's storey, kind and two nodes.
MEMBERS = [
    (storey, INNER if 0 < line < BAYS else OUTER, node(storey, line), node(storey + 1, line))
    for storey, line in product(range(STOREYS), range(BAYS + 1))
] + [
    (storey, BEAM, node(storey + 1, bay), node(storey + 1, bay + 1))
    for storey, bay in product(range(STOREYS), range(BAYS))
]


def analyse(area: np.ndarray, inertia: np.ndarray, floor_load: float = FLOOR_LOAD) -> tuple[np.ndarray, np.ndarray]:
    """Each storey's drift and each member's six end forces, from sections indexed by storey and kind."""
    import openseespy.opensees as ops

    ops.wipe()
    ops.model("basic", "-ndm", 2, "-ndf", 3)
    for floor, line in product(range(STOREYS + 1), range(BAYS + 1)):
        ops.node(node(floor, line), line * SPAN, floor * HEIGHT)
    ops.fixY(0.0, 1, 1, 1)
    ops.geomTransf("PDelta", 1)
    ops.geomTransf("Linear", 2)
    ops.timeSeries("Constant", 1)
    ops.pattern("Plain", 1, 1)
    for tag, (storey, kind, *ends) in enumerate(MEMBERS, 1):
        section = area[storey, kind], YOUNG, inertia[storey, kind]
        ops.element("elasticBeamColumn", tag, *ends, *section, 2 if kind == BEAM else 1)
        if kind == BEAM:
            ops.eleLoad("-ele", tag, "-type", "-beamUniform", -floor_load)
    for floor in range(1, STOREYS + 1):
        ops.load(node(floor, 0), WIND, 0.0, 0.0)
    ops.constraints("Plain")
    ops.numberer("Plain")
    ops.system("BandGeneral")
    ops.test("FixedNumIter", 6)
    ops.algorithm("Newton")
    ops.integrator("LoadControl", 1.0)
    ops.analysis("Static")
    ops.analyze(1)
    sway = [ops.nodeDisp(node(floor, 0), 1) for floor in range(STOREYS + 1)]
    return np.diff(sway), np.array([ops.eleResponse(tag + 1, "localForce") for tag in range(len(MEMBERS))])


def steel_frame() -> Formula:
    """The least mass in tonnes, under limits on each storey's drift and on the stress in each group of members.

    The outer columns, inner columns and beams of each storey are welded I-sections: a depth in mm, and the area of
    a flange in mm². A web is a sixtieth as thick as it is deep.
    """
    groups = tuple(np.array(MEMBERS).T[:2])
    beams = groups[1] == BEAM

    def respond(x: np.ndarray) -> np.ndarray:
        depth, flange = x.reshape(2, STOREYS, 3) * np.array([1e-3, 1e-6])[:, None, None]
        web = depth**2 / 60
        area, inertia = 2 * flange + web, depth**2 * (flange / 2 + web / 12)
        drift, forces = analyse(area, inertia)
        midspan = beams * (forces[:, 1] * SPAN / 2 - forces[:, 2] - FLOOR_LOAD * SPAN**2 / 8)
        moment = abs(np.array([forces[:, 2], forces[:, 5], midspan])).max(axis=0)
        stress = np.zeros_like(area)
        np.maximum.at(stress, groups, abs(forces[:, 0]) / area[groups] + moment * (depth / 2 / inertia)[groups])
        mass = DENSITY * area[groups] @ np.where(beams, SPAN, HEIGHT) / 1000
        return np.r_[mass, abs(drift) / ALLOWED_DRIFT - 1, stress.ravel() / ALLOWED_STRESS - 1]

    depths = [(200, 600), (200, 600), (250, 800)] * STOREYS
    return Formula(respond, depths + [(1000, 10_000)] * len(depths), n_ieq_constr=4 * STOREYS)
