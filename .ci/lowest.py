"""Print pip constraints that hold each dependency at the oldest version that pyproject.toml admits."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
for group in [project["dependencies"], *project["optional-dependencies"].values()]:
    for requirement in group:
        name, _, oldest = requirement.partition(">=")
        if oldest:
            print(f"{name}=={oldest}")
