"""Fadillah Tala's stemmer for Indonesian (2003). A word keeps two syllables, and a prefix rules some suffixes out."""

import re
from typing import NamedTuple


class _Affix(NamedTuple):
    pattern: str
    replacement: str = ""
    ruled_out: tuple[str, ...] = ()  # suffixes that cannot go with this prefix


_PARTICLES = [_Affix("(kah|lah|pun)$")]
_POSSESSIVES = [_Affix("(ku|mu|nya)$")]
_OUTER_PREFIXES = [
    _Affix("^meny(?=[aeiou])", "s", ("an",)),
    _Affix("^(meng|men|mem|me|di|ter)", "", ("an",)),
    _Affix("^peny(?=[aeiou])", "s", ("kan", "i")),
    _Affix("^pen(?=[aeiou])", "t", ("kan", "i")),
    _Affix("^(peng|peny|pen|pem|ke)", "", ("kan", "i")),
]
_INNER_PREFIXES = [
    _Affix("^(ber|bel(?=ajar$)|be(?=[^aeiou]er))", "", ("i",)),
    _Affix("^(per|pel(?=ajar$))"),
    _Affix("^pe", "", ("kan",)),
]
_SUFFIXES = {"kan": _Affix("kan$"), "an": _Affix("an$"), "i": _Affix("(?<!s)i$")}


def stem(word: str) -> str:
    word = _without(_POSSESSIVES, _without(_PARTICLES, word)[0])[0]
    rest, ruled_out = _without(_OUTER_PREFIXES, word)
    if rest == word:
        return _without_suffix(*_without(_INNER_PREFIXES, word))
    shorter = _without_suffix(rest, ruled_out)
    return rest if shorter == rest else _without(_INNER_PREFIXES, shorter)[0]


def _without_suffix(word: str, ruled_out: tuple[str, ...]) -> str:
    return _without([affix for suffix, affix in _SUFFIXES.items() if suffix not in ruled_out], word)[0]


def _without(affixes: list[_Affix], word: str) -> tuple[str, tuple[str, ...]]:
    """The word less the first affix that it has, and what that rules out."""
    for pattern, replacement, ruled_out in affixes if sum(map(word.count, "aeiou")) > 2 else ():
        if (rest := re.sub(pattern, replacement, word)) != word:
            return rest, ruled_out
    return word, ()
