"""One call of a simulation, as a worker makes it. With a folder, it is safe to submit again."""

import re
import secrets
import time
import traceback
from base64 import b64decode, b64encode
from collections.abc import Collection, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from sbo.core.description import Description
from sbo.core.files import is_disk_full
from sbo.core.gradients import Gradient
from sbo.core.runs import Evaluation, Status
from sbo.core.tallies import Nature, Tally, tallies_from
from sbo.evaluation.folder import CALL, PROGRAM, locked, read_record, stop_requested, write_record
from sbo.evaluation.gradients import GRADIENTS, Fault, of_responses

LONGEST_REASON = 2000
MOST_VALUES = 1_000_000
_MARKED = ("values", "reason", "started", "ended")


class SimulationError(RuntimeError):
    """A failed simulation, whose message is recorded as it stands."""


class Unusable(ValueError):
    """Responses of a kind that no run could be used with. The study stops at once."""


class Readings(dict[str, Any]):
    """Responses that were read from files: with their tallies, why any is missing, and the arrays `beside` them."""

    def __init__(self) -> None:
        super().__init__()
        self.tallies: dict[str, Tally] = {}
        self.faults: dict[str, str] = {}
        self.units: dict[str, tuple[str, str]] = {}
        self.beside: dict[str, np.ndarray] = {}
        self.gradients: dict[str, Gradient] = {}
        self.gradient_faults: dict[str, Fault] = {}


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

    def recount(self, folder: Path) -> Readings:
        """What the folder of a run that such a store holds still shows."""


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
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    gradients: dict[str, Gradient] = field(default_factory=dict)
    gradient_faults: dict[str, Fault] = field(default_factory=dict)

    def of(self, evaluation: Evaluation) -> Evaluation:
        """That run, with this end."""
        kept = {name: getattr(self, name) for name in ("status", "values", "reason", "tallies", "arrays", "gradients")}
        return replace(evaluation, **kept, started=self.started or evaluation.started, ended=self.ended or time.time())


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
            _mark(folder, outcome)
        return outcome


def _mark(folder: Path, outcome: Outcome) -> None:
    record = {key: getattr(outcome, key) for key in (*_MARKED, "tallies")}
    arrays = {name: _packed(array) for name, array in outcome.arrays.items()}
    gradients = {name: (own.variables, _packed(own.slopes)) for name, own in outcome.gradients.items()}
    with suppress(OSError, ValueError):
        write_record(folder / CALL.mark, record | {"arrays": arrays, "gradients": gradients})


def _packed(array: np.ndarray) -> tuple[tuple[int, ...], str]:
    return array.shape, b64encode(array.astype("<f8").tobytes()).decode()


def _unpacked(shape: list[int], data: str) -> np.ndarray:
    return np.frombuffer(b64decode(data), "<f8").reshape(shape)


def marked_outcome(folder: Path) -> Outcome | None:
    """How the attempt in this folder ended, if it did. A mark has a reason only for a failure."""
    record = read_record(folder / CALL.mark)
    if record is None or set(record) - {"tallies", "arrays", "gradients"} != set(_MARKED):
        return None
    record["tallies"] = tallies_from(record.get("tallies"))
    record["arrays"] = {name: _unpacked(*packed) for name, packed in record.get("arrays", {}).items()}
    record["gradients"] = {
        name: Gradient(tuple(variables), _unpacked(*packed))
        for name, (variables, packed) in record.get("gradients", {}).items()
    }
    return Outcome(Status.FAILED if record["reason"] else Status.DONE, **record)


def judge(description: Description, returned: Mapping[str, Any], started: float | None = None) -> Outcome:
    """Sort what a simulation returned into responses and faults. An output that is only recorded may be missing."""
    read = returned if isinstance(returned, Readings) else Readings()
    values, arrays, tallies, faults, extras = dict[str, float](), dict(read.beside), dict(read.tallies), [], {}
    declared = dict.fromkeys((*description.responses, *description.arrays))
    given = returned.get(GRADIENTS) if GRADIENTS not in declared and read is not returned else None
    for name in {**declared, **returned}:
        if name == GRADIENTS and name not in declared and isinstance(returned[name], Mapping | None):
            continue
        # Where nothing is declared, the goals may rest on anything.
        needed = not declared or (name in declared and name not in description.optional)
        array, fault = _numbers(returned, name, needed) if name in declared or description.open else (None, "")
        if name in description.responses and array is not None and array.size != 1:
            array, fault = None, f"is not a number: {returned[name]!r:.60}"
        if array is None and name not in declared:
            extras[name] = returned[name]
            continue
        faults += [read.faults.get(name, f"{name} {fault}")] * bool(fault and needed)
        if array is not None and name in description.responses:
            values |= {} if fault else {name: array.item()}
        elif array is not None:
            arrays[name] = array
            if description.open and needed:
                tallies[name] = Tally(array.size, Nature.SHAPED, shape=str(array.shape))
    if (size := sum(array.size for array in arrays.values())) > MOST_VALUES:
        largest = max(arrays, key=lambda name: arrays[name].size)
        raise Unusable(f"a run returned {size:,} values, most of them in {largest}; the limit is {MOST_VALUES:,}")
    # One cause often leaves many outputs unread.
    reason = ", ".join(faults[: 1 if read.faults else 3])
    gradients = read.gradients, read.gradient_faults
    if isinstance(given, Mapping) and not faults:
        gradients = of_responses(description.space, given, {k: np.shape(v) for k, v in (values | arrays).items()})
    status = Status.FAILED if faults else Status.DONE
    return Outcome(status, values, reason, started, time.time(), extras, tallies, arrays, *gradients)


def _numbers(returned: Mapping[str, Any], name: str, needed: bool) -> tuple[np.ndarray | None, str]:
    """A response as an array if it is one, and what is wrong with it."""
    if name not in returned:
        return None, "is missing"
    value = returned[name]
    if isinstance(value, np.ndarray) and np.iscomplexobj(value):
        if not needed:
            return None, "is complex"
        raise Unusable(f"{name} is complex; return its real and imaginary parts, or its size, as two responses")
    try:
        array: np.ndarray = np.array(np.ma.filled(np.ma.asarray("None" if value is None else value, float), np.nan))
    except (TypeError, ValueError):
        return None, f"is not a number: {value!r:.60}"
    if not array.size:
        return None, "is empty"
    if (bad := ~np.isfinite(array)).any():
        place = np.argwhere(bad)[0].tolist()
        return array, f"is {array.item()}" if array.size == 1 else f"holds {array[bad][0]} at {place}"
    return array, ""


def explain(error: Exception) -> str:
    """The reason to record for an exception, with the place that raised it."""
    # A full disk says nothing about the design, and would fail every other one too.
    if is_disk_full(error) or isinstance(error, Unusable):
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
