"""The ways in which logs write the time."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache

MONTHS = {name: number for number, name in enumerate(re.findall("...", "janfebmaraprmayjunjulaugsepoctnovdec"), 1)}
EARLIEST_EPOCH_SECONDS = 3e8  # 1979: a smaller number is more likely a duration
LATEST_EPOCH_SECONDS = 1e11  # a larger one counts in smaller units

_CLOCK = r"(?P<clock>\d\d:\d\d:\d\d(?:[.,]\d+)?)"
_ZONE = r"(?: ?(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)(?: [A-Z]{3,5})?)?"
_SPELLINGS = [
    re.compile(spelling, re.IGNORECASE)
    for spelling in (
        rf"(?P<year>\d{{4}})[-/](?P<month>\d\d)[-/](?P<day>\d\d)[T ]{_CLOCK}{_ZONE}",
        rf"(?P<day>\d\d?)/(?P<month>[a-z]{{3}})/(?P<year>\d{{4}}):{_CLOCK}{_ZONE}",
        rf"(?:[a-z]{{3}} )?(?P<month>[a-z]{{3}}) +(?P<day>\d\d?) {_CLOCK}{_ZONE}(?: (?P<year>\d{{4}}))?",
    )
]


def read_time(value: object, zone: tzinfo | None) -> datetime | None:
    """In UTC. A time that names no zone is in `zone`, or else in this machine's."""
    try:
        if isinstance(value, str) and not value.replace(".", "", 1).isdecimal():
            return _from_text(value, zone)
        return _from_epoch(float(value)) if isinstance(value, str | int | float) else None
    except (ValueError, OverflowError):
        return None


def _from_epoch(count: float) -> datetime | None:
    for per_second in (1, 1e3, 1e6, 1e9):
        if EARLIEST_EPOCH_SECONDS <= count / per_second < LATEST_EPOCH_SECONDS:
            return datetime.fromtimestamp(count / per_second, UTC)
    return None


@lru_cache(maxsize=64)  # neighbouring lines share their second
def _from_text(text: str, zone: tzinfo | None) -> datetime | None:
    match = next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)
    if match is None:
        return _in_utc(datetime.fromisoformat(text), zone)
    month = MONTHS.get(match["month"].lower()) or int(match["month"])
    offset = "Z" if (match["zone"] or "").isalpha() else match["zone"] or ""
    within_year = f"{month:02}-{int(match['day']):02}T{match['clock']}{offset}"
    if match["year"]:
        return _in_utc(datetime.fromisoformat(f"{match['year']}-{within_year}"), zone)
    return _most_recent(within_year, zone)


def _most_recent(within_year: str, zone: tzinfo | None) -> datetime | None:
    """For a time without a year. It may lie a little ahead, since senders' clocks and zones differ."""
    latest = datetime.now(UTC) + timedelta(days=2)
    for year in range(latest.year, latest.year - 8, -1):  # far enough back for a 29 February
        moment = read_time(f"{year}-{within_year}", zone)
        if moment and moment <= latest:
            return moment
    return None


def _in_utc(moment: datetime, zone: tzinfo | None) -> datetime:
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)
