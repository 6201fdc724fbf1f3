"""Analysis as an index uses it: its limits, its files and its scripts."""

import threading

import pytest
from elasticsearch import BadRequestError, ElasticsearchWarning

from tamis.analysis import extras
from tamis.analysis.filters import synonyms

RULES = {"type": "synonym_graph", "synonyms_path": "rules.txt", "updateable": True}


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config").mkdir()
    return tmp_path / "config"


def create(es, definition, use="search_analyzer", **settings):
    analysis = {"filter": {"it": definition}, "analyzer": {"mine": {"tokenizer": "standard", "filter": ["it"]}}}
    field = {"type": "text", "analyzer": "standard", use: "mine"}
    es.indices.create(index="shop", settings={"analysis": analysis, **settings}, mappings={"properties": {"t": field}})


def count(es, text):
    return es.search(index="shop", query={"match_phrase": {"t": text}}, size=0)["hits"]["total"]["value"]


def test_synonyms_reload_without_a_reindex(es, config):
    rules = config / "rules.txt"
    rules.write_text("\ufeff# comment\r\n\r\nny, new york\r\n")
    create(es, RULES)
    es.index(index="shop", document={"t": "new york pizza"}, refresh=True)
    rules.write_text("nyc, new york")
    assert (count(es, "ny pizza"), count(es, "nyc pizza")) == (1, 0)

    reply = es.indices.reload_search_analyzers(index="shop")
    assert reply["reload_details"][0]["reloaded_analyzers"] == ["mine"]
    assert (count(es, "ny pizza"), count(es, "nyc pizza")) == (0, 1)

    rules.write_text("a => b => c")
    with pytest.raises(BadRequestError, match="more than one explicit mapping"):
        es.indices.reload_search_analyzers(index="shop")
    assert count(es, "nyc pizza") == 1
    assert "analysis_files" not in es.indices.get_settings(index="shop")["shop"]["settings"]["index"]


def test_an_updateable_filter_cannot_index(es, config):
    (config / "rules.txt").write_text("a, b")
    with pytest.raises(BadRequestError, match="index time mode"):
        create(es, RULES, use="analyzer")


@pytest.mark.parametrize(
    ("path", "reason"),
    [("../outside.txt", "outside"), ("link.txt", "outside"), ("none.txt", "no such file"), ("latin.txt", "UTF-8")],
)
def test_only_text_in_the_config_folder_is_read(es, config, path, reason):
    (config.parent / "outside.txt").write_text("a, b")
    (config / "link.txt").symlink_to(config.parent / "outside.txt")
    (config / "latin.txt").write_bytes("café, bar".encode("latin-1"))
    with pytest.raises(BadRequestError, match=reason):
        create(es, RULES | {"synonyms_path": path})


def test_the_spread_of_ngrams_is_limited_for_new_indices_only(es):
    grams = {"type": "ngram", "min_gram": 1, "max_gram": 4}
    with pytest.raises(BadRequestError, match=r"index\.max_ngram_diff"):
        create(es, grams, use="analyzer")
    create(es, grams, use="analyzer", max_ngram_diff=3)
    es.indices.put_settings(index="shop", settings={"max_ngram_diff": 1})
    es.index(index="shop", document={"t": "banana split"}, refresh=True)
    assert (count(es, "nan pli"), count(es, "pli nan")) == (1, 0)


def test_a_script_chooses_tokens(es):
    create(es, {"type": "predicate_token_filter", "script": {"source": "token.getTerm().length() > 3"}}, "analyzer")
    es.index(index="shop", document={"t": "big pizza"}, refresh=True)
    found = [es.count(index="shop", query={"term": {"t": term}})["count"] for term in ("big", "pizza")]
    assert found == [0, 1]


def test_a_stray_parameter_is_skipped_with_a_warning(es):
    stray = {"type": "uppercase", "colour": "red"}
    with pytest.warns(ElasticsearchWarning, match=r"has no parameter \[colour\]"):
        create(es, stray, use="analyzer")
    with pytest.warns(ElasticsearchWarning, match=r"has no parameter \[colour\]"):
        assert es.indices.analyze(text="a", tokenizer="standard", filter=[stray])["tokens"][0]["token"] == "A"


