"""Rewrites the `knn`, `rank` and `retriever` of a search into its `query`, so that all else works on them."""

from typing import Any, NamedTuple

from tamis.errors import IllegalArgumentError, ParsingError, ValidationError
from tamis.mapping.fields.dense_vector import MAX_DIMS
from tamis.mapping.parameters import show
from tamis.query.dsl.reader import MAX_DEPTH
from tamis.query.dsl.vectors import GLOBAL_KNN, MAX_CANDIDATES, RRF

RETRIEVAL_KEYS = frozenset({"knn", "rank", "retriever"})
DEFAULT_SIZE = 10
BYTES_PER_ELEMENT = 20  # of a vector, as JSON

_PAGE_KEYS = ("search_after", "terminate_after", "sort", "min_score", "collapse")  # a standard retriever may have them
_NOT_WITH_RETRIEVER = ("query", "knn", "rank", "search_after", "terminate_after", "sort")

Json = dict[str, Any]


class Retrieval(NamedTuple):
    body: Json  # without the keys above
    is_global: bool  # it holds queries that choose among the matches of all shards
    vector_bytes: int  # of the body. They take far less reading than as many of any other query


def rewrite_retrieval(body: Json, size: int, offset: int) -> Retrieval:
    rewriter = _Rewriter(size, offset)
    rest = {key: value for key, value in body.items() if key not in RETRIEVAL_KEYS}
    if "retriever" in body:
        _refuse_with("retriever", body, _NOT_WITH_RETRIEVER)
        kind, options = _only_entry("retriever", body["retriever"])
        lifted = {key: options[key] for key in _PAGE_KEYS if key in options and kind == "standard"}
        _refuse_with("retriever", body, tuple(lifted))
        query = rewriter.retriever({kind: {key: options[key] for key in options if key not in lifted}}, [], 0)
        rest |= lifted
    else:
        queries = [body["query"]] if "query" in body else []
        queries += [rewriter.knn(section, []) for section in _listed(body.get("knn"))]
        if "rank" in body:
            _refuse_with("rank", body, ("sort",))
            query = rewriter.rank(body["rank"], queries)
        elif not queries:
            return Retrieval(rest, False, 0)
        else:
            query = queries[0] if len(queries) == 1 else {"bool": {"should": queries}}
    if isinstance(query, dict) and RRF in query:
        rest["size"] = rewriter.page_within(query[RRF]["rank_window_size"])
    vector_bytes = min(rewriter.element_count, MAX_DIMS) * BYTES_PER_ELEMENT
    return Retrieval(rest | {"query": query}, rewriter.is_global, vector_bytes)


class _Rewriter:
    def __init__(self, size: int, offset: int) -> None:
        self._size = size
        self._offset = offset
        self.is_global = False
        self.element_count = 0

    def retriever(self, definition: Any, filters: list[Any], depth: int) -> Any:
        """`filters` are those of the retrievers around it."""
        kind, options = _only_entry("retriever", definition)
        if depth > MAX_DEPTH:
            raise ParsingError(f"The nested depth of the [retriever] exceeds the maximum of [{MAX_DEPTH}]")
        if kind == "knn":
            return self.knn(options, filters)
        options = dict(options)
        filters = filters + _listed(options.pop("filter", None))
        if kind == "standard":
            return _standard(options, filters)
        if kind != "rrf":
            raise ParsingError(f"unknown retriever [{kind}]; the supported retrievers are [knn, rrf, standard]")
        inner = _listed(options.pop("retrievers", None))
        return self._fusion(options, [self.retriever(each, filters, depth + 1) for each in inner])

    def knn(self, section: Any, filters: list[Any]) -> Json:
        if not isinstance(section, dict):
            raise ParsingError(f"[knn] takes an object, not [{show(section)[:100]}]")
        self.is_global = True
        self.element_count += len(_listed(section.get("query_vector")))
        k, candidates = self._offset + self._size or DEFAULT_SIZE, section.get("num_candidates")
        defaults = {"k": min(k, candidates if type(candidates) is int and candidates > 0 else MAX_CANDIDATES)}
        return {GLOBAL_KNN: defaults | section | {"filter": filters + _listed(section.get("filter"))}}

    def rank(self, definition: Any, queries: list[Any]) -> Json:
        kind, options = _only_entry("rank", definition)
        if kind != "rrf":
            raise ParsingError(f"unknown rank [{kind}]; the supported one is [rrf]")
        renamed = {"rank_window_size" if key == "window_size" else key: value for key, value in options.items()}
        return self._fusion(renamed, queries)

    def page_within(self, window: Any) -> int:
        """No page goes past a fusion's window. The shards refuse one that is no number."""
        if not show(window).isdecimal():
            return self._size
        if int(window) < self._size:
            raise ValidationError(
                f"[rrf] requires [rank_window_size: {window}] be greater than or equal to [size: {self._size}]"
            )
        return max(min(self._size, int(window) - self._offset), 0)

    def _fusion(self, options: Json, queries: list[Any]) -> Json:
        if not queries:
            raise ParsingError("[rrf] requires at least one result set")
        self.is_global = True
        return {RRF: {"rank_window_size": max(DEFAULT_SIZE, self._size), **options, "queries": queries}}


def _standard(options: Json, filters: list[Any]) -> Any:
    if unknown := options.keys() - {"query", "min_score", "_name"}:
        place = " inside [rrf]" if min(unknown) in _PAGE_KEYS else ""
        raise ParsingError(f"[standard] retriever does not support [{min(unknown)}]{place}")
    query = options.get("query", {"match_all": {}})
    if "min_score" in options:
        query = {"function_score": {"query": query, "min_score": options["min_score"]}}
    named = {"_name": options["_name"]} if "_name" in options else {}
    return {"bool": {"must": [query], "filter": filters, **named}} if filters or named else query


def _only_entry(key: str, value: Any) -> tuple[str, Json]:
    if not (isinstance(value, dict) and len(value) == 1 and isinstance(next(iter(value.values())), dict)):
        raise ParsingError(f"[{key}] takes one kind with an object of its parameters, not [{show(value)[:100]}]")
    [entry] = value.items()
    return entry


def _listed(value: Any) -> list[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]


def _refuse_with(key: str, body: Json, others: tuple[str, ...]) -> None:
    for other in others:
        if other in body:
            raise IllegalArgumentError(f"cannot specify [{key}] and [{other}]")
