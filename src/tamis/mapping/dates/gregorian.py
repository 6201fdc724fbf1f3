"""The Gregorian calendar for any year, on days counted from 1970-01-01.

Python's dates end at the year 9999, but the calendar repeats every 400 years, weekdays included. Invalid dates raise
ValueError.
"""

import calendar
from datetime import date

NANOS_PER_MILLI = 1_000_000
SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

CYCLE_YEARS = 400
CYCLE_DAYS = 146_097
BASE_YEAR = 2000  # any date stands for one of the cycle that starts here
EPOCH_ORDINAL = date(1970, 1, 1).toordinal()
BASE_DAY = date(BASE_YEAR, 1, 1).toordinal() - EPOCH_ORDINAL


def from_date(year: int, month: int, day: int) -> int:
    cycles, year_of_cycle = divmod(year - BASE_YEAR, CYCLE_YEARS)
    return date(BASE_YEAR + year_of_cycle, month, day).toordinal() - EPOCH_ORDINAL + cycles * CYCLE_DAYS


def from_ordinal_date(year: int, day_of_year: int) -> int:
    if not 1 <= day_of_year <= 365 + calendar.isleap(year):
        raise ValueError(f"year {year} has no day {day_of_year}")
    return from_date(year, 1, 1) + day_of_year - 1


def from_week_date(week_year: int, week: int, weekday: int) -> int:
    cycles, year_of_cycle = divmod(week_year - BASE_YEAR, CYCLE_YEARS)
    stand_in = date.fromisocalendar(BASE_YEAR + year_of_cycle, week, weekday)
    return stand_in.toordinal() - EPOCH_ORDINAL + cycles * CYCLE_DAYS


def to_date(days: int) -> tuple[int, int, int]:
    """The year, month and day."""
    stand_in, extra_years = _stand_in(days)
    return stand_in.year + extra_years, stand_in.month, stand_in.day


def to_week_date(days: int) -> tuple[int, int, int]:
    """The ISO week-based year, the week, and the weekday from 1 for Monday."""
    stand_in, extra_years = _stand_in(days)
    week_year, week, weekday = stand_in.isocalendar()
    return week_year + extra_years, week, weekday


def add_months(days: int, months: int) -> int:
    """The day of the month stays, unless the new month is too short for it."""
    year, month, day = to_date(days)
    year, months_past = divmod(year * 12 + month - 1 + months, 12)
    _, month_length = calendar.monthrange(year, months_past + 1)
    return from_date(year, months_past + 1, min(day, month_length))


def _stand_in(days: int) -> tuple[date, int]:
    cycles, day_of_cycle = divmod(days - BASE_DAY, CYCLE_DAYS)
    return date.fromordinal(EPOCH_ORDINAL + BASE_DAY + day_of_cycle), cycles * CYCLE_YEARS
