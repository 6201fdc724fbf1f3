"""The char filter that removes HTML markup and decodes entities."""

import sys
from collections.abc import Iterator
from functools import cache
from html.entities import name2codepoint
from operator import add

from tamis.analysis.components import CharFilter
from tamis.analysis.java_regex import JavaPattern
from tamis.analysis.offsets import Edit
from tamis.analysis.parameters import Parameters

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

_Group = str | None

_NAME = r"[:_\p{ID_Start}][-.:\p{ID_Continue}]*+"
_TAG_REST = r"""(?: \s (?: = \s*+ (?: "[^"]*+" | '[^']*+' ) | [^<>] )*+ | /)? (?: > | \z )"""
_MARKUP = rf"""(?<whole>
    < (?:
        !-- .*? (?: --> | \z )
      | !\[CDATA\[ (?<data> .*? ) (?: \]\]> | \z )
      | ! [^<>]*+ >
      | \? [^>]*? [?/] >
      | / \s*+ (?<tag> {_NAME} ) \s*+ (?: > | \z )
      | \s*+ (?:
            (?<code> script | style ) {_TAG_REST} .*? (?: (?<code_end> </ \s*+ \k<code> \s*+ > ) | \z )
          | (?<tag> {_NAME} ) {_TAG_REST}
        )
    )
  | & (?:
        \# (?<number> (?: xD[89AB][0-9A-F]{{2}} | 5[56]\d{{3}} ) ; &\# (?: xD[C-F][0-9A-F]{{2}} | 5[67]\d{{3}} ) ) ;
      | \# (?<number> x[0-9A-F]{{1,6}} | \d{{1,7}} ) (?: ; | \z )
      | (?<entity> [A-Z0-9]{{2,8}} ) (?: ; | \z )
    )
)"""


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
            elif (replacement := self._replacement(*match.groups())) != match[0]:
                yield Edit(*match.span(), replacement)

    def filtered(self, text: str, seconds: float | None, max_length: int = sys.maxsize) -> str:
        if "<" not in text and "&" not in text:
            return text
        pieces, stride = _markup().split(text, seconds), _markup().compiled.groups + 1
        between: list[str] = pieces[::stride]
        replacements = map(self._replacement, *[pieces[group::stride] for group in range(1, stride)])
        return "".join(map(add, between, replacements)) + between[-1]

    def _replacement(
        self, whole: str, data: _Group, tag: _Group, code: _Group, code_end: _Group, number: _Group, entity: _Group
    ) -> str:
        """Takes the groups of `_MARKUP`."""
        if name := tag or code:
            if (name := name.lower()) in self._escaped_tags:
                return whole
            is_closed = code_end or (tag and whole[-1] == ">")
            return "\n" if is_closed and name not in _INLINE_TAGS else ""
        if entity:
            return _ENTITIES.get(entity, whole)
        if number:  # or two, the halves of a surrogate pair
            return _characters([_number(digits) for digits in number.split(";&#")]) or whole
        return data or ""


@cache
def _markup() -> JavaPattern:
    return JavaPattern(_MARKUP, "CASE_INSENSITIVE|COMMENTS|DOTALL")


def _number(digits: str) -> int:
    return int(digits[1:], 16) if digits[0] in "xX" else int(digits)


def _characters(code_points: list[int]) -> str | None:
    if max(code_points) > sys.maxunicode:
        return None
    return "".join(map(chr, code_points)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
