"""Leads offsets back from the text that a tokenizer saw to the text that the user sent."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from typing import NamedTuple

from tamis.analysis.unicode import SUPPLEMENTARY_CHARACTER
from tamis.errors import IllegalArgumentError

Correction = Callable[[int], int]


class Edit(NamedTuple):
    start: int
    end: int
    replacement: str


def apply_edits(text: str, edits: Iterable[Edit], max_length: int) -> tuple[str, Correction]:
    """The edited text, and the function that turns its offsets into those of `text`."""
    pieces: list[str] = []
    resizings: list[Edit] = []
    new_starts: list[int] = []
    copied = growth = 0
    for edit in edits:
        pieces += text[copied : edit.start], edit.replacement
        copied = edit.end
        if difference := len(edit.replacement) - (edit.end - edit.start):
            resizings.append(edit)
            new_starts.append(edit.start + growth)
            growth += difference
            if len(text) + growth > max_length:
                raise IllegalArgumentError(f"char filters would make the text longer than [{max_length}] characters")

    def correct(offset: int) -> int:
        index = bisect_right(new_starts, offset) - 1
        if index < 0:
            return offset
        start, end, replacement = resizings[index]
        distance = offset - new_starts[index]
        if distance >= len(replacement):
            return end + distance - len(replacement)
        return max(min(start + distance, end - 1), 0)  # inside a replacement, and so inside what it replaced

    return "".join([*pieces, text[copied:]]), correct


def to_utf16(text: str) -> Correction:
    """The function that turns indexes of `text` into UTF-16 offsets."""
    wide = [match.start() for match in SUPPLEMENTARY_CHARACTER.finditer(text)]
    return lambda index: index + bisect_left(wide, index)
