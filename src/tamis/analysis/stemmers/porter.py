"""M. F. Porter's "An algorithm for suffix stripping" (1980), as a kernel: most of what is indexed is English.

It has his three later changes, which Lucene has and Snowball's rendering lacks: words of two letters stay, "bli"
becomes "ble", and "logi" becomes "log".
"""

import numpy as np

from tamis.analysis.unicode import ASCII_END, read_code_point, write_code_point
from tamis.native import I32, I64, PADDING, U8, Strings, Struct, entry_point, kernel, string_at

# Steps 2, 3 and 4 of the paper. In each, only the longest suffix that fits is considered.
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


def _packed(letters: str) -> int:
    """A byte for each letter, with the last one lowest, as `_ending` reads them."""
    return int.from_bytes(letters.encode())


_STEPS = (_DOUBLE_SUFFIXES, _DERIVING_SUFFIXES, dict.fromkeys(_LAST_SUFFIXES, ""))
_RULES = [(suffix, step[suffix]) for step in _STEPS for suffix in sorted(step, key=len, reverse=True)]
_STEP_BOUNDS = np.cumsum([0, *map(len, _STEPS)])
_SUFFIXES, _REPLACEMENTS = (np.array([_packed(rule[side]) for rule in _RULES]) for side in (0, 1))
_SUFFIX_LENGTHS, _REPLACEMENT_LENGTHS = (np.array([len(rule[side]) for rule in _RULES]) for side in (0, 1))
_LONGEST_SUFFIX = 7
_IS_VOWEL = np.array([chr(letter) in "aeiou" for letter in range(ASCII_END + 1)], np.uint8)
_E, _I, _L, _S, _T, _W, _X, _Y, _Z = map(ord, "eilstwxyz")
_SSES, _IES, _SS, _EED, _ED, _ING, _AT, _BL, _IZ, _ION, _LL = map(
    _packed, ("sses", "ies", "ss", "eed", "ed", "ing", "at", "bl", "iz", "ion", "ll")
)


class _Word(Struct):
    letters: I32
    vowels: U8  # per letter; `_measure` fills it in
    length: int = 0


def stem_all(terms: Strings) -> Strings:
    size = len(terms.data)  # no stem is longer than its word
    data, offsets = np.empty(size + PADDING, np.uint8), np.empty(len(terms) + 1, np.int64)
    _stem_all(terms, _Word(np.empty(size, np.int32), np.empty(size, np.uint8)), data, offsets)
    return Strings(data[: offsets[-1] + PADDING], offsets)


@entry_point
def _stem_all(terms: Strings, word: _Word, data: U8, offsets: I64) -> None:
    written = 0
    offsets[0] = 0
    for index in range(len(offsets) - 1):
        term = string_at(terms, index)
        word.length = offset = 0
        while offset < len(term):
            letter, width = read_code_point(term, offset)
            _append(word, letter)
            offset += width
        if word.length > 2:
            _remove_inflection(word)
            for step in range(len(_STEP_BOUNDS) - 1):
                _replace_suffix(word, step)
            _tidy_end(word)
        for letter in word.letters[: word.length]:
            written += write_code_point(data, written, letter)
        offsets[index + 1] = written


@kernel
def _remove_inflection(word: _Word) -> None:
    if _ending(word, 4) == _SSES or _ending(word, 3) == _IES:
        word.length -= 2
    elif _ending(word, 1) == _S and _ending(word, 2) != _SS:
        word.length -= 1
    if _ending(word, 3) == _EED:
        word.length -= _measure(word, word.length - 3) > 0
    elif _ending(word, 2) == _ED:
        _remove_participle(word, word.length - 2)
    elif _ending(word, 3) == _ING:
        _remove_participle(word, word.length - 3)
    if _ending(word, 1) == _Y and _has_vowel(word, word.length - 1):
        word.letters[word.length - 1] = _I


@kernel
def _remove_participle(word: _Word, length: int) -> None:
    if not _has_vowel(word, length):
        return
    word.length = length
    last, last_two = word.letters[length - 1], _ending(word, 2)
    if last_two in (_AT, _BL, _IZ) or _is_short(word, length):
        _append(word, _E)
    elif length > 1 and last == word.letters[length - 2] and not word.vowels[length - 1]:
        word.length -= last not in (_L, _S, _Z)


@kernel
def _replace_suffix(word: _Word, step: int) -> None:
    ending = _ending(word, _LONGEST_SUFFIX)
    for rule in range(_STEP_BOUNDS[step], _STEP_BOUNDS[step + 1]):
        if ending & ((1 << 8 * _SUFFIX_LENGTHS[rule]) - 1) == _SUFFIXES[rule]:
            length = word.length - _SUFFIX_LENGTHS[rule]
            is_long_enough = _measure(word, length) > (step == 2)
            if is_long_enough and (_SUFFIXES[rule] != _ION or word.letters[length - 1] in (_S, _T)):
                word.length = length
                for place in range(_REPLACEMENT_LENGTHS[rule] - 1, -1, -1):
                    _append(word, _REPLACEMENTS[rule] >> 8 * place & 0xFF)
            return


@kernel
def _tidy_end(word: _Word) -> None:
    if _ending(word, 1) == _E and _measure(word, word.length - 1) > 0 and not _is_short(word, word.length - 1):
        word.length -= 1
    if _ending(word, 2) == _LL and _measure(word, word.length) > 1:
        word.length -= 1


@kernel
def _append(word: _Word, letter: int) -> None:
    word.letters[word.length] = letter
    word.length += 1


@kernel
def _ending(word: _Word, count: int) -> int:
    packed = 0
    for letter in word.letters[max(word.length - count, 0) : word.length]:
        packed = packed << 8 | min(letter, ASCII_END)
    return packed


@kernel
def _measure(word: _Word, length: int) -> int:
    """How often a consonant follows a vowel among the first letters. After a consonant, "y" is a vowel."""
    measure, follows_vowel = 0, False
    for index in range(length):
        letter = word.letters[index]
        is_vowel = _IS_VOWEL[min(letter, ASCII_END)] != 0 or (letter == _Y and index > 0 and not follows_vowel)
        word.vowels[index] = is_vowel
        measure += follows_vowel and not is_vowel
        follows_vowel = is_vowel
    return measure


@kernel
def _has_vowel(word: _Word, length: int) -> bool:
    return _measure(word, length) > 0 or (length > 0 and word.vowels[length - 1] != 0)


@kernel
def _is_short(word: _Word, length: int) -> bool:
    """One syllable that ends like "hop"."""
    if length < 3 or _measure(word, length) != 1 or word.letters[length - 1] in (_W, _X, _Y):
        return False
    return not word.vowels[length - 3] and word.vowels[length - 2] > 0 and not word.vowels[length - 1]
