from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tamis.errors import TamisError
from tamis.ingest import expressions
from tamis.ingest.grok.expansion import Expansion
from tamis.ingest.grok.library import ECS_MODES, standard_patterns
from tests.ingest.trials import made, outcome, results

ACCESS = '10.0.0.1 - bob [10/Oct/2000:13:55:36 -0700] "GET /a.gif HTTP/1.0" 200 2326 "-" "curl/8"'


def test_an_access_log_line():
    assert made("grok", ACCESS, patterns=["%{COMBINEDAPACHELOG}"]) == {
        **{"clientip": "10.0.0.1", "ident": "-", "auth": "bob", "timestamp": "10/Oct/2000:13:55:36 -0700"},
        **{"verb": "GET", "request": "/a.gif", "httpversion": "1.0", "response": "200", "bytes": "2326"},
        **{"referrer": '"-"', "agent": '"curl/8"'},
    }
    assert made("grok", ACCESS, patterns=["%{COMBINEDAPACHELOG}"], ecs_compatibility="v1") == {
        **{"source": {"address": "10.0.0.1"}, "user": {"name": "bob"}, "timestamp": "10/Oct/2000:13:55:36 -0700"},
        "http": {
            "request": {"method": "GET"},
            "version": "1.0",
            "response": {"status_code": 200, "body": {"bytes": 2326}},
        },
        **{"url": {"original": "/a.gif"}, "user_agent": {"original": "curl/8"}},
    }


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        ("%{NUMBER:a:int} %{NUMBER:b.c:float} %{WORD:d:boolean}", "1 0.1 TRUE", {"a": 1, "b": {"c": 0.1}, "d": True}),
        ("%{WORD:a} %{WORD:a}", "x y", {"a": ["x", "y"]}),
        (r"(?<a.b>\h+)(-)\k<a.b>[(]", "zfa-fa(", {"a": {"b": "fa"}}),
        ("^b%{GREEDYDATA:a}", "a\nbc\nd", {"a": "c"}),
        ("(?m)b%{GREEDYDATA:a}", "bc\nd", {"a": "c\nd"}),
        ("%{INT:a}", "x", "Provided Grok expressions do not match field value: [x]"),
    ],
)
def test_the_dialect(pattern, text, expected):
    assert made("grok", text, patterns=[pattern]) == expected


@pytest.mark.parametrize("mode", ECS_MODES)
def test_every_standard_pattern_refers_to_known_ones(mode):
    patterns = standard_patterns(mode)
    assert all("%{" not in Expansion(patterns).expand(f"%{{{name}}}") for name in patterns)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.ip_addresses(), min_size=5, max_size=5))
def test_any_address_is_found_whole(addresses):
    texts = [text for address in addresses for text in (address.compressed, address.exploded)]
    found = results([{"grok": {"field": "m", "patterns": ["%{IP:ip}"]}}], [{"m": f"to {text} now"} for text in texts])
    assert [each["doc"]["_source"]["ip"] for each in found] == texts


@pytest.mark.parametrize(
    ("definitions", "problem"),
    [
        ({"A": "%{B}", "B": "%{A}"}, "circular reference"),
        ({"A": "%{P0}", "P40": "x"} | {f"P{n}": f"%{{P{n + 1}}}" * 2 for n in range(40)}, "longer than"),
    ],
)
def test_patterns_cannot_expand_without_end(definitions, problem):
    with pytest.raises(TamisError, match=problem):
        made("grok", "x", patterns=["%{A}"], pattern_definitions=definitions)


def test_a_slow_pattern_is_finished_in_linear_time():
    assert made("grok", "a" * 60 + "!b", patterns=["(?:(a|aa)+$|(?<last>b))"]) == {"last": "b"}


