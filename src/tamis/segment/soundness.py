"""Proves a segment sound: each of its bytes, and that its structures agree with each other and with its counts.

A checksum says only that a section is as it was written. Nothing else here is needed to read a segment.
"""

from collections.abc import Iterator

import msgspec
import numpy as np
import zstandard

from tamis.errors import CorruptFileError
from tamis.native import I32, I64, Bytes
from tamis.segment.bitmap import WORD_ROWS, cardinality
from tamis.segment.columns import ABSENT, BLOCK_ROWS, BLOCK_SHIFT, CHUNK_ROWS, Column, read_chunk
from tamis.segment.field import Field, presence
from tamis.segment.file import FieldEntry, FileReader
from tamis.segment.reader import Segment
from tamis.segment.sound_terms import flaw_in_terms
from tamis.segment.stored import Documents


def check_container(file: FileReader) -> None:
    """Of a segment or its graphs: the checksum of each section, and that there are only zeros between them."""
    sections = dict(file.footer.sections)
    for name, entry in file.footer.fields.items():
        sections |= {f"{part} of field [{name}]": section for part, section in entry.sections.items()}
    for name, section in sections.items():
        file.section(section, name)
    spans = sorted((section.offset, section.offset + section.size) for section in sections.values())
    starts, ends = [*(start for start, _ in spans), file.footer_offset], [0, *(end for _, end in spans)]
    for gap_start, gap_end in zip(ends, starts, strict=True):
        if gap_end < gap_start or file.data[gap_start:gap_end].any():
            raise CorruptFileError(file.path, f"the padding at byte [{gap_start}] is not blank")


def check_field(segment: Segment, name: str) -> None:
    field, entry = segment.field(name), segment.field_entries[name]
    if flaw := _flaw_in_field(field, entry, segment.vector_count(name)):
        raise CorruptFileError(segment.path, f"in field [{name}], {flaw}")


def decoded_documents(segment: Segment) -> Iterator[tuple[I64, Documents]]:
    """All the stored documents with their rows, a run at a time."""
    reader, rows, count = segment.stored_reader, segment.root_rows, 0
    try:
        for first, run in reader.runs():
            documents = reader.decompress(run)
            count += len(documents.ids)
            if {len(documents.ids), len(documents.routings), len(documents.sources)} != {
                run.document_counts.sum()
            } or count > len(rows):
                raise CorruptFileError(segment.path, f"its stored documents from [{first}] on are miscounted")
            yield rows[first:count], documents
    except (zstandard.ZstdError, msgspec.DecodeError, ValueError) as problem:
        raise CorruptFileError(segment.path, f"a block of its stored documents does not decode: {problem}") from None
    if not count == len(rows) == segment.document_count or rows[0] != 0:
        raise CorruptFileError(segment.path, f"it stores [{count}] documents, not [{segment.document_count}]")


def _flaw_in_field(field: Field, entry: FieldEntry, vector_count: int) -> str | None:
    if len(field.present) not in (0, -(-field.row_count // WORD_ROWS)) or len(field.norms) not in (0, field.row_count):
        return "the norms or the rows with a value do not fit the number of rows"
    if entry.dims and vector_count != (cardinality(field.present) if len(field.present) else field.row_count):
        return "the number of vectors is not that of the rows with a value"
    if "postings" in entry.sections and (flaw := flaw_in_terms(field, entry)):
        return flaw
    if "column" in entry.sections:
        if len(field.column.chunks) != -(-field.row_count // CHUNK_ROWS):
            return "the column does not fit the number of rows"
        return next(filter(None, _flaws_in_chunks(field, entry)), None)
    return None


def _flaws_in_chunks(field: Field, entry: FieldEntry) -> Iterator[str | None]:
    has_value = presence(field)
    for number in range(len(field.column.chunks)):
        term_count = entry.term_count if "postings" in entry.sections else None
        yield _flaw_in_chunk(field.column, number, has_value[number * CHUNK_ROWS :][:CHUNK_ROWS], term_count)


def _flaw_in_chunk(
    column: Column, number: int, has_value: np.typing.NDArray[np.bool_], term_count: int | None
) -> str | None:
    chunk = dict(zip(column.chunks.dtype.names or (), column.chunks.item(number), strict=True))
    count, row_count, is_dense = chunk["value_count"], len(has_value), chunk["rows_offset"] == ABSENT
    order_bytes = 2 if count <= CHUNK_ROWS else 4
    sizes = {"values": count * chunk["width"] // 8, "bounds": 16 * -(-row_count // BLOCK_ROWS)}
    sizes |= {} if is_dense else {"rows": 2 * count, "first_values": 4 * (-(-row_count // WORD_ROWS) + 1)}
    sizes |= {} if chunk["order_offset"] == ABSENT else {"order": count * order_bytes}
    parts = {part: column.data[max(chunk[f"{part}_offset"], 0) :][:size] for part, size in sizes.items()}
    fits = all(chunk[f"{part}_offset"] >= 0 and len(parts[part]) == size for part, size in sizes.items())
    if not fits or chunk["width"] not in (0, 8, 16, 32, 64) or (is_dense and count != row_count):
        return f"chunk [{number}] of the column does not fit its counts"

    rows, values = np.empty(count, np.int32), np.empty(count, np.int64)
    read_chunk(column, number, rows, values)
    rows -= number * CHUNK_ROWS
    if not _ascends(rows) or (rows >= row_count).any() or not has_value[rows].all():
        return f"chunk [{number}] of the column has values in the wrong rows"
    if term_count is not None and ((values < 0) | (values >= term_count)).any():
        return f"chunk [{number}] of the column names terms that do not exist"
    if count and (chunk["minimum"], chunk["maximum"]) != (values.min(), values.max()):
        return f"chunk [{number}] of the column has the wrong least or greatest value"
    if not _guides_agree(parts, rows, values, order_bytes):
        return f"the indexes of chunk [{number}] of the column do not agree with its values"
    return None


def _guides_agree(parts: dict[str, Bytes], rows: I32, values: I64, order_bytes: int) -> bool:
    least, greatest = parts["bounds"].view(np.int64).reshape(-1, 2)[rows >> BLOCK_SHIFT].T
    if ((values < least) | (values > greatest)).any():
        return False
    if "first_values" in parts:
        firsts = parts["first_values"].view(np.uint32)
        if (firsts != rows.searchsorted(np.arange(len(firsts)) * WORD_ROWS)).any():
            return False
    if "order" in parts:
        order = parts["order"].view(f"u{order_bytes}")
        return np.array_equal(np.sort(order), np.arange(len(values))) and _ascends(values[order])
    return True


def _ascends(numbers: I32 | I64) -> bool:
    return bool((numbers[:-1] <= numbers[1:]).all())
