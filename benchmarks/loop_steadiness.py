"""How far the loop's surrogate moves from one iteration to the next, beside randomly started sigmoids."""

import argparse
from typing import Any

import numpy as np
from scipy.stats import gmean

from benchmarks.compare.table import tabulate
from benchmarks.compare.with_sbo import default
from problems.catalog import CASES
from problems.trial import Trial
from sbo import SigmoidRegressor
from sbo.core.description import Description, Output
from sbo.core.runs import Runs
from sbo.core.space import Space, Variable
from sbo.search.regions import home_region
from sbo.search.situation import Situation
from sbo.search.task import Task

DEFAULT_CASES = ["hartmann3", "goldstein_price", "powers6", "ackley6", "spring"]
PROBES, EVERY = 50, 4


def drift(trial: Trial, surrogate: Any, seed: int) -> float:
    """The median change, for one more run, at probes within the trust region; over the objective's spread there."""
    bounds = enumerate(zip(trial.xl, trial.xu, strict=True))
    space = Space(tuple(Variable(f"x{index}", "real", lower, upper) for index, (lower, upper) in bounds))
    task, problem, random = Task(seed, surrogate=surrogate), trial.case.make(), np.random.default_rng(seed)
    outputs = (Output("f", "minimize"), *(Output(f"g{index}", upper=0) for index in range(trial.n_ieq_constr)))
    runs, changes = Runs.from_outputs(Description(space, outputs), np.array(trial.X), np.array(trial.Y)), []
    for rows in range(2 * task.initial_size(space), len(runs) - 1, EVERY):
        situations = [Situation(task, runs[:count]) for count in (rows, rows + 1)]
        region = home_region(situations[0].ranking)
        probes = random.uniform(region.lower, region.upper, (PROBES, trial.n_var))
        before, after = (one.models(home_region(one.ranking)).mean(probes, np.arange(1))[:, 0] for one in situations)
        truth = problem.evaluate(space.from_unit(probes), return_values_of=["F"])
        changes.append(np.sqrt(np.mean((after - before) ** 2)) / truth.std())
    return float(np.median(changes))


def measure(name: str, seeds: int, surrogate: Any) -> tuple[float, float, float]:
    """The median drift and final gap, and the standard deviation of the gap's logarithm to base 10."""
    drifts, gaps = [], []
    for seed in range(1, seeds + 1):
        trial = Trial(CASES[name], seed)
        default(trial, seed, surrogate=surrogate)
        drifts.append(drift(trial, surrogate, seed))
        gaps.append(trial.gaps()[-1])
    return float(np.median(drifts)), float(np.median(gaps)), float(np.log10(gaps).std())


class RandomSigmoids(SigmoidRegressor):
    """Eight sigmoids from a new random start at every fit: the loop seeds a regressor anew in each iteration."""

    def __init__(self, random_state: int | None = None) -> None:
        super().__init__(8, n_fits=1, max_steps=100, random_state=random_state)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=DEFAULT_CASES, metavar="NAME")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    rows, ratios = [], []
    for name in arguments.cases:
        ours, theirs = (measure(name, arguments.seeds, surrogate) for surrogate in (None, RandomSigmoids()))
        ratios.append(ours[0] / theirs[0])
        gaps = [f"{gap:.1e} ± {scatter:.1f}" for _, gap, scatter in (ours, theirs)]
        rows.append([name, f"{ours[0]:.2g}", f"{theirs[0]:.2g}", f"{ratios[-1]:.2g}", *gaps])
    rows.append(["Geometric mean", "", "", f"{gmean(ratios):.2g}", "", ""])
    print(tabulate(["Case", "Drift", "Drift, random", "Ratio", "Gap ± decades", "Gap ± decades, random"], rows))


if __name__ == "__main__":
    main()
