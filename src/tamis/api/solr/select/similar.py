"""More like this, for its handler and its component."""

import msgspec

from tamis.api.solr.select.queries import Query
from tamis.api.solr.select.searching import Searching
from tamis.hits.fetch import Hit
from tamis.search.request import MATCH_NONE

# Each one's name in the DSL, and Solr's default.
_LIMITS = {
    "mlt.mintf": ("min_term_freq", 2),
    "mlt.mindf": ("min_doc_freq", 5),
    "mlt.maxdf": ("max_doc_freq", (1 << 31) - 1),
    "mlt.minwl": ("min_word_length", 0),
    "mlt.maxwl": ("max_word_length", 0),
    "mlt.maxqt": ("max_query_terms", 25),
}
SIMILARITY_PARAMS = ("mlt.fl", "mlt.boost", *_LIMITS)


def similar_to(searching: Searching, hit: Hit) -> Query:
    """The hit must have come with its source."""
    params = searching.params
    params.required("mlt.fl")
    fields = [searching.queries.field(name).name for name in params.names("mlt.fl")]
    if not hit.source:
        return MATCH_NONE
    options = {
        "like": {"doc": msgspec.json.decode(hit.source), "fields": fields},
        "minimum_should_match": 1,
        "boost_terms": float(params.flag("mlt.boost")),
        **{option: params.count(name, default) for name, (option, default) in _LIMITS.items()},
    }
    return {"bool": {"must": {"more_like_this": options}, "must_not": {"ids": {"values": [hit.id]}}}}
