"""One view of a fitted regressor of any of the three kinds, for export, sensitivities and reports.

codes  rows of numbers, one column for each of the user's inputs, in which a category is its index
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sbo.surrogate.encoding import default_names
from sbo.surrogate.model.expansion import Expansion


@dataclass(frozen=True)
class Input:
    """An input and the range that the model was fitted on. The expansions see a 0/1 column for each category.

    A `two_valued` input, such as a switch, was seen only at the ends of its range.
    """

    name: str
    low: float
    high: float
    categories: tuple[str, ...] = ()
    two_valued: bool = False


@dataclass(frozen=True)
class Sum:
    """The prediction is the sum of the `expansions`, each times its weight."""

    name: str
    weights: tuple[float, ...]
    expansions: tuple[Expansion, ...]


@dataclass(frozen=True)
class Outline:
    inputs: tuple[Input, ...]
    outputs: tuple[Sum, ...]

    @classmethod
    def of(cls, model: Any) -> "Outline":
        check_fitted(model)
        if hasattr(model, "encoding_"):
            encoding = model.encoding_
            seen = model.validation_.codes
            two_valued = ((seen == encoding.low) | (seen == encoding.high)).all(axis=0).tolist()
            categories = [options or () for options in encoding.categories]
            inputs = list(
                map(Input, encoding.names, encoding.low.tolist(), encoding.high.tolist(), categories, two_valued)
            )
            sums = [(tuple(map(float, stack.weights)), stack.expansions) for stack in model.outputs_]
        else:
            inputs = list(map(Input, input_names(model), *model.bounds_.tolist()))
            sums = [((1.0,), (expansion,)) for expansion in model.expansions_]
        names = output_names(model, len(sums))
        return cls(tuple(inputs), tuple(Sum(name, *parts) for name, parts in zip(names, sums, strict=True)))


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
