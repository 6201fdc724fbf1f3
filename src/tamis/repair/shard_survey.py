"""Checks every file of one copy of a shard, and keeps what is sound for a repair to build on."""

from functools import partial
from pathlib import Path

import numpy as np

from tamis.errors import CorruptFileError
from tamis.native import U64
from tamis.repair.findings import Findings
from tamis.segment.bitmap import WORD_ROWS, cardinality, flags_of
from tamis.segment.file import FileReader
from tamis.segment.reader import Segment
from tamis.segment.schema import ID
from tamis.segment.soundness import check_container, check_field, decoded_documents
from tamis.shard.commit import COMMIT_NAME, Commit
from tamis.shard.disk import Disk
from tamis.shard.folder import Folder
from tamis.shard.log import last_logged, log_files
from tamis.shard.watermark import WATERMARK_NAME, read_watermark
from tamis.view.live_ids import bare_view, superseded
from tamis.view.manifest import Manifest, SegmentFiles, newest_generation, view_name


class ShardSurvey:
    """Files that no manifest names are left out: they are a crash's leftovers, which a starting node removes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.findings = Findings()
        self.commit: Commit | None = None
        self.view: Manifest | None = None
        self.synced_seq_no: int | None = None
        self.logs: dict[int, Path] = {}  # by their first sequence numbers
        self.is_log_sound = False
        self._segments: dict[str, Segment | None] = {}
        self._parts: dict[SegmentFiles, U64 | None] = {}
        if path.is_dir():
            self._check(Folder(path, Disk()))
        else:
            self.findings.note(path, "the shard's folder is missing")

    def segment(self, name: str) -> Segment | None:
        """None if it is damaged."""
        if name not in self._segments:
            self._segments[name] = self.findings.read(self.path / name, _checked_segment)
        return self._segments[name]

    def deletions(self, files: SegmentFiles) -> U64 | None:
        """Of a manifest's segment. None if it has none, or they are damaged."""
        return self._parts.get(files)

    def is_sound(self, name: str | None) -> bool:
        return name is None or self.path / name not in self.findings

    @property
    def has_lasting_damage(self) -> bool:
        """As opposed to damage that the commit and the log make up for, which a power cut may leave."""
        if self.commit is None or not self.is_log_sound:
            return True
        return not all(map(self.is_sound, (COMMIT_NAME, *self.commit.manifest.files())))

    def _check(self, folder: Folder) -> None:
        read = self.findings.read
        self.commit = read(self.path / COMMIT_NAME, lambda _: Commit.read(folder))
        if self.commit is not None:
            self._check_manifest(self.commit.manifest, self.path / COMMIT_NAME)
        if generation := newest_generation(self.path):
            self.view = read(view_path := self.path / view_name(generation), Manifest.read)
            if self.view is not None:
                self._check_manifest(self.view, view_path)
        elif folder.names(".seg"):
            self.findings.note(self.path / "*.view", "it is missing")
        self.synced_seq_no = read(self.path / WATERMARK_NAME, lambda _: read_watermark(self.path))
        self._check_log(folder)

    def _check_manifest(self, manifest: Manifest, path: Path) -> None:
        if manifest.segments and self._parts.keys() == set(manifest.segments):
            return
        for files in manifest.segments:
            segment = self.segment(files.segment)
            self._parts[files] = None
            if files.deletions is not None:
                reader = partial(_checked_deletions, files, segment)
                self._parts[files] = self.findings.read(self.path / files.deletions, reader)
            if files.graphs is not None:
                self.findings.read(self.path / files.graphs, partial(_check_graphs, segment))
        if all(map(self.is_sound, manifest.files())):
            segments = [segment for files in manifest.segments if (segment := self.segment(files.segment))]
            view = bare_view(segments, list(map(self.deletions, manifest.segments)))
            if len(doubles := superseded(view)):
                first = view.stored(doubles[:1].tolist())[0].id
                self.findings.note(path, f"[{len(doubles)}] of its documents, such as [{first}], are there twice")

    def _check_log(self, folder: Folder) -> None:
        self.logs = log_files(folder)
        before_first = min(self.logs, default=0) - 1
        checkpoint = before_first if self.commit is None else self.commit.manifest.checkpoint
        needed = max(checkpoint, checkpoint if self.view is None else self.view.checkpoint)
        if not all(self.findings.read(path, Path.is_file) for path in self.logs.values()):
            return
        try:
            last_logged(folder, min(checkpoint, before_first) if self.logs else checkpoint, needed)
            self.is_log_sound = True
        except CorruptFileError as error:
            self.findings[self.path / "*.log"] = error.reason


def _checked_segment(path: Path) -> Segment:
    check_container(FileReader(path))
    segment = Segment(path)
    for name in segment.field_entries:
        check_field(segment, name)
    view = bare_view([segment], [None])
    if segment.field_entries[ID].posting_count != segment.document_count:
        raise CorruptFileError(path, "it does not have one id for each document")
    for rows, documents in decoded_documents(segment):
        if not np.array_equal(view.find(documents.ids), rows):
            raise CorruptFileError(path, "its stored documents are not in the rows that their ids lead to")
    return segment


def _checked_deletions(files: SegmentFiles, segment: Segment | None, path: Path) -> U64:
    deletions = files.read_deletions(path.parent)
    assert deletions is not None
    if segment is not None:
        if len(deletions) != -(-segment.row_count // WORD_ROWS):
            raise CorruptFileError(path, "it does not fit its segment's number of rows")
        documents = np.flatnonzero(flags_of(deletions & segment.roots, segment.row_count))
        if cardinality(segment.with_deleted(None, documents) ^ deletions):
            raise CorruptFileError(path, "it marks rows that are not those of whole documents")
    return deletions


def _check_graphs(segment: Segment | None, path: Path) -> None:
    file = FileReader(path)
    check_container(file)
    if segment is not None and file.footer.row_count != segment.row_count:
        raise CorruptFileError(path, "it does not fit its segment's number of rows")
