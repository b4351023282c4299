"""The [python] table: a function or a pymoo problem, which each worker imports by name."""

import copy
import importlib.util
import inspect
import json
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from pymoo.core.problem import Problem

from sbo.core.description import Description
from sbo.core.fidelities import FIDELITY
from sbo.core.schema import PythonTable
from sbo.core.wording import blame, nearest
from sbo.evaluation.attempt import Readings, SimulationError, Simulator, explain
from sbo.evaluation.fidelities import coarse_simulator
from sbo.evaluation.fingerprint import version_1
from sbo.evaluation.fingerprint.code import Reach
from sbo.evaluation.fingerprint.entries import digest
from sbo.evaluation.gradients import GRADIENTS
from sbo.evaluation.simulators import SimulatorProblem, simulator_of, time_limit_of


class PythonProblem(SimulatorProblem):
    """Holds only names, so that a worker on another machine needs nothing but the study's folder.

    With `has_fidelities`, the settings of the description are the study file's, and a problem is built with them.
    """

    def __init__(self, table: PythonTable, base: Path, description: Description, has_fidelities: bool = False) -> None:
        self.reference, self.base = table.function or table.problem or "", base
        self.is_function = bool(table.function)
        self._builds = description.settings if has_fidelities and table.problem else {}
        if both := sorted(table.arguments.keys() & description.settings.get("", {}).keys()):
            raise ValueError(f"python.arguments.{both[0]}: is also a name under [fidelities]; keep one")
        self.arguments = self._true_arguments = _frozen(table.arguments | _given(self._builds.get("", {})))
        with blame("python.function" if table.function else "python.problem"):
            if self.is_function:
                _check_signature(_find(self.reference, base), description, table.arguments)
        super().__init__(description, None if self.is_function else self._inner.folder)
        self.time_limit = None if self.is_function else time_limit_of([self._inner])
        for name in description.fidelities if has_fidelities else ():
            with blame(f"fidelities.{name}"):
                self._check_differs(name)

    def at(self, fidelity: str) -> Simulator:
        if not self._builds:
            return super().at(fidelity)
        twin = copy.copy(self)
        twin.arguments = _frozen(json.loads(self.arguments) | _given(self._builds[fidelity]))
        twin.description = twin._inner.description
        return twin

    def _check_differs(self, fidelity: str) -> None:
        settings = self.description.settings
        asks = self.is_function and FIDELITY in _parameters(self.description, _find(self.reference, self.base))
        if _given(settings[fidelity]) == _given(settings[""]) and not asks:
            raise ValueError("would run just what the true fidelity does; give it a setting of its own, such as a mesh")
        self.at(fidelity)

    def fingerprint_now(self, ignored: Collection[Path]) -> dict[str, str]:
        arguments = json.loads(self.arguments)
        if not self.is_function:
            return {"Python arguments": digest(self.arguments)} | self._inner.fingerprint_now(ignored)
        roots = {"the function": _find(self.reference, self.base), "arguments": arguments}
        return Reach(roots, ignored, self.base).entries

    def fingerprint_1(self) -> dict[str, str]:
        place = self.reference.rpartition(":")[0]
        source = getattr(_module(place, self.base), "__file__", None) if place else None
        inner = {} if self.is_function else self._inner.fingerprint_1()
        return inner | version_1.of_python(self.reference, self.arguments, source)

    def recount(self, folder: Path) -> Readings:
        return Readings() if self.is_function else self._inner.recount(folder)

    @property
    def _inner(self) -> Simulator:
        if self.arguments != self._true_arguments:
            return _coarse(self.reference, self.base, self.arguments, self._true_arguments)
        return _simulator(self.reference, self.base, self.arguments)

    def simulate(self, design: dict[str, Any], folder: Path | None) -> Mapping[str, Any]:
        with _users_code():
            if not self.is_function:
                return self._inner.simulate(design, folder)
            function, description = _find(self.reference, self.base), self.description
            given = {name: design[name] for name in _parameters(description, function)}
            returned = function(**given, **json.loads(self.arguments))
        names = [*description.responses, *description.arrays]
        if hasattr(returned, "keys"):
            kept = {name: value for name, value in returned.items() if name in names or description.open}
            if GRADIENTS not in names and isinstance(slopes := dict(returned).get(GRADIENTS), Mapping):
                kept[GRADIENTS] = {name: own for name, own in slopes.items() if name in kept or name not in returned}
            return kept
        if len(names) == 1 and (np.size(returned) == 1 or description.arrays):
            return {names[0]: returned}
        raise SimulationError(
            f"the function returned {returned!r:.60}; return a dict with {', '.join(names) or 'each result'}"
        )


