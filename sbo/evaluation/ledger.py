"""The driver's account of a study: every change goes to the store first, if there is one."""

import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sbo.core.description import Description, Measurement
from sbo.core.files import PathLike
from sbo.core.old_runs import OldRuns
from sbo.core.runs import Evaluation, Runs, Status
from sbo.core.study import Study
from sbo.evaluation.attempt import Outcome, Simulator, attempt_name, attempt_number
from sbo.evaluation.cases import case_folders, ended
from sbo.evaluation.earlier import compared, numbered
from sbo.evaluation.fidelities import own_fidelities
from sbo.evaluation.fingerprint.entries import FILE, VOLATILE, fidelity_of, of_coarse, settled, thing_of
from sbo.evaluation.folder import request_stop
from sbo.evaluation.gradient_watch import GradientWatch
from sbo.evaluation.store.carrying import as_guide
from sbo.evaluation.store.file import Store, own_files
from sbo.evaluation.store.sql import StoreError


class Ledger:
    """`study` is replaced at each change, never altered. `folder` holds the attempts' folders, if they are kept.

    `old_runs` says what the stored runs are worth after a change to the solver. `coarse` holds the simulators of
    coarse models that the true one does not bring itself.
    """

    def __init__(
        self,
        description: Description,
        path: PathLike | None,
        simulator: Simulator,
        old_runs: str | None = None,
        coarse: Mapping[str, Simulator] | None = None,
    ) -> None:
        if old_runs not in (None, *OldRuns):
            raise ValueError(f'old_runs must be "keep" or "guide", not {old_runs!r}')
        self._old_runs = OldRuns(old_runs) if old_runs else None
        self.path = None if path is None else Path(path).expanduser().resolve()
        self.simulator, self.folder = simulator, simulator.folder and simulator.folder.resolve()
        self.simulators = {"": simulator, **own_fidelities(simulator), **(coarse or {})}
        self.gradients = GradientWatch()
        self.study = Study(Runs.of(description), running=True, folder=self.folder)
        self._scratch = self.path.with_name(f"{self.path.name}.attempts") if self.path and not self.folder else None
        self._store: Store | None = None
        self._have_run, self._last_folder = set[str](), 0

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_store": None}

    @property
    def runs(self) -> Runs:
        return self.study.runs

    @property
    def pending(self) -> list[Evaluation]:
        return self.runs.evaluations(self.runs.pending)

    def open(self) -> bool:
        """Take hold of the store and read it, unless that is done. Return whether it was read."""
        unread = self.path is not None and self._store is None
        if self.path and unread:
            self._store = Store(
                self.path, replace(self.study.description, fingerprint=self._fingerprint()), self.folder
            )
            self._have_run = set()
            try:
                self.study = self._store.resume(self.simulator.fingerprint_1, self._old_runs, self._demoted)
                self._old_runs = None
            except BaseException:
                self.close()
                raise
        if unread or not self._last_folder:
            self._last_folder = max(map(attempt_number, self._kept_folders()), default=0)
        self.study = self.study if self.study.running else replace(self.study, running=True)
        return unread

    def close(self, measurements: Callable[[Runs], tuple[Measurement, ...]] | None = None) -> None:
        """`measurements` finds what only the goals' code knows, for readers of the store, who have no code."""
        self.study = replace(self.study, running=False)
        if self._store is None:
            return
        for fidelity in self._have_run:
            with suppress(StoreError):
                self._settle(fidelity, files=False)
        description = self.study.description
        if measurements and (found := measurements(self.runs)) != description.measurements:
            with suppress(StoreError):
                self._store.write([], replace(description, measurements=found))
        if self._scratch:
            # A kill may have come between storing a result and removing its folder.
            with suppress(OSError):
                left = {folder.name for folder in self._scratch.iterdir()}
                for name in left.intersection(self.runs.log["name"][~self.runs.pending]):
                    shutil.rmtree(self._scratch / name, ignore_errors=True)
                self._scratch.rmdir()
        self._store.close()
        self._store = None

    def row(self, evaluation: Evaluation) -> int:
        return int(np.searchsorted(self.runs.ids, evaluation.id))

    def folder_of(self, evaluation: Evaluation) -> Path | None:
        root = self.folder or self._scratch
        return root and root / evaluation.name

    def description_of(self, evaluation: Evaluation) -> Description:
        """The one that it runs under. A coarse model need not have the true one's cases."""
        return self.simulators.get(evaluation.fidelity, self.simulator).description

    def add(self, X: np.ndarray, fidelities: Sequence[str] = ()) -> list[Evaluation]:
        """Record designs that are about to run; by default as true runs."""
        added = self._begun(self.study.description.space.decode(X), fidelities or [""] * len(X))
        self._persist(added)
        self._splice(len(self.runs), 0, added)
        return added

    def repeat(self, runs: Sequence[Evaluation]) -> list[Evaluation]:
        """Record that these designs run again, in place of the runs that they had."""
        again = self._begun([run.design for run in runs], [run.fidelity for run in runs])
        replaced = [replace(run, forgotten=True) for run in runs if run.state in ("done", "failed")]
        self.amend(replaced + again)
        return again

    def follow(self, earlier: Runs, exclusive: bool) -> None:
        """Record the results from before this study. With `exclusive`, any others that are stored are set aside."""
        changed, new = compared(self.runs, earlier, exclusive)
        self.amend(changed + (numbered(new, self.runs, self._kept_folders(), self._next_number) if new else []))

    def recount(self) -> None:
        """Runs that version 1 stored have no tallies, but their folders may still give them."""
        runs = self.runs
        rows = np.flatnonzero(np.array([tallies is None for tallies in runs.log["tallies"]], bool))
        if self.folder:
            read = ((run, self.simulator.recount(self.folder / run.name)) for run in map(runs.recorded, rows.tolist()))
            self.amend([replace(run, tallies=readings.tallies, arrays=readings.beside) for run, readings in read])

    def restart(self, evaluation: Evaluation) -> Evaluation:
        """Record that a pending design starts again."""
        restarted = replace(evaluation, started=time.time())
        self._persist([restarted])
        self.enter(restarted)
        return restarted

    def note_progress(self, evaluation: Evaluation, outcome: Outcome) -> None:
        """Write the cases that have ended to the store, while others still run. Any thread may."""
        self._persist([replace(evaluation, values=outcome.values, arrays=outcome.arrays)])

    def finish(self, evaluation: Evaluation, outcome: Outcome) -> Evaluation:
        """Write a result to the store alone. Any thread may, so that it need not wait while the driver proposes."""
        finished = replace(outcome.of(evaluation), version=self.study.description.version)
        self._persist([finished])
        self.gradients.note(finished, outcome.gradient_faults)
        if self._scratch and self._store:
            shutil.rmtree(self._scratch / evaluation.name, ignore_errors=True)
        return finished

    def enter(self, evaluation: Evaluation) -> None:
        """Bring the study in memory up to date with an evaluation that is in the store."""
        self._splice(self.row(evaluation), 1, [evaluation])

    def note_run(self, fidelity: str) -> None:
        """A simulation has ended. The first of a run shows which parts of the problem are its own notes."""
        if self._store is not None and fidelity not in self._have_run:
            self._have_run = self._have_run | {fidelity}
            self._settle(fidelity, files=True)

    def amend(self, evaluations: Sequence[Evaluation], description: Description | None = None) -> None:
        """Replace finished runs, and perhaps the description, in one transaction."""
        if not (evaluations or description):
            return
        if self._store is not None:
            self._store.write(evaluations, description)
        runs = replace(self.runs, description=description or self.runs.description)
        self.study = replace(self.study, runs=runs.amended(evaluations))

    def set_aside(self, rows: np.ndarray, reason: str, description: Description | None = None) -> None:
        """Keep these runs' values, but use them no more."""
        runs = map(self.runs.recorded, np.flatnonzero(rows).tolist())
        self.amend([run.set_aside(reason) for run in runs], description)

    def withdraw(self, evaluation: Evaluation) -> None:
        """Forget a design that never gave a result."""
        if self._store is not None:
            self._store.delete(evaluation)
        self._splice(self.row(evaluation), 1, [])

    def note(self, **state: Any) -> None:
        """Set how the run stands."""
        if any(getattr(self.study, key) != value for key, value in state.items()):
            self.study = replace(self.study, **state)
            if self._store is not None:
                self._store.write_state(self.study)

    def _begun(self, designs: Sequence[dict[str, Any]], fidelities: Sequence[str]) -> list[Evaluation]:
        """As pending runs, under the next numbers."""
        return [
            Evaluation(number, attempt_name(number), design, started=time.time(), fidelity=fidelity)
            for number, (design, fidelity) in enumerate(zip(designs, fidelities, strict=True), self._next_number)
        ]

    def _demoted(self, run: Evaluation) -> Evaluation:
        """A run of the earlier solver. One that did not end gets a new folder, since the old one has the old input."""
        if run.status != Status.PENDING:
            return as_guide(run)
        folder, description = self.folder_of(run), self.description_of(run)
        if folder and (outcome := ended(description, folder)):
            return as_guide(outcome.of(run))
        for own in filter(Path.is_dir, case_folders(description, folder)):
            request_stop(own)
        return replace(run, name=attempt_name(run.id), values={}, arrays={}, gradients={})

    @property
    def _next_number(self) -> int:
        """Past those of any folder too, which an earlier store may have left."""
        return max(int(self.runs.ids.max(initial=0)), self._last_folder) + 1

    def _kept_folders(self) -> list[Path]:
        return sorted(filter(attempt_number, self.folder.iterdir())) if self.folder and self.folder.is_dir() else []

    def _fingerprint(self) -> dict[str, str]:
        assert self.path
        parts = (of_coarse(own.fingerprint_now(own_files(self.path)), name) for name, own in self.simulators.items())
        return {key: entry for part in parts for key, entry in part.items()}

    def _settle(self, fidelity: str, files: bool) -> None:
        """Only the files that this fidelity names can be its notes, and they are notes for the others too."""
        description = self.study.description
        # A simulation in another thread may change what is being read.
        with suppress(RuntimeError, OSError):
            before, after = description.fingerprint, self._fingerprint()
            after |= {key: entry for key, entry in before.items() if fidelity_of(key) in description.retired}
            fingerprint = settled(before, after, files=False)
            own = {k: v for k, v in settled(before, after, files).items() if fidelity_of(k) == fidelity}
            notes = {thing_of(key) for key, entry in own.items() if entry == VOLATILE and key.startswith(FILE)}
            fingerprint |= own | {key: VOLATILE for key in (*before, *after) if thing_of(key) in notes}
            if fingerprint != before:
                self.amend([], replace(description, fingerprint=fingerprint))

    def _persist(self, evaluations: list[Evaluation]) -> None:
        if self._store is not None and evaluations:
            self._store.write(evaluations)

    def _splice(self, row: int, count: int, evaluations: list[Evaluation]) -> None:
        runs = self.runs.spliced(row, row + count, Runs.of(self.study.description, evaluations))
        self.study = replace(self.study, runs=runs)
