"""An expansion for every type of atom, shape and warp."""

from dataclasses import fields
from typing import get_args, get_type_hints

import numpy as np

from sbo.surrogate.model import atoms
from sbo.surrogate.model.expansion import Expansion, Term
from sbo.surrogate.model.warps import InputWarp, OutputWarp
from sbo.surrogate.outline import Input, Outline, Sum

INPUTS = (Input("a", 1, 100), Input("kind", 0, 1, ("p", "q")), Input("b", -2, 2))
COLUMNS, ATOMS = 4, 6
INPUT_WARP = InputWarp(np.array([1e-3, 0, 0, 0]), np.array([2.3, 0.5, 0.5, 0.1]), np.array([2.3, 0.5, 0.5, 2]))


def every_kind_of_atom(random):
    """Built from the source's own lists: a new type, field or shape fails here until the export knows it."""

    def ridge(inputs, shape):
        return atoms.RidgeAtoms(random.normal(size=(inputs, ATOMS)), random.normal(size=ATOMS), shape)

    values = {
        "directions": random.normal(size=(COLUMNS, ATOMS)),
        "offsets": random.normal(size=ATOMS),
        "factors": np.array([[-1, -1, -1], [0, -1, -1], [3, 3, -1], [0, 1, 3], [3, 3, 3], [2, 0, -1]]),
        "centres": random.uniform(-1, 1, (ATOMS, COLUMNS)),
        "amplitudes": random.random(4),
        "metric": random.normal(size=(COLUMNS, 3)),
        "amplitude": 1.7,
        "curvature": 0.4,
        "constant": 0.3,
        "linear": random.normal(size=COLUMNS),
        "matrix": np.cov(random.normal(size=(COLUMNS, 9))),
        "lengths": random.uniform(0.3, 2, COLUMNS),
        "shares": random.random(COLUMNS),
        "layers": (ridge(COLUMNS, "tanh"), ridge(ATOMS, "sine"), ridge(ATOMS, "softplus")),
    }
    centres, slopes = values["centres"][:4], (np.array([0, 3]), np.array([2, 1]))
    for shape in atoms.RADIAL_BENDS:
        yield f"sloped {shape}", atoms.SlopedAtoms(atoms.RadialAtoms(centres, values["metric"], 1.7, shape), *slopes)
        factors = atoms.FactorAtoms(centres, values["lengths"], values["shares"], 1.7, shape)
        yield f"sloped factor {shape}", atoms.SlopedAtoms(factors, *slopes)
    yield "sloped quadratic", atoms.SlopedAtoms(atoms.QuadraticAtoms(centres, values["amplitudes"]), *slopes)
    for kind in (kind for kind in get_args(atoms.Atoms) if kind is not atoms.SlopedAtoms):
        names = [field.name for field in fields(kind) if field.init]
        shapes = atoms.RIDGE_SHAPES if kind is atoms.RidgeAtoms else atoms.RADIAL_SHAPES
        for shape in shapes if "shape" in names else [""]:
            yield f"{kind.__name__} {shape}", kind(*(shape if name == "shape" else values[name] for name in names))


def every_kind_of_warp():
    assert [field.name for field in fields(InputWarp)] == ["floor", "centre", "radius"]
    for kind in get_args(get_type_hints(OutputWarp)["kind"]):
        for width in (0.7, -3.0):
            # The limits are close, so that predictions fall on both sides of each.
            values = {
                "kind": kind,
                "shift": 2.0,
                "width": width,
                "centre": 0.2,
                "spread": 1.3,
                "low": -1.0,
                "high": 1.5,
            }
            yield f"{kind} {width}", OutputWarp(*(values[field.name] for field in fields(OutputWarp)))


def every_kind_of_expansion():
    random = np.random.default_rng(0)
    assert [field.name for field in fields(Expansion)] == ["inputs", "terms", "warp", "posterior"]
    origin, groups = np.zeros((1, COLUMNS)), every_kind_of_atom(random)
    terms = {name: Term(group, random.normal(size=group.values(origin).shape[1])) for name, group in groups}
    cases = {name: Expansion(INPUT_WARP, (term,), OutputWarp()) for name, term in terms.items()}
    line = (Term(atoms.PolynomialAtoms(np.array([[3]])), np.array([2.0])),)
    cases |= {name: Expansion(INPUT_WARP, line, warp) for name, warp in every_kind_of_warp()}
    cases["all terms"] = Expansion(INPUT_WARP, tuple(terms.values()), OutputWarp())
    return Outline(INPUTS, tuple(Sum(name, (1.0,), (case,)) for name, case in cases.items())), cases
