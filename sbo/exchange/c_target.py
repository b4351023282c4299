"""The algebra of `sbo.exchange.target` as C99 statements, which read the inputs `x` and set the outputs `y`.

Each term is one loop over its atoms, so the code allocates nothing and needs little stack.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np

from sbo.exchange.target import Operand, Operation, Target, Value, Vector

_INFIX = ("+", "-", "*", "/", "==")
_FUNCTIONS = {"max": "fmax", "min": "fmin", "abs": "fabs"}
_INDENT = "    "


def identifier(name: str) -> str:
    cleaned = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
    return cleaned if cleaned[:1].isalpha() else f"model_{cleaned}".rstrip("_")


def quoted(text: str) -> str:
    """A UTF-8 string literal that is also safe in a comment: it has no */, /*, trigraph or line break."""
    unsafe = rb'[^ -~]|["\\?*]'
    return '"' + re.sub(unsafe, lambda found: b"\\%03o" % found[0][0], text.encode(errors="replace")).decode() + '"'


def indented(lines: Sequence[str]) -> list[str]:
    return [_INDENT + line for line in lines]


class Tables:
    """The constant arrays of one file, each once."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._names: dict[tuple[str, bytes], str] = {}

    def name(self, array: np.ndarray, kind: str = "double") -> str:
        flat = array.astype(int if kind == "int" else float).ravel()
        key = (kind, flat.tobytes())
        if key not in self._names:
            name = self._names[key] = f"table{len(self._names)}"
            numbers = [f"{number!r}," for number in flat.tolist()]
            rows = [" ".join(numbers[start : start + 5]) for start in range(0, len(numbers), 5)]
            self.lines += [f"static const {kind} {name}[] = {{", *indented(rows), "};"]
        return self._names[key]


class CTarget(Target):
    """Statements that concern one atom wait in `_loop` until the end of the term puts the loop over j round them."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self.body: list[str] = []
        self._loop: list[str] = []
        self._variables = 0

    def input(self, column: int) -> Value:
        return self._varying(f"x[{column}]")

    def number(self, number: float) -> Value:
        return Value(self, f"({float(number)!r})" if number < 0 else repr(float(number) + 0.0))

    def apply(self, operation: Operation, *operands: Operand) -> Value:
        values = [self._value(operand) for operand in operands]
        codes, per_atom = [value.code for value in values], any(value.per_atom for value in values)
        if operation in _INFIX:
            return Value(self, f"({f' {operation} '.join(codes)})", per_atom)
        return self._named(f"{_FUNCTIONS.get(operation, operation)}({', '.join(codes)})", per_atom)

    def vector(self, entries: Sequence[Value]) -> Vector:
        name = self._variable()
        for array, codes in zip(self._names(name), zip(*map(self._parts, entries), strict=True), strict=True):
            self.body += [f"const double {array}[] = {{", *indented([f"{code}," for code in codes]), "};"]
            self.body.append(f"(void){array};")  # A constant model reads no input.
        return Vector(name, len(entries))

    def collect(self, atoms: Value, count: int) -> Vector:
        name = self._variable()
        self.body += [f"double {array}[{count}];" for array in self._names(name)]
        self.body += self._end_loop("j", count, self._assigned(f"{name}[j]", atoms))
        return Vector(name, count)

    def pick(self, vector: Vector, indices: np.ndarray) -> Value:
        return self._varying(f"{vector.code}[{self._tables.name(indices, 'int')}[j]]", per_atom=True)

    def fold(self, step: Callable[..., Value], vector: Vector, *tables: np.ndarray) -> Value:
        total, places = self._varying(self._variable(), per_atom=True), {1: "i", 2: f"j * {vector.size} + i"}
        entries = [Value(self, f"{self._tables.name(table)}[{places[table.ndim]}]", per_atom=True) for table in tables]
        outer, self._loop = self._loop, []
        result = step(total, self._varying(f"{vector.code}[i]", per_atom=True), *entries)
        loop = self._end_loop("i", vector.size, self._assigned(total.code, result))
        self._loop = [*outer, *(f"double {name} = 0.0;" for name in self._names(total.code)), *loop]
        return total

    def weighted_sum(self, atoms: Value, weights: np.ndarray) -> Value:
        # Large weights cancel, so the rounding error of each addition is kept, by Knuth's two-sum.
        totals, losses = self._names(self._variable()), self._names(self._variable())
        statements = []
        for total, lost, term, next_total, added, code in zip(
            totals, losses, *map(self._names, ("term", "sum", "added")), self._parts(atoms * weights), strict=True
        ):
            self.body.append(f"double {total} = 0.0, {lost} = 0.0;")
            statements += [
                f"const double {term} = {code};",
                f"const double {next_total} = {total} + {term}, {added} = {next_total} - {total};",
                f"{lost} += ({total} - ({next_total} - {added})) + ({term} - {added});",
                f"{total} = {next_total};",
            ]
        self.body += self._end_loop("j", len(weights), statements)
        return self._varying(totals[0]) + self._varying(losses[0])

    def output(self, value: Value, columns: np.ndarray) -> None:
        if value.per_atom:
            place = f"y[{self._tables.name(columns, 'int')}[j]]"
            self.body += self._end_loop("j", len(columns), self._assigned(place, value))
        else:
            self.body += self._assigned(f"y[{columns[0]}]", value)

    def _varying(self, code: str, per_atom: bool = False) -> Value:
        """A variable, or an entry of an array, that depends on the inputs."""
        return Value(self, code, per_atom)

    def _names(self, name: str) -> list[str]:
        """The variables that stand for one number, and below, what each of them holds."""
        return [name]

    def _parts(self, value: Value) -> list[str]:
        return [value.code]

    def _assigned(self, place: str, value: Value) -> list[str]:
        return [f"{name} = {code};" for name, code in zip(self._names(place), self._parts(value), strict=True)]

    def _named(self, code: str, per_atom: bool) -> Value:
        name = self._variable()
        self._state(f"const double {name} = {code};", per_atom)
        return Value(self, name, per_atom)

    def _state(self, statement: str, per_atom: bool) -> None:
        (self._loop if per_atom else self.body).append(statement)

    def _end_loop(self, index: str, count: int, last: list[str]) -> list[str]:
        statements, self._loop = [*self._loop, *last], []
        return [f"for (int {index} = 0; {index} < {count}; {index}++) {{", *indented(statements), "}"]

    def _value(self, operand: Operand) -> Value:
        if isinstance(operand, np.ndarray):
            return Value(self, f"{self._tables.name(operand)}[j]", per_atom=True)
        return operand if isinstance(operand, Value) else self.number(operand)

    def _variable(self) -> str:
        self._variables += 1
        return f"v{self._variables}"
