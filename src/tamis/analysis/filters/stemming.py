"""Filters that reduce words to their stems, and those that protect words from them."""

from collections.abc import Callable
from functools import cache, partial
from string import ascii_lowercase, ascii_uppercase

import Stemmer

from tamis.analysis import extras
from tamis.analysis.batches import decoded, encoded
from tamis.analysis.components import TokenFilter
from tamis.analysis.deadline import seconds_for
from tamis.analysis.filters.terms import APOSTROPHES, Rewrite, RewriteUnmarked
from tamis.analysis.java_regex import JavaPattern
from tamis.analysis.normalization import Normalize, in_turn, respelling
from tamis.analysis.parameters import Parameters
from tamis.analysis.stemmers import brazilian, english, french, indonesian, light, porter, rslp, swedish, uralic
from tamis.analysis.tokens import TokenBatch, TokenStream
from tamis.analysis.words import word_test


class Porter(TokenFilter):
    context_free = only_rewrites = True
    makes_long_terms = False
    uses_keyword_mark = True

    def apply(self, stream: TokenStream) -> None:
        tokens = [token for token in stream.tokens if not token.keyword]
        for token, stem in zip(tokens, decoded(porter.stem_all(encoded([t.term for t in tokens]))), strict=True):
            token.term = stem

    def apply_all(self, batch: TokenBatch) -> TokenBatch:
        return batch._replace(terms=porter.stem_all(batch.terms))


class _Marking(TokenFilter):
    context_free = True
    marks_keywords = True
    uses_keyword_mark = True


class MarkKeywords(_Marking):
    def __init__(self, is_keyword: Callable[[str], bool], may_refuse: bool = False) -> None:
        self._is_keyword = is_keyword
        self.may_refuse = may_refuse

    def apply(self, stream: TokenStream) -> None:
        for token in stream.tokens:
            token.keyword = token.keyword or self._is_keyword(token.term)


class RepeatAsKeyword(_Marking):
    """So that a word is indexed both as it is and stemmed."""

    multiplies = True

    def apply(self, stream: TokenStream) -> None:
        originals, stream.tokens = stream.tokens, []
        for token in originals:
            twin = token.with_term(token.term)
            token.keyword, twin.keyword = True, False
            stream.add(token)
            stream.add(twin)


class OverrideStems(_Marking):
    def __init__(self, stems: dict[str, str]) -> None:
        self._stems = stems

    def apply(self, stream: TokenStream) -> None:
        for token in stream.tokens:
            if not token.keyword and token.term in self._stems:
                token.term, token.keyword = self._stems[token.term], True


def _snowball(algorithm: str) -> TokenFilter:
    # Without its cache a stemmer holds the GIL throughout a call, so threads can share it.
    return RewriteUnmarked(Stemmer.Stemmer(algorithm, 0).stemWord)


def _romanian() -> TokenFilter:
    """Lucene's rules know `ş` and `ţ` only with cedillas, and Snowball 3 gives both a comma. So commas are hidden."""
    hide, show = respelling(old="șț", new="\ue000\ue001"), respelling(old="șț\ue000\ue001", new="şţșț")
    return RewriteUnmarked(in_turn(hide, Stemmer.Stemmer("romanian", 0).stemWord, show))


def _greek() -> TokenFilter:
    """Snowball leaves nothing of some short words."""
    stem = Stemmer.Stemmer("greek", 0).stemWord
    return RewriteUnmarked(light.from_length(4, lambda word: stem(word) or word))


def _krovetz() -> TokenFilter:
    """The library lowers capitals in place, which would turn the `b"I"` that all of Python shares into `b"i"`."""
    load, lower = cache(lambda: extras.library("kstem").Stemmer()), str.maketrans(ascii_uppercase, ascii_lowercase)
    stemmer = RewriteUnmarked(lambda word: load().stem(word.translate(lower)))
    stemmer.need_extra("kstem")
    return stemmer


