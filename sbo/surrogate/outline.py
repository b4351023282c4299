"""One view of a fitted regressor of any of the three kinds, for export, sensitivities and reports.

codes  rows of numbers, one column for each of the user's inputs, in which a category is its index
"""

from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from sbo.surrogate.activity import Condition
from sbo.surrogate.encoding import at_ends, default_names
from sbo.surrogate.fit.recipe import rms
from sbo.surrogate.model.curve import Curve, single_columns
from sbo.surrogate.model.expansion import Expansion
from sbo.surrogate.model.stack import Stack, Validation


@dataclass(frozen=True)
class Input:
    """An input and the range that the model was fitted on. The expansions see a 0/1 column for each category.

    A `two_valued` input, such as a switch, was seen only at the ends of its range.
    A study tells the `kind` of a number, which is real, integer or binary, and may give a `start`.
    """

    name: str
    low: float
    high: float
    categories: tuple[str, ...] = ()
    two_valued: bool = False
    kind: str = "real"
    start: float | None = None


@dataclass(frozen=True)
class Sum:
    """The prediction is the sum of the `expansions`, each times its weight."""

    name: str
    weights: tuple[float, ...]
    expansions: tuple[Expansion, ...]

    @classmethod
    def of(cls, name: str, stack: Stack) -> "Sum":
        return cls(name, tuple(map(float, stack.weights)), stack.expansions)


@dataclass(frozen=True)
class Point:
    """An output that one of the curves predicts."""

    name: str


@dataclass(frozen=True)
class Outline:
    inputs: tuple[Input, ...]
    outputs: tuple[Sum | Point, ...]
    curves: tuple[Curve, ...] = ()
    conditions: tuple[Condition, ...] = ()
    units: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, model: Any) -> "Outline":
        check_fitted(model)
        units = getattr(model, "units_", {})
        if hasattr(model, "encoding_"):
            encoding = model.encoding_
            two_valued = at_ends(model.validation_.codes, encoding.low, encoding.high).tolist()
            categories = [options or () for options in encoding.categories]
            seen = map(Input, encoding.names, encoding.low.tolist(), encoding.high.tolist(), categories, two_valued)
            inputs = [
                replace(one, kind=encoding.kinds.get(column, "real"), start=encoding.starts.get(column))
                for column, one in enumerate(seen)
            ]
            names = model.output_names_
            outputs: list[Sum | Point] = list(map(Point, names))
            for column, stack in zip(single_columns(model.curves_, len(names)), model.outputs_, strict=True):
                outputs[column] = Sum.of(names[column], stack)
            return cls(tuple(inputs), tuple(outputs), model.curves_, encoding.conditions, units)
        inputs = list(map(Input, input_names(model), *model.bounds_.tolist()))
        pairs = zip(output_names(model, len(model.expansions_)), model.expansions_, strict=True)
        return cls(tuple(inputs), tuple(Sum(name, (1.0,), (expansion,)) for name, expansion in pairs), units=units)


def restricted(model: Any, outputs: np.ndarray) -> Any:
    """A copy of a `DictionaryRegressor` that predicts only these `outputs`, which are sorted columns."""
    part, rows = copy(model), model.validation_
    stacks = zip(single_columns(model.curves_, len(model.output_names_)), model.outputs_, strict=True)
    part.outputs_ = tuple(stack for column, stack in stacks if column in outputs)
    part.curves_ = tuple(curve.only(outputs) for curve in model.curves_ if np.isin(curve.columns, outputs).any())
    part.output_names_ = tuple(model.output_names_[column] for column in outputs)
    part.cv_error_, part.cv_rmse_ = model.cv_error_[outputs], model.cv_rmse_[outputs]
    part.cv_interval_ = error_ranges(model)[outputs]
    kept = [one for one in model.suspects_ if one.output in outputs]
    part.suspects_ = tuple(replace(one, output=int(np.searchsorted(outputs, one.output))) for one in kept)
    faults = [one for one in model.slope_faults_ if one.output in outputs]
    part.slope_faults_ = tuple(replace(one, output=int(np.searchsorted(outputs, one.output))) for one in faults)
    part.validation_ = Validation(rows.codes, rows.actual[:, outputs], rows.predicted[:, outputs])
    return part


class ResponseError(NamedTuple):
    """Of a single output or a curve: its `cv_rmse_`, its `cv_error_`, and the ends of that one's range."""

    name: str
    columns: np.ndarray
    rmse: float
    error: float
    low: float
    high: float


def error_ranges(model: Any) -> np.ndarray:
    """`cv_interval_`. A model from a file that has none gets no range."""
    return getattr(model, "cv_interval_", np.column_stack([model.cv_error_] * 2))


def errors_by_response(model: Any) -> list[ResponseError]:
    """In the order of the outputs. A curve's error and its deviation are both root mean squares over its columns."""
    names, shares = model.output_names_, np.column_stack([model.cv_error_, error_ranges(model)])
    found = [
        ResponseError(names[column], np.array([column]), float(model.cv_rmse_[column]), *shares[column].tolist())
        for column in single_columns(model.curves_, len(names))
    ]
    for curve in model.curves_:
        weighted = [rms(share * curve.deviation) / (rms(curve.deviation) or 1) for share in shares[curve.columns].T]
        found.append(ResponseError(curve.name, curve.columns, rms(model.cv_rmse_[curve.columns]), *weighted))
    return sorted(found, key=lambda response: response.columns[0])


def suspect_sentences(model: Any) -> list[str]:
    return [one.sentence(model.output_names_[one.output]) for one in getattr(model, "suspects_", ())]


def slope_sentences(model: Any) -> list[str]:
    return [one.sentence(model.output_names_[one.output]) for one in getattr(model, "slope_faults_", ())]


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise ValueError(f"the level of an interval lies between 0 and 1, as 0.95 does; {level} does not")


def predictions(model: Any, X: Any, level: float = 0.95) -> np.ndarray:
    """The predictions, then the lower and upper ends of their intervals, (3, n, outputs). Some models have no width."""
    mean = model.predict(X)
    ends = model.predict_interval(X, level) if hasattr(model, "predict_interval") else (mean, mean)
    return np.reshape([mean, *ends], (3, len(mean), -1))


def as_rows(model: Any, codes: np.ndarray) -> Any:
    """`codes` in the form that `model.predict` takes."""
    rows = model.encoding_.decode(codes) if hasattr(model, "encoding_") else codes
    if not hasattr(model, "feature_names_in_"):
        return rows
    import pandas as pd

    return pd.DataFrame(rows, columns=model.feature_names_in_)


def is_own(model: Any) -> bool:
    """Whether `model` is one of this package's regressors."""
    return type(model).__module__.startswith("sbo.surrogate.")


def check_fitted(model: Any) -> None:
    if not is_own(model):
        raise TypeError(
            f"expected a DictionaryRegressor, SigmoidRegressor or IncrementalRegressor, got a {type(model).__name__}"
        )
    if not (hasattr(model, "outputs_") or hasattr(model, "expansions_")):
        raise ValueError(f"this {type(model).__name__} is not fitted yet; call fit first")


def input_names(model: Any) -> list[str]:
    return list(getattr(model, "feature_names_in_", default_names("x", model.n_features_in_)))


def output_names(model: Any, count: int) -> list[str]:
    return list(getattr(model, "output_names_", None) or (["y"] if count == 1 else default_names("y", count)))
