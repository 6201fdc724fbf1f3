"""A field type's analyzers, as index settings. Both descend from Lucene's, so most names differ only in spelling."""

import re
from typing import Any

from tamis.api.solr.bodies import as_object, listed
from tamis.api.solr.params import UnservedError
from tamis.api.solr.schema.defaults import LANGUAGES, Described
from tamis.errors import IllegalArgumentError
from tamis.mapping.parameters import show

ANALYZER_KEYS = ("analyzer", "indexAnalyzer", "queryAnalyzer")

_STEPS = {"charFilters": "char_filter", "tokenizer": "tokenizer", "filters": "filter"}
_SUFFIX = re.compile(r"(CharFilter|Tokenizer|Filter)(Factory)?$|Analyzer$")
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z])")
_COMPONENTS: dict[str, Described] = {
    "lower_case": {"type": "lowercase"},
    "upper_case": {"type": "uppercase"},
    "ascii_folding": {"type": "asciifolding"},
    "n_gram": {"type": "ngram"},
    "edge_n_gram": {"type": "edge_ngram"},
    "uax29urlemail": {"type": "uax_url_email"},
    "uax29url_email": {"type": "uax_url_email"},
    "k_stem": {"type": "kstem"},
    "snowball_porter": {"type": "snowball"},
    "reverse_string": {"type": "reverse"},
    "keep_word": {"type": "keep"},
    "limit_token_count": {"type": "limit"},
    "remove_duplicates_token": {"type": "remove_duplicates"},
    "english_possessive": {"type": "stemmer", "language": "possessive_english"},
}
_STEMMER = re.compile(r"(\w+)_(light|minimal)_stem")
_OPTIONS = {"minGramSize": "min_gram", "maxGramSize": "max_gram", "maxTokenLen": "max_token_length"}
_FILE_OPTIONS = {
    ("stop", "words"): "stopwords_path",
    ("keep", "words"): "keep_words_path",
    ("keyword_marker", "protected"): "keywords_path",
    ("synonym", "synonyms"): "synonyms_path",
    ("synonym_graph", "synonyms"): "synonyms_path",
    ("word_delimiter", "protected"): "protected_words_path",
    ("word_delimiter_graph", "protected"): "protected_words_path",
    ("mapping", "mapping"): "mappings_path",
}
_STOP_LISTS = {f"lang/stopwords_{code}.txt": f"_{language}_" for code, language in LANGUAGES.items()}


def analyzer_names(type_name: str, described: Described) -> dict[str, str]:
    """As a text field's mapping takes them."""
    indexing = next((key for key in ("indexAnalyzer", "analyzer") if key in described), None)
    if indexing is None:
        raise IllegalArgumentError(f"the field type [{type_name}] needs an [analyzer] or an [indexAnalyzer]")
    searching = next(key for key in ("queryAnalyzer", "analyzer", indexing) if key in described)
    return {"analyzer": f"{type_name}-{indexing}", "search_analyzer": f"{type_name}-{searching}"}


def analysis_settings(type_name: str, described: Described) -> dict[str, Any]:
    settings = {}
    for key in described.keys() & ANALYZER_KEYS:
        name, analyzer = f"{type_name}-{key}", as_object(described[key], key)
        if analyzer.keys() == {"class"}:
            settings[f"analysis.analyzer.{name}"] = {"type": _snake_case(analyzer["class"])}
            continue
        chain: Described = {"type": "custom"}
        for step, given in analyzer.items():
            if step not in _STEPS:
                raise UnservedError("part of an analyzer", step)
            parts = {f"{name}-{place}": _component(as_object(each, step)) for place, each in enumerate(listed(given))}
            settings |= {f"analysis.{_STEPS[step]}.{part}": component for part, component in parts.items()}
            chain[_STEPS[step]] = f"{name}-0" if step == "tokenizer" else list(parts)
        settings[f"analysis.analyzer.{name}"] = chain
    return settings


def _component(described: Described) -> Described:
    name = _snake_case(described.get("class") or described.get("name"))
    stemmer = _STEMMER.fullmatch(name)
    component: Described = {"type": name} | _COMPONENTS.get(name, {})
    if stemmer:
        component = {"type": "stemmer", "language": f"{stemmer[2]}_{stemmer[1]}"}
    for option, value in described.items():
        kind = component["type"]
        if kind == "stop" and option == "words" and show(value) in _STOP_LISTS:
            component["stopwords"] = _STOP_LISTS[value]
        elif kind == "pattern_replace" and option == "replace":
            component["all"] = value == "all"
        elif kind.startswith("word_delimiter") and show(value) in ("0", "1"):
            component[_snake_case(option)] = show(value) == "1"
        elif option not in ("class", "name"):
            component[_FILE_OPTIONS.get((kind, option)) or _OPTIONS.get(option) or _snake_case(option)] = value
    return component


def _snake_case(java_name: object) -> str:
    return _WORD_START.sub("_", _SUFFIX.sub("", str(java_name).rpartition(".")[2])).lower()
