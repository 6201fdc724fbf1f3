"""The light stemmer of Jacques Savoy's "Light stemming approaches for the French, Portuguese, German and Hungarian
languages" (2006), with the outcomes that Lucene gives.
"""

import re
from typing import NamedTuple


class _Rule(NamedTuple):
    suffix: str
    replacement: str
    shortest_word: int
    is_final: bool = True


_RULES = (
    _Rule("issement", "ir", 10),
    _Rule("issant", "ir", 9),
    _Rule("ivement", "if", 8),
    _Rule("ement", "e", 7),
    _Rule("ficatrice", "fier", 12),
    _Rule("ficateur", "fier", 11),
    _Rule("catrice", "quer", 10),
    _Rule("cateur", "quer", 9),
    _Rule("atrice", "er", 9),
    _Rule("ateur", "er", 8),
    _Rule("trice", "teur", 7, is_final=False),
    _Rule("ième", "", 6),
    _Rule("teuse", "ter", 8),
    _Rule("teur", "ter", 7),
    _Rule("euse", "eu", 6),
    _Rule("ère", "er", 9),
    _Rule("ive", "if", 8),
    _Rule("folle", "fou", 5),
    _Rule("molle", "mou", 5),
    _Rule("nnelle", "n", 10),
    _Rule("nnel", "n", 10),
    _Rule("ète", "et", 5, is_final=False),
    _Rule("ique", "", 9, is_final=False),
    _Rule("esse", "e", 9),
    _Rule("inage", "in", 8),
    _Rule("ualisation", "uel", 13),
    _Rule("isation", "", 10),
    _Rule("isateur", "", 10),
    _Rule("ation", "", 9),
    _Rule("ition", "", 9),
)
_SUFFIXES = tuple(rule.suffix for rule in _RULES)
_UNACCENTED = str.maketrans("àáâôèéêùûîç", "aaaoeeeuuic")
_REPEATED = re.compile(r"(.)\1+")
_SHORT = 4  # a word of this length or less keeps its spelling


def light_stem(word: str) -> str:
    word = _singular(word)
    if word.endswith(_SUFFIXES):
        for suffix, replacement, shortest_word, is_final in _RULES:
            if len(word) >= shortest_word and word.endswith(suffix):
                word = word.removesuffix(suffix) + replacement
                if is_final:
                    break
    return _simplify_spelling(word)


def _singular(word: str) -> str:
    if len(word) > 5 and word.endswith("x"):
        word = word[:-2] + "l" if word.endswith("aux") and not word.endswith("eaux") else word[:-1]
    for ending in "xs":
        if len(word) > 3:
            word = word.removesuffix(ending)
    return word


def _simplify_spelling(word: str) -> str:
    if len(word) > _SHORT:
        word = _REPEATED.sub(lambda run: run[1] if run[1].isalpha() else run[0], word.translate(_UNACCENTED))
    if len(word) > _SHORT:
        word = word.removesuffix("ie")
    if len(word) > _SHORT:
        word = word.removesuffix("r").removesuffix("e")
    return word
