import numpy as np
import pytest

from sbo.core.description import Description
from sbo.core.runs import Evaluation, Runs, Status
from sbo.core.space import Space
from sbo.core.study import Study
from sbo.search.best import best_rows
from sbo.search.task import Task


def _study_of(variables, outputs, simulate, designs=24, **description):
    """A finished study of the designs, or of so many random ones. `simulate` gives outputs, or a failure's reason."""
    space = Space(tuple(variables))
    if isinstance(designs, int):
        designs = space.decode(space.from_unit(np.random.default_rng(0).random((designs, len(space.free)))))
    description, evaluations = Description(space, tuple(outputs), **description), []
    for run, design in enumerate(designs, start=1):
        result = simulate(*design.values())
        if isinstance(result, str):
            evaluations.append(Evaluation(run, f"{run:04}", design, Status.FAILED, reason=result))
        else:
            values = dict(zip(description.output_names, result, strict=True))
            evaluations.append(Evaluation(run, f"{run:04}", design, Status.DONE, values))
    runs = Runs.of(description, evaluations)
    return Study(runs, budget=len(designs), stop="budget", best_ids=runs.ids[best_rows(Task(), runs)].tolist())


@pytest.fixture(scope="session")
def study_of():
    return _study_of
