"""What the components of one request share: its indices, query and filters, and the way to search and list hits."""

from collections.abc import Collection, Sequence
from typing import Any

from msgspec.structs import replace

from tamis.api.solr.params import Params, split_local
from tamis.api.solr.routes import Request
from tamis.api.solr.select.documents import SCORE, field_list
from tamis.api.solr.select.functions import split_outside_parentheses
from tamis.api.solr.select.queries import QUERY_PARAMS, Queries, Query
from tamis.api.solr.targets import named_indices
from tamis.errors import IllegalArgumentError
from tamis.hits.fetch import WHOLE_SOURCE, Hit
from tamis.node.node import Node
from tamis.node.search import SearchOptions, SearchResult, search
from tamis.search.request import COUNT_ALL, MATCH_ALL, parse_search
from tamis.settings.values import MAX_INT

SEARCH_PARAMS = (
    *(*QUERY_PARAMS, "fl", "sort", "start", "rows", "collection", "_route_", "timeAllowed"),
    *("shards.tolerant", "minExactCount"),  # a count is always exact, which is what the second permits
)
Body = dict[str, Any]


class Searching:
    def __init__(self, node: Node, request: Request) -> None:
        self.node = node
        self.context = request.context
        self.params = params = request.params
        self.indices = named_indices(node, request)
        self.queries = Queries(self.indices, params)
        self.query = self.queries.main()
        self.filters = [self.queries.read(text) for text in params.texts("fq")]
        self.start, self.rows = params.count("start", 0), params.count("rows", 10)
        self.sort = self.read_sort("sort")
        self.is_partial = False
        self._entries = tuple(params.names("fl"))
        self._fields = field_list(self.indices[0].mapping, self._entries)

    def filtered(self, query: Query, *more: Query) -> Query:
        return {"bool": {"must": query, "filter": [*self.filters, *more]}} if self.filters or more else query

    def without(self, tags: Collection[str]) -> Query:
        """The query and the filters, but for those that have one of the tags."""
        main = self.params.text("q") if self.params.text("defType", "lucene") == "lucene" else ""
        texts = [main, *self.params.texts("fq")]
        tagged = zip(texts, [self.query, *self.filters], strict=True)
        kept = [query for text, query in tagged if set(tags).isdisjoint(self._tags(text))]
        return {"bool": {"filter": kept}} if kept else MATCH_ALL

    def _tags(self, text: str) -> list[str]:
        return split_local(text, self.params).local.names("tag")

    def read_sort(self, name: str) -> list[Any]:
        return (
            [*map(self._sort_clause, split_outside_parentheses(self.params.text(name), ","))]
            if name in self.params
            else []
        )

    def _sort_clause(self, text: str) -> Body:
        subject, _, order = text.rpartition(" ")
        subject, order = subject.strip(), order.lower()
        if not subject or order not in ("asc", "desc"):
            raise IllegalArgumentError(f"Can't determine a Sort Order (asc or desc) in sort spec '{text[:200]}'")
        if subject in (SCORE, "_docid_"):
            return {"_score" if subject == SCORE else "_doc": order}
        if subject == "geodist()":
            return {"_geo_distance": {**self.queries.origin(self.params), "order": order, "unit": "km"}}
        if "(" in subject or subject.startswith("$"):
            return {"_script": {"type": "number", "script": self.queries.function(subject).script(), "order": order}}
        field = self.queries.field(subject)
        clause = {"order": order, "unmapped_type": "keyword" if field.type == "text" else field.type}
        return {subject: clause if field.missing is None else clause | {"missing": field.missing}}

    def page(self, query: Query, start: int, rows: int, sort: Sequence[Any] = ()) -> Body:
        body = {"query": query, "from": start, "size": min(rows, MAX_INT - start)}
        return body | {"sort": sort, "track_scores": self._fields.has_score} if sort else body

    async def run(self, body: Body, with_sources: bool = False) -> SearchResult:
        """Searches in the request's own context, which suits one search at a time."""
        params, wanted = self.params, parse_search(body)
        wanted.count_limit, wanted.fetch = COUNT_ALL, self._fields.fetch
        if with_sources or len(self.indices) > 1:
            wanted.fetch = replace(wanted.fetch, source=WHOLE_SOURCE)
        if "timeAllowed" in params:
            wanted.timeout = params.limit("timeAllowed", 0) / 1000 or wanted.timeout
        tolerates_failures = params.flag("shards.tolerant")
        options = SearchOptions(params.names("_route_"), allow_partial=tolerates_failures or "timeAllowed" in params)
        result = await search(self.node, self.context, self.indices, wanted, options)
        if result.failures and not tolerates_failures:
            raise result.failures[0].error
        self.is_partial |= bool(result.failures or result.page.timed_out)
        return result

    def documents(self, hits: Sequence[Hit]) -> list[dict[str, Any]]:
        if len(self.indices) == 1:
            return [*map(self._fields.document, hits)]
        mappings = {index.name: index.mapping for index in self.indices}
        return [field_list(mappings[hit.index], self._entries).document(hit) for hit in hits]

    def listing(self, result: SearchResult, start: int) -> dict[str, Any]:
        listing: dict[str, Any] = {"numFound": result.page.total, "start": start}
        if self._fields.has_score:
            listing["maxScore"] = result.page.max_score or 0.0
        return listing | {"numFoundExact": True, "docs": self.documents(result.hits)}


def options_of(text: str, params: Params, served: Collection[str]) -> tuple[Params, str]:
    """The local parameters of a facet or a statistic, and the rest of its text."""
    local, rest = split_local(text, params)
    local.check(served, "local parameter")
    return local, rest.strip()
