"""Where a study keeps its files: all beside the study file, and named after it."""

from pathlib import Path

from sbo.core.files import PathLike


def study_file(path: PathLike) -> Path:
    """The study file itself, or the study.toml in a folder."""
    return Path(path) / "study.toml" if Path(path).is_dir() else Path(path)


def store_of(path: PathLike) -> Path:
    """The store of a study file or a study's folder. Any other path is taken to be a store."""
    path = study_file(path)
    return path.with_suffix(".db") if path.suffix.lower() == ".toml" else path


def runs_of(path: PathLike) -> Path:
    return store_of(path).with_name(f"{store_of(path).stem}-runs")


def results_of(path: PathLike) -> Path:
    return store_of(path).with_name(f"{store_of(path).stem}-results.csv")
