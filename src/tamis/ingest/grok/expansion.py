"""Writes grok patterns, which are in Ruby's dialect, out as one expression in Java's."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from tamis.errors import IllegalArgumentError

MAX_LENGTH = 100_000
MAX_DEPTH = 50

_PIECE = re.compile(
    r"""%\{(?P<reference>\w+)(?::(?P<field>[\w@\[\].:-]+))?\}
      | \(\?P?<(?P<group>[\w@\[\].:-]+)>
      | \\k<(?P<earlier>[\w@\[\].:-]+)>
      | \(\?(?P<flags>[imx-]+[:)])
      | (?P<members>\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*+\]?)
      | \(\?? | \\.""",
    re.VERBOSE | re.DOTALL,
)
_TRANSLATIONS = {"(": "(?:", r"\h": "[0-9A-Fa-f]", r"\H": "[^0-9A-Fa-f]"}  # only named groups capture


class Capture(NamedTuple):
    field: str
    type: str | None


class Expansion:
    """`captures` has an entry for each group of the expressions that it has written."""

    def __init__(self, definitions: Mapping[str, str]) -> None:
        self.captures: list[Capture] = []
        self._definitions = definitions
        self._open: list[str] = []
        self._length = 0

    def group(self, name: str) -> str:
        """The opening of a group that captures `field` or `field:type`."""
        field, _, kind = name.partition(":")
        self.captures.append(Capture(field, kind or None))
        return f"(?P<g{len(self.captures)}>"

    def expand(self, pattern: str) -> str:
        self._length += len(pattern) + 1
        if self._length > MAX_LENGTH or len(self._open) > MAX_DEPTH:
            raise IllegalArgumentError(f"written out, it is longer than [{MAX_LENGTH}] or deeper than [{MAX_DEPTH}]")
        return _PIECE.sub(self._translate, pattern)

    def _translate(self, piece: re.Match[str]) -> str:
        if piece["reference"]:
            opening = self.group(piece["field"]) if piece["field"] else "(?:"
            return f"{opening}{self._definition(piece['reference'])})"
        if piece["group"]:
            return self.group(piece["group"])
        if name := piece["earlier"]:
            numbers = [number for number, capture in enumerate(self.captures, 1) if capture.field == name]
            return rf"\k<g{numbers[-1]}>" if numbers else piece[0]
        if piece["flags"]:
            return "(?" + piece["flags"].replace("m", "s")
        if piece["members"]:
            return re.sub(r"\\.", lambda escape: "0-9A-Fa-f" if escape[0] == r"\h" else escape[0], piece[0])
        return _TRANSLATIONS.get(piece[0], piece[0])

    def _definition(self, name: str) -> str:
        if name in self._open:
            raise IllegalArgumentError(f"circular reference detected: {'->'.join([*self._open, name])}")
        if name not in self._definitions:
            raise IllegalArgumentError(
                f"Unable to find pattern [{name}] in Grok's pattern dictionary. Those of firewalls, HAProxy, AWS, "
                "Nagios and other products need the package [tamis[grok]], and no [ecs_compatibility]"
            )
        self._open.append(name)
        expanded = self.expand(self._definitions[name])
        self._open.pop()
        return expanded
