"""What `sbo report` reports on."""

import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from sbo.core.description import Output
from sbo.core.study import Study
from sbo.core.wording import blame
from sbo.evaluation.store.file import read_store
from sbo.exchange.model_file import load
from sbo.report.document import Report
from sbo.study.places import store_of
from sbo.study.setup import cheap_comparisons
from sbo.study.toml_file import read_study_file


def report_on(source: Path, outputs: list[str] | None, title: str) -> Report:
    """`source` is a study file, a store or a model file."""
    store = store_of(source)
    if store.suffix.lower() == ".sbo" or zipfile.is_zipfile(store):
        return Report(load(store), outputs, title or source.stem)
    study = read_store(store)
    return Report(_with_cheap_outputs(study, source) if source != store and source.exists() else study, outputs, title)


def _with_cheap_outputs(study: Study, path: Path) -> Study:
    """Add the file's cheap constraints as outputs, so that the report can show which are active.

    One that the result violates was added after the run, and is left out.
    """
    description, best = study.description, study.runs.X[study.is_best]
    with blame(path):
        parsed = cheap_comparisons(read_study_file(path), description.space)
    added = {}
    for key, comparisons in parsed.items():
        for number, comparison in enumerate(comparisons, start=1):
            name = f"{key} (cheap)" if len(comparisons) == 1 else f"{key} (cheap, part {number})"
            # The limit of a strict `< 0` is the number next to 0.
            limits = (0 if abs(limit) < 1e-300 else limit for limit in (comparison.lower, comparison.upper))
            lower, upper = (float(limit) if np.isfinite(limit) else None for limit in limits)
            output = Output(name, lower=lower, upper=upper)
            if all(map(output.holds, comparison(best))):
                added[output] = comparison
    values = {output.name: comparison(study.runs.X) for output, comparison in added.items()}
    runs = replace(study.runs, numbers=study.runs.numbers | values)
    return replace(study, runs=runs.under(replace(description, outputs=(*description.outputs, *added))))
