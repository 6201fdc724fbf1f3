"""A shard's record told as Elasticsearch tells it: one entry for each copy that there is or should be."""

from typing import NamedTuple

from tamis.cluster.shard_record import Loss, ShardRecord
from tamis.settings import IndexSettings


class Vacancy(NamedTuple):
    reason: str
    at: float  # seconds since 1970
    details: str = ""
    failures: int = 0
    node: str | None = None  # that held the copy last


class CopyStatus(NamedTuple):
    number: int
    primary: bool
    state: str  # STARTED, RELOCATING, INITIALIZING or UNASSIGNED
    node: str | None = None
    relocating_to: str | None = None
    vacancy: Vacancy | None = None


def copies_of(record: ShardRecord, settings: IndexSettings) -> list[CopyStatus]:
    """The primary first. The target of a move has no entry of its own."""
    relocation = record.relocation
    copies = []
    for node in record.assigned:
        if relocation is None or node != relocation.target:
            target = relocation.target if relocation and node == relocation.source else None
            state = "RELOCATING" if target else "STARTED" if node in record.serving else "INITIALIZING"
            copies.append(CopyStatus(record.number, node == record.primary, state, node, target))
    losses = [_vacancy(node, loss) for node, loss in reversed(record.losses.items()) if node not in record.assigned]
    never_assigned = Vacancy("INDEX_CREATED", settings.creation_date / 1000)
    missing = max(1 + settings.number_of_replicas - len(copies), record.primary is None)
    for place in range(missing):
        vacancy = losses[place] if place < len(losses) else never_assigned
        copies.append(CopyStatus(record.number, record.primary is None and not place, "UNASSIGNED", vacancy=vacancy))
    return sorted(copies, key=lambda copy: not copy.primary)


def _vacancy(node: str, loss: Loss) -> Vacancy:
    return Vacancy(loss.cause.value, loss.at, loss.details, loss.failures, node)
