"""Filters that reduce words to their stems, and the one that protects words from them."""

from collections.abc import Callable
from functools import partial

import Stemmer

from tamis.analysis.components import TokenFilter
from tamis.analysis.filters.terms import Rewrite, RewriteUnmarked
from tamis.analysis.parameters import Parameters
from tamis.analysis.stemmers import english, french
from tamis.analysis.tokens import TokenStream
from tamis.analysis.words import word_test


class MarkKeywords(TokenFilter):
    context_free = True
    uses_keyword_mark = True

    def __init__(self, is_keyword: Callable[[str], bool]) -> None:
        self._is_keyword = is_keyword

    def apply(self, stream: TokenStream) -> None:
        for token in stream.tokens:
            token.keyword = token.keyword or self._is_keyword(token.term)


def _snowball(algorithm: str) -> TokenFilter:
    # Without its cache a stemmer holds the GIL throughout a call, so threads can share it.
    return RewriteUnmarked(Stemmer.Stemmer(algorithm, 0).stemWord)


_SNOWBALL_LANGUAGES = (
    *("armenian", "basque", "catalan", "danish", "english", "estonian", "finnish", "french", "german", "hungarian"),
    *("irish", "italian", "lithuanian", "norwegian", "portuguese", "romanian", "russian", "serbian", "spanish"),
    *("swedish", "turkish"),
)
_SNOWBALL: dict[str, Callable[[], TokenFilter]] = {
    **{language: partial(_snowball, language) for language in _SNOWBALL_LANGUAGES},
    "dutch": partial(_snowball, "dutch_porter"),
    "porter": partial(_snowball, "porter"),
}
_STEMMERS: dict[str, Callable[[], TokenFilter]] = _SNOWBALL | {
    "english": partial(RewriteUnmarked, english.porter),
    "porter": partial(RewriteUnmarked, english.porter),
    "porter2": partial(_snowball, "english"),
    "minimal_english": partial(RewriteUnmarked, english.singular),
    "possessive_english": partial(Rewrite, english.without_possessive),
    "light_french": partial(RewriteUnmarked, french.light_stem),
}


def stemmer(parameters: Parameters) -> TokenFilter:
    return _choose(parameters, _STEMMERS)


def snowball(parameters: Parameters) -> TokenFilter:
    return _choose(parameters, _SNOWBALL)


def porter_stem(_: Parameters) -> TokenFilter:
    return RewriteUnmarked(english.porter)


def keyword_marker(parameters: Parameters) -> TokenFilter:
    if "keywords" not in parameters:
        raise parameters.invalid("requires [keywords]")
    return MarkKeywords(word_test(parameters.words("keywords"), parameters.flag("ignore_case")))


def _choose(parameters: Parameters, stemmers: dict[str, Callable[[], TokenFilter]]) -> TokenFilter:
    return parameters.choose("name" if "name" in parameters else "language", "english", stemmers)()
