"""`calibrate`: from a study's runs to intervals, noise and groups."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import stats

from sbo.calibration.comparison import LEAST_POINTS, Comparison, compared, repetition, titles
from sbo.calibration.groups import Group, flat_directions, flat_ends, grouped
from sbo.calibration.measurements import measurements_of
from sbo.calibration.misfit import LocalModel, Misfit, least, total
from sbo.calibration.profile import profiles
from sbo.core.runs import Runs
from sbo.core.space import Space
from sbo.core.study import Study
from sbo.search.best import best_rows
from sbo.search.task import Task

if TYPE_CHECKING:
    import pandas as pd

LEVEL = 0.95
# The local model takes the nearest runs: this many for each parameter, and at least the first number.
LEAST_MODELLED, MODELLED_EACH, MOST_MODELLED = 60, 12, 300
# The search has converged if a run can be expected to gain less than this many variances of the noise.
CONVERGED_GAIN = 1.0
# Data without noise are matched only to about this share of the response's spread.
LEAST_NOISE = 1e-7
# An end within this share of the range from a bound is at that bound.
AT_BOUND = 1e-6


class Parameter(NamedTuple):
    """`estimate` is its value in the best run. `note` says if an end is set by anything but the data."""

    name: str
    estimate: float
    low: float
    high: float
    note: str = ""


@dataclass(frozen=True, eq=False)
class Calibration:
    """What the data say of the free continuous variables, in the user's units.

    parameters  each with its 95% interval
    noise       the standard deviation of each data set's noise, by response; with unequal weights, the median point's
    groups      the parameters that the data cannot tell apart
    converged   whether the best run is as good as the least-squares fit, within the noise
    fits        whether the residuals pass for noise
    warnings    why the intervals are wider than the noise alone would make them
    """

    parameters: tuple[Parameter, ...]
    comparisons: list[Comparison] = field(repr=False)
    noise: dict[str, float] = field(default_factory=dict)
    groups: tuple[Group, ...] = ()
    converged: bool = False
    fits: bool = True
    warnings: tuple[str, ...] = ()

    def to_frame(self) -> "pd.DataFrame":
        """A row for each parameter."""
        import pandas as pd

        return pd.DataFrame(self.parameters, columns=Parameter._fields).set_index("name")

    def __str__(self) -> str:
        lines = [
            f"{p.name} = {p.estimate:.6g}, from {p.low:.6g} to {p.high:.6g}  {p.note}".rstrip() for p in self.parameters
        ]
        lines += [f"The noise of {name} is {noise:.3g}." for name, noise in self.noise.items()]
        return "\n".join([*lines, *(group.text for group in self.groups), *self.warnings])


def calibrate(study: Study) -> Calibration | None:
    """None unless the study has one objective, which compares responses with data, and a result. Runs nothing."""
    runs, space = study.runs, study.description.space
    if study.description.n_obj != 1 or not (measurements := measurements_of(runs)):
        return None
    best = np.flatnonzero(study.is_best) if study.is_best.any() else best_rows(Task(), runs)
    if not len(best) or not runs.has_responses[best[0]]:
        return None
    rows = _nearest(runs, best[0])
    if not (comparisons := compared(runs, rows, measurements)):
        return None
    columns = space.free[~space.discrete]
    limits = zip(columns, np.column_stack([runs.X[best[0]], space.lower, space.upper])[columns].tolist(), strict=True)
    open_ended = [Parameter(space.names[k], value, low, high, "unknown") for k, (value, low, high) in limits]
    points, plain = sum(len(one.x) for one in comparisons), Calibration(tuple(open_ended), comparisons)
    if not len(columns):
        return plain
    if points <= len(columns):
        return replace(
            plain, warnings=(f"{points} measured values are too few for intervals on {len(columns)} parameters.",)
        )
    if len(rows) < len(columns) + 3:
        return replace(plain, warnings=(f"Intervals take at least {len(columns) + 3} runs with results.",))
    return _estimated(space, runs.X[rows], comparisons)


def _nearest(runs: Runs, best: int) -> np.ndarray:
    """The rows to model, the best first. Those with other discrete values serve only if the rest are too few."""
    space, rows = runs.description.space, np.flatnonzero(runs.succeeded & runs.has_responses)
    offsets, p = space.to_unit(runs.X[rows]) - space.to_unit(runs.X[[best]]), int((~space.discrete).sum())
    differs = offsets[:, space.discrete].any(axis=1)
    order = np.lexsort((np.linalg.norm(offsets, axis=1), differs, rows != best))
    alike = int((~differs).sum())
    return rows[order[: alike if alike > 3 * p else None][: np.clip(MODELLED_EACH * p, LEAST_MODELLED, MOST_MODELLED)]]


class _Noise(NamedTuple):
    """For each data set: the deviation of its weighted residuals, and how many of them count as one."""

    deviations: np.ndarray
    repetitions: np.ndarray


def _noise(parts: list[np.ndarray], freedom: int, floor: float) -> _Noise:
    """Each set shows its own, unless it is too small to."""
    every = np.concatenate(parts)
    squares = [np.mean(np.square(part if len(part) >= LEAST_POINTS else every)) for part in parts]
    deviations = np.sqrt(np.multiply(squares, len(every) / freedom))
    repetitions = np.where(deviations > floor, list(map(repetition, parts)), 1)
    return _Noise(np.maximum(deviations, floor), repetitions)


def _estimated(space: Space, X: np.ndarray, comparisons: list[Comparison]) -> Calibration:
    R = np.hstack([(one.simulated - one.measured) * np.sqrt(one.weights) for one in comparisons])
    sizes, floor = [len(one.x) for one in comparisons], LEAST_NOISE * R.std(axis=0).max() + 1e-150
    model = LocalModel(space, X, R)
    freedom = R.shape[1] - len(model.start)
    scales = np.full(R.shape[1], 1 / max(np.sqrt(R[0] @ R[0] / freedom), floor))
    objective = Misfit(model, scales)
    fit = least(objective.expected, model.start)
    gain = total(objective.expected, model.start) - total(objective.expected, fit)
    # The best run's residuals are exact, so the model need give only their change.
    residuals = R[0] + (model.residuals(fit) - model.residuals(model.start)) * (gain > 0)
    noise = _noise(np.split(residuals, np.cumsum(sizes)[:-1]), freedom, floor)
    misfit = Misfit(model, np.repeat(1 / (noise.deviations * np.sqrt(noise.repetitions)), sizes))
    fit = least(misfit.expected, fit)
    t = float(stats.t.ppf((1 + LEVEL) / 2, max(freedom / noise.repetitions.max(), min(freedom, 3))))
    ways, columns = flat_directions(misfit, fit, t), space.free[~space.discrete]
    groups = grouped(ways, [space.variables[column] for column in columns], X[0, columns])
    points, loose = profiles(misfit, fit, t)
    # Along a flat direction the model's error is all that there is to see.
    loose &= ~ways.any(axis=0)
    allowed = np.vstack([model.start, points, flat_ends(ways, fit)])
    typical = [float(np.median(s / np.sqrt(one.weights))) for s, one in zip(noise.deviations, comparisons, strict=True)]
    converged = gain < CONVERGED_GAIN * noise.repetitions.max()
    return Calibration(
        _parameters(space, X[0], allowed, loose, groups),
        comparisons,
        dict(zip(titles(comparisons), typical, strict=True)),
        tuple(groups),
        bool(converged),
        bool(noise.repetitions.max() == 1),
        _warnings(comparisons, noise, converged, bool(loose.any())),
    )


def _parameters(
    space: Space, best: np.ndarray, allowed: np.ndarray, loose: np.ndarray, groups: list[Group]
) -> tuple[Parameter, ...]:
    U, parameters = np.repeat(space.to_unit(best[None]), 2, axis=0), []
    U[:, ~space.discrete] = allowed.min(axis=0), allowed.max(axis=0)
    ends = space.from_unit(U, snap=False)
    for k, column in enumerate(space.free[~space.discrete]):
        start, end = U[:, ~space.discrete][:, k]
        variable, estimate, cut = space.variables[column], float(best[column]), (start < AT_BOUND, end > 1 - AT_BOUND)
        low, high = np.where(cut, [variable.lower, variable.upper], ends[:, column]).tolist()
        note = (
            "widened for lack of runs"
            if loose[k]
            else _note(*cut, any(variable.name in group.names for group in groups))
        )
        parameters.append(Parameter(variable.name, estimate, min(low, estimate), max(high, estimate), note))
    return tuple(parameters)


def _note(lower: bool, upper: bool, in_group: bool) -> str:
    if lower and upper:
        return "not limited by the data"
    if lower or upper:
        return f"cut by the {'lower' if lower else 'upper'} bound"
    return "limited by the bounds of its group" * in_group


def _warnings(comparisons: list[Comparison], noise: _Noise, converged: bool, loose: bool) -> tuple[str, ...]:
    warnings = [
        "The best run is short of the least-squares fit: the search has not converged, or a constraint or another "
        "kind of misfit holds it back. The intervals span both."
    ] * (not converged)
    warnings += [
        "The runs near the fit are too few to show all that the data determine. More would narrow the intervals, "
        "and may change which parameters can be told apart."
    ] * int(loose)
    for title, count in zip(titles(comparisons), noise.repetitions, strict=True):
        if count > 1:
            warnings.append(
                f"The residuals of {title} are not noise: neighbours err alike. The simulation does not fit the data, "
                "or the search has not found the fit, or the measurement drifts. Its noise counts "
                f"{np.sqrt(count):.1f} times over in the intervals, which cannot undo a wrong model."
            )
    return tuple(warnings)
