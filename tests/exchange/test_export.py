import ctypes
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import sbo
from sbo.exchange.c_source import c_source
from sbo.surrogate.model.expansion import Expansion
from sbo.surrogate.model.warps import InputWarp, OutputWarp
from sbo.surrogate.outline import Input, Outline, Sum
from tests.exchange.catalogue import INPUT_WARP, INPUTS, every_kind_of_expansion

STRICT_C = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Wmissing-prototypes", "-Werror", "-O1"]


def compiled(path):
    if not shutil.which("gcc"):
        pytest.skip("needs gcc")
    library = path.with_suffix(".so")
    subprocess.run(["gcc", *STRICT_C, "-shared", "-fPIC", path, "-o", library, "-lm"], check=True)
    return ctypes.CDLL(str(library))


def run_c(path, codes):
    library = compiled(path)
    codes = np.ascontiguousarray(codes, float)
    Y = np.zeros((len(codes), ctypes.c_int.in_dll(library, f"{path.stem}_output_count").value))
    predict = getattr(library, f"{path.stem}_predict")
    statuses = [predict(x.ctypes, y.ctypes) for x, y in zip(codes, Y, strict=True)]
    assert statuses == np.isnan(Y).any(axis=1).tolist()
    return Y


def run_onnx(path, codes):
    pytest.importorskip("onnx").checker.check_model(path, full_check=True)
    runtime = pytest.importorskip("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    return runtime.InferenceSession(path, options).run(["y"], {"x": np.asarray(codes, float)})[0]


@pytest.fixture(params=["c", "onnx"])
def path(request, tmp_path):
    if request.param == "onnx":
        pytest.importorskip("onnx")
    return tmp_path / f"beam.{request.param}"


def run(path, codes):
    return (run_c if path.suffix == ".c" else run_onnx)(path, codes)


def write(outline, path):
    if path.suffix == ".c":
        path.write_bytes(c_source(outline, path.stem))
    else:
        from sbo.exchange.onnx_graph import onnx_graph

        path.write_bytes(onnx_graph(outline, path.stem))


def test_every_atom_shape_and_warp_matches_python(path):
    (outline, cases), random = every_kind_of_expansion(), np.random.default_rng(1)
    write(outline, path)

    a, kind, b = random.uniform(-10, 200, 300), random.integers(2, size=300), random.uniform(-4, 4, 300)
    exported = run(path, np.column_stack([a, kind, b]))
    for (name, case), column in zip(cases.items(), exported.T, strict=True):
        expected = case.predict(np.column_stack([a, kind == 0, kind == 1, b]))
        assert np.abs(column - expected).max() <= 1e-12 * np.ptp(expected), name


def test_fitted_regressors_match_python(fitted, path):
    model, T = fitted
    sbo.export(model, path)
    expected = model.predict(T).reshape(len(T), -1)
    exported = run(path, model.encoding_.codes(T) if hasattr(model, "encoding_") else T)
    assert (np.abs(exported - expected).max(axis=0) <= 1e-9 * np.ptp(expected, axis=0)).all()


def test_a_very_smooth_response_matches_too(path):
    """Its fit is nearly singular, and its weights would be huge and cancel."""
    X, T = np.random.default_rng(0).uniform(-2, 2, (2, 90, 2))
    y = np.sin(X[:, 0]) * np.exp(X[:, 1] / 2) + np.cos(X.sum(axis=1))
    model = sbo.DictionaryRegressor().fit(X, y)
    sbo.export(model, path)
    assert np.abs(run(path, T).ravel() - model.predict(T)).max() <= 1e-9 * np.ptp(y)


def test_curves_among_single_outputs_match_python(curves, path):
    model, T = curves
    assert [(curve.warp.kind, bool(curve.bands)) for curve in model.curves_] == [("log", True), ("identity", True)]
    sbo.export(model, path)
    expected, codes = model.predict(T), model.encoding_.codes(T)
    assert (np.abs(run(path, codes) - expected).max(axis=0) <= 1e-9 * np.ptp(expected, axis=0)).all()
    assert np.isnan(run(path, np.full((1, codes.shape[1]), np.nan))).all()


def test_inactive_inputs_have_no_effect(panel, path):
    model, space, X = panel
    sbo.export(model, path)
    expected = model.predict(space.to_frame(space.canonical(X)))
    exported = run(path, model.encoding_.codes(space.to_frame(X)))
    assert (np.abs(exported - expected).max(axis=0) <= 1e-9 * np.ptp(expected, axis=0)).all()


def test_a_constant_is_exact_and_invalid_rows_give_nan(path):
    constant = Expansion(INPUT_WARP, (), OutputWarp(centre=1e9 + 0.1, spread=0.0))
    write(Outline(INPUTS, (Sum("y", (1.0,), (constant,)),)), path)
    rows = [[1, 1, 0], [np.nan, 0, 0], [1, 0, np.inf], [1, 2, 0], [1, -1, 0], [1, 0.5, 0]]
    np.testing.assert_array_equal(run(path, rows).ravel(), [1e9 + 0.1, *[np.nan] * 5])


def test_names_stay_text(path):
    names = ['*/ int x; /* "a"', "line\nbreak \\", "what??/", "σ [µm²] 100%s", "é1"]
    inputs = tuple(Input(name, 0, 1, tuple(names)) for name in names)
    warp = InputWarp(np.zeros(25), np.zeros(25), np.ones(25))
    write(Outline(inputs, (Sum(names[0], (1.0,), (Expansion(warp, (), OutputWarp()),)),)), path)
    if path.suffix == ".c":
        found = [name.decode() for name in (ctypes.c_char_p * 5).in_dll(compiled(path), "beam_input_names")]
    else:
        metadata = {entry.key: entry.value for entry in sys.modules["onnx"].load(path).metadata_props}
        found = json.loads(metadata["inputs"])
        assert json.loads(metadata["categories"])[names[0]] == names
    assert found == names


@pytest.mark.parametrize(("name", "function"), [("2nd wing-é.c", "model_2nd_wing_predict"), ("翼.C", "model_predict")])
def test_any_file_name_gives_a_c_identifier(small_model, tmp_path, name, function):
    sbo.export(small_model, tmp_path / name)
    assert hasattr(compiled((tmp_path / name).rename(tmp_path / "renamed.c")), function)


def test_mistakes_are_named_and_leave_no_file(small_model, tmp_path, monkeypatch):
    with pytest.raises(ValueError, match=r"must end in \.c, \.onnx or \.fmu"):
        sbo.export(small_model, tmp_path / "model.py")
    with pytest.raises(ValueError, match="not fitted"):
        sbo.export(sbo.SigmoidRegressor(), tmp_path / "model.c")
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "sbo.exchange.onnx_graph", raising=False)
    with pytest.raises(ImportError, match="pip install onnx"):
        sbo.export(small_model, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
