import pytest

from tamis.analysis.registry import Analysis
from tamis.errors import IllegalArgumentError
from tests.analysis.chains import terms


@pytest.mark.parametrize(
    ("definition", "expected"),
    [
        ({"type": "standard"}, "l'avion of the dog's 2 houses"),
        ({"type": "standard", "stopwords": "_english_", "max_token_length": "5"}, "l'avi dog's 2 house s"),
        ({"type": "simple"}, "l avion of the dog s houses"),
        ({"type": "stop"}, "l avion dog s houses"),
        ({"type": "whitespace"}, "L'avion of the DOG'S 2 houses"),
        ({"type": "english"}, "l'avion dog 2 hous"),
        ({"type": "english", "stopwords": [], "stem_exclusion": ["houses"]}, "l'avion of the dog 2 houses"),
        ({"type": "french"}, "avion of the dog' 2 hous"),
        ({"tokenizer": "letter", "filter": ["uppercase", "reverse"]}, "L NOIVA FO EHT GOD S SESUOH"),
    ],
)
def test_analyzers(definition, expected):
    analyzer = Analysis({"analyzer": {"mine": definition}}).analyzer("mine")
    assert terms(analyzer, "L'avion of the DOG'S 2 houses") == expected.split()


def test_defaults_fall_back_on_each_other():
    assert terms(Analysis().default_search, "A b") == ["a", "b"]
    analysis = Analysis({"analyzer": {"default": {"type": "keyword"}}})
    assert terms(analysis.default_search_quoted, "A b") == ["A b"]
    analysis = Analysis({"analyzer": {"default_search": {"type": "whitespace"}}})
    assert (terms(analysis.default, "A"), terms(analysis.default_search, "A")) == (["a"], ["A"])


def test_an_index_may_redefine_a_built_in_name():
    settings = {
        "filter": {"stop": {"type": "stop", "stopwords": "x, y"}},
        "analyzer": {"standard": {"tokenizer": "standard", "filter": "stop"}},
    }
    assert terms(Analysis(settings).analyzer("standard"), "the x y") == ["the"]


def test_normalize_skips_what_needs_a_whole_word():
    assert Analysis().analyzer("french").normalize("L'Avions de*") == "avions de*"
    assert Analysis().analyzer("whitespace").normalize("Ab") == "Ab"


def test_a_normalizer_makes_one_token():
    settings = {
        "char_filter": {"dash": {"type": "mapping", "mappings": ["- => _"]}},
        "filter": {"fold": {"type": "asciifolding", "preserve_original": "true"}},
        "normalizer": {"tidy": {"char_filter": ["dash"], "filter": ["trim", "lowercase", "fold"]}},
    }
    normalizer = Analysis(settings).normalizer("tidy")
    assert terms(normalizer, " Été-2 B ") == [normalizer.normalize(" Été-2 B ")] == ["ete_2 b"]
    assert terms(Analysis().normalizer("lowercase"), "A B") == ["a b"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"analyser": {}}, r"unknown setting \[index.analysis.analyser\]"),
        ({"analyzer": {"a": "standard"}}, "must hold an object"),
        ({"analyzer": {"a": {"filter": ["stop"]}}}, "either an analyzer type, or a tokenizer"),
        ({"analyzer": {"a": {"type": "klingon"}}}, r"unknown type \[klingon\]"),
        ({"analyzer": {"a": {"tokenizer": "standard", "filter": ["x"]}}}, r"failed to find filter under \[x\]"),
        ({"analyzer": {"a": {"tokenizer": "standard", "filter": ["trim"] * 65}}}, r"at most \[64\]"),
        (
            {"analyzer": {"a": {"type": "stop", "stopwords_path": "x"}}},
            r"may have a \[stopwords_path\] only in the settings of an index",
        ),
        ({"analyzer": {"a": {"type": "stop", "stopwords": "_klingon_"}}}, r"stop words \[_klingon_\]"),
        ({"tokenizer": {"t": {"type": "standard", "max_token_length": "0"}}}, "must be >= 1"),
        ({"tokenizer": {"t": {"type": "kuromoji_tokenizer", "nbest_cost": 5}}}, r"support the parameter \[nbest_cost"),
        ({"filter": {"f": {"language": "english"}}}, r"filter \[f\] requires \[type\]"),
        ({"filter": {"f": {"type": "stemmer", "language": "klingon"}}}, "must be one of"),
        ({"normalizer": {"n": {"filter": ["stop"]}}}, r"may not use filter \[stop\]"),
        ({"normalizer": {"n": {"char_filter": ["html_strip"]}}}, r"may not use char filter \[html_strip\]"),
    ],
)
def test_bad_settings_are_refused_at_once(settings, message):
    with pytest.raises(IllegalArgumentError, match=message):
        Analysis(settings)
