"""Turns a batch of writes into operations with versions and sequence numbers, and into an answer for each write."""

from collections.abc import Sequence
from itertools import count, repeat
from typing import NamedTuple

from tamis.errors import TamisError, VersionConflictError
from tamis.shard.batch import NO_DOCUMENT
from tamis.shard.operations import Operations, Outcome, ShardId, Write, WriteResult
from tamis.shard.versions import Latest, conflict, next_version


class Stamp(NamedTuple):
    """What the shard gives to a batch."""

    primary_term: int
    first_seq_no: int
    time: float


class Resolution(NamedTuple):
    results: list[WriteResult | TamisError]  # for each write
    operations: Operations  # the writes that were accepted
    documents: Sequence[int]  # for each operation, its place among the sources of all the writes
    all_new: bool


def resolve(
    writes: Sequence[Write], rejected: dict[int, TamisError], known: dict[str, Latest], stamp: Stamp, shard: ShardId
) -> Resolution:
    """`rejected` holds the sources that the mapping refused, and `known` the last operation on each id."""
    if not rejected and not known:
        ids = [write.id for write in writes if write.source is not None and write.condition is None]
        if len(set(ids)) == len(writes):
            return _create_all(writes, ids, stamp)
    return _resolve_in_turn(writes, rejected, known, stamp, shard)


def _create_all(writes: Sequence[Write], ids: list[str], stamp: Stamp) -> Resolution:
    """The usual bulk, in which no write can conflict."""
    routings, sources = [write.routing for write in writes], [write.source for write in writes]
    operations = Operations(*stamp, ids, routings, sources, [1] * len(ids))
    created: Outcome = "created"
    results = map(WriteResult, repeat(created), operations.versions, operations.seq_nos, repeat(stamp.primary_term))
    return Resolution(list(results), operations, range(len(ids)), all_new=True)


def _resolve_in_turn(
    writes: Sequence[Write], rejected: dict[int, TamisError], known: dict[str, Latest], stamp: Stamp, shard: ShardId
) -> Resolution:
    results: list[WriteResult | TamisError] = []
    accepted: list[Write] = []
    versions: list[int] = []
    documents: list[int] = []
    term, seq_nos, sources = stamp.primary_term, count(stamp.first_seq_no), count()
    for write in writes:
        document = NO_DOCUMENT if write.source is None else next(sources)
        latest = known.get(write.id)
        if document in rejected:
            results.append(rejected[document])
        elif (problem := conflict(write, latest)) is not None:
            results.append(VersionConflictError(f"[{write.id}]: version conflict, {problem}", **shard.error_details()))
        else:
            version, seq_no = next_version(write, latest), next(seq_nos)
            known[write.id] = Latest(version, seq_no, term, stamp.time if write.source is None else None)
            results.append(WriteResult(_outcome(write, latest), version, seq_no, term))
            accepted.append(write)
            versions.append(version)
            documents.append(document)

    ids, routings = [write.id for write in accepted], [write.routing for write in accepted]
    operations = Operations(*stamp, ids, routings, [write.source for write in accepted], versions)
    return Resolution(results, operations, documents, all_new=False)


def _outcome(write: Write, latest: Latest | None) -> Outcome:
    was_live = latest is not None and latest.deleted_at is None
    if write.source is None:
        return "deleted" if was_live else "not_found"
    return "updated" if was_live else "created"
