"""From the tables of a study file to a description: which names are responses, and how the outputs follow from them."""

import ast
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sbo.core.curves import Cases, Curve, Value
from sbo.core.derived import Derivation, Formulas, Scope, in_order
from sbo.core.description import AXIS, Description, Measurement, Output, RunFault, in_case
from sbo.core.fidelities import costs_and_settings
from sbo.core.reductions import KINKED
from sbo.core.schema import ProblemTables
from sbo.core.space import Space
from sbo.core.syntax import names_in, syntax
from sbo.core.wording import blame, did_you_mean, nearest
from sbo.evaluation.fingerprint.entries import digest
from sbo.evaluation.solver.outputs import read_data

# Expressions are tried before any run, on made-up curves of this many values.
TRIAL_VALUES = 4096


def describe(tables: ProblemTables, name: str, base: Path) -> Description:
    """Outputs that the solver reads or the file derives, but no goal names, are recorded too."""
    space, read = _space(tables), tables.solver.outputs if tables.solver else {}
    _check_distinct(tables)
    formulas = Formulas(space, _expressions(tables), *_data(tables, base), tables.cases)
    goals = {key: _output(tables, key) for key in {**tables.objectives, **tables.constraints}}
    defined = {*space.names, *formulas.expressions, *formulas.data, *_settings(tables)}
    used = [key for key in _reached(formulas, [*goals, *formulas.expressions]) if key not in defined]
    _check_read(tables, used, defined)
    # What a Python function returns shows only once it has run.
    unknown = [key for key in used if key not in goals] if getattr(tables, "python", None) else []
    arrays = [key for key, output in read.items() if output.take == "all"] + unknown
    plain = Description(
        space,
        (),
        name,
        {key: table.unit for key, table in tables.variables.items() if table.unit},
        retries=tables.solver.retries if tables.solver else None,
        # Without an objective, nothing says which of a function's results are wanted.
        open=bool(getattr(tables, "python", None) and (tables.derived or not tables.objectives)),
        responses=tuple(key for key in {**dict.fromkeys(used), **read} if key not in arrays),
        arrays=tuple(arrays),
        reductions={key: output.take for key, output in read.items() if output.take in KINKED},
        cases=tables.cases,
        counts={key: output.count for key, output in read.items() if output.count},
    )
    plain = replace(with_fidelities(plain, tables), differentiated=_differentiated(tables, space))
    if not (tables.derived or tables.cases or arrays or defined.intersection(goals)):
        return replace(plain, outputs=tuple(_output(tables, key) for key in {**goals, **read}))
    outputs, sources = _outputs(tables, goals, _trial(tables, formulas, plain))
    return replace(
        plain,
        outputs=outputs,
        units=plain.units | {key: read[key].unit for key in arrays if read and read[key].unit},
        needed=tuple(key for key in _reached(formulas, list(goals)) if key not in defined),
        derive=Derivation(formulas, sources, goals),
        derivation=digest(*map(ast.dump, formulas.expressions.values()), *map(_data_bytes, formulas.data.values())),
        measurements=_measurements(tables, formulas, plain),
    )


def with_fidelities(description: Description, tables: ProblemTables) -> Description:
    if not tables.fidelities:
        return description
    costs, settings = costs_and_settings(tables.fidelities)
    return replace(description, fidelities=costs, settings=settings)


def _differentiated(tables: ProblemTables, space: Space) -> tuple[str, ...] | None:
    if not tables.solver:
        return None
    gradients = {name: output.gradient for name, output in tables.solver.outputs.items() if output.gradient}
    for name, gradient in gradients.items():
        with blame(f"solver.outputs.{name}.gradient.variables"):
            for place, variable in enumerate(order := gradient.variables or []):
                if variable not in space.names:
                    raise ValueError(f"{variable!r} is not a variable; {nearest(variable, space.names)}")
                if variable in order[:place]:
                    raise ValueError(f"lists {variable!r} twice; remove one")
    return tuple(gradients)


