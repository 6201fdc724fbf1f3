"""Regroups the values of many batches, which come by document, into one list for each field."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tamis.native import I32, I64, PADDING, U8, Array, Bytes, Strings, Struct, brief_entry_point, copy, entry_point
from tamis.segment.batch import Additions, Value
from tamis.segment.schema import FieldSpec, NumbersSpec

DROPPED = -1


class FieldValues(NamedTuple):
    spec: FieldSpec
    rows: I32  # ascending
    values: I64 | Strings


class Tally(Struct):
    """First how many values and bytes of text a field has; then where its next ones go."""

    values: int
    text: int
    is_text: bool


class Gathered(Struct):
    tallies: Array[Tally]
    rows: I32
    numbers: I64  # for text, where it starts
    text: U8


def number_rows(additions: Sequence[Additions]) -> I32:
    """The first row of each document that is added, and last the number of rows."""
    row_counts = [np.zeros(1, np.int32), *(part.batch.row_counts[part.chosen] for part in additions)]
    return np.concatenate(row_counts).cumsum(dtype=np.int32)


def gather(additions: Sequence[Additions], first_rows: I32) -> Iterator[FieldValues]:
    # Batches share the field list of their mapping. Where a field has changed, the last mapping counts.
    field_lists = {id(part.batch.fields): part.batch.fields for part in additions}
    specs = {spec.name: spec for fields in field_lists.values() for spec in fields}
    slot_of_name = {name: slot for slot, name in enumerate(specs)}
    slots = {
        key: np.array([slot_of_name[spec.name] for spec in fields], np.int32) for key, fields in field_lists.items()
    }
    arguments = []
    first_document = 0
    for part in additions:
        batch = part.batch
        row_of_document = np.full(len(batch.row_counts), DROPPED, np.int32)
        row_of_document[part.chosen] = first_rows[first_document : first_document + len(part.chosen)]
        first_document += len(part.chosen)
        arguments.append((batch.values, batch.text, slots[id(batch.fields)], row_of_document))

    tallies = Tally.array(len(specs))
    tallies["is_text"] = [not isinstance(spec, NumbersSpec) for spec in specs.values()]
    for values, _, batch_slots, row_of_document in arguments:
        tally_values(tallies, values, batch_slots, row_of_document)
    # Each field gets one entry more than it has values, for where its last text ends.
    value_starts = np.append(0, np.cumsum(tallies["values"] + 1))
    text_starts = np.append(0, np.cumsum(tallies["text"]))
    tallies["values"], tallies["text"] = value_starts[:-1], text_starts[:-1]
    rows, numbers = np.empty(value_starts[-1], np.int32), np.empty(value_starts[-1], np.int64)
    text = np.empty(text_starts[-1] + PADDING, np.uint8)
    numbers[value_starts[1:] - 1] = text_starts[1:]
    gathered = Gathered(tallies, rows, numbers, text)
    for batch_arguments in arguments:
        place_values(gathered, *batch_arguments)

    for spec, start, end in zip(specs.values(), value_starts.tolist(), tallies["values"].tolist(), strict=False):
        if start < end:
            found = numbers[start:end] if isinstance(spec, NumbersSpec) else Strings(text, numbers[start : end + 1])
            yield _in_row_order(FieldValues(spec, rows[start:end], found))


def _in_row_order(field: FieldValues) -> FieldValues:
    """The scanner's values are in order already; those that Python converted may come after them."""
    spec, rows, values = field
    if len(rows) == 1 or (rows[:-1] <= rows[1:]).all():
        return field
    order = np.argsort(rows, kind="stable")
    return FieldValues(spec, rows[order], values.picked(order) if isinstance(values, Strings) else values[order])


@brief_entry_point
def tally_values(tallies: Array[Tally], values: Array[Value], slots: I32, row_of_document: I32) -> None:
    for value in values:
        if value.field >= 0 and row_of_document[value.document] != DROPPED:
            tally = tallies[slots[value.field]]
            tally.values += 1
            tally.text += value.length if tally.is_text else 0


@entry_point
def place_values(gathered: Gathered, values: Array[Value], text: Bytes, slots: I32, row_of_document: I32) -> None:
    for value in values:
        if value.field >= 0 and row_of_document[value.document] != DROPPED:
            tally = gathered.tallies[slots[value.field]]
            gathered.rows[tally.values] = row_of_document[value.document] + value.child
            gathered.numbers[tally.values] = tally.text if tally.is_text else value.number
            tally.values += 1
            if tally.is_text:
                copy(gathered.text[tally.text :], text[value.number : value.number + value.length])
                tally.text += value.length
