"""A study file's cheap constraints as outputs of its stored study, so that a report can show which are active."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sbo.cli import expressions
from sbo.cli.schema import read_study_file
from sbo.evaluation.description import Output
from sbo.evaluation.mistakes import blame
from sbo.evaluation.record import Study


def with_cheap_outputs(study: Study, path: Path) -> Study:
    """One that the result violates was added after the run, and is left out."""
    with blame(path):
        texts = read_study_file(path).cheap_constraints
        parsed = {key: expressions.parse(text, study.description.space) for key, text in texts.items()}
    if not parsed:
        return study
    X, best = study.X, np.isin([evaluation.id for evaluation in study.evaluations], study.best_ids)
    outputs, columns = [], {}
    for key, comparisons in parsed.items():
        for number, comparison in enumerate(comparisons, start=1):
            name = f"{key} (cheap)" if len(comparisons) == 1 else f"{key} (cheap, part {number})"
            # The limit of a strict `< 0` is the number next to 0.
            limits = (0 if abs(limit) < 1e-300 else limit for limit in (comparison.lower, comparison.upper))
            lower, upper = (float(limit) if np.isfinite(limit) else None for limit in limits)
            output, values = Output(name, lower=lower, upper=upper), comparison(X)
            if all(map(output.holds, values[best])):
                outputs.append(output)
                columns[name] = values
    evaluations = [
        replace(evaluation, values=evaluation.values | {name: float(values[row]) for name, values in columns.items()})
        for row, evaluation in enumerate(study.evaluations)
    ]
    description = replace(study.description, outputs=(*study.description.outputs, *outputs))
    return replace(study, description=description, evaluations=evaluations)
