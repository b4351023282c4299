"""Write reference/api.md from the docstrings, and reference/commands.md from the Typer app: python docs/generate.py"""

import inspect
import re
from collections.abc import Iterator
from dataclasses import is_dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, get_args, get_type_hints

import typer
from pymoo.core.problem import Problem

import sbo
from sbo.algorithm.result import SBOResult
from sbo.cli.main import app
from sbo.core.study import Study
from sbo.core.yields import Yield
from sbo.evaluation.cluster import connect

NOTICE = "<!-- Written by `python docs/generate.py`. Edit the docstrings and help texts, not this page. -->"


def markdown(thing: Any) -> str:
    """A NumPy-style docstring, with each section as a list."""
    summary, *sections = re.split(r"^(\w+)\n-{3,}\n", inspect.cleandoc(thing.__doc__), flags=re.MULTILINE)
    parts = [summary.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        parts += ["", f"**{title}**", ""]
        for name, kind, text in re.findall(r"^(\S.*?)(?: : (.*))?$((?:\n +.*)*)", body, flags=re.MULTILINE):
            label = f"`{name}` ({kind})" if kind and text else f"`{name}`"
            parts.append(f"- {label}: {' '.join(text.split()) or kind}")
    return "\n".join(parts)


def call(name: str, function: Any) -> str:
    """The signature without annotations, whose text differs between versions of Python and of the libraries."""
    given = inspect.signature(function).parameters.values()
    bare = inspect.Signature([one.replace(annotation=one.empty) for one in given if one.name != "self"])
    return f"`{name}{bare}`"


def members(cls: type) -> Iterator[str]:
    """Its own documented methods and properties. Those of a problem are for the optimizer, and not for users."""
    owners = [] if issubclass(cls, Problem) else [base for base in cls.__mro__ if base.__module__.startswith("sbo.")]
    for name, member in {name: member for base in owners[::-1] for name, member in vars(base).items()}.items():
        if name.startswith("_") or not member.__doc__:
            continue
        if inspect.isfunction(member):
            yield f"### {cls.__name__}.{name}\n\n{call(name, member)}\n\n{markdown(member)}"
        elif isinstance(member, property | cached_property):
            yield f"### {cls.__name__}.{name}\n\n{markdown(member)}"


def api() -> Iterator[str]:
    calls = {f"sbo.{name}": getattr(sbo, name) for name in sbo.__all__} | {"sbo.evaluation.cluster.connect": connect}
    things = [*calls.items(), ("", SBOResult), ("", Study), ("", Yield)]
    yield "# Python API"
    yield ", ".join(f"[`{thing.__name__}`](#{thing.__name__.lower()})" for _, thing in things)
    for name, thing in things:
        yield f"## {thing.__name__}"
        if name:
            yield call(name, thing.__init__ if inspect.isclass(thing) else thing)
        yield markdown(thing)
        if inspect.isclass(thing) and not is_dataclass(thing):
            yield from members(thing)


def command(name: str, function: Any) -> Iterator[str]:
    hints = get_type_hints(function, include_extras=True)
    usage, rows = [name], ["| Argument or option | Meaning |", "|---|---|"]
    for one in inspect.signature(function).parameters.values():
        kind, info = get_args(hints[one.name])
        if isinstance(info, typer.models.ArgumentInfo):
            label = (info.metavar or one.name.upper()).strip("[].")
            usage.append((label if one.default is one.empty else f"[{label}]") + "..." * ("list[" in str(kind)))
        else:
            # Under Annotated, Typer keeps an option's first name in `default`.
            names = [word for word in (info.default, *(info.param_decls or ())) if isinstance(word, str)]
            label = ", ".join(names) or "--" + one.name.replace("_", "-")
            label += "" if kind is bool else f" {info.metavar or one.name.split('_')[-1].upper()}"
        default = "" if one.default in (one.empty, None, False, "") else f" Default: `{one.default}`."
        rows.append("| " + " | ".join(cell.replace("|", r"\|") for cell in (f"`{label}`", info.help + default)) + " |")
    yield from (f"## {name}", f"`{' '.join(usage)} [OPTIONS]`", markdown(function), "\n".join(rows))


def commands() -> Iterator[str]:
    yield "# Commands"
    yield "`--help` prints the same text. See also [exit codes and JSON output](running.md#output)."
    for prefix, group in [("sbo", app), *((f"sbo {one.name}", one.typer_instance) for one in app.registered_groups)]:
        for one in group.registered_commands:
            yield from command(f"{prefix} {one.name or one.callback.__name__}", one.callback)


def pages() -> dict[Path, str]:
    folder = Path(__file__).parent / "reference"
    return {folder / f"{page.__name__}.md": "\n\n".join([NOTICE, *page()]) + "\n" for page in (api, commands)}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8", newline="\n")
