"""SMT's models that take gradients or two fidelities, each under a few settings.

Each is a function of the training data that returns its predictor.
"""

import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from joblib import Memory

from benchmarks.models.contest import relative_error

Predictor = Callable[[np.ndarray], np.ndarray]
# Kriging on more rows than this, with its extra points, takes many minutes.
MOST_KRIGED = 500


def _enhanced(kind: str, X: np.ndarray, y: np.ndarray, slopes: np.ndarray, **options) -> Predictor:
    from smt import design_space, surrogate_models

    low, width, mean, deviation = X.min(axis=0), np.ptp(X, axis=0), y.mean(), y.std()
    U, box = (X - low) / width, np.tile([0.0, 1.0], (X.shape[1], 1))
    if kind == "GEKPLS":
        options |= {"design_space": design_space.DesignSpace(box), "theta0": [1e-2] * options["n_comp"]}
    elif kind != "GENN":
        options |= {"xlimits": box, "extrapolate": True, "nonlinear_maxiter": 20, "approx_order": 2}
    model = getattr(surrogate_models, kind)(print_global=False, **options)
    model.set_training_values(U, (y - mean) / deviation)
    for column in range(X.shape[1]):
        model.set_training_derivatives(U, slopes[:, [column]] * width[column] / deviation, column)
    model.train()
    return lambda T: mean + deviation * model.predict_values((T - low) / width).ravel()


def _timed(peer: Callable[..., Predictor], data: tuple, T: np.ndarray) -> tuple[np.ndarray, float]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        started = time.process_time()
        predictor = peer(*data)
        seconds = time.process_time() - started
        return predictor(T), seconds


def best_peer(
    peers: dict, data: tuple, T: np.ndarray, truth: np.ndarray, cache: Path | None
) -> tuple[float, float, str]:
    """The least test error of any of them, with its CPU seconds and its name."""
    found = {name: Memory(cache, verbose=0).cache(_timed)(peer, data, T) for name, peer in peers.items()}
    return min((relative_error(predicted, truth), seconds, name) for name, (predicted, seconds) in found.items())


def gradient_peers(n_rows: int, n_inputs: int) -> dict[str, Callable[..., Predictor]]:
    network = partial(_enhanced, "GENN", alpha=0.05, is_backtracking=True, seed=0)
    peers = {
        "GENN": partial(_enhanced, "GENN", seed=0),
        "GENN long": partial(network, hidden_layer_sizes=[24, 24], num_iterations=2000, lambd=0.001),
    }
    for components, extra in [(2, 0), (2, 2), (min(n_inputs, 4), min(n_inputs, 4))]:
        if n_rows * (1 + extra) <= MOST_KRIGED:
            options = {"n_comp": components, "extra_points": extra, "delta_x": 1e-2}
            peers[f"GEKPLS {components}+{extra}"] = partial(_enhanced, "GEKPLS", **options)
    if n_inputs <= 3:
        # First as in SMT's own example for the engine, then with its default smoothing.
        bare = {"energy_weight": 0.0, "regularization_weight": 0.0}
        for name, options in {"": bare, " smooth": {}}.items():
            peers[f"RMTB{name}"] = partial(_enhanced, "RMTB", num_ctrl_pts=15, **options)
            peers[f"RMTC{name}"] = partial(_enhanced, "RMTC", num_elements=6, **options)
    return peers


def _cokriged(coarse_X: np.ndarray, coarse_y: np.ndarray, X: np.ndarray, y: np.ndarray, **options) -> Predictor:
    from smt.applications.mfk import MFK

    model = MFK(print_global=False, theta0=[1e-1] * X.shape[1], **options)
    model.set_training_values(coarse_X, coarse_y, name=0)
    model.set_training_values(X, y)
    model.train()
    return lambda T: model.predict_values(T).ravel()


def fidelity_peers() -> dict[str, Callable[..., Predictor]]:
    return {"MFK": _cokriged, "MFK Matern": partial(_cokriged, corr="matern52")}
