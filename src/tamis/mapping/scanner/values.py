"""Turns the token at a leaf into a value for each of the leaf's targets, or leaves it to Python."""

from tamis.mapping.dates.gregorian import NANOS_PER_MILLI
from tamis.mapping.fields.base import MAX_INT64, MAX_TERM_BYTES, Form
from tamis.mapping.fields.boolean import FALSE, TRUE
from tamis.mapping.scanner.characters import SPACE, as_word, count_utf16_units, skip_number, spells
from tamis.mapping.scanner.literals import (
    nanos_within_milli,
    read_by_stencil,
    read_integer,
    read_ipv4,
    read_iso_date,
    read_point,
    read_scaled,
    read_sortable_double,
    read_sortable_float,
    read_unsigned,
)
from tamis.mapping.scanner.table import IGNORED_FIELD, Node, Paths, Target
from tamis.mapping.scanner.tokenizer import COMMA, FALSE_WORD, NONE, TRUE_WORD, Kind, Tape, Token, is_container, text_of
from tamis.native import (
    I32,
    PADDING,
    U8,
    Array,
    Bytes,
    Growable,
    Int32,
    Struct,
    byte_swap,
    copy,
    inlined,
    kernel,
    reserve,
    store_u64,
    unsigned,
)
from tamis.segment.batch import Value

LAT_WORD, LON_WORD = as_word(b"lat"), as_word(b"lon")
TRUE_TERM, FALSE_TERM = TRUE[0], FALSE[0]
IP_SIZE = 16
IPV4_MARK = 0xFFFF << 32
LATEST_COUNTED_TIME = 1 << 52  # still an int64 when it counts seconds


class Deferred(Struct):
    """A token that Python has to convert, and the value that waits for it."""

    document: Int32
    value: Int32
    target: Int32
    kind: Int32
    start: Int32
    end: Int32
    key_start: Int32  # with `key_end`, the rest of a dotted key that goes on inside the field, or nothing
    key_end: Int32


class Output(Struct):
    document: int
    open_rows: Growable[I32]  # the row being written at each level of nesting
    values: Growable[Array[Value]]
    value_count: int
    text: Growable[U8]
    text_size: int
    deferred: Growable[Array[Deferred]]
    deferred_count: int
    key_start: int  # as in `Deferred`
    key_end: int


@inlined
def add_value(output: Output, field: int, nesting: int) -> Value:
    if output.value_count == len(output.values):
        output.values = reserve(output.values, output.value_count + 1)
    value = output.values[output.value_count]
    output.value_count += 1
    value.document, value.child, value.field = output.document, output.open_rows[nesting], field
    value.length, value.number = 0, 0
    return value


@inlined
def make_room_for_term(output: Output, value: Value, length: int) -> U8:
    if output.text_size + length + PADDING > len(output.text):
        output.text = reserve(output.text, output.text_size + length + PADDING)
    value.number, value.length = output.text_size, length
    output.text_size += length
    return output.text[value.number :]


@kernel
def set_term(output: Output, value: Value, term: Bytes) -> None:
    copy(make_room_for_term(output, value, len(term)), term)


@inlined
def add_leaf(output: Output, tape: Tape, at: int, paths: Paths, leaf: Node) -> None:
    token = tape.tokens[at]
    for index in range(leaf.first_target, leaf.last_target):
        target = paths.targets[index]
        if token.kind == Kind.NULL and not target.has_null_value:
            continue
        if _is_above_limit(tape, token, target):
            set_term(output, add_value(output, IGNORED_FIELD, 0), paths.names[target.name_start : target.name_end])
            continue
        value = add_value(output, target.field, target.nesting)
        if token.kind == Kind.NULL or not _convert(output, tape, at, paths, target, value):
            value.field = NONE
            defer(output, token, index)


@kernel
def add_member(output: Output, tape: Tape, key_at: int, paths: Paths, leaf: Node) -> None:
    output.key_start, output.key_end = tape.tokens[key_at].start, tape.tokens[key_at].end
    for index in range(leaf.first_target, leaf.last_target):
        add_value(output, NONE, paths.targets[index].nesting)
        defer(output, tape.tokens[key_at + 1], index)
    output.key_start = output.key_end = 0


@inlined
def _is_above_limit(tape: Tape, token: Token, target: Target) -> bool:
    if target.form != Form.STRING or token.end - token.start <= target.limit:
        return False
    return (
        token.kind != Kind.NULL and not is_container(token) and count_utf16_units(text_of(tape, token)) > target.limit
    )


@kernel
def defer(output: Output, token: Token, target: int) -> None:
    output.deferred = reserve(output.deferred, output.deferred_count + 1)
    deferred = output.deferred[output.deferred_count]
    output.deferred_count += 1
    deferred.document, deferred.value, deferred.target = output.document, output.value_count - 1, target
    deferred.kind, deferred.start, deferred.end = token.kind, token.start, token.end
    deferred.key_start, deferred.key_end = output.key_start, output.key_end


