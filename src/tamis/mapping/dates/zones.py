"""Time zones, and conversion between an instant and what a zone's wall clock shows at it."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from tamis.errors import IllegalArgumentError

MILLISECOND = timedelta(milliseconds=1)
MAX_OFFSET = timedelta(hours=18)
EPOCH = datetime(1970, 1, 1)
# Python's datetimes span fewer years than dates do; beyond them a zone keeps its first or last offset.
EARLIEST = (datetime(1, 1, 3) - EPOCH) // MILLISECOND
LATEST = (datetime(9999, 12, 29) - EPOCH) // MILLISECOND

OFFSET = re.compile(r"(?:UTC|GMT|UT)?([+-])(\d|\d\d(?=:|$|\d\d))(?::?([0-5]\d)(?::?([0-5]\d))?)?", re.ASCII)


@lru_cache(maxsize=1024)
def parse_zone(name: str) -> tzinfo:
    """Reads an offset such as `+01:00`, or a region such as `Europe/Paris`."""
    if name in ("Z", "UTC", "GMT", "UT"):
        return UTC
    if match := OFFSET.fullmatch(name):
        sign, hours, minutes, seconds = match.groups("0")
        offset = timedelta(hours=int(hours), minutes=int(minutes), seconds=int(seconds))
        if offset > MAX_OFFSET:
            raise IllegalArgumentError(f"time zone offset [{name}] is not between -18:00 and +18:00")
        return timezone(-offset if sign == "-" else offset)
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise IllegalArgumentError(f"Unknown time-zone ID: {name}") from None


def to_wall_clock(instant: int, zone: tzinfo) -> int:
    """What the zone's clocks show at the instant, as milliseconds since they showed 1970-01-01T00:00."""
    if zone is UTC:
        return instant
    return instant + _offset(zone.fromutc(_as_datetime(instant, zone)))


def to_instant(wall_clock: int, zone: tzinfo, preferred_offset: int | None = None) -> int:
    """A time that the clocks skip moves forward. One that they show twice is the earlier, or the preferred offset's."""
    if zone is UTC:
        return wall_clock
    if preferred_offset is not None and to_wall_clock(wall_clock - preferred_offset, zone) == wall_clock:
        return wall_clock - preferred_offset
    return wall_clock - _offset(_as_datetime(wall_clock, zone))


def abbreviation_at(instant: int, zone: tzinfo) -> str:
    return zone.fromutc(_as_datetime(instant, zone)).tzname() or str(zone)


def _as_datetime(millis: int, zone: tzinfo) -> datetime:
    return (EPOCH + min(max(millis, EARLIEST), LATEST) * MILLISECOND).replace(tzinfo=zone)


def _offset(moment: datetime) -> int:
    return (moment.utcoffset() or timedelta()) // MILLISECOND
