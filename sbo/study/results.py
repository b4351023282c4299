"""A study's evaluations as a table, under the user's names, signs and units."""

from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from sbo.core.files import PathLike, check_output
from sbo.core.study import Study
from sbo.evaluation.store import StoreError, read_store
from sbo.study.places import results_of, store_of
from sbo.study.present import noted, read_study
from sbo.study.replacing import can_go, check_nothing_lost, is_within

if TYPE_CHECKING:
    import pandas as pd


def read_results(path: str | Path) -> "pd.DataFrame":
    """Return a row for each evaluation of a study, which may be running. `attrs["units"]` holds the units.

    `path` is a study file, its folder or its store.
    """
    return _frame(noted(read_study(path)))


def write_results(study: Study, path: Path, inputs: list[Path], force: bool = False) -> None:
    """Unless forced, replace only an earlier table of this study."""
    from sbo.tables.writer import check_table_output, write_table

    frame = _labelled(study)
    check_table_output(path, inputs)
    if not force:
        check_nothing_lost(path, list(frame.columns), lambda old: is_within(old, frame))
    write_table(frame, path)


def keep_results(study_path: PathLike, stored: Study | None = None) -> Path | None:
    """Move the results file to a free name if it holds anything that the store lacks. Return that name."""
    path = results_of(study_path)
    if not path.is_file():
        return None
    try:
        frame = _labelled((stored or read_store(store_of(study_path), arrays=False)).as_shown())
        if can_go(path, list(frame.columns), lambda old: is_within(old, frame)):
            return None
    except StoreError:
        if can_go(path, [], lambda old: old.frame.empty):
            return None
    return path.rename(_free_name(path))


class ResultsFile:
    """A study's results file through a run, during which its user may have it open in a spreadsheet, and save it."""

    def __init__(self, study_path: PathLike) -> None:
        self._study_path, self.path = study_path, results_of(study_path)
        self._checked: tuple[int, int] | None = None

    def keep(self) -> list[str]:
        """Before the run, set aside what the store lacks. Return remarks for the user."""
        check_output(self.path)
        with suppress(PermissionError):
            return self._keep()
        return []

    def write(self, study: Study, inputs: list[Path]) -> tuple[Path, list[str]]:
        """After the run. Return where the results went, and remarks."""
        try:
            notes = self._keep()
            write_results(study, self.path, inputs, force=True)
            return self.path, notes
        except PermissionError:
            write_results(study, other := _free_name(self.path), inputs, force=True)
            held = f"{self.path.name} is open in another program or read-only, so it is out of date"
            return other, [f"{held}; the results are in {other}"]

    def _keep(self) -> list[str]:
        state = self.path.stat() if self.path.exists() else None
        if not state or (stamp := (state.st_mtime_ns, state.st_size)) == self._checked:
            return []
        kept, self._checked = keep_results(self._study_path), stamp
        return [f"the store lacks runs that {self.path.name} holds, so that is now {kept}"] * bool(kept)


def _free_name(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}-{number}") for number in count(1))
    return next(name for name in names if not name.exists())


def _labelled(study: Study) -> "pd.DataFrame":
    frame = _frame(study)
    labels = {name: f"{name} [{unit}]" for name, unit in frame.attrs["units"].items()}
    return frame.rename(columns=labels).reset_index()


def _frame(study: Study) -> "pd.DataFrame":
    frame = study.to_frame()
    frame.attrs["units"] = dict(study.description.all_units)
    return frame
