"""A model of a study ignores inactive inputs, as the study does."""

import numpy as np
import pandas as pd
import pytest
from pymoo.core.problem import ElementwiseProblem
from pymoo.core.variable import Binary, Real
from pymoo.optimize import minimize

import sbo


def test_a_saved_model_rests_what_the_study_rests(panel, tmp_path):
    model, space, X = panel
    sbo.save(model, tmp_path / "panel.sbo")
    model = sbo.load(tmp_path / "panel.sbo")
    given, rested = (space.to_frame(own)[list(model.feature_names_in_)] for own in (X, space.canonical(X)))
    active = space.active(X)[:, [space.names.index(name) for name in given]]
    assert active.any(axis=0).all() and active.all(axis=0).sum() == 3
    np.testing.assert_array_equal(model.encoding_.rested(model.encoding_.codes(given))[1], active)
    np.testing.assert_array_equal(
        model.encoding_.rested(model.encoding_.codes(given))[0], model.encoding_.codes(rested)
    )
    np.testing.assert_array_equal(model.predict(given, return_std=True), model.predict(rested, return_std=True))
    slopes = model.gradient(given)[:, 0]
    assert not slopes[~active].any() and slopes[active[:, -1], -1].all()


@pytest.mark.parametrize(("kinds", "expected"), [(["flat"], [0, 1]), (["flat", "ribbed"], [1, 1])])
def test_a_test_of_a_variable_that_is_no_input_holds_unless_it_never_did(tmp_path, kinds, expected):
    (tmp_path / "study.toml").write_text(
        """[variables]
        kind = { options = ["flat", "ribbed"] }
        braced = { type = "binary" }
        depth = { min = 1, max = 3, when = 'kind == "ribbed" or braced' }
        [objectives]
        mass = "minimize"
        """
    )
    rows = pd.DataFrame({"kind": np.resize(kinds, 12), "braced": np.arange(12) // 6, "depth": np.linspace(1, 3, 12)})
    model = sbo.fit_table(
        rows.assign(mass=rows.braced * rows.depth), inputs="braced,depth", study=tmp_path / "study.toml"
    )
    assert model.encoding_.rested(np.array([[0, 3.0], [1, 3.0]]))[1][:, 1].tolist() == expected


def test_the_models_of_a_result_ignore_them_too():
    class Strut(ElementwiseProblem):
        def _evaluate(self, x, out):
            out["F"] = x["span"] + (np.sin(x["depth"]) if x["braced"] else 0.5)

    problem = Strut(vars={"span": Real(bounds=(0, 1)), "braced": Binary(), "depth": Real(bounds=(1, 3))})
    model = minimize(problem, sbo.SBO(when={"depth": "braced"}, initial=10), ("n_evals", 10), seed=1).models["f1"]
    y = model.predict(pd.DataFrame({"span": 0.5, "braced": [0, 0, 1, 1], "depth": [1.2, 2.8, 1.2, 2.8]}))
    assert y[0] == y[1] and y[2] > y[3] + 0.1
