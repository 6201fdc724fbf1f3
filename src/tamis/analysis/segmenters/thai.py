"""Thai words, by PyThaiNLP."""

from collections.abc import Iterator
from typing import Any

from tamis.analysis import extras
from tamis.analysis.parameters import Parameters
from tamis.analysis.segmenters.base import Segmenter, Word, loaded_once


@loaded_once
def _tokenizer() -> Any:
    """ICU's word list has fewer compounds than the library's own, which suits search."""
    pythainlp = extras.library("thai")
    return pythainlp.Tokenizer(pythainlp.corpus.thai_icu_words(), engine="newmm")


class Thai(Segmenter):
    def __init__(self, _: Parameters) -> None:
        self.need_extra("thai")
        super().__init__({})

    def segment(self, passage: str) -> Iterator[Word]:
        end = 0
        for term in _tokenizer().word_tokenize(passage):
            start = passage.find(term, end)
            end = start + len(term)
            yield Word(term, start, end)
