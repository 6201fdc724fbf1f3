"""Japanese morphemes, by SudachiPy, under the names of Elasticsearch's plugin kuromoji."""

import csv
import re
from collections.abc import Iterator

from tamis.analysis import extras
from tamis.analysis.components import TokenFilter
from tamis.analysis.filters.terms import RewriteUnmarked
from tamis.analysis.parameters import Parameters
from tamis.analysis.segmenters.base import (
    DropPartsOfSpeech,
    Segmenter,
    UseForm,
    Word,
    cut_into,
    loaded_once,
    user_rules,
)
from tamis.analysis.tokens import Morpheme

_STOP_TAGS = "助詞,助動詞,接続詞,記号,補助記号,空白,感動詞-フィラー"
_LONG_KATAKANA = re.compile("[\u30a0-\u30ff]+ー")

_dictionary = loaded_once(lambda: extras.library("japanese").Dictionary())


class Kuromoji(Segmenter):
    def __init__(self, parameters: Parameters) -> None:
        self.need_extra("japanese")
        # Sudachi's shortest units, or its longest.
        self._units = parameters.choose("mode", "search", {"normal": "C", "search": "A"})
        user_words = {}
        for row in csv.reader(user_rules(parameters)):
            if len(row) != 4:
                raise parameters.invalid(f"has the user rule [{','.join(row)[:200]}], not [text,tokens,readings,tag]")
            entry, pieces, readings, tag = row
            words = cut_into(parameters, entry, pieces.split())
            if len(words) != len(readings.split()):
                raise parameters.invalid(f"needs one reading for each token of [{entry[:200]}]")
            pairs = zip(words, readings.split(), strict=True)
            user_words[entry] = [word._replace(morpheme=Morpheme(tag, reading=reading)) for word, reading in pairs]
        super().__init__(user_words, parameters.flag("discard_punctuation", True))

    def segment(self, passage: str) -> Iterator[Word]:
        for found in _dictionary().tokenizer(self._units).tokenize(passage):  # a tokenizer serves one thread only
            tag = "-".join(level for level in found.part_of_speech()[:4] if level != "*")
            morpheme = Morpheme(tag, found.dictionary_form(), found.reading_form())
            yield Word(found.surface(), found.begin(), found.end(), morpheme)


def base_form(_: Parameters) -> TokenFilter:
    return UseForm(lambda morpheme: morpheme.base_form)


def reading_form(parameters: Parameters) -> TokenFilter:
    if parameters.flag("use_romaji"):
        raise parameters.invalid("does not support [use_romaji: true]")
    return UseForm(lambda morpheme: morpheme.reading)


def part_of_speech(parameters: Parameters) -> TokenFilter:
    return DropPartsOfSpeech(parameters.words("stoptags", _STOP_TAGS))


def stemmer(parameters: Parameters) -> TokenFilter:
    shortest = parameters.integer("minimum_length", 4, minimum=2)
    return RewriteUnmarked(lambda term: term[:-1] if len(term) >= shortest and _LONG_KATAKANA.fullmatch(term) else term)
