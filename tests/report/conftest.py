import numpy as np
import pytest

from sbo.evaluation.description import Description
from sbo.evaluation.record import Evaluation, Study
from sbo.search.best import best_rows
from sbo.search.task import Task
from sbo.space import Space


def _study_of(variables, outputs, simulate, designs=24, **description):
    """A finished study of the designs, or of so many random ones. `simulate` gives outputs, or a failure's reason."""
    space = Space(tuple(variables))
    if isinstance(designs, int):
        designs = space.decode(space.from_unit(np.random.default_rng(0).random((designs, len(space.free)))))
    study = Study(Description(space, tuple(outputs), **description), budget=len(designs), stop="budget")
    for run, design in enumerate(designs, start=1):
        result = simulate(*design.values())
        if isinstance(result, str):
            study.evaluations.append(Evaluation(run, f"{run:04}", design, "failed", reason=result))
        else:
            values = dict(zip(study.description.output_names, result, strict=True))
            study.evaluations.append(Evaluation(run, f"{run:04}", design, "done", values))
    study.best_ids = [int(row) + 1 for row in best_rows(Task(space, 0), study.history())] if designs else []
    return study


@pytest.fixture(scope="session")
def study_of():
    return _study_of
