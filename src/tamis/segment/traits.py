"""Rules out most of a dictionary's terms for a pattern, 64 at a time, without reading them.

A term has 32 *traits*: one for each class of characters that it holds, and one for each of some lengths that it does
not exceed. One edit takes away at most one trait and adds at most one. For every 64 terms, a dictionary keeps a word
for each trait.
"""

from tamis.analysis.unicode import read_code_point
from tamis.native import U64, Bytes, UInt64, inlined, kernel, trailing_zeros, unsigned
from tamis.segment.bitmap import bit_of, without_lowest_bit

TRAITS = 32
CHARACTER_TRAITS = 24
SHORTEST_LENGTH = 3  # that has a trait
ASCII_CASE_BIT = 32


@kernel
def traits_of(term: Bytes) -> int:
    traits = length = offset = 0
    while offset < len(term):
        code_point, width = read_code_point(term, offset)
        traits |= 1 << (code_point | ASCII_CASE_BIT) % CHARACTER_TRAITS
        offset += width
        length += 1
    lengths_exceeded = min(max(length - SHORTEST_LENGTH, 0), TRAITS - CHARACTER_TRAITS)
    return traits | (1 << TRAITS) - (1 << CHARACTER_TRAITS + lengths_exceeded)


@inlined
def note_traits(words: U64, term: Bytes, ordinal: int) -> None:
    traits = unsigned(traits_of(term))
    while traits:
        words[trailing_zeros(traits)] |= bit_of(ordinal)
        traits = without_lowest_bit(traits)


@inlined
def _in_more_than(slack: int, words: U64, traits: UInt64, inversion: UInt64) -> UInt64:
    once = twice = thrice = unsigned(0)
    while traits:
        terms = words[trailing_zeros(traits)] ^ inversion
        once, twice, thrice = once | terms, twice | once & terms, thrice | twice & terms
        traits = without_lowest_bit(traits)
    return thrice if slack == 2 else twice if slack == 1 else once


@kernel
def sift(words: U64, wanted: int, unwanted: int, slack: int) -> UInt64:
    """Those of 64 terms that lack at most `slack` wanted traits and have at most as many unwanted. That is up to 2."""
    lacking = _in_more_than(slack, words, unsigned(wanted), ~unsigned(0))
    if not ~lacking:
        return unsigned(0)
    return ~(lacking | _in_more_than(slack, words, unsigned(unwanted), unsigned(0)))
