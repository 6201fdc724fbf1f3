"""The ids of documents, read from memory rather than from beside their compressed sources."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from tamis.segment.field import Field, terms_at
from tamis.segment.reader import Segment
from tamis.segment.schema import ID
from tamis.segment.uninvert import occurrences
from tamis.view.view import View

LARGE_ROW_BYTES = 2 << 10  # on the disk, as with a vector. Decompressing a source is then most of the work of a hit


def is_worth_listing(view: View) -> bool:
    return not view.path and view.size > LARGE_ROW_BYTES * view.row_count


def listed_ids(view: View, docs: Sequence[int]) -> list[str]:
    ids = []
    for index, row in map(view.locate, docs):
        segment = view.segments[index]
        text, starts = segment.derive(_list_ids, partial(_list_ids, segment))
        ids.append(str(text[starts[row] : starts[row + 1]], "utf-8"))
    return ids


def _list_ids(segment: Segment) -> tuple[memoryview, memoryview]:
    """By row. What stands for a nested object has no meaning."""
    field, by_row = segment.field(ID), np.zeros(segment.row_count, np.int64)
    rows, ordinals = occurrences(field)
    by_row[rows] = ordinals
    ids = terms_at(Field.table([field]), np.zeros_like(by_row), by_row)
    return ids.data.copy().data, ids.offsets.copy().data
