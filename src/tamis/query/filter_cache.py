"""Remembers which rows of a segment match a costly filter. Segments never change, so an entry cannot go stale."""

import threading
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np

from tamis.native import I32
from tamis.query.searcher import Searcher, exactly
from tamis.query.tree import Deferred, Demand, Query
from tamis.view.view import View

CACHE_BYTES = 32 << 20  # for the whole process
BYTES_PER_ENTRY = 300
LEAST_ROWS = 10_000  # in a view; a smaller one is searched faster than the cache is


class _Cache:
    """The entry that was used longest ago goes first."""

    def __init__(self) -> None:
        self._entries: OrderedDict[tuple[Any, str], I32] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def get(self, key: tuple[Any, str]) -> I32 | None:
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
            return self._entries.get(key)

    def put(self, key: tuple[Any, str], rows: I32) -> None:
        with self._lock:
            if self._entries.setdefault(key, rows) is rows:
                self._size += _size_of(key, rows)
            while self._size > CACHE_BYTES:
                self._size -= _size_of(*self._entries.popitem(last=False))

    def forget(self, folder: Path) -> None:
        with self._lock:
            for key in [key for key in self._entries if key[0] and key[0][0].parent == folder]:
                self._size -= _size_of(key, self._entries.pop(key))


def _size_of(key: tuple[Any, str], rows: I32) -> int:
    return len(key[1]) + rows.nbytes + BYTES_PER_ENTRY


_CACHE = _Cache()


def forget_filters(shard_folder: Path) -> None:
    _CACHE.forget(shard_folder)


class CachedFilter(Deferred):
    """For a filter whose matches in a segment depend on nothing else. It is cached from its second use on."""

    query: Query

    def resolve(self, searcher: Searcher, demand: Demand) -> Query:
        view, text = searcher.view, repr(self.query)
        if view.row_count < LEAST_ROWS:
            return self.query
        if _CACHE.get((None, text)) is None:
            _CACHE.put((None, text), np.zeros(0, np.int32))
            return self.query
        docs = []
        for base, segment in zip(view.bases, view.segments, strict=True):
            key = (segment.path, view.path), text  # no segment's name is ever used again
            rows = _CACHE.get(key)
            if rows is None:  # deleted rows too, since an older view may still show them
                alone = Searcher(View([segment], [None], view.mapping).at(view.path), searcher.context)
                rows = alone.collect(self.query, needs_scores=False).docs.astype(np.int32)
                if not searcher.context.stop_flag[0]:
                    _CACHE.put(key, rows)
            docs.append(rows + np.int64(base))
        return exactly(np.concatenate(docs))
