"""The sequence number of the last operation on each buffered id.

Its kernels keep the GIL, so a reader needs no lock.
"""

from tamis.analysis.vocabulary import ABSENT, LOOKAHEAD, Vocabulary, add, clear, expect, find
from tamis.native import I64, PADDING, Bytes, Growable, Strings, Struct, brief_entry_point, inlined, reserve, string_at


class VersionMap(Struct):
    ids: Vocabulary
    seq_nos: Growable[I64]  # by the id's number

    def __init__(self) -> None:
        super().__init__(Vocabulary())


@inlined
def _make_room(versions: VersionMap, count: int) -> None:
    if versions.ids.capacity == 0:
        clear(versions.ids)
    versions.seq_nos = reserve(versions.seq_nos, versions.ids.count + count)


@brief_entry_point
def record_id(versions: VersionMap, padded_id: Bytes, seq_no: int) -> None:
    _make_room(versions, 1)
    versions.seq_nos[add(versions.ids, padded_id[: len(padded_id) - PADDING])] = seq_no


@brief_entry_point
def record_ids(versions: VersionMap, ids: Strings, first_seq_no: int) -> None:
    count = len(ids.offsets) - 1
    _make_room(versions, count)
    for index in range(count):
        if index + LOOKAHEAD < count:
            expect(versions.ids, string_at(ids, index + LOOKAHEAD))
        versions.seq_nos[add(versions.ids, string_at(ids, index))] = first_seq_no + index


@brief_entry_point
def recorded_seq_no(versions: VersionMap, padded_id: Bytes) -> int:
    """Or ABSENT."""
    number = find(versions.ids, padded_id[: len(padded_id) - PADDING]) if versions.ids.count else ABSENT
    return ABSENT if number == ABSENT else versions.seq_nos[number]


@brief_entry_point
def find_recorded(versions: VersionMap, ids: Strings, found: I64) -> int:
    """Writes the index and the sequence number of each id that is recorded, in turn. Returns how much it wrote."""
    count, filled = len(ids.offsets) - 1, 0
    for index in range(count if versions.ids.count else 0):
        if index + LOOKAHEAD < count:
            expect(versions.ids, string_at(ids, index + LOOKAHEAD))
        number = find(versions.ids, string_at(ids, index))
        if number != ABSENT:
            found[filled], found[filled + 1] = index, versions.seq_nos[number]
            filled += 2
    return filled
