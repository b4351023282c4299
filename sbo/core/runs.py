"""Runs of a solver, as the store, tables, the search and reports all hold them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np

from sbo.core.description import Description
from sbo.core.failures import marked
from sbo.core.tallies import Tally, shortfalls


class Status(IntEnum):
    PENDING = 0
    DONE = 1
    FAILED = 2
    # It shared one call with a design that raised, so nothing is known of it.
    LOST = 3
    # Its values are kept, but no longer hold.
    STALE = 4


@dataclass(frozen=True, eq=False)
class Evaluation:
    """One run: a solver call, or a row of earlier data.

    name     unique, and the name of the attempt's folder
    values   the responses and outputs that it has, by name
    version  that of the solver which made it (`Description.version`); 0 if unknown
    tallies  what each reduced response was made from; None in a run from before they were kept
    """

    id: int
    name: str
    design: dict[str, Any]
    status: Status = Status.PENDING
    values: dict[str, Any] = field(default_factory=dict)
    reason: str = ""
    started: float | None = None
    ended: float | None = None
    earlier: bool = False
    version: int = 0
    tallies: dict[str, Tally] | None = field(default_factory=dict)

    @property
    def state(self) -> str:
        """One of pending, done, failed and stale."""
        return "failed" if self.status == Status.LOST else self.status.name.lower()

    @property
    def seconds(self) -> float | None:
        return None if self.started is None or self.ended is None else self.ended - self.started


_LOGGED: dict[str, type] = {"id": int, "name": object, "status": np.int8, "reason": object}
_LOGGED |= {"started": float, "ended": float, "earlier": bool, "version": int, "tallies": object}
_LOG = np.dtype(list(_LOGGED.items()))


@dataclass(frozen=True, eq=False)
class Runs:
    """A row for each run, in the order in which they were proposed.

    X          the designs, in the numeric form of `sbo.core.space`
    responses  what the solver returned, by name: (n, *shape), and NaN where there is nothing
    log        the other fields of `Evaluation`, as a record array

    Everything else is computed from these and the description, so goals can change without a new run.
    """

    description: Description
    X: np.ndarray
    responses: dict[str, np.ndarray]
    log: np.ndarray

    @classmethod
    def of(cls, description: Description, evaluations: Iterable[Evaluation] = ()) -> "Runs":
        rows, responses = list(evaluations), {}
        for name, shape in description.responses.items():
            missing = np.full(shape, np.nan) if shape else np.nan
            responses[name] = np.array([row.values.get(name, missing) for row in rows], float).reshape(-1, *shape)
        log = np.array(list(map(attrgetter(*_LOGGED), rows)), _LOG)
        return cls(description, description.space.encode(row.design for row in rows), responses, log)

    @classmethod
    def from_outputs(
        cls, description: Description, X: np.ndarray, values: np.ndarray, pending: np.ndarray | bool = False
    ) -> "Runs":
        """Runs whose responses are the outputs, given side by side. A row that lacks one has failed or is pending."""
        log = np.zeros(len(X), _LOG)
        log["id"], log["started"], log["ended"] = np.arange(1, len(X) + 1), np.nan, np.nan
        log["name"] = log["reason"] = ""
        log["tallies"] = {}
        whole = np.isfinite(values[:, description.required]).all(axis=1)
        log["status"] = np.where(pending, Status.PENDING, np.where(whole, Status.DONE, Status.FAILED))
        log["reason"][log["status"] == Status.FAILED] = "it has no result"
        return cls(description, X, dict(zip(description.output_names, values.T, strict=True)), log)

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: np.ndarray | slice | list[int]) -> "Runs":
        responses = {name: values[rows] for name, values in self.responses.items()}
        return Runs(self.description, self.X[rows], responses, self.log[rows])._judged(self, rows)

    def under(self, description: Description) -> "Runs":
        """The same runs and verdicts, with further outputs derived from them."""
        return replace(self, description=description)._judged(self, slice(None))

    def _judged(self, whole: "Runs", rows: np.ndarray | slice | list[int]) -> "Runs":
        # Markers and gaps are found by comparison, so any view of the runs keeps the verdicts on the whole.
        vars(self)["succeeded"] = whole.succeeded[rows]
        vars(self)["_shortfalls"] = {name: lacks[rows] for name, lacks in whole._shortfalls.items()}
        return self

    def spliced(self, start: int, end: int, others: "Runs") -> "Runs":
        """These runs, with `others` in place of the rows from `start` up to `end`."""

        def joined(own: np.ndarray, new: np.ndarray) -> np.ndarray:
            return np.concatenate([own[:start], new, own[end:]])

        responses = {name: joined(values, others.responses[name]) for name, values in self.responses.items()}
        return Runs(self.description, joined(self.X, others.X), responses, joined(self.log, others.log))

    @property
    def ids(self) -> np.ndarray:
        return self.log["id"]

    @property
    def status(self) -> np.ndarray:
        """As recorded. `succeeded` and `failed` also go by the values."""
        return self.log["status"]

    @property
    def earlier(self) -> np.ndarray:
        return self.log["earlier"]

    @cached_property
    def outputs(self) -> np.ndarray:
        """(n, outputs), in the user's signs and units."""
        whole = {name: self.responses[name].copy() for name in self._shortfalls}
        for name, lacks in self._shortfalls.items():
            whole[name][lacks != ""] = np.nan
        return self.description.outputs_of(self.X, self.responses | whole)

    @cached_property
    def _shortfalls(self) -> dict[str, np.ndarray]:
        """For each response that some run has only in part, what each run lacks."""
        description, found = self.description, {}
        rows = np.flatnonzero((self.status == Status.DONE) & self.log["tallies"].astype(bool))
        integers = self.X[rows][:, [variable.kind == "integer" for variable in description.space.variables]]
        for name in description.responses if len(rows) else ():
            tallies = [tallies.get(name) for tallies in self.log["tallies"][rows]]
            if lacks := shortfalls(tallies, integers, description.counts.get(name)):
                found[name] = np.full(len(self), "", object)
                found[name][rows[list(lacks)]] = list(lacks.values())
        return found

    @cached_property
    def pending(self) -> np.ndarray:
        return self.status == Status.PENDING

    @cached_property
    def succeeded(self) -> np.ndarray:
        description, required = self.description, self.description.required
        done = (self.status == Status.DONE) & np.isfinite(self.outputs[:, required]).all(axis=1)
        values = self.outputs[done]
        done[done] = ~marked(values[:, required], values[:, ~required], description.failed_values).any(axis=1)
        return done

    @cached_property
    def failed(self) -> np.ndarray:
        return ~self.pending & ~self.succeeded & (self.status != Status.STALE)

    @property
    def informative(self) -> np.ndarray:
        """The runs that say something of the present problem, or are about to."""
        return (self.status != Status.LOST) & (self.status != Status.STALE)

    @cached_property
    def Y(self) -> np.ndarray:
        """The goals F, G and H side by side; NaN in a run without results."""
        return np.where(self.succeeded[:, None], self.description.goals_of(self.outputs), np.nan)

    @property
    def F(self) -> np.ndarray:
        return self.description.split(self.Y)[0]

    @property
    def G(self) -> np.ndarray:
        return self.description.split(self.Y)[1]

    @cached_property
    def violation(self) -> np.ndarray:
        """pymoo's CV; infinite for a run without results."""
        excess = self.description.inequalities(self.Y)
        return np.where(self.succeeded, np.maximum(excess, 0).sum(axis=1), np.inf)

    @property
    def feasible(self) -> np.ndarray:
        return self.violation == 0

    def reason(self, row: int) -> str:
        """Why a run has no result; empty if it has one, or is pending."""
        if self.status[row] != Status.DONE or self.succeeded[row]:
            return str(self.log["reason"][row])
        for name, lacks in self._shortfalls.items():
            if lacks[row] and name not in self.description.optional:
                return f"{name} {lacks[row]}"
        sizes = np.where(self.description.required, np.nan_to_num(np.abs(self.outputs[row]), nan=np.inf), -1)
        name, value = self.description.output_names[sizes.argmax()], self.outputs[row, sizes.argmax()]
        return f"{name} is {value:g}" + ", which marks a failure" * bool(np.isfinite(value))

    def recorded(self, row: int) -> Evaluation:
        """One run as it was recorded."""
        entries = dict(zip(_LOGGED, self.log[row].item(), strict=True))
        entries |= {"status": Status(entries["status"])}
        entries |= {key: None for key in ("started", "ended") if math.isnan(entries[key])}
        numbers = zip(self.description.output_names, self.outputs[row].tolist(), strict=True)
        values: dict[str, Any] = {name: value for name, value in numbers if math.isfinite(value)}
        for name, response in self.responses.items():
            if name not in values and np.isfinite(response[row]).any():
                values[name] = response[row] if response.ndim > 1 else float(response[row])
        return Evaluation(design=self.description.space.decode(self.X[[row]])[0], values=values, **entries)

    def evaluations(self, rows: np.ndarray | slice = slice(None)) -> list[Evaluation]:
        """Runs one by one. One whose values mark a failure, or are incomplete, is shown as failed."""
        shown = []
        for row in np.arange(len(self))[rows].tolist():
            evaluation = self.recorded(row)
            for name in (name for name, lacks in self._shortfalls.items() if lacks[row]):
                evaluation.values.pop(name, None)
            if evaluation.status == Status.DONE and self.failed[row]:
                evaluation = replace(evaluation, status=Status.FAILED, reason=self.reason(row))
            shown.append(evaluation)
        return shown
