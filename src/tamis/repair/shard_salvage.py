"""Builds a sound copy of a shard, in a new folder, from all that a damaged one still holds.

Sound segments are kept. The documents of damaged ones, if their source is whole, and those of the log are indexed anew
under their old versions. Wherever that leaves an id twice, the higher sequence number wins.
"""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, groupby
from pathlib import Path

import numpy as np
from msgspec.structs import astuple

from tamis.errors import CorruptFileError
from tamis.mapping.mapping import Mapping
from tamis.native import U64
from tamis.repair.findings import read_through
from tamis.repair.log_salvage import LogSalvage
from tamis.repair.shard_survey import ShardSurvey
from tamis.segment.batch import Additions
from tamis.segment.bitmap import flags_of
from tamis.segment.packing import Packed
from tamis.segment.reader import Segment
from tamis.segment.schema import ID, PRIMARY_TERM, SEQ_NO, VERSION
from tamis.segment.soundness import check_field, decoded_documents
from tamis.shard.builds import MAX_SEGMENT_SOURCE
from tamis.shard.commit import Commit
from tamis.shard.disk import Disk
from tamis.shard.folder import Folder
from tamis.shard.log import Log
from tamis.shard.operations import Document
from tamis.shard.ordering import build_in_order
from tamis.shard.terms import Term, highest
from tamis.shard.versions import Latest
from tamis.view.live_ids import bare_view, live_ids, superseded, without
from tamis.view.manifest import Manifest, SegmentFiles, decode_mapping, encode_deletions, encode_mapping, view_name
from tamis.view.view import View


class ShardSalvage:
    def __init__(self, survey: ShardSurvey, mapping: Mapping, draft: Path) -> None:
        self.lost_ids: list[str] = []
        self.other_losses: list[str] = []  # in words
        self._survey = survey
        self._mapping = mapping
        self._folder = Folder(draft, Disk())
        self._parts: list[tuple[SegmentFiles, Segment, U64 | None]] = []
        self._base = _best_manifest(survey)
        self._log = LogSalvage(survey.logs.values(), self._base.checkpoint)

        self._folder.make()
        for files in self._base.segments:
            self._take_segment(files)
        floor = self._take_unnamed_segments()
        for encoded, documents in self._log.by_mapping().items():
            self._index(documents, decode_mapping(encoded) if encoded else mapping)
        view, tombstones = self._newest_versions()
        known = (floor, self._log.last_seq_no, max(survey.logs, default=0) - 1, survey.synced_seq_no)
        checkpoint = max(*(seq_no for seq_no in known if seq_no is not None), *view.extent(SEQ_NO).ends.tolist())
        self._count_lost_writes(checkpoint - floor - self._log.operation_count)
        self._commit(view, checkpoint, tombstones)
        self.document_count = view.document_count

    def _take_segment(self, files: SegmentFiles) -> None:
        survey, deletions = self._survey, self._survey.deletions(files)
        if not survey.is_sound(files.deletions):
            self.other_losses.append(f"documents that were deleted from [{files.segment}] may come back")
        if (segment := survey.segment(files.segment)) is None:
            self._rescue(survey.path / files.segment, deletions)
            return
        kept = SegmentFiles(files.segment, None, files.graphs if survey.is_sound(files.graphs) else None)
        self._folder.link(kept.segment, segment.path, segment.content)
        if kept.graphs and (graphs := kept.open_graphs(survey.path)):
            self._folder.link(kept.graphs, survey.path / kept.graphs, graphs.content)
        self._parts.append((kept, segment, deletions))

    def _take_unnamed_segments(self) -> int:
        """Those that only a lost commit named. Returns the sequence number from which the log has to go on."""
        survey, checkpoint = self._survey, self._base.checkpoint
        floor = max(checkpoint, min(survey.logs, default=0) - 1)
        if survey.commit is not None or (survey.logs and floor == checkpoint):
            return checkpoint
        for path in sorted(survey.path.glob("*.seg")):
            if path.name not in self._base.files():
                self._take_segment(SegmentFiles(path.name))
        if self._parts:
            self.other_losses.append("documents that were deleted may come back, as the commit is lost")
        return floor

    def _rescue(self, path: Path, deletions: U64 | None) -> None:
        with suppress(CorruptFileError, OSError):
            read_through(path)
            segment = Segment(path)
            if self._mapping.source.is_verbatim:
                with suppress(CorruptFileError):
                    for documents in _stored_documents(segment, deletions):
                        self._index([each for each in documents if each.id not in self._log], self._mapping)
                    return
            self.lost_ids += [id_ for id_ in _ids(segment, deletions) if id_ not in self._log]
            return
        self.other_losses.append(f"the documents in [{path.name}] are lost, and their ids cannot be read")

    def _index(self, documents: Sequence[Document], mapping: Mapping) -> None:
        for batch in _batches(documents):
            scan = mapping.scan([each.source for each in batch], [each.id for each in batch])
            self.lost_ids += [batch[place].id for place in scan.errors]
            if not (chosen := [place for place in range(len(batch)) if place not in scan.errors]):
                continue
            accepted = (astuple(batch[at]) for at in chosen)
            ids, routings, _, versions, seq_nos, terms = map(list, zip(*accepted, strict=True))
            sources, numbers = [scan.sources[at] for at in chosen], np.array([seq_nos, terms, versions], np.int64)
            additions = Additions(scan.batch, np.array(chosen, np.int32), Packed.of(ids, routings, sources), *numbers)
            with self._folder.creating(name := _new_name(".seg")) as file:
                build_in_order(file, [additions], None, mapping)
            self._parts.append((SegmentFiles(name), Segment(self._folder.path / name), None))

    def _newest_versions(self) -> tuple[View, dict[str, Latest]]:
        view = bare_view([segment for _, segment, _ in self._parts], [deletions for *_, deletions in self._parts])
        view = without(view, superseded(view))
        tombstones = (self._survey.commit.tombstones if self._survey.commit else {}) | self._log.deletes
        if not tombstones or not view.segments:
            return view, tombstones
        docs = view.find(list(tombstones))
        docs, deleted_at = docs[docs >= 0], np.array([latest.seq_no for latest in tombstones.values()])[docs >= 0]
        return without(view, docs[view.column(SEQ_NO, docs).values < deleted_at]), tombstones

    def _count_lost_writes(self, count: int) -> None:
        if self._survey.is_log_sound:
            return
        if not self._survey.path.exists():
            self.other_losses.append("all its documents, as its folder is missing")
            return
        if count > 0:
            self.other_losses.append(f"{count:,} of the log's writes are undone, and their ids cannot be read")
        if self._survey.synced_seq_no is None:
            self.other_losses.append("the last writes may be undone, as it is unknown where the log ended")

    def _commit(self, view: View, checkpoint: int, tombstones: dict[str, Latest]) -> None:
        folder, segments = self._folder, []
        for (files, segment, _), deletions in zip(self._parts, view.deletions, strict=True):
            name = None
            if deletions is not None:
                folder.put(name := _new_name(".del"), encode_deletions(deletions), durable=False)
            if segment.live_documents(deletions):
                segments.append(SegmentFiles(files.segment, name, files.graphs))
        guessed = (Term(max(1, self._base.primary_term, self._log.last_term), 0),)
        terms = self._survey.commit.terms if self._survey.commit else guessed
        manifest = Manifest(checkpoint, highest(terms), encode_mapping(self._mapping), tuple(segments))
        for name in manifest.files():
            folder.sync_file(name)
        folder.put(view_name(1), manifest.encode(), durable=True)
        Log.create(folder, checkpoint + 1)
        Commit(manifest, terms, tombstones).write(folder)


