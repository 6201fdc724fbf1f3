"""The char filters that replace what users name: fixed texts, or the matches of a pattern."""

import re
import sys
from collections.abc import Iterator

from tamis.analysis.components import CharFilter
from tamis.analysis.java_regex import JavaPattern
from tamis.analysis.offsets import Edit
from tamis.analysis.parameters import Parameters

_MAX_SOURCE_LENGTH = 255
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.?)", re.DOTALL)
_CONTROL_CHARACTERS = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f"}
_RULE_PADDING = "".join(map(chr, range(ord(" ") + 1)))


class MappingFilter(CharFilter):
    """Applies rules such as `ph => f`. Where several fit, the longest wins."""

    def __init__(self, replacements: dict[str, str]) -> None:
        self._replacements = replacements
        self._lengths = sorted({len(source) for source in self._replacements}, reverse=True)
        initials = "".join({source[0] for source in self._replacements})
        self._initial = re.compile(initial := f"[{re.escape(initials)}]" if initials else "(?!)")
        self._initials_in_a_row = re.compile(f"({initial}{initial}*)")
        self._table = {ord(source): new for source, new in replacements.items() if len(source) == 1}
        self._most_growth = max(map(len, replacements.values()), default=0)  # for each character

    def edits(self, text: str, seconds: float | None) -> Iterator[Edit]:
        end = 0
        while initial := self._initial.search(text, end):
            start, end = initial.span()
            for length in self._lengths:
                if (source := text[start : start + length]) in self._replacements:
                    end = start + len(source)
                    yield Edit(start, end, self._replacements[source])
                    break

    def filtered(self, text: str, seconds: float | None, max_length: int = sys.maxsize) -> str:
        if self._lengths != [1] or len(text) * (1 + self._most_growth) > max_length:
            return super().filtered(text, seconds, max_length)
        pieces = self._initials_in_a_row.split(text)  # each is a whole source
        pieces[1::2] = [row.translate(self._table) for row in pieces[1::2]]
        return "".join(pieces)


class PatternReplaceFilter(CharFilter):
    def __init__(self, parameters: Parameters) -> None:
        self._pattern = JavaPattern(parameters.text("pattern"), parameters.text("flags", ""))
        self._replacement = parameters.text("replacement", "")
        self._replace = self._pattern.replacer(self._replacement)
        self._is_literal = {"$", "\\"}.isdisjoint(self._replacement)

    def edits(self, text: str, seconds: float | None) -> Iterator[Edit]:
        return (Edit(*match.span(), self._replace(match)) for match in self._pattern.matches(text, seconds))

    def filtered(self, text: str, seconds: float | None, max_length: int = sys.maxsize) -> str:
        most_matches = 2 * len(text) + 1  # an empty one may precede each other
        if not self._is_literal or len(text) + most_matches * len(self._replacement) > max_length:
            return super().filtered(text, seconds, max_length)
        return self._pattern.substitute(text, seconds, self._replacement)


def mapping(parameters: Parameters) -> CharFilter:
    replacements: dict[str, str] = {}
    for rule in parameters.lines("mappings", required=True):
        source, replacement = read_rule(parameters, rule)
        if source in replacements:
            raise parameters.invalid(f"maps [{source}] twice")
        replacements[source] = replacement
    return MappingFilter(replacements)


def read_rule(parameters: Parameters, rule: str) -> tuple[str, str]:
    try:
        return _read_rule(rule)
    except ValueError as problem:
        raise parameters.invalid(f"has the invalid mapping rule [{rule[:200]}]: {problem}") from None


def _read_rule(rule: str) -> tuple[str, str]:
    source, arrow, replacement = rule.rpartition("=>")
    if not arrow or not source.strip(_RULE_PADDING):
        raise ValueError("it must look like [text => replacement]")
    source = _unescape(source)
    if len(source) > _MAX_SOURCE_LENGTH:
        raise ValueError(f"the text to replace may have at most [{_MAX_SOURCE_LENGTH}] characters")
    return source, _unescape(replacement)


def _unescape(side: str) -> str:
    units = _ESCAPE.sub(_escaped_character, side.strip(_RULE_PADDING))
    return units.encode("utf-16", "surrogatepass").decode("utf-16")  # joins the halves of a surrogate pair


def _escaped_character(escape: re.Match[str]) -> str:
    if escape[1] in ("", "u"):
        raise ValueError("it ends in the middle of an escape")
    return chr(int(escape[1][1:], 16)) if len(escape[1]) > 1 else _CONTROL_CHARACTERS.get(escape[1], escape[1])
