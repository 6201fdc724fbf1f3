"""Changes letter case as Java does: one code point for another, with no regard for its neighbours.

Python's own rules differ: `"ΟΣ".lower()` ends in a final sigma, and `"ß".upper()` is two letters.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from tamis.analysis.tables import cached_table
from tamis.analysis.unicode import read_code_point, write_code_point
from tamis.native import I32, I64, PADDING, U8, Strings, entry_point, string_at

_CASED_END = 0x1F000  # no later code point has a case


class CaseMap:
    def __init__(self, name: str, of_ascii: Callable[[str], str], of_character: Callable[[str], str]) -> None:
        self._name = name
        self.of_ascii = of_ascii
        self._of_character = of_character

    @cached_property
    def table(self) -> I32:
        return cached_table(self._name, self._derive_table)

    def _derive_table(self) -> I32:
        return np.array([ord(self._of_character(chr(code_point))) for code_point in range(_CASED_END)], np.int32)

    def convert(self, text: str) -> str:
        return self.of_ascii(text) if text.isascii() else text.translate(self.table.data)

    def convert_all(self, strings: Strings) -> Strings:
        # At worst, a letter of two bytes becomes one of three.
        data = np.empty(2 * len(strings.data) + PADDING, np.uint8)
        offsets = np.empty(len(strings) + 1, np.int64)
        _map_code_points(strings, self.table, data, offsets)
        return Strings(data[: offsets[-1] + PADDING], offsets)


def _simple_upper(character: str) -> str:
    return next(upper for upper in (character.upper(), character.title(), character) if len(upper) == 1)


LOWER = CaseMap("lowercase", str.lower, lambda character: character.lower()[0])
UPPER = CaseMap("uppercase", str.upper, _simple_upper)


@entry_point
def _map_code_points(strings: Strings, table: I32, data: U8, offsets: I64) -> None:
    written = 0
    offsets[0] = 0
    for index in range(len(offsets) - 1):
        string = string_at(strings, index)
        offset = 0
        while offset < len(string):
            code_point, width = read_code_point(string, offset)
            written += write_code_point(data, written, table[code_point] if code_point < len(table) else code_point)
            offset += width
        offsets[index + 1] = written
