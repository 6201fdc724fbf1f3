"""The `knn` query, and the two internal ones that a search's `knn` and `retriever` are rewritten to."""

import math
from typing import Annotated, Any

from msgspec import Meta

from tamis.errors import IllegalArgumentError, ParsingError
from tamis.mapping.fields import DenseVectorField
from tamis.query.dsl.joins import build_nested
from tamis.query.dsl.options import MAX_FLOAT32, Options, Parameters, read_options
from tamis.query.dsl.reader import QueryReader, QueryScope
from tamis.query.retrieval import Best, Fused
from tamis.query.tree import Bool, MatchNone, Query
from tamis.query.vectors.nearest import Nearest, Similar
from tamis.query.vectors.scores import score_of

GLOBAL_KNN, RRF = "_global_knn", "_rrf"
MAX_CANDIDATES = 10_000
LEAST_DEFAULT_CANDIDATES = 50  # fewer miss more than one neighbour in twenty

Count = Annotated[int, Meta(ge=1, le=MAX_CANDIDATES)]


class RescoreVector(Parameters):
    oversample: Annotated[float, Meta(ge=0, le=10)]


class KnnOptions(Options):
    field: str
    query_vector: Any
    k: Count | None = None
    num_candidates: Count | None = None
    filter: Any = None
    similarity: Annotated[float, Meta(ge=-MAX_FLOAT32, le=MAX_FLOAT32)] | None = None
    rescore_vector: RescoreVector | None = None

    def neighbours(self, scope: QueryScope) -> int:
        return self.k or min(scope.wanted_hits, self.num_candidates or MAX_CANDIDATES)

    def candidates(self, k: int) -> int:
        if self.num_candidates is not None and self.num_candidates < k:
            raise ParsingError("[num_candidates] cannot be less than [k]")
        oversampled = math.ceil(k * self.rescore_vector.oversample) if self.rescore_vector else 0
        return max(self.num_candidates or max(k * 3 // 2, LEAST_DEFAULT_CANDIDATES), oversampled)


class RrfOptions(Parameters):
    queries: Annotated[list[Any], Meta(min_length=1)]
    rank_window_size: Count
    rank_constant: Annotated[int, Meta(ge=1, lt=1 << 31)] = 60


def build_knn(body: dict[str, Any], reader: QueryReader) -> Query:
    return _nearest(_read_knn(body), reader)


def build_global_knn(body: dict[str, Any], reader: QueryReader) -> Query:
    """It finds documents, even by the vectors of their nested objects."""
    scope, knn = reader.scope, {key: value for key, value in body.items() if key != "inner_hits"}
    options = _read_knn(knn)
    if paths := scope.mapping.tree.nested_paths(options.field):
        nested = {"path": paths[0], "query": {"knn": knn}, "score_mode": "max", "inner_hits": body.get("inner_hits")}
        query = build_nested(nested, reader)
    elif "inner_hits" in body and scope.mapping.field(options.field):
        raise IllegalArgumentError(f"[inner_hits] need a field of nested objects, which [{options.field}] is not")
    else:
        query = _nearest(options, reader)
    scope.retrieved.append(Best(query, size=options.neighbours(scope)))
    return scope.retrieved[-1]


def build_rrf(body: dict[str, Any], reader: QueryReader) -> Query:
    options, scope = read_options("rrf", body, RrfOptions), reader.scope
    outer_count = len(scope.retrieved)
    queries = [reader.read(query) for query in options.queries]
    if scope.alias_filter is not None:
        allowed = [scope.alias_filter]
        queries = [each if isinstance(each, Best | Fused) else Bool(must=[each], filter=allowed) for each in queries]
    fused = Fused(queries, options.rank_constant, size=options.rank_window_size)
    scope.retrieved[outer_count:] = [fused]  # it speaks for those inside it
    return fused


def _read_knn(body: dict[str, Any]) -> KnnOptions:
    if "query_vector_builder" in body:
        raise ParsingError("[query_vector_builder] is not supported, as Tamis runs no models: send a [query_vector]")
    return read_options("knn", body, KnnOptions)


def _nearest(options: KnnOptions, reader: QueryReader) -> Query:
    scope = reader.scope
    field, k = scope.mapping.field(options.field), options.neighbours(scope)
    candidates, condition = options.candidates(k), _read_filter(options.filter, reader)
    if field is None:
        return MatchNone()
    if not isinstance(field, DenseVectorField):
        raise IllegalArgumentError("[knn] queries are only supported on [dense_vector] fields")
    if not field.index:
        raise IllegalArgumentError(
            f"to perform knn search on field [{field.name}], its mapping must have [index] set to [true]"
        )
    if field.dims is None:
        return MatchNone()
    vector = field.comparable(options.query_vector, "query")
    least_score = 0.0 if options.similarity is None else score_of(field, options.similarity)
    if scope.is_for_inner_hits:
        return Similar(field.name, field, vector, least_score, boost=options.boost)
    return Nearest(field.name, field, vector, least_score, k, candidates, condition, boost=options.boost)


def _read_filter(given: Any, reader: QueryReader) -> Query | None:
    conditions = [] if given is None or given == [] else [reader.read({"bool": {"filter": given}})]
    if reader.scope.alias_filter is not None:
        conditions.append(reader.scope.alias_filter)
    return Bool(filter=conditions) if conditions else None
