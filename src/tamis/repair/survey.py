"""Checks all of a node's data folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from tamis.cluster.etcd.memory import NODES, Bookmark
from tamis.cluster.founding import BOOKMARK_KEY, NOWHERE
from tamis.cluster.sqlite_store import read_store, salvage_store
from tamis.cluster.state import ClusterState
from tamis.cluster.store import Changes
from tamis.node.folder import DataFolder, FolderError, Identity
from tamis.node.state_file import CLUSTER_KEY, store_checksums
from tamis.repair.findings import Findings
from tamis.repair.shard_survey import ShardSurvey
from tamis.server.certificates import read_authority


@contextmanager
def held_folder(path: Path) -> Iterator[DataFolder]:
    """No node can start on it meanwhile."""
    folder = DataFolder(path)
    if not (folder.identity_path.exists() or folder.store_path.exists() or folder.shard_paths()):
        raise FolderError(f"[{folder.path}] is not a node's data folder")
    folder.acquire()
    try:
        yield folder
    finally:
        folder.release()


class Survey:
    def __init__(self, folder: DataFolder) -> None:
        self.folder = folder
        self.findings = Findings()  # of all but the shards
        identity = self._check_identity()
        whole = self.findings.read(folder.store_path, read_store)
        self.is_state_whole = whole is not None
        self.entries = salvage_store(folder.store_path) if whole is None else whole
        if identity is None and CLUSTER_KEY in self.entries:
            self.findings.note(folder.identity_path, "it is missing")
        if identity is not None and identity.store_checksums and self.is_state_whole:
            self._check_store_files(identity.store_checksums)
        self.is_member = any(key.startswith((BOOKMARK_KEY, NODES)) for key in self.entries)
        records = {key: entry for key, entry in self.entries.items() if key != BOOKMARK_KEY}
        self.state = ClusterState().after(Changes(1, records))
        self.node_id = identity.id if identity else self._remembered_id()
        self._check_secrets()

        self.metadata = {metadata.uuid: metadata for metadata in self.state.indices.values()}
        paths = [path for path in self._shard_paths() if self._should_be_whole(path)]
        for uuid in sorted({path.parent.name for path in paths}):
            self._check_metadata(uuid)
        self.shard_count = len(paths)
        self.damaged_shards = [shard for shard in map(ShardSurvey, paths) if shard.findings]

    @property
    def problems(self) -> list[str]:
        every = (self.findings, *(shard.findings for shard in self.damaged_shards))
        return [problem for findings in every for problem in findings.values()]

    def may_have_other_copies(self, path: Path) -> bool:
        """Whether, for all that this node knows, another one holds every write to that shard."""
        in_sync = self.state.shard(path.parent.name, int(path.name)).in_sync
        has_others = any(node not in (self.node_id, NOWHERE) for node in in_sync)
        return self.is_member and (has_others or not (in_sync or self.is_state_whole))

    def _check_identity(self) -> Identity | None:
        folder = self.folder
        exists = folder.identity_path.exists()
        return self.findings.read(folder.identity_path, lambda _: folder.identity()) if exists else None

    def _check_store_files(self, noted: dict[str, int]) -> None:
        found = store_checksums(self.folder)
        for name in (name for name, checksum in noted.items() if found.get(name) != checksum):
            problem = "it is not as the node left it" if name in found else "it is missing"
            self.findings.note(self.folder.path / name, problem)

    def _remembered_id(self) -> str | None:
        if (bookmark := self.entries.get(BOOKMARK_KEY)) is not None:
            return msgspec.json.decode(bookmark.value, type=Bookmark).node_id or None
        holders = (node for shard in self.state.shards.values() for node in shard.in_sync if node != NOWHERE)
        return None if self.is_member else next(holders, None)

    def _check_secrets(self) -> None:
        """The other files there are made anew at each start, or are only for the operator to read."""
        folder = self.folder
        if folder.authority_key_path.exists() or folder.authority_path.exists():
            self.findings.read(folder.authority_key_path, read_authority)
        if folder.reset_path.exists():
            self.findings.read(folder.reset_path, lambda _: folder.password_reset())

    def _shard_paths(self) -> list[Path]:
        """Those that are here, and those of which this node should have the only copy."""
        held = (shard for shard in self.state.shards.values() if shard.in_sync == (self.node_id,))
        wanted = (self.folder.shard_path(shard.index_uuid, shard.number) for shard in held)
        return sorted({*self.folder.shard_paths(), *(path for path in wanted if path.parent.name in self.metadata)})

    def _should_be_whole(self, path: Path) -> bool:
        """A node may stop while it removes an index, or creates or restores a shard."""
        uuid = path.parent.name
        record = self.state.shards.get(f"{uuid}/{path.name}")
        return path.name.isdecimal() and uuid not in self.state.tombstones and (record is None or bool(record.in_sync))

    def _check_metadata(self, uuid: str) -> None:
        if saved := self.findings.read(self.folder.metadata_path(uuid), lambda _: self.folder.metadata(uuid)):
            self.metadata.setdefault(uuid, saved)