def _space(tables: ProblemTables) -> Space:
    if not tables.variables:
        raise ValueError("variables: is missing; add some, such as x = { min = 0, max = 1 }")
    variables = []
    for key, table in tables.variables.items():
        with blame(f"variables.{key}"):
            variable = table.variable(key)
            variables.append(variable if table.was is None else variable.formerly(table.was))
    with blame("variables"):
        return Space(tuple(variables)).checked()


def _settings(tables: ProblemTables) -> list[str]:
    return list(next(iter(tables.cases.values()), ()))


def _check_distinct(tables: ProblemTables) -> None:
    homes = {"variables": tables.variables, "cases": _settings(tables), "data": tables.data}
    homes |= {"solver.outputs": tables.solver.outputs if tables.solver else (), "derived": tables.derived}
    homes |= {"fidelities": costs_and_settings(tables.fidelities)[1].get("", ())}
    seen: dict[str, str] = {}
    for home, names in homes.items():
        for name in names:
            if seen.setdefault(name, home) != home:
                raise ValueError(f"{home}.{name}: is also a name under [{seen[name]}]; give each a name of its own")


def _expressions(tables: ProblemTables) -> dict[str, ast.expr]:
    expressions = {}
    for key, table in tables.derived.items():
        with blame(f"derived.{key}"):
            expressions[key] = syntax(table.expression)
    return {key: expressions[key] for key in in_order(expressions)}


def _data(tables: ProblemTables, base: Path) -> tuple[dict[str, Value], dict[str, tuple[str, str]]]:
    data, units = dict[str, Value](), dict[str, tuple[str, str]]()
    for key, table in tables.data.items():
        with blame(f"data.{key}"):
            y, x, units[key] = read_data(table, key, base)
        data[key] = float(y[0]) if len(y) == 1 and x is None else Curve(key, y[None], x, measured=True)
    return data, units


def _data_bytes(value: Value) -> bytes:
    parts: list[Any] = [value.y, [] if value.x is None else value.x] if isinstance(value, Curve) else [value]
    return b"".join(np.asarray(part).tobytes() for part in parts)


def _reached(formulas: Formulas, names: list[str]) -> list[str]:
    """These names, and all that their expressions read."""
    names = list(names)
    for name in names:
        read = names_in(formulas.expressions[name]) if name in formulas.expressions else []
        names += [other for other in read if other not in names and other != "pi"]
    return names


def _check_read(tables: ProblemTables, used: list[str], defined: set[str]) -> None:
    goals = {*tables.objectives, *tables.constraints}
    for name in used if tables.solver else ():
        if name not in tables.solver.outputs:  # type: ignore[union-attr]
            spare = {*tables.solver.outputs, *defined} - goals  # type: ignore[union-attr]
            fix = did_you_mean(name, spare) or f'add it, as in {name} = {{ file = "results.json" }}'
            users = [key for key, table in tables.derived.items() if name in names_in(syntax(table.expression))]
            asker = f", which derived.{users[0]} uses" if users else ""
            raise ValueError(f"solver.outputs: does not say where to read {name!r}{asker}; {fix}")


def _output(tables: ProblemTables, name: str) -> Output:
    objective, limits = tables.objectives.get(name), tables.constraints.get(name)
    home = (
        (tables.solver.outputs if tables.solver else {}).get(name)
        or tables.derived.get(name)
        or tables.variables.get(name)
    )
    sense = objective.goal if objective else None
    unit = next((table.unit for table in (objective, limits, home) if table and table.unit), "")
    if limits is None:
        return Output(name, sense, unit=unit)
    lower, upper = (limits.min, limits.max) if limits.equals is None else (limits.equals, limits.equals)
    return Output(name, sense, lower, upper, limits.tolerance, unit)


