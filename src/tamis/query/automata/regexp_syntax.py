"""Parses Lucene's regular expressions. They always match a whole term, so `^` and `$` are plain characters.

union         = intersection (| intersection)*
intersection  = concatenation (& concatenation)*
concatenation = repeat+
repeat        = ~* simple (? | * | + | {n} | {n,} | {n,m})*
simple        = character | \\character | . | # | @ | "text" | [class] | [^class] | <n-m> | () | (union)
"""

import re
from collections.abc import Iterable
from enum import IntFlag

from msgspec import Struct

from tamis.errors import IllegalArgumentError
from tamis.query.automata.automaton import LAST_CODE_POINT

MAX_DEPTH = 100
REPEAT = re.compile(r"[?*+]|\{([0-9]{1,10})(,([0-9]{0,10}))?\}")
INTERVAL = re.compile(r"([0-9]{1,10})-([0-9]{1,10})>")
REPEAT_SIGNS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
CLASSES = {"d": ["09"], "s": ["\t\n", "\r\r", "  "], "w": ["09", "AZ", "__", "az"]}

Ranges = list[tuple[int, int]]


class Syntax(IntFlag):
    """The optional operators."""

    NONE = 0
    INTERSECTION = 1  # &
    COMPLEMENT = 2  # ~
    EMPTY = 4  # #
    ANYSTRING = 8  # @
    INTERVAL = 32  # <n-m>
    ALL = 47


class OneOf(Struct):
    ranges: Ranges


class Concatenation(Struct):
    parts: list["Expression"]


class Union(Struct):
    parts: list["Expression"]


class Repeat(Struct):
    part: "Expression"
    least: int
    most: int | None


class Complement(Struct):
    part: "Expression"


Expression = OneOf | Concatenation | Union | Repeat | Complement

ANY_CHARACTER = OneOf([(0, LAST_CODE_POINT)])


def parse_regexp(pattern: str, syntax: Syntax, ignore_case: bool) -> Expression:
    parser = _Parser(pattern, syntax, ignore_case)
    expression = parser.union(0) if pattern else Concatenation([])
    if parser.at < len(pattern):
        raise parser.expected("end-of-string")
    return expression


