"""Run optimizers on cases, store each run, and print a table of everything stored."""

import argparse
import sys
from itertools import product
from pathlib import Path

from benchmarks.compare import runs
from benchmarks.compare.roster import OPTIMIZERS
from benchmarks.compare.table import markdown
from problems.catalog import CASES
from problems.trial import Trial

# A few cases of each group, small enough for the Gaussian-process peers.
STANDARD = [
    *("rosenbrock4", "powers6", "hartmann3", "ackley6", "levy8", "g24", "g15"),
    *("spring", "welded_beam", "ten_bar_truss", "zdt2_6", "osy"),
    *("plate_vessel", "switched_landscapes", "noisy_branin", "noisy_hartmann3", "failing_hartmann3", "flaky_powers6"),
]


def parse() -> argparse.Namespace:
    named = {"standard": STANDARD, "all": list(CASES)} | {name: [name] for name in CASES}
    for name, case in CASES.items():
        named.setdefault(case.group, []).append(name)
    installed = [name for name, optimizer in OPTIMIZERS.items() if optimizer.installed]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
    parser.add_argument(
        "--cases", nargs="+", choices=named, default=["standard"], metavar="NAME", help=f"from {', '.join(named)}"
    )
    parser.add_argument(
        "--optimizers", nargs="*", choices=installed, default=installed, help="give no name to only read the results"
    )
    parser.add_argument("--seeds", type=int, default=3, help="run seeds 1 to this (default: 3)")
    parser.add_argument("--results", type=Path, default=Path("benchmarks/results"), help="the folder of stored runs")
    parser.add_argument("--again", action="store_true", help="repeat the runs that are already stored")
    parser.add_argument("--plots", type=Path, metavar="FOLDER", help="draw headline.svg and convergence.svg there")
    arguments = parser.parse_args()
    arguments.cases = list(dict.fromkeys(case for name in arguments.cases for case in named[name]))
    return arguments


def main() -> None:
    arguments = parse()
    for seed, case, name in product(range(1, arguments.seeds + 1), arguments.cases, arguments.optimizers):
        path, trial = runs.path_of(arguments.results, case, name, seed), Trial(CASES[case], seed)
        if OPTIMIZERS[name].suits(trial) and (arguments.again or not path.exists()):
            run = runs.make_run(OPTIMIZERS[name], trial, seed)
            runs.save(run, path)
            outcome = f"gap {run.gap:.1e} after {run.spent} evaluations, {run.cpu:.1f} s {run.error or ''}"
            print(f"{case}, {name}, seed {seed}: {outcome}", file=sys.stderr, flush=True)
    stored = runs.load(arguments.results, arguments.cases)
    print(markdown(stored))
    if arguments.plots:
        from benchmarks.compare.plots import draw

        draw(stored, arguments.plots)


if __name__ == "__main__":
    main()
