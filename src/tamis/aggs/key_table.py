"""A number for each (owner, code) pair: a plain array where the codes lie close together, or else a hash table."""

import numpy as np

from tamis.aggs.values.base import NOTHING, Extent
from tamis.context import RequestContext
from tamis.native import I32, I64, Array, Struct, entry_point, fill, inlined, signed, unsigned

SMALL_ARRAY = 1 << 12
CELLS_PER_ROW = 16  # an array with more than that for each row that it serves costs more to clear than hashing does
FIRST_SLOT_BITS = 11
# An addition to memory waits for the one before it to the same place, so neighbouring rows add to different copies.
LANES = 4
LEAST_FOR_LANES = 1 << 10  # rows
_MIXER = 0x9E3779B97F4A7C15
_OWNER_MIXER = 0xC2B2AE3D27D4EB4F


class Slot(Struct):
    code: int
    owner: int
    number: int  # 0 in a free slot


_NO_SLOTS = Slot.array(0)


class KeyTable:
    """Numbers are positive, and 0 for a pair that has none. Given an extent, all codes must lie within it."""

    def __init__(self, context: RequestContext, owner_count: int, extent: Extent | None) -> None:
        self._context = context
        self._least, greatest = extent or (0, 0)
        self._span = min(max(greatest - self._least + 1, 0), 1 << 62)
        self._span *= self._span < 1 << 62  # no array could hold such a one
        self._cell_count = None if extent is None else owner_count * self._span
        self._cells: I64 | None = None
        self.slots = _NO_SLOTS
        self.used = 0  # slots
        self._rows_served = 0
        self._size = 0  # in bytes

    def __del__(self) -> None:
        self._context.release(self._size)

    def add(self, owners: I64, codes: I64, amounts: I64 | None = None) -> None:
        """Adds 1, or its amount, to the number of each pair."""
        self.expect(len(codes))
        if self._cells is None:
            self._add_hashed(owners, codes, NOTHING if amounts is None else amounts)
        else:
            add_to_cells(self._cells, self._least, self._span, owners, codes, amounts)

    def absorb(self, other: "KeyTable") -> "KeyTable":
        """Adds the numbers of another that was made alike."""
        if self._cells is not None and other._cells is not None:
            self._cells += other._cells
            self._rows_served += other._rows_served
        else:
            self.add(*other.entries())
        return self

    def _add_hashed(self, owners: I64, codes: I64, amounts: I64) -> None:
        done = 0
        self.make_room(len(codes))
        while done < len(codes):
            added, self.used = _add_to_slots(self.slots, self.used, owners[done:], codes[done:], amounts[done:])
            done += added
            self.make_room(len(codes))

    def look_up(self, owners: I64, codes: I64) -> tuple[I64 | None, I64]:
        """The places of the pairs that have a number, or None if all do, and their numbers less one.

        It changes nothing, so threads may share a table that has been added to.
        """
        places, numbers = np.empty(len(codes), np.int64), np.empty(len(codes), np.int64)
        cells = NOTHING if self._cells is None else self._cells
        count = _look_up(cells, self._least, self._span, self.slots, owners, codes, places, numbers)
        return (None, numbers) if count == len(codes) else (places[:count], numbers[:count])

    def entries(self) -> tuple[I64, I64, I64]:
        """The owners, codes and numbers of all pairs that have one. They are sorted only if `is_sorted`."""
        room = self.used if self._cells is None else min(len(self._cells), self._rows_served)
        owners, codes, numbers = (
            np.empty(room + 1, np.int64),
            np.empty(room + 1, np.int64),
            np.empty(room + 1, np.int64),
        )
        cells = NOTHING if self._cells is None else self._cells
        count = _list_entries(cells, self._least, self._span, self.slots, owners, codes, numbers)
        if 2 * count < room:
            return owners[:count].copy(), codes[:count].copy(), numbers[:count].copy()
        return owners[:count], codes[:count], numbers[:count]

    @property
    def is_sorted(self) -> bool:
        return self._cells is not None

    def make_room(self, coming: int) -> None:
        """Afterwards less than half of the slots are used. `coming` rows are about to be added."""
        if self._cells is None and self.used >= len(self.slots) // 2:
            entries = self.entries() if self.used else None
            count = max(4 * len(self.slots), 1 << min(coming.bit_length() + 2, FIRST_SLOT_BITS))
            self._grow_to(count * Slot.dtype.itemsize)
            self.slots = Slot.array(count)
            if entries:
                _add_to_slots(self.slots, 0, *entries)

    def _grow_to(self, size: int) -> None:
        self._context.reserve(size, "the keys of an aggregation")
        self._context.release(self._size)
        self._size = size

    def expect(self, row_count: int) -> None:
        """Turns to an array once that pays."""
        self._rows_served += row_count
        count = self._cell_count
        if self._cells is not None or not count or count > max(self._rows_served * CELLS_PER_ROW, SMALL_ARRAY):
            return
        if 8 * count <= self._context.memory_left // 4:
            self._grow_to(8 * count)
            cells = np.zeros(count, np.int64)
            if self.used:
                _add_to_cells(cells, self._least, self._span, *self.entries())
            self._cells, self.slots = cells, _NO_SLOTS


