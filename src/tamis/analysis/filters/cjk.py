"""Filters for Chinese, Japanese and Korean that need no dictionary."""

import re
import unicodedata
from itertools import pairwise

from tamis.analysis.components import TokenFilter
from tamis.analysis.filters.terms import NON_ASCII, Rewrite
from tamis.analysis.parameters import Parameters
from tamis.analysis.tokens import Token, TokenStream

_TYPES = {"han": "<IDEOGRAPHIC>", "hiragana": "<HIRAGANA>", "katakana": "<KATAKANA>", "hangul": "<HANGUL>"}
_ODD_WIDTH = re.compile("[\uff01-\uff5e]+|[\u30a6-\u30fd]?[\uff65-\uff9f]+")


class Bigrams(TokenFilter):
    """Turns characters that touch into overlapping pairs."""

    def __init__(self, ignored_scripts: list[str], unigrams: bool) -> None:
        self._types = {kind for script, kind in _TYPES.items() if script not in ignored_scripts}
        self._unigrams = unigrams
        self.multiplies = unigrams

    def apply(self, stream: TokenStream) -> None:
        originals, increments, stream.tokens = stream.tokens, stream.increments(), []
        trailing_hole = stream.position_end - (originals[-1].position if originals else -1)
        position = -1
        run: list[Token] = []  # of single characters
        for token, increment in zip(originals, increments, strict=True):
            if run and (token.type not in self._types or token.start_offset != run[-1].end_offset):
                position, run = self._add_run(stream, run, position), []
            if token.type in self._types:
                run += _characters(token)
            else:
                token.position = position = position + increment
                stream.add(token)
        stream.position_end = self._add_run(stream, run, position) + trailing_hole

    def _add_run(self, stream: TokenStream, run: list[Token], position: int) -> int:
        """Takes and returns the position of the last token so far."""
        for first, second in pairwise(run):
            first.position = position = position + 1
            if self._unigrams:
                stream.add(first)
            span = first.start_offset, second.end_offset
            stream.add(Token(first.term + second.term, position, *span, "<DOUBLE>", 1 + self._unigrams))
        if len(run) == 1 or (run and self._unigrams):
            run[-1].position = position = position + 1
            stream.add(run[-1])
        return position


def _characters(token: Token) -> list[Token]:
    start, is_exact = token.start_offset, token.end_offset - token.start_offset == len(token.term)
    return [
        Token(character, 0, *((offset, offset + 1) if is_exact else (start, token.end_offset)), "<SINGLE>")
        for offset, character in enumerate(token.term, start)
    ]


def bigram(parameters: Parameters) -> TokenFilter:
    ignored = parameters.words("ignored_scripts")
    if unknown := set(ignored) - set(_TYPES):
        raise parameters.invalid(f"cannot ignore the script [{min(unknown)}]; the scripts are [{', '.join(_TYPES)}]")
    return Bigrams(ignored, parameters.flag("output_unigrams"))


def normal_width(term: str) -> str:
    """Narrows full-width ASCII, and widens half-width katakana."""
    return _ODD_WIDTH.sub(lambda run: unicodedata.normalize("NFKC", run[0]), term)


def width(_: Parameters | None = None) -> TokenFilter:
    return Rewrite(normal_width, normalizes=True, triggers=NON_ASCII)
