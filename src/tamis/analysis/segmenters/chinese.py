"""Chinese words, by rjieba. Elasticsearch has them from the plugins IK and smartcn, whose names are used here."""

from collections.abc import Iterator
from importlib import import_module

from tamis.analysis.case import LOWER
from tamis.analysis.filters.cjk import normal_width
from tamis.analysis.parameters import Parameters
from tamis.analysis.segmenters.base import Segmenter, Word, cut_into, loaded_once, user_rules

_LONGEST_INNER_WORD = 8

_jieba = loaded_once(lambda: import_module("rjieba"))


class Smartcn(Segmenter):
    """The likeliest reading. It guesses at words that no dictionary has, such as names."""

    guesses = True

    def __init__(self, parameters: Parameters) -> None:
        entries = (rule.split()[0] for rule in user_rules(parameters))  # jieba's files also have counts and tags
        super().__init__({entry: self._user_word(parameters, entry) for entry in entries})

    def _user_word(self, parameters: Parameters, entry: str) -> list[Word]:
        return [word._replace(term=_folded(word.term)) for word in cut_into(parameters, entry, [entry])]

    def segment(self, passage: str) -> Iterator[Word]:
        folded = _folded(passage)
        if len(folded) != len(passage):  # offsets must hold
            folded = LOWER.convert(passage)
        return (Word(*word) for word in _jieba().tokenize(folded, "default", self.guesses))


class IkSmart(Smartcn):
    """The likeliest reading, in known words and single characters."""

    guesses = False

    def type_of(self, term: str) -> str:
        if not term.isascii():
            return "CN_WORD" if len(term) > 1 else "CN_CHAR"
        return "ENGLISH" if term.isalpha() else "LETTER" if term.islower() else "ARABIC"


class IkMaxWord(IkSmart):
    """That reading, and the known words inside its words: it holds all that `ik_smart` makes of the same text."""

    def _words(self, text: str) -> Iterator[tuple[int, Word]]:
        is_known = _jieba().has_word
        for base, word in super()._words(text):
            yield base, word
            term, start = word.term, word.start
            for first in range(0 if term.isascii() else len(term)):
                for end in range(min(len(term), first + _LONGEST_INNER_WORD), first + 1, -1):
                    if (inner := term[first:end]) != term and is_known(inner):
                        yield base, Word(inner, start + first, start + end)


def _folded(text: str) -> str:
    return LOWER.convert(normal_width(text))
