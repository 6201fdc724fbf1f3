"""What analysis yields: tokens as objects for one text, and as arrays for many."""

from collections.abc import Container
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from tamis.errors import IllegalArgumentError
from tamis.native import I32, I64, U8, Strings

REMOVED = -1
MAX_TOKENS = 1_000_000  # in a text that is not being indexed


class Morpheme(NamedTuple):
    """What a segmenter's dictionary says of a word."""

    tag: str  # its part of speech
    base_form: str = ""
    reading: str = ""


class Token(msgspec.Struct, gc=False):
    """Inside a chain, offsets index the Python string; `Analyzer` hands them out in UTF-16 units of the original."""

    term: str
    position: int
    start_offset: int
    end_offset: int
    type: str = "word"
    position_length: int = 1
    keyword: bool = False  # stemmers leave it alone
    payload: bytes = b""
    morpheme: Morpheme | None = None

    def with_term(self, term: str) -> "Token":
        return msgspec.structs.replace(self, term=term)


class TokenStream(msgspec.Struct, gc=False):
    """The tokens of one text. Positions never decrease: synonyms share one, and a removed token leaves a hole."""

    tokens: list[Token]
    position_end: int  # the position that a further token would get
    text_length: int = 0
    max_tokens: int = MAX_TOKENS
    # From and to which position each token of parallel paths leads. Once it is removed, nothing else tells.
    path_steps: list[tuple[int, int]] = []

    def add(self, token: Token) -> None:
        """For the filters that multiply tokens."""
        if len(self.tokens) >= self.max_tokens:
            raise too_many_tokens(self.max_tokens)
        self.tokens.append(token)

    def note_shift(self, shift: int) -> None:
        """For the filters that move tokens: by how many positions the end has moved."""
        self.position_end += shift
        if shift:
            self.path_steps = []

    def increments(self) -> list[int]:
        """How far each token stands after the one before it."""
        before = [-1, *(token.position for token in self.tokens)]
        return [token.position - position for token, position in zip(self.tokens, before, strict=False)]


def too_many_tokens(limit: int = MAX_TOKENS) -> IllegalArgumentError:
    return IllegalArgumentError(f"a text to analyze may hold at most [{limit}] tokens")


class TokenBatch(NamedTuple):
    """The tokens of many texts, one text after another."""

    terms: Strings  # may hold duplicates and unused entries
    term_ids: I32  # per token: an index in `terms`, or REMOVED
    positions: I32  # per token, from 0 within its text
    token_ends: I64  # per text: one past its last token
    position_ends: I32  # per text: the position that a further token would get


class Layout(NamedTuple):
    """For each token of a batch as its tokenizer made it."""

    starts: I64  # in bytes
    ends: I64
    types: U8  # indexes of `type_names`
    type_names: list[str]

    def has_type(self, names: Container[str]) -> NDArray[np.bool_]:
        return np.array([name in names for name in self.type_names], np.bool_)[self.types]
