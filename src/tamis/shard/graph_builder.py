"""Gives a shard's large segments their vector graphs, some time after they have become searchable."""

import threading
from contextlib import suppress

from tamis.errors import CancelledError
from tamis.segment.graphs import GraphSpec
from tamis.shard.guard import Guard
from tamis.shard.merger import Merger
from tamis.shard.parts import Part
from tamis.shard.store import Store


class GraphBuilder:
    def __init__(self, store: Store, merger: Merger, guard: Guard) -> None:
        self._store = store
        self._merger = merger
        self._guard = guard
        self._building = threading.Lock()
        self._settled: object = None  # the manifest in which no segment lacked a graph

    def is_wanted(self) -> bool:
        manifest = self._store.current.manifest
        if manifest is not self._settled and not self._lacking():
            self._settled = manifest
        return manifest is not self._settled and self._next_part() is not None

    def build_graphs(self) -> bool:
        """For the largest segment that lacks some. Returns whether there was one."""
        with self._building, self._guard.task():
            if (part := self._next_part()) is None:
                return False
            with suppress(CancelledError):
                self._store.add_graphs(part, self._specs(part), lambda: not self._will_last(part))
            return True

    def _next_part(self) -> Part | None:
        return max(filter(self._will_last, self._lacking()), key=lambda part: part.live_rows, default=None)

    def _lacking(self) -> list[Part]:
        parts = self._store.current.parts if self._store.current.view.mapping.graphs else ()
        return [part for part in parts if self._specs(part).keys() - (part.graphs.field_names if part.graphs else ())]

    def _specs(self, part: Part) -> dict[str, GraphSpec]:
        mapping, count_of = self._store.current.view.mapping, part.segment.vector_count
        return {
            name: spec for name, spec in mapping.graphs.items() if count_of(name) >= mapping.settings.graph_threshold
        }

    def _will_last(self, part: Part) -> bool:
        is_current = any(other.name == part.name for other in self._store.current.parts)
        return is_current and not self._merger.is_cancelled and part.name not in self._merger.claimed()
