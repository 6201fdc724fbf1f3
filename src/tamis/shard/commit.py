"""The commit: the state from which a shard starts again, before it replays its log."""

import msgspec

from tamis.shard.folder import Folder
from tamis.shard.versions import Latest
from tamis.view.manifest import Manifest
from tamis.view.sealed import SealedFormat

COMMIT_NAME = "commit"
_COMMIT = SealedFormat(b"TamisCom", version=1)


class Commit(msgspec.Struct):
    manifest: Manifest
    tombstones: dict[str, Latest]

    def write(self, folder: Folder) -> None:
        folder.put(COMMIT_NAME, _COMMIT.seal(msgspec.msgpack.encode(self)), durable=True)

    @staticmethod
    def read(folder: Folder) -> "Commit":
        return msgspec.msgpack.decode(_COMMIT.read(folder.path / COMMIT_NAME), type=Commit)
