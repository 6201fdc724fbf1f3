from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tamis.errors import IllegalArgumentError, ParseError
from tamis.mapping.dates import DEFAULT_PATTERN, date_format, parse_date_math, parse_zone
from tamis.mapping.dates.named import NAMED_PATTERNS

ISO = date_format(DEFAULT_PATTERN)
seeded = settings(derandomize=True, deadline=None)


def millis(iso: str) -> int:
    return (datetime.fromisoformat(iso) - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(milliseconds=1)


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (DEFAULT_PATTERN, "2024", "2024-01-01T00:00Z"),
        (DEFAULT_PATTERN, "2024-02-29T10", "2024-02-29T10:00Z"),
        (DEFAULT_PATTERN, "2024-02-29T10:11:12,5+0100", "2024-02-29T09:11:12.500Z"),
        (DEFAULT_PATTERN, "2024-02-29T10:11:12.123456789Z", "2024-02-29T10:11:12.123Z"),
        (DEFAULT_PATTERN, "2024-07-01T12:00:00Europe/Paris", "2024-07-01T10:00Z"),
        (DEFAULT_PATTERN, "1709210096789", "2024-02-29T12:34:56.789Z"),
        (DEFAULT_PATTERN, "-250", "1969-12-31T23:59:59.750Z"),
        (DEFAULT_PATTERN, "-1000", "1969-12-31T23:59:59Z"),
        ("epoch_second", "-1.5", "1969-12-31T23:59:58.500Z"),
        ("date_optional_time", "2024-2-9T1:2:3", "2024-02-09T01:02:03Z"),
        ("date_optional_time||epoch_millis", "123456", "1970-01-01T00:02:03.456Z"),
        ("basic_date_time", "20240229T101112.000-05:00", "2024-02-29T15:11:12Z"),
        ("strict_ordinal_date", "2024-366", "2024-12-31T00:00Z"),
        ("week_date", "2020-W53-7", "2021-01-03T00:00Z"),
        ("hour_minute", "10:11", "1970-01-01T10:11Z"),
        ("yyyy/MM/dd||dd.MM.yy", "04.03.22", "2022-03-04T00:00Z"),
        ("yyyyMMddHHmmssSSS", "20240229101112345", "2024-02-29T10:11:12.345Z"),
        ("yyyy-MM-dd Hmm", "2024-02-29 905", "2024-02-29T09:05Z"),
        ("dd/MMM/yyyy:HH:mm:ss Z", "10/Oct/2000:13:55:36 -0700", "2000-10-10T20:55:36Z"),
        ("EEE, d MMMM yyyy h:mm a z", "Thu, 4 January 2024 12:04 AM EST", "2024-01-04T05:04Z"),
        ("yyyy-MM-dd['T'HH[:mm]][XXX]", "2024-02-29+02:00", "2024-02-28T22:00Z"),
        ("yyyy-MM-dd 'at' HH 'o''clock'", "2024-02-29 at 17 o'clock", "2024-02-29T17:00Z"),
    ],
)
def test_reads(pattern, text, expected):
    assert date_format(pattern).parse(text) == millis(expected)


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        (DEFAULT_PATTERN, ""),
        (DEFAULT_PATTERN, "2023-02-29"),
        (DEFAULT_PATTERN, "2024-1-5"),
        (DEFAULT_PATTERN, "2024-01-05 10:11"),
        (DEFAULT_PATTERN, "2024-01-05T24:00:00"),
        (DEFAULT_PATTERN, "2024-01-05T10:11:12+19:00"),
        (DEFAULT_PATTERN, "2024-01-05T10:11:12Europe/Atlantis"),
        (DEFAULT_PATTERN, "２０２４"),
        (DEFAULT_PATTERN, "9223372036854775808"),
        ("strict_ordinal_date", "2023-366"),
        ("EEE yyyy-MM-dd", "Mon 2024-01-05"),
        ("yyyy-MM-dd hh:mm a", "2024-01-05 13:00 PM"),
    ],
)
def test_refuses(pattern, text):
    with pytest.raises(IllegalArgumentError, match="failed to parse date field"):
        date_format(pattern).parse(text)


@pytest.mark.parametrize("pattern", ["", "yyyy||", "yyyy-jj", "yyyy]", "yyyy 'at", "{zone}", "ddd", "[" * 100])
def test_refuses_an_invalid_pattern(pattern):
    with pytest.raises(IllegalArgumentError, match="Invalid format"):
        date_format(pattern)


