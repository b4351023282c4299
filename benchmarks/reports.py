"""Time `sbo report` and `sbo export` as users run them, with peak memory and the size of what they write.

python -m benchmarks.reports [--rows 100 100000] [--effort 1]
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd

import sbo
from benchmarks.tables import SBO, VARIABLES, measure, write_inputs
from sbo.core.runs import Runs
from sbo.evaluation.ledger import Ledger
from sbo.evaluation.simulators import SimulatorProblem
from sbo.search.best import best_rows
from sbo.study.setup import load_setup

COMMANDS = {
    "report, study": ["report", "study.toml", "-o", "study.html"],
    "report, model": ["report", "runs.sbo", "-o", "model.html"],
    "export, C": ["export", "runs.sbo", "model.c"],
    "export, ONNX": ["export", "runs.sbo", "model.onnx"],
}


def write_store(folder: Path, runs: pd.DataFrame) -> None:
    setup = load_setup(folder)
    X, values = runs[VARIABLES].to_numpy(), runs[setup.description.output_names].to_numpy()
    ledger = Ledger(setup.description, setup.store, SimulatorProblem(setup.description))
    ledger.open()
    ledger.follow(Runs.from_outputs(setup.description, X, values), exclusive=False)
    ledger.note(best_ids=ledger.runs.ids[best_rows(setup.task, ledger.runs)].tolist())
    ledger.close()


def prepare(folder: Path, rows: int, effort: float) -> None:
    write_inputs(folder, rows)
    runs = pd.read_csv(folder / "runs.csv")
    write_store(folder, runs)
    model = sbo.DictionaryRegressor(effort, n_jobs=1).fit(runs[VARIABLES], runs.drop(columns=VARIABLES))
    sbo.save(model, folder / "runs.sbo")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 100_000])
    parser.add_argument("--effort", type=float, default=1.0, help="of the model that is reported and exported")
    options = parser.parse_args()
    print(f"{'command':15}{'rows':>10}{'CPU s':>9}{'peak MB':>9}{'file MB':>9}")
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            # In a process of its own, since a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(prepare, folder, rows, options.effort).result()
            for command, arguments in COMMANDS.items():
                seconds, megabytes = measure([SBO, *arguments], folder)
                size = (folder / arguments[-1]).stat().st_size / 1e6
                print(f"{command:15}{rows:10,}{seconds:9.1f}{megabytes:9.0f}{size:9.2f}", flush=True)


if __name__ == "__main__":
    main()
