"""The starter study that `sbo init` writes."""

import shutil
from pathlib import Path

STARTER = Path(__file__).with_name("starter")
STARTER_FILES = ("study.toml", "input.template", "solver.py")


def write_starter(folder: Path) -> None:
    for name in STARTER_FILES:
        if (folder / name).exists():
            raise ValueError(f"{folder / name} exists already; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for name in STARTER_FILES:
        shutil.copyfile(STARTER / name, folder / name)
