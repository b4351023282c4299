import numpy as np
import pandas as pd
import pytest

import sbo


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
