"""`export`: a fitted model as a file for other programs."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from sbo.core.files import whole_file
from sbo.exchange.c_source import c_source
from sbo.surrogate.outline import Outline


def export(model: Any, path: str | PathLike[str]) -> None:
    """Write the predictions of a fitted regressor as C99 (a path ending in .c) or ONNX (.onnx).

    Both take the inputs as doubles, in the order and units of `fit`, with a category as its index in the file's list.
    """
    outline, path = Outline.of(model), Path(path)
    write = writer_of(path)
    with whole_file(path) as draft:
        draft.write_bytes(write(outline, path.stem))


def writer_of(path: str | PathLike[str]) -> Callable[[Outline, str], bytes]:
    ending = Path(path).suffix.lower()
    if ending == ".c":
        return c_source
    if ending != ".onnx":
        raise ValueError(f"cannot export to {path}: its name must end in .c or .onnx")
    try:
        from sbo.exchange.onnx_graph import onnx_graph
    except ModuleNotFoundError as error:
        raise ImportError(f"exporting ONNX needs the onnx package: pip install onnx ({error})") from error
    return onnx_graph
