"""What is asked of a model, when that is a study's aim: which outputs it predicts, and how well."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sbo.core.description import Description, Output
from sbo.core.remaining import read_amount
from sbo.core.runs import Runs
from sbo.core.study import Study
from sbo.core.wording import blame, nearest

MaxError = str | float | Mapping[str, str | float] | None


@dataclass(frozen=True)
class Accuracy:
    """An error is a root mean square over the whole space, and a share is one of the output's standard deviation.

    outputs  those to model; if there are none, all that every result has
    share    the largest error of any of them
    limits   that of single ones, by name, each with whether it is a share
    """

    outputs: tuple[str, ...] = ()
    share: float | None = None
    limits: dict[str, tuple[float, bool]] = field(default_factory=dict)

    @classmethod
    def of(cls, outputs: Sequence[str], max_error: Any) -> "Accuracy":
        if isinstance(max_error, Mapping) and max_error:
            limits = {}
            for name, limit in max_error.items():
                with blame(f"max_error.{name}"):
                    limits[name] = read_amount(limit, "the output")
            return cls(tuple(dict.fromkeys([*outputs, *limits])), None, limits)
        if max_error is None:
            return cls(tuple(dict.fromkeys(outputs)))
        with blame("max_error"):
            # A bare 0.05 could be a share, or an amount of any of the outputs.
            if not str(max_error).strip().endswith("%"):
                raise ValueError(
                    f'must be a share such as "2%", or name the outputs, as in {{ stress = 1.5 }}, not {max_error!r}'
                )
            return cls(tuple(dict.fromkeys(outputs)), read_amount(max_error, "a named output")[0])

    @property
    def has_limit(self) -> bool:
        return bool(self.share or self.limits)

    def limit(self, name: str, spread: float) -> float | None:
        """In the output's units."""
        size, is_share = self.limits.get(name, (self.share, True))
        return size and size * (spread if is_share else 1)

    def check(self, known: Sequence[str]) -> None:
        if not known:
            raise ValueError('model_outputs: there is no number to model; name some, as in model_outputs = ["mass"]')
        for name in self.outputs:
            if name not in known:
                key = "max_error" if name in self.limits else "model_outputs"
                raise ValueError(f"{key}: {name!r} is none of the outputs; {nearest(name, known)}")

    def in_table(self, description: Description) -> Description:
        """With the outputs that are named only here, as columns of a table. With cases, only goals can be."""
        if description.cases:
            return description
        known = {*description.output_names, *description.space.names}
        new = [name for name in self.outputs if name not in known]
        responses = tuple(dict.fromkeys([*description.responses, *new]))
        return replace(description, outputs=(*description.outputs, *map(Output, new)), responses=responses)

    def results(self, runs: Runs) -> dict[str, np.ndarray]:
        """Each output to model, with NaN in the runs that lack it; none before the first result."""
        if not runs.succeeded.any():
            return {}
        shown = Study(runs).as_shown().runs
        columns = dict(zip(shown.description.output_names, shown.outputs.T, strict=True))
        known = predictable(shown.description)
        whole = [name for name in known if np.isfinite(columns[name][runs.succeeded]).all()]
        self.check(known if self.outputs else whole)
        return {name: np.where(runs.succeeded, columns[name], np.nan) for name in self.outputs or whole}


def predictable(description: Description) -> list[str]:
    return [name for name in description.output_names if name not in description.derived_variables]
