"""What `sbo export` exports."""

import os
from typing import Any

from sbo.core.files import PathLike
from sbo.exchange import formats
from sbo.exchange.model_file import load
from sbo.study.fitting import fit_table
from sbo.study.places import is_study


def export(model: Any, path: PathLike) -> None:
    """Write a model's predictions as C99 (a path ending in .c) or ONNX (.onnx).

    `model` is a fitted regressor, a model file, or a study, to whose results the default model is then fitted.
    Both formats take the inputs as doubles, in the order and units of the fit, with a category as its index.
    """
    formats.writer_of(path)
    if isinstance(model, str | os.PathLike):
        model = fit_table(model) if is_study(model) else load(model)
    formats.export(model, path)
