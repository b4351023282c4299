"""Scripts and input files: their content without comments, and the other files that they name."""

import ast
import hashlib
import os
import re
from collections.abc import Collection, Iterable, Iterator
from os.path import normcase
from pathlib import Path

from sbo.evaluation.fingerprint.entries import FILE, INPUT, SCRIPT, Entry, digest
from sbo.evaluation.secrets import is_secret_file

CLUTTER = ("__pycache__", ".git", ".DS_Store", "Thumbs.db", "desktop.ini")
SCRIPTS = (".py", ".sh", ".bash", ".m", ".jl", ".R", ".pl", ".tcl", ".lua", ".js", ".bat", ".ps1")
# Of the files that are merely named, only these are kept for showing a change. Any other may hold credentials.
DECKS = (".inp", ".inc", ".cir", ".sp", ".spi", ".spice", ".net", ".lib", ".mod", ".bdf", ".nas", ".geo", ".csv")
# A larger file is data, and is not searched for comments or names.
LONGEST_TEXT = 2**21
_HASH = r"#(?!!|SBATCH|PBS|include|define)"
# How a comment starts, by the ending of the file's name.
COMMENTS = {
    ending: mark
    for mark, endings in {
        _HASH: ".sh .bash .py .jl .r .pl .tcl .ps1 .toml .yaml .yml .ini .cfg .conf .i",
        r"//": ".c .cpp .h .js .java .geo .scad .edp",
        r"%": ".m .cfg",
        r"--": ".lua",
        r"(?i:rem\b)|::": ".bat",
        r"!": ".f90 .nml .mac .sif",
        r"\*\*": ".inp",
        r"\*(?!#)": ".cir .sp .spi .spice .net .lib",
        r"\$": ".bdf .nas .k .key",
    }.items()
    for ending in endings.split()
}
COMMENTS[".cfg"] += f"|{_HASH}"
WORD = re.compile(r"[\w.+/\\-]+")
QUOTED = re.compile(r'"([^"\n]{1,200})"|\'([^\'\n]{1,200})\'')


def without_comments(text: str, name: str) -> str:
    """The lines of a script or a deck that count. A format that is not known keeps them all."""
    ending = Path(name).suffix.lower() or ".sh" * text.startswith("#!")
    if ending == ".py":
        try:
            return _python_without_comments(text)
        except (SyntaxError, ValueError, RecursionError):
            # A template, which is Python only once it is filled in.
            pass
    if not (mark := COMMENTS.get(ending)):
        return text
    # A comment that is given a variable may be there for a script to read.
    text = re.sub(rf"(?m)^[ \t]*(?:{mark})(?!.*\{{[{{%]).*\n?", "", text)
    if ending in map(str.lower, SCRIPTS):
        text = re.sub(rf"""(?m)^((?:[^"'\n]|"[^"\n]*"|'[^'\n]*')*?)[ \t]+(?:{mark}) .*""", r"\1", text)
        text = "\n".join(filter(str.strip, text.splitlines()))
    return text


def _python_without_comments(text: str) -> str:
    tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.unparse(tree)