@pytest.mark.parametrize(
    ("pattern", "zone", "expected"),
    [
        (DEFAULT_PATTERN, "Z", "2024-02-29T12:34:56.789Z"),
        (DEFAULT_PATTERN, "Asia/Kolkata", "2024-02-29T18:04:56.789+05:30"),
        ("epoch_second", "+01:00", "1709210096.789"),
        ("basic_week_date", "Z", "2024W094"),
        ("EEEE d MMM yy, h:mm a z", "America/New_York", "Thursday 29 Feb 24, 7:34 AM EST"),
        ("yyyy QQQ DDD kk X VV", "Pacific/Auckland", "2024 Q1 061 01 +13 Pacific/Auckland"),
    ],
)
def test_writes(pattern, zone, expected):
    assert date_format(pattern).format(1709210096789, parse_zone(zone)) == expected


def test_writes_years_beyond_four_digits():
    assert ISO.format(2**63 - 1) == "+292278994-08-17T07:12:55.807Z"
    assert ISO.format(-(2**63)) == "-292275055-05-16T16:47:04.192Z"


@seeded
@given(st.datetimes(timezones=st.just(UTC)))
def test_iso_dates_agree_with_python(moment):
    text = moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    assert ISO.parse(text) == millis(text)
    assert ISO.format(millis(text)) == text


@seeded
@given(st.integers(-(2**63), 2**63 - 1))
def test_any_instant_survives_writing_and_reading(instant):
    for notation in (ISO, date_format("epoch_second")):
        assert notation.parse(notation.format(instant)) == instant


@pytest.mark.parametrize("name", NAMED_PATTERNS)
def test_a_named_format_reads_what_it_writes(name):
    named = date_format(name)
    text = named.format(1709210096789)
    assert named.format(named.parse(text)) == text


@pytest.mark.parametrize(
    ("text", "zone", "down", "up"),
    [
        ("2024-02-10", "Z", "2024-02-10T00:00Z", "2024-02-10T23:59:59.999Z"),
        ("2024-02", "+01:00", "2024-01-31T23:00Z", "2024-02-01T22:59:59.999Z"),
        ("2024-02-10T10:00Z", "+01:00", "2024-02-10T10:00Z", "2024-02-10T10:00:59.999Z"),
        ("1000000", "+01:00", "1970-01-01T00:16:40Z", "1970-01-01T00:16:40Z"),
        ("2024-01-31||+1M", "Z", "2024-02-29T00:00Z", "2024-02-29T00:00Z"),
        ("2024-02-10||/w", "Z", "2024-02-05T00:00Z", "2024-02-11T23:59:59.999Z"),
        ("now-1y/M", "Z", "2023-06-01T00:00Z", "2023-06-30T23:59:59.999Z"),
        ("now+h/h", "Asia/Kolkata", "2024-06-15T12:30Z", "2024-06-15T13:29:59.999Z"),
        ("2023-11-05T12:00||/d", "America/Chicago", "2023-11-05T05:00Z", "2023-11-06T05:59:59.999Z"),
        ("2023-11-05T01:30-06:00||/h", "America/Chicago", "2023-11-05T07:00Z", "2023-11-05T07:59:59.999Z"),
        ("2023-03-11T02:30||+1d", "America/Chicago", "2023-03-12T08:30Z", "2023-03-12T08:30Z"),
    ],
)
def test_date_math(text, zone, down, up):
    now = millis("2024-06-15T12:00Z")
    assert parse_date_math(text, ISO, now, zone=parse_zone(zone)) == millis(down)
    assert parse_date_math(text, ISO, now, zone=parse_zone(zone), round_up=True) == millis(up)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("now+1", "truncated"),
        ("now+1x", "unit"),
        ("now*2d", "operator"),
        ("now" + "+1d" * 67, "at most"),
        ("now/2d", "single unit"),
        ("now+9999999999y", "range of dates"),
        ("soon||+1d", "failed to parse date field"),
    ],
)
def test_bad_date_math(text, reason):
    with pytest.raises(ParseError, match=reason):
        parse_date_math(text, ISO, 0)


@pytest.mark.parametrize("name", ["", "Europe", "Mars/Olympus", "../UTC", "+25:00", "+1:2"])
def test_unknown_zone(name):
    with pytest.raises(IllegalArgumentError):
        parse_zone(name)
