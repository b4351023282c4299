"""The model behind a report, with the variables and outputs that it is shown for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from sbo.core.description import Output
from sbo.core.space import Space
from sbo.core.variable import Variable
from sbo.report.drawing import Scale
from sbo.report.standing import Standing, evenly_spaced
from sbo.surrogate.of_runs import fit_runs, known_variables, model_inputs
from sbo.surrogate.outline import Input, Outline, Sum, as_rows, predictions, restricted
from sbo.surrogate.sobol import sensitivity

LEAST_ROWS, MOST_ROWS = 5, 400
_SOBOL_SAMPLES = 2048


@dataclass(frozen=True, eq=False)
class Surrogates:
    """A fitted regressor, as the plots need it.

    variables  the model's inputs, in whose numeric form (sbo.core.space) `anchor` is the point that slices pass through
    outputs    those to show, each under its column in the model's predictions
    simulated  the true outputs at the anchor, if it was run
    space      the study's, with its fixed variables and its conditions
    """

    model: Any
    variables: tuple[Variable, ...]
    outputs: dict[int, Output]
    units: dict[str, str]
    anchor: np.ndarray
    simulated: np.ndarray | None = None
    space: Space | None = None

    @classmethod
    def of_model(cls, model: Any, shown: Sequence[int]) -> "Surrogates":
        """Slices pass through the median of each number and the commonest of each category."""
        outline, units = Outline.of(model), getattr(model, "units_", {})
        variables = tuple(map(_variable, outline.inputs))
        anchor = np.array([(column.low + column.high) / 2 for column in outline.inputs])
        if hasattr(model, "validation_"):
            codes = model.validation_.codes
            anchor = np.quantile(codes, 0.5, axis=0, method="lower")
            variables = tuple(replace(one, log=_is_log(one, own)) for one, own in zip(variables, codes.T, strict=True))
            for index in np.flatnonzero([variable.kind == "choice" for variable in variables]):
                anchor[index] = stats.mode(codes[:, index]).mode
        names = [output.name for output in outline.outputs]
        outputs = {index: Output(names[index], unit=units.get(names[index], "")) for index in shown}
        if outline.curves:
            # Sensitivities of a whole curve would take a thousand times as long as those shown.
            model, places = restricted(model, np.sort(shown)), np.argsort(np.argsort(shown)).tolist()
            outputs = dict(zip(places, outputs.values(), strict=True))
        return cls(model, variables, outputs, units, anchor)

    @classmethod
    def of_runs(cls, standing: Standing, shown: Sequence[int]) -> "Surrogates":
        """Fit the default model to a study's results. A ValueError says why there can be none."""
        shown = [index for index in shown if np.isfinite(standing.runs.outputs[standing.usable, index]).all()]
        free = standing.description.space.free
        if standing.usable.sum() < LEAST_ROWS or not (standing.has_focus and len(free) and shown):
            raise ValueError(f"A model takes at least {LEAST_ROWS} runs with results, and a variable that is free.")
        rows = np.union1d(evenly_spaced(standing.usable, MOST_ROWS), [standing.focus])
        rows = np.union1d(rows, evenly_spaced(standing.runs.coarse, MOST_ROWS))
        runs, outputs = standing.runs[rows].canonical, [standing.outputs[index] for index in shown]
        variables = [standing.variables[column] for column in free]
        model = fit_runs(runs, [output.name for output in outputs], model_inputs(variables, runs.X[:, free]))
        known, focus = Space(tuple(known_variables(variables, model))), standing.runs.canonical.recorded(standing.focus)
        simulated, units = standing.runs.outputs[standing.focus, shown], standing.description.units
        anchor, space = known.encode([focus.design])[0], standing.description.space
        return cls(model, known.variables, dict(enumerate(outputs)), units, anchor, simulated, space)

    @property
    def validated(self) -> bool:
        """Only the default model keeps cross-validated predictions, and knows its own uncertainty."""
        return hasattr(self.model, "validation_")

    @cached_property
    def active(self) -> np.ndarray:
        """For each variable, whether it counts at the anchor."""
        if not self.space:
            return np.ones(len(self.variables), bool)
        return self.space.active(self._designs(self.space, self.anchor[None]))[0, self.space.free]

    def inputs(self, codes: np.ndarray) -> pd.DataFrame:
        """For a study's model, which has seen each inactive variable at one value only."""
        if not (self.space and self.space.conditions):
            return model_inputs(self.variables, codes)
        space, given = self.space, self._designs(self.space, codes)
        variables = [space.variables[column] for column in space.free]
        # The model refuses an option that it has not seen, even as the value at rest.
        seen = [
            not known.options or rest in map(own.encode, known.options)
            for own, known, rest in zip(variables, self.variables, space.resting[space.free], strict=True)
        ]
        return model_inputs(variables, np.where(seen, space.canonical(given)[:, space.free], given[:, space.free]))

    def _designs(self, space: Space, codes: np.ndarray) -> np.ndarray:
        """Rows of X. The codes of a choice count only the options that the model has seen."""
        X = np.tile(space.lower, (len(codes), 1))
        for column, known, own in zip(space.free, self.variables, codes.T, strict=True):
            options = np.array(list(map(space.variables[column].encode, known.options)))
            X[:, column] = options[own.astype(int)] if len(options) else own
            if column in space.conditions.parents:
                X[:, column] = space.variables[column].nearest(X[:, column])
        return X

    def predict(self, codes: np.ndarray) -> np.ndarray:
        """Predictions and the ends of their 95% intervals, (3, n, outputs)."""
        return predictions(self.model, as_rows(self.model, codes) if self.simulated is None else self.inputs(codes))

    @cached_property
    def indices(self) -> dict[int, pd.DataFrame]:
        """The Sobol indices of each output, a row for each variable."""
        # A model's inputs vary evenly over their ranges, on whatever axis they are drawn.
        spread = self.variables if self.simulated is not None else [replace(one, log=False) for one in self.variables]
        bounds = [
            None if column.categories else _distribution(one)
            for one, column in zip(spread, Outline.of(self.model).inputs, strict=True)
        ]
        model = self.model
        if self.space and self.space.conditions:
            model, bounds = _OnCodes(self), [_distribution(one, by_index=True) for one in spread]
        table, size = sensitivity(model, bounds, samples=_SOBOL_SAMPLES), len(self.variables)
        return {index: table.iloc[index * size : (index + 1) * size] for index in self.outputs}

    def influential(self, most: int) -> list[int]:
        """The variables with the largest total index on any output, in their own order."""
        if len(self.variables) <= most:
            return list(range(len(self.variables)))
        totals = np.max([table.total for table in self.indices.values()], axis=0)
        return sorted(np.argsort(-totals, kind="stable")[:most].tolist())


