"""Segments with their delete marks, and how a finished merge fits into those of a later moment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tamis.mapping.mapping import Mapping
from tamis.native import I32, U64
from tamis.segment.bitmap import bitmap_of, cardinality, flags_of
from tamis.segment.graphs import Graphs
from tamis.segment.reader import Segment
from tamis.view.manifest import SegmentFiles
from tamis.view.view import View


@dataclass(frozen=True, eq=False)
class Part:
    """A segment with its delete marks and vector graphs of one moment."""

    files: SegmentFiles
    segment: Segment
    deletions: U64 | None
    deleted_rows: int
    graphs: Graphs | None

    @staticmethod
    def of(files: SegmentFiles, segment: Segment, deletions: U64 | None, graphs: Graphs | None = None) -> "Part":
        return Part(files, segment, deletions, 0 if deletions is None else cardinality(deletions), graphs)

    @property
    def name(self) -> str:
        return self.files.segment

    @property
    def live_rows(self) -> int:
        return self.segment.row_count - self.deleted_rows

    @property
    def size(self) -> int:
        return sum(file.size for file in self.mapped.values()) + (
            0 if self.deletions is None else self.deletions.nbytes
        )

    @property
    def mapped(self) -> dict[str, Segment | Graphs]:
        """Its files by name, other than the delete marks. Their checksums are verified only as they are used."""
        graphs = {self.files.graphs: self.graphs} if self.files.graphs and self.graphs else {}
        return {self.name: self.segment, **graphs}

    def within(self, files: SegmentFiles) -> "Part":
        """Without graphs that those files of its segment have replaced."""
        if files.graphs == self.files.graphs:
            return self
        return replace(self, files=SegmentFiles(self.name, self.files.deletions), graphs=None)

    def deleted_mask(self) -> NDArray[np.bool_]:
        """For each row, whether it is deleted."""
        if self.deletions is None:
            return np.zeros(self.segment.row_count, np.bool_)
        return flags_of(self.deletions, self.segment.row_count)


def open_parts(folder: Path, named: Sequence[SegmentFiles], known: Sequence[Part]) -> list[Part]:
    """Opens no file again that a `known` part has."""
    segments = {part.name: part.segment for part in known}
    graphs = {part.files.graphs: part.graphs for part in known}
    unchanged = {part.files: part for part in known}

    def open_part(files: SegmentFiles) -> Part:
        segment = segments.get(files.segment) or Segment(folder / files.segment)
        own_graphs = graphs.get(files.graphs) or files.open_graphs(folder)
        return Part.of(files, segment, files.read_deletions(folder), own_graphs)

    return [unchanged.get(files) or open_part(files) for files in named]


def view_of(parts: Sequence[Part], mapping: Mapping) -> View:
    segments, deletions = [part.segment for part in parts], [part.deletions for part in parts]
    return View(segments, deletions, mapping, [part.graphs for part in parts])


def deleted_during_merge(sources: Sequence[Part], parts: Sequence[Part], places: I32 | None = None) -> U64 | None:
    """The delete marks for the segment merged from `sources` into these places, now that the shard holds `parts`."""
    by_name = {part.name: part for part in parts}
    if all(source.name in by_name and by_name[source.name].deletions is source.deletions for source in sources):
        return None
    masks = []
    for source in sources:
        if source.name in by_name:
            masks.append(by_name[source.name].deleted_mask()[~source.deleted_mask()])
        else:  # dropped, as nothing in it was left
            masks.append(np.ones(source.live_rows, np.bool_))
    deleted = np.concatenate(masks)
    if places is not None:
        deleted[places] = deleted.copy()
    return bitmap_of(deleted)


def after_merge(sources: Sequence[Part], parts: Sequence[Part], merged: Part) -> list[Part]:
    """`merged` takes the place of the first source, so that documents mostly stay in the order they came."""
    names = {source.name for source in sources}
    place = next((index for index, part in enumerate(parts) if part.name in names), len(parts))
    return [*parts[:place], merged, *(part for part in parts[place:] if part.name not in names)]
