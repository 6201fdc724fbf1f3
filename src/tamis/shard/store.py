"""A shard's segment files: which are current, which are published to searches, and which are committed."""

import secrets
import threading
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from tamis.errors import CorruptFileError
from tamis.mapping.mapping import Mapping
from tamis.native import U64
from tamis.segment.batch import Additions
from tamis.segment.graphs import Graphs, GraphSpec, write_graphs
from tamis.segment.merge import merge_segments
from tamis.segment.reader import Segment
from tamis.settings import IndexSettings
from tamis.shard.commit import Commit
from tamis.shard.errors import DiskFullError
from tamis.shard.folder import TEMPORARY_SUFFIX, Folder
from tamis.shard.ordering import build_in_order, sorted_places
from tamis.shard.parts import Part, after_merge, deleted_during_merge, open_parts, view_of
from tamis.view import manifest as manifests
from tamis.view.manifest import Manifest, SegmentFiles
from tamis.view.view import View

LEAST_BYTES_TO_WARM = 8 << 20

_SEGMENT_SUFFIX = ".seg"
_DELETIONS_SUFFIX = ".del"
_GRAPHS_SUFFIX = ".hnsw"
_PART_SUFFIXES = _SEGMENT_SUFFIX, _DELETIONS_SUFFIX, _GRAPHS_SUFFIX


@dataclass(frozen=True)
class Contents:
    """The same segments in three shapes: for merging, for reading and for the disk."""

    parts: tuple[Part, ...]
    view: View
    manifest: Manifest

    def files(self, known: Container[str]) -> Iterator[tuple[str, memoryview]]:
        """The name and bytes of each file that is not `known`, even if the folder no longer has it."""
        for part in self.parts:
            yield from ((name, file.content) for name, file in part.mapped.items() if name not in known)
            if part.deletions is not None and part.files.deletions and part.files.deletions not in known:
                yield part.files.deletions, memoryview(manifests.encode_deletions(part.deletions))

    def mapped(self, known: Container[str]) -> dict[str, Segment | Graphs]:
        """The files that are not `known`, and whose checksums may not have been verified yet."""
        return {name: file for part in self.parts for name, file in part.mapped.items() if name not in known}


