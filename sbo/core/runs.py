"""Runs of a solver, as the store, tables, the search and reports all hold them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter

import numpy as np

from sbo.core.alignment import aligned_arrays
from sbo.core.description import AXIS, BATCH_VALUES, Description, RunFault
from sbo.core.evaluation import Evaluation, Status
from sbo.core.failures import marked
from sbo.core.gradients import output_gradients
from sbo.core.tallies import shortfalls_by_response
from sbo.core.wording import runs_named

__all__ = ["Evaluation", "Runs", "Status"]

ASIDE = {"forgotten": "it was forgotten on request", "guiding": "an earlier solver made it"}
_LOGGED: dict[str, type] = {"id": int, "name": object, "status": np.int8, "reason": object}
_LOGGED |= {"started": float, "ended": float, "earlier": bool, "version": int, "tallies": object, "arrays": object}
_LOGGED |= {"forgotten": bool, "gradients": object, "fidelity": object}
# Each run's `derived` is a dict that all views of it share, so that its goals are computed once.
_LOG = np.dtype([*_LOGGED.items(), ("derived", object)])


@dataclass(frozen=True, eq=False)
class Runs:
    """A row for each run, in the order in which they were proposed.

    X          the designs, in the numeric form of `sbo.core.space`
    numbers    a column for each of their `values`, with NaN where there is nothing
    log        the other fields of `Evaluation`, as a record array

    Everything else is computed from these and the description, so goals can change without a new run.
    """

    description: Description
    X: np.ndarray
    numbers: dict[str, np.ndarray]
    log: np.ndarray

    @classmethod
    def of(cls, description: Description, evaluations: Iterable[Evaluation] = ()) -> "Runs":
        rows = list(evaluations)
        numbers = {
            name: np.array([row.values.get(name, np.nan) for row in rows], float) for name in description.numbers
        }
        log = np.array([(*fields, {}) for fields in map(attrgetter(*_LOGGED), rows)], _LOG)
        return cls(description, description.space.encode(row.design for row in rows), numbers, log)

    @classmethod
    def from_outputs(
        cls, description: Description, X: np.ndarray, values: np.ndarray, pending: np.ndarray | bool = False
    ) -> "Runs":
        """Runs whose responses are the outputs, given side by side. A row that lacks one has failed or is pending."""
        log = np.zeros(len(X), _LOG)
        log["id"], log["started"], log["ended"] = np.arange(1, len(X) + 1), np.nan, np.nan
        log["name"] = log["reason"] = log["fidelity"] = ""
        log["tallies"], log["arrays"], log["gradients"], log["derived"] = {}, {}, {}, [{} for _ in X]
        whole = np.isfinite(values[:, description.required]).all(axis=1)
        log["status"] = np.where(pending, Status.PENDING, np.where(whole, Status.DONE, Status.FAILED))
        log["reason"][log["status"] == Status.FAILED] = "it has no result"
        numbers = dict.fromkeys(description.numbers, np.full(len(X), np.nan))
        return cls(description, X, numbers | dict(zip(description.output_names, values.T, strict=True)), log)

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: np.ndarray | slice | list[int]) -> "Runs":
        return self._taken(rows)._judged(self, rows)

    def _taken(self, rows: np.ndarray | slice | list[int]) -> "Runs":
        """To be judged afresh."""
        numbers = {name: values[rows] for name, values in self.numbers.items()}
        return Runs(self.description, self.X[rows], numbers, self.log[rows])

    def at(self, fidelity: str) -> "Runs":
        """The runs of one fidelity, as if they were true ones, and judged among themselves."""
        if not (fidelity or self.coarse.any()):
            return self
        if fidelity not in self._fidelities:
            rows = self.log["fidelity"] == fidelity
            own = replace(self._taken(rows), description=self.description.at(fidelity))
            own.log["fidelity"] = ""
            self._fidelities[fidelity] = own if fidelity else own._judged(self, rows)
        return self._fidelities[fidelity]

    @cached_property
    def _fidelities(self) -> dict[str, "Runs"]:
        return {}

    def under(self, description: Description) -> "Runs":
        """The same runs and verdicts, with further outputs derived from them."""
        return self.redescribed(description, self.X)._judged(self, slice(None))

    @property
    def canonical(self) -> "Runs":
        """The same runs and results, with equal designs in one form. `X` itself stays what the solver was given."""
        X = self.description.space.canonical(self.X)
        if X is self.X or np.array_equal(X, self.X):
            return self
        view = replace(self, X=X)._judged(self, slice(None))
        vars(view)["outputs"] = self.outputs
        return view

    def redescribed(self, description: Description, X: np.ndarray) -> "Runs":
        """The same runs, to be judged afresh."""
        numbers = {name: self.numbers.get(name, np.full(len(X), np.nan)) for name in description.numbers}
        return Runs(description, X, numbers, self.log)

    def _judged(self, whole: "Runs", rows: np.ndarray | slice | list[int]) -> "Runs":
        # Markers and gaps are found by comparison, so any view of the runs keeps the verdicts on the whole.
        vars(self)["succeeded"] = whole.succeeded[rows]
        vars(self)["_shortfalls"] = {name: lacks[rows] for name, lacks in whole._shortfalls.items()}
        return self

    def spliced(self, start: int, end: int, others: "Runs") -> "Runs":
        """These runs, with `others` in place of the rows from `start` up to `end`."""

        def joined(own: np.ndarray, new: np.ndarray) -> np.ndarray:
            return np.concatenate([own[:start], new, own[end:]])

        numbers = {name: joined(values, others.numbers[name]) for name, values in self.numbers.items()}
        return Runs(self.description, joined(self.X, others.X), numbers, joined(self.log, others.log))

    def amended(self, evaluations: Sequence[Evaluation]) -> "Runs":
        """These runs, with others in place of those of the same number, or added in order."""
        if not evaluations:
            return self
        others = Runs.of(self.description, evaluations)
        both = self.spliced(len(self), len(self), others)
        # The last of each number.
        return both._taken(len(both) - 1 - np.unique(both.ids[::-1], return_index=True)[1])

    def rows_of(self, ids: Iterable[int]) -> list[int]:
        """The rows of these numbers, each once."""
        rows, ids = {number: row for row, number in enumerate(self.ids.tolist())}, list(dict.fromkeys(ids))
        if unknown := [number for number in ids if number not in rows]:
            known = f"the study has {runs_named(rows)}" if rows else "the study has none"
            raise ValueError(f"there {'is' if len(unknown) == 1 else 'are'} no {runs_named(unknown)}; {known}")
        return [rows[number] for number in ids]

    def later_twins(self, row: int) -> np.ndarray:
        """Flag the later runs of the same design and fidelity that are not set aside."""
        X, fidelity = self.description.space.canonical(self.X), self.log["fidelity"][row]
        alike = np.isin(self.ids, self.at(fidelity).ids[self.at(fidelity).informative])
        return alike & (self.ids > self.ids[row]) & (X[row] == X).all(axis=1)

    @property
    def ids(self) -> np.ndarray:
        return self.log["id"]

    @cached_property
    def status(self) -> np.ndarray:
        """As recorded, but forgotten runs are stale and coarse ones coarse. `succeeded` also goes by the values."""
        status = np.where(self.log["forgotten"], np.int8(Status.STALE), self.log["status"])
        status[self.coarse & (status != Status.PENDING) & (status != Status.STALE)] = Status.COARSE
        return status

    @cached_property
    def coarse(self) -> np.ndarray:
        return self.log["fidelity"].astype(bool)

    @cached_property
    def costs(self) -> np.ndarray:
        """Of each run, in true runs."""
        return np.array(list(map(self.description.cost_of, self.log["fidelity"])), float)

    @cached_property
    def states(self) -> np.ndarray:
        """The `state` of each run, as users see it."""
        masks = {"forgotten": self.log["forgotten"], "guiding": self.guiding, "pending": self.pending}
        masks |= {"failed": self.failed, "done": self.succeeded, "coarse": self.status == Status.COARSE}
        return np.select(list(masks.values()), list(masks), "stale")

    @property
    def guiding(self) -> np.ndarray:
        return self.status == Status.GUIDING

    @property
    def _has_values(self) -> np.ndarray:
        """Guiding and forgotten runs may come to count again, so their outputs follow the expressions too."""
        return np.isin(self.log["status"], [Status.DONE, Status.GUIDING])

    @property
    def earlier(self) -> np.ndarray:
        return self.log["earlier"]

    @cached_property
    def outputs(self) -> np.ndarray:
        """(n, outputs), in the user's signs and units."""
        description, numbers = self.description, dict(self.numbers)
        for name in numbers.keys() & self._shortfalls.keys():
            numbers[name] = np.where(self._shortfalls[name] != "", np.nan, numbers[name])
        outputs = np.column_stack([self.X[:, :0], *(numbers[name] for name in description.output_names)])
        for name in description.derived_variables:
            variable = description.space.variables[index := description.space.names.index(name)]
            outputs[:, description.output_names.index(name)] = variable.numbers(self.X[:, index])
        derived = ~np.isin(description.output_names, list(description.in_cases(description.responses)))
        for row, (values, fault) in self._derived.items():
            if fault:
                outputs[row, derived] = np.nan
            for column, value in values.items():
                outputs[row, column] = value
        return outputs

    @cached_property
    def has_responses(self) -> np.ndarray:
        """Whether a run has all that its outputs are derived from. A row of a table may have just the outputs."""
        description, whole = self.description, self._has_values & ~self._incomplete
        for name in description.in_cases(description.responses).keys() - description.optional:
            whole &= np.isfinite(self.numbers[name])
        arrays = description.in_cases(description.arrays).keys() - description.optional
        if arrays or (description.open and not description.responses):
            whole &= np.array([bool(own) and arrays <= own.keys() for own in self.log["arrays"]], bool)
        return whole

    def responses(self, rows: Sequence[int] | np.ndarray) -> dict[str, np.ndarray]:
        """Those of runs whose arrays are alike in shape, each with a leading axis over the runs."""
        arrays, numbers = self.log["arrays"][rows], self.description.in_cases(self.description.responses)
        stacked = {name: np.stack([own[name] for own in arrays]) for name in arrays[0]}
        return {name: self.numbers[name][rows] for name in numbers} | stacked

    def aligned(self, rows: np.ndarray) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """The responses that all of these runs have in one shape, and the axes of the curves among them."""
        numbers = {name: self.numbers[name][rows] for name in self.description.in_cases(self.description.responses)}
        values, axes = aligned_arrays(self.log["arrays"][rows], self.description.measurements)
        return numbers | values, axes

    @cached_property
    def _derived(self) -> dict[int, tuple[dict[int, float], str]]:
        """By row: the derived outputs by column, and the fault if there are none."""
        if not (derive := self.description.derive):
            return {}
        rows, cells, alike = np.flatnonzero(self.has_responses).tolist(), self.log["derived"], defaultdict(list)
        for row in (row for row in rows if cells[row].get("by") is not derive):
            arrays = self.log["arrays"][row].items()
            alike[tuple((name, a.tobytes() if name.endswith(AXIS) else a.shape) for name, a in arrays)].append(row)
        for group in alike.values():
            size = max(BATCH_VALUES // (1 + sum(a.size for a in self.log["arrays"][group[0]].values())), 1)
            for batch in (group[start : start + size] for start in range(0, len(group), size)):
                for row, result in zip(batch, self._derive(batch), strict=True):
                    cells[row].update(by=derive, result=result)
        return {row: cells[row]["result"] for row in rows}

    def _derive(self, rows: list[int]) -> list[tuple[dict[int, float], str]]:
        assert self.description.derive
        try:
            derived = dict(self.description.derive(self.X[rows], self.responses(rows)))
        except RunFault as fault:
            return [({}, str(fault))] * len(rows)
        columns = {index: derived[name] for index, name in enumerate(self.description.output_names) if name in derived}
        return [({index: float(values[i]) for index, values in columns.items()}, "") for i in range(len(rows))]

    @cached_property
    def _shortfalls(self) -> dict[str, np.ndarray]:
        """For each response that some run has only in part, what each run lacks."""
        counting = self.status == Status.DONE
        found = self._shortfalls_among(counting)
        # Runs that are set aside are judged beside the others, but have no say on those.
        alike = self._has_values & ~self.coarse
        for name, lacks in self._shortfalls_among(alike).items() if (alike > counting).any() else ():
            found[name] = np.where(counting, found.get(name, ""), lacks)
        return found

    def _shortfalls_among(self, among: np.ndarray) -> dict[str, np.ndarray]:
        description = self.description
        integers = self.X[:, [variable.kind == "integer" for variable in description.space.variables]]
        counts = {name: description.counts[own] for name, own in description.in_cases(description.counts).items()}
        return shortfalls_by_response(self.log["tallies"], among, integers, counts)

    @cached_property
    def _incomplete(self) -> np.ndarray:
        lacking = [lacks != "" for name, lacks in self._shortfalls.items() if name not in self.description.optional]
        return np.any([np.zeros(len(self), bool), *lacking], axis=0)

    @cached_property
    def pending(self) -> np.ndarray:
        return self.status == Status.PENDING

    @cached_property
    def succeeded(self) -> np.ndarray:
        description, required = self.description, self.description.required
        done = (self.status == Status.DONE) & np.isfinite(self.outputs[:, required]).all(axis=1) & ~self._incomplete
        done[[row for row, (_, fault) in self._derived.items() if fault]] = False
        values = self.outputs[done]
        done[done] = ~marked(values[:, required], values[:, ~required], description.failed_values).any(axis=1)
        return done

    @cached_property
    def failed(self) -> np.ndarray:
        return ~self.pending & ~self.succeeded & ~self.aside

    @property
    def aside(self) -> np.ndarray:
        """The stale, forgotten, guiding and coarse runs, which are neither results nor failures."""
        return (self.status == Status.STALE) | self.guiding | self.coarse

    @property
    def informative(self) -> np.ndarray:
        """The runs that say something of the present problem, or are about to."""
        return (self.status != Status.LOST) & ~self.aside

    @cached_property
    def Y(self) -> np.ndarray:
        """The goals F, G and H side by side; NaN in a run without results."""
        return np.where(self.succeeded[:, None], self.description.goals_of(self.outputs), np.nan)

    @cached_property
    def gradients(self) -> np.ndarray | None:
        """(n, outputs, variables), in the user's units, with NaN where there is none; None if no run has any."""
        description, given = self.description, self.log["gradients"]
        if not (any(given) and len(rows := np.flatnonzero(given.astype(bool) & self.succeeded))):
            return None
        gradients = np.full((len(self), len(description.outputs), len(description.space.names)), np.nan)
        key = (description.derive, description.output_names, description.space.names, description.differentiated)
        for row in rows.tolist():
            if (cell := self.log["derived"][row]).get("gradients", [None])[0] != key:
                responses = self.responses([row]) if description.derive and self.has_responses[row] else None
                cell["gradients"] = key, output_gradients(description, self.X[row], given[row], responses)
            gradients[row] = cell["gradients"][1]
        gradients[~np.isfinite(self.outputs)] = np.nan
        return gradients if np.isfinite(gradients).any() else None

    @cached_property
    def dY(self) -> np.ndarray | None:
        """The same for the goals: (n, goals, variables)."""
        return None if self.gradients is None else self.description.slopes_of(self.gradients)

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
        if self.status[row] == Status.COARSE:
            own = self.at(self.log["fidelity"][row])
            return own.reason(int(np.argmax(own.ids == self.ids[row])))
        if self.states[row] in ASIDE:
            return ASIDE[self.states[row]]
        if self.status[row] != Status.DONE or self.succeeded[row]:
            return "" if self.succeeded[row] else str(self.log["reason"][row])
        for name, lacks in self._shortfalls.items():
            if lacks[row] and name not in self.description.optional:
                return f"{name} {lacks[row]}"
        if fault := self._derived.get(row, ({}, self.log["reason"][row]))[1]:
            return fault
        sizes = np.where(self.description.required, np.nan_to_num(np.abs(self.outputs[row]), nan=np.inf), -1)
        name, value = self.description.output_names[sizes.argmax()], self.outputs[row, sizes.argmax()]
        return f"{name} is {value:g}" + ", which marks a failure" * bool(np.isfinite(value))

    def recorded(self, row: int) -> Evaluation:
        """One run as it was recorded, with what is derived from that."""
        entries = dict(zip(_LOGGED, self.log[row].item(), strict=False))
        entries |= {"status": Status(entries["status"])}
        entries |= {key: None for key in ("started", "ended") if math.isnan(entries[key])}
        if row in self._derived:
            # For readers of the store, who cannot derive it.
            entries["reason"] = self._derived[row][1]
        given = {name: float(column[row]) for name, column in self.numbers.items()}
        outputs = dict(zip(self.description.output_names, self.outputs[row].tolist(), strict=True))
        # An incomplete response is no output, but it is kept.
        outputs = {name: value for name, value in outputs.items() if name not in self._shortfalls}
        values = {name: value for name, value in (given | outputs).items() if math.isfinite(value)}
        return Evaluation(design=self.description.space.decode(self.X[[row]])[0], values=values, **entries)

    def evaluations(self, rows: np.ndarray | slice = slice(None)) -> list[Evaluation]:
        """Runs one by one. One whose values mark a failure, or are incomplete, is shown as failed."""
        shown = []
        for row in np.arange(len(self))[rows].tolist():
            evaluation = self.recorded(row)
            for name in (name for name, lacks in self._shortfalls.items() if lacks[row]):
                evaluation.values.pop(name, None)
            if evaluation.status == Status.DONE and not evaluation.forgotten and self.reason(row):
                evaluation = replace(evaluation, status=Status.FAILED, reason=self.reason(row))
            shown.append(replace(evaluation, reason=ASIDE.get(evaluation.state, evaluation.reason)))
        return shown
