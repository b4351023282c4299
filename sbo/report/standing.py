"""Where a study stands, as a report shows it: its result, and the constraints that hold it there."""

from functools import cached_property
from itertools import compress

import numpy as np

from sbo.core.cases import columns_by_case, limiting_cases
from sbo.core.description import Output
from sbo.core.study import Study
from sbo.report.wording import number, setting
from sbo.search.best import best_ids
from sbo.search.landscape import Landscape
from sbo.search.task import Task

# A constraint is active within this share of its limit or, if the limit is zero, of its typical deviation.
ACTIVE_WITHIN = 0.01
_HOVER_LINES = 8


def evenly_spaced(rows: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of the rows, or of those that a mask selects, evenly spread."""
    rows = np.flatnonzero(rows) if rows.dtype == bool else rows
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int)]


class Standing:
    """`usable` flags the runs with results that belong to this problem; `best` lists the result's rows."""

    def __init__(self, study: Study) -> None:
        self.study, self.runs, self.description = study, study.runs, study.description
        self.variables, self.outputs = self.description.space.variables, self.description.outputs
        # The search's view of runs takes an objective.
        level = {} if self.description.n_obj else {Output("", "minimize"): np.zeros(len(self.runs))}
        self.landscape = Landscape((study.with_outputs(level) if level else study).runs, Task())
        self.usable = self.runs.succeeded & self.landscape.relevant
        self.feasible = self.usable & self.runs.feasible
        self.objectives = [goal.output for goal in self.description.goals[0]]
        self.constraints = [index for index, output in enumerate(self.outputs) if output.is_constraint]
        self.by_case = columns_by_case(self.description)
        # A run that was killed may not have noted its best yet.
        ids = study.best_ids if study.is_best.any() else best_ids(Task(), self.runs, study.doubted_ids)
        best = np.flatnonzero(np.isin(self.runs.ids, ids) & self.runs.succeeded)
        self.best = best[np.argsort(self.runs.F[best, :1].ravel(), kind="stable")]
        self.is_best = np.isin(np.arange(len(self.runs)), best)
        self.has_focus = bool(len(self.best) if self.objectives else self.usable.any())
        self.solved = bool(self.feasible[self.best].any())
        self.has_front = self.solved and len(self.objectives) > 1
        result = "Balanced design" if self.has_front else "Best design" if self.solved else "Least violating design"
        self.focus_name = result if self.objectives else "Most central run"

    @cached_property
    def counts(self) -> np.ndarray:
        """For each run and variable, whether the variable is active."""
        return self.description.space.active(self.runs.X)

    @cached_property
    def focus(self) -> int:
        """The row of the best design. On a front it is the nearest to the best of every objective."""
        if not self.objectives:
            rows, P = np.flatnonzero(self.usable), self.landscape.P[self.usable]
            return int(rows[np.linalg.norm(P - P.mean(axis=0), axis=1).argmin()])
        F = self.runs.F[self.best]
        scaled = (F - F.min(axis=0)) / np.where(np.ptp(F, axis=0) > 0, np.ptp(F, axis=0), 1)
        return int(self.best[np.linalg.norm(scaled, axis=1).argmin()])

    def slack(self, row: int) -> dict[int, float]:
        """For each constrained output, the relative distance to its nearer limit: negative if it is violated."""
        _, inequalities, equalities = self.description.goals
        slacks: dict[int, float] = {}
        for column, value, scale in zip(
            inequalities, self.runs.G[row], self.landscape.goals.constraint_scales, strict=False
        ):
            slack = -value / (1 if column.offset else scale)
            slacks[column.output] = min(slack, slacks.get(column.output, np.inf))
        for column in equalities:
            value = self.runs.outputs[row, column.output]
            miss = abs(value - column.offset) / (abs(column.offset) or 1)
            slacks[column.output] = 0.0 if self.outputs[column.output].holds(value) else -miss
        # The tightest come first, but the active ones keep the order in which they were given.
        return dict(sorted(slacks.items(), key=lambda item: (item[1] * (not 0 <= item[1] <= ACTIVE_WITHIN), item[0])))

    def active(self, row: int) -> list[int]:
        return [output for output, slack in self.slack(row).items() if 0 <= slack <= ACTIVE_WITHIN]

    @cached_property
    def limiting(self) -> dict[str, str]:
        """For each goal whose cases differ, the worst case of the design in focus."""
        return {name: cases[0] for name, cases in limiting_cases(self.runs[[self.focus]]).items() if cases[0]}

    @cached_property
    def repeats(self) -> set[int]:
        """The outputs that others stand for: all cases but a limit's tightest, and the copy of that one."""
        repeats, slacks = set[int](), self.slack(self.focus) if len(self.best) else {}
        for name, own in self.by_case.items():
            if name in self.description.output_names:
                tightest = min(own, key=lambda index: slacks.get(index, 0))
                repeats |= {self.description.output_names.index(name), *own} - ({tightest} & slacks.keys())
        return repeats - set(self.objectives)

    @cached_property
    def by_interest(self) -> list[int]:
        """The outputs: objectives, then constraints from the tightest, then those that are only recorded."""
        slacks = self.slack(self.focus) if len(self.best) else {}
        return list(dict.fromkeys([*self.objectives, *slacks, *range(len(self.outputs))]))

    @cached_property
    def telling(self) -> list[int]:
        """Those by interest that are worth a plot: no variables, and each goal once."""
        variables = self.description.derived_variables
        return [k for k in self.by_interest if k not in self.repeats and self.outputs[k].name not in variables]

    def summary(self, row: int) -> list[str]:
        """Lines that describe one run."""
        shown = self.telling[: _HOVER_LINES // 2] if self.usable[row] or self.runs.coarse[row] else []
        lines = [
            f"Run {self.runs.ids[row]}" + f" ({self.study.fidelity_names[row]})" * bool(self.runs.coarse[row]),
            *(f"{self.outputs[k].name} = {number(self.runs.outputs[row, k], 6)}" for k in shown),
        ]
        pairs = list(compress(zip(self.variables, self.runs.X[row], strict=True), self.counts[row]))
        lines += [f"{variable.name} = {setting(variable, code, 4)}" for variable, code in pairs[:_HOVER_LINES]]
        return lines + ["…"] * (len(pairs) > _HOVER_LINES)
