"""Elasticsearch's query DSL, from JSON values to the query tree."""

from typing import Any

from tamis.errors import IllegalArgumentError, QueryShardError
from tamis.query import tree
from tamis.query.dsl import (
    compound,
    full_text,
    geo,
    geo_shape,
    intervals,
    joins,
    query_string,
    rank_feature,
    relevance,
    simple_query_string,
    solr_syntax,
    spans,
    term_level,
    vectors,
)
from tamis.query.dsl.more_like_this import build_more_like_this
from tamis.query.dsl.reader import Builder, QueryReader, QueryScope

__all__ = ["QueryScope", "parse_query"]

BUILDERS: dict[str, Builder] = {
    "bool": compound.build_bool,
    "boosting": compound.build_boosting,
    "combined_fields": full_text.build_combined_fields,
    "constant_score": compound.build_constant_score,
    "dis_max": compound.build_dis_max,
    "distance_feature": relevance.build_distance_feature,
    "exists": term_level.build_exists,
    "field_masking_span": spans.build_span_field_masking,
    "function_score": relevance.build_function_score,
    "fuzzy": term_level.build_fuzzy,
    "geo_bounding_box": geo.build_geo_bounding_box,
    "geo_distance": geo.build_geo_distance,
    "geo_polygon": geo.build_geo_polygon,
    "geo_shape": geo_shape.build_geo_shape,
    "has_child": joins.build_has_child,
    "has_parent": joins.build_has_parent,
    "ids": term_level.build_ids,
    "intervals": intervals.build_intervals,
    "knn": vectors.build_knn,
    "match": full_text.build_match,
    "match_all": compound.build_match_all,
    "match_bool_prefix": full_text.build_match_bool_prefix,
    "match_none": compound.build_match_none,
    "match_phrase": full_text.build_match_phrase,
    "match_phrase_prefix": full_text.build_match_phrase_prefix,
    "more_like_this": build_more_like_this,
    "multi_match": full_text.build_multi_match,
    "nested": joins.build_nested,
    "parent_id": joins.build_parent_id,
    "prefix": term_level.build_prefix,
    "query_string": query_string.build_query_string,
    "range": term_level.build_range,
    "rank_feature": rank_feature.build_rank_feature,
    "regexp": term_level.build_regexp,
    "script": relevance.build_script,
    "script_score": relevance.build_script_score,
    "simple_query_string": simple_query_string.build_simple_query_string,
    "span_containing": spans.build_span_containing,
    "span_field_masking": spans.build_span_field_masking,
    "span_first": spans.build_span_first,
    "span_multi": spans.build_span_multi,
    "span_near": spans.build_span_near,
    "span_not": spans.build_span_not,
    "span_or": spans.build_span_or,
    "span_term": spans.build_span_term,
    "span_within": spans.build_span_within,
    "term": term_level.build_term,
    "terms": term_level.build_terms,
    "terms_set": term_level.build_terms_set,
    "wildcard": term_level.build_wildcard,
    "wrapper": compound.build_wrapper,
    solr_syntax.SOLR_SYNTAX: solr_syntax.build_solr_syntax,
    vectors.GLOBAL_KNN: vectors.build_global_knn,
    vectors.RRF: vectors.build_rrf,
}


def parse_query(body: Any, scope: QueryScope) -> tree.Query:
    """`body` is the value of a search's `query`. It is not changed."""
    try:
        return QueryReader(scope, BUILDERS).read(body)
    except IllegalArgumentError as error:
        raise QueryShardError(f"failed to create query: {error.reason}", index=scope.index_name) from error
