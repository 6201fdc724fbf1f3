"""The kernels of a merge that go by row: they carry presence, norms and columns over to the new rows."""

from tamis.native import I32, I64, U8, U64, Array, brief_entry_point, entry_point
from tamis.segment.bitmap import count_bits, has_bit, set_bit
from tamis.segment.columns import read_chunk
from tamis.segment.merge_terms import DELETED, Source

PIECE_VALUES = 1 << 14  # a piece of a column takes whole chunks until it has this many


@entry_point
def merge_presence(sources: Array[Source], present: U64, norms: U8) -> int:
    """Both start as zeros. `norms` is empty if the field has none. Returns how many rows have a value."""
    for source in sources:
        field, new_rows = source.field, source.new_rows
        for row in range(len(new_rows)):
            if (not len(field.present) or has_bit(field.present, row)) and new_rows[row] != DELETED:
                set_bit(present, new_rows[row])
                if len(norms):
                    norms[new_rows[row]] = field.norms[row]
    return count_bits(present)


@brief_entry_point
def choose_piece(sources: Array[Source]) -> int:
    """Moves on to the next chunks, and returns their number of values. It is below PIECE_VALUES only at the end."""
    count = 0
    for source in sources:
        chunks, source.first_chunk = source.field.column.chunks, source.end_chunk
        while source.end_chunk < len(chunks) and count < PIECE_VALUES:
            count += chunks[source.end_chunk].value_count
            source.end_chunk += 1
    return count


@entry_point
def read_piece(sources: Array[Source], rows: I32, values: I64) -> int:
    """Reads the chosen chunks, with new rows and new ordinals. Returns how many values survive."""
    kept = 0
    for source in sources:
        column, new_rows, new_ordinals = source.field.column, source.new_rows, source.new_ordinals
        for number in range(source.first_chunk, source.end_chunk):
            read_chunk(column, number, rows[kept:], values[kept:])
            for index in range(kept, kept + column.chunks[number].value_count):
                row, value = new_rows[rows[index]], values[index]
                if row != DELETED:
                    rows[kept], values[kept] = row, new_ordinals[value] if len(new_ordinals) else value
                    kept += 1
    return kept
