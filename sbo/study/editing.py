"""`sbo runs`: changes to the stored runs. Each is one transaction, and no run's number changes."""

import operator
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, replace

import numpy as np

from sbo.core.files import PathLike
from sbo.core.runs import Evaluation, Runs, Status
from sbo.core.study import Study
from sbo.core.wording import blame
from sbo.evaluation.cases import case_folders
from sbo.evaluation.fingerprint.entries import READING
from sbo.evaluation.folder import CALL
from sbo.evaluation.store import sql
from sbo.evaluation.store.carrying import OUTDATED, as_guide, carried, fill_in, successor
from sbo.evaluation.store.changes import change
from sbo.evaluation.store.file import Held, study_in
from sbo.study import places
from sbo.study.present import judged, noted, read_study, under_file
from sbo.study.results import keep_results, write_results
from sbo.study.setup import load_setup

# The results file of a larger study takes longer to write than an edit may, so it waits for the next run.
MOST_REWRITTEN = 2000


@dataclass(frozen=True)
class Edit:
    """`changed` are the runs that the edit has changed, and `study` is how it all stands afterwards."""

    study: Study
    changed: list[int]


def forget_runs(study: PathLike, ids: int | Iterable[int]) -> Study:
    """Leave runs out of the result and the models, as `sbo runs forget` does, and return the `Study`.

    Parameters
    ----------
    study : a study file, its folder or a store
    ids : the number of a run, or several
    """
    return noted(edit_runs(study, ids, forgotten).study)


def restore_runs(study: PathLike, ids: int | Iterable[int]) -> Study:
    """Undo `forget_runs`, as `sbo runs restore` does."""
    return noted(edit_runs(study, ids, restored).study)


def keep_runs(study: PathLike, ids: int | Iterable[int]) -> Study:
    """Let guiding runs count as results again, as `sbo runs keep` does."""
    return noted(edit_runs(study, ids, kept).study)


def reread_runs(study: PathLike) -> Study:
    """Read every run's outputs afresh from its folder, as `sbo runs reread` does."""
    return noted(reread_outputs(study).study)


def forgotten(run: Evaluation, version: int) -> Evaluation:
    return replace(run, forgotten=True)


def restored(run: Evaluation, version: int) -> Evaluation:
    """The solver may have been found to have changed in the meantime."""
    outdated = run.forgotten and 0 < run.version < version
    return replace(as_guide(run) if outdated else run, forgotten=False)


def kept(run: Evaluation, version: int) -> Evaluation:
    """A run of a coarse model that has changed can be kept too."""
    if run.state == "guiding" or (run.state == "stale" and run.reason == OUTDATED):
        return replace(run, status=Status.DONE, reason="", version=run.version and version)
    return run


def run_numbers(ids: int | Iterable[int]) -> list[int]:
    try:
        numbers = [operator.index(number) for number in (ids if isinstance(ids, Iterable) else [ids])]
    except TypeError:
        raise ValueError(f"runs are named by their numbers, such as [3, 7], not by {ids!r}") from None
    if not numbers:
        raise ValueError("name at least one run, by its number")
    return numbers


def edit_runs(path: PathLike, ids: int | Iterable[int], how: Callable[[Evaluation, int], Evaluation]) -> Edit:
    """`how` is given each of these runs, and the present solver's version."""
    numbers = run_numbers(ids)
    with closing(_held(path)) as store:
        with store.transaction() as db:
            stored = _contents(store, db, arrays=False)
            before = study_in(stored, store.path, running=False)
            changed = []
            for row in before.runs.rows_of(numbers):
                old, new = stored.evaluations[row], how(stored.evaluations[row], before.description.version)
                if new.state != old.state:
                    sql.put_evaluation(db, new)
                    changed.append(new)
                    stored.evaluations[row] = new
            after = judged(replace(before, runs=before.runs.amended(changed)))
            sql.put_state(db, after)
        notes = _rewrite_results(path, before, after)
        return Edit(_with_notes(under_file(path, stored, after), notes), [run.id for run in changed])


