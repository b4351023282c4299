"""What `sbo report` reports on."""

import os
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sbo.core.description import Output
from sbo.core.study import Study
from sbo.exchange.model_file import load
from sbo.report import document
from sbo.study.places import store_of
from sbo.study.present import read_study
from sbo.study.setup import cheap_comparisons


class Report(document.Report):
    """The report on a study or a fitted model.

    Each plot is a Plotly figure, which a notebook displays. A plot that cannot be drawn raises a ValueError with the
    reason; `write` just leaves it out.

    Parameters
    ----------
    source : the result of `minimize`; a study file, its folder or its store; a fitted regressor or its file
    outputs : the names of the outputs to plot; by default up to six, objectives and the tightest constraints first
    title : the heading of the page
    """

    def __init__(self, source: Any, outputs: Sequence[str] | None = None, title: str = "") -> None:
        if isinstance(source, str | os.PathLike):
            if store_of(source).suffix.lower() == ".sbo" or zipfile.is_zipfile(store_of(source)):
                source, title = load(source), title or Path(source).stem
            else:
                source = read_study(source, arrays=True)
        super().__init__(_with_cheap_outputs(source) if isinstance(source, Study) else source, outputs, title)


def _with_cheap_outputs(study: Study) -> Study:
    """Add the file's cheap constraints as outputs, so that the report can show which are active.

    One that the result misses, as an earlier row with few digits may, is left out.
    """
    added, best = {}, study.runs.X[study.is_best]
    for key, comparisons in cheap_comparisons(study.description).items() if len(best) else ():
        for number, comparison in enumerate(comparisons, start=1):
            name = f"{key} (cheap)" if len(comparisons) == 1 else f"{key} (cheap, part {number})"
            # The limit of a strict `< 0` is the number next to 0.
            limits = (0 if abs(limit) < 1e-300 else limit for limit in (comparison.lower, comparison.upper))
            lower, upper = (float(limit) if np.isfinite(limit) else None for limit in limits)
            output = Output(name, lower=lower, upper=upper)
            if all(map(output.holds, comparison(best))):
                added[output] = comparison(study.runs.X)
    return study.with_outputs(added) if added else study
