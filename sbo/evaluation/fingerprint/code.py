"""The code and the state that an evaluation can reach.

The walk starts from a problem or a function and follows names. A function brings the globals that it reads, and an
object brings each attribute and method that any reached code names. So a constructor, a plot or the bounds decide
nothing, whereas a constant in an imported module does. Libraries count by name; only the user's code is digested.
"""

import inspect
import numbers
import os
import re
import site
import sys
import sysconfig
import time
from collections import deque
from collections.abc import Collection, Mapping
from configparser import RawConfigParser, SectionProxy
from enum import Enum, EnumType
from functools import cache, cached_property, partial
from pathlib import Path, PurePath
from tokenize import TokenError
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np
import psutil
from pymoo.core.problem import Problem

from sbo.evaluation.fingerprint.bytecode import DIALECT, read_code
from sbo.evaluation.fingerprint.entries import CODE, VOLATILE, Entry, digest, joined
from sbo.evaluation.fingerprint.files import WORD, Files, is_input

# The names through which pymoo and Python itself reach a problem's code.
ENTRANCES = {"evaluate", "do", "_evaluate", "_evaluate_elementwise", "_evaluate_vectorized", "eval", "_eval"}
NEVER_CALLED = {
    "__init__",
    "__new__",
    "__post_init__",
    "__repr__",
    "__str__",
    "__getstate__",
    "__setstate__",
    "__del__",
    "__setattr__",
    "__delattr__",
}
# What pymoo keeps in every problem. The description has the variables and goals, and their bounds may change.
PYMOO_STATE = {*vars(Problem()), "vars", "n_eval"} - {"data", "replace_nan_values_by"}
# Libraries whose objects hold data. Others hold handles, ids and connections, which differ in each process.
DATA_LIBRARIES = {"pymoo", "sbo", "scipy", "sklearn", "types", "argparse", "numpy.polynomial"}
# A larger dict, or a longer list, is one entry.
MOST_KEYS, MOST_ITEMS = 100, 32
# Where decorators keep the function that they wrap.
WRAPPED = {"__wrapped__", "pyfunc", "py_func", "registry"}
MOST_DEPTH = 30
RANDOM_ID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){4}[0-9a-f]{8}")


