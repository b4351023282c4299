"""Corners and operating points: which case decides a goal."""

import numpy as np

from sbo.core.description import Description, Output, in_case
from sbo.core.runs import Runs


def severity(output: Output, values: np.ndarray) -> np.ndarray:
    """Larger for a worse value: by the output's sense or, without one, by its limits."""
    if output.sense:
        return -values if output.sense == "maximize" else values
    lower, upper = -np.inf if output.lower is None else output.lower, np.inf if output.upper is None else output.upper
    return np.maximum(lower - values, values - upper)


def columns_by_case(description: Description) -> dict[str, list[int]]:
    """The outputs that are there once for each case, under their common name."""
    columns, cases = {name: k for k, name in enumerate(description.output_names)}, list(description.cases)
    names = [name.removesuffix(f".{cases[0]}") for name in columns if cases]
    each = {name: [columns.get(in_case(name, case), -1) for case in cases] for name in names}
    return {name: own for name, own in each.items() if min(own) >= 0}


def limiting_cases(runs: Runs) -> dict[str, np.ndarray]:
    """For each goal that is there once for each case, the worst case of each run; empty where there is none."""
    description, by_case, found = runs.description, columns_by_case(runs.description), {}
    for output in (output for output in description.outputs if output.name in by_case):
        each = by_case[output.name]
        judge = output if output.sense else description.outputs[each[0]]
        if judge.sense or judge.is_constraint:
            worst, differ = (
                severity(judge, runs.outputs[:, each]).argmax(axis=1),
                np.ptp(runs.outputs[:, each], axis=1) > 0,
            )
            found[output.name] = np.where(runs.succeeded & differ, np.array(list(description.cases), object)[worst], "")
    return found
