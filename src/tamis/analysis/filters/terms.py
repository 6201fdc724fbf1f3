"""Filters that rewrite each term by itself."""

import re
from collections.abc import Callable, Iterable
from functools import cache

import msgspec

from tamis.analysis.case import LOWER, UPPER, CaseMap
from tamis.analysis.components import TokenFilter
from tamis.analysis.parameters import Parameters
from tamis.analysis.tokens import TokenStream
from tamis.analysis.words import read_lines, word_test

FRENCH_ARTICLES = ("c", "d", "j", "l", "m", "n", "s", "t", "qu", "jusqu", "lorsqu", "puisqu", "quoiqu")

_APOSTROPHE = re.compile("['’]")
# As in Java, a no-break space is not whitespace.
_WHITESPACE = " \t\n\v\f\r\x1c\x1d\x1e\x1f\u1680\u2028\u2029\u205f\u3000" + "".join(
    chr(space) for space in range(0x2000, 0x200B) if space != 0x2007
)


class Rewrite(TokenFilter):
    context_free = True

    def __init__(self, rewrite: Callable[[str], str], normalizes: bool = False) -> None:
        self._rewrite = rewrite
        self.normalize = rewrite if normalizes else None

    def apply(self, stream: TokenStream) -> None:
        rewrite = self._rewrite
        for token in stream.tokens:
            token.term = rewrite(token.term)


class RewriteUnmarked(Rewrite):
    """Spares the tokens that are marked as keywords."""

    uses_keyword_mark = True

    def apply(self, stream: TokenStream) -> None:
        rewrite = self._rewrite
        for token in stream.tokens:
            if not token.keyword:
                token.term = rewrite(token.term)


class ChangeCase(Rewrite):
    def __init__(self, case: CaseMap) -> None:
        super().__init__(case.convert, normalizes=True)
        self.case = case


class FoldAndPreserve(TokenFilter):
    """Puts the ASCII form of a term before the original, at the same position."""

    def __init__(self) -> None:
        self.normalize = _fold_to_ascii

    def apply(self, stream: TokenStream) -> None:
        originals, stream.tokens = stream.tokens, []
        for token in originals:
            if (folded := _fold_to_ascii(token.term)) != token.term:
                stream.tokens.append(msgspec.structs.replace(token, term=folded))
            stream.tokens.append(token)


def lowercase(_: Parameters) -> TokenFilter:
    return ChangeCase(LOWER)


def uppercase(_: Parameters) -> TokenFilter:
    return ChangeCase(UPPER)


def ascii_folding(parameters: Parameters) -> TokenFilter:
    return FoldAndPreserve() if parameters.flag("preserve_original") else Rewrite(_fold_to_ascii, normalizes=True)


def elision(parameters: Parameters) -> TokenFilter:
    if "articles" in parameters:
        return remove_articles(parameters.words("articles"), ignore_case=parameters.flag("articles_case"))
    return remove_articles(FRENCH_ARTICLES, ignore_case=parameters.flag("articles_case", True))


def remove_articles(articles: Iterable[str], ignore_case: bool) -> TokenFilter:
    is_article = word_test(articles, ignore_case)

    def elide(term: str) -> str:
        apostrophe = _APOSTROPHE.search(term)
        return term[apostrophe.end() :] if apostrophe and is_article(term[: apostrophe.start()]) else term

    return Rewrite(elide, normalizes=True)


def trim(_: Parameters) -> TokenFilter:
    return Rewrite(lambda term: term.strip(_WHITESPACE), normalizes=True)


def truncate(parameters: Parameters) -> TokenFilter:
    length = parameters.integer("length", 10, minimum=1)
    return RewriteUnmarked(lambda term: term[:length])


def reverse(_: Parameters) -> TokenFilter:
    return Rewrite(lambda term: term[::-1])


def _fold_to_ascii(term: str) -> str:
    return term if term.isascii() else term.translate(_foldings())


@cache
def _foldings() -> dict[int, str]:
    rows = (line.split(" ") for line in read_lines("ascii_folding.txt"))
    return {ord(character): folded for characters, folded in rows for character in characters}
