"""Designs that a user names are checked before any of them runs."""

from collections.abc import Iterable
from itertools import compress

import numpy as np

from sbo.core.cheap import admitted
from sbo.core.runs import Runs
from sbo.core.space import Space
from sbo.search.task import Task


def check_admitted(task: Task, runs: Runs, places: Iterable[str]) -> None:
    """`places` says where the user gave each."""
    space = runs.description.space
    for place, x in compress(zip(places, runs.X, strict=True), ~admitted(space, task.cheap, runs.X)):
        raise ValueError(f"{place} is still to be run, but {_fault(space, x)}")


def _fault(space: Space, x: np.ndarray) -> str:
    for variable, value in zip(space.variables, space.canonical(x[None])[0].tolist(), strict=True):
        if fault := variable.fault(value):
            return f"its {variable.name} of {value:g} {fault}"
    return "it breaks a cheap constraint"
