"""The three kinds of component in a chain. A new one subclasses one of these and gets a line in `registry`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import NamedTuple

from tamis.analysis.tokens import TokenBatch, TokenStream
from tamis.native import Strings


class Component:
    name = ""  # as the settings or the request call it


class Edit(NamedTuple):
    start: int
    end: int
    replacement: str


class CharFilter(Component, ABC):
    normalizes = True  # it also applies to the terms of prefix and wildcard queries, and may be in a normalizer

    @abstractmethod
    def edits(self, text: str, seconds: float | None) -> Iterable[Edit]:
        """In order, and without overlaps. A filter whose time is not linear gives up after `seconds`."""


class Tokenizer(Component, ABC):
    @abstractmethod
    def tokenize(self, text: str, max_tokens: int) -> TokenStream:
        """May stop after `max_tokens` tokens."""

    def tokenize_all(self, texts: Strings) -> TokenBatch | None:
        """The same tokens for many texts, if the tokenizer has a faster way than one text at a time."""
        return None


class TokenFilter(Component, ABC):
    # A context-free filter changes, marks or drops a token by its term and mark alone. Indexing then runs it once for
    # each distinct term instead of once for each token.
    context_free = False
    uses_keyword_mark = False
    # What it does to the terms of prefix and wildcard queries. Only a filter that has this may be in a normalizer.
    normalize: Callable[[str], str] | None = None

    @abstractmethod
    def apply(self, stream: TokenStream) -> None: ...
