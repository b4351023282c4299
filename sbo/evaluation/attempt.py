"""One call of a simulation, as a worker makes it. With a folder, it is safe to submit again."""

import re
import secrets
import time
import traceback
from collections.abc import Collection, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from sbo.core.description import Description
from sbo.core.files import is_disk_full
from sbo.core.runs import Status
from sbo.core.tallies import Tally, tallies_from
from sbo.evaluation.folder import CALL, PROGRAM, locked, read_record, stop_requested, write_record

LONGEST_REASON = 2000
_MARKED = ("values", "reason", "started", "ended")


class SimulationError(RuntimeError):
    """A failed simulation, whose message is recorded as it stands."""


class Readings(dict[str, Any]):
    """Responses that were read from files: with what each was reduced from, and why any is missing."""

    def __init__(self) -> None:
        super().__init__()
        self.tallies: dict[str, Tally] = {}
        self.faults: dict[str, str] = {}


@runtime_checkable
class Simulator(Protocol):
    """What the loop needs of a problem. `folder` holds the attempts' folders, if they are worth keeping."""

    description: Description
    folder: Path | None

    def simulate(self, design: dict[str, Any], folder: Path | None) -> Mapping[str, Any]:
        """Return the responses by name, or raise. A folder comes twice only if the first call was killed."""

    def fingerprint_now(self, ignored: Collection[Path]) -> dict[str, str]:
        """What decides the responses, as `sbo.evaluation.fingerprint` has it. `ignored` are the study's own files."""

    def fingerprint_1(self) -> dict[str, str]:
        """The same, as a store of version 1 has it."""

    def recount(self, folder: Path) -> dict[str, Tally]:
        """The tallies of a run that such a store holds, from its folder."""


@dataclass(frozen=True)
class Outcome:
    """How an attempt ended. `extras` are undeclared responses, which are not stored."""

    status: Status
    values: dict[str, Any] = field(default_factory=dict)
    reason: str = ""
    started: float | None = None
    ended: float | None = None
    extras: dict[str, Any] = field(default_factory=dict)
    tallies: dict[str, Tally] | None = field(default_factory=dict)


def attempt_name(number: int) -> str:
    """A folder name that no other attempt has, not even one of a deleted or copied store."""
    return f"{number:04d}-{secrets.token_hex(4)}"


def attempt_number(folder: Path) -> int:
    """0 for a dry run's folder, and for anything else that lies among the attempts."""
    match = re.fullmatch(r"(\d+)-[0-9a-f]{8}", folder.name)
    return int(match[1]) if match else 0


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
                write_record(folder / CALL.mark, {key: getattr(outcome, key) for key in (*_MARKED, "tallies")})
        return outcome


def marked_outcome(folder: Path) -> Outcome | None:
    """How the attempt in this folder ended, if it did. A mark has a reason only for a failure."""
    mark = read_record(folder / CALL.mark)
    if mark is None or set(mark) - {"tallies"} != set(_MARKED):
        return None
    tallies = tallies_from(mark.pop("tallies", None))
    return Outcome(Status.FAILED if mark["reason"] else Status.DONE, **mark, tallies=tallies)


def judge(description: Description, returned: Mapping[str, Any], started: float | None = None) -> Outcome:
    """Sort what a simulation returned into responses and faults. An output that is only recorded may be missing."""
    values, faults, read = {}, [], returned if isinstance(returned, Readings) else Readings()
    for name, shape in description.responses.items():
        try:
            values[name] = _response(returned, name, shape)
        except ValueError as fault:
            faults += [read.faults.get(name, f"{name} {fault}")] * (name not in description.optional)
    extras = {name: value for name, value in returned.items() if name not in description.responses}
    # One cause often leaves many outputs unread.
    reason = ", ".join(faults[: 1 if read.faults else 3])
    return Outcome(Status.FAILED if faults else Status.DONE, values, reason, started, time.time(), extras, read.tallies)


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
    if is_disk_full(error):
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
        if isinstance(error, OSError) and is_disk_full(error):
            error.filename = error.filename or str(folder or Path.cwd())
        return Outcome(Status.FAILED, {}, explain(error), started, time.time())
