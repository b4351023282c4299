"""A study's runs, and how it stands: the same whether it comes from a run or from its store."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict

import numpy as np

from sbo.core.baseline import comparison, present_row
from sbo.core.cases import limiting_cases
from sbo.core.description import Description, Output
from sbo.core.fidelities import FIDELITY, total_cost
from sbo.core.gradients import slope_columns
from sbo.core.remaining import RemainingGain, remaining_gain
from sbo.core.runs import Evaluation, Runs, Status
from sbo.core.wording import and_joined
from sbo.core.yields import Yield

if TYPE_CHECKING:
    import pandas as pd

Stop = Literal["", "budget", "termination", "exhausted", "failing", "interrupted", "listed"]


class OutputError(TypedDict):
    """In the output's units, and over its standard deviation."""

    rmse: float
    share: float


class ModelError(TypedDict):
    """That of a model of so many `results`. `met` is None without a limit, and `outputs` is empty until it is known."""

    results: int
    met: bool | None
    outputs: dict[str, OutputError]


@dataclass(frozen=True, eq=False)
class Study:
    """The runs so far, with the state of the search. `to_frame()` gives them as a table.

    Attributes
    ----------
    evaluations : list
        Every run, in the order proposed. Each has `id`, `design`, `values` (numbers by name), `arrays` (curves and
        fields by name), `state`, `reason`, `started`, `ended`, `seconds` and `earlier`.
    best, best_ids : the runs that are the result, and their numbers
    doubted_ids : the runs that cannot be the result, since later ones contradict them
    present, comparison : the run of the design that `start` gives, and a sentence on how the result compares
    description : the variables (`space`), and the `outputs` with their goals, limits and units
    spent, budget, seed, workers : the runs used so far, and the settings of the search
    running : whether a process is driving the study now
    stop, message : why the last search ended; `stop` is empty if it goes on or was killed
    remark : the part of the message that says how far the result can be trusted
    model_error : the latest estimate of the model's error, if the aim was a model
    as_built, estimated_yield : with tolerances, the result's `Yield`, and its stored fields
    resume : the command that goes on with an interrupted search
    folder : holds the runs' folders, if they have any
    notes : changes to the study that the runs have not followed
    """

    runs: Runs
    seed: int | None = None
    budget: int | None = None
    workers: int = 1
    best_ids: list[int] = field(default_factory=list)
    doubted_ids: list[int] = field(default_factory=list)
    running: bool = False
    stop: Stop = ""
    message: str = ""
    remark: str = ""
    resume: str = "sbo run"
    folder: Path | None = None
    notes: tuple[str, ...] = ()
    model_error: ModelError | None = None
    estimated_yield: dict[str, Any] | None = None

    @property
    def description(self) -> Description:
        return self.runs.description

    @cached_property
    def evaluations(self) -> list[Evaluation]:
        return self.runs.evaluations()

    @cached_property
    def is_best(self) -> np.ndarray:
        return np.isin(self.runs.ids, self.best_ids) & self.runs.succeeded

    @cached_property
    def best(self) -> list[Evaluation]:
        return self.runs.evaluations(self.is_best)

    @cached_property
    def failures(self) -> list[Evaluation]:
        """The study's own failed runs, without earlier data."""
        return self.runs.evaluations(self.runs.failed & ~self.runs.earlier)

    @cached_property
    def paid(self) -> np.ndarray:
        """The study's own runs that have ended."""
        return (self.runs.log["status"] != Status.PENDING) & ~self.runs.earlier

    @cached_property
    def cost(self) -> float:
        """What those have cost, in true runs."""
        return total_cost(self.runs.costs[self.paid])

    @property
    def spent(self) -> int:
        """The same, rounded up. So it reaches a budget just when no further true run fits into that."""
        return math.ceil(self.cost)

    @cached_property
    def fidelity_names(self) -> np.ndarray:
        """That of each run, as users see it."""
        return np.where(self.runs.coarse, self.runs.log["fidelity"], self.description.true_name)

    @cached_property
    def runs_by_fidelity(self) -> dict[str, int]:
        """How many runs were paid for at each, the true one first; empty if there are no others."""
        coarse = Counter(self.runs.log["fidelity"][self.paid & self.runs.coarse])
        counts = dict.fromkeys(self.description.fidelities, 0) | coarse
        return {"": int((self.paid & ~self.runs.coarse).sum())} | counts if counts else {}

    @property
    def spending(self) -> str:
        """Such as "12 true runs and 40 coarse"; empty without coarse models."""
        parts = [f"{n:,} {name or 'true run' + 's' * (n != 1)}" for name, n in self.runs_by_fidelity.items()]
        return and_joined(parts)

    @cached_property
    def remaining_gain(self) -> RemainingGain | None:
        moot = self.stop == "exhausted" or self.model_error or self.misses_reliability
        return None if moot else remaining_gain(self.runs, self.is_best)

    @cached_property
    def as_built(self) -> Yield | None:
        """The estimated yield of the result; of a front, that of the design with the least."""
        own = self.estimated_yield
        return next((Yield(run.design, **own) for run in self.best if run.id == own["run"]), None) if own else None

    @property
    def misses_reliability(self) -> bool:
        """Whether a run has ended without a design that is known to keep the reliability."""
        return bool(self.description.reliability and self.stop and not (self.as_built and self.as_built.reached))

    @property
    def yield_remark(self) -> str:
        if self.as_built:
            return self.as_built.sentence(len(self.best) > 1)
        return "There are too few results to tell whether the reliability is reached." * self.misses_reliability

    @property
    def closing(self) -> str:
        """All that a run says when it ends."""
        return " ".join(filter(None, [self.message, self.yield_remark, self.outlook]))

    @property
    def outlook(self) -> str:
        """The remaining gain in words, or nothing."""
        return self.remaining_gain.sentence(self.runs) if self.remaining_gain else ""

    @cached_property
    def present(self) -> Evaluation | None:
        """The run of the design that `start` gives."""
        row = present_row(self.runs)
        return None if row is None else self.runs.evaluations(np.arange(len(self.runs)) == row)[0]

    @property
    def comparison(self) -> str:
        """How the result compares with the present design, in words; or nothing."""
        return comparison(self.runs, self.is_best)

    def further_numbers(self) -> dict[str, list[float]]:
        """The responses that are single numbers, though nothing declares them."""
        arrays = self.runs.log["arrays"]
        names = dict.fromkeys(name for own in arrays for name, value in own.items() if not value.ndim)
        values = {name: [own.get(name, np.nan) for own in arrays] for name in names if name not in self.runs.numbers}
        return {name: [np.nan if np.ndim(v) else float(v) for v in column] for name, column in values.items()}

    def with_outputs(self, added: dict[Output, np.ndarray]) -> "Study":
        """The same runs and verdicts, with these values as further outputs."""
        runs = replace(self.runs, numbers=self.runs.numbers | {output.name: added[output] for output in added})
        return replace(self, runs=runs.under(replace(self.description, outputs=(*self.description.outputs, *added))))

    def as_shown(self) -> "Study":
        """Without an objective, every number that a function returns is an output."""
        further = {} if self.description.n_obj else self.further_numbers()
        return self.with_outputs({Output(name): np.array(further[name]) for name in further}) if further else self

    def to_frame(self) -> "pd.DataFrame":
        """One row for each evaluation, under the user's names, signs and units."""
        import pandas as pd

        runs, frame = self.runs, self.description.space.to_frame(self.runs.X).infer_objects()
        columns: dict[str, Any] = dict(frame.items())
        outputs = zip(self.description.output_names, runs.outputs.T, strict=True)
        added = [
            *(pair for pair in outputs if pair[0] not in self.description.derived_variables),
            *self.further_numbers().items(),
            *((f"{name} is limited by", cases) for name, cases in limiting_cases(runs).items()),
            *[(FIDELITY, self.fidelity_names)] * bool(self.description.fidelities or runs.coarse.any()),
            ("status", runs.states),
            ("feasible", runs.feasible),
            ("best", self.is_best),
            ("seconds", runs.log["ended"] - runs.log["started"]),
            ("reason", ["" if fine else runs.reason(row) for row, fine in enumerate(runs.succeeded)]),
            *slope_columns(self.description, runs.log["gradients"].tolist()).items(),
        ]
        for name, values in added:
            while name in columns:
                name += "_"
            columns[name] = values
        return pd.DataFrame(columns).set_axis(pd.Index(runs.ids, name=None if "id" in columns else "id"))
