import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tamis.connectors.shipping.documents import Documents
from tamis.connectors.shipping.events import Cutter, Piece

JAVA = "failed\njava.lang.IllegalStateException: no\n\tat a.B.c(B.java:1)\nCaused by: x.Y\n\t... 2 more"
TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1\n    f()\nKeyError: 1'
CHAINED = f"failed\n{TRACEBACK}\n\nDuring handling of the above exception, another exception occurred:\n\n{TRACEBACK}"


def document(format, line):
    piece = Piece("/a.log", "t", [(0, line if isinstance(line, bytes) else line.encode())])
    [write] = Documents(format, None, ZoneInfo("Europe/Paris")).of(piece)
    assert b"\n" not in write.source
    return dict(flattened(json.loads(write.source)))


def flattened(value, prefix=""):
    for key, member in value.items():
        yield from flattened(member, f"{prefix}{key}.") if isinstance(member, dict) else [(prefix + key, member)]


@pytest.mark.parametrize(
    ("format", "line", "expected"),
    [
        (
            "nginx",
            '::1 - ann [10/Oct/2024:13:55:36 -0700] "GET /a?b=1 HTTP/2.0" 404 12 "-" "curl/8" "extra"',
            {"@timestamp": "2024-10-10T20:55:36Z", "source.ip": "::1", "user.name": "ann", "url.path": "/a"}
            | {"url.query": "b=1", "http.response.status_code": 404, "http.request.referrer": None},
        ),
        (
            "nginx",
            '1.2.3.4 - - [10/Oct/2024:13:55:36 +0000] "\\x16\\x03" 400 0 "-" "-"',
            {"http.response.status_code": 400, "http.request.method": None},
        ),
        (
            "nginx",
            "2024/07/01 12:00:00 [error] 7#8: *9 open() failed, client: 1.2.3.4, server: x",
            {"@timestamp": "2024-07-01T10:00:00Z", "log.level": "error", "process.pid": 7, "source.ip": "1.2.3.4"},
        ),
        (
            "apache",
            'a.org:80 b.org - - [10/Oct/2024:13:55:36 +0200] "GET /\\"q HTTP/1.0" 304 -',
            {"url.domain": "a.org", "source.address": "b.org", "source.ip": None, "http.response.body.bytes": None},
        ),
        (
            "apache",
            "[Fri Sep 09 10:42:29.902022 2011] [core:error] [pid 35:tid 43] [client 1.2.3.4:56] AH1: gone",
            {"@timestamp": "2011-09-09T08:42:29.902022Z", "source.ip": "1.2.3.4", "message": "AH1: gone"},
        ),
        (
            "syslog",
            '<165>1 2003-10-11T22:14:15.003Z box app - ID47 [a@1 b="c\\]"] \ufeffhello',
            {"@timestamp": "2003-10-11T22:14:15.003000Z", "log.level": "notice", "log.syslog.facility.code": 20}
            | {"host.name": "box", "process.pid": None, "message": "hello"},
        ),
        (
            "syslog",
            "2024-01-02T03:04:05+01:00 box sshd[12]: failed\n\tat x",
            {"@timestamp": "2024-01-02T02:04:05Z", "process.name": "sshd", "message": "failed\n\tat x"},
        ),
        ("syslog", "<13>Feb 29 01:02:03 cron: ran", {"process.name": "cron", "message": "ran"}),
        (
            "logfmt",
            'ts=1700000000.5 level=warn msg="a \\"b\\"" a.b=1 a=2 empty= dry',
            {"@timestamp": "2023-11-14T22:13:20.500000Z", "log.level": "warn", "message": 'a "b"', "dry": "true"}
            | {"a.b": "1", "a.value": "2", "empty": ""},
        ),
        (
            "json",
            '{"time":1700000000123,"msg":"hi","level":"info","host":"h"}',
            {"@timestamp": "2023-11-14T22:13:20.123000Z", "message": "hi", "log.level": "info", "host.name": None},
        ),
        ("json", '{"@timestamp":"2024-01-01 10:00:00,5","a":{\n}}', {"@timestamp": "2024-01-01T09:00:00.500000Z"}),
        ("json", '{"@timestamp":"2024-01-01T00:00:00.123456789Z"}', {"@timestamp": "2024-01-01T00:00:00.123456789Z"}),
        (None, b"caf\xe9", {"message": "caf\\xe9", "log.file.path": "/a.log", "log.offset": 0}),
    ],
)
def test_fields(format, line, expected):
    fields = document(format, line)
    assert {name: fields.get(name) for name in [*expected, "error.message"]} == expected | {"error.message": None}


