"""The one way to fit a model to runs: for a result, a report, suggestions and a table alike."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from sbo.core.description import VALUES
from sbo.core.failures import MOST_SEPARATE, remote
from sbo.core.runs import Runs
from sbo.core.variable import Variable
from sbo.surrogate.encoding import labels_of
from sbo.surrogate.regressor import DictionaryRegressor


def fit_runs(runs: Runs, names: str | list[str], inputs: Any = None, template: Any = None) -> Any:
    """Fit these outputs, on the successful runs that have all of them.

    names     a list, for predictions of shape (n, outputs); or one name, for shape (n,)
    inputs    a row for each run, by default `model_inputs` of every variable
    template  a regressor to clone, by default a `DictionaryRegressor`
    """
    description = runs.description
    inputs = model_inputs(description.space.variables, runs.X) if inputs is None else inputs
    Y = pd.DataFrame(runs.outputs, columns=description.output_names)[names]
    rows = runs.succeeded & np.isfinite(Y.to_numpy().reshape(len(runs), -1)).all(axis=1)
    if not rows.any():
        raise ValueError(f"no run has a result for {names!r}")
    if description.failed_values is None and len(description.outputs) <= MOST_SEPARATE:
        rows[rows] = ~np.any([remote(y) for y in runs.outputs[rows][:, description.required].T], axis=0)
    model = clone(DictionaryRegressor() if template is None else template)
    model.fit(inputs[rows], Y[rows].to_numpy() if isinstance(names, str) else Y[rows])
    if suspects := getattr(model, "suspects_", ()):
        # A row of a table has a place in its file, and no time.
        log = runs.log[rows]
        places = np.where(
            np.isnan(log["started"]) & (log["name"] != ""), log["name"], [f"run {k}" for k in runs.ids[rows]]
        )
        model.suspects_ = tuple(replace(one, place=str(places[one.row])) for one in suspects)
    return model


def fit_responses(runs: Runs, inputs: Any, template: Any = None) -> dict[str, Any]:
    """A model of each response that is no output. An array is flattened, and a curve's model has its `axis_`."""
    rows, models = np.flatnonzero(runs.succeeded & runs.has_responses), {}
    values, axes = runs.aligned(rows) if len(rows) else ({}, {})
    for name, Y in values.items():
        if name not in runs.description.output_names and not name.endswith(VALUES) and np.isfinite(Y).all():
            model = clone(DictionaryRegressor() if template is None else template)
            models[name] = model.fit(getattr(inputs, "iloc", inputs)[rows], Y.reshape(len(Y), -1) if Y.ndim > 1 else Y)
            if name in axes:
                models[name].axis_ = axes[name]
    return models


def model_inputs(variables: Sequence[Variable], X: np.ndarray, choices_as_text: bool = True) -> pd.DataFrame:
    """Rows of X under the variables' names. A choice among numbers is a number, and any other is a category.

    Without `choices_as_text`, such a choice is a 0/1 column for each option, as any regressor takes.
    """
    columns: dict[str, Any] = {}
    for variable, codes in zip(variables, X.T, strict=True):
        if variable.is_numeric:
            columns[variable.name] = variable.numbers(codes)
        elif choices_as_text:
            columns[variable.name] = pd.Categorical(labels_of(variable.options)[codes.astype(int)])
        else:
            columns |= {f"{variable.name}={option}": 1.0 * (codes == k) for k, option in enumerate(variable.options)}
    return pd.DataFrame(columns)


def known_variables(variables: Sequence[Variable], model: DictionaryRegressor) -> list[Variable]:
    """The variables with only the options that the model has seen, since it refuses the others."""
    return [
        replace(variable, options=tuple(compress(variable.options, np.isin(labels_of(variable.options), known))))
        if known
        else variable
        for variable, known in zip(variables, model.encoding_.categories, strict=True)
    ]
