"""Reads the manual: its examples, and the names and links in its prose.

A comment right above an example, which readers do not see, says what to do with it:

    <!-- not run -->                   It needs what a test lacks, so only its commands, options and routes are checked.
    <!-- not run: tamis sync -->       The same, for only the steps that start so.
    <!-- send: POST /_search ... -->   It is a request's body, or the part of one that the dots stand for.
"""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
METHOD = "(?:GET|HEAD|PUT|POST|DELETE)"

# A line, with those that a backslash or an open quote joins to it.
COMMAND = re.compile(r"""(?:\\\n|'[^']*'|(?<=\s)\#.*|[^\n])+""")


class Step(NamedTuple):
    """A command, a request, or a whole example in another language."""

    place: str
    language: str
    text: str
    is_run: bool


def name_of(page):
    return str(page.relative_to(ROOT))


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def steps(page):
    mark = ""
    for token in tokens(page):
        if token.type == "fence" and token.info != "text":
            yield from _steps(f"{page.name}:{token.map[0] + 1}", token.info, token.content, mark)
        mark = token.content.strip().removeprefix("<!-- ").removesuffix(" -->") if token.type == "html_block" else ""


def _steps(place, language, text, mark):
    verb, _, detail = mark.partition(": ")
    assert verb in ("", "not run", "send"), f"{place}: unknown mark [{mark}]"
    if verb == "send":
        language, text = "http", detail.replace("...", text)
    for part in {"sh": COMMAND.findall, "http": split_requests}.get(language, lambda whole: [whole])(text):
        yield Step(place, language, part, is_run=not (verb == "not run" and part.startswith(detail)))


def split_requests(text):
    return [request.strip() for request in re.split(rf"(?m)^\s*(?={METHOD} )", text) if request.strip()]


def parse_request(text):
    """Its method, target and body."""
    method, target, *body = text.split(maxsplit=2)
    return method, target, "".join(body)


def _inline(page):
    return [child for token in tokens(page) for child in token.children or ()]


def code_spans(page):
    return [child.content for child in _inline(page) if child.type == "code_inline"]


def links(page):
    return [address for child in _inline(page) if (address := child.attrs.get("href") or child.attrs.get("src"))]


def anchors(page):
    """Of its headings, as GitHub spells them."""
    titles = (tokens(page)[n + 1].content for n, token in enumerate(tokens(page)) if token.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}
