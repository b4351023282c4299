"""Earlier results in a study. The store follows their source, and each keeps the number of its folder."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from sbo.core.runs import Evaluation, Runs, Status
from sbo.evaluation.attempt import attempt_name, attempt_number
from sbo.evaluation.cases import ended
from sbo.evaluation.folder import read_record
from sbo.evaluation.store.carrying import as_guide

WITHDRAWN = "it is no longer among the earlier results"


def compared(stored: Runs, given: Runs, exclusive: bool) -> tuple[list[Evaluation], list[Evaluation]]:
    """The stored runs that have been corrected or, with `exclusive`, deleted since; and the given ones that are new."""
    known, wanted = (stored.description.space.canonical(runs.X) + 0.0 for runs in (stored, given))
    rows_at, matched = defaultdict(list), np.zeros(len(stored), bool)
    for row in np.argsort(~stored.earlier, kind="stable").tolist() if len(given) else ():
        rows_at[known[row].tobytes(), stored.log["fidelity"][row]].append(row)
    changed, new = [], []
    for x, run in zip(wanted, map(given.recorded, range(len(given))), strict=True):
        rows = rows_at[x.tobytes(), run.fidelity]
        if not (twins := [(row, stored.recorded(row)) for row in rows if not matched[row]]):
            new.append(replace(run, earlier=True, ended=None, version=0))
            continue
        row, old = next((twin for twin in twins if _same_results(twin[1], run)), twins[0])
        matched[row] = True
        if old.earlier and (old.reason == WITHDRAWN or not (_same_results(old, run) and _same_slopes(old, run))):
            corrected = replace(old, status=run.status, values=run.values, reason=run.reason, gradients=run.gradients)
            changed.append(as_guide(corrected) if old.status == Status.GUIDING else corrected)
    held = stored.log["status"] != Status.STALE
    gone = np.flatnonzero(stored.earlier & held & ~matched & exclusive).tolist()
    return changed + [stored.recorded(row).set_aside(WITHDRAWN) for row in gone], new


def numbered(new: list[Evaluation], stored: Runs, folders: Sequence[Path], first_free: int) -> list[Evaluation]:
    """A run whose folder is still there, from a store that was moved away, takes that folder's number."""
    taken, kept = set(stored.ids.tolist()), defaultdict(list)
    for folder in folders:
        design = read_record(folder / stored.description.case_names[0] / "design.json")
        if design and (outcome := ended(stored.description, folder)):
            kept[_text({name: design.get(name) for name in stored.description.space.names})].append(
                (folder, outcome.values)
            )
    runs, free = [], count(first_free)
    for run in new:
        own = {folder: values for folder, values in kept[_text(run.design)] if attempt_number(folder) not in taken}
        # A design that ran twice has two folders.
        home = min(own, key=lambda folder: not own[folder].items() <= run.values.items(), default=None)
        taken.add(number := attempt_number(home) if home else next(free))
        runs.append(replace(run, id=number, name=home.name if home else attempt_name(number)))
    return runs


def _text(design: dict[str, Any]) -> str:
    return json.dumps(design, sort_keys=True, default=str)


def _same_slopes(stored: Evaluation, given: Evaluation) -> bool:
    return stored.gradients.keys() == given.gradients.keys() and all(
        np.array_equal(stored.gradients[name].over(variables), slopes, equal_nan=True)
        for name, (variables, slopes) in given.gradients.items()
    )


def _same_results(stored: Evaluation, given: Evaluation) -> bool:
    """A table holds no values for a failure, and none of a run's curves."""
    stored, given = replace(stored, forgotten=False), replace(given, forgotten=False)
    if given.status != Status.DONE or stored.state == "failed":
        return stored.state == given.state
    return all(np.array_equal(stored.values.get(name, np.nan), value) for name, value in given.values.items())
