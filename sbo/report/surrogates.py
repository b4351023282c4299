"""The model behind a report, with the variables and outputs that it is shown for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from sbo.evaluation.description import Output
from sbo.report.runs import Runs, thinned
from sbo.space import Variable
from sbo.surrogate.dictionary import DictionaryRegressor
from sbo.surrogate.outline import Input, Outline, as_rows
from sbo.surrogate.sobol import sensitivity

LEAST_ROWS, MOST_ROWS = 5, 400
_SOBOL_SAMPLES = 2048


@dataclass(frozen=True, eq=False)
class Surrogates:
    """A fitted regressor, as the plots need it.

    variables  the model's inputs, in whose numeric form (sbo.space) `anchor` is the point that slices pass through
    outputs    those to show, each under its column in the model's predictions
    simulated  the true outputs at the anchor, if it was run
    """

    model: Any
    variables: tuple[Variable, ...]
    outputs: dict[int, Output]
    units: dict[str, str]
    anchor: np.ndarray
    simulated: np.ndarray | None = None

    @classmethod
    def of_model(cls, model: Any, shown: Sequence[int]) -> "Surrogates":
        """Slices pass through the median of each number and the commonest of each category."""
        outline, units = Outline.of(model), getattr(model, "units_", {})
        variables = tuple(map(_variable, outline.inputs))
        anchor = np.array([(column.low + column.high) / 2 for column in outline.inputs])
        if hasattr(model, "validation_"):
            codes = model.validation_.codes
            anchor = np.quantile(codes, 0.5, axis=0, method="lower")
            for index in np.flatnonzero([variable.kind == "choice" for variable in variables]):
                anchor[index] = stats.mode(codes[:, index]).mode
        names = [output.name for output in outline.outputs]
        outputs = {index: Output(names[index], unit=units.get(names[index], "")) for index in shown}
        return cls(model, variables, outputs, units, anchor)

    @classmethod
    def of_runs(cls, runs: Runs, shown: Sequence[int]) -> "Surrogates":
        """Fit the default model to a study's results. A ValueError says why there can be none."""
        shown = [index for index in shown if np.isfinite(runs.raw[runs.usable, index]).all()]
        free = runs.description.space.free
        if runs.usable.sum() < LEAST_ROWS or not (len(runs.best) and len(free) and shown):
            raise ValueError(f"A model takes at least {LEAST_ROWS} runs with results, and a variable that is free.")
        rows = np.union1d(thinned(runs.usable, MOST_ROWS), [runs.focus])
        variables, columns = [], {}
        for column in free:
            variable, codes = runs.variables[column], runs.history.X[rows, column]
            if variable.kind == "choice":
                # The model knows only the options that were run. It sorts its categories, so these keep their order.
                tried, positions = np.unique(codes, return_inverse=True)
                variable = replace(variable, options=tuple(map(variable.decode, tried)))
                codes = pd.Categorical([f"{position:06}" for position in positions])
            variables.append(variable)
            columns[variable.name] = codes
        X, outputs = pd.DataFrame(columns), [runs.outputs[index] for index in shown]
        model = DictionaryRegressor().fit(X, runs.raw[rows][:, shown])
        anchor = model.encoding_.codes(X[rows == runs.focus])[0]
        return cls(
            model,
            tuple(variables),
            dict(enumerate(outputs)),
            runs.description.units,
            anchor,
            runs.raw[runs.focus, shown],
        )

    @property
    def validated(self) -> bool:
        """Only the default model keeps cross-validated predictions, and knows its own uncertainty."""
        return hasattr(self.model, "validation_")

    def predict(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Means and standard deviations, with a column for each of the model's outputs."""
        rows = as_rows(self.model, codes)
        mean, std = self.model.predict(rows, return_std=True) if self.validated else (self.model.predict(rows), None)
        return mean.reshape(len(codes), -1), (0 * mean if std is None else std).reshape(len(codes), -1)

    @cached_property
    def indices(self) -> dict[int, pd.DataFrame]:
        """The Sobol indices of each output, a row for each variable."""
        bounds = [_distribution(variable) for variable in self.variables]
        table, size = sensitivity(self.model, bounds, samples=_SOBOL_SAMPLES), len(self.variables)
        return {index: table.iloc[index * size : (index + 1) * size] for index in self.outputs}

    def influential(self, most: int) -> list[int]:
        """The variables with the largest total index on any output, in their own order."""
        if len(self.variables) <= most:
            return list(range(len(self.variables)))
        totals = np.max([table.total for table in self.indices.values()], axis=0)
        return sorted(np.argsort(-totals, kind="stable")[:most].tolist())


def _variable(column: Input) -> Variable:
    if column.categories:
        return Variable(column.name, "choice", options=column.categories)
    if column.two_valued and (column.low, column.high) == (0, 1):
        return Variable(column.name, "integer", 0, 1)
    return Variable(column.name, "real", column.low, column.high)


def _distribution(variable: Variable) -> Any:
    """How the search itself spreads a variable."""
    if variable.kind == "choice":
        return None
    if variable.log:
        return stats.loguniform(variable.lower, variable.upper)
    if variable.kind == "real":
        return variable.lower, variable.upper
    return stats.randint(variable.lower, variable.upper + 1)
