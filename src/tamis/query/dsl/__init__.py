"""Elasticsearch's query DSL, from JSON values to the query tree."""

from typing import Any

from tamis.errors import IllegalArgumentError, QueryShardError
from tamis.query import tree
from tamis.query.dsl import compound, full_text, geo, query_string, relevance, term_level
from tamis.query.dsl.reader import Builder, QueryReader, QueryScope

__all__ = ["QueryScope", "parse_query"]

BUILDERS: dict[str, Builder] = {
    "bool": compound.build_bool,
    "constant_score": compound.build_constant_score,
    "dis_max": compound.build_dis_max,
    "distance_feature": relevance.build_distance_feature,
    "exists": term_level.build_exists,
    "function_score": relevance.build_function_score,
    "geo_bounding_box": geo.build_geo_bounding_box,
    "geo_distance": geo.build_geo_distance,
    "geo_polygon": geo.build_geo_polygon,
    "ids": term_level.build_ids,
    "match": full_text.build_match,
    "match_all": compound.build_match_all,
    "match_none": compound.build_match_none,
    "match_phrase": full_text.build_match_phrase,
    "multi_match": full_text.build_multi_match,
    "prefix": term_level.build_prefix,
    "query_string": query_string.build_query_string,
    "range": term_level.build_range,
    "script": relevance.build_script,
    "script_score": relevance.build_script_score,
    "term": term_level.build_term,
    "terms": term_level.build_terms,
    "wildcard": term_level.build_wildcard,
}


def parse_query(body: Any, scope: QueryScope) -> tree.Query:
    """`body` is the value of a search's `query`. It is not changed."""
    try:
        return QueryReader(scope, BUILDERS).read(body)
    except IllegalArgumentError as error:
        raise QueryShardError(f"failed to create query: {error.reason}", index=scope.index_name) from error
