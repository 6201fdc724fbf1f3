"""Manifests, which name the files of a view so that any process can open it from the shard's folder."""

from pathlib import Path

import msgspec
import numpy as np

from tamis.mapping.mapping import Mapping
from tamis.native import U64
from tamis.segment.graphs import Graphs
from tamis.settings import IndexSettings
from tamis.view.analysis import analysis_of
from tamis.view.sealed import SealedFormat

VIEW_SUFFIX = ".view"

_MANIFEST = SealedFormat(b"TamisVew", version=1)
_DELETIONS = SealedFormat(b"TamisDel", version=1)


class SegmentFiles(msgspec.Struct, frozen=True):
    segment: str
    deletions: str | None = None
    graphs: str | None = None

    def open_graphs(self, folder: Path) -> Graphs | None:
        return None if self.graphs is None else Graphs(folder / self.graphs)

    def read_deletions(self, folder: Path) -> U64 | None:
        if self.deletions is None:
            return None
        return np.frombuffer(_DELETIONS.read(folder / self.deletions), "<u8").copy()


class Manifest(msgspec.Struct, frozen=True):
    checkpoint: int  # the segments hold the outcome of every operation up to this sequence number, and of no other
    primary_term: int
    mapping: bytes  # see `encode_mapping`
    segments: tuple[SegmentFiles, ...]

    @staticmethod
    def read(path: Path) -> "Manifest":
        return msgspec.msgpack.decode(_MANIFEST.read(path), type=Manifest)

    def files(self) -> set[str]:
        return {name for files in self.segments for name in msgspec.structs.astuple(files) if name is not None}

    def holds_the_same_as(self, other: "Manifest") -> bool:
        return (self.checkpoint, self.segments) == (other.checkpoint, other.segments)

    def encode(self) -> bytes:
        return _MANIFEST.seal(msgspec.msgpack.encode(self))


def encode_deletions(deletions: U64) -> bytes:
    return _DELETIONS.seal(deletions.tobytes())


def encode_mapping(mapping: Mapping) -> bytes:
    """With the index's settings, which define its analyzers."""
    return msgspec.json.encode({"mappings": mapping.to_dict(), "settings": mapping.settings.raw})


def decode_mapping(encoded: bytes) -> Mapping:
    decoded = msgspec.json.decode(encoded)
    settings = IndexSettings(decoded["settings"])
    return Mapping(decoded["mappings"], settings, analysis_of(settings))


def view_name(generation: int) -> str:
    return f"{generation}{VIEW_SUFFIX}"


def newest_generation(folder: Path) -> int:
    """The number of the view published last, or 0."""
    return max((int(path.stem) for path in folder.glob(f"*{VIEW_SUFFIX}")), default=0)
