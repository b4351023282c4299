import numpy as np
import pandas as pd
import pytest

import sbo
from sbo.study.setup import load_setup


def beam_table(rows, seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "width": random.uniform(0.01, 0.08, rows),
            "material": random.choice(["steel", "titanium", "aluminium"], rows),
            "load": random.uniform(1e3, 1e5, rows),
            "angle": random.uniform(-1, 1, rows),
        }
    )
    stiffness = X.material.map({"steel": 210, "titanium": 110, "aluminium": 70}).astype(float)
    Y = pd.DataFrame({"deflection": X.load / stiffness / X.width**2, "twist": np.sin(3 * X.angle) + 10 * X.width})
    return X, Y


@pytest.fixture(scope="session", params=["dictionary", "sigmoid", "incremental"])
def fitted(request):
    """A regressor of each kind, and rows that it was not fitted on."""
    (X, Y), (T, _) = beam_table(40, 0), beam_table(100, 1)
    if request.param == "dictionary":
        return sbo.DictionaryRegressor().fit(X, Y), T
    X, T = X.drop(columns="material"), T.drop(columns="material")
    if request.param == "sigmoid":
        return sbo.SigmoidRegressor(n_atoms=4).fit(X, Y), T
    return sbo.IncrementalRegressor(n_atoms=2).fit(X.to_numpy(), Y.twist.to_numpy()), T.to_numpy()


@pytest.fixture(scope="session")
def small_model():
    X = np.random.default_rng(0).random((20, 2))
    return sbo.SigmoidRegressor(n_atoms=2).fit(X, np.sin(3 * X[:, 0]) + X[:, 1])


@pytest.fixture(scope="session")
def curves():
    """A model of two curves whose columns alternate, with a single output amid them; and further rows."""
    (X, Y), (T, _) = beam_table(60, 0), beam_table(50, 1)
    columns = {}
    for step, t in enumerate(np.linspace(0.1, 3, 60)):
        columns[f'*/ "peak" {step}'] = Y.deflection / (0.3 + (t - 1.5 - X.angle) ** 2)
        columns[f"wave({t:.2f})"] = np.sin(t * (4 + X.angle) + 20 * X.width)
        columns |= {"twist": Y.twist}
    return sbo.DictionaryRegressor(effort=0.25).fit(X, pd.DataFrame(columns)), T


PANEL = """[variables]
kind = { options = ["flat", "ribbed", "cored"], start = "ribbed" }
gauge = { options = [0.8, 1.5, 2], unit = "mm" }
span = { min = 1, max = 3, start = 1.25, unit = "m" }
core = { options = ["foam", "balsa"], when = 'kind not in ("flat", "ribbed")' }
ribs = { type = "integer", min = 1, max = 6, when = 'kind != "flat" and 1 < gauge' }
braced = { type = "binary", start = true, when = 'ribs != 2 or core == "balsa"' }
pitch = { min = 0.1, max = 0.5, step = 0.1, when = "not braced or 2 <= ribs < 5" }
depth = { min = 10, max = 40, unit = "mm", when = "pitch > 0.3 or gauge in (0.8,)" }
[objectives]
mass = { goal = "minimize", unit = "kg" }
[constraints]
stress = { max = 200, unit = "N/mm²" }
"""


@pytest.fixture(scope="session")
def panel(tmp_path_factory):
    """A model of a study with every type of variable and of condition; its space; and designs that are not at rest."""
    study = tmp_path_factory.mktemp("panel") / "study.toml"
    study.write_text(PANEL, encoding="utf-8")
    space, random = load_setup(study).space, np.random.default_rng(0)
    X = space.from_unit(random.random((260, len(space.free))), snap=False)
    X = space.nearest(X)
    rows = space.to_frame(space.canonical(X[:60])).infer_objects()
    mass = rows.span * rows.gauge * (1 + rows.ribs * rows.depth / 100) + rows.braced + (rows.core == "foam")
    rows = rows.assign(mass=mass, stress=100 * rows.span**2 / rows.gauge + rows.pitch * (rows.kind == "cored"))
    return sbo.fit_table(rows, study=study, effort=0.25), space, X[60:]
