"""What goes into an attempt's folder, and the commands that run there."""

import copy
import json
import os
import shlex
import shutil
import stat
import sys
import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import pairwise, product
from pathlib import Path
from typing import Any

from sbo.core.description import Description, settings_of
from sbo.core.fidelities import FIDELITY
from sbo.core.files import WINDOWS, check_name
from sbo.core.solver_schema import VARIABLE, OutputTable, SolverTable
from sbo.core.space import Space
from sbo.core.wording import blame
from sbo.evaluation.attempt import attempt_name
from sbo.evaluation.fingerprint.entries import READING, TEMPLATE, Entry, digest
from sbo.evaluation.fingerprint.files import CLUTTER, SCRIPTS, Files, without_comments
from sbo.evaluation.secrets import ENVIRONMENT, redacted, sealed
from sbo.evaluation.solver.printing import DIGITS
from sbo.evaluation.solver.programs import check_batch, find_program, is_batch, with_drive_letter
from sbo.evaluation.solver.rounding import as_printed
from sbo.evaluation.solver.templates import JINJA_COMMENT, Template, read_template

PLACES = ("design", "folder", "study", "python")
# Windows starts no program in a folder of over 258 characters, and sbo's own files there need some of those.
LONGEST_WINDOWS_FOLDER = 230
GRADIENT_OF = "the gradient of {}"


def ways_to_read(outputs: Mapping[str, OutputTable]) -> dict[str, str]:
    """The entries of a fingerprint that reading the folders afresh settles."""
    return {READING + name: output.way for name, output in outputs.items()} | {
        READING + GRADIENT_OF.format(name): output.gradient_reading.way + " ".join(output.gradient.variables or ())
        for name, output in outputs.items()
        if output.gradient
    }


