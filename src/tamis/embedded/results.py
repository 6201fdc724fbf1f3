"""What a search returns."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct


class Hit(Struct, frozen=True):
    """A document that matched. `hit["title"]` is short for `hit.source["title"]`."""

    id: str
    score: float | None  # None when the search is sorted by a field
    source: dict[str, Any]

    def __getitem__(self, field: str) -> Any:
        return self.source[field]

    def __contains__(self, field: str) -> bool:
        return field in self.source

    def get(self, field: str, default: Any = None) -> Any:
        return self.source.get(field, default)


class Hits(list[Hit]):
    """One page of hits, best first. `total` counts all the documents that matched."""

    def __init__(self, hits: Iterable[Hit], total: int) -> None:
        super().__init__(hits)
        self.total = total

    def __repr__(self) -> str:
        return f"Hits({super().__repr__()}, total={self.total})"
