"""`_version_` is a write's primary term and sequence number in one: more than 1, and never the same twice."""

from tamis.shard.operations import Condition

_SEQ_NO_BITS = 40  # so that JavaScript's numbers hold it for 8,192 terms


def version_of(primary_term: int, seq_no: int) -> int:
    return primary_term << _SEQ_NO_BITS | seq_no


def condition_for(version: int) -> Condition:
    """A number that was never a version gets a condition that cannot hold."""
    term, seq_no = divmod(version, 1 << _SEQ_NO_BITS)
    return Condition(seq_no, term) if term else Condition((1 << _SEQ_NO_BITS) + seq_no, 1)