class Reach:
    """`entries` is the fingerprint of the roots, and `names` are the attributes that their code may read."""

    def __init__(self, roots: Mapping[str, Any], ignored: Collection[Path] = (), base: Path | None = None) -> None:
        self.names, self._written = set(ENTRANCES), set[str]()
        self._files, self._entries = Files(base or Path.cwd(), ignored, whole_folders=False), dict[str, str]()
        # Objects by id, each with its path and the members that no code has named yet.
        self._holders: dict[int, tuple[Any, str, dict[str, list[Any]]]] = {}
        self._texts, self._folders, self._by_getattr = set[str](), [self._files.base], False
        self._assignable: dict[str, str] = {}
        self._queue: deque[tuple[FunctionType, str]] = deque()
        for path, root in roots.items():
            self._enter(path, root)
        while self._queue or self._take_named():
            while self._queue:
                self._function(*self._queue.popleft())

    @cached_property
    def entries(self) -> dict[str, str]:
        names = {word for text in self._texts for word in (text, *WORD.findall(text[:1000]))}
        self._files.add_among(names, self._folders)
        written = {key: VOLATILE for key, name in self._assignable.items() if name in self._written}
        return self._entries | written | self._files.entries

    def _take_named(self) -> bool:
        """Enter the members that code has named since the last call. Return whether there were any."""
        named = [
            (f"{path}.{name}".lstrip("."), name, members.pop(name))
            for _, path, members in list(self._holders.values())
            for name in sorted(members)
            if name in self.names or _is_special(name) or (self._by_getattr and self._is_spelt(name))
        ]
        for path, name, values in named:
            for value in values:
                self._enter(path, value, name)
        return bool(named)

    def _is_spelt(self, name: str) -> bool:
        """Whether one or two of the texts make up this name."""
        return any(name[:cut] in self._texts and name[cut:] in {*self._texts, ""} for cut in range(1, len(name) + 1))

    def _enter(self, path: str, value: Any, name: str = "") -> None:
        value = _without_environment(value)
        if isinstance(value, list | np.ndarray) and getattr(value, "ndim", 1) == 1 and len(value) <= MOST_ITEMS:
            # The code may write its design into the first few.
            for index, item in enumerate(value):
                self._record(f"{path}[{index}]", self._text(item, f"{path}[{index}]", 1), name)
            self._record(f"length of {path}", str(len(value)), name)
            return
        if type(value) is dict and len(value) <= MOST_KEYS and id(value) not in self._holders:
            # One item may be a counter, and the next the material.
            self._holders[id(value)] = (value, path, {})
            for key in sorted(value, key=str):
                self._enter(f"{path}[{self._text(key, path, 0, shown=True)}]", value[key], name)
            self._record(f"set of keys in {path}", digest(*sorted(self._text(key, path, 0) for key in value)), name)
        else:
            self._record(path or "class", self._text(value, path, 0), name)

    def _record(self, key: str, text: str, name: str = "") -> None:
        self._entries[key] = joined(self._entries[key], text) if self._entries.get(key, text) != text else text
        self._assignable |= {key: name} if name else {}

    def _text(self, value: Any, path: str, depth: int, shown: bool = False) -> str:
        """The same in every process for the same value. Text is digested, since it may be a password."""
        inner = partial(self._text, path=path, depth=depth + 1)
        if value is None or isinstance(value, bool | np.bool_ | range | slice):
            return str(value)
        if isinstance(value, Enum):
            return digest(value.name, inner(value.value), self._object(value, path))
        if isinstance(value, numbers.Number):
            return "now" if _is_clock_reading(value) else _number(value)
        if isinstance(value, str | PurePath):
            return repr(value) if shown else self._string(str(value))
        if isinstance(value, bytes):
            return digest(value)
        if depth > MOST_DEPTH:
            return ""
        if isinstance(value, np.ndarray):
            return digest(str(value.shape), *(map(inner, value.flat) if value.dtype == object else [value.tobytes()]))
        if isinstance(value, list | tuple | deque):
            return digest(*(inner(item, path=f"{path}[{index}]") for index, item in enumerate(value)))
        if isinstance(value, set | frozenset):
            return digest(*sorted(map(inner, value)))
        if isinstance(value, dict | RawConfigParser | SectionProxy | MappingProxyType):
            items = _without_environment(value).items()
            return digest(*sorted(inner(key) + inner(item) for key, item in items))
        if isinstance(value, partial):
            return inner((value.func, value.args, value.keywords))
        if isinstance(value, MethodType):
            return inner((value.__func__, value.__self__))
        if _library(type(value)).startswith("pandas") and hasattr(value, "to_numpy"):
            return inner((value.to_numpy(), [list(map(str, axis)) for axis in getattr(value, "axes", ())]))
        return self._object(value, path)

    def _string(self, text: str) -> str:
        """A full path counts from the study's folder, since studies move. Scratch folders and stamps come and go."""
        self._texts.add(text)
        if RANDOM_ID.search(text) or any(time.strftime(form) in text for form in ("%Y%m%d", "%Y-%m-%d")):
            return "a stamp"
        path, base = self._files.base / text.replace("\0", ""), self._files.base
        filled = os.path.isdir(path) and os.access(path, os.R_OK) and any(path.iterdir())  # noqa: PTH112
        if os.path.isdir(path) and not filled:  # noqa: PTH112
            return "a path"
        if not Path(text).is_absolute():
            return digest(text)
        if is_input(path) and is_users(path):
            self._files.add(path)
        if not (filled and path.is_relative_to(base)):
            return "a path"
        self._folders.append(path)
        return digest(path.relative_to(base).as_posix())

    def _object(self, value: Any, path: str) -> str:
        """Name a function, a class, a module or an instance, and take up what it holds."""
        if isinstance(value, property | cached_property | staticmethod | classmethod):
            return self._text(getattr(value, "fget", None) or getattr(value, "func", None) or value.__func__, path, 0)  # type: ignore[union-attr]
        state = getattr(value, "__dict__", {})
        if id(value) not in self._holders:
            members = {name: list(filter(_is_present, found)) for name, found in _members(value).items()}
            self._holders[id(value)] = (value, path, members)
            if isinstance(value, FunctionType):
                self._queue.append((value, path))
            for key in WRAPPED.intersection(state) if callable(value) else ():
                self._text(state[key], f"{path}.{key}" if key == "registry" else path, 0)
            if isinstance(value, ModuleType) and _has_users_file(value) and not str(value.__file__).endswith(".py"):
                self._files.add(Path(str(value.__file__)))
        if isinstance(value, FunctionType) and is_users(Path(value.__code__.co_filename)):
            return "a function"
        named = isinstance(value, type | ModuleType) or (callable(value) and hasattr(value, "__name__"))
        return str(value.__name__ if named else type(value).__name__)

    def _function(self, function: FunctionType, path: str) -> None:
        code: CodeType = function.__code__
        own, source = is_users(Path(code.co_filename)), Path(code.co_filename).absolute()
        if not own and _library(function).partition(".")[0] not in ("pymoo", "sbo"):
            return
        reading = read_code(code)
        self.names |= reading.attributes | reading.texts
        self._written |= reading.written
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if name != "__class__" and cell != type(cell)():
                self._enter(f"{name} in {path}", cell.cell_contents, name)
        if not own:
            return
        self._record(f"{CODE}{path} ({DIALECT})", _with_source(reading.digest, code))
        if function.__defaults__ or function.__kwdefaults__:
            self._enter(f"default argument of {path}", (function.__defaults__, function.__kwdefaults__))
        for name in sorted(reading.variables & function.__globals__.keys() - {"__name__", "__file__"}):
            self._enter(f"global {name}", function.__globals__[name], name)
        self._texts |= reading.texts
        self._folders.append(source.parent)
        self._by_getattr |= "getattr" in reading.variables
        # A module that is imported inside a function may not be loaded yet, so its file stands for it.
        self._files.add_named("".join(f"import {name}\n" for name in reading.imports), source.with_suffix(".py"))


