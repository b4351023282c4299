"""One call of a simulation, as a worker makes it. With a folder, it is safe to submit again."""

import errno
import secrets
import time
import traceback
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from sbo.core.description import Description
from sbo.core.runs import Status
from sbo.evaluation.folder import CALL, PROGRAM, locked, read_record, stop_requested, write_record

LONGEST_REASON = 2000
_MARKED = ("values", "reason", "started", "ended")


class SimulationError(RuntimeError):
    """A failed simulation, whose message is recorded as it stands."""


@runtime_checkable
class Simulator(Protocol):
    """What the loop needs of a problem. `folder` holds the attempts' folders, if they are worth keeping."""

    description: Description
    folder: Path | None

    def simulate(self, design: dict[str, Any], folder: Path | None) -> Mapping[str, Any]:
        """Return the responses by name, or raise. A folder comes twice only if the first call was killed."""


@dataclass(frozen=True)
class Outcome:
    """How an attempt ended. `extras` are undeclared responses, which are not stored."""

    status: Status
    values: dict[str, Any] = field(default_factory=dict)
    reason: str = ""
    started: float | None = None
    ended: float | None = None
    extras: dict[str, Any] = field(default_factory=dict)


def attempt_name(number: int) -> str:
    """A folder name that no other attempt has, not even one of a deleted or copied store."""
    return f"{number:04d}-{secrets.token_hex(4)}"


def run_attempt(simulator: Simulator, design: dict[str, Any], folder: Path | None) -> Outcome:
    if folder is None:
        return _call(simulator, design, None)
    with ExitStack() as held:
        # A node that does not share the driver's disk can still send its result back.
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            held.enter_context(locked(folder, CALL))
        if outcome := marked_outcome(folder):
            return outcome
        outcome = _call(simulator, design, folder)
        # A program that was adopted from a killed call began long before this one.
        if span := (read_record(folder / PROGRAM.mark) or {}).get("span"):
            outcome = replace(outcome, started=span[0], ended=span[1])
        if outcome.status == Status.DONE or not stop_requested(folder):
            with suppress(OSError, ValueError):
                write_record(folder / CALL.mark, {key: getattr(outcome, key) for key in _MARKED})
        return outcome


def marked_outcome(folder: Path) -> Outcome | None:
    """How the attempt in this folder ended, if it did. A mark has a reason only for a failure."""
    mark = read_record(folder / CALL.mark)
    if mark is None or set(mark) != set(_MARKED):
        return None
    return Outcome(Status.FAILED if mark["reason"] else Status.DONE, **mark)


def judge(description: Description, returned: Mapping[str, Any], started: float | None = None) -> Outcome:
    """Sort what a simulation returned into responses and faults. An output that is only recorded may be missing."""
    values, faults = {}, []
    for name, shape in description.responses.items():
        try:
            values[name] = _response(returned, name, shape)
        except ValueError as fault:
            faults += [f"{name} {fault}"] * (name not in description.optional)
    extras = {name: value for name, value in returned.items() if name not in description.responses}
    return Outcome(
        Status.FAILED if faults else Status.DONE, values, ", ".join(faults[:3]), started, time.time(), extras
    )


def _response(returned: Mapping[str, Any], name: str, shape: tuple[int, ...]) -> float | np.ndarray:
    if name not in returned:
        raise ValueError("is missing")
    try:
        value = np.array(returned[name], float) if shape else float(returned[name])
    except (TypeError, ValueError):
        raise ValueError(f"is not a number: {returned[name]!r:.60}") from None
    if np.shape(value) != shape:
        raise ValueError(f"has the shape {np.shape(value)}, not {shape}")
    if not np.isfinite(value).all():
        raise ValueError("holds a value that is not finite" if shape else f"is {value}")
    return value


def explain(error: Exception) -> str:
    """The reason to record for an exception, with the place that raised it."""
    # A full disk says nothing about the design, and would fail every other one too.
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        raise error
    text = str(error)[:LONGEST_REASON].encode(errors="replace").decode()
    if isinstance(error, SimulationError) and text:
        return text
    places = traceback.extract_tb(error.__traceback__)[-1:]
    where = "".join(f" ({Path(place.filename).name}, line {place.lineno})" for place in places)
    return f"{type(error).__name__}: {text}".removesuffix(": ") + where


def _call(simulator: Simulator, design: dict[str, Any], folder: Path | None) -> Outcome:
    started = time.time()
    try:
        return judge(simulator.description, simulator.simulate(dict(design), folder), started)
    except Exception as error:
        return Outcome(Status.FAILED, {}, explain(error), started, time.time())
