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


def existing_store(path: PathLike) -> Path:
    file, store = study_file(path), store_of(path)
    if not (store.exists() or file.exists()):
        raise ValueError(f"{file}: no such study file or store; `sbo init NAME` starts a study")
    if not store.exists():
        raise ValueError(f"{file} has not been run yet: there is no {store}")
    return store


def is_study(path: PathLike) -> bool:
    """Whether it names a study file, a study's folder or a store, as opposed to a table or a model file."""
    return study_file(path).suffix.lower() in (".toml", ".db")


def runs_of(path: PathLike) -> Path:
    return store_of(path).with_name(f"{store_of(path).stem}-runs")


def jobs_of(path: PathLike) -> Path:
    return store_of(path).with_name(f"{store_of(path).stem}-jobs")


def results_of(path: PathLike) -> Path:
    return store_of(path).with_name(f"{store_of(path).stem}-results.csv")