def _with_source(entry: str, code: CodeType) -> str:
    try:
        return Entry.of(entry, inspect.getsource(code))
    except (OSError, SyntaxError, TokenError):
        # Typed at a prompt, or its file has changed since.
        return entry


def _members(value: Any) -> dict[str, list[Any]]:
    """What may be read from an object, by name. A method is there once for each class that defines it."""
    if isinstance(value, ModuleType):
        return (
            {name: [item] for name, item in vars(value).items() if name[:2] != "__"} if _has_users_file(value) else {}
        )
    classes = [base for base in (value if isinstance(value, type) else type(value)).__mro__ if _is_open(base)]
    members: dict[str, list[Any]] = {}
    for name, item in (pair for base in classes for pair in vars(base).items()):
        constructor = isinstance(value, type) and name in ("__init__", "__post_init__")
        if constructor or (name not in NEVER_CALLED and (name[:2] != "__" or isinstance(item, FunctionType))):
            members.setdefault(name, []).append(item)
    if classes and not isinstance(value, type):
        slots = [name for name, found in members.items() if type(found[0]).__name__ == "member_descriptor"]
        state = {name: getattr(value, name, None) for name in slots} | getattr(value, "__dict__", {})
        # A fitted model or an interpolator is read by compiled code, which names nothing.
        whole = _library(type(value)).partition(".")[0] in ("scipy", "sklearn", "numpy")
        members = (
            {"__state__": [dict(state)]}
            if whole
            else members | {name: [item, *filter(_is_code, members.get(name, ()))] for name, item in state.items()}
        )
    if isinstance(value, EnumType):
        members |= {name: [getattr(value, name)] for name in value.__members__}
    pymoo = any(_library(base).startswith("pymoo") for base in classes)
    return {name: found for name, found in members.items() if not (pymoo and name in {*PYMOO_STATE, "__super__"})}


def _is_present(member: Any) -> bool:
    """The plumbing of pymoo's problems and of ours names everything, the goals included."""
    return not (
        isinstance(member, FunctionType) and member.__module__ in (Problem.__module__, "sbo.evaluation.simulators")
    )


def _is_code(member: Any) -> bool:
    """Whether it still decides an attribute that an instance has of its own."""
    return isinstance(member, cached_property)


def _without_environment(value: Any) -> Any:
    """A copy of the environment counts only where it departs from that, which differs in each login and job."""
    if isinstance(value, dict) and "PATH" in value:
        return {key: item for key, item in value.items() if os.environ.get(str(key)) != str(item)}
    return value


def _is_clock_reading(value: Any) -> bool:
    """Whether a number was read off a clock during this process, which makes it no part of the problem."""
    if not isinstance(value, float) or float(f"{value:.9g}") == value:
        return False
    age = time.time() - psutil.Process().create_time() + 1
    return any(0 <= clock() - value <= age for clock in (time.time, time.perf_counter) if clock() > 2 * age)


def _is_special(name: str) -> bool:
    return name[:2] == "__" == name[-2:]


def _is_open(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    if any(_library(kind) == name or _library(kind).startswith(f"{name}.") for name in DATA_LIBRARIES):
        return True
    return module is None or kind.__module__ == "__main__" or _has_users_file(module)


def _library(value: Any) -> str:
    return str(getattr(value, "__module__", ""))


def _has_users_file(module: ModuleType) -> bool:
    places = [vars(module).get("__file__"), *vars(module).get("__path__", ())]
    return any(place and is_users(Path(place)) for place in places)


def is_users(path: Path) -> bool:
    return not path.name.startswith("<frozen") and not any(map(path.is_relative_to, _installed()))


@cache
def _installed() -> list[Path]:
    paths = [*map(sysconfig.get_path, ("stdlib", "purelib", "platlib", "scripts")), site.getusersitepackages()]
    return [*map(Path, [*paths, *site.getsitepackages()]), Path(__file__).parents[2]]


def _number(value: Any) -> str:
    """1 and 1.0 are the same modulus."""
    return str(value.item() if isinstance(value, np.generic) else value).removesuffix(".0")
