"""What the segmenters share: a user dictionary, and turning a library's words into tokens."""

import re
import threading
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from itertools import islice
from typing import NamedTuple, TypeVar

from tamis.analysis.components import TokenFilter, Tokenizer
from tamis.analysis.parameters import Parameters
from tamis.analysis.tokens import Morpheme, Token, TokenStream

T = TypeVar("T")

# Libraries limit their input, so it is cut up: after the last sentence or space that fits, if there is one.
_PASSAGE = re.compile(r".{1,4000}\Z|.{1,4000}(?<=[\s。！？])|.{1,4000}", re.DOTALL)
_WORD_CHARACTER = re.compile(r"[^\W_]")


class Word(NamedTuple):
    term: str
    start: int
    end: int
    morpheme: Morpheme | None = None


class Segmenter(Tokenizer):
    """The user's words are found first, the longest from the left, and the library gets what lies between them."""

    def __init__(self, user_words: Mapping[str, list[Word]], discards_punctuation: bool = True) -> None:
        """`user_words` has the words that each entry is cut into, with offsets from its start."""
        self._user_words = user_words
        self._lengths = sorted({len(entry) for entry in user_words}, reverse=True)
        self._initial = (
            re.compile(f"[{re.escape(''.join({entry[0] for entry in user_words}))}]") if user_words else None
        )
        self._discards_punctuation = discards_punctuation

    @abstractmethod
    def segment(self, passage: str) -> Iterable[Word]: ...

    def type_of(self, term: str) -> str:
        return "word"

    def tokenize(self, text: str, max_tokens: int) -> TokenStream:
        tokens = [
            Token(term, position, base + start, base + end, self.type_of(term), morpheme=morpheme)
            for position, (base, (term, start, end, morpheme)) in enumerate(
                islice(self._words(text), min(max_tokens, 1 << 62))
            )
        ]
        return TokenStream(tokens, len(tokens))

    def _words(self, text: str) -> Iterator[tuple[int, Word]]:
        done = 0
        for start, entry in [*self._user_entries(text), (len(text), "")]:
            for passage in _PASSAGE.finditer(text[done:start]):
                for word in self.segment(passage[0]):
                    if not self._discards_punctuation or _WORD_CHARACTER.search(word.term):
                        yield done + passage.start(), word
            yield from ((start, word) for word in self._user_words.get(entry, ()))
            done = start + len(entry)

    def _user_entries(self, text: str) -> Iterator[tuple[int, str]]:
        end = 0
        while self._initial and (initial := self._initial.search(text, end)):
            start, end = initial.span()
            for length in self._lengths:
                if (entry := text[start : start + length]) in self._user_words:
                    end = start + len(entry)
                    yield start, entry
                    break


class DropPartsOfSpeech(TokenFilter):
    def __init__(self, tags: Iterable[str]) -> None:
        """A tag stands for all those that begin with it."""
        self._tags = tuple(tags)

    def apply(self, stream: TokenStream) -> None:
        stream.tokens = [t for t in stream.tokens if not (t.morpheme and t.morpheme.tag.startswith(self._tags))]


class UseForm(TokenFilter):
    """Replaces a term with another form that the segmenter knows of it."""

    uses_keyword_mark = True

    def __init__(self, form: Callable[[Morpheme], str]) -> None:
        self._form = form

    def apply(self, stream: TokenStream) -> None:
        for token in stream.tokens:
            if token.morpheme and not token.keyword:
                token.term = self._form(token.morpheme) or token.term


def user_rules(parameters: Parameters) -> list[str]:
    if "user_dictionary" in parameters:
        return parameters.file("user_dictionary")
    return parameters.lines("user_dictionary_rules", splits=False)


def cut_into(parameters: Parameters, entry: str, pieces: list[str], morpheme: Morpheme | None = None) -> list[Word]:
    if not entry or "".join(pieces) != entry:
        raise parameters.invalid(f"has a user dictionary in which the pieces of [{entry[:200]}] do not add up to it")
    words: list[Word] = []
    for piece in pieces:
        start = words[-1].end if words else 0
        words.append(Word(piece, start, start + len(piece), morpheme))
    return words


def loaded_once(load: Callable[[], T]) -> Callable[[], T]:
    """A dictionary takes seconds and much memory to load, so threads wait for the first one that asks."""
    lock, cached = threading.Lock(), cache(load)

    def get() -> T:
        with lock:
            return cached()

    return get
