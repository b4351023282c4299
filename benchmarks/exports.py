"""How closely, and how fast, exported models follow Python. Needs gcc, onnx and onnxruntime.

python -m benchmarks.exports [--rows 40 200] [--only NAME ...]
"""

import argparse
import ctypes
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime

import sbo
from problems.responses import RESPONSES

Predictor = Callable[[np.ndarray], np.ndarray]


def in_c(model: object, path: Path) -> Predictor:
    source, library = path.with_suffix(".c"), path.with_suffix(".so")
    sbo.export(model, source)
    subprocess.run(["gcc", "-std=c99", "-O2", "-shared", "-fPIC", source, "-o", library, "-lm"], check=True)
    function = getattr(ctypes.CDLL(str(library)), f"{path.name}_predict")
    function.argtypes = [ctypes.c_void_p] * 2

    def predict(X: np.ndarray) -> np.ndarray:
        y = np.zeros(len(X))
        inputs, outputs = X.ctypes.data, y.ctypes.data
        for row in range(len(X)):
            function(inputs + row * X.strides[0], outputs + row * y.itemsize)
        return y

    return predict


def in_onnx(model: object, path: Path) -> Predictor:
    sbo.export(model, path.with_suffix(".onnx"))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path.with_suffix(".onnx"), options)
    return lambda X: session.run(["y"], {"x": X})[0].ravel()


def compare(name: str, rows: int, folder: Path) -> str:
    """Python is also compared with itself row by row, which shows the rounding error that no export can avoid."""
    X, y, T, _ = RESPONSES[name].sample(rows, seed=0, tests=300)
    model, path = sbo.DictionaryRegressor(n_jobs=1).fit(X, y), folder / f"model_{name}_{rows}"
    expected, line = model.predict(T), f"{name:18}{rows:6}"
    sbo.save(model, path)
    assert (sbo.load(path).predict(T) == expected).all()
    for predict in (
        lambda X: np.concatenate([model.predict(x[None]) for x in X]),
        in_c(model, path),
        in_onnx(model, path),
    ):
        start = time.process_time()
        difference = np.abs(predict(T) - expected).max() / np.ptp(y)
        line += f"{difference:10.0e}{1e6 * (time.process_time() - start) / len(T):7.0f}"
    return line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[40, 200])
    parser.add_argument("--only", nargs="+", choices=list(RESPONSES), default=list(RESPONSES))
    options = parser.parse_args()
    print("The largest difference over the output's range, and CPU microseconds for each row")
    print(f"{'response':18}{'rows':>6}{'Python, one row':>17}{'C':>17}{'ONNX':>17}")
    with tempfile.TemporaryDirectory() as folder:
        for rows in options.rows:
            for name in options.only:
                print(compare(name, rows, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
