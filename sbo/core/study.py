"""A study's runs, and how it stands: the same whether it comes from a run or from its store."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from sbo.core.description import Description
from sbo.core.runs import Evaluation, Runs

if TYPE_CHECKING:
    import pandas as pd

Stop = Literal["", "budget", "termination", "exhausted", "failing", "interrupted"]


@dataclass(frozen=True, eq=False)
class Study:
    """The runs so far, with the state of the search.

    best_ids  the runs that are the result
    running   whether a process is driving the study now
    stop      why the last run ended; empty if it goes on or was killed
    remark    the part of the message that says how far the result can be trusted
    """

    runs: Runs
    seed: int | None = None
    budget: int | None = None
    workers: int = 1
    best_ids: list[int] = field(default_factory=list)
    running: bool = False
    stop: Stop = ""
    message: str = ""
    remark: str = ""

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
    def spent(self) -> int:
        return int((~self.runs.pending & ~self.runs.earlier).sum())

    def to_frame(self) -> "pd.DataFrame":
        """One row for each evaluation, under the user's names, signs and units."""
        import pandas as pd

        runs, frame = self.runs, self.description.space.to_frame(self.runs.X).infer_objects()
        columns: dict[str, Any] = dict(frame.items())
        added = [
            *zip(self.description.output_names, runs.outputs.T, strict=True),
            ("status", np.select([runs.pending, runs.failed, runs.succeeded], ["pending", "failed", "done"], "stale")),
            ("feasible", runs.feasible),
            ("best", self.is_best),
            ("seconds", runs.log["ended"] - runs.log["started"]),
            ("reason", ["" if fine else runs.reason(row) for row, fine in enumerate(runs.succeeded)]),
        ]
        for name, values in added:
            while name in columns:
                name += "_"
            columns[name] = values
        return pd.DataFrame(columns).set_axis(pd.Index(runs.ids, name=None if "id" in columns else "id"))
