import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tamis.errors import BadRequestError
from tamis.query.dsl import BUILDERS
from tamis.query.dsl.minimum_should_match import required_clauses
from tamis.query.multi_term import Wildcard
from tamis.query.tree import (
    Bool,
    ConstantScore,
    DisMax,
    Exists,
    MatchAll,
    MatchNone,
    MultiPhrase,
    NumberRange,
    NumberSet,
    Phrase,
    Synonyms,
    Term,
    TermRange,
    TermSet,
)
from tests.query.scope import DAY, MAPPING, NOW, parse, title

HOST = bytes(10) + b"\xff\xff\x0a\x00\x00"
FOX = {"term": {"title": "fox"}}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"term": {"title": "Fox"}}, title("Fox")),
        ({"term": {"tag": {"value": 7, "boost": "2"}}}, Term("tag", b"7", boost=2)),
        ({"term": {"folded": "RED"}}, Term("folded", b"red")),
        ({"term": {"unindexed": "a"}}, TermSet("unindexed", [b"a"])),
        ({"term": {"tag": {"value": "A*", "case_insensitive": "true"}}}, Wildcard(r"A\*", True, field="tag")),
        ({"term": {"count": "5"}}, NumberRange("count", 5, 5)),
        ({"term": {"count": 5.5}}, MatchNone()),
        ({"term": {"sold": "true"}}, Term("sold", b"T")),
        ({"term": {"at": "1970-01-02"}}, NumberRange("at", DAY, 2 * DAY - 1)),
        ({"term": {"host": "10.0.0.1"}}, TermSet("host", [HOST + b"\x01"])),
        ({"term": {"host": "10.0.0.5/30"}}, TermRange("host", HOST + b"\x04", HOST + b"\x07\x00")),
        ({"term": {"_id": 1}}, TermSet("_id", [b"1"])),
        ({"term": {"_index": "shop"}}, MatchAll()),
        ({"terms": {"_index": ["other"]}}, MatchNone()),
        ({"prefix": {"_index": "sh"}}, MatchAll()),
        ({"term": {"unmapped": 1}}, MatchNone()),
        ({"terms": {"tag": ["b", "a", "b"], "boost": 2}}, TermSet("tag", [b"a", b"b"], boost=2)),
        ({"terms": {"count": [3, "1", 2.5]}}, NumberSet("count", [1, 3])),
        ({"terms": {"boost": [1]}}, NumberSet("boost", [1])),
        ({"terms": {"tag": []}}, MatchNone()),
        ({"ids": {"values": "a"}}, TermSet("_id", [b"a"])),
        ({"range": {"count": {"gt": 1.5, "lt": 9}}}, NumberRange("count", 2, 8)),
        ({"range": {"count": {"from": 1, "to": 9, "include_upper": False}}}, NumberRange("count", 1, 8)),
        ({"range": {"count": {"gt": 1, "gte": 5, "lte": 9}}}, NumberRange("count", 5, 9)),
        ({"range": {"count": {"gte": None}}}, Exists("count")),
        ({"range": {"at": {"gte": "now-1d/d", "lt": "now"}}}, NumberRange("at", 9 * DAY, NOW - 1)),
        ({"range": {"tag": {"gt": "a", "lte": "c"}}}, TermRange("tag", b"a\0", b"c\0")),
        ({"prefix": {"folded": "RE"}}, TermRange("folded", b"re", b"re\xff")),
        ({"wildcard": {"folded": {"wildcard": r"R?\*D*"}}}, Wildcard(r"r?\*d*", field="folded")),
        ({"exists": {"field": "box"}}, ConstantScore(Bool(should=[Exists("box.width"), Exists("box.label")]))),
        ({"exists": {"field": "_id"}}, MatchAll()),
        ({"exists": {"field": "unmapped"}}, MatchNone()),
    ],
)
def test_term_level_queries(body, expected):
    assert parse(body) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"match": {"title": "Red Fox"}}, Bool(should=[title("red"), title("fox")])),
        ({"match": {"title": {"query": "a b", "operator": "AND"}}}, Bool(must=[title("a"), title("b")])),
        ({"match": {"title": {"query": "a", "minimum_should_match": 2}}}, title("a")),
        ({"match": {"tag": "Red Fox"}}, Term("tag", b"Red Fox")),
        ({"match": {"tag": {"query": "Red", "analyzer": "standard"}}}, Term("tag", b"red")),
        ({"match": {"body": "the"}}, MatchNone()),
        ({"match": {"body": {"query": "the", "zero_terms_query": "ALL"}}}, MatchAll()),
        ({"match": {"count": {"query": "many", "lenient": True}}}, MatchNone()),
        ({"match": {"accents": "été"}}, Synonyms("accents", [b"ete", "été".encode()])),
        ({"match_phrase": {"body": "the foxes of Rome"}}, Phrase("body", [b"fox", b"rome"], [0, 2])),
        ({"match_phrase": {"title": {"query": "a b", "slop": "2"}}}, Phrase("title", [b"a", b"b"], [0, 1], 2)),
        ({"match_phrase": {"title": "Fox"}}, title("fox")),
        (
            {"match_phrase": {"accents": "a é"}},
            MultiPhrase("accents", [[b"a"], [b"e", "é".encode()]], [0, 1]),
        ),
        (
            {"multi_match": {"query": "foxes", "fields": ["title^2", "bod*", "unmapped"], "type": "most_fields"}},
            DisMax([title("foxes", boost=2), Term("body", b"fox")], tie_breaker=1),
        ),
    ],
)
def test_full_text_queries(body, expected):
    assert parse(body) == expected


