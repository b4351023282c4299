"""The prediction of a fitted model in the algebra of `sbo.exchange.target`: written once for every format.

It restates the atoms' `values`, and the warps. The tests list those from their source and compare each.
Derivatives follow from it by the chain rule. At a tie, `max` and `min` take the slope of their second operand.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from operator import add, mul

import numpy as np

from sbo.exchange.target import Target, Value, Vector
from sbo.surrogate.activity import rest_inactive
from sbo.surrogate.model.atoms import (
    Atoms,
    FactorAtoms,
    FormAtom,
    LayeredAtoms,
    PolynomialAtoms,
    QuadraticAtoms,
    RadialAtoms,
    RidgeAtoms,
    SlopedAtoms,
)
from sbo.surrogate.model.curve import Curve
from sbo.surrogate.model.expansion import Expansion
from sbo.surrogate.model.modes import SharedExpansion
from sbo.surrogate.model.shapes import LARGEST_EXPONENT, LEAST_LOGGED
from sbo.surrogate.model.warps import InputWarp, OutputWarp
from sbo.surrogate.outline import Outline, Sum


def write_predictions(target: Target, outline: Outline) -> None:
    entries = []
    for x, column in zip(rested_inputs(target, outline), outline.inputs, strict=True):
        entries += [x.apply("==", code) for code in range(len(column.categories))] or [x]
    columns = target.vector(entries)
    for index, output in enumerate(outline.outputs):
        if isinstance(output, Sum):
            target.output(_sum(target, columns, output), np.array([index]))
    for curve in outline.curves:
        target.output(_curve(target, columns, curve), curve.columns)


def rested_inputs(target: Target, outline: Outline) -> list[Value]:
    given = list(map(target.input, range(len(outline.inputs))))
    return rest_inactive(outline.conditions, given, partial(target.apply, "=="), target.number(1))[0]


def _sum(target: Target, columns: Vector, output: Sum) -> Value:
    pairs = zip(output.weights, output.expansions, strict=True)
    return sum((weight * _expansion(target, columns, part) for weight, part in pairs), target.number(0))


def _curve(target: Target, columns: Vector, curve: Curve) -> Value:
    """The modes' coefficients, and then one linear layer, whose atoms are the curve's values."""
    coefficients = [target.vector([_sum(target, columns, Sum.of("", stack)) for stack in curve.leading])]
    coefficients += [_band(target, columns, band) for band in curve.bands]
    shapes = np.split(curve.modes.shapes, np.cumsum([vector.size for vector in coefficients[:-1]], dtype=int))
    parts = (target.dot(vector, table.T) for vector, table in zip(coefficients, shapes, strict=True))
    return _unwarped(reduce(add, parts) + curve.modes.centre, curve.warp)


def _band(target: Target, columns: Vector, band: SharedExpansion) -> Vector:
    z = _warped_inputs(target, columns, band.inputs)
    atoms = target.collect(reduce(add, (_atoms(target, z, part) for part in band.posterior.kernel)), len(band.weights))
    return target.collect(target.dot(atoms, band.weights.T), band.weights.shape[1])


def _expansion(target: Target, columns: Vector, expansion: Expansion) -> Value:
    total = target.number(0)
    if terms := [term.summed for term in expansion.terms if len(term.weights)]:
        z = _warped_inputs(target, columns, expansion.inputs)
        for term in terms:
            total += target.weighted_sum(_atoms(target, z, term.atoms), term.weights)
    return _unwarped(total, expansion.warp)


def _warped_inputs(target: Target, columns: Vector, warp: InputWarp) -> Vector:
    x, logged = target.pick(columns, np.arange(columns.size)), warp.floor > 0
    if logged.any():
        x = x.apply("max", np.where(logged, warp.floor, 1)).apply("log") * logged + x * ~logged
    return target.collect((x - warp.centre) / warp.radius, columns.size)


def _unwarped(t: Value, warp: OutputWarp) -> Value:
    g = warp.centre + warp.spread * t
    if warp.kind == "identity":
        return warp.shift + warp.width * g
    if warp.kind == "fold":
        return warp.shift + warp.width * g.apply("abs")
    inside = g.clip(warp.low, warp.high)
    u, slope = _INVERSE_WARPS[warp.kind](inside)
    return warp.shift + warp.width * (u + slope * (g - inside))


def _exponential(g: Value) -> tuple[Value, Value]:
    value = g.apply("exp")
    return value, value


def _hyperbolic(g: Value) -> tuple[Value, Value]:
    """onnxruntime has no sinh or cosh in double precision; tanh·cosh keeps the digits of a small sinh."""
    cosh = (g.apply("exp") + (-1 * g).apply("exp")) / 2
    return g.apply("tanh") * cosh, cosh


_INVERSE_WARPS = {"log": _exponential, "asinh": _hyperbolic}


def _atoms(target: Target, z: Vector, atoms: Atoms) -> Value:
    # By the exact type: a subclass would otherwise be exported as its parent.
    if type(atoms) not in _ATOMS:
        raise TypeError(f"{type(atoms).__name__} cannot be exported")
    return _ATOMS[type(atoms)](target, z, atoms)


def _ridge(target: Target, z: Vector, atoms: RidgeAtoms) -> Value:
    return _RIDGE_SHAPES[atoms.shape](target.dot(z, atoms.directions.T) + atoms.offsets)


def _layered(target: Target, z: Vector, atoms: LayeredAtoms) -> Value:
    for layer in atoms.layers[:-1]:
        z = target.collect(_ridge(target, z, layer), len(layer.offsets))
    return _ridge(target, z, atoms.layers[-1])


def _polynomial(target: Target, z: Vector, atoms: PolynomialAtoms) -> Value:
    # Where a monomial is padded with −1, its factor is 0·z₀ + 1.
    factors = (target.pick(z, column.clip(0)) * (column >= 0) + (column < 0) for column in atoms.factors.T)
    return reduce(mul, factors, target.number(1))


def _form(target: Target, z: Vector, atom: FormAtom) -> Value:
    parts = (target.dot(z, atom.matrix.T) + atom.linear) * target.pick(z, np.arange(z.size))
    return atom.constant + target.weighted_sum(parts, np.ones(z.size))


def _quadratic(target: Target, z: Vector, atoms: QuadraticAtoms) -> Value:
    constant, linear, square, cross = atoms.amplitudes.tolist()
    inner = target.dot(z, atoms.centres)
    squares = target.fold(lambda total, x, centre: total + _square(x * centre), z, atoms.centres)
    return constant + inner * (linear + cross * inner) + square * squares


def _distances(target: Target, z: Vector, atoms: RadialAtoms) -> Value:
    point = target.collect(target.dot(z, atoms.metric.T), atoms.metric.shape[1])
    return target.fold(lambda total, x, c: total + _square(x - c), point, atoms.centres @ atoms.metric)


def _radial(target: Target, z: Vector, atoms: RadialAtoms) -> Value:
    return atoms.amplitude * _RADIAL_SHAPES[atoms.shape](_distances(target, z, atoms))


def _sloped(target: Target, z: Vector, sloped: SlopedAtoms) -> Value:
    atoms, (p, d) = sloped.atoms, sloped.centres.shape
    centres = np.vstack([atoms.centres, atoms.centres[sloped.rows]])
    if isinstance(atoms, FactorAtoms):
        along = np.vstack([np.zeros((p, d)), np.eye(d)[sloped.columns]])
        return _sloped_factor(target, z, replace(atoms, centres=centres), along)
    assert isinstance(atoms, RadialAtoms), "quadratic atoms are summed"
    directions = np.vstack([np.zeros((p, d)), (atoms.metric @ atoms.metric.T)[sloped.columns]])
    squared = _distances(target, z, replace(atoms, centres=centres))
    offsets = target.fold(lambda total, x, centre, along: total + (x - centre) * along, z, centres, directions)
    values = _RADIAL_SHAPES[atoms.shape](squared) * (1.0 * (np.arange(len(centres)) < p))
    return atoms.amplitude * (values - 2 * _RADIAL_SLOPES[atoms.shape](squared) * offsets)


def _factor(target: Target, z: Vector, atoms: FactorAtoms) -> Value:
    def step(excess: Value, x: Value, centre: Value, length: Value, share: Value) -> Value:
        return excess + share * _RADIAL_SHAPES[atoms.shape](_square((x - centre) / length)) * (1 + excess)

    return atoms.amplitude * target.fold(step, z, atoms.centres, atoms.lengths, atoms.shares)


def _sloped_factor(target: Target, z: Vector, atoms: FactorAtoms, along: np.ndarray) -> Value:
    """A row of `along` is zero for the atom of a value, and flags the input for that of a slope."""

    def step(total: Value, x: Value, centre: Value, flag: Value, length: Value, share: Value) -> Value:
        offset = (x - centre) / length
        value, slope = (shapes[atoms.shape](_square(offset)) for shapes in (_RADIAL_SHAPES, _RADIAL_SLOPES))
        return total - 2 * flag * share * slope * offset / length / (1 + share * value)

    rate = target.fold(step, z, atoms.centres, along, atoms.lengths, atoms.shares)
    return _factor(target, z, atoms) * (rate + 1.0 * ~along.any(axis=1)) + atoms.amplitude * rate


_ATOMS: dict[type, Callable[..., Value]] = {
    RidgeAtoms: _ridge,
    LayeredAtoms: _layered,
    PolynomialAtoms: _polynomial,
    FormAtom: _form,
    QuadraticAtoms: _quadratic,
    RadialAtoms: _radial,
    FactorAtoms: _factor,
    SlopedAtoms: _sloped,
}


def _square(value: Value) -> Value:
    return value * value


def _softplus(t: Value) -> Value:
    # −|t| is written with the same max, so that the two kinks cancel in the slope at zero too.
    positive = t.apply("max", 0)
    return positive + (1 + (t - 2 * positive).apply("exp")).apply("log")


def _power(degree: int, t: Value) -> Value:
    inside = t.clip(-1, 1)
    return reduce(mul, [inside.apply("abs")] * (degree - 1), inside) if degree > 1 else inside


def _gaussian(squared: Value) -> Value:
    return (-0.5 * squared.apply("min", 200)).apply("exp")


def _matern52(squared: Value) -> Value:
    r = (5 * squared.apply("min", 2000)).apply("sqrt")
    decay = (-1 * r).apply("exp")
    return (1 + r) * decay + r * r * decay / 3


def _matern52_slope(squared: Value) -> Value:
    r = (5 * squared.apply("min", 2000)).apply("sqrt")
    return -5 / 6 * (1 + r) * (-1 * r).apply("exp")


def _matern32(squared: Value) -> Value:
    r = (3 * squared.apply("min", 3000)).apply("sqrt")
    return (1 + r) * (-1 * r).apply("exp")


_RIDGE_SHAPES: dict[str, Callable[[Value], Value]] = {
    "tanh": lambda t: t.apply("tanh"),
    "softplus": _softplus,
    "swish": lambda t: t * (((0.5 * t).apply("tanh") + 1) * 0.5),
    "sine": lambda t: t.apply("sin"),
    "exp": lambda t: t.clip(-LARGEST_EXPONENT, LARGEST_EXPONENT).apply("exp"),
    "log": lambda t: t.apply("max", LEAST_LOGGED).apply("log"),
    **{f"power{degree}": partial(_power, degree) for degree in range(1, 6)},
}
_RADIAL_SHAPES = {"gaussian": _gaussian, "matern52": _matern52, "matern32": _matern32}
_RADIAL_SLOPES = {"gaussian": lambda squared: -0.5 * _gaussian(squared), "matern52": _matern52_slope}
