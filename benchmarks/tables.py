"""Time the table commands as users run them, with peak memory, beside pandas' own CSV reader.

python -m benchmarks.tables [--rows 100 100000] [--only read fit ...]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

VARIABLES = [f"x{index}" for index in range(1, 9)]
STUDY = "[variables]\n" + "".join(f"{name} = {{ min = 1, max = 2 }}\n" for name in VARIABLES)
GOALS = '[objectives]\nmass = "minimize"\n[constraints]\nstress = "<= 1.5"\n'
SBO = "from sbo.cli.main import app; app()"


def write_inputs(folder: Path, rows: int) -> None:
    X = np.random.default_rng(0).uniform(1, 2, (rows, len(VARIABLES)))
    runs = pd.DataFrame(X, columns=VARIABLES)
    runs["mass"] = (X[:, :4] * X[:, 4:]).sum(axis=1)
    runs["stress"] = X[:, 0] / X[:, 1] ** 2 + np.sin(X[:, 2:].sum(axis=1)) ** 2
    runs.to_csv(folder / "runs.csv", index=False)
    (folder / "study.toml").write_text(STUDY + GOALS)


def commands(rows: int) -> dict[str, list[str]]:
    return {
        "pandas": ["import pandas; pandas.read_csv('runs.csv')"],
        "read": ["import sbo; sbo.read_table('runs.csv')"],
        "design": [SBO, "design", "study.toml", "-n", str(rows), "-o", "design.csv"],
        "gaps": [SBO, "design", "study.toml", "-n", "20", "--existing", "runs.csv", "-o", "gaps.csv"],
        "suggest": [SBO, "suggest", "study.toml", "runs.csv", "-n", "4", "-o", "next.csv"],
        "fit": [SBO, "fit", "runs.csv", "-y", "mass,stress"],
        "predict": [SBO, "predict", "runs.sbo", "runs.csv", "-o", "predicted.csv"],
    }


def measure(arguments: list[str], folder: Path) -> tuple[float, float]:
    """CPU seconds and peak megabytes of one process, start-up included (Linux)."""
    with (folder / "log.txt").open("w") as log:
        process = subprocess.Popen([sys.executable, "-c", *arguments], cwd=folder, stdout=log, stderr=log)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        raise RuntimeError((folder / "log.txt").read_text())
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 100_000])
    parser.add_argument("--only", nargs="+", choices=list(commands(0)), help="predict needs fit")
    options = parser.parse_args()
    print(f"{'command':10}{'rows':>10}{'CPU s':>9}{'peak MB':>9}")
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as name:
            write_inputs(Path(name), rows)
            for command, arguments in commands(rows).items():
                if not options.only or command in options.only:
                    seconds, megabytes = measure(arguments, Path(name))
                    print(f"{command:10}{rows:10,}{seconds:9.1f}{megabytes:9.0f}", flush=True)


if __name__ == "__main__":
    main()
