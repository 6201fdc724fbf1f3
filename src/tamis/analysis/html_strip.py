"""The char filter that removes HTML markup and decodes entities."""

import sys
from collections.abc import Iterator
from functools import cache
from html.entities import name2codepoint
from typing import TYPE_CHECKING

from tamis.analysis.components import CharFilter, Edit
from tamis.analysis.java_regex import JavaPattern
from tamis.analysis.parameters import Parameters

if TYPE_CHECKING:
    from regex import Match

# These tags vanish, as they may stand within a word. Any other becomes a line break.
_INLINE_TAGS = frozenset((
    "a", "abbr", "acronym", "b", "basefont", "bdo", "big", "cite", "code", "dfn", "em", "font", "i", "img", "input",
    "kbd", "label", "q", "s", "samp", "select", "small", "span", "strike", "strong", "sub", "sup", "textarea", "tt",
    "u", "var",
))  # fmt: skip
_ENTITIES = {
    **{name: chr(code_point) for name, code_point in name2codepoint.items()},
    **{name.upper(): chr(name2codepoint[name]) for name in ("amp", "copy", "gt", "lt", "quot", "reg")},
    "apos": "'",
    "nbsp": " ",
}

_NAME = r"[:_\p{ID_Start}][-.:\p{ID_Continue}]*+"
_TAG_REST = r"""(?: \s (?: = \s*+ (?: "[^"]*+" | '[^']*+' ) | [^<>] )*+ | /)? (?: > | \z )"""
_MARKUP = rf"""
    <!-- .*? (?: --> | \z )
  | <!\[CDATA\[ (?<data> .*? ) (?: \]\]> | \z )
  | <! [^<>]*+ >
  | <\? [^>]*? [?/] >
  | < \s*+ (?<code> script | style ) {_TAG_REST} .*? (?: (?<code_end> </ \s*+ \k<code> \s*+ > ) | \z )
  | < \s*+ (?<tag> {_NAME} ) {_TAG_REST}
  | </ \s*+ (?<tag> {_NAME} ) \s*+ (?: > | \z )
  | &\# (?<high> xD[89AB][0-9A-F]{{2}} | 5[56]\d{{3}} ) ; &\# (?<low> xD[C-F][0-9A-F]{{2}} | 5[67]\d{{3}} ) ;
  | &\# (?<number> x[0-9A-F]{{1,6}} | \d{{1,7}} ) (?: ; | \z )
  | & (?<entity> [A-Z0-9]{{2,8}} ) (?: ; | \z )
"""


class HtmlStripFilter(CharFilter):
    normalizes = False

    def __init__(self, parameters: Parameters) -> None:
        self._escaped_tags = {tag.lower() for tag in parameters.words("escaped_tags")}
        parameters.integer("read_ahead", 0)  # a hint for Java's memory, with no effect on the text

    def edits(self, text: str, seconds: float | None) -> Iterator[Edit]:
        for match in _markup().matches(text, seconds):
            if match["data"] is not None:
                yield Edit(match.start(), match.start("data"), "")
                yield Edit(match.end("data"), match.end(), "")
            elif (replacement := self._replacement(match)) is not None:
                yield Edit(*match.span(), replacement)

    def _replacement(self, match: "Match[str]") -> str | None:
        """None leaves the match as it is."""
        if name := match["tag"] or match["code"]:
            if name.lower() in self._escaped_tags:
                return None
            is_closed = match["code_end"] or (match["tag"] and match[0].endswith(">"))
            return "\n" if is_closed and name.lower() not in _INLINE_TAGS else ""
        if match["entity"]:
            return _ENTITIES.get(match["entity"])
        if numbers := [_number(digits) for digits in match.group("high", "low", "number") if digits]:
            return _characters(numbers)
        return ""


@cache
def _markup() -> JavaPattern:
    return JavaPattern(_MARKUP, "CASE_INSENSITIVE|COMMENTS|DOTALL")


def _number(digits: str) -> int:
    return int(digits[1:], 16) if digits[0] in "xX" else int(digits)


def _characters(code_points: list[int]) -> str | None:
    if max(code_points) > sys.maxunicode:
        return None
    return "".join(map(chr, code_points)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