def _trial(tables: ProblemTables, formulas: Formulas, plain: Description) -> dict[str, Value]:
    """Each possible output on made-up responses, which shows its kind and any mistake in its expression."""
    read, responses = tables.solver.outputs if tables.solver else {}, {}
    for held, name in plain.in_cases([*plain.responses, *plain.arrays]).items():
        responses[held] = np.ones((1, TRIAL_VALUES) if name in plain.arrays else 1)
        if name in read and read[name].over is not None:
            responses[held + AXIS] = np.linspace(-1e100, 1e100, TRIAL_VALUES)[None]
    # A list of data is as long as the response will be.
    data = {
        key: replace(
            value,
            y=np.ones((1, TRIAL_VALUES)),
            x=None if value.x is None else np.linspace(value.x[0], value.x[-1], TRIAL_VALUES),
        )
        if isinstance(value, Curve)
        else value
        for key, value in formulas.data.items()
    }
    scope, values = Scope(replace(formulas, data=data), formulas.space.lower[None], responses), {}
    for name in (*formulas.expressions, *tables.objectives, *tables.constraints, *read):
        try:
            with blame(f"derived.{name}" if name in formulas.expressions else name):
                values[name] = scope(name)
        except RunFault:
            values[name] = Cases(dict.fromkeys(tables.cases, 0.0)) or 0.0
    return values


def _outputs(
    tables: ProblemTables, goals: dict[str, Output], trial: dict[str, Value]
) -> tuple[tuple[Output, ...], dict[str, tuple[str, str]]]:
    """A limit stands once for each case. An objective goes by its worst case, which is recorded for a limit too."""
    outputs, sources = list[Output](), dict[str, tuple[str, str]]()
    for name in dict.fromkeys([*goals, *trial]):
        value, output = trial[name], _output(tables, name)
        one = next(iter(value.values())) if isinstance(value, Cases) else value
        if not isinstance(one, float | np.ndarray) and (tables.solver or not isinstance(one, Curve)):
            if name in goals:
                place = "objectives" if output.sense else "constraints"
                raise ValueError(
                    f'{place}.{name}: is not one number; reduce it under [derived], as in worst = "max({name})"'
                )
            continue
        parts = {"": output}
        if isinstance(value, Cases):
            parts = {"": Output(name, output.sense, unit=output.unit)} if name in goals else {}
            parts |= {case: replace(output, name=in_case(name, case), sense=None) for case in value}
        outputs += parts.values()
        sources |= {part.name: (name, case) for case, part in parts.items()}
    return tuple(outputs), sources


def _measurements(tables: ProblemTables, formulas: Formulas, plain: Description) -> tuple[Measurement, ...]:
    """The data that an objective compares a response with."""
    names, found = _reached(formulas, list(tables.objectives)), []
    for key, response in _compared_with_data(formulas, plain, names):
        if isinstance(curve := formulas.data[key], Curve):
            x, over = None if curve.x is None else curve.x.tolist(), str(tables.data[key].over or "")
            found.append(Measurement(key, response, curve.y[0].tolist(), x, None, over))
    return tuple(found)


def compared_units(description: Description) -> list[tuple[str, str, tuple[str, str]]]:
    """Each array and the data that it is compared with, and the units of the data and of their axis."""
    if not isinstance(description.derive, Derivation):
        return []
    formulas, held = description.derive.formulas, description.in_cases(description.arrays)
    pairs = {(held[name], key) for key, name in _compared_with_data(formulas, description, formulas.expressions)}
    return [(name, key, formulas.data_units[key]) for name, key in sorted(pairs)]


def _compared_with_data(formulas: Formulas, description: Description, names: Iterable[str]) -> list[tuple[str, str]]:
    """The pairs of data and an array, in some case, of which these expressions subtract one from the other."""
    pairs, held = [], description.in_cases(description.arrays)
    trees = [formulas.expressions[name] for name in names if name in formulas.expressions]
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub):
            sides = [ast.unparse(side) for side in (node.left, node.right)]
            for key, other in (sides, sides[::-1]):
                pairs += [(key, name) for name in held if key in formulas.data and other in (name, held[name])]
    return list(dict.fromkeys(pairs))
