"""What `when` and `step` are worth to the search.

`when`: the gap to the optimum of a problem whose three options have two variables each, with and without saying so.
`step`: the runs that it takes to find the best design of a grid, which is known from listing them all.

python -m benchmarks.variables
"""

import argparse

import numpy as np
from pymoo.optimize import minimize
from pymoo.problems import get_problem

import sbo
from problems.mixed import three_concepts

MARKS, OPTIMUM = (15, 25, 45), 0.3
OWNERS = dict(zip("abcdef", np.repeat(["plain", "keen", "middling"], 2).tolist(), strict=True))
WHEN = {name: f"concept == {option!r}" for name, option in OWNERS.items()}
GRIDS = {"pressure_vessel": [1, 1, 5, 10], "cantilevered_beam": [0.5, 0.1, 0.5, 0.25], "himmelblau": 0.35}
GRID_BUDGET = 45


def gaps(seed: int, when: dict[str, str] | None) -> np.ndarray:
    runs = minimize(three_concepts(), sbo.SBO(when=when), ("n_evals", MARKS[-1]), seed=seed).study.runs
    return np.minimum.accumulate(runs.F[:, 0])[np.array(MARKS) - 1] - OPTIMUM


def runs_to_optimum(name: str, seeds: range) -> tuple[int, list[str]]:
    """The size of the grid, and for each seed the run that reached its optimum, or else the gap that was left."""
    problem, found = get_problem(name), []
    studies = [minimize(problem, sbo.SBO(step=GRIDS[name]), ("n_evals", GRID_BUDGET), seed=seed) for seed in seeds]
    space = studies[0].study.description.space
    every = space.combinations([variable.values for variable in space.variables])
    F, G = problem.evaluate(every, return_values_of=["F", "G"])
    best = F[(G <= 0).all(axis=1)].min()
    for runs in (result.study.runs for result in studies):
        gap = np.where(runs.feasible, runs.F[:, 0] / best - 1, np.inf)
        found.append(str(gap.argmin() + 1) if gap.min() < 1e-9 else f"{gap.min():.1%} off")
    return len(every), found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(1, 1 + parser.parse_args().seeds)
    for title, when in (("with when", WHEN), ("without", None)):
        table = np.array([gaps(seed, when) for seed in seeds])
        medians, last = (", ".join(f"{gap:.2g}" for gap in row) for row in (np.median(table, axis=0), table[:, -1]))
        print(f"{title}: median gaps after {MARKS} runs {medians}; at the end, by seed {last}", flush=True)
    for name in GRIDS:
        size, found = runs_to_optimum(name, seeds)
        print(f"{name}: {size:,} designs; the best was run {', '.join(found)}", flush=True)
