"""Unifies the ways in which a language may spell one word."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from functools import cache

from tamis.analysis.case import LOWER
from tamis.analysis.words import read_lines

Normalize = Callable[[str], str]


def respelling(*patterns: tuple[str, str], old: str = "", new: str = "", dropped: str = "") -> Normalize:
    """Replaces the matches of each pattern in turn, and then the characters in `old` with those in `new`."""
    compiled = [(re.compile(pattern), replacement) for pattern, replacement in patterns]
    table = str.maketrans(old, new, dropped)

    def respell(term: str) -> str:
        for pattern, replacement in compiled:
            term = pattern.sub(replacement, term)
        return term.translate(table)

    return respell


def in_turn(*steps: Normalize) -> Normalize:
    def apply(term: str) -> str:
        for step in steps:
            term = step(term)
        return term

    return apply


def decimal_digits(term: str) -> str:
    return term if term.isascii() else re.sub(r"\d", lambda digit: str(unicodedata.decimal(digit[0])), term)


def indic(term: str) -> str:
    """Composes the letters that can also be typed in pieces."""
    pattern, letters = _compositions()
    return pattern.sub(lambda pieces: letters[pieces[0]], term)


@cache
def _compositions() -> tuple[re.Pattern[str], Mapping[str, str]]:
    letters = {entry[:-1]: entry[-1] for line in read_lines("indic_compositions.txt") for entry in line.split()}
    return re.compile("|".join(sorted(letters, key=len, reverse=True))), letters


arabic = respelling(old="آأإىة", new="ااايه", dropped="\u0640\u064b\u064c\u064d\u064e\u064f\u0650\u0651\u0652")
persian = respelling(old="\u06cc\u06d2\u06a9\u06c0\u06c1", new="\u064a\u064a\u0643\u0647\u0647", dropped="\u0654")
sorani = respelling(
    ("\u0647(?:\u200c|$)", "\u06d5"),
    ("^\u0631", "\u0695"),
    old="\u064a\u0649\u0643\u0629\u06be\u0692",
    new="\u06cc\u06cc\u06a9\u06d5\u0647\u0695",
    dropped="\u0640\u064b\u064c\u064d\u064e\u064f\u0650\u0651\u0652\u200b\u200c\u200d\u200e\u200f",
)
hindi = respelling(
    ("\u0928\u094d", "\u0902"),
    old="\u0901\u0929\u0931\u0934\u0958\u0959\u095a\u095b\u095c\u095d\u095e\u095f\u0945\u0946\u0949\u094a\u090d\u090e"
    "\u0911\u0912\u0972\u0906\u0908\u090a\u0960\u0961\u0910\u0914\u0940\u0942\u0944\u0963\u0948\u094c",
    new="\u0902\u0928\u0930\u0933\u0915\u0916\u0917\u091c\u0921\u0922\u092b\u092f\u0947\u0947\u094b\u094b\u090f\u090f"
    "\u0913\u0913\u0905\u0905\u0907\u0909\u090b\u090c\u090f\u0913\u093f\u0941\u0943\u0962\u0947\u094b",
    dropped="\u093c\u094d\u200c\u200d",
)
bengali = respelling(
    ("^\u0995\u09cd\u09bf", "\u0996"),
    ("\u0995\u09cd\u09bf", "\u0995\u0996"),
    ("(?<=^.)\u09cd\u09af\u09be?", "\u09c7"),  # ya-phala
    ("\u09cd\u09af", ""),
    ("(?<=^.)\u09cd\u09ac|(?<=\u09cd.)\u09cd\u09ac", ""),  # ba-phala
    ("(.)\u09cd\u09ac", r"\1\1"),
    ("(?:(?<=^.)|(?<=^..))\u0983$", "\u09b9"),  # visarga
    ("\u0983(.)", r"\1\1"),
    old="\u09c0\u09c2\u0999\u09b6\u09b7\u09a3\u09dc\u09dd\u09ce",
    new="\u09bf\u09c1\u0982\u09b8\u09b8\u09a8\u09b0\u09b0\u09a4",
    dropped="\u0981\u0983",
)
german = respelling(("(?<=[ao])e|(?<=u)(?<![aeiouqyäöü]u)e", ""), ("ß", "ss"), old="äöü", new="aou")
serbian = respelling(
    *(("[ђđ]", "dj"), ("љ", "lj"), ("њ", "nj"), ("џ", "dz")),
    old="абвгдежзијклмнопрстћуфхцчшžčćš",
    new="abvgdezzijklmnoprstcufhccszccs",
)
scandinavian_folding = respelling(("([aA])[aeoAEO]|([oO])[eoEO]", r"\1\2"), old="åäæöøÅÄÆÖØ", new="aaaooAAAOO")
scandinavian = respelling(
    *(("a[aoAO]", "å"), ("A[aoAO]", "Å"), ("a[eE]", "æ"), ("A[eE]", "Æ"), ("o[eoEO]", "ø"), ("O[eoEO]", "Ø")),
    old="äöÄÖ",
    new="æøÆØ",
)

LOWERCASE_BY_LANGUAGE: dict[str, Normalize] = {
    "greek": in_turn(LOWER.convert, respelling(old="ςάέήίϊΐύϋΰόώ", new="σαεηιιιυυυοω")),
    "irish": in_turn(respelling(("^([nt])(?=[AEIOUÁÉÍÓÚ])", r"\1-")), LOWER.convert),
    "turkish": in_turn(respelling(("I\u0307", "i"), ("I", "ı")), LOWER.convert),
}
