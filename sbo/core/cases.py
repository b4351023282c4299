"""Corners and operating points: which case decides a goal."""

import numpy as np

from sbo.core.description import Output, in_case
from sbo.core.runs import Runs


def severity(output: Output, values: np.ndarray) -> np.ndarray:
    """Larger for a worse value: by the output's sense or, without one, by its limits."""
    if output.sense:
        return -values if output.sense == "maximize" else values
    lower, upper = -np.inf if output.lower is None else output.lower, np.inf if output.upper is None else output.upper
    return np.maximum(lower - values, values - upper)


def limiting_cases(runs: Runs) -> dict[str, np.ndarray]:
    """For each goal that is there once for each case, the worst case of each run; empty where there is none."""
    description, found = runs.description, {}
    columns = {name: column for column, name in enumerate(description.output_names)}
    for output in description.outputs if description.cases else ():
        each = [columns.get(in_case(output.name, case), -1) for case in description.cases]
        if min(each) < 0:
            continue
        judge = output if output.sense else description.outputs[each[0]]
        if judge.sense or judge.is_constraint:
            worst, differ = (
                severity(judge, runs.outputs[:, each]).argmax(axis=1),
                np.ptp(runs.outputs[:, each], axis=1) > 0,
            )
            found[output.name] = np.where(runs.succeeded & differ, np.array(list(description.cases), object)[worst], "")
    return found
