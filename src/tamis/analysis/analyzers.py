"""The built-in analyzers that are not for one language."""

from tamis.analysis import grammars, tokenizers
from tamis.analysis.analyzer import Analyzer
from tamis.analysis.case import LOWER
from tamis.analysis.components import TokenFilter
from tamis.analysis.filters.compounds import Classic, Fingerprint
from tamis.analysis.filters.removal import RemoveWords
from tamis.analysis.filters.stemming import SNOWBALL, STEMMERS
from tamis.analysis.filters.terms import ChangeCase, Rewrite, fold_to_ascii
from tamis.analysis.normalization import LOWERCASE_BY_LANGUAGE
from tamis.analysis.parameters import Parameters
from tamis.analysis.patterns import pattern_tokenizer
from tamis.analysis.tokenizers import GrammarTokenizer, KeywordTokenizer
from tamis.analysis.words import stop_words

LOWERCASE = ChangeCase(LOWER)


def standard(parameters: Parameters) -> Analyzer:
    return Analyzer(tokenizers.standard(parameters), [LOWERCASE, *stop_filter(parameters, "_none_")])


def keyword(_: Parameters) -> Analyzer:
    return Analyzer(KeywordTokenizer())


def whitespace(_: Parameters) -> Analyzer:
    return Analyzer(GrammarTokenizer(grammars.non_whitespace))


def simple(_: Parameters) -> Analyzer:
    return Analyzer(GrammarTokenizer(grammars.letters), [LOWERCASE])


def stop(parameters: Parameters) -> Analyzer:
    return Analyzer(GrammarTokenizer(grammars.letters), [LOWERCASE, *stop_filter(parameters, "_english_")])


def classic(parameters: Parameters) -> Analyzer:
    return Analyzer(tokenizers.classic(parameters), [Classic(), LOWERCASE, *stop_filter(parameters, "_english_")])


def pattern(parameters: Parameters) -> Analyzer:
    case = [LOWERCASE] if parameters.flag("lowercase", True) else []
    return Analyzer(pattern_tokenizer(parameters, has_groups=False), [*case, *stop_filter(parameters, "_none_")])


def fingerprint(parameters: Parameters) -> Analyzer:
    folding = Rewrite(fold_to_ascii, normalizes=True)
    filters = [LOWERCASE, folding, *stop_filter(parameters, "_none_"), Fingerprint(parameters)]
    return Analyzer(GrammarTokenizer(grammars.standard), filters)


def snowball(parameters: Parameters) -> Analyzer:
    language = parameters.choose("language", "english", {language: language for language in SNOWBALL})
    cleaning: list[TokenFilter] = [LOWERCASE]
    if language == "turkish":
        cleaning = [Rewrite(LOWERCASE_BY_LANGUAGE[language], normalizes=True)]
    if language in ("english", "porter"):
        cleaning.append(STEMMERS["possessive_english"]())
    stop_list = {"english": "english", "dutch": "dutch", "german": "german", "german2": "german", "french": "french"}
    stopping = stop_filter(parameters, f"_{stop_list.get(language, 'none')}_")
    return Analyzer(GrammarTokenizer(grammars.standard), [*cleaning, *stopping, SNOWBALL[language]()])


def stop_filter(parameters: Parameters, default: str) -> list[TokenFilter]:
    words, ignore_case = stop_words(parameters, default), parameters.flag("stopwords_case")
    return [RemoveWords(words, ignore_case)] if words else []
