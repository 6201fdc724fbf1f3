"""Blocks: the settings of an index, or of the cluster, that refuse a kind of request."""

from collections.abc import Iterable, Sequence
from enum import Flag, auto
from typing import TYPE_CHECKING, NamedTuple

from tamis.errors import BadRequestError, RejectedError, TamisError
from tamis.settings import IndexSettings, NodeSettings
from tamis.settings.base import Setting, Settings

if TYPE_CHECKING:
    from tamis.node.index import Index


class Level(Flag):
    NONE = 0
    READ = auto()
    WRITE = auto()
    METADATA_READ = auto()
    METADATA_WRITE = auto()
    DELETE = auto()  # of a whole index


class Block(NamedTuple):
    """With Elasticsearch's number and words for it."""

    id: int
    description: str
    levels: Level

    def __str__(self) -> str:
        return f"{'TOO_MANY_REQUESTS' if self is FLOOD_STAGE else 'FORBIDDEN'}/{self.id}/{self.description}"


_CHANGES = Level.WRITE | Level.METADATA_WRITE
CLOSED = Block(4, "index closed", Level.READ | Level.WRITE)
FLOOD_STAGE = Block(
    12, "disk usage exceeded flood-stage watermark, index has read-only-allow-delete block", Level.WRITE
)
_BLOCKS: dict[Setting[bool], Block] = {
    IndexSettings.blocks_read_only: Block(5, "index read-only (api)", _CHANGES | Level.DELETE),
    IndexSettings.blocks_read: Block(7, "index read (api)", Level.READ),
    IndexSettings.blocks_write: Block(8, "index write (api)", Level.WRITE),
    IndexSettings.blocks_metadata: Block(
        9, "index metadata (api)", Level.METADATA_READ | Level.METADATA_WRITE | Level.DELETE
    ),
    IndexSettings.read_only_allow_delete: FLOOD_STAGE,
    NodeSettings.read_only: Block(6, "cluster read-only (api)", _CHANGES | Level.DELETE),
    NodeSettings.read_only_allow_delete: Block(13, "cluster read-only / allow delete (api)", _CHANGES),
}
_SETTING_NAMES = frozenset(setting.name for setting in _BLOCKS)


class BlockedError(TamisError):
    type = "cluster_block_exception"
    status = 403


class FloodStageError(RejectedError):
    type = BlockedError.type


class IndexClosedError(BadRequestError):
    type = "index_closed_exception"

    def __init__(self, index: "Index") -> None:
        super().__init__("closed", index_uuid=index.uuid, index=index.name)


def blocks_in(settings: Settings) -> list[Block]:
    return [block for setting, block in _BLOCKS.items() if settings.given(setting, False)]


def are_all_blocks(setting_names: Iterable[str]) -> bool:
    """A change of these alone passes any block, or none could be lifted."""
    return _SETTING_NAMES.issuperset(setting_names)


def check_blocks(cluster: NodeSettings, indices: Iterable["Index"], level: Level) -> None:
    if cluster.read_only or cluster.read_only_allow_delete:
        _refuse("", blocks_in(cluster), level)
    check_index_blocks(indices, level)


def check_index_blocks(indices: Iterable["Index"], level: Level) -> None:
    """Enough for reads, which the cluster's own blocks let pass."""
    for index in indices:
        if index.metadata.is_closed and level & CLOSED.levels:
            raise IndexClosedError(index)
        if index.blocks:
            _refuse(f"index [{index.name}] ", index.blocks, level)


def _refuse(subject: str, blocks: Sequence[Block], level: Level) -> None:
    if in_the_way := [block for block in blocks if level & block.levels]:
        kind = FloodStageError if in_the_way == [FLOOD_STAGE] else BlockedError
        raise kind(f"{subject}blocked by: [{', '.join(map(str, in_the_way))}];")
