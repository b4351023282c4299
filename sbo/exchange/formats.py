"""The formats in which a fitted model goes to other programs."""

from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path

from sbo.exchange.c_source import c_source
from sbo.exchange.fmu.archive import fmu_archive
from sbo.exchange.fmu.compiler import compilers
from sbo.surrogate.outline import Outline

ENDINGS = (".c", ".onnx", ".fmu")


def writer_of(path: str | PathLike[str], platforms: Sequence[str] = ()) -> Callable[[Outline, str], bytes]:
    """What turns a model and its name into the file's bytes. It raises now what would stop it after a long fit."""
    ending = Path(path).suffix.lower()
    if ending not in ENDINGS:
        raise ValueError(f"cannot export to {path}: its name must end in .c, .onnx or .fmu")
    if ending == ".fmu":
        return partial(fmu_archive, commands=compilers(platforms))
    if platforms:
        raise ValueError(f"cannot export to {path} for a platform: only an FMU has binaries")
    if ending == ".c":
        return c_source
    try:
        from sbo.exchange.onnx_graph import onnx_graph
    except ModuleNotFoundError as error:
        raise ImportError(f"exporting ONNX needs the onnx package ({error}): pip install onnx") from error
    return onnx_graph
