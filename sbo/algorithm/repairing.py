"""pymoo's `Repair`, as the function on rows of X that the search takes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pymoo.core.population import Population
from pymoo.core.problem import Problem

from sbo.core.space import Space
from sbo.evaluation.variables import encode, native, takes_dicts

TRIAL_DESIGNS = 8


@dataclass(frozen=True, eq=False)
class Repairing:
    """The same rows always give the same result, so that a resumed run repeats an unbroken one."""

    operator: Any
    problem: Problem
    space: Space

    def __call__(self, X: np.ndarray) -> np.ndarray:
        designs = Population.new(X=native(self.space, X, takes_dicts(self.problem)))
        # Many operators draw from NumPy's global generator, which belongs to the user.
        state = np.random.get_state()  # noqa: NPY002
        np.random.seed(0)  # noqa: NPY002
        try:
            returned = self.operator(self.problem, designs, random_state=np.random.default_rng(0))
        finally:
            np.random.set_state(state)  # noqa: NPY002
        repaired = encode(self.space, [one.X for one in (designs if returned is None else returned)])
        if len(repaired) != len(X):
            raise ValueError(f"it returned {len(repaired)} designs for {len(X)}")
        return repaired


def repairing(operator: Any, problem: Problem, space: Space) -> Repairing | None:
    """Refuse one that fails a trial, or that would change the present design."""
    if operator is None:
        return None
    space = replace(space, repair=(repair := Repairing(operator, problem, space)))
    try:
        space.from_unit(np.random.default_rng(0).random((TRIAL_DESIGNS, len(space.free))))
        repaired = space.repaired(space.centre)[0]
    except Exception as error:  # pymoo raises bare Exceptions and AssertionErrors
        raise ValueError(f"repair fails on designs within the bounds: {error!r}") from error
    for variable, given, value in zip(space.variables, space.centre[0], repaired, strict=True):
        if variable.start is not None and not np.isclose(value, given, rtol=1e-9, atol=0):
            raise ValueError(
                f"repair moves the start of {variable.name!r} from {variable.decode(given)!r} to "
                f"{variable.decode(value)!r}; give a start that needs no repair"
            )
    return repair