def add_to_cells(cells: I64, least: int, span: int, owners: I64, codes: I64, amounts: I64 | None) -> None:
    """Each owner has `span` cells, of which the first is for the code `least`."""
    if amounts is None and len(cells) <= SMALL_ARRAY and len(codes) >= max(len(cells), LEAST_FOR_LANES):
        _count_in_lanes(cells, np.zeros(len(cells) * LANES, np.int32), least, span, owners, codes)
    else:
        _add_to_cells(cells, least, span, owners, codes, NOTHING if amounts is None else amounts)


@inlined
def slot_for(slots: Array[Slot], owner: int, code: int) -> Slot:
    """The pair's slot, or the free one that it would take."""
    mixed = (unsigned(code) ^ (unsigned(code) >> unsigned(29)) ^ unsigned(owner) * _OWNER_MIXER) * _MIXER
    place = signed(mixed >> unsigned(33)) & (len(slots) - 1)
    while slots[place].number and (slots[place].code != code or slots[place].owner != owner):
        place = (place + 1) & (len(slots) - 1)
    return slots[place]


@inlined
def cell_of(cell_count: int, least: int, span: int, owners: I64, codes: I64, index: int) -> int:
    """The compiler makes a loop of its own for a single owner."""
    return int(codes[index] - least if cell_count == span else owners[index] * span + (codes[index] - least))


@entry_point
def _add_to_cells(cells: I64, least: int, span: int, owners: I64, codes: I64, amounts: I64) -> None:
    for index in range(len(codes)):
        cells[cell_of(len(cells), least, span, owners, codes, index)] += amounts[index] if len(amounts) else 1


@entry_point
def _add_to_slots(slots: Array[Slot], used: int, owners: I64, codes: I64, amounts: I64) -> tuple[int, int]:
    """Stops when half of the slots are used. Returns how many pairs it has taken, and how many slots are used."""
    for index in range(len(codes)):
        slot = slot_for(slots, owners[index], codes[index])
        if not slot.number:
            if used >= len(slots) // 2:
                return index, used
            slot.owner, slot.code = owners[index], codes[index]
            used += 1
        slot.number += amounts[index] if len(amounts) else 1
    return len(codes), used


@entry_point
def _count_in_lanes(cells: I64, lanes: I32, least: int, span: int, owners: I64, codes: I64) -> None:
    whole = len(codes) - len(codes) % LANES
    for first in range(0, whole, LANES):
        for lane in range(LANES):
            lanes[cell_of(len(cells), least, span, owners, codes, first + lane) * LANES + lane] += 1
    for index in range(whole, len(codes)):
        cells[cell_of(len(cells), least, span, owners, codes, index)] += 1
    for index in range(len(lanes)):
        cells[index // LANES] += lanes[index]


@entry_point
def _look_up(
    cells: I64, least: int, span: int, slots: Array[Slot], owners: I64, codes: I64, places: I64, numbers: I64
) -> int:
    """Until a pair has no number, no places are needed."""
    count = 0
    while len(cells) and count < len(codes):
        numbers[count] = number = cells[cell_of(len(cells), least, span, owners, codes, count)] - 1
        if number < 0:
            break
        count += 1
    if count == len(codes):
        return count
    for index in range(count):
        places[index] = index
    if len(cells):
        for index in range(count, len(codes)):
            number = cells[cell_of(len(cells), least, span, owners, codes, index)] - 1
            places[count], numbers[count] = index, number
            count += 1 + (number >> 63)
        return count
    for index in range(len(codes)):
        number = slot_for(slots, owners[index], codes[index]).number
        places[count], numbers[count] = index, number - 1
        count += number > 0
    return count


@entry_point
def _list_entries(cells: I64, least: int, span: int, slots: Array[Slot], owners: I64, codes: I64, numbers: I64) -> int:
    """The arrays have room for one more than there are."""
    count = 0
    for place in range(len(slots)):
        owners[count], codes[count], numbers[count] = slots[place].owner, slots[place].code, slots[place].number
        count += slots[place].number > 0
    for owner in range(len(cells) // max(span, 1)):
        own, first = cells[owner * span : (owner + 1) * span], count
        for place in range(span):
            number = own[place]
            codes[count], numbers[count] = least + place, number
            count += number > 0
        fill(owners[first:count], owner)
    return count