def test_with_no_fields_every_field_that_suits_the_text_is_searched():
    searched = {query.field for query in parse({"multi_match": {"query": "fox"}}).queries}
    assert searched == {"title", "body", "accents", "tag", "folded", "unindexed", "box.label"}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"bool": {"must": None, "should": [], "boost": 2}}, MatchAll(boost=2)),
        ({"bool": {"must_not": FOX, "minimum_should_match": 1}}, Bool([], [MatchAll()], [], [title("fox")])),
        ({"bool": {"should": [FOX] * 4, "minimum_should_match": "-1"}}, Bool([], [], [title("fox")] * 4, [], 3)),
        ({"dis_max": {"queries": FOX, "tie_breaker": 0.5}}, DisMax([title("fox")], 0.5)),
        ({"constant_score": {"filter": FOX, "boost": 3}}, ConstantScore(title("fox"), boost=3)),
    ],
)
def test_compound_queries(body, expected):
    assert parse(body) == expected


@pytest.mark.parametrize(
    ("minimum", "optional", "required"),
    [
        ("7", 5, 7),
        ("-7", 5, 0),
        ("75%", 5, 3),
        ("-25%", 5, 4),
        ("2<-25% 9<-3", 2, 2),
        ("2<-25% 9<-3", 9, 7),
        ("2 < -25%  9<-3", 12, 9),
    ],
)
def test_minimum_should_match(minimum, optional, required):
    assert required_clauses(minimum, optional) == required


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ([], "must start with start_object"),
        ({"bool": {"must": [{}]}}, "empty clause"),
        ({"fuzz": {"title": "a"}}, r"unknown query \[fuzz\]"),
        ({"match_all": {}, "size": 1}, r"but found \[size\]"),
        ({"match_all": {"boost": -1}}, r"failed to parse field \[boost\]"),
        ({"match_all": {"boost": "nan"}}, r"failed to parse field \[boost\]"),
        ({"term": {"title": "a", "tag": "b"}}, "multiple fields"),
        ({"term": {"title": ["a"]}}, "got `array`"),
        ({"term": {"count": "many"}}, "For input string"),
        ({"term": {"place": "1,2"}}, "geo_point"),
        ({"term": {"hidden": "a"}}, "not indexed"),
        ({"terms": {"tag": {"index": "a", "id": "1", "path": "b"}}}, "cannot look its terms up"),
        ({"terms": {"tag": list(range(65_537))}}, "index.max_terms_count"),
        ({"prefix": {"count": "1"}}, "Can only use prefix queries"),
        ({"prefix": {"tag": {"value": "a", "rewrite": "top_terms"}}}, "rewrite"),
        ({"wildcard": {"tag": "*a" * 501}}, "index.max_regex_length"),
        ({"range": {"at": {"gte": "soon"}}}, "failed to parse date field"),
        ({"range": {"at": {"gte": "now", "time_zone": "Mars"}}}, "time-zone"),
        ({"match": {"title": {}}}, r"requires \[query\]"),
        ({"match": {"title": {"query": "a", "fuzziness": "AUTO:5"}}}, r"\[fuzziness\] must be"),
        ({"match": {"title": {"query": "a", "operator": "xor"}}}, "operator"),
        ({"match": {"title": {"query": "a", "analyzer": "klingon"}}}, "klingon"),
        ({"match": {"title": {"query": "a b", "minimum_should_match": "most"}}}, "minimum_should_match"),
        ({"match": {"title": "a" * 100_001}}, "characters"),
        ({"match_phrase": {"tag": {"query": "a b", "analyzer": "standard"}}}, "without position data"),
        ({"multi_match": {"query": "a", "type": "cross_fields", "fuzziness": 1}}, "cross_fields"),
        ({"multi_match": {"query": "a", "fields": ["title^high"]}}, "boost"),
        ({"multi_match": {"query": "a", "fields": ["title", "count"]}}, "For input string"),
    ],
)
def test_errors_name_their_cause(body, reason):
    with pytest.raises(BadRequestError, match=reason):
        parse(body)


@pytest.mark.parametrize(
    "with_clauses",
    [
        lambda count: {"bool": {"should": [FOX] * count}},
        lambda count: {"bool": {"must": [{"bool": {"should": [FOX] * 1000}}, *[FOX] * (count - 1000)]}},
        lambda count: {"match": {"title": {"query": "fox " * count, "lenient": True}}},
        lambda count: {"query_string": {"query": " OR ".join(["title:f*"] * count)}},
    ],
)
def test_the_clause_limit(with_clauses):
    assert isinstance(parse(with_clauses(1024)), Bool)
    with pytest.raises(BadRequestError, match="maxClauseCount"):
        parse(with_clauses(1025))


def test_the_depth_limit():
    body = FOX
    for _ in range(30):
        body = {"bool": {"must": body}}
    assert isinstance(parse(body), Bool)
    with pytest.raises(BadRequestError, match="nested depth"):
        parse({"bool": {"must": body}})


NAMES = st.sampled_from([*MAPPING.fields, "_id", "_index", "_seq_no", "*"])
PARAMETERS = st.sampled_from(["query", "value", "values", "field", "fields", "gt", "lte", "boost", "must", "format"])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5) | NAMES
VALUES = SCALARS | st.lists(SCALARS, max_size=2)
OPTIONS = st.dictionaries(PARAMETERS, VALUES, max_size=2)


@settings(derandomize=True, deadline=None, max_examples=600)
@given(st.sampled_from(list(BUILDERS)), OPTIONS | st.dictionaries(NAMES, VALUES | OPTIONS, min_size=1, max_size=1))
def test_any_body_parses_or_is_a_bad_request(name, parameters):
    with contextlib.suppress(BadRequestError):
        assert parse({name: parameters}).boost >= 0
