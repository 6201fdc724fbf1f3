"""The commit: the state from which a shard starts again, before it replays its log."""

import msgspec

from tamis.shard.folder import Folder
from tamis.shard.requests import Sender
from tamis.shard.terms import Terms
from tamis.shard.versions import Latest
from tamis.view.manifest import Manifest
from tamis.view.sealed import SealedFormat

COMMIT_NAME = "commit"
_COMMIT = SealedFormat(b"TamisCom", version=1)


class Commit(msgspec.Struct):
    manifest: Manifest
    terms: Terms
    tombstones: dict[str, Latest] = {}
    requests: dict[str, Sender] = {}

    def write(self, folder: Folder) -> None:
        folder.put(COMMIT_NAME, _COMMIT.seal(msgspec.msgpack.encode(self)), durable=True)

    @staticmethod
    def read(folder: Folder) -> "Commit":
        return msgspec.msgpack.decode(_COMMIT.read(folder.path / COMMIT_NAME), type=Commit)

    @staticmethod
    def replace_terms(folder: Folder, terms: Terms) -> None:
        msgspec.structs.replace(Commit.read(folder), terms=terms).write(folder)