def reread_outputs(path: PathLike) -> Edit:
    """Take up the study file's outputs. Any other change to the solver is left for a run to ask about."""
    from sbo.evaluation.solver.inputs import ways_to_read
    from sbo.evaluation.solver.rereading import reread

    setup = load_setup(path)
    with blame(setup.path):
        if not setup.settings.solver:
            raise ValueError("has no [solver], and only a solver's runs have folders to read")
        problem = setup.solver()
    ways = ways_to_read(problem.outputs)
    with closing(_held(path)) as store:
        with store.transaction() as db:
            stored = _contents(store, db, arrays=True)
            before, old = study_in(stored, store.path, running=False), stored.description
            # Cases and fidelities that have changed are part of the solver.
            new = replace(problem.description, fingerprint=old.fingerprint, cases=old.cases)
            new = replace(new, fidelities=old.fidelities, settings=old.settings)
            if (found := change(stored, problem.description, lambda: old.fingerprint)).barrier:
                raise found.refusal(store.path)
            if list(old.cases) != list(problem.description.cases):
                raise ValueError("the cases have changed; settle that first, with `sbo run --old-runs`")
            fingerprint = {key: entry for key, entry in old.fingerprint.items() if not key.startswith(READING)} | ways
            new = replace(successor(stored, new), fingerprint=fingerprint)
            new = replace(new, stated=new.stated | {"start_from": None, "budget": old.stated.get("budget")})
            fill_in(stored, new)
            unchanged = [key.removeprefix(READING) for key, way in ways.items() if old.fingerprint.get(key) == way]
            read = reread(problem, stored.evaluations, unchanged)
            changed = _differing(stored.evaluations, read)
            by_id = {run.id: run for run in (*stored.evaluations, *read)}
            runs = carried(stored._replace(evaluations=list(by_id.values())), new, store.path)
            _write(db, runs)
            sql.put_state(db, after := judged(replace(before, runs=runs)))
            # A run that ended while nobody drove the study is still to be stored, and must be read the new way.
            for name in runs.log["name"][runs.log["status"] == Status.PENDING]:
                for folder in case_folders(new, places.runs_of(path) / name):
                    (folder / CALL.mark).unlink(missing_ok=True)
        notes = _rewrite_results(path, before, after)
    return Edit(_with_notes(read_study(path), notes), changed)


def _held(path: PathLike) -> Held:
    return Held(places.existing_store(path))


def _contents(store: Held, db: sqlite3.Connection, arrays: bool) -> sql.Contents:
    if (stored := store.load(db, arrays)) is None:
        raise sql.StoreError(f"the store {store.path} holds no study yet")
    return stored


def _differing(old: list[Evaluation], new: list[Evaluation]) -> list[int]:
    """The runs in which something was read that they did not hold, or that have gained or lost their result."""
    before = {run.id: run for run in old}

    def is_same(run: Evaluation, was: Evaluation) -> bool:
        held, read = (
            {**own.values, **own.arrays, **{(name,): g.slopes for name, g in own.gradients.items()}}
            for own in (was, run)
        )
        same = (name in held and np.array_equal(read[name], held[name], equal_nan=True) for name in read)
        return run.status == was.status and all(same)

    return [run.id for run in new if not is_same(run, before[run.id])]


def _write(db: sqlite3.Connection, runs: Runs) -> None:
    sql.put_description(db, runs.description)
    for run in map(runs.recorded, range(len(runs))):
        sql.put_evaluation(db, run)
        sql.put_arrays(db, run)


def _rewrite_results(path: PathLike, before: Study, after: Study) -> list[str]:
    """Bring the results file up to date, if there is one. The edit stands whether or not that can be done."""
    if not (results := places.results_of(path)).is_file():
        return []
    if len(after.runs) <= MOST_REWRITTEN:
        with suppress(OSError, ValueError):
            moved = keep_results(path, before)
            write_results(after.as_shown(), results, [], force=True)
            return [f"{results.name} held data that the store lacks, so that is now {moved}."] * bool(moved)
    return [f"{results.name} does not show this yet; the next `sbo run` rewrites it."]


def _with_notes(study: Study, notes: list[str]) -> Study:
    return replace(study, notes=(*study.notes, *notes))
