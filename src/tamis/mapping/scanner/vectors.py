"""Turns an array of numbers into the float32s of a vector, or leaves it to Python if anything about it is doubtful."""

import numpy as np

from tamis.mapping.fields.base import Form
from tamis.mapping.fields.dense_vector import GREATEST_BYTE, LEAST_BYTE, UNIT_TOLERANCE
from tamis.mapping.scanner.literals import read_float
from tamis.mapping.scanner.table import NESTED_PATH_FIELD, Node, Paths, Target
from tamis.mapping.scanner.tokenizer import Kind, Tape, text_of
from tamis.mapping.scanner.values import Output, add_value, defer, is_number, make_room_for_term
from tamis.native import kernel, reinterpret
from tamis.segment.batch import Value

FLOAT_SIZE = 4
LEAST_SQUARE, GREATEST_SQUARE = 1e-30, 1e30  # of a magnitude that is surely neither zero nor infinite as a float32


@kernel
def add_vector(output: Output, tape: Tape, at: int, paths: Paths, leaf: Node) -> bool:
    """Returns False if its row has one already."""
    for index in range(leaf.first_target, leaf.last_target):
        target = paths.targets[index]
        if _has_vector(output, target):
            return False
        if not _convert(output, tape, at, target, add_value(output, target.field, target.nesting)):
            defer(output, tape.tokens[at], index)
    return True


@kernel
def _has_vector(output: Output, target: Target) -> bool:
    """Looks back to where the row was opened."""
    for index in range(output.value_count - 1, -1, -1):
        value = output.values[index]
        is_in_row = value.child == output.open_rows[target.nesting]
        if value.document != output.document or (is_in_row and value.field == NESTED_PATH_FIELD):
            break
        if is_in_row and value.field == target.field:
            return True
    return False


@kernel
def _convert(output: Output, tape: Tape, at: int, target: Target, value: Value) -> bool:
    dims = target.limit
    if tape.tokens[at].kind != Kind.ARRAY or tape.tokens[at].after != at + 1 + dims:
        return False
    elements, square = reinterpret(make_room_for_term(output, value, dims * FLOAT_SIZE), np.float32), 0.0
    for index in range(dims):
        token = tape.tokens[at + 1 + index]
        is_read, element = read_float(text_of(tape, token)) if is_number(token) else (False, 0.0)
        if not is_read or (target.form == Form.BYTE_VECTOR and not _is_byte(element)):
            return False
        elements[index] = element
        square += element * element
    if target.form == Form.UNIT_VECTOR:
        return abs(square - 1) < UNIT_TOLERANCE / 2
    return LEAST_SQUARE < square < GREATEST_SQUARE


@kernel
def _is_byte(number: float) -> bool:
    return LEAST_BYTE <= number <= GREATEST_BYTE and number == int(number)
