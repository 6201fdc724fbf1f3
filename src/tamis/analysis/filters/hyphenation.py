"""Finds the parts of compound words where they could be hyphenated, by Liang's algorithm (1983)."""

import re
from collections.abc import Iterator
from itertools import accumulate
from xml.etree import ElementTree

from tamis.analysis.case import LOWER
from tamis.analysis.components import TokenFilter
from tamis.analysis.filters.terms import Multiply
from tamis.analysis.parameters import Parameters

_PATH = "hyphenation_patterns_path"
_WEIGHED_LETTER = re.compile(r"(\d?)(\D|$)")


class Hyphenator:
    """Reads the XML of Apache FOP. In a pattern such as `1ba` an odd digit allows a break, and the highest wins."""

    def __init__(self, root: ElementTree.Element) -> None:
        self._letters = {member: group[0] for group in root.findtext("classes", "").split() for member in group}
        self._weights = {
            re.sub(r"\d", "", pattern): [int(digit or 0) for digit, _ in _WEIGHED_LETTER.findall(pattern)]
            for pattern in root.findtext("patterns", "").split()
        }
        self._longest = max(map(len, self._weights), default=0)
        exceptions = "-".join(text for listed in root.iter("exceptions") for text in listed.itertext())
        self._exceptions = {
            word.replace("-", ""): list(accumulate(map(len, word.split("-")[:-1]))) for word in exceptions.split()
        }

    def __bool__(self) -> bool:
        return bool(self._letters and self._weights)

    def breaks(self, term: str) -> list[int]:
        """None if something else stands between its letters."""
        places = [place for place, character in enumerate(term) if character in self._letters]
        if not places or places[-1] - places[0] >= len(places):
            return []
        word = "".join(self._letters[term[place]] for place in places)
        return [places[0] + place for place in self._exceptions.get(word, self._by_patterns(word))]

    def _by_patterns(self, word: str) -> Iterator[int]:
        padded, weights = f".{word}.", [0] * (len(word) + 4)
        for start in range(len(padded)):
            for end in range(start + 1, min(start + self._longest, len(padded)) + 1):
                for place, weight in enumerate(self._weights.get(padded[start:end], ()), start):
                    weights[place] = max(weights[place], weight)
        yield from (place for place in range(1, len(word)) if weights[place + 1] % 2)


class _Decompounder:
    def __init__(self, parameters: Parameters) -> None:
        self._hyphenator = _read_patterns(parameters)
        self._fold = LOWER.convert if parameters.flag("ignore_case") else str
        self._words = frozenset(map(self._fold, parameters.lines("word_list", required=True)))
        self._shortest_word = parameters.integer("min_word_size", 5)
        self._shortest = parameters.integer("min_subword_size", 2, minimum=1)
        self._longest = parameters.integer("max_subword_size", 15)
        self._no_subwords = parameters.flag("no_sub_matches")
        self._no_overlaps = parameters.flag("no_overlapping_matches")
        self._only_longest = parameters.flag("only_longest_match") or self._no_subwords or self._no_overlaps

    def with_parts(self, term: str) -> Iterator[str]:
        yield term
        if len(term) < self._shortest_word or (self._only_longest and self._listed(term)):
            return
        breaks = self._hyphenator.breaks(term)
        edges, taken = [0, *breaks, len(term)] if breaks else [], 0
        longest = min(self._longest, len(term) - 1)
        for place, start in enumerate(edges):
            if self._no_overlaps and start < taken:
                continue
            for end in reversed(edges[place + 1 : place + 1 + longest]):
                fits = self._shortest <= end - start <= longest and not (self._no_subwords and end <= taken)
                if fits and (part := self._listed(term[start:end])):
                    yield part
                    taken = end
                    if self._only_longest:
                        break

    def _listed(self, part: str) -> str:
        """It may end in a letter that only joins it to the next, as the `s` in `Arbeitsamt` does."""
        return next((word for word in (part, part[:-1]) if self._fold(word) in self._words), "")


def hyphenation_decompounder(parameters: Parameters) -> TokenFilter:
    return Multiply(_Decompounder(parameters).with_parts)


def _read_patterns(parameters: Parameters) -> Hyphenator:
    try:
        hyphenator = Hyphenator(ElementTree.fromstring(parameters.file_text(_PATH)))
    except ElementTree.ParseError as problem:
        raise parameters.invalid(f"cannot read the XML at [{_PATH}]: {problem}") from None
    if not hyphenator:
        raise parameters.invalid(f"needs [classes] and [patterns] in the XML at [{_PATH}]")
    return hyphenator
