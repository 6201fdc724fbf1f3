"""UTF-8 for kernels, and UTF-16 lengths for Python: Elasticsearch counts characters as Java does."""

import re
import sys

from tamis.native import U8, Bytes, inlined

CODE_POINT_COUNT = sys.maxunicode + 1
ASCII_END = 0x80
SUPPLEMENTARY_CHARACTER = re.compile("[\U00010000-\U0010ffff]")  # takes two UTF-16 units, or four bytes


def utf16_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


@inlined
def read_code_point(text: Bytes, offset: int) -> tuple[int, int]:
    """The code point at `offset` and its width in bytes. Invalid UTF-8 gives a wrong one, but never an unsafe one."""
    lead = text[offset]
    if lead < ASCII_END:
        return lead, 1
    width = min(2 + (lead >= 0xE0) + (lead >= 0xF0), len(text) - offset)
    code_point = lead & (0x7F >> width)
    for index in range(1, width):
        code_point = code_point << 6 | text[offset + index] & 0x3F
    return min(code_point, CODE_POINT_COUNT - 1), width


@inlined
def write_code_point(target: U8, offset: int, code_point: int) -> int:
    """Returns the number of bytes written."""
    if code_point < ASCII_END:
        target[offset] = code_point
        return 1
    width = 2 + (code_point >= 0x800) + (code_point >= 0x10000)
    for index in range(width - 1, 0, -1):
        target[offset + index] = 0x80 | code_point & 0x3F
        code_point >>= 6
    target[offset] = (0xF00 >> width) & 0xFF | code_point
    return width


@inlined
def count_code_points(text: Bytes) -> int:
    count = 0
    for byte in text:
        count += byte & 0xC0 != 0x80
    return count
