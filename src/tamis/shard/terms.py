"""Which primary wrote which operations. Two copies agree on every operation to which they give the same term."""

import msgspec

from tamis.shard.errors import ShardUnavailableError


class StaleTermError(ShardUnavailableError):
    """A primary has met a copy that knows of a later one."""

    type = "no_longer_primary_shard_exception"


class Term(msgspec.Struct, frozen=True, array_like=True):
    number: int
    first_seq_no: int


Terms = tuple[Term, ...]  # in order; the last is the highest that the copy has seen, and has no end yet


def highest(terms: Terms) -> int:
    return terms[-1].number if terms else 0


def term_at(terms: Terms, seq_no: int) -> int:
    return next((term.number for term in reversed(terms) if term.first_seq_no <= seq_no), 0)


def followed_by(terms: Terms, new: Term) -> Terms:
    return (*(term for term in terms if term.first_seq_no < new.first_seq_no), new)


def last_agreed(own: Terms, max_seq_no: int, other: Terms) -> int:
    """How far a log that ends at `max_seq_no` is also the other copy's."""
    starts = sorted(term.first_seq_no for term in own + other if term.first_seq_no <= max_seq_no)
    return next((start - 1 for start in starts if term_at(own, start) != term_at(other, start)), max_seq_no)
