"""Stemmers in the manner of Orengo and Huyck's RSLP (2001), whose steps and exceptions are in the `data` folder."""

from functools import cache
from typing import NamedTuple

from tamis.analysis.normalization import respelling
from tamis.analysis.words import read_lines

_unaccented = respelling(old="àáâãäåçèéêëìíîïñòóôõöùúûüýÿ", new="aaaaaaceeeeiiiinooooouuuuyy")
_unstressed = respelling(old="áéêíóú", new="aeeiou")


class _Rule(NamedTuple):
    suffix: str
    shortest_stem: int
    replacement: str
    exceptions: tuple[str, ...]


class _Step(NamedTuple):
    shortest_word: int
    excepts_whole_words: bool  # rather than endings
    endings: tuple[str, ...]  # of the words that it applies to
    rules: list[_Rule]

    def __call__(self, word: str) -> str:
        if len(word) >= self.shortest_word and word.endswith(self.endings):
            for suffix, shortest_stem, replacement, exceptions in self.rules:
                fits = word.endswith(suffix) and len(word) - len(suffix) >= shortest_stem
                if fits and not (word in exceptions if self.excepts_whole_words else word.endswith(exceptions)):
                    return word.removesuffix(suffix) + replacement
        return word


def portuguese(word: str) -> str:
    steps = _steps("portuguese")
    for name in ("Plural", "Adverb", "Feminine", "Augmentative"):
        word = steps[name](word)
    stems = (steps[name](word) for name in ("Noun", "Verb", "Vowel"))
    return _unaccented(next((stem for stem in stems if len(stem) != len(word)), word))


def galician(word: str) -> str:
    steps = _steps("galician")
    for name in ("Plural", "Unification", "Adverb"):
        word = steps[name](word)
    while len(shorter := steps["Augmentative"](word)) != len(word):
        word = shorter
    stem = steps["Noun"](shorter)
    return _unstressed(steps["Vowel"](steps["Verb"](stem) if len(stem) == len(shorter) else stem))


def singular(language: str, word: str) -> str:
    return _steps(language)["Plural"](word)


@cache
def _steps(language: str) -> dict[str, _Step]:
    steps = {}
    rules: list[_Rule] = []
    for first, *rest in map(str.split, read_lines(f"rslp_{language}.txt")):
        if first == "step":
            rules = []
            steps[rest[0]] = _Step(int(rest[1]), rest[2] == "words", tuple(rest[3:]) or ("",), rules)
        else:
            suffix, _, replacement = first.partition(">")
            rules.append(_Rule(suffix, int(rest[0]), replacement, tuple(rest[1:])))
    return steps
