"""The built-in analyzers."""

from tamis.analysis import grammars, tokenizers
from tamis.analysis.analyzer import Analyzer
from tamis.analysis.case import LOWER
from tamis.analysis.components import TokenFilter
from tamis.analysis.filters.removal import Remove
from tamis.analysis.filters.stemming import MarkKeywords
from tamis.analysis.filters.terms import FRENCH_ARTICLES, ChangeCase, Rewrite, RewriteUnmarked, remove_articles
from tamis.analysis.parameters import Parameters
from tamis.analysis.stemmers.english import porter, without_possessive
from tamis.analysis.stemmers.french import light_stem
from tamis.analysis.tokenizers import GrammarTokenizer, KeywordTokenizer
from tamis.analysis.words import stop_words, word_test

_LOWERCASE = ChangeCase(LOWER)


def standard(parameters: Parameters) -> Analyzer:
    return Analyzer(tokenizers.standard(parameters), [_LOWERCASE, *_stop(parameters, "_none_")])


def keyword(_: Parameters) -> Analyzer:
    return Analyzer(KeywordTokenizer())


def whitespace(_: Parameters) -> Analyzer:
    return Analyzer(GrammarTokenizer(grammars.non_whitespace))


def simple(_: Parameters) -> Analyzer:
    return Analyzer(GrammarTokenizer(grammars.letters), [_LOWERCASE])


def stop(parameters: Parameters) -> Analyzer:
    return Analyzer(GrammarTokenizer(grammars.letters), [_LOWERCASE, *_stop(parameters, "_english_")])


def english(parameters: Parameters) -> Analyzer:
    cleaning = [_LOWERCASE, Rewrite(without_possessive), *_stop(parameters, "_english_")]
    stemming = [*_stem_exclusion(parameters), RewriteUnmarked(porter)]
    return Analyzer(GrammarTokenizer(grammars.standard), cleaning + stemming)


def french(parameters: Parameters) -> Analyzer:
    cleaning = [_LOWERCASE, remove_articles(FRENCH_ARTICLES, ignore_case=False), *_stop(parameters, "_french_")]
    stemming = [*_stem_exclusion(parameters), RewriteUnmarked(light_stem)]
    return Analyzer(GrammarTokenizer(grammars.standard), cleaning + stemming)


def _stop(parameters: Parameters, default: str) -> list[TokenFilter]:
    words, ignore_case = stop_words(parameters, default), parameters.flag("stopwords_case")
    return [Remove(word_test(words, ignore_case))] if words else []


def _stem_exclusion(parameters: Parameters) -> list[TokenFilter]:
    words = parameters.words("stem_exclusion")
    return [MarkKeywords(word_test(words))] if words else []
