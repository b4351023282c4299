"""Designs written into a solver's input as text."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import jinja2
import jinja2.meta

from sbo.core.wording import nearest
from sbo.evaluation.solver.printing import DIGITS, as_text, formatted, in_field, printable

MAX_TEMPLATE_BYTES = 10**8
MATHS = {
    name: getattr(math, name)
    for name in ("pi", "sqrt", "exp", "log", "log10", "sin", "cos", "tan", "atan2", "radians", "floor", "ceil")
} | {"abs": abs, "min": min, "max": max}
# A line that holds only a {% tag %} or a {# comment #}.
TAG_LINE = re.compile(r"^[ \t]*(\{%(?:(?!%\}).)*?|\{#(?:(?!#\}).)*?)([-+]?[%#]\})[ \t]*\n", re.MULTILINE)
JINJA_COMMENT = re.compile(r"^[ \t]*\{#.*?#\}[ \t]*\n|\{#(?s:.*?)#\}", re.MULTILINE)


def read_template(path: Path) -> str:
    if not path.is_file():
        raise ValueError(
            f'there is no file {path}; write each as "the name that the solver reads" = "the template\'s path"'
        )
    if path.stat().st_size > MAX_TEMPLATE_BYTES:
        raise ValueError(f"{path.name} is over 100 MB; move its fixed part to a file under files")
    # Bytes that are not UTF-8, as in a Latin-1 comment, pass through unchanged.
    text = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    if "\0" in text:
        raise ValueError(f"{path.name} is binary or UTF-16; save it as UTF-8, or list it under files")
    return text


@dataclass(frozen=True)
class Template:
    """Jinja text. `key` says where the user wrote it, and `folders` hold the files that it may include."""

    key: str
    source: str
    digits: int = DIGITS
    folders: tuple[Path, ...] = ()

    def included(self, samples: Sequence[Mapping[str, Any]]) -> dict[str, str]:
        """The text of each file that it includes. One whose name is computed is found by filling in the samples."""
        texts: dict[str, str] = {}
        sources = [self.source]
        for source in sources:
            for name in jinja2.meta.find_referenced_templates(self._parsed(source)):
                if name is None:
                    for values in samples:
                        with suppress(jinja2.TemplateError, ArithmeticError, TypeError, ValueError):
                            self._environment(texts).from_string(self.source).render(values)
                elif name not in texts:
                    with suppress(jinja2.TemplateNotFound):
                        sources.append(self._load(name, texts))
        return texts

    def trees(self, samples: Sequence[Mapping[str, Any]]) -> list[jinja2.nodes.Template]:
        return [self._parsed(source) for source in (self.source, *self.included(samples).values())]

    def names(self, known: Collection[str], samples: Sequence[Mapping[str, Any]]) -> set[str]:
        """Return the names that the text uses, after checking its syntax and that they are all known."""
        trees = self.trees(samples)
        with self._blamed():
            used = set().union(*map(jinja2.meta.find_undeclared_variables, trees))
        # An included file sees the loops and settings of the one that includes it.
        given = {n.name for tree in trees for n in tree.find_all(jinja2.nodes.Name) if n.ctx != "load"} | {"loop"}
        if unknown := used - set(known) - set(MATHS) - (given if len(trees) > 1 else set()):
            raise ValueError(f"{self.key}: {min(unknown)!r} is not a variable; {nearest(min(unknown), known)}")
        return used

    def render(self, values: Mapping[str, Any]) -> str:
        with self._blamed():
            return _compiled(self).render(printable(values, self.digits))

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except jinja2.TemplateSyntaxError as error:
            raise ValueError(
                f"{self.key}: line {error.lineno}: {error.message}; "
                "put the solver's own braces between {% raw %} and {% endraw %}"
            ) from None
        except jinja2.TemplateNotFound as error:
            raise ValueError(f"{self.key}: there is no {error.name} to include, beside it or the study") from None
        except (jinja2.TemplateError, ArithmeticError, TypeError, ValueError) as error:
            raise ValueError(f"{self.key}: {error}") from None

    def _parsed(self, source: str) -> jinja2.nodes.Template:
        with self._blamed():
            return self._environment({}).parse(source)

    def _load(self, name: str, texts: dict[str, str]) -> str:
        if not (paths := [folder / name for folder in self.folders if (folder / name).is_file()]):
            raise jinja2.TemplateNotFound(name)
        texts[name] = read_template(paths[0])
        return _without_tag_lines(texts[name])

    def _environment(self, loaded: dict[str, str]) -> jinja2.Environment:
        environment = jinja2.Environment(
            loader=jinja2.FunctionLoader(partial(self._load, texts=loaded)),
            cache_size=0,
            undefined=jinja2.StrictUndefined,
            keep_trailing_newline=True,
            finalize=partial(as_text, digits=self.digits),
        )
        environment.filters |= {"format": partial(formatted, self.digits), "field": in_field}
        environment.globals |= MATHS
        return environment


@lru_cache(maxsize=256)
def _compiled(template: Template) -> jinja2.Template:
    return template._environment({}).from_string(_without_tag_lines(template.source))


def _without_tag_lines(source: str) -> str:
    # Blank lines break many input decks, so a tag's own line vanishes. Jinja's trim_blocks would also join a line that
    # merely ends in a tag to the next one.
    return TAG_LINE.sub(r"\1\n\2", source)
