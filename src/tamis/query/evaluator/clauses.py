"""A plan as kernels read it: an array of clauses in which each is followed by all its descendants.

Only a phrase departs from that: its children, the *slots*, come first, and then the alternatives of each slot.
"""

from tamis.native import F32, I64, Array, Float32, Int32, Struct
from tamis.segment.field import Field

NO_NODE = -1
NOT_GIVEN = -1
SEGMENT_SHIFT = 44

# What a clause matches, and what its operand is.
NOTHING = 0
EVERYTHING = 1
BOOLEAN = 2
PHRASE = 3  # each of its children is a term, or a boolean of alternative terms
TERM = 4  # the term
TERM_SET = 5  # the size of a list of lengths and that list, all u32, then the ascending terms
TERM_RANGE = 6  # the low term and the high one (empty for no end), each after its length
FOUND_TERMS = 7  # its `given` docs are places: a segment's number, shifted, and a term's postings offset or ordinal
NUMBER_RANGES = 8  # ascending, disjoint pairs of int64: the least and greatest value
EXISTS = 9
PRECOMPUTED = 10
POINTS = 11  # one such pair, and then an area: see `areas`
EXPANDED_KINDS = TERM_SET, TERM_RANGE, FOUND_TERMS, PRECOMPUTED  # each takes a bitmap of the segment

# What it means to its parent, in the order in which a parent runs its children.
REQUIRED = 0
PROHIBITED = 1
ALTERNATIVE = 2  # `minimum_should_match` of these have to match
OPTIONAL = 3  # only adds to the score

# How it scores.
UNSCORED = 0
CONSTANT = 1
BM25 = 2  # of a term, a phrase, or a boolean of synonyms
SUM = 3
BEST = 4
GIVEN = 5
BM25F = 6  # of a boolean of terms, whose boosts weigh their fields
DEMOTED = 7  # its required child's score, times `tie_breaker` where its first child matches
COMBINING = SUM, BEST, DEMOTED


class SearchField(Struct):
    number: int  # tells it from the plan's other fields
    segments: Array[Field]
    inverse_norms: F32  # BM25's 1 / (k1 * (1 - b + b * length / average length)), for each norm
    doc_count: int
    k1: Float32


class Given(Struct):
    """A precomputed clause's matches."""

    docs: I64  # ascending
    scores: F32  # empty unless the clause's scoring is GIVEN


class Clause(Struct):
    kind: Int32
    role: Int32
    scoring: Int32
    parent: Int32
    boost: Float32
    operand_start: int
    operand_end: int
    field: SearchField
    parameter: int  # a boolean's minimum_should_match, or a phrase's slop
    tie_breaker: Float32
    doc_freq: int  # to weigh a term by, or NOT_GIVEN
    given: Given
    position: int  # a slot's, in its phrase
    repeat_group: int  # slots of a sloppy phrase that could stand on the same word have the same
