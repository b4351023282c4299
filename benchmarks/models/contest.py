"""The tables, the peers, and the timed fit that the benchmarks share."""

import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

# The number of inputs, which come first in each file, and the output that is fitted.
TABLES = {
    "yacht": (6, "residuary_resistance"),
    "concrete": (8, "strength"),
    "b777_engine": (3, "sfc"),
    "framed_bike_frames": (37, "Sim_1_Safety_Factor"),
    "sarcos": (21, "torque1"),
    "pumadyn32nm": (32, "y"),
    "ic_fault": (3, "y2"),
    "kin40k": (8, "y"),
    "airfoil_rans_cd": (16, "cd"),
}


def read_split(folder: Path, name: str) -> list:
    """X and y of NAME_train.csv, then of NAME_test.csv; either may be compressed."""
    n_inputs, output = TABLES[name]
    parts = []
    for part in ("train", "test"):
        if not (paths := sorted(folder.glob(f"{name}_{part}.csv*"))):
            raise SystemExit(f"{folder} has no {name}_{part}.csv")
        frame = pd.read_csv(paths[0])
        parts += [frame.iloc[:, :n_inputs], frame[output].to_numpy(float)]
    return parts


class Kriging(RegressorMixin, BaseEstimator):
    """SMT's KRG with its defaults."""

    def fit(self, X, y):
        from smt.surrogate_models import KRG

        self.model_ = KRG(print_global=False)
        self.model_.set_training_values(np.asarray(X), y)
        self.model_.train()
        return self

    def predict(self, X):
        return self.model_.predict_values(np.asarray(X)).ravel()


def _scaled(model):
    return TransformedTargetRegressor(make_pipeline(StandardScaler(), model), transformer=StandardScaler())


def gaussian_process(n_inputs: int):
    kernel = kernels.ConstantKernel() * kernels.Matern(np.ones(n_inputs), nu=2.5)
    return _scaled(GaussianProcessRegressor(kernel + kernels.WhiteKernel(1e-2, (1e-10, 10))))


def network(n_rows: int):
    small = {"hidden_layer_sizes": 50, "activation": "tanh", "solver": "lbfgs", "alpha": 0.01, "max_iter": 2000}
    large = {"hidden_layer_sizes": (128, 128), "early_stopping": True, "n_iter_no_change": 20, "max_iter": 400}
    return _scaled(MLPRegressor(**small if n_rows < 2000 else large, random_state=0))


def trees(n_rows: int):
    leaf = int(np.clip(n_rows // 20, 2, 20))
    return HistGradientBoostingRegressor(max_iter=500, min_samples_leaf=leaf, early_stopping=False, random_state=0)


def relative_error(predicted: np.ndarray, truth: np.ndarray) -> float:
    return float(np.sqrt(np.mean((predicted - truth) ** 2)) / truth.std())


def timed_fit(model, X, y, T, truth, **further) -> tuple[float, float]:
    """Fit the model; return its test error and the CPU seconds of the fit."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        started = time.process_time()
        model.fit(X, y, **further)
        seconds = time.process_time() - started
    return relative_error(model.predict(T), truth), seconds


def judged(model, X, y, T, truth, **further) -> dict[str, float]:
    """The test error, the CPU seconds, the stated error over the true one, and the share in the 95% intervals."""
    error, seconds = timed_fit(model, X, y, T, truth, **further)
    low, high = model.predict_interval(T)
    stated = model.cv_rmse_[0] / truth.std() / error
    return {"error": error, "seconds": seconds, "stated": stated, "cover": np.mean((low <= truth) & (truth <= high))}


def summary(rows: list[dict[str, float]], ratios: list[str]) -> str:
    """Geometric means of the ratios, each taken as at most ten either way, with their ranges."""
    table = pd.DataFrame(rows)
    means = np.exp(np.log(table[ratios].clip(0.1, 10)).mean())
    parts = [f"{name} {means[name]:.2f} ({table[name].min():.2f} to {table[name].max():.3g})" for name in ratios]
    return f"{', '.join(parts)}, median cover {table.cover.median():.2f}, median {table.seconds.median():.1f} s"
