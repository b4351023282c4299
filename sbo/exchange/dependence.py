"""Which inputs each output reads, found by following the prediction. It may name too many, but never too few."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from sbo.exchange.equations import write_predictions
from sbo.exchange.target import Operand, Operation, Target, Value, Vector
from sbo.surrogate.outline import Outline


def dependence(outline: Outline) -> np.ndarray:
    """Booleans, (outputs, inputs)."""
    target = _Dependence(len(outline.outputs), len(outline.inputs))
    write_predictions(target, outline)
    return target.reads


@dataclass(frozen=True, eq=False)
class _Reader(Value):
    """`reads` is (1, inputs), or (atoms, inputs)."""

    reads: np.ndarray = field(kw_only=True)


@dataclass(frozen=True)
class _Readers(Vector):
    reads: np.ndarray


def _reads(operand: Operand | Vector) -> np.ndarray:
    return operand.reads if isinstance(operand, _Reader | _Readers) else np.zeros((1, 1), bool)


class _Dependence(Target):
    def __init__(self, outputs: int, inputs: int) -> None:
        self.reads = np.zeros((outputs, inputs), bool)
        self._nothing = np.zeros((1, inputs), bool)

    def input(self, column: int) -> Value:
        return self._reader(np.arange(self.reads.shape[1])[None] == column)

    def number(self, number: float) -> Value:
        return self._reader(self._nothing)

    def apply(self, operation: Operation, *operands: Operand) -> Value:
        reads = reduce(np.logical_or, map(_reads, operands))
        for factor in operands if operation == "*" else ():
            if not isinstance(factor, Value):
                reads = reads & (np.reshape(factor, (-1, 1)) != 0)
        return self._reader(reads)

    def vector(self, entries: Sequence[Value]) -> Vector:
        return _Readers("", len(entries), np.vstack(list(map(_reads, entries))))

    def collect(self, atoms: Value, count: int) -> Vector:
        return _Readers("", count, np.broadcast_to(_reads(atoms), (count, self.reads.shape[1])))

    def pick(self, vector: Vector, indices: np.ndarray) -> Value:
        return self._reader(_reads(vector)[indices])

    def fold(self, step: Callable[..., Value], vector: Vector, *tables: np.ndarray) -> Value:
        whole = self._reader(np.atleast_2d(_reads(vector).any(axis=0)))
        return whole + step(whole, whole, *(self.number(0) for _ in tables))

    def dot(self, vector: Vector, table: np.ndarray) -> Value:
        return self._reader(np.atleast_2d(table != 0).astype(np.float32) @ _reads(vector) > 0)

    def weighted_sum(self, atoms: Value, weights: np.ndarray) -> Value:
        return self._reader(np.atleast_2d(_reads(atoms * weights).any(axis=0)))

    def output(self, value: Value, columns: np.ndarray) -> None:
        self.reads[columns] = _reads(value)

    def _reader(self, reads: np.ndarray) -> Value:
        return _Reader(self, "", reads=reads)
