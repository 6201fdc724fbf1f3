"""The queries behind `slice` and `terminate_after`."""

import numpy as np

from tamis.errors import IllegalArgumentError
from tamis.mapping.fields import NumbersField
from tamis.native import U32, Array, Struct, entry_point, hash_bytes
from tamis.query.matches import Matches
from tamis.query.searcher import Searcher, exactly
from tamis.query.tree import Bool, Deferred, Demand, MatchAll, Query
from tamis.segment.field import Field
from tamis.segment.postings import NO_ROW, Postings, open_postings, seek_row
from tamis.segment.schema import ID
from tamis.segment.terms import TermFinder, current_term, cursor_for, next_term, rewind_to_block
from tamis.view.lookup import SegmentRows
from tamis.view.view import View

CACHED_SLICES = 8


class Part(Deferred):
    """One of `count` parts of a shard. Parts go by id or by a number, so they agree between different views."""

    field: str
    number: int
    count: int

    def resolve(self, searcher: Searcher, demand: Demand) -> Query:
        view = searcher.view
        known = view.derived.setdefault(Part, {})  # every page of a scroll needs the same
        key = self.field, self.number, self.count
        docs = known.get(key)
        if docs is None:
            docs = searcher.collect(MatchAll(), False, lambda batch: self._narrow(view, batch)).docs
            if len(known) < CACHED_SLICES and not searcher.context.stop_flag[0]:
                known[key] = docs
        return exactly(docs)

    def _narrow(self, view: View, batch: Matches) -> Matches:
        if self.field == ID:
            keys = _id_hashes(view)[batch.docs].astype(np.int64)
        else:
            field = view.mapping.field(self.field)
            if not isinstance(field, NumbersField) or not field.doc_values:
                raise IllegalArgumentError(f"cannot load numeric doc values on {self.field}")
            column = view.column(field.name, batch.docs)
            keys = column.reduce(np.minimum, column.values, 0) * 0x9E3779B1 >> 16
        return batch._replace(docs=batch.docs[keys % self.count == self.number])


class FirstMatches(Deferred):
    """The query's first `limit` matches, in the order of their docs."""

    query: Query
    limit: int
    is_cut_short: bool = False  # known once it is resolved

    def resolve(self, searcher: Searcher, demand: Demand) -> Query:
        docs = np.zeros(0, np.int64)
        for batch in searcher.batches(self.query, needs_scores=False, wanted=self.limit + 1):
            docs = np.concatenate((docs, batch.docs))
            if len(docs) > self.limit:
                break
        self.is_cut_short = len(docs) > self.limit
        return Bool(must=[self.query], filter=[exactly(docs[: self.limit])], boost=demand.boost)


class _IdReader(Struct):
    finder: TermFinder
    postings: Postings


def _id_hashes(view: View) -> U32:
    if _id_hashes not in view.derived:
        hashes = np.zeros(view.row_count, np.uint32)
        _hash_ids(_IdReader(), view.rows, view.field(ID), hashes)
        view.derived[_id_hashes] = hashes
    found: U32 = view.derived[_id_hashes]
    return found


@entry_point
def _hash_ids(reader: _IdReader, segments: Array[SegmentRows], fields: Array[Field], hashes: U32) -> None:
    for segment in range(len(segments)):
        field = fields[segment]
        cursor = cursor_for(reader.finder, field.terms)
        rewind_to_block(cursor, 0)
        while next_term(cursor, field.terms):
            open_postings(reader.postings, field.postings, cursor.postings_offset, field.row_count)
            row = seek_row(reader.postings, 0)
            while row != NO_ROW:
                hashes[segments[segment].base + row] = hash_bytes(current_term(cursor))
                row = seek_row(reader.postings, row + 1)
