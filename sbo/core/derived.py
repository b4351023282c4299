"""Outputs that are computed from a study's variables, responses and data: those of [derived], and the worst cases."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from sbo.core.arithmetic import evaluate, variable_value
from sbo.core.cases import severity
from sbo.core.curves import Cases, Curve, Value
from sbo.core.description import AXIS, Output, Responses, RunFault, in_case
from sbo.core.space import Space
from sbo.core.syntax import names_in


def in_order(expressions: Mapping[str, ast.expr]) -> list[str]:
    """The names, each after those that it reads."""
    try:
        order = list(TopologicalSorter({name: names_in(tree) for name, tree in expressions.items()}).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise ValueError(f"derived.{cycle[0]}: is part of a cycle, {' -> '.join(cycle)}; break that") from None
    return [name for name in order if name in expressions]


@dataclass(frozen=True, eq=False)
class Formulas:
    """What names mean. Any name that is none of these is a response. `data_units` are those of values and axis."""

    space: Space
    expressions: dict[str, ast.expr]
    data: dict[str, Value]
    data_units: dict[str, tuple[str, str]]
    cases: dict[str, dict[str, Any]]


class Scope:
    """The values of names for some runs, each computed once."""

    def __init__(self, formulas: Formulas, X: np.ndarray, responses: Responses) -> None:
        self.formulas, self.X, self.responses, self._found = formulas, X, responses, dict(formulas.data)

    def __call__(self, name: str) -> Value:
        if name not in self._found:
            self._found[name] = self._find(name)
        return self._found[name]

    def _find(self, name: str) -> Value:
        space, cases, expressions = self.formulas.space, self.formulas.cases, self.formulas.expressions
        if name in space.names:
            column = space.names.index(name)
            return variable_value(space.variables[column], self.X[:, column])
        if name in expressions:
            return evaluate(expressions[name], self, [*space.names, *expressions, *self._found])
        if not cases:
            return self._response(name)
        if name not in next(iter(cases.values())):
            return Cases({case: self._response(in_case(name, case)) for case in cases})
        if any(isinstance(settings[name], str) for settings in cases.values()):
            raise ValueError(f"the cases' {name!r} is text, which arithmetic cannot use")
        return Cases({case: float(settings[name]) for case, settings in cases.items()})

    def _response(self, name: str) -> Value:
        if name not in self.responses:
            raise RunFault(f"{name} is missing")
        values, axis = self.responses[name], self.responses.get(name + AXIS)
        return (
            values
            if values.ndim == 1
            else Curve(name, values.reshape(len(values), -1), None if axis is None else axis[0])
        )


@dataclass(frozen=True, eq=False)
class Derivation:
    """A description's `derive`. `sources` gives each output's name and case; `goals` gives what is wanted of a name."""

    formulas: Formulas
    sources: dict[str, tuple[str, str]]
    goals: dict[str, Output]

    def __call__(self, X: np.ndarray, responses: Responses) -> Responses:
        return _Outputs(self, Scope(self.formulas, X, responses))


class _Outputs(Mapping[str, np.ndarray]):
    """Computed when asked for, since the search wants only the goals."""

    def __init__(self, derivation: Derivation, scope: Scope) -> None:
        self._sources, self._goals, self._scope = derivation.sources, derivation.goals, scope

    def __iter__(self) -> Iterator[str]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)

    def __contains__(self, output: object) -> bool:
        return output in self._sources

    def __getitem__(self, output: str) -> np.ndarray:
        (name, case), n = self._sources[output], len(self._scope.X)
        try:
            value = self._scope(name)
        except RunFault:
            if name in self._goals:
                raise
            return np.full(n, np.nan)
        each: list[Any] = ([value[case]] if case else list(value.values())) if isinstance(value, Cases) else [value]
        if any(isinstance(own, Curve) for own in each):
            if name in self._goals:
                raise ValueError(f"{name} has several values, but a goal needs one; reduce it, as with max() or rms()")
            return np.full(n, np.nan)
        values = np.column_stack([np.broadcast_to(own, n) for own in each])
        return (
            values[np.arange(n), severity(self._goals[name], values).argmax(axis=1)] if len(each) > 1 else values[:, 0]
        )
