"""FMUs as FMPy, an independent importer, sees them."""

import ctypes
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import sbo
from sbo.cli.main import app
from sbo.exchange.fmu import compiler
from sbo.exchange.formats import writer_of
from sbo.surrogate.model import atoms
from sbo.surrogate.model.expansion import Expansion, Term
from sbo.surrogate.model.warps import InputWarp, OutputWarp
from sbo.surrogate.outline import Input, Outline, Sum
from tests.exchange.catalogue import COLUMNS, every_kind_of_expansion

fmpy = pytest.importorskip("fmpy")
from fmpy import fmi2, validation  # noqa: E402
from fmpy.fmi1 import FMICallException  # noqa: E402

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


class Part:
    """One instance, which takes rows of codes."""

    def __init__(self, path):
        assert validation.validate_fmu(str(path)) == []
        self.description, self.messages = fmpy.read_model_description(path), []
        self.inputs, self.outputs = (
            [v for v in self.description.modelVariables if v.causality == role] for role in ("input", "output")
        )
        self.unknowns = [v.valueReference for v in self.outputs]
        self.folder = path.with_name("unpacked")
        if not self.folder.exists():
            fmpy.extract(path, self.folder)
        self.fmu = fmi2.FMU2Slave(
            guid=self.description.guid,
            unzipDirectory=str(self.folder),
            modelIdentifier=self.description.coSimulation.modelIdentifier,
            instanceName="part %s",
        )
        self.callbacks = fmi2.fmi2CallbackFunctions()
        self.callbacks.logger = fmi2.fmi2CallbackLoggerTYPE(lambda *parts: self.messages.append(parts[-1].decode()))
        fmpy.logging.addLoggerProxy(ctypes.byref(self.callbacks))
        self.fmu.instantiate(callbacks=self.callbacks)
        self.fmu.setupExperiment(startTime=0)
        self.fmu.enterInitializationMode()
        self.fmu.exitInitializationMode()

    def set(self, row):
        for variable, code in zip(self.inputs, row, strict=True):
            setter = {"Real": self.fmu.setReal, "Boolean": self.fmu.setBoolean}.get(variable.type, self.fmu.setInteger)
            value = code if variable.type == "Real" else int(code) + (variable.type == "Enumeration")
            setter([variable.valueReference], [value])

    def read(self):
        return self.fmu.getReal(self.unknowns)

    def slopes(self):
        return [
            self.fmu.getDirectionalDerivative(self.unknowns, [v.valueReference], [1.0])
            for v in self.inputs
            if v.type == "Real"
        ]

    def check(self, codes, values, gradient):
        """Values to 1e-9 of their range; derivatives, across an input's range, to 1e-9 of the steepest."""
        found = [(self.set(row), self.read(), self.slopes())[1:] for row in codes]
        Y, J = np.array([y for y, _ in found]), np.array([j for _, j in found]).transpose(0, 2, 1)
        values, real = values.reshape(Y.shape), [v.type == "Real" for v in self.inputs]
        gradient, spans = gradient.reshape(*Y.shape, -1)[:, :, real], np.ptp(codes, axis=0)[real]
        wrong = np.abs(Y - values).max(axis=0) > 1e-9 * np.ptp(values, axis=0)
        wrong |= ~(np.abs((J - gradient) * spans).max(axis=(0, 2)) <= 1e-9 * np.abs(gradient * spans).max(axis=(0, 2)))
        assert [v.name for v, bad in zip(self.outputs, wrong, strict=True) if bad] == []
        for unknown, slopes in zip(self.description.outputs, gradient.transpose(1, 2, 0), strict=True):
            moving = np.array(self.inputs)[real][slopes.any(axis=1)]
            assert set(moving) <= set(unknown.dependencies)


def written(outline, path):
    path.write_bytes(writer_of(path)(outline, path.stem))
    return Part(path)


def check_model(model, T, path):
    codes = model.encoding_.codes(T) if hasattr(model, "encoding_") else np.asarray(T)
    Part(path).check(codes, model.predict(T), model.gradient(T))