_SNOWBALL_LANGUAGES = (
    *("arabic", "armenian", "basque", "catalan", "danish", "english", "estonian", "finnish", "french", "german"),
    *("hindi", "hungarian", "indonesian", "irish", "italian", "lithuanian", "nepali", "norwegian", "porter"),
    *("portuguese", "russian", "serbian", "spanish", "tamil", "turkish", "yiddish"),
)
SNOWBALL: dict[str, Callable[[], TokenFilter]] = {
    **{language: partial(_snowball, language) for language in _SNOWBALL_LANGUAGES},
    "dutch": partial(_snowball, "dutch_porter"),
    "german2": partial(_snowball, "german"),
    "greek": _greek,
    "kp": partial(_snowball, "dutch"),
    "romanian": _romanian,
    "swedish": partial(RewriteUnmarked, swedish.stem),
}
_OWN: dict[str, Normalize] = {
    "arabic": light.arabic,
    "bengali": light.bengali,
    "brazilian": brazilian.stem,
    "bulgarian": light.bulgarian,
    "czech": light.czech,
    "galician": rslp.galician,
    "hindi": light.hindi,
    "indonesian": indonesian.stem,
    "latvian": light.latvian,
    "light_finnish": uralic.finnish,
    "light_french": french.light_stem,
    "light_german": light.german,
    "light_hungarian": uralic.hungarian,
    "light_italian": light.italian,
    "light_norwegian": light.bokmal,
    "light_nynorsk": light.nynorsk,
    "light_portuguese": light.portuguese,
    "light_russian": light.russian,
    "light_spanish": light.spanish,
    "light_swedish": light.swedish,
    "minimal_english": english.singular,
    "minimal_french": light.minimal_french,
    "minimal_galician": partial(rslp.singular, "galician"),
    "minimal_german": light.minimal_german,
    "minimal_norwegian": light.minimal_bokmal,
    "minimal_nynorsk": light.minimal_nynorsk,
    "minimal_portuguese": partial(rslp.singular, "portuguese"),
    "persian": light.persian,
    "portuguese_rslp": rslp.portuguese,
    "sorani": light.sorani,
}
STEMMERS: dict[str, Callable[[], TokenFilter]] = {
    **SNOWBALL,
    **{name: partial(RewriteUnmarked, stem) for name, stem in _OWN.items()},
    "dutch_kp": SNOWBALL["kp"],
    "english": Porter,
    "kstem": _krovetz,
    "light_english": _krovetz,
    "porter": Porter,
    "porter2": SNOWBALL["english"],
    "possessive_english": partial(Rewrite, english.without_possessive, triggers=APOSTROPHES),
}


def stemmer(parameters: Parameters) -> TokenFilter:
    """A name may also be written in camel case."""
    return _choose(parameters, STEMMERS | {name.replace("_", ""): make for name, make in STEMMERS.items()})


def snowball(parameters: Parameters) -> TokenFilter:
    return _choose(parameters, SNOWBALL)


def named(name: str) -> Callable[[Parameters], TokenFilter]:
    """For the filter types that each stand for one stemmer."""
    return lambda _: STEMMERS[name]()


def keyword_marker(parameters: Parameters) -> TokenFilter:
    if "keywords_pattern" not in parameters:
        return MarkKeywords(word_test(parameters.lines("keywords", required=True), parameters.flag("ignore_case")))
    pattern = JavaPattern(f"^(?:{parameters.text('keywords_pattern')})\\z")
    return MarkKeywords(lambda term: any(pattern.matches(term, seconds_for(term))), may_refuse=True)


def stemmer_override(parameters: Parameters) -> TokenFilter:
    stems: dict[str, str] = {}
    for rule in parameters.lines("rules", required=True, splits=False):
        listed, _, stem = (side.strip() for side in rule.partition("=>"))
        words = [word.strip() for word in listed.split(",")]
        if not all(words) or not stem or "," in stem or "=>" in stem:
            raise parameters.invalid(f"has the rule [{rule[:200]}], which must look like [word, word => stem]")
        for word in words:
            stems.setdefault(word, stem)
    return OverrideStems(stems)


def _choose(parameters: Parameters, stemmers: dict[str, Callable[[], TokenFilter]]) -> TokenFilter:
    return parameters.choose("name" if "name" in parameters else "language", "english", stemmers)()
