"""A model as one C99 file that needs only <math.h>.

Each term is one loop over its atoms, so the function allocates nothing and needs little stack.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np

from sbo.exchange.equations import write_predictions
from sbo.exchange.target import Operand, Operation, Target, Value, Vector
from sbo.surrogate.outline import Outline, Sum

_INFIX = ("+", "-", "*", "/", "==")
_FUNCTIONS = {"max": "fmax", "min": "fmin", "abs": "fabs"}
_INDENT = "    "


def c_source(outline: Outline, name: str) -> bytes:
    """`name` begins the name of everything that the file makes public."""
    prefix = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
    prefix = prefix if prefix[:1].isalpha() else f"model_{prefix}".rstrip("_")
    target = _C()
    write_predictions(target, outline)
    signature = f"int {prefix}_predict(const double *x, double *y)"
    lines = [
        *_manual(outline, signature),
        "#include <math.h>",
        "",
        *_declarations(outline, prefix, signature),
        "",
        *target.tables,
        "",
        signature,
        "{",
        *_indented([*_input_check(outline), *target.body, "return 0;"]),
        "}",
        "",
    ]
    return "\n".join(lines).encode("ascii")


def _manual(outline: Outline, signature: str) -> list[str]:
    lines = ["A surrogate model exported by sbo. C99; link with -lm.", "", f"    {signature};", ""]
    for index, column in enumerate(outline.inputs):
        options = ", ".join(f"{code} = {_quoted(str(option))}" for code, option in enumerate(column.categories))
        lines.append(f"x[{index}]  {_quoted(column.name)}: {options or f'fitted on {column.low:g} to {column.high:g}'}")
    lines += [f"y[{i}]  {_quoted(output.name)}" for i, output in enumerate(outline.outputs) if isinstance(output, Sum)]
    lines += [f"y[{c.columns[0]}] to y[{c.columns[-1]}]  {_quoted(c.name)}" for c in outline.curves]
    lines += ["", "Returns 0. If an input is not finite or not a listed code, returns 1 and sets y to NaN."]
    return ["/*", *(f" * {line}".rstrip() for line in lines), " */"]


def _declarations(outline: Outline, prefix: str, signature: str) -> list[str]:
    lines = []
    for role, named in (("input", outline.inputs), ("output", outline.outputs)):
        lines += [
            f"const int {prefix}_{role}_count = {len(named)};",
            f"const char *const {prefix}_{role}_names[] = {{",
            *_indented([f"{_quoted(item.name)}," for item in named]),
            "};",
        ]
    return [*lines, f"{signature};"]


def _input_check(outline: Outline) -> list[str]:
    lines = ["int valid = 1;", f"for (int i = 0; i < {len(outline.inputs)}; i++) valid = valid && isfinite(x[i]);"]
    for index, column in enumerate(outline.inputs):
        if column.categories:
            x = f"x[{index}]"
            lines.append(f"valid = valid && {x} >= 0 && {x} < {len(column.categories)} && {x} == floor({x});")
    refusal = [f"for (int i = 0; i < {len(outline.outputs)}; i++) y[i] = NAN;", "return 1;"]
    return [*lines, "if (!valid) {", *_indented(refusal), "}"]


def _quoted(text: str) -> str:
    """A UTF-8 string literal that is also safe in a comment: it has no */, /*, trigraph or line break."""
    unsafe = rb'[^ -~]|["\\?*]'
    return '"' + re.sub(unsafe, lambda found: b"\\%03o" % found[0][0], text.encode(errors="replace")).decode() + '"'


def _indented(lines: Sequence[str]) -> list[str]:
    return [_INDENT + line for line in lines]


class _C(Target):
    """Statements that concern one atom wait in `_loop` until the end of the term puts the loop over j round them."""

    def __init__(self) -> None:
        self.tables: list[str] = []
        self.body: list[str] = []
        self._loop: list[str] = []
        self._table_names: dict[tuple[str, bytes], str] = {}
        self._variables = 0

    def input(self, column: int) -> Value:
        return Value(self, f"x[{column}]")

    def number(self, number: float) -> Value:
        return Value(self, f"({float(number)!r})" if number < 0 else repr(float(number) + 0.0))

    def apply(self, operation: Operation, *operands: Operand) -> Value:
        values = [self._value(operand) for operand in operands]
        codes, per_atom = [value.code for value in values], any(value.per_atom for value in values)
        if operation in _INFIX:
            return Value(self, f"({f' {operation} '.join(codes)})", per_atom)
        name = self._variable()
        call = f"{_FUNCTIONS.get(operation, operation)}({', '.join(codes)})"
        (self._loop if per_atom else self.body).append(f"const double {name} = {call};")
        return Value(self, name, per_atom)

    def vector(self, entries: Sequence[Value]) -> Vector:
        name = self._variable()
        self.body += [f"const double {name}[] = {{", *_indented([f"{entry.code}," for entry in entries]), "};"]
        return Vector(name, len(entries))

    def collect(self, atoms: Value, count: int) -> Vector:
        name = self._variable()
        self.body += [f"double {name}[{count}];", *self._end_loop("j", count, f"{name}[j] = {atoms.code};")]
        return Vector(name, count)

    def pick(self, vector: Vector, indices: np.ndarray) -> Value:
        return Value(self, f"{vector.code}[{self._table(indices, 'int')}[j]]", per_atom=True)

    def fold(self, step: Callable[..., Value], vector: Vector, *tables: np.ndarray) -> Value:
        total = Value(self, self._variable(), per_atom=True)
        entries = [f"{self._table(table)}[{'i' if table.ndim == 1 else f'j * {vector.size} + i'}]" for table in tables]
        outer, self._loop = self._loop, []
        result = step(total, *(Value(self, code, per_atom=True) for code in (f"{vector.code}[i]", *entries)))
        loop = self._end_loop("i", vector.size, f"{total.code} = {result.code};")
        self._loop = [*outer, f"double {total.code} = 0.0;", *loop]
        return total

    def weighted_sum(self, atoms: Value, weights: np.ndarray) -> Value:
        # Large weights cancel, so the rounding error of each addition is kept, by Knuth's two-sum.
        total, lost = self._variable(), self._variable()
        self._loop += [
            f"const double term = {(atoms * weights).code};",
            f"const double sum = {total} + term, added = sum - {total};",
            f"{lost} += ({total} - (sum - added)) + (term - added);",
        ]
        self.body += [f"double {total} = 0.0, {lost} = 0.0;", *self._end_loop("j", len(weights), f"{total} = sum;")]
        return Value(self, f"({total} + {lost})")

    def output(self, value: Value, columns: np.ndarray) -> None:
        if value.per_atom:
            self.body += self._end_loop("j", len(columns), f"y[{self._table(columns, 'int')}[j]] = {value.code};")
        else:
            self.body.append(f"y[{columns[0]}] = {value.code};")

    def _end_loop(self, index: str, count: int, last: str) -> list[str]:
        statements, self._loop = [*self._loop, last], []
        return [f"for (int {index} = 0; {index} < {count}; {index}++) {{", *_indented(statements), "}"]

    def _value(self, operand: Operand) -> Value:
        if isinstance(operand, np.ndarray):
            return Value(self, f"{self._table(operand)}[j]", per_atom=True)
        return operand if isinstance(operand, Value) else self.number(operand)

    def _variable(self) -> str:
        self._variables += 1
        return f"v{self._variables}"

    def _table(self, array: np.ndarray, kind: str = "double") -> str:
        flat = array.astype(int if kind == "int" else float).ravel()
        key = (kind, flat.tobytes())
        if key not in self._table_names:
            name = self._table_names[key] = f"table{len(self._table_names)}"
            numbers = [f"{number!r}," for number in flat.tolist()]
            rows = [" ".join(numbers[start : start + 5]) for start in range(0, len(numbers), 5)]
            self.tables += [f"static const {kind} {name}[] = {{", *_indented(rows), "};"]
        return self._table_names[key]
