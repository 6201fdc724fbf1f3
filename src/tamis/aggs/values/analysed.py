"""The terms of a text field, which no column holds: the documents' sources are analysed again."""

from collections.abc import Iterator

import numpy as np

from tamis.aggs.feed import Feed
from tamis.aggs.rows import Rows
from tamis.aggs.tally import ranked
from tamis.aggs.values.base import Flags, Values, spans
from tamis.aggs.values.dictionaries import ListedTerms
from tamis.aggs.values.shape import Kind, Shape
from tamis.analysis.batches import compacted, encoded
from tamis.mapping.fields import StringField
from tamis.mapping.parameters import show
from tamis.mapping.source import read_value, values_at
from tamis.native import I64
from tamis.view.arrays import sorted_distinct

DUPLICATE_LENGTH = 6  # so many tokens in a row that an earlier document of the bucket had are a copy
BYTES_PER_CHARACTER = 24
DOCS_PER_READ = 256
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class AnalysedText(Values):
    """Can read only the rows of its feed."""

    def __init__(self, feed: Feed, field: StringField | None, paths: list[str] | None, drops_copies: bool) -> None:
        super().__init__(Shape(Kind.KEYWORD))
        rows = feed.whole()
        docs = sorted_distinct(rows.docs)
        terms, token_starts, codes = _tokens(feed, docs, field, paths)
        self.dictionary, self.extent, self._owner_count = ListedTerms(terms), (0, len(terms) - 1), feed.owner_count
        self._pairs = np.sort(rows.docs * feed.owner_count + rows.owners)
        places = docs.searchsorted(self._pairs // feed.owner_count)
        counts = np.diff(token_starts)[places]
        feed.reserve(int(counts.sum()) * BYTES_PER_CHARACTER)
        holders, codes = np.arange(len(places)).repeat(counts), codes[spans(token_starts[places], counts)]
        if drops_copies:
            is_own = ~_is_copied(holders, self._pairs[holders] % feed.owner_count, codes)
            holders, codes = holders[is_own], codes[is_own]
        holders, self._codes = np.divmod(sorted_distinct(holders * len(terms) + codes), max(len(terms), 1))
        self._starts = holders.searchsorted(np.arange(len(places) + 1))

    def read(self, rows: Rows) -> tuple[I64 | None, I64]:
        places = self._pairs.searchsorted(rows.docs * self._owner_count + rows.owners)
        counts = self._starts[places + 1] - self._starts[places]
        return np.arange(len(rows)).repeat(counts), self._codes[spans(self._starts[places], counts)]


def _tokens(feed: Feed, docs: I64, field: StringField | None, paths: list[str] | None) -> tuple[list[bytes], I64, I64]:
    """The different terms in order, where each doc's tokens start, and each token's place among the terms."""
    texts: list[str] = []
    text_ends = [0]
    for own in _texts(feed, docs, field, paths):
        texts += own
        text_ends.append(len(texts))
    if field is None or field.analyzer is None:
        terms, token_ends, term_ids = encoded(texts), np.arange(len(texts)) + 1, np.arange(len(texts), dtype=np.int32)
    else:
        terms, term_ids, _, token_ends, _ = compacted(field.analyzer.analyze(encoded(texts)))
    distinct, codes = ranked(np.fromiter(terms.to_list(), object, len(terms)))
    return distinct.tolist(), np.append(0, token_ends)[text_ends], codes[term_ids]


def _texts(feed: Feed, docs: I64, field: StringField | None, paths: list[str] | None) -> Iterator[list[str]]:
    policy = feed.view.mapping.source
    paths = [] if field is None else paths or policy.origins(field)
    for start in range(0, len(docs), DOCS_PER_READ):
        feed.context.raise_if_cancelled()
        size = 0
        for stored in feed.view.stored(docs[start : start + DOCS_PER_READ].tolist()):
            source, texts = read_value(policy.visible(stored.source) or b"{}"), []
            for path in paths:
                for value in values_at(source, path, False):
                    if value is not None and not isinstance(value, dict):
                        texts.append(show(value))
                        size += len(texts[-1])
            yield texts
        feed.reserve(size * BYTES_PER_CHARACTER)


def _is_copied(holders: I64, owners: I64, codes: I64) -> Flags:
    """For each token. Their holders, the (doc, owner) pairs, ascend."""
    reach = DUPLICATE_LENGTH - 1
    firsts = np.flatnonzero(holders[reach:] == holders[:-reach])
    hashes = owners[firsts].view(np.uint64)
    for step in range(DUPLICATE_LENGTH):
        hashes = (hashes ^ hashes >> 29) * _MIXER + codes[firsts + step].view(np.uint64) + 1
    _, earliest, sequences = np.unique(hashes, return_index=True, return_inverse=True)
    copies = firsts[holders[firsts] > holders[firsts[earliest]][sequences]]
    is_copied = np.zeros(len(codes), np.bool_)
    is_copied[copies[:, None] + np.arange(DUPLICATE_LENGTH)] = True
    return is_copied