class Files:
    """Collects the entries of the files that are added, and of those below `base` that any of them names.

    `ignored` are paths that decide nothing, and `local` are names that mean another file of that name. With
    `whole_folders`, a path to a folder stands for all that it holds.
    """

    def __init__(
        self, base: Path, ignored: Collection[Path] = (), local: Collection[str] = (), whole_folders: bool = True
    ) -> None:
        self.whole_folders = whole_folders
        self.base, self.ignored, self.local = base, list(ignored), set(map(Path, local))
        self._entries, self._added = dict[str, str](), set[Path]()
        self._unsearched: list[tuple[str, Path]] = []

    @property
    def entries(self) -> dict[str, str]:
        while self._unsearched:
            self._search(*self._unsearched.pop(0))
        return self._entries

    def add(self, path: Path, declared: bool = False) -> None:
        kind = SCRIPT if path.suffix in SCRIPTS else INPUT if declared else FILE
        key = kind + Path(os.path.relpath(path, self.base) if path.is_relative_to(self.base) else path.name).as_posix()
        if path in self._added or any(path.is_relative_to(other) for other in self.ignored):
            return
        self._added.add(path)
        if path.is_dir():
            inner = [p for p in sorted(path.iterdir()) if p.name not in CLUTTER and p.exists() and not _loops(p)]
            self._entries[key] = digest(*(other.name for other in inner))
            for other in inner:
                self.add(other, declared)
        elif path.stat().st_size > LONGEST_TEXT or b"\0" in (data := path.read_bytes()):
            with path.open("rb") as file:
                self._entries[key] = digest(hashlib.file_digest(file, "sha256").digest())
        else:
            source = data.decode("utf-8-sig", "backslashreplace").replace("\r\n", "\n")
            text = without_comments(source, path.name)
            shown = (kind != FILE or path.suffix.lower() in DECKS) and not is_secret_file(path)
            self._entries[key] = Entry.of(digest(text), source) if shown else digest(text)
            self._unsearched.append((text, path))

    def add_named(self, text: str, source: Path) -> None:
        """Add the files that a text names. `source` is where that text stands."""
        self._unsearched.append((text, source))

    def _search(self, text: str, source: Path) -> None:
        # That is a batch file's own folder, with its closing backslash.
        text = text[:LONGEST_TEXT].replace("%~dp0", "./")
        names = {*WORD.findall(text), *map("".join, QUOTED.findall(text))}
        if source.suffix in SCRIPTS:
            # A module or a function is named without its ending.
            names |= {name.replace(".", "/") + source.suffix for name in names if name[:1].isalpha()}
            names |= set(_imported(text)) if source.suffix == ".py" else set()
        self.add_among(names, [source.parent, self.base])

    def add_among(self, names: set[str], folders: Iterable[Path]) -> None:
        """Add the files in these folders that the names make up, whole or in pieces: "data", "steel" and ".json"."""
        pieces = {normcase(piece) for name in names for piece in re.split(r"[/\\]", name)}
        places = [folder for folder in dict.fromkeys(folders) if folder.is_dir()]
        for folder in places:
            inner = sorted(folder.iterdir()) if os.access(folder, os.R_OK) else []
            for path in self._found(names, folder, {normcase(path.name) for path in inner}):
                self.add(path)
            for path in (path for path in inner if _is_made_of(path, pieces)):
                if path.is_dir() and not (_loops(path) or path in self.ignored):
                    places.append(path)
                elif is_input(path) and Path(path.name) not in self.local:
                    self.add(path)

    def _found(self, names: Iterable[str], folder: Path, present: set[str]) -> Iterator[Path]:
        """The paths that are written out. A bare word such as "plots" would name a folder only by chance."""
        for name in sorted(name for name in names if re.search(r"[/\\]", name) and Path(name) not in self.local):
            parts = name.replace("\\", "/").split("/")
            # What comes before may be `$HERE`, `{{ study }}` or `../..`.
            if (
                start := next((index for index, part in enumerate(parts) if normcase(part) in present), None)
            ) is not None:
                path = folder.joinpath(*parts[start:])
                if is_input(path) or (self.whole_folders and os.path.isdir(path) and ".." not in parts[start:]):  # noqa: PTH112
                    yield path


def is_input(path: Path) -> bool:
    """Not a log, nor an empty file, which is a flag or a lock."""
    try:
        return path.is_file() and path.suffix != ".log" and path.stat().st_size > 0 and os.access(path, os.R_OK)
    except (OSError, ValueError):
        return False


def _is_made_of(path: Path, pieces: set[str]) -> bool:
    return normcase(path.name) in pieces or {normcase(path.stem), normcase(path.suffix)} <= pieces


def _loops(path: Path) -> bool:
    return path.is_symlink() and path.parent.resolve().is_relative_to(path.resolve())


def _imported(text: str) -> Iterator[str]:
    """The paths that a Python file's imports may have."""
    for package, names in re.findall(r"(?m)(?:from\s+([\w.]+)\s+)?\bimport\s+([\w., ]+)", text):
        for name in re.findall(r"[\w.]+", names):
            parts = [*filter(None, package.split(".")), *name.split(".")]
            for end in range(1, len(parts) + 1):
                yield from ("/".join(parts[:end]) + ending for ending in (".py", "/__init__.py"))
