r"""Finding a solver's program, and passing it its arguments as text.

Windows starts only .exe and .com files. A batch file, as `abaqus` is there, runs in cmd.exe, which takes `&`, `|` and
`%` in its command line for orders, and which works in C:\Windows when it is started in a folder such as \\server\share.

Each supervisor imports this module, so it stays light.
"""

import os
import re
import shutil
import string
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from sbo.core.files import WINDOWS

BATCH = (".bat", ".cmd")
ENDINGS = (".com", ".exe", *BATCH)
# A word that cmd.exe neither splits nor interprets.
PLAIN = re.compile(r"[\w#$+./:@\\-]+", re.ASCII)
# What quotes do not disarm: in any batch file, and in one that has its arguments interpreted once more.
SPOILT = '\r\n"%'
SPOILT_BY_LINE = {rb"(?i)\bcall\b.*%(\*|[1-9]|~[a-z]*[1-9])": "^", rb"(?i)enabledelayedexpansion": "!"}


def find_program(name: str | Path, search_path: str | None = None) -> str | None:
    """The file that starts under this name, or None."""
    name = os.fspath(name)
    if not WINDOWS:
        return shutil.which(name, path=search_path)
    # `shutil.which` would offer the current folder's files and .js scripts, and differs between versions of Python.
    listed = (os.environ.get("PATH", "") if search_path is None else search_path).split(os.pathsep)
    folders = [folder.strip('"') for folder in listed if folder] if Path(name).name == name else [""]
    endings = [""] if name.lower().endswith(ENDINGS) else ENDINGS
    paths = (str(Path(folder, name + ending)) for folder in folders for ending in endings)
    return next(filter(os.path.isfile, paths), None)


def is_batch(program: str) -> bool:
    return WINDOWS and program.lower().endswith(BATCH)


def check_batch(program: str, arguments: Iterable[str], folder: Path) -> None:
    """Refuse what would not reach the batch file as it is meant."""
    name, script = Path(program).name, Path(program).read_bytes()
    if _is_on_share(folder):
        raise ValueError(
            f"{name} is a batch file, which cannot work in a folder on {folder.drive}; "
            f"give that a drive letter, as with: net use S: {folder.drive}"
        )
    spoilt = SPOILT + "".join(character for line, character in SPOILT_BY_LINE.items() if re.search(line, script))
    if "%" in program:
        raise ValueError(f"{program} is a batch file, which cannot be started from a path with '%'; rename that")
    for word in arguments:
        if found := [character for character in spoilt if character in word]:
            raise ValueError(
                f"{name} is a batch file, which would not take the {found[0]!r} in {word!r} as text; "
                "pass that value in a template or in environment"
            )


def batch_line(command: Sequence[str]) -> str:
    """The command line that runs a batch file, for words that have passed `check_batch`."""
    # Before the closing quote, a program that the word is passed on to halves the backslashes.
    words = [word if PLAIN.fullmatch(word) else '"' + re.sub(r"(\\+)$", r"\1\1", word) + '"' for word in command]
    shell = subprocess.list2cmdline([os.environ.get("COMSPEC", "cmd.exe")])
    # No AutoRun commands, no expansion of `!`, and only the outer quotes are dropped.
    return f'{shell} /d /v:off /s /c "{" ".join(words)}"'


def with_drive_letter(path: Path) -> Path:
    r"""A resolved path as solvers can use it: resolving turns a mapped S:\runs into \\server\share\runs."""
    if _is_on_share(path):
        for root, target in _drives().items():
            if path.is_relative_to(target):
                return root / path.relative_to(target)
    return path


def _is_on_share(path: Path) -> bool:
    return path.drive.startswith("\\\\")


@cache
def _drives() -> dict[Path, Path]:
    drives = {}
    for root in (Path(f"{letter}:\\") for letter in string.ascii_uppercase):
        with suppress(OSError):
            drives[root] = root.resolve(strict=True)
    return drives