@inlined
def _convert(output: Output, tape: Tape, at: int, paths: Paths, target: Target, value: Value) -> bool:
    token = tape.tokens[at]
    text = text_of(tape, token)
    if is_container(token):
        is_read, value.number = _read_point(tape, at) if target.form == Form.POINT else (False, 0)
    elif target.form == Form.STRING:
        is_read = target.reads_strings != 0 and len(text) <= MAX_TERM_BYTES
        if is_read and target.field != NONE:
            set_term(output, value, text)
    elif target.form == Form.BOOLEAN:
        is_true = spells(text, TRUE_WORD)
        is_read = is_true or spells(text, FALSE_WORD)
        make_room_for_term(output, value, 1)[0] = TRUE_TERM if is_true else FALSE_TERM
    elif target.form == Form.IPV4:
        is_read, address = read_ipv4(text)
        term = make_room_for_term(output, value, IP_SIZE)
        store_u64(term, 0, unsigned(0))
        store_u64(term, 8, byte_swap(IPV4_MARK | address))
    elif target.form == Form.POINT:
        is_read, value.number = _read_pair(tape, token)
    elif target.stencil_start < target.stencil_end and token.kind == Kind.STRING:
        is_read, value.number = read_by_stencil(text, paths.names[target.stencil_start : target.stencil_end])
    elif target.form == Form.DATE or target.form == Form.DATE_NANOS:
        is_read, value.number = _read_date(tape, token, target)
        if is_read and target.form == Form.DATE_NANOS:
            is_read = 0 <= value.number < MAX_INT64 // NANOS_PER_MILLI
            value.number = value.number * NANOS_PER_MILLI + nanos_within_milli(text) if is_read else 0
    elif is_number(token) or (target.reads_strings and _spells_number(tape, token)):
        is_read, value.number = _read_number(text, target)
    else:
        is_read = False
    return is_read


@inlined
def is_number(token: Token) -> bool:
    return token.kind == Kind.INTEGER or token.kind == Kind.DECIMAL


@inlined
def _spells_number(tape: Tape, token: Token) -> bool:
    return skip_number(tape.data, token.start)[0] == token.end


@kernel
def _read_number(text: Bytes, target: Target) -> tuple[bool, int]:
    if target.form == Form.INTEGER:
        return read_integer(text, target.limit)
    if target.form == Form.FLOAT:
        return read_sortable_float(text)
    if target.form == Form.DOUBLE:
        return read_sortable_double(text)
    if target.form == Form.SCALED:
        return read_scaled(text, target.scale)
    if target.form == Form.UNSIGNED:
        return read_unsigned(text)
    return False, 0


@kernel
def _read_date(tape: Tape, token: Token, target: Target) -> tuple[bool, int]:
    if token.kind == Kind.STRING and target.reads_strings:
        return read_iso_date(text_of(tape, token))
    if token.kind != Kind.INTEGER or target.scale == 0:
        return False, 0
    is_read, count = read_integer(text_of(tape, token), LATEST_COUNTED_TIME)
    if not is_read or count < target.limit:
        return False, 0
    return True, count * int(target.scale)


@kernel
def _read_point(tape: Tape, at: int) -> tuple[bool, int]:
    """Reads `[lon, lat]`, and `{"lat": ..., "lon": ...}` in either order."""
    inside = tape.tokens[at + 1 : tape.tokens[at].after]
    if tape.tokens[at].kind == Kind.ARRAY and len(inside) == 2:
        latitude, longitude = inside[1], inside[0]
    elif len(inside) == 4 and _is_key(tape, inside[0], LAT_WORD) and _is_key(tape, inside[2], LON_WORD):
        latitude, longitude = inside[1], inside[3]
    elif len(inside) == 4 and _is_key(tape, inside[0], LON_WORD) and _is_key(tape, inside[2], LAT_WORD):
        latitude, longitude = inside[3], inside[1]
    else:
        return False, 0
    if not (is_number(latitude) and is_number(longitude)):
        return False, 0
    return read_point(text_of(tape, latitude), text_of(tape, longitude))


@kernel
def _read_pair(tape: Tape, token: Token) -> tuple[bool, int]:
    """Reads `"lat,lon"`, where a space may follow the comma."""
    comma = skip_number(tape.data, token.start)[0]
    if not token.start < comma < token.end or tape.data[comma] != COMMA:
        return False, 0
    second = comma + 1 + (tape.data[comma + 1] == SPACE)
    if skip_number(tape.data, second)[0] != token.end:
        return False, 0
    return read_point(tape.data[token.start : comma], tape.data[second : token.end])


@kernel
def _is_key(tape: Tape, token: Token, word: int) -> bool:
    return token.kind == Kind.KEY and spells(text_of(tape, token), word)
