"""What `sbo export` exports."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sbo.core.files import PathLike, check_output, whole_file
from sbo.exchange.formats import writer_of
from sbo.exchange.model_file import load
from sbo.study.fitting import fit_table
from sbo.study.places import is_study
from sbo.surrogate.outline import Outline


def export(model: Any, path: PathLike, *, platforms: str | Sequence[str] = ()) -> None:
    """Write a model as C99 source, as ONNX, or as an FMU for system simulators.

    Parameters
    ----------
    model : a fitted regressor, a model file, or a study, to whose results the default model is then fitted
    path : its ending chooses the format: .c, .onnx or .fmu
    platforms : those that an FMU gets a binary for: "win64", "linux64" or "darwin64"; by default, this machine

    Raises
    ------
    ValueError : for a model that is not fitted, or an unknown ending or platform
    TypeError : for a model that is not a regressor of this package
    ImportError : without the onnx package, or without a compiler for a platform that you name
    RuntimeError : if the compiler fails
    """
    write = writer_of(path, [platforms] if isinstance(platforms, str) else platforms)
    check_output(path)
    if isinstance(model, str | os.PathLike):
        model = fit_table(model) if is_study(model) else load(model)
    content = write(Outline.of(model), Path(path).stem)
    with whole_file(path) as draft:
        draft.write_bytes(content)
