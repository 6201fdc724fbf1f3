"""Builds a segment from scanned documents, a field at a time on each core that is free."""

from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path

import numpy as np

from tamis import cores
from tamis.analysis.tokens import TokenBatch
from tamis.analysis.vocabulary import intern
from tamis.native import I32, Strings
from tamis.segment.batch import Additions
from tamis.segment.bitmap import bitmap_of
from tamis.segment.field import Field, read_field
from tamis.segment.field_writer import FieldWriter
from tamis.segment.file import FieldEntry, FilePart, FileReader, FileWriter, Footer, Sink
from tamis.segment.gather import FieldValues, gather, number_rows
from tamis.segment.inverter import invert
from tamis.segment.packing import Packed
from tamis.segment.schema import ID, PRIMARY_TERM, ROUTING, SEQ_NO, VERSION, Detail, NumbersSpec, TermsSpec, VectorsSpec
from tamis.segment.stored import compress, train_dictionary, write_stored

LEAST_BYTES_TO_COMPRESS = 1 << 19  # at a time
LEAST_BYTES_TO_SHARE = 1 << 17  # among cores
LEAST_VALUES_TO_INTERN = 128  # fewer are quicker to sort with their repeats


def build_segment(
    out: Sink, additions: Sequence[Additions], dictionary: bytes | None, compresses_best: bool = False
) -> bytes | None:
    """Returns the compression dictionary for the shard's next segment. Sharing one lets merges copy stored blocks."""
    first_rows = number_rows(additions)
    root_rows, row_count = first_rows[:-1], int(first_rows[-1])
    documents = [part.documents for part in additions]
    dictionary = dictionary or train_dictionary(documents)
    fields = [*_metadata(additions, root_rows), *gather(additions, first_rows)]
    file = FileWriter(out)
    field_jobs = [_FieldJob(file, field, row_count) for field in fields]
    stored_jobs = [_StoredJob(group, dictionary, compresses_best) for group in _groups(documents)]
    _run_all([*field_jobs, *stored_jobs])

    entries = {job.name: job.entry for job in field_jobs}
    sections = write_stored(file, (run for job in stored_jobs for run in job.runs), dictionary)
    if row_count > len(root_rows):
        sections["roots"] = file.section(bitmap_of(_flags(root_rows, row_count)))
    file.finish(Footer(row_count, len(root_rows), sections, entries, compresses_best))
    return dictionary


def field_in_memory(values: FieldValues, row_count: int) -> Field:
    """As a segment of that many rows would hold it."""
    content, name = BytesIO(), values.spec.name
    file = FileWriter(content)
    file.finish(Footer(row_count, row_count, {}, {name: _write_field(file, values, row_count)}))
    return read_field(FileReader(Path(name), content.getvalue()), name)


class _FieldJob:
    """A field goes to the file as soon as it is ready: many sparse ones take far more room than their values."""

    def __init__(self, file: FileWriter, field: FieldValues, row_count: int) -> None:
        self.name = field.spec.name
        self.size = field.values.size if isinstance(field.values, Strings) else len(field.values)
        self._file, self._field, self._row_count = file, field, row_count

    def run(self) -> None:
        part = FilePart()
        self.entry = _write_field(part, self._field, self._row_count)
        self._file.append(part, self.entry.sections.values())


class _StoredJob:
    size = 0  # these are many and alike, so they come last and even out the cores' shares

    def __init__(self, parts: list[Packed], dictionary: bytes | None, compresses_best: bool) -> None:
        self._parts, self._compression = parts, (dictionary, compresses_best)

    def run(self) -> None:
        self.runs = list(compress(Packed.joined(self._parts), *self._compression))


def _run_all(jobs: list[_FieldJob | _StoredJob]) -> None:
    if sum(job.size for job in jobs) < LEAST_BYTES_TO_SHARE:
        for job in jobs:
            job.run()
    else:
        cores.each(lambda job: job.run(), sorted(jobs, key=lambda job: -job.size))


def _groups(parts: Sequence[Packed]) -> Iterator[list[Packed]]:
    """Small parts go together, so that they share blocks."""
    group: list[Packed] = []
    size = 0
    for part in parts:
        group.append(part)
        size += part.sources.size
        if size >= LEAST_BYTES_TO_COMPRESS or part is parts[-1]:
            yield group
            group, size = [], 0


def _metadata(additions: Sequence[Additions], root_rows: I32) -> Iterator[FieldValues]:
    yield FieldValues(TermsSpec(ID, Detail.DOCS), root_rows, Strings.joined([part.documents.ids for part in additions]))
    routings = [part.documents.routings for part in additions]
    if any(part.size for part in routings):
        joined = Strings.joined(routings)
        routed = np.flatnonzero(np.diff(joined.offsets))
        yield FieldValues(TermsSpec(ROUTING, Detail.DOCS), root_rows[routed], joined.picked(routed))
    for name, parts in (
        (SEQ_NO, [part.seq_nos for part in additions]),
        (PRIMARY_TERM, [part.primary_terms for part in additions]),
        (VERSION, [part.versions for part in additions]),
    ):
        yield FieldValues(NumbersSpec(name, range_index=False), root_rows, np.concatenate(parts))


def _write_field(file: FileWriter, field: FieldValues, row_count: int) -> FieldEntry:
    spec, rows, values = field
    writer = FieldWriter(file, spec.name, row_count)
    writer.write_presence(_flags(rows, row_count))
    if isinstance(spec, NumbersSpec):
        assert not isinstance(values, Strings)
        writer.write_column([(rows, values)], spec.range_index, keeps_repeats=True)
    elif isinstance(spec, VectorsSpec):
        assert isinstance(values, Strings)
        elements = values.data[values.offsets[0] : values.offsets[-1]].view(np.float32)
        writer.write_vectors([elements], len(elements) // len(rows))
    else:
        assert isinstance(values, Strings)
        tokens = (
            spec.analyzer.analyze_prepared(values)
            if spec.analyzer
            else _one_token_each(values, are_unique=spec.name == ID)
        )
        ordinals = invert(writer, spec, rows, tokens, row_count)
        if spec.column:
            assert len(tokens.term_ids) == len(rows), "a column needs one term for each value"
            pieces = [(rows, ordinals.astype(np.int64)[tokens.term_ids])]
            writer.write_column(pieces, range_index=False, keeps_repeats=spec.keeps_repeats)
    return writer.entry


def _one_token_each(values: Strings, are_unique: bool) -> TokenBatch:
    count = len(values)
    is_worth_interning = count >= LEAST_VALUES_TO_INTERN and not are_unique
    term_ids, terms = intern(values) if is_worth_interning else (np.arange(count, dtype=np.int32), values)
    return TokenBatch(
        terms=terms,
        term_ids=term_ids,
        positions=np.zeros(count, np.int32),
        token_ends=np.arange(1, count + 1),
        position_ends=np.ones(count, np.int32),
    )


def _flags(rows: I32, row_count: int) -> np.typing.NDArray[np.bool_]:
    flags = np.zeros(row_count, np.bool_)
    flags[rows] = True
    return flags
