"""What a function does and which names it uses. Bytecode has no comments, and exists where source does not."""

import dis
import sys
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate
from types import CodeType

from sbo.evaluation.fingerprint.entries import digest

# Each version of Python compiles the same source differently.
DIALECT = f"Python {sys.version_info.major}.{sys.version_info.minor}"
_IDLE = {"NOP", "RESUME", "EXTENDED_ARG", "NOT_TAKEN"}
_GROWERS = ("append", "extend")
_JUMPS = {*dis.hasjrel, *dis.hasjabs}


@dataclass
class Reading:
    """`written` are the globals and attributes that it counts or collects in, and `texts` its string constants."""

    digest: str = ""
    variables: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)
    imports: set[str] = field(default_factory=set)


@lru_cache(maxsize=4096)
def read_code(code: CodeType) -> Reading:
    reading = Reading()
    reading.digest = _read(code, reading)
    return reading


def _read(code: CodeType, reading: Reading) -> str:
    instructions, steps = list(dis.get_instructions(code)), []
    # Layout adds idle instructions, so a jump is given as a count of the others.
    counts = accumulate((one.opname not in _IDLE for one in instructions), initial=0)
    places, module = dict(zip((one.offset for one in instructions), counts, strict=False)), ""
    for one, following in zip(instructions, [*instructions[1:], instructions[-1]], strict=True):
        name, argument = one.opname, one.argval
        if name in _IDLE or following.argval in ("__doc__", "__firstlineno__", "__qualname__"):
            continue
        if one.opcode in _JUMPS:
            argument = places[argument]
        elif one.opcode in dis.haslocal:
            argument = one.arg
        elif one.opcode in dis.hasconst:
            argument = _constant(code.co_consts[one.arg or 0], reading)
        elif name in ("LOAD_GLOBAL", "LOAD_NAME"):
            reading.variables.add(argument)
        elif name in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR"):
            reading.attributes.add(argument)
        elif name in ("STORE_GLOBAL", "STORE_DEREF") and argument not in code.co_cellvars:
            reading.written.add(argument)
        elif name == "IMPORT_NAME":
            reading.imports.add(module := argument)
        elif name == "IMPORT_FROM":
            reading.imports.add(f"{module}.{argument}".lstrip("."))
        if (
            following.argval in _GROWERS
            and following.opname in ("LOAD_ATTR", "LOAD_METHOD")
            and isinstance(argument, str)
        ):
            reading.written.add(argument)
        # `self.calls += 1` swaps the object back on top just before it stores.
        if name == "SWAP" and following.opname == "STORE_ATTR":
            reading.written.add(following.argval)
        steps.append(f"{name} {argument}")
    return digest(*steps)


def _constant(value: object, reading: Reading) -> str:
    if isinstance(value, CodeType):
        return _read(value, reading)
    if isinstance(value, tuple | frozenset):
        items = [_constant(item, reading) for item in value]
        return str(items if isinstance(value, tuple) else sorted(items))
    if isinstance(value, str):
        reading.texts.add(value)
    return repr(value)
