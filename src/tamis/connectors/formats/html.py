"""Reads HTML as a stream of tags, so that time and memory follow its length however it is nested."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from lxml import etree

from tamis.connectors.formats import UnreadableError

DEEPEST_NESTING = 10_000
LONGEST_TITLE = 1000
NOT_CONTENT = {"iframe", "nav", "noembed", "noframes", "noscript", "script", "style", "svg", "template", "title"}
# The tags that may stand inside a word. Any other ends a line.
INLINE = {
    *("a", "abbr", "acronym", "b", "bdi", "bdo", "big", "cite", "code", "data", "del", "dfn", "em", "font", "i", "ins"),
    *("kbd", "mark", "nobr", "q", "s", "samp", "small", "span", "strike", "strong", "sub", "sup", "time", "tt", "u"),
    *("var", "wbr"),
}
LINK_ATTRIBUTES = {"a": "href", "area": "href", "frame": "src", "iframe": "src"}
LINE_BREAK = "\0"  # the parser lets none through, so it cannot be mistaken for text
SOFT_HYPHEN = "\xad"


@dataclass
class Page:
    title: str = ""
    text: str = ""
    base: str | None = None
    links: list[str] = field(default_factory=list)  # as written, but for those marked nofollow
    meta: list[tuple[str, str]] = field(default_factory=list)  # lower-case name, and content


def read_html(html: str) -> Page:
    reader = _Reader()
    parser = etree.HTMLParser(target=reader, encoding="utf-8", huge_tree=True)
    parser.feed(html.encode(errors="replace") or b" ")
    parser.close()
    return reader.page


class _Reader:
    """The target of lxml's parser, which balances the tags."""

    def __init__(self) -> None:
        self.page = Page()
        self._text: list[str] = []
        self._title: list[str] = []
        self._heading: list[str] = []
        self._outputs: list[tuple[list[str], ...]] = [(self._text,)]  # where each open element's text goes

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if len(self._outputs) > DEEPEST_NESTING:
            raise UnreadableError(f"the HTML is nested more than {DEEPEST_NESTING:,} deep")
        if tag not in INLINE:
            self.data(LINE_BREAK)
        outputs = self._outputs[-1]
        if tag == "title" and outputs and not self._title:
            outputs = (self._title,)
        elif tag in NOT_CONTENT or (attributes and attributes.get("role") == "navigation"):
            outputs = ()
        elif tag == "h1" and outputs and not self._heading:
            outputs = self._text, self._heading
        self._outputs.append(outputs)
        if attributes:
            self._note(tag, attributes)

    def end(self, tag: str) -> None:
        self._outputs.pop()
        if tag not in INLINE:
            self.data(LINE_BREAK)

    def data(self, text: str) -> None:
        for output in self._outputs[-1]:
            output.append(text)

    def close(self) -> None:
        self.page.title = " ".join(_lines(self._title) or _lines(self._heading))[:LONGEST_TITLE]
        self.page.text = "\n".join(_lines(self._text))

    def _note(self, tag: str, attributes: Mapping[str, str]) -> None:
        if tag in LINK_ATTRIBUTES:
            link = attributes.get(LINK_ATTRIBUTES[tag])
            if link and "nofollow" not in attributes.get("rel", "").lower():
                self.page.links.append(link)
        elif tag == "meta":
            name = attributes.get("name") or attributes.get("http-equiv", "")
            self.page.meta.append((name.strip().lower(), attributes.get("content", "")))
        elif tag == "base" and self.page.base is None:
            self.page.base = attributes.get("href")


def _lines(pieces: list[str]) -> list[str]:
    lines = "".join(pieces).replace(SOFT_HYPHEN, "").split(LINE_BREAK)
    return [" ".join(words) for line in lines if (words := line.split())]
