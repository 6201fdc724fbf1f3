"""Wildcard patterns over UTF-8 terms."""

import re

from tamis.native import Bytes, inlined, kernel

# Bytes that UTF-8 never uses, so an encoded pattern needs no escapes.
ANY_STRING = 0xFF
ANY_CHARACTER = 0xFE

_PIECE = re.compile(r"\\?.", re.DOTALL)
_WILDCARDS = {"*": bytes([ANY_STRING]), "?": bytes([ANY_CHARACTER])}


def encode_pattern(pattern: str, ignore_case: bool) -> tuple[bytes, bytes]:
    """The pattern for `fits_pattern`, and the prefix of all the terms that fit it."""
    encoded = b"".join(_WILDCARDS.get(piece) or piece[-1].encode() for piece in _PIECE.findall(pattern))
    if ignore_case:
        encoded = encoded.lower()
    return encoded, re.split(rb"[\xfe\xffa-z]" if ignore_case else rb"[\xfe\xff]", encoded, maxsplit=1)[0]


@inlined
def after_character(term: Bytes, offset: int) -> int:
    offset += 1
    while offset < len(term) and term[offset] & 0xC0 == 0x80:
        offset += 1
    return offset


@kernel
def fits_pattern(term: Bytes, pattern: Bytes, ignore_case: bool) -> bool:
    """On a mismatch only the last `*` takes one more character, so the time is at worst the product of the lengths."""
    in_term = in_pattern = 0
    after_star = star_end = -1
    while in_term < len(term):
        wanted = pattern[in_pattern] if in_pattern < len(pattern) else -1
        found = term[in_term]
        if ignore_case and 0x41 <= found <= 0x5A:
            found += 0x20
        if wanted == ANY_STRING:
            in_pattern += 1
            after_star, star_end = in_pattern, in_term
        elif wanted == ANY_CHARACTER:
            in_pattern, in_term = in_pattern + 1, after_character(term, in_term)
        elif wanted == found:
            in_pattern, in_term = in_pattern + 1, in_term + 1
        elif after_star >= 0:
            star_end = after_character(term, star_end)
            in_pattern, in_term = after_star, star_end
        else:
            return False
    while in_pattern < len(pattern) and pattern[in_pattern] == ANY_STRING:
        in_pattern += 1
    return in_pattern == len(pattern)