class Store:
    """Builds and merges replace `current`; `published` follows at a refresh, and `committed` at a flush.

    A file is removed once none of the three names it. Older views in use still read it through their mappings.
    """

    def __init__(self, folder: Folder, committed: Manifest, mapping: Mapping) -> None:
        self.primary_term = committed.primary_term  # in the name of each new file
        self._folder = folder
        self._lock = threading.Lock()
        self._mapping, self._encoded_mapping = mapping, manifests.encode_mapping(mapping)

        self._generation = manifests.newest_generation(folder.path)
        self._view_on_disk: Manifest | None = None
        self._committing: set[str] = set()
        self._held: set[str] = set()
        self._on_publish: Callable[[Manifest], None] = lambda _: None
        self.committed = committed
        self.current = self._open(committed)
        self.published = self._surviving_view() or self.current
        self._kept = committed.files() | self.published.manifest.files()

        folder.sync()  # a killed process may have replaced the commit without making that durable
        suffixes = *_PART_SUFFIXES, TEMPORARY_SUFFIX, manifests.VIEW_SUFFIX
        folder.remove(folder.names(*suffixes) - self._kept - {manifests.view_name(self._generation)})
        if self.published is not self.current:
            with suppress(DiskFullError):  # searches can use the view all the same
                self.current = self.published = self._rewritten(self.published)

    def _open(self, manifest: Manifest, known: Sequence[Part] = ()) -> Contents:
        return self._contents(open_parts(self._folder.path, manifest.segments, known), manifest.checkpoint)

    def _surviving_view(self) -> Contents | None:
        """What searches saw before a restart, if it is whole. It need not be indexed, or copied, a second time."""
        with suppress(FileNotFoundError, CorruptFileError):
            manifest = Manifest.read(self._folder.path / manifests.view_name(self._generation))
            if manifest.checkpoint >= self.committed.checkpoint and manifest.segments != self.committed.segments:
                survivor = self._open(manifest, self.current.parts)
                for file in survivor.mapped(known=self.committed.files()).values():
                    file.verify()
                return survivor
        return None

    def _rewritten(self, survivor: Contents) -> Contents:
        """An fsync of its files may have failed, and a second would then succeed without writing them."""
        for name, content in survivor.files(known=self.committed.files()):
            self._folder.put(name, content, durable=False)
        return self._open(survivor.manifest, self.current.parts)

    @property
    def settings(self) -> IndexSettings:
        return self._mapping.settings

    @property
    def checkpoint(self) -> int:
        return self.current.manifest.checkpoint

    @property
    def is_published(self) -> bool:
        return self._view_on_disk is self.current.manifest

    @property
    def is_committed(self) -> bool:
        return self.current.manifest.holds_the_same_as(self.committed)

    def set_mapping(self, mapping: Mapping) -> None:
        """Searches in this process see it at once, and other processes at the next refresh."""
        encoded = manifests.encode_mapping(mapping)
        with self._lock:
            self._mapping, self._encoded_mapping = mapping, encoded
            self.current = self._contents(self.current.parts, self.checkpoint)
            self.published = self._contents(self.published.parts, self.published.manifest.checkpoint)

    def add(
        self,
        additions: Sequence[Additions],
        deleted_ids: Sequence[str],
        checkpoint: int,
        before_installing: Callable[[], None],
    ) -> None:
        """Writes a segment. Then, in one step, deletes the documents with these ids and adds it."""
        with self._drafting() as drafts:
            added = [self._build(additions, drafts)] if additions else []
            before_installing()
            with self._lock:
                self._install([*self._after_deleting(deleted_ids, drafts), *added], checkpoint)

    def merge(self, sources: Sequence[Part], should_stop: Callable[[], bool]) -> None:
        """Replaces `sources`, which no other merge may be using and which must be in the view's order."""
        with self._drafting() as drafts:
            name = self._draft_name(_SEGMENT_SUFFIX, drafts)
            with self._folder.creating(name) as file:
                segments, deletions = [part.segment for part in sources], [part.deletions for part in sources]
                places = sorted_places(View(segments, deletions, self._mapping))
                merge_segments(file, segments, deletions, should_stop, places, self.settings.compresses_best)
            merged = self._new_part(name)

            with self._lock:
                parts = self.current.parts
                if (late_deletions := deleted_during_merge(sources, parts, places)) is not None:
                    merged = self._with_deletions(merged, late_deletions, drafts)
                self._install(after_merge(sources, parts, merged), self.checkpoint)
        self._publish_same_documents()  # so that the sources' files can go

    def add_graphs(self, source: Part, specs: dict[str, GraphSpec], should_stop: Callable[[], bool]) -> None:
        """They replace any that the segment has. If it is gone by then, they are dropped."""
        with self._drafting() as drafts:
            name = self._draft_name(_GRAPHS_SUFFIX, drafts)
            with self._folder.creating(name) as file:
                write_graphs(file, source.segment, specs, should_stop)
            graphs = Graphs(self._folder.path / name)

            def with_graphs(part: Part) -> Part:
                return replace(part, files=structs.replace(part.files, graphs=name), graphs=graphs)

            with self._lock:
                parts = [with_graphs(part) if part.name == source.name else part for part in self.current.parts]
                self._install(parts, self.checkpoint)
        self._publish_same_documents()

    def _publish_same_documents(self) -> None:
        with self._lock:
            if self.published.manifest.checkpoint == self.checkpoint:
                self._publish(self.current)

    def publish(self) -> None:
        with self._lock:
            self._publish(self.current)

    def watch(self, on_publish: Callable[[Manifest], None]) -> None:
        """It is told of the present view, and of each later one before any search in this process can see it."""
        with self._lock:
            self._on_publish = on_publish
            on_publish(self.published.manifest)

    def hold_files(self) -> set[str]:
        """Sweeps away half-received files. Returns the names of the rest, which stay until the next `install`."""
        with self._lock:
            self._held = set(self._kept)
            self._folder.remove(self._folder.names(*_PART_SUFFIXES) - self._held)
            return set(self._held)

    def install(self, current: Manifest, published: Manifest) -> None:
        """Takes on the primary's contents, whose files must all be here."""
        with self._lock:
            known = self.published.parts + self.current.parts
            self.current = self._open(current, known)
            self._kept |= current.files() | published.files()
            if published == current:
                self._publish(self.current)
            elif self._view_on_disk is None or not published.holds_the_same_as(self.published.manifest):
                self._publish(self._open(published, known + self.current.parts))
            self._held = set()
            self._remove_unused()

    def pin_for_commit(self) -> Manifest:
        """The current manifest, whose files now stay until a commit has succeeded."""
        with self._lock:
            self._committing |= self.current.manifest.files()
            return self.current.manifest

    def commit(self, commit: Commit) -> None:
        """One thread at a time may pin and commit."""
        for name in commit.manifest.files() - self.committed.files():
            self._folder.sync_file(name)
        self._folder.sync()
        commit.write(self._folder)
        with self._lock:
            self.committed, self._committing = commit.manifest, set()
            self._remove_unused()

    def _build(self, additions: Sequence[Additions], drafts: list[str]) -> Part:
        # Segments that share a dictionary merge without recompressing.
        trained = (part.segment.dictionary for part in self.current.parts)
        dictionary = next(filter(None, trained), None)
        name = self._draft_name(_SEGMENT_SUFFIX, drafts)
        with self._folder.creating(name) as file:
            build_in_order(file, additions, dictionary, self._mapping)
        return self._new_part(name)

    def _new_part(self, name: str) -> Part:
        segment = Segment(self._folder.path / name)
        if segment.size >= LEAST_BYTES_TO_WARM:
            segment.warm()
        return Part.of(SegmentFiles(name), segment, None)

    def _after_deleting(self, ids: Sequence[str], drafts: list[str]) -> list[Part]:
        """The ids are looked up only now, since a merge may have moved them since they were written."""
        parts, view = list(self.current.parts), self.current.view
        if not ids or not parts:
            return parts
        docs = view.find(ids)
        rows_by_part = defaultdict(list)
        for index, row in map(view.locate, docs[docs >= 0].tolist()):
            rows_by_part[index].append(row)
        for index, rows in rows_by_part.items():
            deletions = parts[index].segment.with_deleted(parts[index].deletions, np.array(rows, np.int64))
            parts[index] = self._with_deletions(parts[index], deletions, drafts)
        return parts

    def _with_deletions(self, part: Part, deletions: U64, drafts: list[str]) -> Part:
        marked = Part.of(part.files, part.segment, deletions, part.graphs)
        if marked.live_rows == 0:
            return marked  # it is about to be dropped, and needs no file
        name = self._draft_name(_DELETIONS_SUFFIX, drafts)
        with self._folder.creating(name) as file:
            file.write(manifests.encode_deletions(deletions))
        return replace(marked, files=structs.replace(part.files, deletions=name))

    @contextmanager
    def _drafting(self) -> Iterator[list[str]]:
        """Collects the names of new files, and at the end removes those that were not installed."""
        drafts: list[str] = []
        try:
            yield drafts
        except CorruptFileError as error:
            self._folder.fail(error.reason)  # the work could never succeed, and writes or segments would pile up
            raise
        finally:
            self._folder.remove([name for name in drafts if name not in self._kept])

    def _draft_name(self, suffix: str, drafts: list[str]) -> str:
        drafts.append(f"{self.primary_term}-{secrets.token_hex(8)}{suffix}")
        return drafts[-1]

    def _contents(self, parts: Sequence[Part], checkpoint: int) -> Contents:
        view, files = view_of(parts, self._mapping), tuple(part.files for part in parts)
        return Contents(tuple(parts), view, Manifest(checkpoint, self.primary_term, self._encoded_mapping, files))

    def _install(self, parts: Sequence[Part], checkpoint: int) -> None:
        self.current = self._contents([part for part in parts if part.live_rows], checkpoint)
        self._remove_unused()

    def _publish(self, contents: Contents) -> None:
        if self._view_on_disk is contents.manifest:
            return
        # A new name each time: replacing a file makes ext4 write it out, which costs more than a small refresh.
        self._folder.put(manifests.view_name(self._generation + 1), contents.manifest.encode(), durable=False)
        self._folder.remove([manifests.view_name(self._generation)])
        self._generation += 1
        self._on_publish(contents.manifest)
        self.published, self._view_on_disk = contents, contents.manifest
        self._remove_unused()

    def _remove_unused(self) -> None:
        needed = self._committing.union(
            self._held, self.current.manifest.files(), self.published.manifest.files(), self.committed.files()
        )
        unused, self._kept = self._kept - needed, needed
        self._folder.remove(unused)
