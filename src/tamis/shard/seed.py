"""The files from which a new shard starts, and taking them from another shard on the same disk."""

import secrets
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tamis.native import U64
from tamis.segment.reader import Segment
from tamis.shard.folder import Folder
from tamis.shard.parts import Part
from tamis.view.manifest import SegmentFiles, encode_deletions

Sieve = Callable[[Sequence[str], Sequence[str | None]], Sequence[bool]]  # by ids and routings, which are wanted


class Seed(NamedTuple):
    """Its files are in the shard's folder, perhaps not synced yet."""

    checkpoint: int = -1  # at least the highest sequence number in them
    segments: tuple[SegmentFiles, ...] = ()


EMPTY = Seed()


def adopt(folder: Folder, origin: Path, part: Part, sieve: Sieve | None) -> SegmentFiles | None:
    """Shares a segment of the shard in `origin`, with unwanted documents marked as deleted. None if all would be.

    Names are new, since two shards that were split from one hold the same segments and may be joined again.
    """
    deletions = part.deletions if sieve is None else _sifted(part.segment, part.deletions, sieve)
    if not part.segment.live_documents(deletions):
        return None
    stem = f"0-{secrets.token_hex(8)}"
    names = {name: stem + Path(name).suffix for name in part.mapped}
    for name, file in part.mapped.items():
        folder.link(names[name], origin / name, file.content)
    if deletions is not None:
        folder.put(f"{stem}.del", encode_deletions(deletions), durable=False)
    return SegmentFiles(
        names[part.name], None if deletions is None else f"{stem}.del", names.get(part.files.graphs or "")
    )


def _sifted(segment: Segment, deletions: U64 | None, sieve: Sieve) -> U64 | None:
    stored, is_wanted = segment.stored_reader, np.ones(segment.document_count, np.bool_)
    for first, run in stored.runs():
        ids, routings, _ = stored.decompress(run)
        is_wanted[first : first + len(ids)] = sieve(ids, routings)
    return deletions if is_wanted.all() else segment.with_deleted(deletions, segment.root_rows[~is_wanted])
