"""The language analyzers. Each cleans words, drops the stop words, and stems what `stem_exclusion` does not name."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from tamis.analysis import grammars, normalization
from tamis.analysis.analyzer import Analyzer
from tamis.analysis.analyzers import LOWERCASE, stop_filter
from tamis.analysis.char_filters import MappingFilter
from tamis.analysis.components import CharFilter, TokenFilter
from tamis.analysis.filters import cjk
from tamis.analysis.filters.removal import RemoveWords
from tamis.analysis.filters.stemming import STEMMERS, MarkKeywords, OverrideStems
from tamis.analysis.filters.terms import FRENCH_ARTICLES, NON_ASCII, Rewrite, apostrophe, remove_articles
from tamis.analysis.parameters import Parameters
from tamis.analysis.segmenters import chinese, japanese, korean, thai
from tamis.analysis.tokenizers import GrammarTokenizer
from tamis.analysis.words import word_test


class _Language(NamedTuple):
    stemmer: str | None = ""  # empty if it is named after the language
    cleaning: Sequence[TokenFilter] = (LOWERCASE,)
    before_stemming: Sequence[TokenFilter] = ()
    after_stemming: Sequence[TokenFilter] = ()
    char_filters: Sequence[CharFilter] = ()


def _foreign(*steps: normalization.Normalize) -> TokenFilter:
    """For steps that change no ASCII."""
    return Rewrite(normalization.in_turn(*steps), normalizes=True, triggers=NON_ASCII)


def _lowercase(language: str) -> TokenFilter:
    return Rewrite(normalization.LOWERCASE_BY_LANGUAGE[language], normalizes=True)


def _eliding(articles: str) -> TokenFilter:
    return remove_articles(articles.split(), ignore_case=True)


_DIGITS = _foreign(normalization.decimal_digits)
_ITALIAN_ARTICLES = "c l all dall dell nell sull coll pell gl agl dagl degl negl sugl un m t s v d"
_DUTCH_STEMS = {"fiets": "fiets", "bromfiets": "bromfiets", "ei": "eier", "kind": "kinder"}
_PLAIN = (
    *("armenian", "basque", "brazilian", "bulgarian", "czech", "danish", "estonian", "finnish", "galician"),
    *("hungarian", "indonesian", "latvian", "lithuanian", "norwegian", "romanian", "russian", "swedish"),
)
_LANGUAGES = dict.fromkeys(_PLAIN, _Language()) | {
    "arabic": _Language("", [LOWERCASE, _DIGITS], [_foreign(normalization.arabic)]),
    "bengali": _Language("", [LOWERCASE, _DIGITS, _foreign(normalization.indic, normalization.bengali)]),
    "catalan": _Language("", [_eliding("d l m n s t"), LOWERCASE]),
    "dutch": _Language(before_stemming=[OverrideStems(_DUTCH_STEMS)]),
    "english": _Language("", [LOWERCASE, STEMMERS["possessive_english"]()]),
    "french": _Language("light_french", [LOWERCASE, remove_articles(FRENCH_ARTICLES, ignore_case=False)]),
    "german": _Language("light_german", before_stemming=[Rewrite(normalization.german, normalizes=True)]),
    "greek": _Language("", [_lowercase("greek")]),
    "hindi": _Language("", [LOWERCASE, _DIGITS, _foreign(normalization.indic, normalization.hindi)]),
    "irish": _Language("", [RemoveWords(["h", "n", "t"], ignore_case=True), _eliding("d m b"), _lowercase("irish")]),
    "italian": _Language("light_italian", [_eliding(_ITALIAN_ARTICLES), LOWERCASE]),
    "persian": _Language(
        stemmer=None,
        cleaning=[LOWERCASE, _DIGITS, _foreign(normalization.arabic, normalization.persian)],
        char_filters=[MappingFilter({"\u200c": " "})],
    ),
    "portuguese": _Language("light_portuguese"),
    "serbian": _Language(after_stemming=[_foreign(normalization.serbian)]),
    "sorani": _Language("", [_foreign(normalization.sorani), LOWERCASE, _DIGITS]),
    "spanish": _Language("light_spanish"),
    "turkish": _Language("", [apostrophe(), _lowercase("turkish")]),
}


def _stemming(name: str, parameters: Parameters) -> Analyzer:
    language = _LANGUAGES[name]
    excluded = parameters.lines("stem_exclusion")
    filters = [
        *language.cleaning,
        *stop_filter(parameters, f"_{name}_"),
        *([MarkKeywords(word_test(excluded))] if excluded else []),
        *language.before_stemming,
        *([] if language.stemmer is None else [STEMMERS[language.stemmer or name]()]),
        *language.after_stemming,
    ]
    return Analyzer(GrammarTokenizer(grammars.standard), filters, language.char_filters)


def _cjk(parameters: Parameters) -> Analyzer:
    filters = [cjk.width(), LOWERCASE, cjk.Bigrams([], unigrams=False), *stop_filter(parameters, "_cjk_")]
    return Analyzer(GrammarTokenizer(grammars.standard), filters)


def _thai(parameters: Parameters) -> Analyzer:
    return Analyzer(thai.Thai(parameters), [LOWERCASE, _DIGITS, *stop_filter(parameters, "_thai_")])


def _nori(parameters: Parameters) -> Analyzer:
    return Analyzer(korean.Nori(parameters), [korean.part_of_speech(parameters), LOWERCASE])


def _kuromoji(parameters: Parameters) -> Analyzer:
    grammar = [japanese.base_form(parameters), japanese.part_of_speech(parameters), cjk.width()]
    spelling = [*stop_filter(parameters, "_japanese_"), japanese.stemmer(parameters), LOWERCASE]
    return Analyzer(japanese.Kuromoji(parameters), grammar + spelling)


ANALYZERS: dict[str, Callable[[Parameters], Analyzer]] = {
    **{name: partial(_stemming, name) for name in sorted(_LANGUAGES)},
    "cjk": _cjk,
    "ik_max_word": lambda parameters: Analyzer(chinese.IkMaxWord(parameters)),
    "ik_smart": lambda parameters: Analyzer(chinese.IkSmart(parameters)),
    "kuromoji": _kuromoji,
    "nori": _nori,
    "smartcn": lambda parameters: Analyzer(chinese.Smartcn(parameters), [STEMMERS["porter"]()]),
    "thai": _thai,
}
