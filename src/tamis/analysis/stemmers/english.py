"""English stemmers.

`porter` is M. F. Porter's "An algorithm for suffix stripping" (1980) with his three later changes, which Lucene has
and Snowball's rendering lacks: words of two letters stay, "bli" becomes "ble", and "logi" becomes "log".
"""

# Steps 2, 3 and 4 of the paper. Only the longest suffix that fits is considered.
_DOUBLE_SUFFIXES = {
    "ational": "ate", "tional": "tion", "enci": "ence", "anci": "ance", "izer": "ize", "bli": "ble", "alli": "al",
    "entli": "ent", "eli": "e", "ousli": "ous", "ization": "ize", "ation": "ate", "ator": "ate", "alism": "al",
    "iveness": "ive", "fulness": "ful", "ousness": "ous", "aliti": "al", "iviti": "ive", "biliti": "ble", "logi": "log",
}  # fmt: skip
_DERIVING_SUFFIXES = {"icate": "ic", "ative": "", "alize": "al", "iciti": "ic", "ical": "ic", "ful": "", "ness": ""}
_LAST_SUFFIXES = (
    "al", "ance", "ence", "er", "ic", "able", "ible", "ant", "ement", "ment", "ent", "ion", "ou", "ism", "ate", "iti",
    "ous", "ive", "ize",
)  # fmt: skip


class _Step:
    def __init__(self, replacements: dict[str, str], least_measure: int) -> None:
        self.endings = {suffix[-2:] for suffix in replacements}  # a quick test that rules out most words
        self._longest_first = sorted(replacements, key=len, reverse=True)
        self._replacements = replacements
        self._least_measure = least_measure

    def apply(self, word: str) -> str:
        suffix = next(filter(word.endswith, self._longest_first), None)
        if suffix is None:
            return word
        stem = word.removesuffix(suffix)
        if _measure(stem) < self._least_measure or (suffix == "ion" and not stem.endswith(("s", "t"))):
            return word
        return stem + self._replacements[suffix]


_STEPS = (_Step(_DOUBLE_SUFFIXES, 1), _Step(_DERIVING_SUFFIXES, 1), _Step(dict.fromkeys(_LAST_SUFFIXES, ""), 2))


def porter(word: str) -> str:
    if len(word) <= 2:
        return word
    if word.endswith(("sses", "ies")):
        word = word[:-2]
    elif word.endswith("s") and not word.endswith("ss"):
        word = word[:-1]
    if word.endswith(("ed", "ing")):
        word = _without_participle(word)
    if word.endswith("y") and "v" in _shape(word[:-1]):
        word = word[:-1] + "i"
    for step in _STEPS:
        if word[-2:] in step.endings:
            word = step.apply(word)
    if word.endswith("e") and _measure(word[:-1]) > 0 and not _is_short(word[:-1]):
        word = word[:-1]
    return word[:-1] if word.endswith("ll") and _measure(word) > 1 else word


def singular(word: str) -> str:
    """The "S" stemmer of Donna Harman's "How effective is suffixing?" (1991)."""
    if len(word) < 3 or not word.endswith("s") or word.endswith(("us", "ss")):
        return word
    if len(word) > 3 and word.endswith("ies") and not word.endswith(("aies", "eies")):
        return word[:-3] + "y"
    return word if word.endswith(("ies", "aes", "oes", "ees")) else word[:-1]


def without_possessive(word: str) -> str:
    return word[:-2] if word.endswith(("'s", "'S", "’s", "’S", "＇s", "＇S")) else word


def _without_participle(word: str) -> str:
    if word.endswith("eed"):
        return word[:-1] if _measure(word[:-3]) > 0 else word
    stem = word[:-2] if word.endswith("ed") else word[:-3]
    shape = _shape(stem)
    if "v" not in shape:
        return word
    if stem.endswith(("at", "bl", "iz")):
        return stem + "e"
    if stem[-1] == stem[-2:-1] and shape[-1] == "c":
        return stem if stem[-1] in "lsz" else stem[:-1]
    return stem + "e" if _is_short(stem) else stem


def _shape(word: str) -> str:
    """A "v" for each vowel and a "c" for each consonant. After a consonant, "y" is a vowel."""
    shape = ""
    for letter in word:
        shape += "v" if letter in "aeiou" or (letter == "y" and shape.endswith("c")) else "c"
    return shape


def _measure(word: str) -> int:
    """Roughly, the number of syllables."""
    return _shape(word).count("vc")


def _is_short(word: str) -> bool:
    """One syllable that ends like "hop"."""
    shape = _shape(word)
    return shape.count("vc") == 1 and shape.endswith("cvc") and word[-1] not in "wxy"
