"""The account of a model that `sbo fit` prints: as plain data for --json, and as lines for people."""

from pathlib import Path
from typing import Any

import pandas as pd

from sbo.core.runs import Runs

# The cross-validated error, over the output's standard deviation, up to which each verdict holds.
VERDICTS = {0.1: "good", 0.3: "fair", 0.8: "rough: trends only", 1: "little better than the mean", float("inf"): "poor"}
LEAST_JUDGED = 5


def summarize_fit(model: Any, runs: Runs, left_out: int, path: Path) -> dict[str, Any]:
    from sbo.surrogate.outline import errors_by_response, slope_sentences, suspect_sentences

    outputs: dict[str, dict[str, Any]] = {}
    for name, columns, rmse, error, *interval in errors_by_response(model):
        outputs[name] = {
            "cv_rmse": rmse,
            "cv_error": error,
            "cv_interval": interval,
            "unit": runs.description.outputs[columns[0]].unit,
        }
        if len(columns) > 1:
            worst = columns[model.cv_rmse_[columns].argmax()]
            largest = {"name": model.output_names_[worst], "cv_rmse": float(model.cv_rmse_[worst])}
            outputs[name] |= {"values": len(columns), "worst": largest}
    inputs = dict(zip(model.encoding_.names, model.encoding_.categories, strict=True))
    return {
        "rows": int(runs.succeeded.sum()),
        "left_out": left_out,
        "inputs": list(inputs),
        "categories": {name: list(categories) for name, categories in inputs.items() if categories},
        "outputs": outputs,
        "suspects": suspect_sentences(model),
        "slopes": model.n_slopes_,
        "slope_faults": slope_sentences(model),
        "coarse_rows": dict(model.fidelities_[:-1]),
        "model": str(path),
    }


def fit_lines(facts: dict[str, Any]) -> str:
    categories = facts["categories"]
    inputs = [f"{name} ({len(categories[name])} options)" if name in categories else name for name in facts["inputs"]]
    errors = {
        name: {
            "cross-validated RMSE": f"{output['cv_rmse']:.3g} {output['unit']}".strip(),
            "of the spread": _percent(output["cv_error"]),
            "likely range": " to ".join(dict.fromkeys(map(_percent, output["cv_interval"]))),
            "fit": _verdict(output) if facts["rows"] >= LEAST_JUDGED else "too few rows to tell",
        }
        for name, output in facts["outputs"].items()
    }
    curves = "".join(
        f"{name} is a curve of {output['values']:,} values; its largest RMSE is {output['worst']['cv_rmse']:.3g}, "
        f"at {output['worst']['name']}\n"
        for name, output in facts["outputs"].items()
        if "values" in output
    )
    suspects = "".join(f"  {sentence}\n" for sentence in facts["suspects"])
    suspects = (
        suspects and f"These values look wrong, and were left out. If they are right, use --keep-all.\n{suspects}\n"
    )
    faults = "".join(f"  {sentence}\n" for sentence in facts["slope_faults"])
    suspects += faults and f"Some gradients look wrong. Check the solver that made them.\n{faults}\n"
    further = [f"{count:,} of fidelity {name}" for name, count in facts["coarse_rows"].items()]
    further += [f"{facts['slopes']:,} slopes"] * bool(facts["slopes"])
    rows = f"{facts['rows']:,} {'true ' * bool(facts['coarse_rows'])}rows"
    rows += f", with {' and '.join(further)}" * bool(further)
    head = f"fitted {rows}; {facts['left_out']:,} left out\ninputs: {', '.join(inputs)}"
    return f"{head}\n\n{pd.DataFrame(errors).T.to_string()}\n\n{curves}{suspects}saved {facts['model']}"


def _percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%" if share >= 1e-4 else "<0.01%"


def _verdict(output: dict[str, Any]) -> str:
    """It leans towards the top of the range, so that it seldom flatters."""
    error = (output["cv_error"] * output["cv_interval"][1]) ** 0.5
    return next((word for limit, word in VERDICTS.items() if error <= limit), "unknown")
