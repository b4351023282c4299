"""Fitted models as a pymoo problem, so that any pymoo algorithm can search them."""

from typing import Any

import numpy as np
from pymoo.core.problem import Problem

from sbo.core.space import Space
from sbo.evaluation.variables import encode, space_of


class SurrogateProblem(Problem):
    """Minimize the predictions of F, subject to those of G ≤ 0 and H = 0.

    Parameters
    ----------
    F, G, H : a fitted regressor, or a list of them
        Each output of each model is one objective or constraint.
    xl, xu : numbers or arrays
        The bounds, in the order of the models' inputs.
    vars : dict of pymoo variables
        In place of bounds, for mixed variables. The models are then given a DataFrame with these names.
    choices_as_text : bool
        Whether the models take a choice that is not a number as text, or as a column of 0 and 1 for each option.
    """

    def __init__(
        self,
        F: Any,
        G: Any = (),
        H: Any = (),
        *,
        xl: Any = None,
        xu: Any = None,
        vars: dict[str, Any] | None = None,
        vtype: type | None = None,
        choices_as_text: bool = True,
    ) -> None:
        given = {"F": F, "G": G, "H": H}
        self.models = {key: list(one) if isinstance(one, list | tuple) else [one] for key, one in given.items()}
        self.choices_as_text = choices_as_text
        self._space: Space | None = None
        if not self.models["F"]:
            raise ValueError("F holds no model; give at least one fitted regressor")
        if vars is not None:
            super().__init__(vars=vars)
            self._space = space_of(self)
            probe: Any = self._space.decode(self._space.lower[None])
        elif xl is None or xu is None:
            raise ValueError("a SurrogateProblem needs bounds: give xl and xu, or vars")
        else:
            n_var = getattr(self.models["F"][0], "n_features_in_", max(np.size(xl), np.size(xu)))
            if {np.size(xl), np.size(xu)} - {1, n_var}:
                raise ValueError(f"xl and xu have {np.size(xl)} and {np.size(xu)} values for {n_var} model inputs")
            super().__init__(n_var=n_var, xl=np.resize(xl, n_var), xu=np.resize(xu, n_var), vtype=vtype)
            probe = self.xl[None]
        out: dict[str, np.ndarray] = {}
        self._evaluate(probe, out)
        self.n_obj, self.n_ieq_constr, self.n_eq_constr = (out[key].shape[1] for key in "FGH")

    def _evaluate(self, X: Any, out: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        from sbo.surrogate.of_runs import model_inputs

        space = self._space
        inputs = (
            model_inputs(space.variables, encode(space, X), self.choices_as_text) if space else np.asarray(X, float)
        )
        for key, models in self.models.items():
            predictions = [model.predict(_as_fitted(model, inputs)) for model in models]
            out[key] = np.column_stack([np.empty((len(X), 0)), *predictions])


def _as_fitted(model: Any, inputs: Any) -> Any:
    """A model that was fitted to named columns wants those names, in its own order."""
    names = getattr(model, "feature_names_in_", None)
    if names is None:
        return inputs
    import pandas as pd

    return pd.DataFrame(inputs, columns=names) if isinstance(inputs, np.ndarray) else inputs[list(names)]
