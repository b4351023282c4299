"""Stored runs under a description that may have changed since. Nothing here writes."""

from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from sbo.core.description import Description
from sbo.core.runs import Evaluation, Runs, Status
from sbo.evaluation.fingerprint.entries import VOLATILE, fidelity_of
from sbo.evaluation.store import sql
from sbo.evaluation.store.sql import Contents, StoreError

OUTDATED = "its coarse model has changed"


def successor(stored: Contents, new: Description) -> Description:
    """The new description, with what only the store knows."""
    old, last = stored.description, max((run.id for run in stored.evaluations), default=0)
    volatile = {key: text for key, text in old.fingerprint.items() if text == VOLATILE}
    added = old.added | {name: last for name in new.space.names if name not in old.space.names}
    retired = {name: cost for name, cost in (old.retired | old.fidelities).items() if name not in new.fidelities}
    # A coarse model that comes back is compared with what it was.
    kept = {key: text for key, text in old.fingerprint.items() if fidelity_of(key) in retired}
    settings = new.settings | {name: own for name, own in old.settings.items() if name in retired}
    new = replace(new, fingerprint=new.fingerprint | volatile | kept, added=added, retired=retired, settings=settings)
    revised = old.revised if _question(old) == _question(new) else last
    return replace(new, version=old.version, guided=old.guided, revised=revised)


def _question(description: Description) -> tuple[object, ...]:
    """All that decides which design is the optimum, for one solver."""
    reliability = description.reliability
    return (
        {v.name: (v.lower, v.upper, v.step, v.when, reliability and v.scatter) for v in description.space.variables},
        {o.name: (o.sense, o.lower, o.upper) for o in description.outputs if o.sense or o.is_constraint},
        description.stated.get("cheap_constraints") or {},
        description.derivation,
        reliability,
    )


def newly_given(old: Description, new: Description) -> dict[str, object]:
    """The value in the old runs of each variable that has just been added, or whose `was` has been corrected."""
    before, now = ({v.name: v.decode(v.was) for v in one.space.variables if v.was is not None} for one in (old, new))
    # One that was inactive in all of them needs no `was`.
    resting = {
        name: v for name, v in new.space.decode(new.space.resting[None])[0].items() if name not in old.space.names
    }
    return resting | {
        name: value
        for name, value in now.items()
        if name in new.added and (name not in before or sql.option_key(before[name]) != sql.option_key(value))
    }


def once_active(stored: Contents, new: Description) -> list[str]:
    """The variables of the new description that count in some stored run."""
    space = new.space
    if not space.conditions:
        return space.names
    X = np.tile(space.resting, (len(stored.evaluations), 1))
    for column in space.conditions.parents:
        one = space.variables[column]
        if one.name in stored.description.space.names:
            codes = {sql.option_key(option): code for code, option in enumerate(one.options)}
            values = [run.design[one.name] for run in stored.evaluations]
            X[:, column] = [codes[sql.option_key(value)] for value in values] if codes else values
        elif one.was is not None:
            X[:, column] = one.was
    return list(compress(space.names, np.count_nonzero(space.active(X), axis=0)))


def fill_in(stored: Contents, new: Description) -> None:
    """Give the stored designs the variables that came after them."""
    for name, value in newly_given(stored.description, new).items():
        for run in stored.evaluations:
            run.design.update({name: value} if run.id <= new.added[name] else {})


def carried(stored: Contents, new: Description, path: Path) -> Runs:
    """The runs under their description's `successor`. The stored evaluations are updated on the way."""
    old = stored.description
    fill_in(stored, new)
    _rehome(stored.evaluations, old, new)
    with sql.reading(path):
        runs = Runs.of(new, _with_options(stored.evaluations, new))
    return _rederived(runs) if new.derivation != old.derivation else runs


def as_guide(run: Evaluation) -> Evaluation:
    """A finished run, once the solver has changed. The change may have mended a failure."""
    if run.status in (Status.FAILED, Status.LOST):
        return run.set_aside(f"under an earlier solver: {run.reason}")
    return replace(run, status=Status.GUIDING) if run.status == Status.DONE else run


def _rehome(evaluations: list[Evaluation], old: Description, new: Description) -> None:
    """A number is among a run's values only while it is declared as one."""
    was, now = old.in_cases(old.responses), new.in_cases(new.responses)
    for run in evaluations if was != now else ():
        run.values.update({name: array.item() for name, array in run.arrays.items() if name in now and array.size == 1})
        run.arrays.update({name: np.array(run.values[name]) for name in was.keys() - now.keys() if name in run.values})


def _with_options(evaluations: list[Evaluation], description: Description) -> list[Evaluation]:
    """Put the user's own objects back in place of the labels of choices."""
    for variable in description.space.variables:
        if variable.kind == "choice":
            options = {sql.option_key(option): option for option in variable.options}
            for evaluation in evaluations:
                evaluation.design[variable.name] = options[sql.option_key(evaluation.design[variable.name])]
    return evaluations


def _rederived(runs: Runs) -> Runs:
    """The runs under new expressions or data. A row of a table cannot follow, if its goals came from curves."""
    judged = runs.has_responses & ~runs.aside
    if judged.sum() > 1 and not runs.succeeded[judged].any():
        reason = runs.reason(int(judged.argmax()))
        raise StoreError(f"no stored run has a result under [derived] and [data] as they now stand: {reason}")
    if not (stranded := runs.earlier & runs.succeeded & ~judged).any():
        return runs
    reason = "its goals were computed under other expressions or data"
    kept = map(runs.recorded, range(len(runs)))
    return Runs.of(
        runs.description, (run.set_aside(reason) if old else run for run, old in zip(kept, stranded, strict=True))
    )