class _OnCodes:
    """A study's model as a regressor on the numeric form, in which an inactive variable has no effect."""

    def __init__(self, surrogates: Surrogates) -> None:
        self._surrogates, self.n_features_in_ = surrogates, len(surrogates.variables)
        self.validation_, self.cv_error_ = surrogates.model.validation_, surrogates.model.cv_error_
        self.cv_interval_ = surrogates.model.cv_interval_

    def predict(self, codes: np.ndarray) -> np.ndarray:
        return np.asarray(self._surrogates.model.predict(self._surrogates.inputs(codes)))


def by_interest(outline: Outline, most: int) -> list[int]:
    """The `most` outputs of a model to show: single ones, and points spread over the part of each curve that varies."""
    single = [index for index, output in enumerate(outline.outputs) if isinstance(output, Sum)]
    shown = single[: max(most - len(outline.curves), most // 2)]
    for place, curve in enumerate(outline.curves):
        count, total = math.ceil((most - len(shown)) / (len(outline.curves) - place)), np.cumsum(curve.deviation)
        shares = (np.arange(count) + 0.5) / max(count, 1)
        shown += np.unique(curve.columns[np.searchsorted(total, shares * total[-1])]).tolist()
    return shown


def _variable(column: Input) -> Variable:
    if column.categories:
        return Variable(column.name, "choice", options=column.categories)
    if column.two_valued and (column.low, column.high) == (0, 1):
        return Variable(column.name, "integer", 0, 1)
    return Variable(column.name, "real", column.low, column.high)


def _is_log(variable: Variable, values: np.ndarray) -> bool:
    """A model does not know how its rows were planned, but they show it."""
    return variable.kind == "real" and variable.lower > 0 and Scale.of(values).log


def _distribution(variable: Variable, by_index: bool = False) -> Any:
    """How the search itself spreads a variable. A choice goes by its numbers, unless `by_index`."""
    if variable.kind == "choice" and not by_index:
        options = sorted(set(variable.options))
        return stats.rv_discrete(values=(options, np.full(len(options), 1 / len(options))))
    if variable.log:
        return stats.loguniform(variable.lower, variable.upper)
    if variable.kind == "real":
        return variable.lower, variable.upper
    return stats.randint(variable.lower, variable.upper + 1)
