"""Dates as Elasticsearch reads and writes them: named formats, Java patterns, date math and time zones.

An instant is an int of milliseconds since 1970-01-01T00:00Z. Everything here raises a 400 error on bad input.
"""

from tamis.mapping.dates.arithmetic import parse_date_math
from tamis.mapping.dates.formats import DEFAULT_PATTERN, DateFormat, date_format
from tamis.mapping.dates.zones import parse_zone

__all__ = ["DEFAULT_PATTERN", "DateFormat", "date_format", "parse_date_math", "parse_zone"]
