"""The inside of JSON strings and numbers: UTF-8, escapes and the grammar of digits.

A zero byte follows every document and is valid nowhere in JSON, so no loop here needs to look out for the end.
"""

from typing import cast

import numpy as np

from tamis.native import U8, Bytes, inlined, kernel, leading_zeros, load_prefix, load_u64, signed, trailing_zeros

QUOTE, BACKSLASH, SPACE, MINUS, PLUS, DOT, COLON, ZERO, NINE, LETTER_E, LETTER_U = b'"\\ -+.:09eu'
LOWER_CASE_BIT = 0x20
INVALID = -1

_EACH_BYTE = 0x0101010101010101
_ONES, _HIGH_BITS, _QUOTES, _BACKSLASHES, _SPACES = (
    cast(int, np.uint64(_EACH_BYTE * byte)) for byte in (1, 0x80, QUOTE, BACKSLASH, SPACE)
)

_ESCAPES = np.full(256, INVALID, np.int32)
_ESCAPES[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_HEX_DIGITS = np.full(256, INVALID, np.int32)
_HEX_DIGITS[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]

_HIGH_SURROGATES, _LOW_SURROGATES, _AFTER_SURROGATES = 0xD800, 0xDC00, 0xE000
_FIRST_SUPPLEMENTARY, _LAST_CODE_POINT = 0x10000, 0x10FFFF
_LEAST_CODE_POINT_OF_LENGTH = np.array([0, 0, 0x80, 0x800, _FIRST_SUPPLEMENTARY], np.int32)


@inlined
def is_digit(byte: int) -> bool:
    return ZERO <= byte <= NINE


@kernel
def skip_plain_text(data: Bytes, position: int) -> int:
    """Stops at a quote, a backslash, a control character or invalid UTF-8."""
    while True:
        word = load_u64(data, position)
        # Subtracting sets the high bit of a byte that is too small. Borrows only spoil the bytes after the first.
        special = (word | (word - _SPACES) | ((word ^ _QUOTES) - _ONES) | ((word ^ _BACKSLASHES) - _ONES)) & _HIGH_BITS
        if special == 0:
            position += 8
            continue
        position += trailing_zeros(special) >> 3
        length = _sequence_length(data, position)
        if length == 0:
            return position
        position += length


@inlined
def _sequence_length(data: Bytes, position: int) -> int:
    """The length of the UTF-8 sequence of several bytes that starts here, or 0 if there is no valid one."""
    lead = data[position]
    if lead < 0xC0 or lead >= 0xF8:
        return 0
    length = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    code_point = lead & (0x7F >> length)
    for byte in data[position + 1 : position + length]:
        if byte & 0xC0 != 0x80:
            return 0
        code_point = code_point << 6 | byte & 0x3F
    is_overlong = code_point < _LEAST_CODE_POINT_OF_LENGTH[length]
    if is_overlong or code_point > _LAST_CODE_POINT or _HIGH_SURROGATES <= code_point < _AFTER_SURROGATES:
        return 0
    return int(length)


@kernel
def read_escape(data: Bytes, position: int) -> tuple[int, int]:
    """The code point that a backslash introduces, or INVALID, and the position after it."""
    if data[position + 1] != LETTER_U:
        return int(_ESCAPES[data[position + 1]]), position + 2
    unit = _read_code_unit(data, position)
    if not _HIGH_SURROGATES <= unit < _AFTER_SURROGATES:
        return unit, position + 6
    second = _read_code_unit(data, position + 6)
    if unit >= _LOW_SURROGATES or not _LOW_SURROGATES <= second < _AFTER_SURROGATES:
        return INVALID, position
    return _FIRST_SUPPLEMENTARY + ((unit - _HIGH_SURROGATES) << 10) + second - _LOW_SURROGATES, position + 12


@kernel
def _read_code_unit(data: Bytes, position: int) -> int:
    if data[position] != BACKSLASH or data[position + 1] != LETTER_U:
        return INVALID
    unit = 0
    for byte in data[position + 2 : position + 6]:
        if _HEX_DIGITS[byte] == INVALID:
            return INVALID
        unit = unit << 4 | _HEX_DIGITS[byte]
    return unit


@kernel
def write_utf8(data: U8, position: int, code_point: int) -> int:
    """Returns the position after it."""
    if code_point < 0x80:
        data[position] = code_point
        return position + 1
    followers = 1 + (code_point >= 0x800) + (code_point >= _FIRST_SUPPLEMENTARY)
    data[position] = (0xF80 >> followers | code_point >> 6 * followers) & 0xFF
    for index in range(1, followers + 1):
        data[position + index] = 0x80 | code_point >> 6 * (followers - index) & 0x3F
    return position + followers + 1


@kernel
def count_utf16_units(text: Bytes) -> int:
    units = 0
    for byte in text:
        units += (byte & 0xC0 != 0x80) + (byte >= 0xF0)
    return units


@inlined
def _skip_digits(data: Bytes, position: int) -> int:
    """INVALID unless there is at least one."""
    if not is_digit(data[position]):
        return INVALID
    while is_digit(data[position]):
        position += 1
    return position


@kernel
def skip_number(data: Bytes, position: int) -> tuple[int, bool]:
    """The position after a JSON number, or INVALID, and whether it has neither a fraction nor an exponent."""
    position += data[position] == MINUS
    whole_end = position + 1 if data[position] == ZERO else _skip_digits(data, position)
    end = whole_end
    if end != INVALID and data[end] == DOT:
        end = _skip_digits(data, end + 1)
    if end != INVALID and data[end] | LOWER_CASE_BIT == LETTER_E:
        end = _skip_digits(data, end + 1 + (data[end + 1] == MINUS) + (data[end + 1] == PLUS))
    return end, end == whole_end


def as_word(text: bytes) -> int:
    """A text of up to seven bytes as one number, for `spells`."""
    return int.from_bytes(text, "little")


@inlined
def spells(text: Bytes, word: int) -> bool:
    return len(text) == 8 - (leading_zeros(word) >> 3) and signed(load_prefix(text)) == word
