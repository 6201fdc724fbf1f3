"""What suggesters answer. It encodes as Elasticsearch's reply."""

from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Raw, Struct

from tamis.hits.fetch import NO_SOURCE, FetchOptions
from tamis.query.dsl import QueryScope
from tamis.query.dsl.options import Parameters
from tamis.query.searcher import Searcher

Size = Annotated[int, Meta(ge=1, le=10_000)]

_HIT_KEYS = {name: f"_{name}" for name in ("index", "id", "source", "routing", "version", "seq_no", "primary_term")}


class Option(Struct, omit_defaults=True, rename=_HIT_KEYS | {"rank": "_score"}):
    text: str
    highlighted: str | None = None
    score: float | None = None
    freq: int | None = None
    collate_match: bool | None = None
    # Of a completion:
    index: str | None = None
    id: str | None = None
    rank: float | None = None
    source: Raw = NO_SOURCE
    routing: str | None = None
    version: int | None = None
    seq_no: int | None = None
    primary_term: int | None = None
    fields: dict[str, list[Any]] | None = None
    contexts: dict[str, list[str]] | None = None


class Entry(Struct):
    """The options for one piece of the text."""

    text: str
    offset: int
    length: int
    options: list[Option]


class Shard(NamedTuple):
    """Where a suggester runs."""

    searcher: Searcher
    scope: QueryScope
    fetch: FetchOptions


class Suggester(Parameters, kw_only=True):
    field: str
    analyzer: str | None = None
    size: Size = 5
    shard_size: Size | None = None

    def suggest(self, shard: Shard, text: str, is_regex: bool) -> list[Entry]:
        raise NotImplementedError

    def merge(self, options: list[Option]) -> list[Option]:
        """The best of all shards' options for one entry, best first."""
        raise NotImplementedError


def whole_text(text: str, options: list[Option]) -> list[Entry]:
    return [Entry(text, 0, len(text.encode("utf-16-le")) // 2, options)]


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
