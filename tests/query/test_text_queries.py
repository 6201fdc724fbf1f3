"""Queries on text as users send them. The differential tests compare their scores with OpenSearch's."""

import base64
import json

import pytest
from elasticsearch import BadRequestError, NotFoundError

import tamis
from tamis.analysis.tokens import Token
from tamis.query.dsl.token_graph import analyse, spellings

PROPERTIES = {
    "title": {"type": "text"},
    "body": {"type": "text"},
    "tags": {"type": "keyword"},
    "needed": {"type": "integer"},
}
ANALYSIS = {
    "filter": {"graph": {"type": "synonym_graph", "synonyms": ["vixen, quick fox"]}},
    "analyzer": {"synonyms": {"tokenizer": "standard", "filter": ["graph"]}},
}
DOCUMENTS = {
    "a": {"title": "quick brown fox", "body": "jumps over the lazy dog", "tags": ["x", "y"], "needed": 2},
    "b": {"title": "brown quick foxes", "body": "a dog and a fox", "tags": ["x"], "needed": 2},
    "c": {"title": "quack", "body": "the brown duck is quick to dive", "tags": ["y", "z"], "needed": 1},
}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with tamis.open(tmp_path_factory.mktemp("db")) as database:
        es = database.client()
        es.indices.create(index="pets", settings={"analysis": ANALYSIS}, mappings={"properties": PROPERTIES})
        for id_, document in DOCUMENTS.items():
            es.index(index="pets", id=id_, document=document, refresh=True)
        es.indices.create(index="owners", settings={"number_of_shards": 3})
        es.index(index="owners", id="1", routing="r", document={"likes": [{"tag": "z"}, {"tag": ["w", None]}]})
        yield es


def scores(client, query):
    return {hit["_id"]: hit["_score"] for hit in client.search(index="pets", query=query)["hits"]["hits"]}


def span(word, field="title"):
    return {"span_term": {field: word}}


def words(text, **options):
    return {"match": {"query": text, **options}}


VIXEN = {"query": "vixen", "analyzer": "synonyms"}
BOTH = {"fields": ["title", "body"]}
LOOKUP = {"terms": {"tags": {"index": "owners", "id": "1", "routing": "r", "path": "likes.tag"}}}
MATCHES = [
    ({"fuzzy": {"title": "qiuck"}}, "ab"),
    ({"fuzzy": {"title": {"value": "quick", "max_expansions": 1}}}, "ab"),
    ({"fuzzy": {"title": {"value": "qiuck", "transpositions": False}}}, ""),
    ({"match": {"title": {"query": "Quick", "fuzziness": "AUTO"}}}, "abc"),
    ({"regexp": {"title": {"value": "FOX(es)+", "case_insensitive": True}}}, "b"),
    ({"prefix": {"title": {"value": "qu", "rewrite": "top_terms_1"}}}, "c"),
    ({"match_phrase_prefix": {"title": "quick f"}}, "b"),
    ({"match_phrase_prefix": {"title": {"query": "quick f", "slop": 1, "max_expansions": 1}}}, "a"),
    ({"match_bool_prefix": {"title": {"query": "quick foxe", "operator": "and"}}}, "b"),
    ({"match_bool_prefix": {"title": "fo "}}, ""),
    ({"match": {"title": VIXEN}}, ""),
    ({"match": {"title": VIXEN | {"auto_generate_synonyms_phrase_query": False}}}, "a"),
    ({"match_phrase": {"title": VIXEN | {"slop": 1}}}, "a"),
    ({"match_phrase_prefix": {"title": VIXEN | {"query": "brown vixen"}}}, "b"),
    ({"multi_match": {"query": "quack duck", "type": "cross_fields", "operator": "and", **BOTH}}, "c"),
    ({"combined_fields": {"query": "fox lazy", "operator": "and", **BOTH}}, "a"),
    ({"query_string": {"query": "title:/qu.ck/ AND body:dug~1"}}, "ab"),
    ({"simple_query_string": {"query": '(fox* | duck) + -"lazy dog" )"', **BOTH}}, "bc"),
    ({"terms_set": {"tags": {"terms": ["x", "y"], "minimum_should_match_field": "needed"}}}, "ac"),
    ({"terms_set": {"tags": {"terms": ["x", "y"], "minimum_should_match_script": "params.num_terms"}}}, "a"),
    (LOOKUP, "c"),
    ({"terms": {"tags": {"index": "owners", "id": "absent", "path": "likes.tag"}}}, ""),
    ({"bool": {"must_not": {"wrapper": {"query": base64.b64encode(json.dumps(LOOKUP).encode()).decode()}}}}, "ab"),
    ({"span_near": {"clauses": [span("quick"), span("brown")], "in_order": False}}, "ab"),
    ({"span_near": {"clauses": [span("quick"), {"span_gap": {"title": 1}}, span("fox")]}}, "a"),
    ({"span_near": {"clauses": [{"span_gap": {"title": 1}}, span("quick")]}}, "b"),
    ({"span_first": {"match": {"span_multi": {"match": {"prefix": {"title": "qu"}}}}, "end": 1}}, "ac"),
    ({"span_not": {"include": span("quick"), "exclude": span("brown"), "pre": 1}}, "a"),
    (
        {
            "span_near": {
                "clauses": [span("brown"), {"span_field_masking": {"query": span("dog", "body"), "field": "title"}}]
            }
        },
        "b",
    ),
    ({"intervals": {"body": words("dog fox", max_gaps=2, ordered=True)}}, "b"),
    ({"intervals": {"body": words("a a")}}, "b"),
    ({"intervals": {"body": words("the dog", filter={"not_containing": words("lazy")})}}, ""),
    ({"intervals": {"body": words("dog", filter={"before": {"range": {"gt": "f", "lt": "g"}}})}}, "b"),
]


