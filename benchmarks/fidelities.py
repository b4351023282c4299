"""What a coarse model is worth to the search, and what a useless or misleading one costs.

The targets are the median gaps of the search without a coarse model after 15, 30 and 50 runs. Each figure is the cost
that this search needs for them, over the cost with a coarse model: by the median curve of the seeds, and as the
geometric mean of the three. A target that is missed within 60 runs' worth counts as needing 100.

python -m benchmarks.fidelities line_match drug_fit --models twin noise shifted
"""

import argparse
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from pymoo.optimize import minimize
from scipy.stats import gmean

from problems.simulators.cases import SIMULATED
from problems.simulators.coarse import COARSE, coarse
from problems.trial import gap_curve
from sbo import SBO

TARGETS, BUDGET, MISSED, FLOOR = np.array([15, 30, 50]), 60, 100, 1e-3
# Where in the unit cube each model runs the coarse twin, when it is asked for u.
MODELS: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray]] = {
    "twin": lambda u, _: u,
    "noise": lambda u, random: random.random(len(u)),
    "mirrored": lambda u, _: 1 - u,
    "shifted": lambda u, _: (u + 0.15 * (-1) ** np.arange(len(u))).clip(0, 1),
}


class Reached(BaseException):
    """Ends a search. An ordinary exception would count as a failed run."""


def moved(problem: Any, move: Callable[[np.ndarray], np.ndarray]) -> Callable[..., Any]:
    """The problem's function at other designs. Named variables are integers here."""
    function, named = problem.function, getattr(problem, "vars", None)
    lower, upper = np.array([one.bounds for one in named.values()]).T if named else (problem.xl, problem.xu)

    def respond(x: Any = None, **values: Any) -> Any:
        x = np.array([values[name] for name in named]) if named else x
        x = lower + (upper - lower) * move((x - lower) / (upper - lower))
        return function(**dict(zip(named, x.round(), strict=True))) if named else function(x)

    return respond


def gaps(name: str, seed: int, model: str | None, cost: float, goal: float = 0.0) -> np.ndarray:
    """The gap after each run's worth of cost, from a search that ends at the gap `goal`."""
    case, random, rough = SIMULATED[name], np.random.default_rng(seed), coarse(name)
    problem, rows, costs, spent = case.make(), [], [], [0.0]
    true, spoilt = problem.function, moved(rough, lambda u: MODELS[model or "twin"](u, random))

    def cheap(*args: Any, **kwargs: Any) -> Any:
        spent[0] += cost
        return spoilt(*args, **kwargs)

    def dear(*args: Any, **kwargs: Any) -> Any:
        spent[0] += 1
        costs.append(round(spent[0]))
        rows.append(true(*args, **kwargs))
        if goal and gap_curve(problem, case.optimum, np.array(rows))[-1] <= goal:
            raise Reached
        return rows[-1]

    problem.function, rough.function = dear, cheap
    with suppress(Reached):
        algorithm = SBO(fidelities=[(rough, cost)] if model else [])
        minimize(problem, algorithm, ("n_evals", BUDGET if model else int(TARGETS[-1])), seed=seed)
    curve = np.append(np.inf, gap_curve(problem, case.optimum, np.array(rows)))
    return curve[np.searchsorted(costs, np.arange(1, BUDGET + 1), "right")].clip(FLOOR)


def needs(curve: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return np.array([np.argmax(curve <= target) + 1 if curve[-1] <= target else MISSED for target in targets])


def row(name: str, seeds: range, models: list[str], cost: float) -> str:
    alone = np.median([gaps(name, seed, None, cost) for seed in seeds], axis=0)
    targets = alone[TARGETS - 1][np.isfinite(alone[TARGETS - 1])]
    cells = [f"`{name}`", ", ".join(map(str, needs(alone, targets)))]
    for model in models:
        began = time.process_time()
        curve = np.median([gaps(name, seed, model, cost, targets[-1]) for seed in seeds], axis=0)
        sooner, seconds = gmean(needs(alone, targets) / needs(curve, targets)), time.process_time() - began
        cells.append(f"{sooner:.2f} ({', '.join(map(str, needs(curve, targets)))}; {seconds / len(seeds):.0f} s)")
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("problems", nargs="+", choices=list(COARSE))
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=["twin", "noise", "shifted"])
    parser.add_argument("--cost", type=float, default=0.1)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=1)
    arguments = parser.parse_args()
    logging.getLogger("sbo").setLevel(logging.ERROR)
    print(f"| Problem | Runs without | {' | '.join(arguments.models)} |\n|---|---|{'---|' * len(arguments.models)}")
    for problem in arguments.problems:
        chosen = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
        print(row(problem, chosen, arguments.models, arguments.cost), flush=True)
