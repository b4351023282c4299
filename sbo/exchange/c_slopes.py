"""C that gives exact directional derivatives, by the chain rule on each operation of the prediction.

Beside each variable v that depends on the inputs stands dv, its slope along `dx`. The result is `dy`.
"""

from sbo.exchange.c_target import CTarget
from sbo.exchange.target import Operand, Operation, Value

# For v = operation(a, b): what the slope of each operand adds to that of v.
_CHAIN_RULE: dict[Operation, tuple[str, ...]] = {
    "+": ("d{a}", "d{b}"),
    "-": ("d{a}", "-d{b}"),
    "*": ("d{a} * {b}", "{a} * d{b}"),
    "/": ("d{a} / {b}", "-{v} * d{b} / {b}"),
    "max": ("({a} > {b} ? d{a} : 0.0)", "({a} > {b} ? 0.0 : d{b})"),
    "min": ("({a} < {b} ? d{a} : 0.0)", "({a} < {b} ? 0.0 : d{b})"),
    "abs": ("({a} < 0.0 ? -d{a} : d{a})",),
    "exp": ("{v} * d{a}",),
    "log": ("d{a} / {a}",),
    # Roots are taken of squared distances, and the atoms are flat at their centres.
    "sqrt": ("({v} > 0.0 ? d{a} / (2.0 * {v}) : 0.0)",),
    "sin": ("cos({a}) * d{a}",),
    "tanh": ("(1.0 - {v} * {v}) * d{a}",),
}


class _Sloped(Value):
    """Its code is a variable or an entry of an array, and the same with a d in front is its slope."""


class SlopeTarget(CTarget):
    def apply(self, operation: Operation, *operands: Operand) -> Value:
        values = [self._value(operand) for operand in operands]
        result, sloped = super().apply(operation, *values), [isinstance(value, _Sloped) for value in values]
        if not any(sloped):
            return result
        if operation == "==":
            # Or a compiler would warn of slopes that nothing uses.
            self._state(" ".join(f"(void){self._parts(value)[1]};" for value in values), result.per_atom)
            return result
        name = result.code if result.code.isidentifier() else self._named(result.code, result.per_atom).code
        codes = {"v": name, "a": values[0].code, "b": values[-1].code}
        terms = [rule.format_map(codes) for rule, counts in zip(_CHAIN_RULE[operation], sloped, strict=True) if counts]
        self._state(f"const double d{name} = {' + '.join(terms)};", result.per_atom)
        return self._varying(name, result.per_atom)

    def _varying(self, code: str, per_atom: bool = False) -> Value:
        return _Sloped(self, code, per_atom)

    def _names(self, name: str) -> list[str]:
        return [name, f"d{name}"]

    def _parts(self, value: Value) -> list[str]:
        return self._names(value.code) if isinstance(value, _Sloped) else [value.code, "0.0"]
