"""The passages of a text that hold matches, ranked as Lucene's unified highlighter ranks them."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from tamis.hits.highlight.cutters import Span
from tamis.hits.highlight.matcher import Match

# Passages are ranked by BM25, as if each were a document and the text their collection.
_K1, _B, _AVERAGE_LENGTH = 1.2, 0.75, 87


class Passage(Struct, gc=False):
    text: str  # the whole value that it lies in
    offset: int  # of that value among the field's values
    start: int
    end: int
    matches: Sequence[Match]
    score: float = 0.0


def passages_in(text: str, offset: int, spans: Iterable[Span], matches: Sequence[Match]) -> Iterator[Passage]:
    """Each match goes to the first span that holds its start, and a span without one is dropped. None overlap."""
    starts, taken = [match.start for match in matches], 0
    for start, end in spans:
        own = matches[taken : bisect_left(starts, end)]
        if own:
            yield Passage(text, offset, min(start, own[0].start), max(end, own[-1].end), own)
            taken += len(own)


def rank(passages: Sequence[Passage], total_length: int) -> None:
    counts = [_term_counts(passage.matches) for passage in passages]
    in_text = _term_counts([match for passage in passages for match in passage.matches])
    passage_count = 1 + total_length / _AVERAGE_LENGTH
    weights = {term: (_K1 + 1) * math.log(1 + (passage_count + 0.5) / (count + 0.5)) for term, count in in_text.items()}
    for passage, own_counts in zip(passages, counts, strict=True):
        damping, score = _K1 * (1 - _B + _B * (passage.end - passage.start) / _AVERAGE_LENGTH), 0.0
        for term, count in own_counts.items():
            score += weights[term] * count / (count + damping)
        passage.score = score * (1 + 1 / math.log(_AVERAGE_LENGTH + passage.offset + passage.start))


def _term_counts(matches: Iterable[Match]) -> dict[str, int]:
    """Making a `Counter` takes longer than counting a few."""
    counts: dict[str, int] = {}
    for match in matches:
        counts[match.term] = counts.get(match.term, 0) + 1
    return counts
