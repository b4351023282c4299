"""Kill a parallel study at random moments, and check that nothing complete is lost or run again.

Half of the kills take the driver alone, so that its workers go on; the others take every process. POSIX only.
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from sbo.core.description import Description, Output
from sbo.core.space import Space, Variable
from sbo.evaluation.attempt import marked_outcome
from sbo.evaluation.simulators import SimulatorProblem
from sbo.evaluation.store import StoreError, read_store

WORKERS, BUDGET = 4, 60


class Logged(SimulatorProblem):
    """Its output `nonce` differs in every call, so a result that was computed twice cannot pass for the first."""

    def simulate(self, design, folder):
        with Path("starts").open("a") as log:
            print(folder.name, file=log)
        time.sleep(random.uniform(0.05, 0.6))
        return {"f": sum((value - 0.3) ** 2 for value in design.values()), "nonce": random.random()}


def drive():
    from pymoo.optimize import minimize

    from sbo import SBO

    problem = Logged(Description(Space(tuple(map(Variable, "abc"))), (Output("f", "minimize"), Output("nonce"))))
    print("ready", flush=True)
    minimize(problem, SBO(store="study.db", workers=WORKERS), ("n_evals", BUDGET), seed=1)


def starts(folder):
    return Counter((folder / "starts").read_text().split())


def complete(folder):
    """The outputs of the attempts that are marked complete, and of those that are stored."""
    marked = {path.name: mark.values for path in folder.glob("study.db.attempts/*") if (mark := marked_outcome(path))}
    try:
        stored = {e.name: e.values for e in read_store(folder / "study.db").evaluations if e.state != "pending"}
    except StoreError as error:
        if "no store" not in str(error) and "no study yet" not in str(error):
            raise
        stored = {}
    return marked, stored


def run_once(folder, chance, kill):
    """Start or resume the study. Return whether it was killed before it could end."""
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1]), "PYTHONWARNINGS": "ignore"}
    command, before = [sys.executable, "-m", "benchmarks.kills", "--drive"], starts(folder)
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, start_new_session=True
    ) as driver:
        driver.stdout.readline()
        if kill:
            # One kill in five falls while the store is opened and the workers start.
            starting = chance.random() < 0.2
            while not starting and driver.poll() is None and starts(folder) == before:
                time.sleep(0.02)
            with suppress(subprocess.TimeoutExpired):
                driver.wait(chance.uniform(0, 0.15 if starting else 1.5))
            if driver.returncode is None:
                chance.choice([os.kill, os.killpg])(driver.pid, signal.SIGKILL)
    if driver.returncode > 0:
        raise RuntimeError(f"the driver failed with exit code {driver.returncode}")
    return driver.returncode < 0


def run_study(folder, chance, kills, tally):
    (folder / "starts").touch()
    promised, adopted = {}, set()
    while run_once(folder, chance, tally["kills"] < kills):
        tally["kills"] += 1
        # The orphans of a killed driver get a moment, in which some finish and others do not.
        time.sleep(chance.uniform(0, 0.4))
        (marked, stored), count = complete(folder), starts(folder)
        adopted |= set(marked) - set(stored)
        promised = {name: (values, count[name]) for name, values in (marked | stored).items()} | promised
    final, count = complete(folder)[1], starts(folder)
    tally["studies"] += 1
    tally["complete at a kill"] += len(promised)
    tally["of those, marked but not yet stored"] += len(adopted)
    tally["cut short and run again"] += sum(times > 1 for times in count.values())
    tally["lost"] += sum(final.get(name) != values for name, (values, _) in promised.items())
    tally["run again though complete"] += sum(count[name] != times for name, (_, times) in promised.items())
    tally["studies off their budget"] += len(final) != BUDGET or set(count) != set(final)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--drive", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.drive:
        return drive()
    chance, tally = random.Random(arguments.seed), Counter()
    while tally["kills"] < arguments.kills:
        with tempfile.TemporaryDirectory() as folder:
            run_study(Path(folder), chance, arguments.kills, tally)
    for name, count in tally.items():
        print(f"{name:40}{count:6}")
    return bool(tally["lost"] or tally["run again though complete"] or tally["studies off their budget"])


if __name__ == "__main__":
    sys.exit(main())