@pytest.mark.parametrize("days", [-300, -1, 1])
def test_a_time_without_a_year_is_the_most_recent(days):
    moment = (datetime.now(UTC) + timedelta(days=days)).replace(hour=12, microsecond=0)
    line = f"{moment.astimezone(ZoneInfo('Europe/Paris')):%b %e %H:%M:%S} box app: hello"
    assert datetime.fromisoformat(document("syslog", line)["@timestamp"]) == moment


@pytest.mark.parametrize("format", ["nginx", "apache", "syslog", "json", "logfmt"])
@pytest.mark.parametrize("line", ["just some words, x=1", "[1]", '{"@timestamp":"soon"}', '{"a":' * 5000])
def test_a_line_that_does_not_parse_is_kept(format, line):
    fields = document(format, line)
    assert (fields["message"], fields["error.message"]) == (line, f"not in the format [{format}]")


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.sampled_from(["nginx", "apache", "syslog", "json", "logfmt", None]),
    st.lists(st.sampled_from([*'{}":=. \\²', "ts", "1e999", "<13>", "Jan 99 00:00:00", "\\ud800", "log", "\r", "a"])),
)
def test_no_line_stops_the_shipper(format, parts):
    assert "@timestamp" in document(format, "".join(parts))


@pytest.mark.parametrize(
    ("first_line", "events"),
    [
        (None, ["same", "same", JAVA, CHAINED, TRACEBACK, "last"]),
        (None, ["a.BadException: x", "a.BadException: x\n\tat y"]),
        (r"^\d", ["1\nand more", "2"]),
        ("", ["a", " b"]),
    ],
)
def test_events_are_the_same_wherever_reading_pauses(first_line, events):
    cutter, data = Cutter(first_line, json=False), "\n".join(events).encode()
    for pause in range(len(data)):
        cut = cutter.ready(data[:pause], idle=False, ended=False)
        found = [*cutter.events(data[:cut], 0), *cutter.events(data[cut:], cut)]
        assert [event.decode() for _, event in found] == events
        assert all(data.startswith(event, offset) for offset, event in found)


@pytest.mark.parametrize(
    ("start", "site", "address"),
    [
        ("a.example 1.2.3.4", "a.example", "1.2.3.4"),
        ("a.example:443 2001:db8::1", "a.example", "2001:db8::1"),
        ("1.2.3.4, 10.0.0.1", None, "1.2.3.4"),
        ("2001:db8::1", None, "2001:db8::1"),
    ],
)
def test_an_access_log_may_begin_with_its_site_or_a_row_of_proxies(start, site, address):
    fields = document("nginx", f'{start} - ann lee [10/Oct/2025:13:55:36 +0000] "GET / HTTP/1.1" 200 5')
    assert [fields.get(name) for name in ("url.domain", "source.ip", "user.name")] == [site, address, "ann lee"]


def test_json_as_docker_and_nginx_write_it():
    fields = document("json", '{"log":"up\\n","time_local":"10/Oct/2025:13:55:36 +0000"}')
    assert (fields["message"], fields["@timestamp"], "log" in fields) == ("up\n", "2025-10-10T13:55:36Z", False)
