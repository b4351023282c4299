"""One call of a simulation, as a worker makes it.

An attempt with a folder is safe to submit again, as happens after a hard kill and when Dask loses a worker: the second
call waits for the first if that is still alive, and returns the completion mark if there is one.
"""

import errno
import json
import logging
import math
import os
import secrets
import time
import traceback
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from sbo.evaluation.description import Description

MARK, LOCK, STOP = ".sbo-result.json", ".sbo-lock", ".sbo-stop"
LONGEST_REASON = 2000

log = logging.getLogger("sbo")


class SimulationError(RuntimeError):
    """A failed simulation, whose message is recorded as it stands."""


@runtime_checkable
class Simulator(Protocol):
    """What the loop needs of a problem. `folder` holds the attempts' folders, if they are worth keeping."""

    description: Description
    folder: Path | None

    def simulate(self, design: dict[str, Any], folder: Path | None) -> Mapping[str, Any]:
        """Return the outputs by name, or raise. A folder comes twice only if the first call was killed."""

    def stop(self, folder: Path) -> None:
        """End whatever the attempt in this folder has left running on this machine."""

    def span(self, folder: Path) -> tuple[float, float] | None:
        """When the work in this folder began and ended, if known: it may have been adopted from a killed call."""


@dataclass(frozen=True)
class Outcome:
    """How an attempt ended: with a `reason` if it failed. `extras` are undeclared outputs, which are not stored."""

    values: dict[str, float]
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
    from filelock import FileLock, Timeout

    with ExitStack() as held:
        # A node that does not share the driver's disk can still send its result back.
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            try:
                held.enter_context(FileLock(folder / LOCK, timeout=1))
            except Timeout:
                log.warning("waiting for attempt %s, which an earlier run left running", folder.name)
                held.enter_context(FileLock(folder / LOCK))
        outcome = read_mark(folder)
        if outcome is None:
            outcome = _call(simulator, design, folder)
            if span := simulator.span(folder):
                outcome = replace(outcome, started=span[0], ended=span[1])
            if not (outcome.reason and stop_requested(folder)):
                with suppress(OSError):
                    _write_mark(folder, outcome)
        return outcome


def judge(description: Description, outputs: Mapping[str, Any], started: float | None = None) -> Outcome:
    """Sort what a simulation returned into numbers and faults. An output that is only recorded may be missing."""
    values, faults = {}, []
    for output in description.outputs:
        try:
            value = float(outputs[output.name])
            fault = "" if math.isfinite(value) else f"is {value}"
        except KeyError:
            fault = "is missing"
        except (TypeError, ValueError):
            fault = f"is not a number: {outputs[output.name]!r:.60}"
        if not fault:
            values[output.name] = value
        elif output.sense or output.is_constraint:
            faults.append(f"{output.name} {fault}")
    names = set(description.output_names)
    extras = {name: value for name, value in outputs.items() if name not in names}
    return Outcome(values, ", ".join(faults[:3]), started, time.time(), extras)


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


def request_stop(folder: Path) -> None:
    with suppress(OSError):
        (folder / STOP).touch()


def stop_requested(folder: Path) -> bool:
    """Whether the driver was interrupted. A file carries that to workers on other machines."""
    return os.access(folder / STOP, os.F_OK)


def read_mark(folder: Path) -> Outcome | None:
    try:
        return Outcome(**json.loads((folder / MARK).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def _call(simulator: Simulator, design: dict[str, Any], folder: Path | None) -> Outcome:
    started = time.time()
    try:
        return judge(simulator.description, simulator.simulate(dict(design), folder), started)
    except Exception as error:
        return Outcome({}, explain(error), started, time.time())


def _write_mark(folder: Path, outcome: Outcome) -> None:
    draft = folder / f"{MARK}.draft"
    with draft.open("w", encoding="utf-8") as file:
        json.dump({name: value for name, value in vars(outcome).items() if name != "extras"}, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(folder / MARK)
