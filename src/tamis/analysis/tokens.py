"""What analysis yields: tokens as objects for one text, and as arrays for many."""

from typing import NamedTuple

import msgspec

from tamis.native import I32, I64, Strings

REMOVED = -1


class Token(msgspec.Struct, gc=False):
    """Inside a chain, offsets index the Python string; `Analyzer` hands them out in UTF-16 units of the original."""

    term: str
    position: int
    start_offset: int
    end_offset: int
    type: str = "word"
    position_length: int = 1
    keyword: bool = False  # stemmers leave it alone


class TokenStream(msgspec.Struct, gc=False):
    """The tokens of one text. Positions never decrease: synonyms share one, and a removed token leaves a hole."""

    tokens: list[Token]
    position_end: int  # the position that a further token would get

    def increments(self) -> list[int]:
        """How far each token stands after the one before it."""
        before = [-1, *(token.position for token in self.tokens)]
        return [token.position - position for token, position in zip(self.tokens, before, strict=False)]


class TokenBatch(NamedTuple):
    """The tokens of many texts, one text after another."""

    terms: Strings  # may hold duplicates and unused entries
    term_ids: I32  # per token: an index in `terms`, or REMOVED
    positions: I32  # per token, from 0 within its text
    token_ends: I64  # per text: one past its last token
    position_ends: I32  # per text: the position that a further token would get
