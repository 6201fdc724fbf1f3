"""Turns events into writes. Whatever happens to an event, its text is stored."""

import re
import socket
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from typing import Any

import msgspec

from tamis.connectors.shipping.events import Piece
from tamis.connectors.shipping.formats import ECS_NAMES, PARSERS, TIME_KEYS, Fields
from tamis.connectors.shipping.times import read_time
from tamis.connectors.writes import Write

NO_PIPELINE = "_none"
DEEPEST_NESTING = 4
ZONED_TIME = re.compile(rb'"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?(?:Z|[+-]\d\d:\d\d)"')

_decode_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_encode = msgspec.json.encode


class Event(Write, gc=False):
    text: str = ""
    fields: Fields | None = None  # those that a substitute can still try to keep

    def substitute(self, reason: str) -> "Event | None":
        """First the raw text with the cause; if even that does not fit the mapping, the text alone."""
        if self.fields is None:
            return None
        first = self.pipeline != NO_PIPELINE
        fields = self.fields | {"error.message": reason} if first else {"@timestamp": self.fields["@timestamp"]}
        source = _nested(fields | {"message": self.text})
        return msgspec.structs.replace(self, source=source, pipeline=NO_PIPELINE, fields=fields if first else None)


class Documents:
    def __init__(self, format: str | None, pipeline: str | None, zone: tzinfo | None) -> None:
        self.unparsed = 0
        self._format = format
        self._pipeline = None if pipeline == NO_PIPELINE else pipeline
        self._zone = zone
        self._host = socket.gethostname()

    def of(self, piece: Piece) -> Iterator[Event]:
        """An event's id is its place, which keeps identical lines apart, and a checksum, in case a place is reused."""
        path, token, _, replayed, _ = piece
        context = {"@timestamp": datetime.now(UTC), "host.name": self._host, "log.file.path": path}
        origin, pipeline = path or "input", self._pipeline
        parse = self._from_json if self._format == "json" else self._from_text
        for offset, raw in piece.events:
            text = raw.decode(errors="backslashreplace")
            source = parse(text, context, offset if path else None) or self._as_unparsed(text, context, offset)
            id = f"{token}-{offset:010x}-{zlib.crc32(raw):08x}"
            yield Event(origin, None, source, id, "create", None, None, None, pipeline, replayed, text, context)

    def _from_text(self, text: str, context: Fields, offset: int | None) -> bytes | None:
        line, line_break, trace = text.partition("\n")
        line = line.removesuffix("\r")
        parsed = PARSERS[self._format](line, self._zone) if self._format else {}
        if parsed is None:
            return None
        fields = {name: value for name, value in parsed.items() if value is not None and value != "-"}
        fields["message"] = parsed.get("message", line) + line_break + trace.replace("\r\n", "\n")
        return _nested(context | {"log.offset": offset} | fields)

    def _from_json(self, text: str, context: Fields, offset: int | None) -> bytes | None:
        """Values keep their spelling."""
        try:
            members: dict[str, Any] = _decode_members(text)
            if not ZONED_TIME.fullmatch(members.get("@timestamp", b"")):
                time = self._time_of(members)
                if time is None and "@timestamp" in members:
                    return None
                members["@timestamp"] = time or context["@timestamp"]
        except (msgspec.DecodeError, RecursionError):
            return None
        if "log" in members and "message" not in members and bytes(members["log"]).startswith(b'"'):
            members["message"] = members.pop("log")  # as Docker writes; in ECS, `log` is an object
        for key, name in ECS_NAMES.items():
            if key in members and name.partition(".")[0] not in members:
                members.setdefault(name, members[key])
        if "host" not in members:
            members.setdefault("host.name", self._host)
        if offset is not None and "log" not in members:
            members.setdefault("log.file.path", context["log.file.path"])
            members.setdefault("log.offset", offset)
        return _encode(members).replace(b"\n", b" ")

    def _time_of(self, members: dict[str, msgspec.Raw]) -> datetime | None:
        keys = ["@timestamp"] if "@timestamp" in members else [key for key in TIME_KEYS if key in members]
        return next(filter(None, (read_time(msgspec.json.decode(members[key]), self._zone) for key in keys)), None)

    def _as_unparsed(self, text: str, context: Fields, offset: int) -> bytes:
        self.unparsed += 1
        place = {"log.offset": offset} if context["log.file.path"] else {}
        return _nested(context | place | {"message": text, "error.message": f"not in the format [{self._format}]"})


def _nested(fields: Fields) -> bytes:
    """As JSON, with dotted names as objects. Where a name is both a value and an object, both are kept."""
    document: dict[str, Any] = {}
    for name, value in fields.items():
        if value is None:
            continue
        *parents, key = name.split(".", DEEPEST_NESTING)
        holder = document
        for parent in parents:
            holder = holder.setdefault(parent, {})
            if not isinstance(holder, dict):
                holder, key = document, name
                break
        if isinstance(holder.get(key), dict):
            holder, key = holder[key], "value"
        holder[key] = value
    return _encode(document)
