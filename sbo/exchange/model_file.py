"""Model files: an uncompressed zip archive of model.json and arrays/0.npy, arrays/1.npy, ...

The archive's checksums reveal damage. Nothing in it is pickled.
"""

import io
import json
import zipfile
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

import sbo
from sbo.core.files import whole_file
from sbo.exchange.migration import from_version_1
from sbo.exchange.plain_data import Encoder, decode
from sbo.surrogate.outline import Outline, check_fitted

FORMAT, VERSION = "sbo model", 2
MAX_BYTES = 4 * 2**30
MAX_MANIFEST_BYTES = 64 * 2**20

_MANIFEST = "model.json"
_REGRESSORS = ("DictionaryRegressor", "SigmoidRegressor", "IncrementalRegressor")


class ModelFileError(ValueError):
    """A file that cannot be loaded as a model, with the reason."""


def save(model: Any, path: str | PathLike[str]) -> None:
    """Write a fitted regressor, whole or not at all. `load` gives back one with identical predictions.

    Raises
    ------
    ValueError : if the model is not fitted
    TypeError : if it is not a regressor of this package, or has an attribute that is not plain data
    """
    check_fitted(model)
    encoder, state = Encoder(), {}
    for name, value in vars(model).items():
        try:
            state[name] = encoder.encode(value)
        except TypeError as error:
            raise TypeError(f"cannot save the model's {name!r}: {error}") from None
    header = {"format": FORMAT, "version": VERSION, "regressor": type(model).__name__, "arrays": len(encoder.arrays)}
    manifest = json.dumps(header | {"state": state})
    with whole_file(Path(path)) as draft:
        # A bare ZipInfo has a fixed date, so the same model gives the same bytes.
        with zipfile.ZipFile(draft, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_MANIFEST), manifest)
            for index, array in enumerate(encoder.arrays):
                with archive.open(zipfile.ZipInfo(f"arrays/{index}.npy"), "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
        _check_size(path, draft.stat().st_size, len(manifest))


def load(path: str | PathLike[str]) -> Any:
    """Read a file written by `save`. Raises `ModelFileError`, a ValueError, if it is damaged, newer or too large."""
    _check_size(path, Path(path).stat().st_size)
    with Path(path).open("rb") as file:
        if file.read(2) != b"PK":
            raise _not_a_model(path)
        try:
            with zipfile.ZipFile(file) as archive:
                return _restore(archive, _manifest(archive, path))
        except ModelFileError:
            raise
        except Exception as error:  # zipfile, json and NumPy each have several ways to say so
            raise ModelFileError(f"{path} is damaged ({error}); copy it again, or fit the model again") from error


def _manifest(archive: zipfile.ZipFile, path: str | PathLike[str]) -> dict[str, Any]:
    if _MANIFEST not in archive.namelist():
        raise _not_a_model(path)
    _check_size(path, sum(member.file_size for member in archive.infolist()), archive.getinfo(_MANIFEST).file_size)
    manifest = json.loads(archive.read(_MANIFEST))
    if manifest.get("format") != FORMAT:
        raise _not_a_model(path)
    if manifest["version"] > VERSION:
        raise ModelFileError(
            f"{path} has format version {manifest['version']}, from a newer sbo; this one reads up to version "
            f"{VERSION}. Upgrade sbo"
        )
    if manifest["version"] == 1:
        manifest["state"] = {name: from_version_1(value) for name, value in manifest["state"].items()}
    return manifest


def _restore(archive: zipfile.ZipFile, manifest: dict[str, Any]) -> Any:
    if manifest["regressor"] not in _REGRESSORS:
        raise ValueError(f"unknown regressor {manifest['regressor']!r}")
    # Reading each member to its end is what checks its checksum.
    members = (io.BytesIO(archive.read(f"arrays/{index}.npy")) for index in range(manifest["arrays"]))
    arrays = [np.lib.format.read_array(member, allow_pickle=False) for member in members]
    model = getattr(sbo, manifest["regressor"])()
    vars(model).update({name: decode(value, arrays) for name, value in manifest["state"].items()})
    Outline.of(model)  # fails if the fitted state is incomplete
    return model


def _check_size(path: str | PathLike[str], size: int, manifest_size: int = 0) -> None:
    if size > MAX_BYTES or manifest_size > MAX_MANIFEST_BYTES:
        limits = f"{MAX_BYTES // 2**30} GiB, of which {MAX_MANIFEST_BYTES // 2**20} MiB for {_MANIFEST}"
        raise ModelFileError(f"{path} is too large for a model file: the limit is {limits}")


def _not_a_model(path: str | PathLike[str]) -> ModelFileError:
    return ModelFileError(f"{path} is not an sbo model file; `sbo fit` and `sbo.save` write those")
