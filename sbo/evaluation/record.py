"""A study's evaluations in memory: the same whether they come from a run or from its store."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from sbo.evaluation.description import Description
from sbo.history import History

if TYPE_CHECKING:
    import pandas as pd

Stop = Literal["", "budget", "termination", "exhausted", "failing", "interrupted"]


@dataclass(frozen=True, eq=False)
class Evaluation:
    """One solver call, or one row of earlier data. `name` is unique, and names the attempt's folder."""

    id: int
    name: str
    design: dict[str, Any]
    state: Literal["pending", "done", "failed"] = "pending"
    values: dict[str, float] = field(default_factory=dict)
    reason: str = ""
    started: float | None = None
    ended: float | None = None
    earlier: bool = False

    @property
    def seconds(self) -> float | None:
        return None if self.started is None or self.ended is None else self.ended - self.started


@dataclass(eq=False)
class Study:
    """Evaluations in the order in which they were proposed, and how the run stands.

    best_ids  the evaluations that are the result
    running   whether a process is driving the study now
    stop      why the last run ended; empty if it goes on or was killed
    """

    description: Description
    evaluations: list[Evaluation] = field(default_factory=list)
    seed: int | None = None
    budget: int | None = None
    workers: int = 1
    best_ids: list[int] = field(default_factory=list)
    running: bool = False
    stop: Stop = ""
    message: str = ""

    @property
    def best(self) -> list[Evaluation]:
        ids = set(self.best_ids)
        return [evaluation for evaluation in self.evaluations if evaluation.id in ids]

    @property
    def spent(self) -> int:
        return sum(evaluation.state != "pending" and not evaluation.earlier for evaluation in self.evaluations)

    @property
    def X(self) -> np.ndarray:
        return self.description.space.encode(evaluation.design for evaluation in self.evaluations)

    @property
    def raw(self) -> np.ndarray:
        names = self.description.output_names
        rows = [[evaluation.values.get(name, math.nan) for name in names] for evaluation in self.evaluations]
        return np.array(rows, float).reshape(-1, len(names))

    def history(self) -> History:
        """The search's view, in which row i is `evaluations[i]`."""
        states = np.array([evaluation.state for evaluation in self.evaluations], str)
        raw = np.where((states == "done")[:, None], self.raw, np.nan)
        return self.description.history(self.X, raw, states == "pending")

    def to_frame(self) -> "pd.DataFrame":
        """One row for each evaluation, under the user's names, signs and units."""
        import pandas as pd

        evaluations, best = self.evaluations, set(self.best_ids)
        columns: dict[str, Any] = {name: [e.design[name] for e in evaluations] for name in self.description.space.names}
        added = [
            *zip(self.description.output_names, self.raw.T, strict=True),
            ("status", [e.state for e in evaluations]),
            ("feasible", self.history().feasible),
            ("best", [e.id in best for e in evaluations]),
            ("seconds", np.array([e.seconds for e in evaluations], float)),
            ("reason", [e.reason for e in evaluations]),
        ]
        for name, values in added:
            while name in columns:
                name += "_"
            columns[name] = values
        return pd.DataFrame(columns, pd.Index([e.id for e in evaluations], name=None if "id" in columns else "id"))
