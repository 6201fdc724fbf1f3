"""Brazilian Portuguese: an early form of Snowball's Portuguese algorithm, on words without their accents."""

import re

from tamis.analysis.normalization import respelling

_plain = respelling(old="áâãéêíóôõúüçñ", new="aaaeeiooouucn")
_EDGE_PUNCTUATION = re.compile(r"""^["'\-,;.?!]|(?<=.)["'\-,;.?!]$""")
_BEFORE_R = re.compile("[^aeiou]*[aeiou]+[^aeiou]")
_BEFORE_RV = re.compile(".[^aeiou]+[aeiou](?=.)|[aeiou]{2,}[^aeiou](?=.)|...")


def _longest_first(listed: str) -> list[tuple[str, str]]:
    """Each is `ending` or `ending>replacement`."""
    rules = [entry.partition(">")[::2] for entry in listed.split()]
    return sorted(rules, key=lambda rule: -len(rule[0]))


_DERIVING = _longest_first(
    "uciones>u imentos amentos adores adoras logias>logias encias>ente idades acoes imento amento adora ismos istas "
    "logia>log ucion>u encia>ente mente idade acao ezas icos icas ismo avel ivel ista osos osas ador ivas ivos eza ico "
    "ica oso osa iva ivo"
)
_AFTER_ANY_THEME = (
    "ssemos riamos remos ramos sseis rieis rmos reis sses stes ssem rdes riam rias ria sse ste rei ram rem ndo rao ras "
    "res mos ra r s"
)
_CONJUGATING = _longest_first(
    "ira>ira "  # Lucene stops there and removes nothing
    + " ".join(theme + ending for theme in "aei" for ending in _AFTER_ANY_THEME.split())
    + " avamos iamos aveis avam adas idas avas ados idos ieis ada ida iam ado ido ias ais eis ear ia ei am em eu iu ou"
)
_RESIDUAL = _longest_first("os a i o")


def stem(given: str) -> str:
    word = _EDGE_PUNCTUATION.sub("", _plain(given.lower()))
    if not 2 < len(word) < 30:
        return given
    if not word.isalpha():
        return word
    first_region, verb_region = _after(_BEFORE_R, word), _after(_BEFORE_RV, word)
    shorter = _without_derivation(word, first_region, verb_region) or _replaced(word, verb_region, _CONJUGATING)
    if shorter is None:
        word = _replaced(word, verb_region, _RESIDUAL) or word
    else:
        word = shorter.removesuffix("i") if verb_region.endswith("ci") else shorter
    if verb_region.endswith("e"):
        word = word.removesuffix("e")
    return word.removesuffix(verb_region[-2]) if verb_region.endswith(("gue", "cie")) else word


def _without_derivation(word: str, first_region: str, verb_region: str) -> str | None:
    return (
        _replaced(word, first_region, [("amente", "")])
        or _replaced(word, _after(_BEFORE_R, first_region), _DERIVING)
        or (_replaced(word, verb_region, [("iras", "ir"), ("ira", "ir")]) if word.endswith(("eira", "eiras")) else None)
    )


def _after(start: re.Pattern[str], word: str) -> str:
    found = start.match(word)
    return word[found.end() :] if found else ""


def _replaced(word: str, region: str, rules: list[tuple[str, str]]) -> str | None:
    """By the first rule whose ending lies in the region."""
    return next((word.removesuffix(old) + new for old, new in rules if region.endswith(old)), None)
