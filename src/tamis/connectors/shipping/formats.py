"""Reads a line of text into the fields of the Elastic Common Schema (ECS)."""

import ipaddress
import json
import re
from collections.abc import Callable
from datetime import datetime, tzinfo
from functools import lru_cache
from typing import Any

from tamis.connectors.shipping.times import read_time

Fields = dict[str, Any]  # by dotted name; None and "-" stand for no value
Parser = Callable[[str, tzinfo | None], Fields | None]

TIME_KEYS = ("@timestamp", "timestamp", "time", "ts", "t", "@t", "asctime", "time_local", "time_iso8601")
ECS_NAMES = {"msg": "message", "level": "log.level", "lvl": "log.level"}
LOGFMT_NAMES = ECS_NAMES | {"err": "error.message", "error": "error.message", "host": "host.name"}
SEVERITIES = ("emergency", "alert", "critical", "error", "warning", "notice", "informational", "debug")

_QUOTED = r'(?:[^"\\]++|\\.)*+'
_ACCESS = re.compile(
    r"(?:(?P<site>[^\s,:]++)(?::\d+ | (?=[\da-f]*+[.:][\da-f.:]++,? )))?"  # with its port, or before an address
    r"(?P<client>[^\s,]++)(?:, ?[^\s,]++)*+ "  # then any proxies, as in X-Forwarded-For
    r"\S+ (?P<user>[^\[]+) \[(?P<time>[^\]]+)\] "
    rf'"(?P<request>{_QUOTED})" (?P<status>\d{{3}}) (?:(?P<bytes>\d{{1,18}})|-)'
    rf'(?: "(?P<referrer>{_QUOTED})" "(?P<agent>{_QUOTED})")?(?:\s|$)'
)
_REQUEST = re.compile(r"(?P<method>[A-Z_-]+) (?P<url>.+?)(?: HTTP/(?P<version>[\d.]+))?")
_NGINX_ERROR = re.compile(
    r"(?P<time>\d{4}/\d\d/\d\d \S+) \[(?P<level>\w+)\] (?P<pid>\d{1,18})#(?P<thread>\d{1,18}): (?:\*\d+ )?"
    r"(?P<message>(?:.*?, client: (?P<client>[^,]+))?.*)"
)
_APACHE_ERROR = re.compile(
    r"\[(?P<time>[^\]]+)\] \[(?:[\w-]*:)?(?P<level>\w+)\] (?:\[pid (?P<pid>\d{1,18})(?::tid (?P<thread>\d{1,18}))?\] )?"
    r"(?:\[client (?P<client>[\d.]+(?=[:\]])|\S+(?=:\d+\]))(?::\d+)?\] )?(?P<message>.*)"
)
_SYSLOG_5424 = re.compile(
    r"<(?P<priority>\d{1,3})>1 (?P<time>\S+) (?P<host>\S+) (?P<program>\S+) (?P<pid>\S+) (?P<kind>\S+) "
    rf'(?:-|(?P<data>(?:\[(?:[^"\]]++|"{_QUOTED}")*+\])++))(?: \ufeff?(?P<message>.*))?$'
)
_SYSLOG_3164 = re.compile(
    r"(?:<(?P<priority>\d{1,3})>)?(?P<time>\w{3} +\d\d? [\d:.]{8,}|\d{4}-\d\d-\d\dT\S+) (?:(?P<host>\S*[^\s:]) )?"
    r"(?:(?P<program>[^\s:\[]+)(?:\[(?P<pid>[^\]]+)\])?: ?)?(?P<message>.*)"
)
_LOGFMT_PAIR = re.compile(rf'\s*+([^\s="]++)(?:=(?:("{_QUOTED}")|([^\s"]\S*+|)))?(?!\S)\s*+')


def nginx(line: str, zone: tzinfo | None) -> Fields | None:
    return _access(line, zone) or _server_error(_NGINX_ERROR.match(line), zone)


