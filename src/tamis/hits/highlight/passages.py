"""The passages of a text that hold matches, ranked as Lucene's unified highlighter ranks them."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from tamis.hits.highlight.cutters import Span
from tamis.hits.highlight.matcher import Match

# Passages are ranked by BM25, as if each were a document and the text their collection.
_K1, _B, _AVERAGE_LENGTH = 1.2, 0.75, 87


@dataclass
class Passage:
    text: str  # the whole value that it lies in
    offset: int  # of that value among the field's values
    start: int
    end: int
    matches: Sequence[Match]
    score: float = 0.0


def passages_in(text: str, offset: int, spans: Iterable[Span], matches: Sequence[Match]) -> Iterator[Passage]:
    """Each match goes to the first span that holds its start, and a span without one is dropped."""
    starts, taken = [match.start for match in matches], 0
    for start, end in spans:
        own = matches[taken : bisect_left(starts, end)]
        if own:
            yield Passage(text, offset, min(start, own[0].start), max(end, *(match.end for match in own)), own)
            taken += len(own)


def rank(passages: Sequence[Passage], total_length: int) -> None:
    in_text = Counter(match.term for passage in passages for match in passage.matches)
    passage_count = 1 + total_length / _AVERAGE_LENGTH
    for passage in passages:
        damping = _K1 * (1 - _B + _B * (passage.end - passage.start) / _AVERAGE_LENGTH)
        for term, count in Counter(match.term for match in passage.matches).items():
            weight = (_K1 + 1) * math.log(1 + (passage_count + 0.5) / (in_text[term] + 0.5))
            passage.score += weight * count / (count + damping)
        passage.score *= 1 + 1 / math.log(_AVERAGE_LENGTH + passage.offset + passage.start)
