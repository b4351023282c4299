"""Files: read as text in one way, written whole or not at all, and never over an input."""

import errno
import os
import re
import secrets
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PathLike = str | os.PathLike[str]

WINDOWS = sys.platform == "win32"
# Devices, whatever ending follows; characters that no name may hold; and ends that Windows would drop.
NO_WINDOWS_NAME = re.compile(r'(?i)^(con|prn|aux|nul|(com|lpt)[1-9]) *(\.|$)|[<>:"|?*\x00-\x1f]|[^.]\.+$| $')
# Windows replaces no file that is open. A virus scanner or another reader lets go of it within such pauses.
PAUSES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)


def decoded(data: bytes, encoding: str | None = None) -> str:
    """Text with every line ending as \\n. Without an `encoding`: by its byte-order mark, else UTF-8 or Windows-1252."""
    from bs4.dammit import UnicodeDammit

    if not data:
        # The library would log that it could not decode this.
        return ""
    text = UnicodeDammit(data, [encoding] if encoding else [], user_encodings=["utf-8", "windows-1252"]).unicode_markup
    return (text or "").replace("\r\n", "\n").replace("\r", "\n")


def check_name(relative: str) -> None:
    """Refuse a relative path that this system cannot give a file."""
    if WINDOWS and any(map(NO_WINDOWS_NAME.search, re.split(r"[/\\]", relative))):
        raise ValueError(f"Windows allows no file or folder to be named {relative!r}; choose another name")


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse a path that cannot take a result. Call it before long work, so that the work is not wasted."""
    path = Path(path)
    check_name(path.name)
    if not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: there is no folder {path.parent}")
    if not path.exists():
        return
    if not path.is_file():
        raise ValueError(f"cannot write {path}: it is a folder or a device; give the name of a file")
    if any(Path(source).exists() and path.samefile(source) for source in inputs):
        raise ValueError(f"cannot write {path}: it is an input of this command; choose another name")


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path to write to. It takes the place of `path` once the block ends without an error."""
    check_output(path)
    target = Path(path).resolve()
    draft = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
    try:
        draft.touch(exist_ok=False)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        _replace(target, draft)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(draft)):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def _replace(target: Path, draft: Path) -> None:
    if not WINDOWS:
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
        return
    for pause in PAUSES:
        with suppress(PermissionError):
            draft.replace(target)
            return
        time.sleep(pause)
    raise PermissionError(errno.EACCES, "it is read-only, or open in a program such as Excel; close it there")


def relative_path(path: Path, start: Path) -> str:
    """With forward slashes; the full path if it lies on another drive."""
    try:
        return Path(os.path.relpath(path.resolve(), start.resolve())).as_posix()
    except ValueError:
        return path.resolve().as_posix()


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
