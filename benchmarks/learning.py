"""Runs chosen for a model against Latin hypercubes, on the simulators; and whether a stop at `max_error` holds.

    python -m benchmarks.learning [--group tuned|untuned] [--seeds 2]

Each simulator's first three outputs are modelled together. An error is the test RMSE over the test set's deviation.
"""

import argparse
import warnings
from functools import cache

import numpy as np
import pandas as pd
from pymoo.core.problem import Problem
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from problems.formula import outputs
from problems.simulators.cases import SIMULATIONS, printed
from sbo import DictionaryRegressor
from sbo.core.accuracy import Accuracy
from sbo.core.description import Description, Output
from sbo.core.runs import Runs
from sbo.evaluation.simulators import simulator_of
from sbo.evaluation.variables import takes_dicts
from sbo.search.designs import space_filling
from sbo.search.model_error import model_error
from sbo.search.proposal import propose
from sbo.search.settings import CONFIRMING_SHARE
from sbo.search.task import Task

SIZES, BATCH, OUTPUTS, TEST_ROWS = (60, 120), 10, 3, 600
LIMITS = (0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01)
# Smaller errors count as this one, so that an output which any design fits exactly decides nothing.
EXACT = 0.002


class Bed:
    """A simulator, and the results of random designs to test on."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.space = problem, simulator_of(problem).description.space
        test = self.run(self.space.from_unit(np.random.default_rng(99).random((TEST_ROWS, len(self.space.free)))))
        self.test = test[test.succeeded]

    def run(self, X: np.ndarray) -> Runs:
        Y = outputs(self.problem, np.array(self.space.decode(X)) if takes_dicts(self.problem) else X)[:, :OUTPUTS]
        names = tuple(Output(f"y{column}") for column in range(Y.shape[1]))
        return Runs.from_outputs(Description(self.space, names, retries=0, failed_values=()), X, Y)

    def errors(self, runs: Runs) -> np.ndarray:
        model = DictionaryRegressor(verbose=False, n_jobs=1).fit(runs.X[runs.succeeded], runs.outputs[runs.succeeded])
        return np.sqrt(np.mean((model.predict(self.test.X) - self.test.outputs) ** 2, 0)) / self.test.outputs.std(0)

    def hypercube(self, size: int, seed: int) -> np.ndarray:
        return self.errors(self.run(space_filling(self.space, size, np.random.default_rng(seed))))

    def chosen(self, task: Task) -> Runs:
        runs = self.test[:0]
        while len(runs) < max(SIZES):
            runs = runs.spliced(len(runs), len(runs), self.run(propose(task, runs, BATCH)))
        return runs


def stops(bed: Bed, task: Task, runs: Runs) -> list[dict]:
    """Where each output alone would have stopped at each limit, and its test error there."""
    results, sizes = np.flatnonzero(runs.succeeded), [int(runs.succeeded.sum())]
    while sizes[0] > len(bed.space.free):
        sizes.insert(0, int(CONFIRMING_SHARE * sizes[0]))
    heads = [runs[: results[size - 1] + 1] for size in sizes]
    known = [(head, found) for head in heads if (found := model_error(task, head)["outputs"])]
    errors, records = cache(lambda check: bed.errors(known[check][0])), []
    for column, name in enumerate(runs.description.output_names):
        shares = np.array([found[name]["share"] for _, found in known])
        for limit in LIMITS:
            met = np.flatnonzero(np.maximum(shares[1:], shares[:-1]) <= limit) + 1
            records += [{"output": column, "limit": limit, "error": errors(check)[column]} for check in met[:1]]
    return records


def measure(name: str, bed: Bed, seed: int) -> tuple[list[dict], list[dict]]:
    task = Task(seed, accuracy=Accuracy())
    runs, records = bed.chosen(task), []
    for size in SIZES:
        errors = zip(
            bed.errors(runs[:size]), bed.hypercube(size, seed), bed.hypercube(size * 3 // 2, seed), strict=True
        )
        for column, found in enumerate(np.maximum(list(errors), EXACT)):
            place = {"case": name, "output": column, "size": size}
            records.append(place | dict(zip(("chosen", "as many", "half more"), found, strict=True)))
    return records, [{"case": name} | stop for stop in stops(bed, task, runs)]


def report(errors: pd.DataFrame, stopped: pd.DataFrame) -> None:
    means = errors.groupby(["size", "case", "output"]).agg(gmean)
    means = means[means["as many"] > 1.001 * EXACT]
    print(means.round(3).to_string())
    for size, table in means.groupby("size"):
        for rival in ("as many", "half more"):
            ratios = table["chosen"] / table[rival]
            level = f"no higher on {(ratios <= 1.001).sum()} of {len(ratios)}"
            print(f"{size} runs against {rival}: x {gmean(ratios):.2f}, median {ratios.median():.2f}, {level}")
    stopped = stopped.merge(errors[errors["as many"] > EXACT][["case", "output"]].drop_duplicates())
    ratios = stopped["error"] / stopped["limit"]
    print(f"{len(ratios)} stops, {(ratios > 1).sum()} above the limit; error over limit: ", end="")
    print(f"median {ratios.median():.2f}, largest {ratios.max():.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--group", choices=("tuned", "untuned"), default="tuned")
    parser.add_argument("--seeds", type=int, default=2)
    arguments, errors, stopped = parser.parse_args(), [], []
    for name in (name for name, simulation in SIMULATIONS.items() if simulation.group == arguments.group):
        bed = Bed(printed(name))
        for seed in range(arguments.seeds):
            measured = measure(name, bed, seed)
            errors, stopped = errors + measured[0], stopped + measured[1]
    report(pd.DataFrame(errors), pd.DataFrame(stopped))


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