def describe_problem(table: PythonTable, base: Path, settings: Mapping[str, Any]) -> Description:
    """`settings` are those of the true fidelity."""
    with blame("python.problem"):
        return _simulator(table.problem or "", base, _frozen(table.arguments | _given(settings))).description


@contextmanager
def _users_code() -> Iterator[None]:
    """Standard output and the exit code belong to the command, not to the code that it runs."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except SystemExit as ending:
        raise SimulationError(f"the code called sys.exit({ending.code!r})") from None


def _frozen(arguments: Mapping[str, Any]) -> str:
    """The arguments as text, which can be compared and cached."""
    return json.dumps(arguments, sort_keys=True, default=str)


def _given(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A fidelity's settings without its name."""
    return {key: value for key, value in settings.items() if key != FIDELITY}


@cache
def _coarse(reference: str, base: Path, arguments: str, true_arguments: str) -> Simulator:
    coarse, true = (_simulator(reference, base, own) for own in (arguments, true_arguments))
    return coarse_simulator(getattr(coarse, "problem", coarse), getattr(true, "problem", true), true)


@cache
def _simulator(reference: str, base: Path, arguments: str) -> Simulator:
    from pymoo.problems import get_problem

    problem = _find(reference, base) if ":" in reference else partial(get_problem, reference)
    try:
        if callable(problem):
            with _users_code():
                problem = problem(**json.loads(arguments))
    except Exception as error:
        hint = "" if ":" in reference else '; name one of pymoo\'s, or your own as in "model.py:MyProblem"'
        raise ValueError(f"cannot build {reference!r}: {explain(error)}{hint}") from None
    if not isinstance(problem, Problem):
        raise ValueError(f"{reference!r} is not a pymoo Problem; name a plain function under python.function")
    return simulator_of(problem)


def _find(reference: str, base: Path) -> Any:
    place, _, name = reference.rpartition(":")
    if not place or not name.isidentifier():
        raise ValueError(f'{reference!r} must be a file or a module, a colon and a name, as in "model.py:simulate"')
    module = _module(place, base)
    if not hasattr(module, name):
        names = [name for name, value in vars(module).items() if callable(value) and not name.startswith("_")]
        raise ValueError(f"{place} has no {name!r}; {nearest(name, names) if names else 'define it there'}")
    return getattr(module, name)


@cache
def _module(place: str, base: Path) -> ModuleType:
    path = (base / place).resolve() if place.endswith(".py") else None
    if path and not path.is_file():
        raise ValueError(f"there is no file {path}; paths start from the study's folder")
    # As when the file is run as a script, it can import its neighbours.
    sys.path.insert(0, str(path.parent if path else base))
    try:
        with _users_code():
            if not path:
                return importlib.import_module(place)
            # Under a name of its own, since a file such as random.py would else be mistaken for a loaded module.
            spec = importlib.util.spec_from_file_location(f"sbo_study_{path.stem}", path)
            assert spec and spec.loader
            module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            return module
    except Exception as error:
        raise ValueError(f"cannot import {place}: {explain(error)}") from None


def _parameters(description: Description, function: Any) -> list[str]:
    """The variables and the settings of a case and a fidelity; and their names, for a function that asks for those."""
    named = {"case": description.cases, FIDELITY: description.settings}
    asked = [key for key, table in named.items() if table and key in inspect.signature(function).parameters]
    settings = [*next(iter(description.cases.values()), ()), *_given(description.settings.get("", {}))]
    return [*description.space.names, *settings, *asked]


def _check_signature(function: Any, description: Description, arguments: Mapping[str, Any]) -> None:
    if not callable(function):
        raise ValueError("is not a function")
    names = [*_parameters(description, function), *arguments]
    try:
        inspect.signature(function).bind(**dict.fromkeys(names))
    except TypeError as error:
        raise ValueError(
            f"must take the variables by name, as in def simulate({', '.join(names)}), or **design: {error}"
        ) from None