class Inputs:
    """A solver's templates, files and commands, checked before anything runs. Paths start from `base`."""

    def __init__(self, solver: SolverTable, description: Description, base: Path, runs: Path) -> None:
        space, cases, self._fidelities = description.space, description.cases, description.settings
        self.solver, self.base = solver, base
        self._longest_folder = runs / attempt_name(0) / max(cases, key=len, default="")
        digits = max(DIGITS, *(variable.digits or 0 for variable in space.variables))
        self.commands = [[Template("solver.command", word, digits) for word in words] for words in solver.command]
        self.environment = {
            name: Template(f"solver.environment.{name}", str(text), digits) for name, text in solver.environment.items()
        }
        self.templates = {}
        for target, source in solver.templates.items():
            key, path = f"solver.templates: {source}", base / source
            with blame("solver.templates"):
                self.templates[target] = Template(key, read_template(path), digits, (path.parent, base))
        settings = [settings_of(cases, case) for case in cases] or [{}]
        self._own = self._fidelities.get("", {})
        lowest = self._own | space.decode(space.lower[None])[0] | settings[0]
        self._sample = self._values(lowest, runs / "attempt", base)
        # Between them, these have every option of every choice, and every case.
        self._samples = [self._sample, *(self._sample | {v.name: o} for v in space.variables for o in v.options)]
        self._samples += [self._sample | own for own in settings[1:]]
        self._check_files(runs)
        self._check_names(space)
        self.space = as_printed(space, (tree for text in self.texts for tree in text.trees(self._samples)))
        for name in (*cases, *solver.templates, *self._results()):
            check_name(name)

    def at(self, fidelity: str) -> "Inputs":
        twin = copy.copy(self)
        twin._own = self._fidelities[fidelity]
        twin._samples = [sample | twin._own for sample in self._samples]
        twin._sample = twin._samples[0]
        return twin

    @property
    def files(self) -> list[str]:
        """Those to copy. One that is a setting of other fidelities alone, such as their mesh, is theirs."""
        named = {value for own in self._fidelities.values() for key, value in own.items() if key != FIDELITY}
        return [name for name in self.solver.files if name not in named or name in self._own.values()]

    @property
    def texts(self) -> list[Template]:
        return [*self.templates.values(), *self.environment.values(), *(w for words in self.commands for w in words)]

    def write(self, design: Mapping[str, Any], folder: Path) -> dict[str, Any]:
        """Fill the folder, and return the job for its supervisor."""
        for name in self.files:
            source, target = self.base / name, folder / self._target(name)
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, target, ignore=shutil.ignore_patterns(*CLUTTER), dirs_exist_ok=True)
            else:
                shutil.copy(source, target)
            for path in (target, *target.rglob("*")):
                _make_writable(path)
        # A copied case folder often holds the results of the last run by hand.
        for name in self._results():
            (folder / name).unlink(missing_ok=True)
        (folder / "design.json").write_text(json.dumps(dict(design)), encoding="utf-8")
        values = self._values(design, folder, with_drive_letter(self.base))
        for name, template in self.templates.items():
            target = folder / name
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            target.write_text(template.render(values), encoding="utf-8", errors="surrogateescape")
            shutil.copymode(self.base / self.solver.templates[name], target)
            _make_writable(target)
        return {
            "commands": [self._command(words, values, folder) for words in self.commands],
            **self.solver.model_dump(include={"stdin", "timeout", "exit_codes"}),
        }

    def environment_of(self, design: Mapping[str, Any], folder: Path) -> dict[str, str]:
        values = self._values(design, folder, with_drive_letter(self.base))
        return {name: template.render(values) for name, template in self.environment.items()}

    def fingerprint(self, ignored: Collection[Path]) -> dict[str, str]:
        """All that decides a design's results, as far as it can be seen from here. Time limits and retries do not."""
        solver, base = self.solver, self.base
        local = [*map(str, self._targets()), *self._results(), "stderr.txt"]
        files = Files(base, [*ignored, *(base / source for source in solver.templates.values())], local)
        words = [word for command in solver.command for word in command]
        commands, listed = list(map(shlex.join, solver.command)), sorted([*self.files, *solver.templates])
        stdin = [f"< {solver.stdin}"] * bool(solver.stdin)
        entries = {
            "solver command": Entry.of(digest(*commands, solver.stdin or ""), "\n".join(commands + stdin)),
            "list of files": Entry.of(digest(*listed), "\n".join(listed)),
            "set of environment variables": ", ".join(sorted(self.environment)) or "none",
            **{ENVIRONMENT + name: sealed(name, text.source) for name, text in self.environment.items()},
        }
        entries |= ways_to_read(solver.outputs)
        for name, template in self.templates.items():
            for part, source in {"": template.source, **template.included(self._samples)}.items():
                text = without_comments(JINJA_COMMENT.sub("", source), name)
                entries[TEMPLATE + (part or f"for {name}")] = Entry.of(digest(text), source)
                files.add_named(text, base / Path(name).name)
                files.ignored += [folder / part for folder in template.folders if part]
        for name in self.sources():
            files.add(base / name, declared=True)
        # `-m package.module` names a script too, and `{{ material }}.csv` a file for each option.
        texts = [text for sample in self._samples for text in self._rendered(sample)]
        modules = [f"import {word}" for flag, word in pairwise(words) if flag == "-m"]
        texts += [f'"{value}"' for key, value in self._own.items() if key != FIDELITY and isinstance(value, str)]
        files.add_named("\n".join(texts), base / "command")
        files.add_named("\n".join(modules), base / "command.py")
        entries |= files.entries
        secrets = {name: text.source for name, text in self.environment.items()}
        return entries | {k: Entry.of(v, redacted(v.text, secrets)) for k, v in entries.items() if isinstance(v, Entry)}

    def _rendered(self, values: Mapping[str, Any]) -> Iterator[str]:
        for text in (*self.environment.values(), *(word for command in self.commands for word in command)):
            with suppress(ValueError):
                yield f'"{text.render(values)}"'

    def check_programs(self) -> None:
        """Refuse a program that this machine lacks. Later commands may run what earlier ones build."""
        folder = with_drive_letter(self._longest_folder)
        if WINDOWS and len(str(folder)) > LONGEST_WINDOWS_FOLDER:
            raise ValueError(
                f"an attempt's folder, such as {folder}, would have {len(str(folder))} characters, which is too long "
                f"for Windows; move the study to where it has at most {LONGEST_WINDOWS_FOLDER}"
            )
        for step, words in enumerate(self.commands):
            program = words[0].render(self._sample)
            path = find_program(self._program(program, self.base), self._search_path())
            if path and is_batch(path):
                with blame("solver.command"):
                    check_batch(path, self._arguments(words), folder)
            if self._provided(program) or (step and program.startswith(("./", f".{os.sep}"))):
                continue
            if not path:
                fix = "install it, or give its full path"
                if (self.base / program).is_file():
                    fix = f'make it executable, or name its interpreter first, as in ["{{{{ python }}}}", "{program}"]'
                elif " " in program:
                    fix = "give the program and each argument as a word of its own"
                raise ValueError(f"solver.command: cannot run {program!r}; {fix}")

    def forgotten(self, folder: Path) -> list[str]:
        """Words of the commands that name a file beside the study which the attempt's folder lacks."""
        words = {word for command in self.solver.command for word in command[1:] if not word.endswith(SCRIPTS)}
        words -= {output.file for output in self.solver.outputs.values()}
        return sorted(
            path.name for path in self.base.iterdir() if path.name in words and not (folder / path.name).exists()
        )

    def _search_path(self) -> str | None:
        paths = (text for name, text in self.environment.items() if (name.upper() if WINDOWS else name) == "PATH")
        return next((text.render(self._sample) for text in paths), None)

    def _arguments(self, words: list[Template]) -> Iterator[str]:
        """All that a command is given, over the options and cases."""
        for word, sample in product(words[1:], self._samples):
            with suppress(ValueError):
                yield word.render(sample)

    def _values(self, design: Mapping[str, Any], folder: Path, study: Path) -> dict[str, Any]:
        places = (dict(design), str(folder), str(study), sys.executable)
        return dict(zip(PLACES, places, strict=True)) | dict(design)

    def _command(self, words: list[Template], values: dict[str, Any], folder: Path) -> list[str]:
        # A design's own text is never taken for a script's name.
        study = with_drive_letter(self.base)
        arguments = [str(study / w.source) if self._script(w.source) else w.render(values) for w in words[1:]]
        return [self._program(words[0].render(values), folder), *arguments]

    def _program(self, word: str, folder: Path) -> str:
        """Look in the attempt's folder, then beside the study; leave the rest to the search path."""
        found = (find_program(place / word) for place in (folder, with_drive_letter(self.base)))
        return next(filter(None, found), word)

    @staticmethod
    def _target(name: str) -> Path:
        """A file keeps its relative path, unless that would lead out of the attempt's folder."""
        path = Path(name)
        return Path(path.name) if path.anchor or ".." in path.parts else path

    def _results(self) -> list[str]:
        """The files that outputs and their gradients are read from."""
        outputs = self.solver.outputs.values()
        files = {own.file for own in outputs} | {own.gradient_reading.file for own in outputs if own.gradient}
        return sorted({name.replace(VARIABLE, variable) for name in files for variable in self.space.names})

    def _targets(self) -> list[Path]:
        return [*map(Path, self.templates), *map(self._target, self.solver.files), Path("design.json")]

    def _provided(self, name: str) -> bool:
        return any(Path(name).is_relative_to(target) for target in self._targets())

    def _check_files(self, runs: Path) -> None:
        for name in self.solver.files:
            if not (self.base / name).exists():
                raise ValueError(f"solver.files: there is no {self.base / name}; paths start from the study's folder")
            if runs.is_relative_to((self.base / name).resolve()):
                raise ValueError(f"solver.files: {name!r} holds the attempts themselves; list the files in it")
        if self.solver.stdin and not self._provided(self.solver.stdin):
            raise ValueError(f"solver.stdin: {self.solver.stdin!r} is not in the attempt; add it to templates or files")
        for name, output in self.solver.outputs.items():
            for file in (output.file, output.gradient_reading.file) if output.gradient else (output.file,):
                if Path(file) in self._targets():
                    raise ValueError(f"solver.outputs.{name}: {file} is an input; name a file that the solver writes")

    def _check_names(self, space: Space) -> None:
        used = set().union(*(text.names(list(self._sample), self._samples) for text in self.texts))
        unused = [space.names[column] for column in space.free if space.names[column] not in used]
        # A solver that is told of no variable at all reads design.json.
        if unused and used.intersection(space.names) and "design" not in used:
            warnings.warn(f"no template or command uses {', '.join(unused)}", stacklevel=5)

    def sources(self) -> list[str]:
        """The files that are copied, the scripts that a command names, and a program that lies beside the study."""
        names = self.files
        for words in self.commands:
            program, *arguments = (word.render(self._sample) for word in words)
            named = [word for word in arguments if self._script(word)]
            beside = (self.base / program).is_relative_to(self.base) and program != sys.executable
            if self._script(program):
                named.append(program)
            elif beside and not self._provided(program) and (found := find_program(self.base / program)):
                # With the ending that Windows lets a command leave out.
                named.append(program + Path(found).name[len(Path(program).name) :])
            # Relative where possible, so that a study can be moved.
            names += [word.removeprefix(f"{self.base}{os.sep}") for word in named]
        return list(dict.fromkeys(names))

    def _script(self, word: str) -> bool:
        """Whether the word names a script that stays where it is. Other files may be the solver's to write."""
        return word.endswith(SCRIPTS) and not self._provided(word) and os.path.isfile(self.base / word)  # noqa: PTH113


def _make_writable(path: Path) -> None:
    """The copy of a read-only file, as a document vault hands them out, could not be replaced or removed on Windows."""
    path.chmod(path.stat().st_mode | stat.S_IWUSR)
