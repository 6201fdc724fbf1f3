"""Date patterns in which every digit has a fixed place, such as `yyyy-MM-dd HH:mm:ss`, in a form for the scanner."""

import re

YEAR, MONTH, DAY, HOUR, MINUTE, SECOND, MILLI = range(7)

_PARTS = {"yyyy": YEAR, "uuuu": YEAR, "MM": MONTH, "dd": DAY, "HH": HOUR, "mm": MINUTE, "ss": SECOND, "SSS": MILLI}
_PIECE = re.compile(r"([A-Za-z])\1*|'[A-Za-z]'(?!')|.", re.DOTALL)
_SEPARATORS = frozenset("-/:.,_ ")


def stencil_of(pattern: str) -> str:
    """A character for each of the date's: the number of the part whose digit stands there, or the character itself.

    Empty if the pattern is not of that kind.
    """
    stencil, parts = "", []
    for piece in (found[0] for found in _PIECE.finditer(pattern)):
        if piece in _PARTS:
            parts.append(_PARTS[piece])
            stencil += chr(_PARTS[piece]) * len(piece)
        elif piece in _SEPARATORS or (len(piece) == 3 and piece[0] == "'"):
            stencil += piece.strip("'")
        else:
            return ""
    return stencil if len(set(parts)) == len(parts) and {YEAR, MONTH, DAY} <= set(parts) else ""
