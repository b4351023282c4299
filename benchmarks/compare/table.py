"""Stored runs as markdown tables; docs/benchmarks.md defines the figures.

`n=` in a cell gives its number of seeds, where that is below the others' in the row. An empty cell was not run.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from scipy.stats import gmean

from benchmarks.compare.roster import OPTIMIZERS
from benchmarks.compare.runs import Run, evaluations_to, median_curve, median_gap
from problems.catalog import CASES
from problems.simulators.cases import SIMULATED

GOOD_ENOUGH = 1e-4
SOLVED = 1e-5
MAX_RATIO = 100
# A real simulator's optimum is known to about this gap. Its users stop early, so these shares of the budget all count.
SIMULATED_FLOOR, CHECKPOINTS = 1e-3, (0.25, 0.5, 1.0)


@dataclass(frozen=True)
class Standing:
    """sbo against the best peer on one case. Ratios above 1 favour sbo."""

    peer: str
    peer_gap: float
    closer: float
    sooner: float | None


def floor_of(case: str) -> float:
    return SIMULATED_FLOOR if case in SIMULATED else 0.0


def standing(case: str, runs: dict[str, list[Run]]) -> Standing:
    curves, budget = {name: median_curve(runs[name]) for name in runs if name != "sbo"}, CASES[case].budget
    peer = min(curves, key=lambda name: (median_gap(runs[name]), evaluations_to(curves[name], GOOD_ENOUGH)))
    theirs, ours = (max(median_gap(runs[name]), floor_of(case)) for name in (peer, "sbo"))
    closer = 1.0 if theirs == ours else float(np.clip(theirs / ours, 1 / MAX_RATIO, MAX_RATIO))
    # Under noise a curve follows the best design visited, which no optimizer could have picked out.
    if CASES[case].noise or np.isinf(theirs):
        return Standing(peer, theirs, closer, None)
    envelope, own = np.min(list(curves.values()), axis=0), median_curve(runs["sbo"])
    targets = [max(envelope[round(share * budget) - 1], floor_of(case), GOOD_ENOUGH) for share in CHECKPOINTS]
    ratios = [
        evaluations_to(envelope, target) / min(evaluations_to(own, target), 2 * budget)
        for target in targets
        if np.isfinite(target)
    ]
    return Standing(peer, theirs, closer, float(gmean(ratios)))


def tabulate(header: list[str], rows: list[list[object]]) -> str:
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows])


def show_gap(gap: float) -> str:
    return f"{gap:.1e}".replace("e-0", "e-").replace("e+0", "e") if np.isfinite(gap) else "infeasible"


def gap_cell(own: list[Run], rivals: Collection[list[Run]]) -> str:
    gap = median_gap(own)
    text = f"**{show_gap(gap)}**" if np.isfinite(gap) and gap == min(map(median_gap, rivals)) else show_gap(gap)
    if len(own) < max(map(len, rivals)):
        text += f" (n={len(own)})"
    return text + " (crashed)" * any(run.error is not None for run in own)


def gap_table(stored: dict[str, dict[str, list[Run]]]) -> str:
    names = [name for name in OPTIMIZERS if any(name in runs for runs in stored.values())]
    rows = [
        [case, CASES[case].budget, *(gap_cell(runs[name], runs.values()) if name in runs else "" for name in names)]
        for case, runs in stored.items()
    ]
    return tabulate(["Case", "Budget", *(OPTIMIZERS[name].label for name in names)], rows)


def standing_table(stored: dict[str, dict[str, list[Run]]]) -> str:
    standings = {case: standing(case, runs) for case, runs in stored.items()}
    rows = [
        [
            *(case, CASES[case].group, show_gap(median_gap(stored[case]["sbo"]))),
            *(OPTIMIZERS[s.peer].label, show_gap(s.peer_gap), f"{s.closer:.3g}", f"{s.sooner:.2f}" if s.sooner else ""),
        ]
        for case, s in standings.items()
    ]
    closer = [s.closer for s in standings.values() if s.peer_gap > SOLVED]
    sooner = [s.sooner for s in standings.values() if s.sooner]
    means = [f"{gmean(ratios):.2f}" if ratios else "" for ratios in (closer, sooner)]
    header = ["Case", "Group", "sbo", "Best peer", "Its gap", "Closer", "Sooner"]
    return tabulate(header, [*rows, ["Geometric mean", "", "", "", "", *means]])


def time_table(stored: dict[str, dict[str, list[Run]]]) -> str:
    rows = []
    for name, optimizer in OPTIMIZERS.items():
        shared = [runs for runs in stored.values() if name in runs]
        if shared and name != "sbo":
            theirs, ours = (sum(np.mean([run.cpu for run in runs[n]]) for runs in shared) for n in (name, "sbo"))
            rows.append([optimizer.label, len(shared), f"{theirs:.1f}", f"{ours:.1f}"])
    return tabulate(["Peer", "Cases", "Its CPU seconds", "sbo's on the same cases"], rows)


def markdown(stored: dict[str, dict[str, list[Run]]]) -> str:
    contested = {case: runs for case, runs in stored.items() if "sbo" in runs and len(runs) > 1}
    comparisons = [standing_table(contested), time_table(contested)] if contested else []
    return "\n\n".join([gap_table(stored), *comparisons])