def test_a_missing_extra_is_reported_when_it_is_mapped(es, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    with pytest.raises(BadRequestError, match=r"tamis\[kstem\]"):
        create(es, {"type": "kstem"})
    es.indices.create(index="shop")
    with pytest.raises(BadRequestError, match=r"tamis\[korean\]"):
        es.indices.put_mapping(index="shop", properties={"t": {"type": "text", "analyzer": "nori"}})


def test_synonyms_are_built_once_and_off_the_event_loop(es, monkeypatch):
    threads, build = [], synonyms.replacements_of

    def noting_the_thread(*arguments):
        threads.append(threading.current_thread().name)
        return build(*arguments)

    monkeypatch.setattr(synonyms, "replacements_of", noting_the_thread)
    create(es, {"type": "synonym_graph", "synonyms": ["sofa, couch"]})
    assert threads == ["tamis-management"]


HYPHENATION = """<?xml version="1.0" encoding="ISO-8859-1"?>
<!DOCTYPE hyphenation-info SYSTEM "hyphenation.dtd">
<hyphenation-info>
<classes>aA bB eE fF iI kK lL mM rR sS tT uU üÜ</classes>
<exceptions>ar-beits<hyphen pre="-"/>amt</exceptions>
<patterns>f1f 1ta s1s r1ü 2tü ü1b</patterns>
</hyphenation-info>"""


@pytest.mark.parametrize(
    ("options", "text", "parts"),
    [
        ({}, "kaffeetasse", ["kaffee", "kaf", "fee", "tasse"]),
        ({}, "arbeitsamt", ["arbeit", "amt"]),
        ({}, "Kaffeetasse7", ["fee", "tasse"]),
        ({"ignore_case": True}, "FEETASSE", ["FEE", "TASSE"]),
        ({"only_longest_match": True}, "kaffeetasse", ["kaffee", "fee", "tasse"]),
        ({"no_sub_matches": True}, "kaffeetasse", ["kaffee", "tasse"]),
        ({"no_overlapping_matches": True}, "kaffee", []),
        ({}, "teetür", []),
    ],
)
def test_compounds_part_where_they_can_be_hyphenated(es, config, options, text, parts):
    (config / "de.xml").write_text(HYPHENATION, "latin-1")
    words = ["kaffee", "kaf", "fee", "tasse", "affe", "arbeit", "amt", "tür"]
    create(
        es, {"type": "hyphenation_decompounder", "hyphenation_patterns_path": "de.xml", "word_list": words} | options
    )
    found = es.indices.analyze(index="shop", analyzer="mine", text=text)["tokens"]
    assert [token["token"] for token in found] == [text, *parts]


def test_every_field_that_holds_a_value_has_what_a_pattern_cuts_from_it(es):
    analysis = {
        "tokenizer": {"commas": {"type": "pattern", "pattern": ", *"}},
        "analyzer": {"default": {"tokenizer": "commas"}},
    }
    properties = {
        "tags": {"type": "text", "index_phrases": True, "fielddata": True, "copy_to": "typed"},
        "typed": {"type": "search_as_you_type"},
    }
    es.indices.create(index="shop", settings={"analysis": analysis}, mappings={"properties": properties})
    lines = [line for number in range(20) for line in ({"index": {}}, {"tags": f"red wine, é{number % 2},cheese"})]
    es.bulk(index="shop", operations=lines, refresh=True)
    for query in ({"match_phrase": {"tags": "red wine,é1"}}, {"term": {"typed._2gram": "é0 cheese"}}):
        assert es.count(index="shop", query=query)["count"] == 10
    found = es.search(index="shop", aggs={"tags": {"terms": {"field": "tags"}}})["aggregations"]["tags"]["buckets"]
    assert [bucket["key"] for bucket in found] == ["cheese", "red wine", "é0", "é1"]
