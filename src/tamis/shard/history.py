"""What a copy must know of its past that its segments do not say: terms, recent deletes and recent requests."""

import time

from tamis.shard.commit import Commit
from tamis.shard.log import Log
from tamis.shard.requests import Requests
from tamis.shard.versions import Tombstones
from tamis.view.manifest import Manifest


class History:
    """A primary keeps it up as it writes and builds. A replica decodes nothing until it commits or is promoted."""

    def __init__(self, commit: Commit) -> None:
        self.load(commit)

    def load(self, commit: Commit) -> None:
        self.terms = commit.terms
        self.tombstones = Tombstones(commit.tombstones)
        self.requests = Requests(commit.requests)
        self._read_seq_no = commit.manifest.checkpoint

    def read_up_to(self, checkpoint: int, log: Log) -> None:
        """Learns from the log about operations that came into the store as another copy's, or another run's, files."""
        for entry in log.read(self._read_seq_no, checkpoint):
            outline = entry.outline()
            self.requests.record(outline)
            if outline.may_delete:
                self.tombstones.record(entry.decode().between(self._read_seq_no, checkpoint))
            self._read_seq_no = min(entry.last_seq_no, checkpoint)

    def forget_old(self, gc_deletes: float) -> None:
        now = time.time()
        self.tombstones.forget(before=now - gc_deletes)
        self.requests.forget(now)

    def commit(self, manifest: Manifest) -> Commit:
        return Commit(manifest, self.terms, dict(self.tombstones.by_id), self.requests.up_to(manifest.checkpoint))