class _Parser:
    def __init__(self, pattern: str, syntax: Syntax, ignore_case: bool) -> None:
        self._pattern = pattern
        self._syntax = syntax
        self._ignore_case = ignore_case
        self.at = 0

    def expected(self, what: str) -> IllegalArgumentError:
        return IllegalArgumentError(f"expected {what} at position {self.at} of the regular expression")

    def union(self, depth: int) -> Expression:
        parts = [self._intersection(depth)]
        while self._accept("|"):
            parts.append(self._intersection(depth))
        return Union(parts) if len(parts) > 1 else parts[0]

    def _intersection(self, depth: int) -> Expression:
        parts = [self._concatenation(depth)]
        while self._accept("&", Syntax.INTERSECTION):
            parts.append(self._concatenation(depth))
        return Complement(Union([Complement(part) for part in parts])) if len(parts) > 1 else parts[0]

    def _concatenation(self, depth: int) -> Expression:
        ends = ("", ")", "|", "&") if Syntax.INTERSECTION in self._syntax else ("", ")", "|")
        parts = [self._repeat(depth)]
        while self._peek() not in ends:
            parts.append(self._repeat(depth))
        return Concatenation(parts) if len(parts) > 1 else parts[0]

    def _repeat(self, depth: int) -> Expression:
        is_complement = False
        while self._accept("~", Syntax.COMPLEMENT):
            is_complement = not is_complement
        expression = Complement(self._simple(depth)) if is_complement else self._simple(depth)
        while match := REPEAT.match(self._pattern, self.at):
            depth, self.at = _deeper(depth), match.end()
            if match[1] is None:
                least, most = REPEAT_SIGNS[match[0]]
            else:
                least, most = int(match[1]), None if match[3] == "" else int(match[3] or match[1])
            if most is not None and least > most:
                raise IllegalArgumentError(f"invalid repetition range(out of order): {least}..{most}")
            expression = Repeat(expression, least, most)
        if self._peek() == "{":
            raise self.expected("a repetition such as {2} or {2,5}")
        return expression

    def _simple(self, depth: int) -> Expression:
        if self._accept("."):
            return ANY_CHARACTER
        if self._accept("#", Syntax.EMPTY):
            return Union([])
        if self._accept("@", Syntax.ANYSTRING):
            return Repeat(ANY_CHARACTER, 0, None)
        if self._accept("<", Syntax.INTERVAL):
            return self._interval()
        if self._accept("["):
            return self._class()
        if self._accept('"'):
            characters: list[Expression] = []
            while not self._accept('"'):
                characters.append(OneOf(self._cases(self._take("'\"'"))))
            return Concatenation(characters)
        if self._accept("("):
            inner = Concatenation([]) if self._peek() == ")" else self.union(_deeper(depth))
            if not self._accept(")"):
                raise self.expected("')'")
            return inner
        return OneOf(self._named_class() or self._cases(self._character()))

    def _class(self) -> OneOf:
        is_negated, ranges = self._accept("^"), self._class_member()
        while not self._accept("]"):
            ranges += self._class_member()
        return OneOf(_outside(ranges) if is_negated else ranges)

    def _class_member(self) -> Ranges:
        if named := self._named_class():
            return named
        low = self._character()
        if not self._accept("-"):
            return self._cases(low)
        high = self._character()
        if low > high:
            raise IllegalArgumentError(f"invalid range: from ({ord(low)}) cannot be > to ({ord(high)})")
        return [(ord(low), ord(high))]

    def _named_class(self) -> Ranges:
        letter = self._pattern[self.at + 1 : self.at + 2]
        if self._peek() != "\\" or not (letter.isascii() and letter.isalpha()):
            return []
        if letter.lower() not in CLASSES:
            raise IllegalArgumentError(f"invalid character class \\{letter}")
        self.at += 2
        ranges = [(ord(ends[0]), ord(ends[1])) for ends in CLASSES[letter.lower()]]
        return _outside(ranges) if letter.isupper() else ranges

    def _interval(self) -> Expression:
        """Ends of one length ask for that many digits. Otherwise any number of zeros may lead."""
        match = INTERVAL.match(self._pattern, self.at)
        if match is None:
            raise self.expected("an interval such as <1-100>")
        self.at = match.end()
        low, high = sorted(map(int, match.groups()))
        if len(match[1]) == len(match[2]):
            return _digits_between(str(low).zfill(len(match[1])), str(high).zfill(len(match[1])))
        by_width = [
            _digits_between(str(low).zfill(width), str(min(high, 10**width - 1)))
            for width in range(len(str(low)), len(str(high)) + 1)
        ]
        return Concatenation([Repeat(_digit("0", "0"), 0, None), Union(by_width)])

    def _cases(self, character: str) -> Ranges:
        cases = {character, character.swapcase()} if self._ignore_case and character.isascii() else {character}
        return [(ord(case), ord(case)) for case in cases]

    def _character(self) -> str:
        self._accept("\\")
        return self._take("a character")

    def _peek(self) -> str:
        return self._pattern[self.at : self.at + 1]

    def _take(self, wanted: str) -> str:
        if not self._peek():
            raise self.expected(wanted)
        self.at += 1
        return self._pattern[self.at - 1]

    def _accept(self, character: str, needs: Syntax = Syntax.NONE) -> bool:
        is_next = self._peek() == character and needs in self._syntax
        self.at += is_next
        return is_next


def _deeper(depth: int) -> int:
    if depth == MAX_DEPTH:
        raise IllegalArgumentError(f"a regular expression may nest at most [{MAX_DEPTH}] deep")
    return depth + 1


def _outside(ranges: Iterable[tuple[int, int]]) -> Ranges:
    gaps, start = [], 0
    for low, high in [*sorted(ranges), (LAST_CODE_POINT + 1, 0)]:
        if start < low:
            gaps.append((start, low - 1))
        start = max(start, high + 1)
    return gaps


def _digit(low: str, high: str) -> OneOf:
    return OneOf([(ord(low), ord(high))])


def _digits_between(low: str, high: str) -> Expression:
    """The two are equally long."""
    rest = len(low) - 1
    if low[1:] == "0" * rest and high[1:] == "9" * rest:
        return Concatenation([_digit(low[0], high[0]), Repeat(_digit("0", "9"), rest, rest)])
    if low[0] == high[0]:
        return Concatenation([_digit(low[0], low[0]), _digits_between(low[1:], high[1:])])
    parts = [(low, low[0] + "9" * rest), (high[0] + "0" * rest, high)]
    if int(high[0]) - int(low[0]) > 1:
        parts.append((str(int(low[0]) + 1) + "0" * rest, str(int(high[0]) - 1) + "9" * rest))
    return Union([_digits_between(*ends) for ends in parts])
