"""pymoo's result, with the study behind it and models fitted to that."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from pymoo.core.result import Result
from pymoo.core.variable import Choice

from sbo.evaluation.problem import takes_dicts
from sbo.evaluation.record import Stop, Study
from sbo.search.records import penalties
from sbo.search.surrogate_problem import SurrogateProblem, model_inputs

if TYPE_CHECKING:
    import pandas as pd


class SBOResult(Result):
    """`success` says whether the result is feasible; `stop` and `message` say why the run ended."""

    def __init__(self, result: Result, study: Study, surrogate: Any) -> None:
        self.__dict__ = dict(vars(result))
        self.study, self._surrogate = study, surrogate
        self.stop: Stop = study.stop
        self.message = study.message
        self.success = bool(self.opt is not None and self.opt[0].feas)

    def to_frame(self) -> "pd.DataFrame":
        """Every evaluation, one in a row."""
        return self.study.to_frame()

    @cached_property
    def models(self) -> dict[str, Any]:
        """A regressor for each output, by name, in the user's units. They are fitted when first asked for."""
        from sklearn.base import clone

        from sbo.surrogate.dictionary import DictionaryRegressor

        history = self.study.history()
        done = history.succeeded.copy()
        if not done.any():
            raise ValueError(f"there are no results to fit a model to. {self.message}")
        penalized = np.any([penalties(y) for y in history.Y[done].T], axis=0)
        if not penalized.all():
            done[done] = ~penalized
        template = DictionaryRegressor() if self._surrogate is None else self._surrogate
        X, models = self.study.X, {}
        if takes_dicts(self.problem):
            X = model_inputs(
                self.problem.vars, [evaluation.design for evaluation in self.study.evaluations], self._text
            )
        for name, values in zip(self.study.description.output_names, self.study.raw.T, strict=True):
            if (rows := done & np.isfinite(values)).any():
                models[name] = clone(template).fit(X[rows], values[rows])
        return models

    def surrogate_problem(self) -> SurrogateProblem:
        """The problem that was solved, with `models` in place of its simulation."""
        description, problem = self.study.description, self.problem
        F, G, H = (
            [_Scaled(self.models[description.output_names[output]], offset, scale) for output, offset, scale in columns]
            for columns in description.columns
        )
        if takes_dicts(problem):
            return SurrogateProblem(F, G, H, vars=self._modelled_variables(), choices_as_text=self._text)
        return SurrogateProblem(F, G, H, xl=description.space.lower, xu=description.space.upper, vtype=problem.vtype)

    def _modelled_variables(self) -> dict[str, Any]:
        """The default model refuses an option that has no result, so a choice keeps only the others."""
        variables = dict(self.problem.vars)
        for model in self.models.values() if self._text else ():
            for name, known in zip(list(variables), model.encoding_.categories, strict=True):
                if known:
                    variables[name] = Choice(options=[one for one in variables[name].options if str(one) in known])
        return variables

    @property
    def _text(self) -> bool:
        """Only the default model is known to take text."""
        return self._surrogate is None


class _Scaled:
    def __init__(self, model: Any, offset: float, scale: float) -> None:
        self.model, self.offset, self.scale = model, offset, scale

    def predict(self, X: Any) -> np.ndarray:
        return (self.model.predict(X) - self.offset) / self.scale