def apache(line: str, zone: tzinfo | None) -> Fields | None:
    return _access(line, zone) or _server_error(_APACHE_ERROR.match(line), zone)


def syslog(line: str, zone: tzinfo | None) -> Fields | None:
    if not (match := _SYSLOG_5424.match(line) or _SYSLOG_3164.match(line)):
        return None
    time = read_time(match["time"], zone)
    if time is None and match["time"] != "-":
        return None
    parts = match.groupdict()
    fields = {
        "@timestamp": time,
        "message": parts["message"] or "",
        "host.name": parts["host"],
        "host.hostname": parts["host"],
        "process.name": parts["program"],
        "process.pid": _number(parts["pid"]),
        "log.syslog.msgid": parts.get("kind"),
        "event.original": line if parts.get("data") else None,  # a sender must not choose the names of fields
    }
    if parts["priority"]:
        facility, severity = divmod(int(parts["priority"]), len(SEVERITIES))
        fields["log.level"] = SEVERITIES[severity]
        fields["log.syslog.priority"] = int(parts["priority"])
        fields["log.syslog.facility.code"] = facility
        fields["log.syslog.severity.code"] = severity
    return fields


def logfmt(line: str, zone: tzinfo | None) -> Fields | None:
    pairs: list[tuple[str, str | None]] = []
    end = 0
    while end < len(line) and (pair := _LOGFMT_PAIR.match(line, end)):
        pairs.append((pair[1], _unquoted(pair[2]) if pair[2] else pair[3]))
        end = pair.end()
    flags = sum(value is None for _, value in pairs)
    if end < len(line) or 2 * flags >= len(pairs):  # prose, with perhaps a pair in it
        return None
    fields: Fields = {}
    for key, value in pairs:
        name, text = LOGFMT_NAMES.get(key, key), "true" if value is None else value
        if key in TIME_KEYS and "@timestamp" not in fields and (time := read_time(text, zone)):
            fields["@timestamp"] = time
        elif key == "@timestamp":
            return None
        else:
            fields[name] = f"{fields[name]} {text}" if name in fields else text
    return fields


PARSERS: dict[str, Parser] = {"nginx": nginx, "apache": apache, "syslog": syslog, "logfmt": logfmt}


def _access(line: str, zone: tzinfo | None) -> Fields | None:
    if not (match := _ACCESS.match(line)) or not (time := read_time(match["time"], zone)):
        return None
    fields = _from_client(time, match["client"]) | {
        "user.name": match["user"],
        "url.domain": match["site"],
        "http.request.referrer": match["referrer"],
        "http.response.status_code": int(match["status"]),
        "http.response.body.bytes": _number(match["bytes"]),
        "user_agent.original": match["agent"],
    }
    if request := _REQUEST.fullmatch(match["request"]):
        path, _, query = request["url"].partition("?")
        fields |= {"http.request.method": request["method"], "http.version": request["version"]}
        fields |= {"url.original": request["url"], "url.path": path, "url.query": query or None}
    return fields


def _server_error(match: re.Match[str] | None, zone: tzinfo | None) -> Fields | None:
    if not match or not (time := read_time(match["time"], zone)):
        return None
    return _from_client(time, match["client"]) | {
        "message": match["message"],
        "log.level": match["level"],
        "process.pid": _number(match["pid"]),
        "process.thread.id": _number(match["thread"]),
    }


def _from_client(time: datetime, address: str | None) -> Fields:
    return {"@timestamp": time, "source.address": address, "source.ip": address and _ip(address)}


@lru_cache(maxsize=4096)
def _ip(address: str) -> str | None:
    try:
        return str(ipaddress.ip_address(address))
    except ValueError:
        return None


def _number(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) <= 18 else None


def _unquoted(quoted: str) -> str:
    try:
        return str(json.loads(quoted, strict=False)).encode(errors="backslashreplace").decode()
    except ValueError:
        return quoted[1:-1]
