"""The stored runs, judged under the study file as it stands now. Nothing is written, and no Python code is loaded."""

import warnings
from dataclasses import replace

from sbo.core.description import Description
from sbo.core.files import PathLike
from sbo.core.runs import Runs
from sbo.core.study import Study
from sbo.core.wording import blame
from sbo.evaluation.store.carrying import carried, successor
from sbo.evaluation.store.changes import Change, change
from sbo.evaluation.store.file import own_files, read_contents, study_in
from sbo.evaluation.store.sql import Contents
from sbo.search.best import best_ids, yield_of_result
from sbo.search.equalities import in_scale
from sbo.search.task import Task
from sbo.study import places
from sbo.study.setup import Setup, cheap_of, load_setup

REREAD = "`sbo runs reread` reads the outputs afresh"


def read_study(path: PathLike, arrays: bool = False) -> Study:
    """`path` is a study file, its folder or a store. Runs that cannot follow the file come as they last ran."""
    stored = read_contents(places.existing_store(path), arrays)
    return under_file(path, stored, study_in(stored, places.store_of(path)), arrays)


def study_of(setup: Setup) -> Study:
    """The runs to plan further ones from. They must be able to follow the study."""
    stored = read_contents(setup.store, arrays=True)
    return _under(setup, stored, study_in(stored, setup.store), arrays=True, afresh=True)


def under_file(path: PathLike, stored: Contents, study: Study, arrays: bool = False) -> Study:
    """`study` is what the stored contents make by themselves."""
    file, store = places.study_file(path), places.store_of(path)
    try:
        if file != store and file.exists():
            study = _under(load_setup(file, stored.description), stored, study, arrays)
    except (ValueError, OSError) as error:
        study = replace(study, notes=(f"This is the study as it last ran. {error}",))
    folder = study.folder or (places.runs_of(store) if places.runs_of(store).is_dir() else None)
    return replace(study, folder=folder).as_shown()


def noted(study: Study) -> Study:
    """Pass its notes on to whoever called the public function that calls this."""
    for note in study.notes:
        warnings.warn(note, stacklevel=3)
    return study


def task_of(study: Study) -> Task:
    """As far as its store tells."""
    return Task(study.seed or 0, cheap_of(study.description))


def judged(study: Study) -> Study:
    """With its result picked afresh. What was said of another result no longer holds."""
    runs = (
        replace(study.runs, description=scaled)
        if (scaled := in_scale(study.runs)) is not study.description
        else study.runs
    )
    task = task_of(study)
    best = best_ids(task, runs, study.doubted_ids)
    study = replace(study, estimated_yield=yield_of_result(task, runs, best, study.doubted_ids))
    if best == study.best_ids or study.doubted_ids:
        return replace(study, runs=runs, best_ids=best)
    return replace(study, runs=runs, best_ids=best, message="", remark="")


def _under(setup: Setup, stored: Contents, study: Study, arrays: bool, afresh: bool = False) -> Study:
    old, (new, changed) = stored.description, _compared(setup, stored)
    if changed.barrier or changed.lacking:
        remedy = f"; {REREAD}" * bool(changed.lacking and setup.settings.solver)
        raise ValueError(
            f"{setup.path}: the stored runs cannot follow it: {changed.barrier or changed.outputs}{remedy}."
        )
    notes = [f"The outputs have changed since the last run: {changed.outputs}. {REREAD}."] * bool(changed.outputs)
    if changed.solver:
        notes.append(f"These runs may no longer hold: {changed.solver}. `sbo run` shows how, and asks what to do.")
    notes += [f"The next run sets the runs of {name} aside, since {how}." for name, how in changed.coarse.items()]
    differing = {key for key, value in new.stated.items() if old.stated.get(key) != value}
    # Whoever wants the arrays may model them, and needs the expressions for that.
    if afresh or differing & {"verdicts", "start_from"} or (arrays and new.derive):
        stored = read_contents(setup.store, arrays=True) if new.derive and not arrays else stored
        runs = carried(stored, successor(stored, new), setup.store)
        runs, remarks = _following(setup, runs) if "start_from" in differing else (runs, [])
        study, notes = judged(replace(study, runs=runs)), notes + remarks
    elif new.name != old.name:
        study = replace(study, runs=study.runs.under(replace(study.description, name=new.name)))
    # The last run may have been given another budget, which stands until the file's own changes.
    budget = setup.settings.budget if old.stated and "budget" in differing and not study.running else None
    return replace(study, notes=tuple(notes), budget=budget or study.budget)


def _compared(setup: Setup, stored: Contents) -> tuple[Description, Change]:
    """The present description. Python code is compared only by a run, which has to load it."""
    fingerprint, settings = stored.description.fingerprint, setup.settings
    if not settings.solver:
        new = replace(setup.description, fingerprint=fingerprint)
        return new, change(stored, new, lambda: fingerprint)
    from sbo.evaluation.solver.inputs import Inputs

    folder = places.runs_of(setup.path).resolve()
    with blame(setup.path), warnings.catch_warnings(action="ignore"):
        inputs = Inputs(settings.solver, setup.description, setup.path.resolve().parent, folder)

    def fingerprint_1() -> dict[str, str]:
        from sbo.evaluation.fingerprint import version_1

        return version_1.of_solver(inputs)

    fingerprint = inputs.fingerprint([*own_files(setup.store.resolve()), folder])
    new = replace(setup.description, space=inputs.space, fingerprint=fingerprint)
    return new, change(stored, new, fingerprint_1)


def _following(setup: Setup, runs: Runs) -> tuple[Runs, list[str]]:
    """With the corrections to the table in `start_from`. New rows get their numbers from a run."""
    from sbo.evaluation.earlier import compared

    if (earlier := setup.earlier_results(runs.description)[0]) is None:
        return runs, []
    corrected, new = compared(runs, earlier[~earlier.pending], exclusive=True)
    remarks = [f"{setup.settings.start_from} has new results, which the next `sbo run` takes in."] * bool(new)
    return runs.amended(corrected), remarks
