"""Date math: `now-1d/d`, `2024-02-29||+1y`."""

import re
from datetime import UTC, tzinfo

from tamis.errors import IllegalArgumentError, ParseError
from tamis.mapping.dates import gregorian
from tamis.mapping.dates.formats import INSTANTS, DateFormat
from tamis.mapping.dates.gregorian import DAY, HOUR, MINUTE, NANOS_PER_MILLI, SECOND
from tamis.mapping.dates.zones import to_instant, to_wall_clock

STEP = re.compile(r"(.)([0-9]{0,10})(.?)", re.DOTALL)
MAX_MATH_LENGTH = 200
CLOCK_UNITS = {"h": HOUR, "H": HOUR, "m": MINUTE, "s": SECOND}
DAYS_IN_UNIT = {"d": 1, "w": 7}
MONTHS_IN_UNIT = {"M": 1, "y": 12}
UNITS = {*CLOCK_UNITS, *DAYS_IN_UNIT, *MONTHS_IN_UNIT}


def parse_date_math(text: str, date_format: DateFormat, now: int, *, round_up: bool = False, zone: tzinfo = UTC) -> int:
    """Reads a date, with or without math. `round_up` makes rounding and missing parts give the last millisecond."""
    return parse_nano_math(text, date_format, now, round_up=round_up, zone=zone) // NANOS_PER_MILLI


def parse_nano_math(text: str, date_format: DateFormat, now: int, *, round_up: bool = False, zone: tzinfo = UTC) -> int:
    """The same in nanoseconds, though `now` is in milliseconds."""
    if text.startswith("now"):
        return _apply_to_nanos(now * NANOS_PER_MILLI, text.removeprefix("now"), round_up, zone)
    anchor, separator, steps = text.partition("||")
    try:
        nanos = date_format.parse_nanos(anchor, round_up=round_up and not separator, zone=zone)
    except IllegalArgumentError as error:
        raise ParseError(f"{error.reason}: [{error.reason}]") from error
    return _apply_to_nanos(nanos, steps, round_up, zone) if steps else nanos


def _apply_to_nanos(nanos: int, steps: str, round_up: bool, zone: tzinfo) -> int:
    instant, rest = divmod(nanos, NANOS_PER_MILLI)
    if "/" in steps:
        rest = NANOS_PER_MILLI - 1 if round_up else 0
    return _apply_steps(instant, steps, round_up, zone) * NANOS_PER_MILLI + rest


def _apply_steps(instant: int, steps: str, round_up: bool, zone: tzinfo) -> int:
    if len(steps) > MAX_MATH_LENGTH:
        raise ParseError(f"date math may have at most [{MAX_MATH_LENGTH}] characters")
    for operator, digits, unit in STEP.findall(steps):
        if operator not in "+-/":
            raise ParseError(f"operator not supported for date math [{steps}]")
        if not unit:
            raise ParseError(f"truncated date math [{steps}]")
        if unit not in UNITS:
            raise ParseError(f"unit [{unit}] not supported for date math [{steps}]")
        count = int(digits or 1)
        if operator != "/":
            instant = _add(instant, count if operator == "+" else -count, unit, zone)
        elif count != 1:
            raise ParseError(f"rounding `/` can only be used on single unit types [{steps}]")
        elif round_up:
            instant = _add(_round_down(instant, unit, zone), 1, unit, zone) - 1
        else:
            instant = _round_down(instant, unit, zone)
        if instant not in INSTANTS:
            raise ParseError(f"date math [{steps}] leaves the range of dates")
    return instant


def _add(instant: int, count: int, unit: str, zone: tzinfo) -> int:
    """Hours and smaller units are elapsed time; days and larger ones keep the time of day across a clock change."""
    if unit in CLOCK_UNITS:
        return instant + count * CLOCK_UNITS[unit]
    wall_clock = to_wall_clock(instant, zone)
    days, time_of_day = divmod(wall_clock, DAY)
    if unit in DAYS_IN_UNIT:
        days += count * DAYS_IN_UNIT[unit]
    else:
        days = gregorian.add_months(days, count * MONTHS_IN_UNIT[unit])
    return to_instant(days * DAY + time_of_day, zone, preferred_offset=wall_clock - instant)


def _round_down(instant: int, unit: str, zone: tzinfo) -> int:
    wall_clock = to_wall_clock(instant, zone)
    if unit in CLOCK_UNITS:
        start = wall_clock - wall_clock % CLOCK_UNITS[unit]
    else:
        start = _first_day(wall_clock // DAY, unit) * DAY
    return to_instant(start, zone, preferred_offset=wall_clock - instant)


def _first_day(days: int, unit: str) -> int:
    if unit == "d":
        return days
    if unit == "w":
        _, _, weekday = gregorian.to_week_date(days)
        return days - weekday + 1
    year, month, _ = gregorian.to_date(days)
    return gregorian.from_date(year, month if unit == "M" else 1, 1)
