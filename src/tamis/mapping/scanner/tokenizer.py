"""Validates one JSON document and lays it out as a tape of tokens. Strings are unescaped where they lie."""

from enum import IntEnum

from tamis.mapping.scanner.characters import (
    BACKSLASH,
    COLON,
    INVALID,
    MINUS,
    QUOTE,
    SPACE,
    as_word,
    is_digit,
    read_escape,
    skip_number,
    skip_plain_text,
    spells,
    write_utf8,
)
from tamis.native import (
    I32,
    U8,
    Array,
    Bytes,
    Growable,
    Int32,
    Struct,
    UInt32,
    compare_bytes,
    copy,
    fill,
    hash_bytes,
    inlined,
    kernel,
    leading_zeros,
    reserve,
)

MAX_NESTING = 256  # sources are filtered and updated by recursion
MAX_NUMBER_LENGTH = 1000
MAX_KEY_COLLISIONS = 128  # never reached by chance; keys made to collide would take quadratic time

OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET, CLOSE_BRACKET, COMMA, TAB, LINE_FEED, RETURN = b"{}[],\t\n\r"
TRUE_WORD, FALSE_WORD, NULL_WORD = map(as_word, (b"true", b"false", b"null"))
NONE = -1


class Kind(IntEnum):
    OBJECT = 0
    ARRAY = 1
    KEY = 2
    STRING = 3
    INTEGER = 4
    DECIMAL = 5
    BOOLEAN = 6
    NULL = 7


class Flaw(IntEnum):
    NOT_AN_OBJECT = 0
    EXPECTED_VALUE = 1
    EXPECTED_KEY = 2
    EXPECTED_COLON = 3
    EXPECTED_COMMA = 4
    EXPECTED_END = 5
    CONTROL_CHARACTER = 6
    BAD_UTF8 = 7
    BAD_ESCAPE = 8
    BAD_NUMBER = 9
    DUPLICATE_KEY = 10
    TOO_DEEP = 11
    COLLIDING_KEYS = 12


class Token(Struct):
    kind: Int32
    start: Int32  # the span of its text; for a string or key, without the quotes
    end: Int32
    after: Int32  # the token that follows it and its contents. While a container is open, the container around it.
    hash: UInt32  # of a key


class Tape(Struct):
    data: U8
    tokens: Growable[Array[Token]]
    count: int
    key_slots: Growable[I32]
    flaw: int
    flaw_start: int
    flaw_end: int


@kernel
def tokenize(tape: Tape, start: int, end: int) -> int:
    """Returns `end`, or INVALID if the document has a flaw, which the tape then describes."""
    data = tape.data
    position = _skip_space(data, start)
    if data[position] != OPEN_BRACE:
        return _fail(tape, Flaw.NOT_AN_OBJECT, position)
    tape.count, container, depth = 0, NONE, 0
    while True:
        if tape.count + 2 > len(tape.tokens):
            tape.tokens = reserve(tape.tokens, tape.count + 2)
        if container != NONE and tape.tokens[container].kind == Kind.OBJECT:
            position = _read_key(tape, position)
        if position != INVALID:
            position = _read_value(tape, position)
        if position == INVALID:
            return INVALID
        position = _skip_space(data, position)

        if is_container(tape.tokens[tape.count - 1]):
            tape.tokens[tape.count - 1].after = container
            container, depth = tape.count - 1, depth + 1
            if depth > MAX_NESTING:
                return _fail(tape, Flaw.TOO_DEEP, position)
            if not _closes(data[position], tape.tokens[container]):
                continue
        while _closes(data[position], tape.tokens[container]):
            closed, token = container, tape.tokens[container]
            container, depth = token.after, depth - 1
            token.after, token.end = tape.count, position + 1
            if token.kind == Kind.OBJECT and _has_flawed_keys(tape, closed):
                return INVALID
            position = _skip_space(data, position + 1)
            if container == NONE:
                return end if position == end else _fail(tape, Flaw.EXPECTED_END, position)
        if data[position] != COMMA:
            return _fail(tape, Flaw.EXPECTED_COMMA, position)
        position = _skip_space(data, position + 1)


@inlined
def is_container(token: Token) -> bool:
    return token.kind == Kind.OBJECT or token.kind == Kind.ARRAY


@inlined
def text_of(tape: Tape, token: Token) -> Bytes:
    return tape.data[token.start : token.end]


@inlined
def _closes(byte: int, container: Token) -> bool:
    return byte == (CLOSE_BRACE if container.kind == Kind.OBJECT else CLOSE_BRACKET)


