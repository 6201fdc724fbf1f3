"""The parts of a search body that choose which of its matches come back: slices, collapsing, a point in time."""

from typing import Annotated, Any

from msgspec import Meta

from tamis.errors import IllegalArgumentError, ParsingError
from tamis.query.dsl.options import Parameters, read_options
from tamis.segment.schema import ID


class Slice(Parameters):
    id: Annotated[int, Meta(ge=0)]
    max: Annotated[int, Meta(ge=2, lt=1 << 31)]
    field: str = ID

    def of_shard(self, place: int, shard_count: int) -> tuple[int, int] | None:
        """Which part of the shard is in the slice, and of how many. Slices take whole shards where they can."""
        if self.max <= shard_count:
            return (0, 1) if place % self.max == self.id else None
        if self.id % shard_count != place:
            return None
        return self.id // shard_count, len(range(place, self.max, shard_count))


class Collapse(Parameters):
    field: str
    inner_hits: list[dict[str, Any]] | dict[str, Any] = []  # noqa: RUF012 (msgspec copies it)
    max_concurrent_group_searches: Annotated[int, Meta(ge=1)] = 1  # an upper bound: they run one at a time


class PointInTime(Parameters):
    id: str
    keep_alive: str | None = None


def parse_slice(key: str, value: Any) -> Slice:
    part = read_options(key, value, Slice)
    if part.id >= part.max:
        raise IllegalArgumentError("max must be greater than id")
    return part


def parse_search_after(key: str, value: Any) -> list[Any] | None:
    if not isinstance(value, list) or any(isinstance(each, list | dict) for each in value):
        raise ParsingError(f"[{key}] takes a list of a hit's sort values")
    if not value:
        raise IllegalArgumentError(f"[{key}] must contain at least one value")
    return value
