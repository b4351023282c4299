"""The account of a model that `sbo fit` prints: as plain data for --json, and as lines for people."""

from pathlib import Path
from typing import Any

import pandas as pd

from sbo.core.runs import Runs

# The cross-validated error, over the output's standard deviation, up to which each verdict holds.
VERDICTS = {0.1: "good", 0.3: "fair", 0.8: "rough: trends only", float("inf"): "little better than the mean"}


def summarize_fit(model: Any, runs: Runs, left_out: int, path: Path) -> dict[str, Any]:
    from sbo.surrogate.outline import errors_by_response

    outputs: dict[str, dict[str, Any]] = {}
    for name, columns, rmse, error in errors_by_response(model):
        outputs[name] = {"cv_rmse": rmse, "cv_error": error, "unit": runs.description.outputs[columns[0]].unit}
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
        "model": str(path),
    }


def fit_lines(facts: dict[str, Any]) -> str:
    categories = facts["categories"]
    inputs = [f"{name} ({len(categories[name])} options)" if name in categories else name for name in facts["inputs"]]
    errors = {
        name: {
            "cross-validated RMSE": f"{output['cv_rmse']:.3g} {output['unit']}".strip(),
            "of the spread": f"{100 * output['cv_error']:.3g}%" if output["cv_error"] >= 1e-4 else "<0.01%",
            "fit": next((word for limit, word in VERDICTS.items() if output["cv_error"] <= limit), "unknown"),
        }
        for name, output in facts["outputs"].items()
    }
    curves = "".join(
        f"{name} is a curve of {output['values']:,} values; its largest RMSE is {output['worst']['cv_rmse']:.3g}, "
        f"at {output['worst']['name']}\n"
        for name, output in facts["outputs"].items()
        if "values" in output
    )
    head = f"fitted {facts['rows']:,} rows; {facts['left_out']:,} left out\ninputs: {', '.join(inputs)}"
    return f"{head}\n\n{pd.DataFrame(errors).T.to_string()}\n\n{curves}saved {facts['model']}"