@pytest.fixture(scope="module")
def panel_fmu(panel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fmu")
    sbo.save(panel[0], folder / "panel.sbo")
    result = CliRunner().invoke(app, ["export", str(folder / "panel.sbo"), str(folder / "panel.fmu")])
    assert result.exit_code == 0, result.output
    return folder / "panel.fmu"


@pytest.fixture
def no_compiler(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setitem(sys.modules, "ziglang", None)


def test_every_atom_shape_and_warp_has_the_values_and_slopes_of_python(tmp_path):
    (outline, cases), random = every_kind_of_expansion(), np.random.default_rng(1)
    a, kind, b = random.uniform(-10, 200, 100), random.integers(2, size=100), random.uniform(-4, 4, 100)
    X = np.column_stack([a, kind == 0, kind == 1, b])
    values = np.column_stack([case.predict(X) for case in cases.values()])
    gradient = np.stack([case.gradient(X)[:, [0, 1, 3]] for case in cases.values()], axis=1)
    written(outline, tmp_path / "all.fmu").check(np.column_stack([a, kind, b]), values, gradient)


def test_slopes_hold_at_centres_and_kinks_and_the_structure_names_only_what_is_read(tmp_path):
    plain, one = InputWarp(np.zeros(COLUMNS), np.zeros(COLUMNS), np.ones(COLUMNS)), np.ones(1)
    groups = [atoms.RidgeAtoms(np.eye(COLUMNS, 1), np.zeros(1), shape) for shape in atoms.RIDGE_SHAPES]
    groups += [atoms.RadialAtoms(np.zeros((1, COLUMNS)), np.eye(COLUMNS), 1.0, shape) for shape in atoms.RADIAL_SHAPES]
    groups += [atoms.PolynomialAtoms(np.array([[3, 1, -1]])), atoms.CONSTANT]
    cases = [Expansion(plain, (Term(group, one),), OutputWarp()) for group in groups]
    inputs = tuple(Input(name, -1, 1) for name in "abcd")
    part = written(Outline(inputs, tuple(Sum("y", (1.0,), (case,)) for case in cases)), tmp_path / "kinks.fmu")
    for x in (0.0, 1.0, -1.0, 1e-9):
        part.set(row := np.full(COLUMNS, x))
        expected = np.vstack([case.gradient(row[None]) for case in cases])
        np.testing.assert_allclose(np.transpose(part.slopes()), expected, rtol=1e-12, atol=1e-14)
    reads = ["".join(v.name for v in unknown.dependencies) for unknown in part.description.outputs]
    assert reads == ["a"] * len(atoms.RIDGE_SHAPES) + ["abcd"] * len(atoms.RADIAL_SHAPES) + ["bd", ""]


def test_fitted_regressors_match_python(fitted, tmp_path):
    sbo.export(fitted[0], tmp_path / "beam.fmu")
    check_model(*fitted, tmp_path / "beam.fmu")


def test_curves_among_single_outputs_match_python(curves, tmp_path):
    sbo.export(curves[0], tmp_path / "beam.fmu")
    check_model(*curves, tmp_path / "beam.fmu")


def test_a_study_gives_types_starts_ranges_and_units_and_inactive_inputs_have_no_effect(panel, panel_fmu):
    model, space, X = panel
    check_model(model, space.to_frame(X), panel_fmu)
    part = Part(panel_fmu)
    found = {v.name: v for v in part.description.modelVariables}
    assert {name: (v.type, v.unit) for name, v in found.items()} == {
        **dict.fromkeys(("kind", "core"), ("Enumeration", None)),
        **dict.fromkeys(("gauge", "depth"), ("Real", "mm")),
        "span": ("Real", "m"),
        "ribs": ("Integer", None),
        "braced": ("Boolean", None),
        "pitch": ("Real", None),
        "mass": ("Real", "kg"),
        "stress": ("Real", "N/mm²"),
    }
    items = {int(item.value): item.name for item in found["kind"].declaredType.items}
    assert items == {1: "cored", 2: "flat", 3: "ribbed"}
    assert [found[name].start for name in ("kind", "span", "braced", "gauge")] == ["3", "1.25", "true", "1.5"]
    assert (found["gauge"].min, found["gauge"].max, found["ribs"].min, found["ribs"].max) == ("0.8", "2.0", "1", "6")
    base = {unit.name: unit.baseUnit for unit in part.description.unitDefinitions}["N/mm²"]
    assert (base.kg, base.m, base.s, base.factor) == (1, -1, -2, 1e6)
    assert part.fmu.getInteger([found["kind"].valueReference]) == [3]
    assert part.fmu.getBoolean([found["braced"].valueReference]) == [1]


@pytest.mark.parametrize("interface", ["ModelExchange", "CoSimulation"])
def test_a_simulation_follows_a_ramp(panel, panel_fmu, interface):
    model, space, X = panel
    ramp = np.array([(0.0, 1.2), (1.0, 2.8)], dtype=[("time", float), ("span", float)])
    starts = {"kind": 3, "gauge": 1.5, "core": 1, "ribs": 3, "braced": False, "pitch": 0.4, "depth": 20.0}
    result = fmpy.simulate_fmu(
        str(panel_fmu),
        fmi_type=interface,
        input=ramp,
        start_values=starts,
        output_interval=0.125,
        output=["span", "mass"],
    )
    rows = space.to_frame(X[: len(result)]).assign(**starts | {"kind": "ribbed", "core": "balsa"}, span=result["span"])
    assert np.ptp(result["span"]) >= 1.39
    np.testing.assert_allclose(result["mass"], model.predict(rows)[:, 0], rtol=1e-9)


def test_instances_are_apart_and_states_are_restored(panel, panel_fmu):
    model, space, X = panel
    codes, first, second = model.encoding_.codes(space.to_frame(X)), Part(panel_fmu), Part(panel_fmu)
    at_start = first.read()
    first.set(codes[0])
    before, saved = first.read(), first.fmu.getFMUstate()
    assert second.read() == at_start != before
    second.fmu.setFMUstate(second.fmu.deSerializeFMUstate(first.fmu.serializeFMUstate(saved)))
    first.set(codes[1])
    assert second.read() == before != first.read()
    first.fmu.setFMUstate(saved)
    assert first.read() == before
    reals, seed = [v.valueReference for v in first.inputs if v.type == "Real"], np.array([0.5, -2, 3, 7])
    mixed = first.fmu.getDirectionalDerivative(first.unknowns[::-1], reals, seed)
    np.testing.assert_allclose(mixed[::-1], seed @ first.slopes(), rtol=1e-9)
    first.fmu.freeFMUstate(saved)
    first.fmu.reset()
    assert first.read() == at_start


def test_a_bad_call_is_refused_by_name_and_extrapolation_is_told_once(panel_fmu):
    part = Part(panel_fmu)
    fmu, before, reference = part.fmu, part.read(), {v.name: v.valueReference for v in part.inputs}
    for call, arguments, message in [
        (fmu.setReal, ([reference["span"]], [np.nan]), "span = nan is not finite"),
        (fmu.setInteger, ([reference["kind"]], [0]), "kind = 0 is not an item"),
        (fmu.setInteger, ([reference["kind"]], [4]), "kind = 4 is not an item"),
        (fmu.setReal, (part.unknowns, [1, 1]), "no input of this type has the value reference 8"),
        (fmu.getReal, ([10],), "no real variable has the value reference 10"),
        (fmu.getDirectionalDerivative, (part.unknowns, [reference["ribs"]], [1]), "no real input"),
        (fmu.deSerializeFMUstate, (bytes(200),), "no state of this FMU"),
    ]:
        with pytest.raises(FMICallException):
            call(*arguments)
        assert message in part.messages.pop()
    assert part.read() == before
    fmu.setInteger([reference["kind"]], [2])
    for span in (5, 6):
        fmu.setReal([reference["span"], reference["depth"]], [span, 0])
        part.read()
    assert part.messages == ["span = 5 is outside the range that the model was fitted on; it extrapolates"]


def test_names_and_units_stay_text(tmp_path):
    names = [
        '*/ int x; /* "a"',
        "a\nb",
        "a b",
        "a\tb",
        "<σ> & 'µ' ]]> 100%s #r1#",
        "what??/ \\",
        "",
        "Choice1",
        "t [ms]",
    ]
    inputs = (Input(names[0], 0, 8, tuple(names)), *(Input(name, 0, 1) for name in names[1:]))
    constant = Expansion(InputWarp(np.zeros(17), np.zeros(17), np.ones(17)), (), OutputWarp(centre=2.0))
    units = {"a b": '"/><x a="\x00', names[4]: "*/ µ"}
    part = written(Outline(inputs, (Sum("a b", (1.0,), (constant,)),), units=units), tmp_path / "2nd wing-é&.fmu")
    expected = [names[0], "a b_3", "a b", "a b_4", *names[4:6], "unnamed", "Choice1", "t [ms]", "a b_2"]
    assert [v.name for v in part.description.modelVariables] == expected
    assert [v.unit for v in part.inputs if v.unit] == ['"/><x a="', "*/ µ", "ms"]
    choice = part.inputs[0].declaredType
    assert choice.name not in expected and len({item.name for item in choice.items}) == len(names)
    assert (part.description.modelName, part.fmu.modelIdentifier) == ("2nd wing-é&", "model_2nd_wing")
    part.fmu.setReal([4], [7.0])
    assert part.read() == [2.0]
    assert part.messages[0].startswith("<σ> & 'µ' ]]> 100%s ##r1## = 7 is outside")


def test_the_sources_agree_with_the_headers_of_the_standard(panel_fmu):
    """FMPy brings the headers. A function that differs from its declaration there is an error."""
    sources, headers = Part(panel_fmu).folder / "sources", Path(fmpy.__file__).with_name("c-code")
    strict = ["cc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Werror", "-fsyntax-only"]
    subprocess.run([*strict, sources / "panel.c"], check=True)
    subprocess.run([*strict, "-Wmissing-prototypes", f"-I{headers}", sources / "panel.c"], check=True)


def test_the_bytes_are_reproducible_and_only_an_own_fmu_is_replaced(panel_fmu, tmp_path):
    command = ["export", str(panel_fmu.with_suffix(".sbo")), str(tmp_path / "panel.fmu")]
    with zipfile.ZipFile(tmp_path / "panel.fmu", "w") as archive:
        archive.writestr("modelDescription.xml", "<fmiModelDescription/>")
    assert "is no model that sbo exported" in CliRunner().invoke(app, command).output
    (tmp_path / "panel.fmu").write_bytes(panel_fmu.read_bytes()[:1000])
    assert CliRunner().invoke(app, command).exit_code == 0
    assert (tmp_path / "panel.fmu").read_bytes() == panel_fmu.read_bytes()


def test_without_a_compiler_the_sources_are_written_and_the_remedy_is_told(small_model, tmp_path, no_compiler):
    with pytest.warns(UserWarning, match="sources but no binary.*pip install ziglang"):
        sbo.export(small_model, tmp_path / "part.fmu")
    assert validation.validate_fmu(str(tmp_path / "part.fmu")) == []
    assert fmpy.supported_platforms(str(tmp_path / "part.fmu")) == ["c-code"]


def test_mistakes_are_named_before_the_model_is_read(tmp_path, no_compiler):
    with pytest.raises(ImportError, match="win64 needs a C compiler for it: pip install ziglang"):
        sbo.export("absent.sbo", tmp_path / "part.fmu", platforms="win64")
    with pytest.raises(ValueError, match="one of win64, linux64, darwin64, not 'windows'"):
        sbo.export("absent.sbo", tmp_path / "part.fmu", platforms=["windows"])
    with pytest.raises(ValueError, match="only an FMU has binaries"):
        sbo.export("absent.sbo", tmp_path / "part.c", platforms=["win64"])


def test_a_compiler_that_fails_is_quoted_and_the_old_file_stays(small_model, tmp_path, monkeypatch):
    monkeypatch.setattr(compiler, "_compiler", lambda platform: ["cc", "-include", "absent.h"])
    (tmp_path / "part.fmu").write_text("old")
    with pytest.raises(RuntimeError, match=r"(?s)failed on the FMU.*absent\.h.*pip install ziglang"):
        sbo.export(small_model, tmp_path / "part.fmu")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_zig_builds_for_every_platform(small_model, tmp_path):
    pytest.importorskip("ziglang")
    sbo.export(small_model, tmp_path / "part.fmu", platforms=list(compiler.PLATFORMS))
    check_model(small_model, np.random.default_rng(0).random((20, 2)), tmp_path / "part.fmu")
    with zipfile.ZipFile(tmp_path / "part.fmu") as archive:
        windows, mac = archive.read("binaries/win64/part.dll"), archive.read("binaries/darwin64/part.dylib")
    assert windows.startswith(b"MZ") and b"fmi2GetDirectionalDerivative\0" in windows
    assert mac.startswith(b"\xcf\xfa\xed\xfe")
