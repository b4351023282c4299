"""The manual's examples run, its links lead somewhere, and its reference is complete and up to date."""

import re
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel

from docs import generate
from sbo.core.schema import StudyFile

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")])


def name(page):
    return page.relative_to(ROOT).as_posix()


def read(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", read(page), re.DOTALL | re.MULTILINE)


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", read(page), flags=re.DOTALL | re.MULTILINE)


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def keys(kind):
    """Those of a table of the schema, and of the tables within it."""
    if not get_args(kind) and isinstance(kind, type) and issubclass(kind, BaseModel):
        return set(kind.model_fields).union(*(keys(field.annotation) for field in kind.model_fields.values()))
    return set().union(*map(keys, get_args(kind)))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for block in blocks(page):
        exec(compile(block, page.name, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_files_and_headings(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not leads_somewhere(link, page)] == []


def test_pages_named_in_the_code_exist():
    folders = ("sbo", "examples", "benchmarks", "problems")
    sources = [path for folder in folders for end in ("py", "toml") for path in (ROOT / folder).rglob(f"*.{end}")]
    links = {link for path in sources for link in re.findall(r"docs/[\w/-]+\.md(?:#[\w-]+)?", read(path))}
    assert links
    assert [link for link in links if not leads_somewhere(link, ROOT / "README.md")] == []


def test_the_readme_shows_the_example_as_it_is():
    assert blocks(ROOT / "README.md", "toml") == [read(ROOT / "examples/filter/study.toml")]


def test_generated_pages_are_up_to_date():
    stale = [name(page) for page, text in generate.pages().items() if read(page) != text]
    assert not stale, "run: python docs/generate.py"


def test_every_key_of_a_study_file_is_documented():
    """Each is a heading, or stands in the first column of a table."""
    page = prose(ROOT / "docs/reference/study-file.md")
    entries = " ".join(re.findall(r"^(?:#+ .*|\|[^|]*)", page, re.MULTILINE))
    assert {"budget", "step", "timeout", "gradient"} <= keys(StudyFile)
    assert keys(StudyFile) - set(re.findall(r"`\[?(\w+)\]?`", entries)) == set()
