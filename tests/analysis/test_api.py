import pytest

from tamis.analysis.api import answer_analyze
from tamis.analysis.registry import Analysis
from tamis.errors import BadRequestError
from tamis.settings import IndexSettings


def analyze(analysis=None, field_analyzer=None, limit=100, **body):
    return answer_analyze(
        body, analysis or Analysis(), field_analyzer, IndexSettings({"analyze.max_token_count": limit})
    )[0]


def rows(reply):
    return [
        (token["token"], token["position"], token["start_offset"], token["end_offset"]) for token in reply["tokens"]
    ]


def test_the_default_is_the_standard_analyzer():
    token = {"token": "foo", "start_offset": 1, "end_offset": 4, "type": "<ALPHANUM>", "position": 0}
    assert analyze(text=" Foo") == {"tokens": [token]}


def test_several_texts_are_numbered_like_the_values_of_a_field():
    body = {"text": ["x the", "", "y"], "analyzer": "english"}
    assert rows(analyze(**body)) == [("x", 0, 0, 1), ("y", 2, 7, 8)]
    assert rows(analyze(Analysis({}), **body)) == [("x", 0, 0, 1), ("y", 202, 7, 8)]


def test_a_field_uses_its_analyzer_and_an_unmapped_one_the_default():
    analysis = Analysis({})
    assert rows(analyze(analysis, analysis.analyzer("keyword"), text="A b", field="f")) == [("A b", 0, 0, 3)]
    assert rows(analyze(analysis, text="A", field="f")) == [("a", 0, 0, 1)]


def test_filters_without_a_tokenizer_make_a_normalizer():
    assert rows(analyze(text="A B", filter=["lowercase"])) == [("a b", 0, 0, 3)]


def test_explain_a_built_in_analyzer():
    detail = analyze(text="Été", explain=True, analyzer="standard")["detail"]
    token = {"token": "été", "start_offset": 0, "end_offset": 3, "type": "<ALPHANUM>", "position": 0}
    attributes = {"bytes": "[c3 a9 74 c3 a9]", "positionLength": 1, "termFrequency": 1}
    assert detail == {"custom_analyzer": False, "analyzer": {"name": "standard", "tokens": [token | attributes]}}


def test_explain_shows_each_stage_of_a_chain():
    detail = analyze(
        text="<b>Cats</b>",
        char_filter=["html_strip"],
        tokenizer="standard",
        filter=["lowercase", {"type": "stemmer"}],
        explain=True,
        attributes=["keyword"],
    )["detail"]
    place = {"start_offset": 3, "end_offset": 11, "type": "<ALPHANUM>", "position": 0}
    assert detail == {
        "custom_analyzer": True,
        "charfilters": [{"name": "html_strip", "filtered_text": ["Cats"]}],
        "tokenizer": {"name": "standard", "tokens": [{"token": "Cats", **place}]},
        "tokenfilters": [
            {"name": "lowercase", "tokens": [{"token": "cats", **place}]},
            {"name": "__anonymous__stemmer", "tokens": [{"token": "cat", **place, "keyword": False}]},
        ],
    }


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({}, "text is missing"),
        ({"text": []}, "text is missing"),
        ({"text": 1}, r"\$.text"),
        ({"text": "a", "analyser": "x"}, "unknown field"),
        ({"text": "a", "analyzer": "x"}, r"failed to find global analyzer \[x\]"),
        ({"text": "a", "tokenizer": {}}, r"requires \[type\]"),
        ({"text": "a", "analyzer": "standard", "filter": ["stop"]}, "extra components on a named analyzer"),
        ({"text": "a", "normalizer": "lowercase"}, "index is required"),
        ({"text": "a", "field": "f"}, "requires an index"),
        ({"text": ["a b", "c d"]}, r"allowed maximum of \[3\]"),
        ({"text": "a b c d", "explain": True}, r"allowed maximum of \[3\]"),
    ],
)
def test_bad_requests(body, message):
    with pytest.raises(BadRequestError, match=message):
        analyze(limit=3, **body)
