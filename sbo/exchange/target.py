"""The small algebra in which a prediction is written once, for every export format.

A `Value` is a number that depends on the row being predicted, or one such number for each atom of a term.
A NumPy vector (p,) among the operands has an entry for each atom. `weighted_sum` ends the term.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Union

import numpy as np

Operation = Literal["+", "-", "*", "/", "==", "max", "min", "abs", "exp", "log", "sqrt", "sin", "tanh"]
Operand = Union["Value", float, np.ndarray]


@dataclass(frozen=True, eq=False)
class Value:
    target: "Target"
    code: str
    per_atom: bool = False

    # Makes `array * value` call __rmul__, where NumPy would loop over the array.
    __array_ufunc__ = None

    def apply(self, operation: Operation, *others: Operand) -> "Value":
        return self.target.apply(operation, self, *others)

    def __add__(self, other: Operand) -> "Value":
        return self.apply("+", other)

    def __sub__(self, other: Operand) -> "Value":
        return self.apply("-", other)

    def __mul__(self, other: Operand) -> "Value":
        return self.apply("*", other)

    def __truediv__(self, other: Operand) -> "Value":
        return self.apply("/", other)

    def __radd__(self, other: Operand) -> "Value":
        return self.target.apply("+", other, self)

    def __rmul__(self, other: Operand) -> "Value":
        return self.target.apply("*", other, self)

    def clip(self, low: float, high: float) -> "Value":
        return self.apply("max", low).apply("min", high)


@dataclass(frozen=True)
class Vector:
    """Several numbers for the row, such as its warped inputs."""

    code: str
    size: int


class Target(ABC):
    """Records the operations in the terms of one format."""

    @abstractmethod
    def input(self, column: int) -> Value: ...

    @abstractmethod
    def number(self, number: float) -> Value: ...

    @abstractmethod
    def apply(self, operation: Operation, *operands: Operand) -> Value:
        """Elementwise. "==" gives 1 or 0."""

    @abstractmethod
    def vector(self, entries: Sequence[Value]) -> Vector: ...

    @abstractmethod
    def collect(self, atoms: Value, count: int) -> Vector:
        """The values of all `count` atoms. Like `weighted_sum`, it ends their term."""

    @abstractmethod
    def pick(self, vector: Vector, indices: np.ndarray) -> Value:
        """For each atom j, vector[indices[j]]."""

    @abstractmethod
    def fold(self, step: Callable[..., Value], vector: Vector, *tables: np.ndarray) -> Value:
        """For each atom j, start from total = 0 and set total = step(total, vector[i], table[j, i], ...) for each i.

        A table has the shape (p, size), or (size,) if it is the same for all atoms.
        """

    def dot(self, vector: Vector, table: np.ndarray) -> Value:
        """For each atom j, vector · table[j]."""
        return self.fold(lambda total, entry, factor: total + entry * factor, vector, table)

    @abstractmethod
    def weighted_sum(self, atoms: Value, weights: np.ndarray) -> Value: ...

    @abstractmethod
    def output(self, value: Value, columns: np.ndarray) -> None:
        """Set one of the model's outputs; or one for each atom, which ends their term."""
