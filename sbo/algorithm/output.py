"""The table that `verbose=True` prints. Unlike pymoo's own, it never asks for a Pareto front, which may download."""

from typing import Any

from pymoo.util.display.column import Column
from pymoo.util.display.output import Output


class ProgressTable(Output):
    def initialize(self, algorithm: Any) -> None:
        self.columns = [self.n_gen, self.n_eval, Column("n_failed", 8, _failures)]
        if algorithm.study.description.fidelities:
            self.columns.insert(2, Column("n_coarse", 8, lambda a: int((a.study.paid & a.study.runs.coarse).sum())))
        if algorithm.problem.has_constraints():
            self.columns.append(Column("cv_min", func=lambda a: _number(a.opt.get("CV").min())))
        if algorithm.problem.n_obj > 1:
            self.columns.append(Column("n_nds", 6, lambda a: int(a.opt.get("feas").sum())))
        for index in range(algorithm.problem.n_obj):
            name = f"f{index + 1}_min" if algorithm.problem.n_obj > 1 else "f_min"
            self.columns.append(Column(name, func=lambda a, index=index: _least(a.opt, index)))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "columns": [], "is_initialized": False}


def _failures(algorithm: Any) -> int:
    return len(algorithm.study.failures)


def _least(best: Any, index: int) -> str:
    return _number(best.get("F")[:, index].min()) if best[0].feas else "-"


def _number(value: float) -> str:
    return f"{value:.7g}"
