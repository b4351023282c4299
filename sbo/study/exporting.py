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
    """Write a model as C99 (a path ending in .c), as ONNX (.onnx), or as an FMU for system simulators (.fmu).

    `model` is a fitted regressor, a model file, or a study, to whose results the default model is then fitted.
    C and ONNX take the inputs as doubles, in the order and units of the fit, with a category as its index.
    An FMU has a binary for each of the `platforms`, "win64", "linux64" or "darwin64"; by default, for this machine.
    """
    write = writer_of(path, [platforms] if isinstance(platforms, str) else platforms)
    check_output(path)
    if isinstance(model, str | os.PathLike):
        model = fit_table(model) if is_study(model) else load(model)
    content = write(Outline.of(model), Path(path).stem)
    with whole_file(path) as draft:
        draft.write_bytes(content)
