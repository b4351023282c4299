"""What a study varies and measures, in the user's own names, signs and units.

responses  what a solver returns, by name: numbers, curves and fields
outputs    the numbers that matter to the user: scalar responses, or cheap functions of the responses and variables
goals      pymoo's F, G and H, which follow from the outputs' senses and limits

For a plain pymoo problem all three are the same numbers.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, Literal, NamedTuple

import numpy as np

from sbo.core.fidelities import FIDELITY, TRUE
from sbo.core.scatter import checked_reliability
from sbo.core.space import Space
from sbo.core.tallies import Count

# pymoo's own tolerance on |H|.
EQUALITY_TOLERANCE = 1e-4

# End the names of two arrays that may go with a response: the values that it is reduced from, and a curve's axis.
VALUES, AXIS = " (values)", " (axis)"

# Responses are given to `derive` in batches of about this many values.
BATCH_VALUES = 2**22

Responses = Mapping[str, np.ndarray]


class RunFault(Exception):
    """Raised by `derive` for responses that give no outputs. The run has failed, and the study goes on."""


class Measurement(NamedTuple):
    """Data that a response is fitted to: at points `x` of its axis or, without those, value by value."""

    name: str
    response: str
    y: list[float]
    x: list[float] | None = None
    weights: list[float] | None = None
    axis_name: str = ""


def settings_of(cases: Mapping[str, dict[str, Any]], case: str) -> dict[str, Any]:
    """What a simulation is given in this case, beside the design."""
    return {"case": case} | cases[case] if case else {}


def in_case(name: str, case: str) -> str:
    return f"{name}.{case}" if case else name


@dataclass(frozen=True)
class Output:
    """One number of a run: an objective, a constraint, both, or just recorded.

    Equal limits make an equality, which holds within `tolerance` (by default 0.01% of the limit, or 1e-4 about zero).
    """

    name: str
    sense: Literal["minimize", "maximize"] | None = None
    lower: float | None = None
    upper: float | None = None
    tolerance: float | None = None
    unit: str = ""

    @property
    def is_constraint(self) -> bool:
        return self.lower is not None or self.upper is not None

    @property
    def is_equality(self) -> bool:
        return self.is_constraint and self.lower == self.upper

    def holds(self, value: float) -> bool:
        if self.is_equality:
            return abs(value - (self.upper or 0)) <= self.band
        return (self.lower is None or value >= self.lower) and (self.upper is None or value <= self.upper)

    @property
    def band(self) -> float:
        """How far an equality may be missed."""
        return self.tolerance or EQUALITY_TOLERANCE * (abs(self.upper or 0) or 1)


class Goal(NamedTuple):
    """One column of F, G or H: (outputs[output] − offset) / scale. A negative scale turns the sense round."""

    output: int
    offset: float
    scale: float


@dataclass(frozen=True)
class Description:
    """The variables, responses and outputs of a study.

    units          the unit of each variable that has one
    fingerprint    whatever else decides the responses, by name; a store is refused once an entry differs
    retries        how often a failed design is run again, or None to learn whether that helps
    failed_values  the numbers that are declared to mark a failure, as `sbo.core.failures` takes them
    responses      the names of those that are single numbers; by default the outputs themselves
    arrays         the names of the others
    open           whether a run keeps whatever else it returns too. All runs must then agree in their shapes.
    needed         the responses that the goals rest on, if that is not plain from the outputs
    reductions     for a response that is the "max", "min" or "absmax" of values that are kept too, which of them
    cases          the settings of each, by name. Every response is then there once for each, as `in_case` names it.
    measurements   the data that the objective compares responses with
    counts         for a response that is reduced from several values, how many there must be, if the user has said
    derive         gives the outputs that are no responses, from X and the responses of n runs
    version        counts the solvers that the study has had: it rises when one is found to have changed
    guided         the latest version for which the user has said that older runs only guide
    derivation     a digest of the expressions and data behind `derive`
    added          for each variable that came later, the number of the last run that lacked it
    revised        the number of the last run that was made before the goals, limits or ranges last changed
    stated         what else a study file says, by key, so that a reader can tell whether that has changed
    reliability    the share of the result's copies that must meet all limits as built, if one is asked for
    fidelities     the cost of each coarse model by name, as a share of a true run's
    retired        the same for those that the study no longer has, whose runs were paid for all the same
    settings       what a simulation is given at each fidelity, beside the design; under "" for a true run
    differentiated  the responses whose gradients count, if the study says which
    """

    space: Space
    outputs: tuple[Output, ...]
    name: str = ""
    units: dict[str, str] = field(default_factory=dict)
    fingerprint: dict[str, str] = field(default_factory=dict)
    retries: int | None = None
    failed_values: tuple[float, ...] | None = None
    responses: tuple[str, ...] = ()
    arrays: tuple[str, ...] = ()
    open: bool = False
    needed: tuple[str, ...] | None = None
    reductions: dict[str, str] = field(default_factory=dict)
    cases: dict[str, dict[str, Any]] = field(default_factory=dict)
    measurements: tuple[Measurement, ...] = ()
    derive: Callable[[np.ndarray, Responses], Responses] | None = None
    counts: dict[str, Count] = field(default_factory=dict)
    version: int = 1
    guided: int = 0
    derivation: str = ""
    added: dict[str, int] = field(default_factory=dict)
    stated: dict[str, Any] = field(default_factory=dict)
    fidelities: dict[str, float] = field(default_factory=dict)
    retired: dict[str, float] = field(default_factory=dict)
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    differentiated: tuple[str, ...] | None = None
    reliability: float | None = None
    revised: int = 0

    def __post_init__(self) -> None:
        if not (self.responses or self.arrays or self.open or self.derive):
            object.__setattr__(self, "responses", tuple(self.output_names))

    def in_cases(self, names: Iterable[str]) -> dict[str, str]:
        """The names under which runs hold these responses, each with the response's own."""
        return {in_case(name, case): name for name in names for case in self.case_names}

    @property
    def has_responses(self) -> bool:
        """Whether runs hold more than their outputs, for the search to model."""
        return bool(self.derive or self.reductions)

    def at(self, fidelity: str) -> "Description":
        """That of a coarse model, as if it were the true one. A coarser mesh need not have as many values."""
        if not (fidelity and (self.counts or self.settings)):
            return self
        return replace(self, counts={}, settings={"": self.settings.get(fidelity, {})})

    @property
    def true_name(self) -> str:
        """What users call the true fidelity."""
        return str(self.settings.get("", {}).get(FIDELITY, TRUE))

    def keeping(self, reliability: Any) -> "Description":
        """The same, with the user's `reliability`."""
        if reliability is None:
            return replace(self, reliability=None) if self.reliability else self
        reliability = checked_reliability(reliability)
        if not len(self.space.scattered):
            raise ValueError(
                "reliability needs a variable that scatters; give tolerances or, in a study file, std on a variable"
            )
        return replace(self, reliability=reliability)

    def cost_of(self, fidelity: str) -> float:
        return (self.retired | self.fidelities)[fidelity] if fidelity else 1.0

    @cached_property
    def case_names(self) -> list[str]:
        """Without cases, a design has one that has no name."""
        return list(self.cases) or [""]

    @cached_property
    def numbers(self) -> list[str]:
        """The names of a run's `values`."""
        return list(dict.fromkeys([*self.in_cases(self.responses), *self.output_names]))

    @cached_property
    def output_names(self) -> list[str]:
        return [output.name for output in self.outputs]

    @cached_property
    def derived_variables(self) -> set[str]:
        """The outputs that are just a variable."""
        return set(self.output_names).intersection(self.space.names) if self.needed is not None else set()

    @cached_property
    def tabulated(self) -> "Description":
        """What a table of runs holds: the responses and, since it cannot hold curves, the goals made of those."""
        if not self.derive:
            return self
        units, own = self.all_units, self.in_cases(self.responses)
        outputs = [
            Output(name, None if name in self.optional else "minimize", unit=units.get(name, "")) for name in own
        ]
        if self.open or set(self.arrays) - self.optional:
            goals = compress(self.outputs, self.required)
            outputs += [goal for goal in goals if goal.name not in own and goal.name not in self.derived_variables]
        return Description(self.space, tuple(outputs), self.name, self.units, failed_values=self.failed_values)

    @cached_property
    def all_units(self) -> dict[str, str]:
        """The unit of each variable and output that has one."""
        return self.units | {output.name: output.unit for output in self.outputs if output.unit}

    @cached_property
    def required(self) -> np.ndarray:
        """For each output, whether a run fails without it. Beside goals, one that is only recorded may be missing."""
        has_goal = np.array([bool(output.sense) or output.is_constraint for output in self.outputs], bool)
        return has_goal | ~has_goal.any()

    @cached_property
    def optional(self) -> set[str]:
        """The responses that a run may lack, under their own names and those in each case."""
        needed = compress(self.output_names, self.required) if self.needed is None else self.needed
        spare = {*self.responses, *self.arrays}.difference(needed)
        return spare | set(self.in_cases(spare))

    @cached_property
    def goals(self) -> tuple[list[Goal], list[Goal], list[Goal]]:
        """Those of F, G and H. Limits are relative, so that pascals and metres weigh alike in a violation."""
        F, G, H = [], [], []
        for index, output in enumerate(self.outputs):
            if output.sense:
                F.append(Goal(index, 0.0, -1.0 if output.sense == "maximize" else 1.0))
            if output.is_equality:
                H.append(Goal(index, output.upper or 0.0, output.band / EQUALITY_TOLERANCE))
                continue
            for limit, sign in ((output.lower, -1.0), (output.upper, 1.0)):
                if limit is not None:
                    G.append(Goal(index, limit, sign * (abs(limit) or 1.0)))
        return F, G, H

    @cached_property
    def n_obj(self) -> int:
        return len(self.goals[0])

    @cached_property
    def n_ieq(self) -> int:
        return len(self.goals[1])

    @cached_property
    def n_eq(self) -> int:
        return len(self.goals[2])

    def goals_of(self, outputs: np.ndarray) -> np.ndarray:
        """Turn rows of outputs into Y: F, G and H side by side."""
        columns, offsets, scales = self._conversion
        return (outputs[:, columns] - offsets) / scales

    def slopes_of(self, gradients: np.ndarray) -> np.ndarray:
        """Turn (n, outputs, variables) into the slopes of Y."""
        columns, _, scales = self._conversion
        return gradients[:, columns] / scales[:, None]

    def outputs_behind(self, Y: np.ndarray) -> np.ndarray:
        """The inverse of `goals_of`; NaN for an output that is only recorded."""
        columns, offsets, scales = self._conversion
        outputs = np.full((len(Y), len(self.outputs)), np.nan)
        outputs[:, columns] = Y * scales + offsets
        return outputs

    def split(self, Y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """F, G and H."""
        end = self.n_obj + self.n_ieq
        return Y[..., : self.n_obj], Y[..., self.n_obj : end], Y[..., end:]

    def inequalities(self, Y: np.ndarray) -> np.ndarray:
        """G, then both sides of the band round each equality, all as C ≤ 0."""
        _, G, H = self.split(Y)
        return np.hstack([G, H - EQUALITY_TOLERANCE, -H - EQUALITY_TOLERANCE])

    @cached_property
    def _conversion(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        table = np.array([goal for kind in self.goals for goal in kind]).reshape(-1, 3)
        return table[:, 0].astype(int), table[:, 1], table[:, 2]
