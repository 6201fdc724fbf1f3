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
from tamis.segment.bitmap import empty_bitmap, set_bits
from tamis.segment.field import Field, read_field
from tamis.segment.field_writer import GROUP_SIZE, FieldWriter, in_groups
from tamis.segment.file import FieldEntry, FilePart, FileReader, FileWriter, Footer, Sink
from tamis.segment.gather import FieldValues, gather, number_rows
from tamis.segment.inverter import Inversion, invert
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
    field_groups = in_groups(fields, lambda field: row_count + _size(field), GROUP_SIZE)
    field_jobs = [_FieldJob(file, group, row_count) for group in field_groups]
    # Small parts go together, so that they share blocks.
    stored_groups = in_groups(documents, lambda part: part.sources.size, LEAST_BYTES_TO_COMPRESS)
    stored_jobs = [_StoredJob(group, dictionary, compresses_best) for group in stored_groups]
    _run_all([*field_jobs, *stored_jobs])

    entries = {name: entry for job in field_jobs for name, entry in job.entries.items()}
    sections = write_stored(file, (run for job in stored_jobs for run in job.runs), dictionary)
    if row_count > len(root_rows):
        set_bits(roots := empty_bitmap(row_count), root_rows)
        sections["roots"] = file.section(roots)
    file.finish(Footer(row_count, len(root_rows), sections, entries, compresses_best))
    return dictionary


def field_in_memory(values: FieldValues, row_count: int) -> Field:
    """As a segment of that many rows would hold it."""
    content, name = BytesIO(), values.spec.name
    file = FileWriter(content)
    file.finish(Footer(row_count, row_count, {}, _write_fields(file, [values], row_count)))
    return read_field(FileReader(Path(name), content.getvalue()), name)


class _FieldJob:
    """Fields go to the file as soon as they are ready: many sparse ones take far more room than their values."""

    def __init__(self, file: FileWriter, fields: list[FieldValues], row_count: int) -> None:
        self.size = sum(map(_size, fields))
        self._file, self._fields, self._row_count = file, fields, row_count

    def run(self) -> None:
        part = FilePart()
        self.entries = _write_fields(part, self._fields, self._row_count)
        self._file.append(part, (section for entry in self.entries.values() for section in entry.sections.values()))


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


def _size(field: FieldValues) -> int:
    return field.values.size if isinstance(field.values, Strings) else len(field.values)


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


def _write_fields(file: FileWriter, fields: list[FieldValues], row_count: int) -> dict[str, FieldEntry]:
    writer, inversion = FieldWriter(file, row_count), Inversion()
    return {field.spec.name: _write_field(writer, inversion, field) for field in fields}


def _write_field(writer: FieldWriter, inversion: Inversion, field: FieldValues) -> FieldEntry:
    spec, rows, values = field
    present = empty_bitmap(writer.row_count)
    entry = writer.begin(spec.name, present, set_bits(present, rows))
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
        ordinals = invert(writer, inversion, spec, rows, tokens)
        if spec.column:
            assert len(tokens.term_ids) == len(rows), "a column needs one term for each value"
            pieces = [(rows, ordinals.astype(np.int64)[tokens.term_ids])]
            writer.write_column(pieces, range_index=False, keeps_repeats=spec.keeps_repeats)
    return entry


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
