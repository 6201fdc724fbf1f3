"""Questions about the documents in some segments that need no mapping."""

from collections.abc import Sequence

import numpy as np

from tamis.mapping.mapping import Mapping
from tamis.native import I64, U64
from tamis.segment.bitmap import flags_of
from tamis.segment.reader import Segment
from tamis.segment.schema import ID, SEQ_NO
from tamis.segment.uninvert import occurrences
from tamis.settings import IndexSettings
from tamis.view.view import View

_NO_FIELDS = Mapping({}, IndexSettings({}))


def bare_view(segments: Sequence[Segment], deletions: Sequence[U64 | None]) -> View:
    return View(segments, deletions, _NO_FIELDS)


def live_ids(segment: Segment, deletions: U64 | None) -> tuple[I64, I64]:
    """The row of each live document, and the ordinal of its id."""
    rows, ordinals = occurrences(segment.field(ID))
    is_live = flags_of(segment.live_roots(deletions), segment.row_count)[rows]
    return rows[is_live].astype(np.int64), ordinals[is_live]


def superseded(view: View) -> I64:
    """The live docs whose id has another live doc that is no older. A sound shard has none."""
    if not view.segments:
        return np.zeros(0, np.int64)
    firsts, found = view.find_terms(ID)
    live = list(map(live_ids, view.segments, view.deletions))
    docs = np.concatenate([base + rows for base, (rows, _) in zip(view.bases, live, strict=True)])
    same_id = np.concatenate([found[first + ordinals] for first, (_, ordinals) in zip(firsts, live, strict=True)])
    order = np.lexsort((-view.column(SEQ_NO, docs).values, same_id))
    older: I64 = docs[order][1:][np.diff(same_id[order]) == 0]
    return older


def without(view: View, docs: I64) -> View:
    deletions = list(view.deletions)
    for index, (segment, base) in enumerate(zip(view.segments, view.bases, strict=True)):
        if len(rows := docs[(docs >= base) & (docs < base + segment.row_count)] - base):
            deletions[index] = segment.with_deleted(deletions[index], rows)
    return bare_view(view.segments, deletions)
