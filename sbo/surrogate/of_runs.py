"""The one way to fit a model to runs: for a result, a report, suggestions and a table alike."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from sbo.core.description import AXIS, VALUES
from sbo.core.failures import MOST_SEPARATE, remote
from sbo.core.runs import Runs
from sbo.core.variable import Variable
from sbo.surrogate.encoding import labels_of
from sbo.surrogate.regressor import DictionaryRegressor


def fit_runs(runs: Runs, names: str | list[str], inputs: Any = None, template: Any = None) -> Any:
    """Fit these outputs, on the successful runs that have all of them, with their gradients and any coarse runs.

    names     a list, for predictions of shape (n, outputs); or one name, for shape (n,)
    inputs    a row for each run, by default `model_inputs` of every variable
    template  a regressor to clone, by default a `DictionaryRegressor`
    """
    description, listed = runs.description, [names] if isinstance(names, str) else names
    inputs = model_inputs(description.space.variables, runs.X) if inputs is None else inputs
    model = clone(DictionaryRegressor() if template is None else template)
    columns = pd.Index(description.output_names).get_indexer(listed)
    Y, gradients = np.full((len(runs), len(listed)), np.nan), None
    for fidelity in set(runs.log["fidelity"]) if has_fit_parameter(model, "fidelity") else [""]:
        own, rows = runs.at(fidelity), np.flatnonzero(runs.log["fidelity"] == fidelity)
        usable = _usable(own, columns)
        Y[rows[usable]] = own.outputs[usable][:, columns]
        if own.gradients is not None and has_fit_parameter(model, "gradients"):
            gradients = np.full((*Y.shape, runs.X.shape[1]), np.nan) if gradients is None else gradients
            gradients[rows] = own.gradients[:, columns]
    rows = np.isfinite(Y).all(axis=1)
    if not (rows & ~runs.coarse).any():
        raise ValueError(f"no run has a result for {names!r}")
    y = Y[rows, 0] if isinstance(names, str) else pd.DataFrame(Y[rows], columns=listed)
    model.fit(inputs[rows], y, **_extras(runs, rows, inputs, None if gradients is None else gradients[rows]))
    # A row of a table has a place in its file, and no time.
    log = runs.log[rows]
    places = np.where(np.isnan(log["started"]) & (log["name"] != ""), log["name"], [f"run {k}" for k in log["id"]])
    for name in ("suspects_", "slope_faults_"):
        if found := getattr(model, name, ()):
            setattr(
                model,
                name,
                tuple(one if one.row is None else replace(one, place=str(places[one.row])) for one in found),
            )
    return model


def _usable(runs: Runs, columns: np.ndarray) -> np.ndarray:
    description, rows = runs.description, runs.succeeded & np.isfinite(runs.outputs[:, columns]).all(axis=1)
    if rows.any() and description.failed_values is None and len(description.outputs) <= MOST_SEPARATE:
        rows[rows] = ~np.any([remote(y) for y in runs.outputs[rows][:, description.required].T], axis=0)
    return rows


def _extras(runs: Runs, rows: np.ndarray, inputs: Any, gradients: np.ndarray | None) -> dict[str, Any]:
    """The further arguments of `fit` for these rows. Their `gradients` are (rows, outputs, variables)."""
    space, extras = runs.description.space, dict[str, Any]()
    if gradients is not None:
        known = np.where(space.active(runs.X[rows])[:, None], gradients, np.nan)
        # The 0/1 column of an option is no variable, and gets the NaN at the end.
        columns = pd.Index(space.names).get_indexer(getattr(inputs, "columns", space.names))
        extras["gradients"] = np.pad(known, [(0, 0), (0, 0), (0, 1)], constant_values=np.nan)[:, :, columns]
    if runs.coarse[rows].any():
        true = runs.description.true_name
        extras |= {"fidelity": np.where(runs.coarse, runs.log["fidelity"], true)[rows], "true_fidelity": true}
    return extras


def fit_responses(runs: Runs, inputs: Any, template: Any = None) -> dict[str, Any]:
    """A model of each response that is no output. An array is flattened, and a curve's model has its `axis_`."""
    rows, models = np.flatnonzero(runs.succeeded & runs.has_responses), {}
    values, axes = runs.aligned(rows) if len(rows) else ({}, {})
    for name, Y in values.items():
        if name not in runs.description.output_names and not name.endswith(VALUES) and np.isfinite(Y).all():
            model = clone(DictionaryRegressor() if template is None else template)
            sloped = has_fit_parameter(model, "gradients") and _on_own_steps(runs, rows, name, axes.get(name))
            extras = _extras(runs, rows, inputs, _response_gradients(runs, rows, name, Y[0].size) if sloped else None)
            own = getattr(inputs, "iloc", inputs)[rows]
            models[name] = model.fit(own, Y.reshape(len(Y), -1) if Y.ndim > 1 else Y, **extras)
            if name in axes:
                models[name].axis_ = axes[name]
    return models


def _on_own_steps(runs: Runs, rows: np.ndarray, name: str, axis: np.ndarray | None) -> bool:
    """Whether a response is fitted as the solver gave it, so that its gradients apply."""
    return axis is None or all(np.array_equal(own[name + AXIS], axis) for own in runs.log["arrays"][rows])


def _response_gradients(runs: Runs, rows: np.ndarray, name: str, size: int) -> np.ndarray | None:
    space, given = runs.description.space, runs.log["gradients"][rows]
    if not any(name in own for own in given):
        return None
    gradients = np.full((len(rows), size, len(space.names)), np.nan)
    for row, own in enumerate(given):
        if name in own and (slopes := own[name].over(space.names)).size == gradients[row].size:
            gradients[row] = np.where(space.differentiable, slopes.reshape(size, -1), np.nan)
    return gradients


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