def _best_manifest(survey: ShardSurvey) -> Manifest:
    view, commit = survey.view, survey.commit
    if commit is None:
        return view or Manifest(-1, 0, b"", ())
    if view is not None and view.checkpoint >= commit.manifest.checkpoint:
        has_files = all(map(survey.is_sound, view.files()))
        if has_files or not survey.is_log_sound:
            return view
    return commit.manifest


def _stored_documents(segment: Segment, deletions: U64 | None) -> Iterator[list[Document]]:
    for name in (VERSION, SEQ_NO, PRIMARY_TERM):
        check_field(segment, name)
    view, is_live = bare_view([segment], [None]), flags_of(segment.live_roots(deletions), segment.row_count)
    for rows, stored in decoded_documents(segment):
        documents = zip(*stored, view.versions(rows), is_live[rows], strict=True)
        yield [Document(id_, routing, source, *version) for id_, routing, source, version, live in documents if live]


def _ids(segment: Segment, deletions: U64 | None) -> list[str]:
    """Of the live documents, from the terms or else from the source."""
    with suppress(CorruptFileError):
        check_field(segment, ID)
        terms = bare_view([segment], [None]).terms_of(ID, *live_ids(segment, deletions))
        return [term.decode() for term in terms.to_list()]
    is_live = flags_of(segment.live_roots(deletions), segment.row_count)
    runs = (zip(stored.ids, is_live[rows], strict=True) for rows, stored in decoded_documents(segment))
    return [id_ for run in runs for id_, live in run if live]


def _batches(documents: Sequence[Document]) -> Iterable[list[Document]]:
    sized = zip(accumulate(len(document.source) for document in documents), documents, strict=True)
    for _, batch in groupby(sized, key=lambda pair: pair[0] // MAX_SEGMENT_SOURCE):
        yield [document for _, document in batch]


def _new_name(suffix: str) -> str:
    return f"0-{secrets.token_hex(8)}{suffix}"
