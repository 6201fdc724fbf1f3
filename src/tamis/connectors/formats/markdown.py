"""Reads Markdown by way of the HTML that it stands for."""

import re
from contextlib import suppress

import yaml
from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore

from tamis.connectors.formats.html import Page, read_html

FRONT_MATTER = re.compile(r"\s*---[ \t]*\r?\n(.{0,20000}?)\n(?:---|\.\.\.)[ \t]*(?:\r?\n|\Z)", re.DOTALL)

# Spans take time that grows with how deep they may nest and with the square of a paragraph's length.
DEEPEST_SPAN = 4  # deeper markup stays as text
PIECE = re.compile(r".{1,20000}(?:\Z|\s(?=\S))|.{1,20000}", re.DOTALL)

_SPANS = MarkdownIt("js-default", {"html": True, "maxNesting": DEEPEST_SPAN})


def _parse_spans(state: StateCore) -> None:
    for token in state.tokens:
        if token.type == "inline":
            pieces = PIECE.findall(token.content)
            token.children = [span for piece in pieces for span in _SPANS.inline.parse(piece, _SPANS, state.env, [])]


_RENDERER = MarkdownIt("js-default", {"html": True})  # CommonMark with tables
_RENDERER.core.ruler.at("inline", _parse_spans)
# A <script> or <title> in a sentence must not swallow the rest of the file.
_RENDERER.add_render_rule("html_inline", lambda *_: " ")


def read_markdown(text: str) -> Page:
    title, body = _split_front_matter(text)
    page = read_html(_RENDERER.render(body))
    page.title = title or page.title
    return page


def _split_front_matter(text: str) -> tuple[str, str]:
    """The title that it gives, and the rest of the text."""
    if found := FRONT_MATTER.match(text):
        with suppress(yaml.YAMLError, RecursionError):  # then it is text between two rules
            if isinstance(matter := yaml.load(found[1], yaml.BaseLoader), dict):
                title = matter.get("title")
                return title if isinstance(title, str) else "", text[found.end() :]
    return "", text