def test_a_slow_pattern_that_needs_backtracking_is_given_up(monkeypatch):
    monkeypatch.setattr(expressions, "seconds_for", lambda _: 0.01)
    slow = {"grok": {"field": "m", "patterns": ["(?<!x)(a|aa)+$"]}}
    reasons = [each["error"]["reason"] for each in results([slow], [{"m": "a" * 80 + "!"}] * 5)]
    assert ["interrupted" in reason for reason in reasons] == [True, True, True, False, False]
    assert "given up" in reasons[-1]


@pytest.mark.parametrize(
    ("value", "options", "expected"),
    [
        ("2020-01-02T03:04:05.678912+01:00", {"formats": ["UNIX", "ISO8601"]}, "2020-01-02T02:04:05.678Z"),
        (1600000000.123, {"formats": ["UNIX"]}, "2020-09-13T12:26:40.123Z"),
        (-1, {"formats": ["UNIX_MS"]}, "1969-12-31T23:59:59.999Z"),
        ("4000000050d506482dbdf024", {"formats": ["TAI64N"]}, "2012-12-22T01:00:46.767Z"),
        ("12/06/2010", {"formats": ["dd/MM/yyyy"], "timezone": "Europe/Paris"}, "2010-06-12T00:00:00.000+02:00"),
        ("2020-33", {"formats": ["YYYY-ww"]}, "2020-08-10T00:00:00.000Z"),
        ("2020 Mar  7", {"formats": ["yyyy MMM ppd"]}, "2020-03-07T00:00:00.000Z"),
        ("mar. 12 janv. 2010", {"formats": ["EEE dd MMM yyyy"], "locale": "fr_FR"}, "2010-01-12T00:00:00.000Z"),
        ("1 Okt 2010", {"formats": ["d MMM yyyy"], "locale": "de-ZZ"}, "2010-10-01T00:00:00.000Z"),
        ("1 července 2010", {"formats": ["d MMMM yyyy"], "locale": "cs"}, "2010-07-01T00:00:00.000Z"),
        ("1 січня 2010", {"formats": ["d MMMM yyyy"], "locale": "uk"}, "2010-01-01T00:00:00.000Z"),
        ("2010年11月 午後3", {"formats": ["yyyy年MMM ah"], "locale": "ja"}, "2010-11-01T15:00:00.000Z"),
        ("2020-33", {"formats": ["YYYY-ww"], "locale": "en-US"}, "2020-08-09T00:00:00.000Z"),
        ("2020-01-02T03:04:05.000000006Z", {"formats": ["ISO8601"], "output_format": "ss.SSSSSSSSS"}, "05.000000006"),
    ],
)
def test_dates(value, options, expected):
    assert made("date", value, **options) == {"@timestamp": expected}


def test_dates_that_do_not_exist_or_lack_a_year_or_bring_their_zone():
    assert made("date", "03:04:61", formats=["HH:mm:ss"]) == "unable to parse date [03:04:61]"
    before = datetime.now(UTC).year
    assert before <= int(made("date", "Mar 7", formats=["MMM d"])["@timestamp"][:4]) <= datetime.now(UTC).year
    date = {"date": {"field": "m", "formats": ["yyyy"], "timezone": "{{zone}}"}}
    assert outcome([date], {"m": "2020", "zone": "+09:00"})["@timestamp"] == "2020-01-01T00:00:00.000+09:00"


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.integers(0, 2**31), min_size=1, max_size=5))
def test_dates_agree_with_python(seconds):
    moments = [datetime.fromtimestamp(second + later, UTC) for second in seconds for later in (0, 1, 60)]
    date = {"date": {"field": "m", "formats": ["dd/MM/yyyy:HH:mm:ss Z"], "timezone": "America/New_York"}}
    found = results([date], [{"m": f"{moment:%d/%m/%Y:%H:%M:%S %z}"} for moment in moments])
    expected = [moment.astimezone(ZoneInfo("America/New_York")).isoformat("T", "milliseconds") for moment in moments]
    assert [each["doc"]["_source"]["@timestamp"] for each in found] == expected
