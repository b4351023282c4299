"""pymoo's result, with the study behind it and models fitted to that."""

from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
from pymoo.core.result import Result

from sbo.algorithm.surrogate_problem import SurrogateProblem
from sbo.core.space import Space
from sbo.core.study import Stop, Study
from sbo.evaluation.variables import encode, native, pymoo_variable, takes_dicts

if TYPE_CHECKING:
    import pandas as pd

    from sbo.calibration import Calibration


class SBOResult(Result):
    """What `minimize` returns for `SBO`: pymoo's result, with the study behind it and models of the outputs.

    Attributes
    ----------
    X, F, G, H, CV, opt
        The best design, or the feasible Pareto set. If nothing is feasible, the least violating design. Under noise,
        `F` is what that one run returned, and `message` gives the mean to expect.
    success : bool
        Whether the result is feasible, and reaches any `reliability` that was asked for.
    message : str
        Why the search ended, how many evaluations failed, and any doubt about the result.
    stop : str
        "budget", "termination", "exhausted" (no new design is left) or "failing".
    remaining_gain
        What more runs are likely to gain at most: their number `runs`, the `share`, and for one objective the `amount`.
        None until it can be estimated.
    as_built : Yield
        With tolerances, the estimated yield.
    pop : Population
        Every evaluation, with the problem's extra outputs.
    study : Study
        The same evaluations, under their names.
    """

    def __init__(self, result: Result, study: Study, surrogate: Any) -> None:
        self.__dict__ = dict(vars(result))
        self.study, self._surrogate = study, surrogate
        self.stop: Stop = study.stop
        self.message = study.closing
        self.remaining_gain = study.remaining_gain
        self.success = bool(self.opt is not None and self.opt[0].feas)
        self.as_built = study.as_built
        if study.description.reliability:
            self.success &= bool(self.as_built and self.as_built.reached)

    def to_frame(self) -> "pd.DataFrame":
        """Every evaluation, one in a row."""
        return self.study.to_frame()

    @cached_property
    def models(self) -> dict[str, Any]:
        """A regressor for each output and response, by name, in the user's units. Fitted when first asked for.

        They are `DictionaryRegressor`s, or clones of your `surrogate`. They take rows (n, d) for an array problem, and
        a DataFrame for `Problem(vars=...)`. Failed runs and extreme penalty values are left out.
        """
        from sbo.algorithm.declared import declare
        from sbo.surrogate.of_runs import fit_responses, fit_runs, model_inputs

        runs, description = self.study.runs.canonical, self.study.description
        if not runs.succeeded.any():
            raise ValueError(f"there are no results to fit a model to. {self.message}")
        inputs = model_inputs(description.space.variables, runs.X, self._text) if takes_dicts(self.problem) else runs.X
        known = np.isfinite(runs.outputs[runs.succeeded]).any(axis=0)
        names = compress(description.output_names, known)
        models = fit_responses(runs, inputs, self._surrogate) | {
            name: fit_runs(runs, name, inputs, self._surrogate) for name in names
        }
        for model in models.values():
            declare(model, description.space, runs.X)
        return models

    @cached_property
    def calibration(self) -> "Calibration | None":
        """Intervals for the parameters of a fit to measured data; None if the objective is no such fit."""
        from sbo.calibration import calibrate

        return calibrate(self.study)

    def surrogate_problem(self) -> SurrogateProblem:
        """The problem that was solved, with `models` in place of its simulation.

        Under the default model, a choice keeps only the options that have a result.
        """
        from sbo.surrogate.of_runs import known_variables

        description, space = self.study.description, self.study.description.space
        F, G, H = (
            [_Scaled(self.models[description.output_names[output]], offset, scale) for output, offset, scale in goals]
            for goals in description.goals
        )
        if not takes_dicts(self.problem):
            return _StudySurrogate(space, F, G, H, xl=space.lower, xu=space.upper, vtype=self.problem.vtype)
        variables = known_variables(space.variables, F[0].model) if self._text else space.variables
        return _StudySurrogate(
            space, F, G, H, vars={v.name: pymoo_variable(v) for v in variables}, choices_as_text=self._text
        )

    @property
    def _text(self) -> bool:
        """Only the default model is known to take text."""
        return self._surrogate is None


class _StudySurrogate(SurrogateProblem):
    """The models have seen inactive variables at one value only, so they are asked at that one."""

    def __init__(self, space: Space, *args: Any, **kwargs: Any) -> None:
        self._study_space = space
        super().__init__(*args, **kwargs)

    def _evaluate(self, X: Any, out: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        if (space := self._study_space).conditions:
            X = native(space, space.canonical(encode(space, X)), takes_dicts(self))
        super()._evaluate(X, out, *args, **kwargs)


class _Scaled:
    def __init__(self, model: Any, offset: float, scale: float) -> None:
        self.model, self.offset, self.scale = model, offset, scale

    def predict(self, X: Any) -> np.ndarray:
        return (self.model.predict(X) - self.offset) / self.scale