@pytest.mark.parametrize(("query", "ids"), MATCHES)
def test_matches_and_explanations(client, query, ids):
    found = scores(client, query)
    assert "".join(sorted(found)) == ids
    assert client.count(index="pets", query={"bool": {"filter": query}})["count"] == len(ids)
    for hit in client.search(index="pets", query=query, explain=True)["hits"]["hits"]:
        assert hit["_explanation"]["value"] == pytest.approx(found[hit["_id"]])


def test_a_misspelling_scores_by_its_similarity_and_the_commonest_terms_weight(client):
    exact = scores(client, {"term": {"title": "quick"}})
    assert scores(client, {"fuzzy": {"title": "quicc"}}) == pytest.approx({id_: 0.8 * exact[id_] for id_ in "ab"})
    assert scores(client, {"fuzzy": {"title": "quick"}})["c"] < scores(client, {"term": {"title": "quack"}})["c"] * 0.8


@pytest.mark.parametrize(("max_gaps", "count"), [(3, 0), (4, 1)])
def test_the_gaps_between_repeats_of_a_word_count_in_the_enclosing_interval(es, max_gaps, count):
    es.index(index="repeats", document={"body": "fox x x river x x fox"}, refresh=True)
    both = {"intervals": [words("river"), words("fox fox", ordered=True)], "max_gaps": max_gaps}
    assert es.count(index="repeats", query={"intervals": {"body": {"all_of": both}}})["count"] == count


def test_boosting_demotes(client):
    positive = {"match": {"title": "quick"}}
    plain = scores(client, positive)
    query = {"boosting": {"positive": positive, "negative": {"term": {"tags": "y"}}, "negative_boost": 0.5}}
    assert scores(client, query) == pytest.approx({"a": plain["a"] / 2, "b": plain["b"]})


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"bool": {"boost": 1e30, "must": {"match_all": {"boost": 1e30}}}}, "product of the boosts"),
        ({"regexp": {"title": ".*a.{40}"}}, "too_complex_to_determinize"),
        ({"wildcard": {"title": "*a" + "?" * 40}}, "too_complex_to_determinize"),
        ({"fuzzy": {"needed": "1"}}, "keyword and text fields"),
        ({"span_or": {"clauses": [span("a"), span("a", "body")]}}, "same field"),
        ({"span_or": {"clauses": [{"term": {"title": "a"}}]}}, "span query"),
        ({"intervals": {"tags": words("x")}}, "with positions"),
        ({"intervals": {"title": words("x " * 40, mode="unordered_no_overlap")}}, "too_many_clauses"),
        ({"combined_fields": {"query": "a", "fields": ["title", "tags"]}}, "does not support"),
        ({"simple_query_string": {"query": "a | b + " * 200, "fields": ["title"]}}, "nest more than"),
        ({"wrapper": {"query": "bm9wZQ=="}}, "JSON in base64"),
    ],
)
def test_errors_name_their_cause(client, query, cause):
    with pytest.raises(BadRequestError) as raised:
        client.search(index="pets", query=query)
    assert cause in str(raised.value.body)


def test_a_lookup_needs_its_index(client):
    with pytest.raises(NotFoundError):
        client.search(index="pets", query={"terms": {"tags": {"index": "absent", "id": "1", "path": "a"}}})


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        ([("ny", 0, 2), ("new", 0, 1), ("york", 1, 1), ("pie", 3, 1)], ["ny ? pie", "new york ? pie"]),
        ([("pos", 0, 3), ("point", 0, 1), ("sale", 2, 1)], ["pos", "point ? sale"]),
        ([("ny", 0, 3), ("big", 1, 1), ("apple", 2, 1)], ["ny", "big apple"]),
        ([("a", 0, 1), ("b", 0, 2), ("c", 0, 3), ("b2", 2, 1)], ["a", "b b2", "c"]),
    ],
)
def test_paths_go_on_over_removed_words(tokens, expected):
    class Given:
        def tokens(self, _text):
            return [Token(term, position, 0, 0, position_length=length) for term, position, length in tokens]

    ways = spellings(analyse("", Given()))
    assert [" ".join("? " * part.gap + part.terms[0] for part in way) for way in ways] == expected