@kernel
def _fail(tape: Tape, flaw: int, position: int) -> int:
    tape.flaw, tape.flaw_start, tape.flaw_end = flaw, position, position + 1
    return INVALID


@inlined
def _skip_space(data: Bytes, position: int) -> int:
    byte = data[position]
    while byte <= SPACE and (byte == SPACE or byte == LINE_FEED or byte == RETURN or byte == TAB):  # noqa: SIM109
        position += 1
        byte = data[position]
    return position


@inlined
def _add_token(tape: Tape, kind: int, start: int, end: int) -> None:
    token = tape.tokens[tape.count]
    tape.count += 1
    token.kind, token.start, token.end, token.after = kind, start, end, tape.count


@inlined
def _read_key(tape: Tape, position: int) -> int:
    """Like the other readers, adds a token and returns the position after it, or INVALID."""
    if tape.data[position] != QUOTE:
        return _fail(tape, Flaw.EXPECTED_KEY, position)
    position = _read_string(tape, Kind.KEY, position + 1)
    if position == INVALID:
        return INVALID
    key = tape.tokens[tape.count - 1]
    key.hash = hash_bytes(text_of(tape, key))
    position = _skip_space(tape.data, position)
    if tape.data[position] != COLON:
        return _fail(tape, Flaw.EXPECTED_COLON, position)
    return _skip_space(tape.data, position + 1)


@inlined
def _read_value(tape: Tape, position: int) -> int:
    """Of a container, reads only the opening."""
    data = tape.data
    first = data[position]
    if first == QUOTE:
        return _read_string(tape, Kind.STRING, position + 1)
    if first == MINUS or is_digit(first):
        end, is_whole = skip_number(data, position)
        if end == INVALID or end - position > MAX_NUMBER_LENGTH:
            return _fail(tape, Flaw.BAD_NUMBER, position)
        kind = Kind.INTEGER if is_whole else Kind.DECIMAL
    elif first == OPEN_BRACE:
        kind, end = Kind.OBJECT, position + 1
    elif first == OPEN_BRACKET:
        kind, end = Kind.ARRAY, position + 1
    elif spells(data[position : position + 4], TRUE_WORD):
        kind, end = Kind.BOOLEAN, position + 4
    elif spells(data[position : position + 5], FALSE_WORD):
        kind, end = Kind.BOOLEAN, position + 5
    elif spells(data[position : position + 4], NULL_WORD):
        kind, end = Kind.NULL, position + 4
    else:
        return _fail(tape, Flaw.EXPECTED_VALUE, position)
    _add_token(tape, kind, position, end)
    return end


@inlined
def _read_string(tape: Tape, kind: int, start: int) -> int:
    data = tape.data
    position = skip_plain_text(data, start)
    end = position  # of the unescaped text, which falls behind with each escape
    while data[position] == BACKSLASH:
        code_point, plain_start = read_escape(data, position)
        if code_point == INVALID:
            return _fail(tape, Flaw.BAD_ESCAPE, position)
        end = write_utf8(data, end, code_point)
        position = skip_plain_text(data, plain_start)
        copy(data[end:], data[plain_start:position])
        end += position - plain_start
    if data[position] != QUOTE:
        return _fail(tape, Flaw.CONTROL_CHARACTER if data[position] < SPACE else Flaw.BAD_UTF8, position)
    _add_token(tape, kind, start, end)
    return position + 1


@kernel
def _has_flawed_keys(tape: Tape, closed: int) -> bool:
    """Puts the keys of an object that has just closed into a hash set, to find one that is there twice."""
    tokens = tape.tokens
    end, key_count, index = tokens[closed].after, 0, closed + 1
    while index < end:
        key_count, index = key_count + 1, tokens[index + 1].after
    slot_count = 4 << (64 - leading_zeros(key_count))
    tape.key_slots = reserve(tape.key_slots, slot_count)
    slots = tape.key_slots[:slot_count]
    fill(slots, NONE)
    index = closed + 1
    while index < end:
        key = tokens[index]
        slot, collisions = key.hash & (slot_count - 1), 0
        while slots[slot] != NONE:
            other = tokens[slots[slot]]
            if other.hash == key.hash and compare_bytes(text_of(tape, other), text_of(tape, key)) == 0:
                tape.flaw, tape.flaw_start, tape.flaw_end = Flaw.DUPLICATE_KEY, key.start, key.end
                return True
            if collisions == MAX_KEY_COLLISIONS:
                _fail(tape, Flaw.COLLIDING_KEYS, key.start)
                return True
            slot, collisions = (slot + 1) & (slot_count - 1), collisions + 1
        slots[slot] = index
        index = tokens[index + 1].after
    return False
