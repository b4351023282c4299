import ctypes
import json
import shutil
import subprocess
import sys
from dataclasses import fields
from typing import get_args, get_type_hints

import numpy as np
import pytest

import sbo
from sbo.exchange.c_source import c_source
from sbo.surrogate.model import atoms
from sbo.surrogate.model.expansion import Expansion, Term
from sbo.surrogate.model.warps import InputWarp, OutputWarp
from sbo.surrogate.outline import Input, Outline, Sum

STRICT_C = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Wmissing-prototypes", "-Werror", "-O1"]
INPUTS = (Input("a", 1, 100), Input("kind", 0, 1, ("p", "q")), Input("b", -2, 2))
COLUMNS, ATOMS = 4, 6
INPUT_WARP = InputWarp(np.array([1e-3, 0, 0, 0]), np.array([2.3, 0.5, 0.5, 0.1]), np.array([2.3, 0.5, 0.5, 2]))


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


def every_kind_of_atom(random):
    """Built from the source's own lists: a new type, field or shape fails here until the export knows it."""

    def ridge(inputs, shape):
        return atoms.RidgeAtoms(random.normal(size=(inputs, ATOMS)), random.normal(size=ATOMS), shape)

    values = {
        "directions": random.normal(size=(COLUMNS, ATOMS)),
        "offsets": random.normal(size=ATOMS),
        "factors": np.array([[-1, -1, -1], [0, -1, -1], [3, 3, -1], [0, 1, 3], [3, 3, 3], [2, 0, -1]]),
        "centres": random.uniform(-1, 1, (ATOMS, COLUMNS)),
        "amplitudes": random.random(4),
        "metric": random.normal(size=(COLUMNS, 3)),
        "amplitude": 1.7,
        "curvature": 0.4,
        "constant": 0.3,
        "linear": random.normal(size=COLUMNS),
        "matrix": np.cov(random.normal(size=(COLUMNS, 9))),
        "lengths": random.uniform(0.3, 2, COLUMNS),
        "shares": random.random(COLUMNS),
        "layers": (ridge(COLUMNS, "tanh"), ridge(ATOMS, "sine"), ridge(ATOMS, "softplus")),
    }
    centres, slopes = values["centres"][:4], (np.array([0, 3]), np.array([2, 1]))
    for shape in atoms.RADIAL_BENDS:
        yield f"sloped {shape}", atoms.SlopedAtoms(atoms.RadialAtoms(centres, values["metric"], 1.7, shape), *slopes)
    yield "sloped quadratic", atoms.SlopedAtoms(atoms.QuadraticAtoms(centres, values["amplitudes"]), *slopes)
    for kind in (kind for kind in get_args(atoms.Atoms) if kind is not atoms.SlopedAtoms):
        names = [field.name for field in fields(kind) if field.init]
        shapes = atoms.RIDGE_SHAPES if kind is atoms.RidgeAtoms else atoms.RADIAL_SHAPES
        for shape in shapes if "shape" in names else [""]:
            yield f"{kind.__name__} {shape}", kind(*(shape if name == "shape" else values[name] for name in names))


def every_kind_of_warp():
    assert [field.name for field in fields(InputWarp)] == ["floor", "centre", "radius"]
    for kind in get_args(get_type_hints(OutputWarp)["kind"]):
        for width in (0.7, -3.0):
            # The limits are close, so that predictions fall on both sides of each.
            values = {
                "kind": kind,
                "shift": 2.0,
                "width": width,
                "centre": 0.2,
                "spread": 1.3,
                "low": -1.0,
                "high": 1.5,
            }
            yield f"{kind} {width}", OutputWarp(*(values[field.name] for field in fields(OutputWarp)))


def test_every_atom_shape_and_warp_matches_python(path):
    random = np.random.default_rng(0)
    assert [field.name for field in fields(Expansion)] == ["inputs", "terms", "warp", "posterior"]
    origin, groups = np.zeros((1, COLUMNS)), every_kind_of_atom(random)
    terms = {name: Term(group, random.normal(size=group.values(origin).shape[1])) for name, group in groups}
    cases = {name: Expansion(INPUT_WARP, (term,), OutputWarp()) for name, term in terms.items()}
    line = (Term(atoms.PolynomialAtoms(np.array([[3]])), np.array([2.0])),)
    cases |= {name: Expansion(INPUT_WARP, line, warp) for name, warp in every_kind_of_warp()}
    cases["all terms"] = Expansion(INPUT_WARP, tuple(terms.values()), OutputWarp())
    write(Outline(INPUTS, tuple(Sum(name, (1.0,), (case,)) for name, case in cases.items())), path)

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
    with pytest.raises(ValueError, match=r"must end in \.c or \.onnx"):
        sbo.export(small_model, tmp_path / "model.py")
    with pytest.raises(ValueError, match="not fitted"):
        sbo.export(sbo.SigmoidRegressor(), tmp_path / "model.c")
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "sbo.exchange.onnx_graph", raising=False)
    with pytest.raises(ImportError, match="pip install onnx"):
        sbo.export(small_model, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
