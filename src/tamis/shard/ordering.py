"""Puts the documents of a new segment in the order that the index's `sort` settings ask for."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

import numpy as np

from tamis.mapping.fields import NumbersField
from tamis.mapping.index_sort import IndexSortKey
from tamis.mapping.mapping import Mapping
from tamis.native import I32, I64
from tamis.segment.batch import Additions
from tamis.segment.bitmap import flags_of
from tamis.segment.builder import build_segment
from tamis.segment.file import Sink
from tamis.segment.merge import merge_segments
from tamis.segment.reader import Segment
from tamis.view.view import View


def build_in_order(out: Sink, additions: Sequence[Additions], dictionary: bytes | None, mapping: Mapping) -> None:
    compresses_best = mapping.settings.compresses_best
    if not mapping.index_sort:
        build_segment(out, additions, dictionary, compresses_best)
        return
    unsorted = BytesIO()
    build_segment(unsorted, additions, dictionary, compresses_best)
    view = View([Segment(Path("unsorted"), unsorted.getvalue())], [None], mapping)
    if (places := sorted_places(view)) is None:
        out.write(unsorted.getvalue())
    else:
        merge_segments(out, view.segments, view.deletions, lambda: False, places, compresses_best)


def sorted_places(view: View) -> I32 | None:
    """The row that each surviving row gets when the segments are merged, or None if they can keep their order."""
    if not view.mapping.index_sort:
        return None
    survives, is_root = [], []
    for segment, deleted in zip(view.segments, view.deletions, strict=True):
        rows = segment.row_count
        survives.append(np.ones(rows, np.bool_) if deleted is None else ~flags_of(deleted, rows))
        is_root.append(flags_of(segment.roots, rows))
    survivors = np.flatnonzero(np.concatenate(survives))
    roots = np.flatnonzero(np.concatenate(is_root)[survivors])
    keys = [part for key in view.mapping.index_sort for part in _ranks(view, key, survivors[roots])]
    order = np.lexsort(keys[::-1])
    if (np.diff(order) > 0).all():
        return None
    sizes, new_roots = np.diff(roots, append=len(survivors)), np.empty(len(roots), np.int64)
    new_roots[order] = np.cumsum(sizes[order]) - sizes[order]
    places: I32 = (np.arange(len(survivors)) + (new_roots - roots).repeat(sizes)).astype(np.int32)
    return places


def _ranks(view: View, key: IndexSortKey, docs: I64) -> tuple[np.typing.NDArray[np.bool_], I64]:
    """Two keys, by which less comes first."""
    column = view.column(key.field, docs)
    has_value, values = (
        column.counts > 0,
        column.reduce(np.maximum if key.by_greatest else np.minimum, column.values, 0),
    )
    if len(view.segments) > 1 and not isinstance(view.mapping.field(key.field), NumbersField):
        terms = view.terms_of(key.field, docs[has_value], values[has_value]).to_list()
        values[has_value] = np.unique(np.array(terms, object), return_inverse=True)[1]
    return has_value == key.missing_first, ~values if key.descending else values
