import copy
import io
import json
import pickle
import zipfile
from dataclasses import fields
from typing import get_args

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import sbo
from sbo.exchange import model_file
from sbo.exchange.plain_data import TAGS
from sbo.surrogate.model.atoms import Atoms


@pytest.fixture
def saved(small_model, tmp_path):
    sbo.save(small_model, tmp_path / "model.sbo")
    return tmp_path / "model.sbo"


def rewrite(path, manifest=None, members=None):
    with zipfile.ZipFile(path) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    contents["model.json"] = json.dumps(json.loads(contents["model.json"]) | (manifest or {}))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (contents | (members or {})).items():
            archive.writestr(name, content)


def test_a_loaded_model_is_identical(fitted, tmp_path):
    model, T = fitted
    sbo.save(model, tmp_path / "first.sbo")
    loaded = sbo.load(str(tmp_path / "first.sbo"))
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    for rows in (T, T[:1]):
        np.testing.assert_array_equal(loaded.predict(rows), model.predict(rows))
        np.testing.assert_array_equal(loaded.gradient(rows), model.gradient(rows))
    if isinstance(model, sbo.DictionaryRegressor):
        np.testing.assert_array_equal(loaded.predict(T, return_std=True), model.predict(T, return_std=True))
    sbo.save(loaded, tmp_path / "second.sbo")
    assert (tmp_path / "first.sbo").read_bytes() == (tmp_path / "second.sbo").read_bytes()


def test_added_attributes_come_back(small_model, tmp_path):
    model = copy.copy(small_model)
    model.notes_ = {"type": ("µm", [None, True]), 3: float("inf"), "count": np.int64(2)}
    sbo.save(model, tmp_path / "model.sbo")
    assert sbo.load(tmp_path / "model.sbo").notes_ == model.notes_


def test_damage_is_refused_or_harmless(saved, small_model):
    content, random, T = saved.read_bytes(), np.random.default_rng(0), np.eye(2)
    refused = 0
    for position in random.integers(len(content), size=150):
        flipped = bytearray(content)
        flipped[position] ^= 1 << random.integers(8)
        for damaged in (flipped, content[:position]):
            saved.write_bytes(damaged)
            try:
                np.testing.assert_array_equal(sbo.load(saved).predict(T), small_model.predict(T))
            except ValueError as error:
                assert str(error).startswith((f"{saved} is damaged", f"{saved} is not an sbo model"))
                refused += 1
    assert refused > 250


def test_a_newer_version_says_so(saved):
    rewrite(saved, {"version": 3, "state": "in a form that is still unknown"})
    with pytest.raises(ValueError, match="format version 3, from a newer sbo"):
        sbo.load(saved)


@pytest.mark.parametrize("content", [b"", b"x,y\n1,2\n", pickle.dumps({"a": 1}), b"PK\x05\x06" + bytes(18)])
def test_other_files_are_not_models(saved, content):
    saved.write_bytes(content)
    with pytest.raises(ValueError, match="not an sbo model file"):
        sbo.load(saved)


@pytest.mark.parametrize("name", ["pathlib.Path", "Stack", "sbo.surrogate.model.stack.Stack"])
def test_only_the_tagged_classes_are_built(saved, name):
    rewrite(saved, {"state": {"expansions_": {"type": name, "fields": {}}}})
    with pytest.raises(ValueError, match="unknown type"):
        sbo.load(saved)


def test_the_tags_and_their_fields_are_those_of_the_format():
    """A change here needs a new version of the format, and a migration."""
    assert {tag: " ".join(field.name for field in fields(kind)) for tag, kind in TAGS.items()} == {
        "stack": "expansions weights calibration deviation",
        "expansion": "inputs terms warp posterior",
        "term": "atoms weights",
        "input warp": "floor centre radius",
        "output warp": "kind shift width centre spread low high",
        "kernel posterior": "kernel whitener scale noise slope_noise",
        "linear posterior": "atoms whitener noise",
        "summed posterior": "parts noise",
        "ridge atoms": "directions offsets shape",
        "layered atoms": "layers",
        "polynomial atoms": "factors",
        "quadratic atoms": "centres amplitudes",
        "bowl atoms": "centres amplitudes curvature",
        "form atom": "constant linear matrix",
        "radial atoms": "centres metric amplitude shape",
        "factor atoms": "centres lengths shares amplitude shape",
        "sloped atoms": "atoms rows columns",
        "curve": "name columns modes warp leading bands remainder calibration deviation",
        "modes": "centre shapes log",
        "shared expansion": "inputs weights posterior scatter",
        "encoding": "names categories low high two_valued kinds starts conditions",
        "validation": "codes actual predicted",
        "suspect": "output row codes actual expected nearness place",
        "suspect slopes": "output verdict input row fidelity place",
        "seen": "hashes tuned",
    }
    assert set(get_args(Atoms)) <= set(TAGS.values())


def test_a_model_of_curves_comes_back_whole(curves, tmp_path):
    model, T = curves
    sbo.save(model, tmp_path / "curves.sbo")
    loaded = sbo.load(tmp_path / "curves.sbo")
    np.testing.assert_array_equal(loaded.predict(T, return_std=True), model.predict(T, return_std=True))
    np.testing.assert_array_equal(loaded.gradient(T), model.gradient(T))


def test_a_pickled_array_is_not_opened(saved):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}], object))
    rewrite(saved, members={"arrays/0.npy": pickled.getvalue()})
    with pytest.raises(ValueError, match="allow_pickle"):
        sbo.load(saved)


def test_oversized_files_are_refused_unread(saved, small_model, monkeypatch):
    monkeypatch.setattr(model_file, "MAX_BYTES", 100_000)
    rewrite(saved, members={"arrays/0.npy": bytes(200_000)})
    assert saved.stat().st_size < 100_000
    with pytest.raises(ValueError, match="too large"):
        sbo.load(saved)
    saved.write_bytes(bytes(200_000))
    with pytest.raises(ValueError, match="too large"):
        sbo.load(saved)
    monkeypatch.setattr(model_file, "MAX_BYTES", 100)
    with pytest.raises(ValueError, match="too large"):
        sbo.save(small_model, saved)


def test_a_failed_save_keeps_the_old_file(saved, small_model):
    before, odd = saved.read_bytes(), copy.copy(small_model)
    odd.hook_ = print
    with pytest.raises(TypeError, match="'hook_'"):
        sbo.save(odd, saved)
    with pytest.raises(TypeError, match="got a LinearRegression"):
        sbo.save(LinearRegression().fit([[0], [1]], [0, 1]), saved)
    with pytest.raises(ValueError, match="not fitted"):
        sbo.save(sbo.SigmoidRegressor(), saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
