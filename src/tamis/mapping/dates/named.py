"""Elasticsearch's named date formats, each as the pattern that reads it and the pattern that writes it.

Names in braces are elements that Java's pattern letters cannot spell; see `elements.EXTENSIONS`.
"""

import re

_DATE = "uuuu-MM-dd"
_ORDINAL_DATE = "uuuu-DDD"
_WEEK_DATE = "YYYY-'W'ww-e"
_SECONDS = "HH:mm:ss"
_MILLIS = "HH:mm:ss.{fraction}"
_TIME = "HH:mm:ss.{fraction}{zone}"
_TIME_NO_MILLIS = "HH:mm:ss{zone}"
_BASIC_TIME = "HHmmss.{fraction}{zone}"
_BASIC_TIME_NO_MILLIS = "HHmmss{zone}"
_OPTIONAL_TIME = "{year}[-MM[-dd]]['T'[HH[:mm[:ss[.{fraction}][,{fraction}]]][{zone}]]]"

# Each of these is `strict_NAME`. Plain `NAME` also reads numbers that lack their leading zeros.
_STRICT = {
    "date": _DATE,
    "date_hour": f"{_DATE}'T'HH",
    "date_hour_minute": f"{_DATE}'T'HH:mm",
    "date_hour_minute_second": f"{_DATE}'T'{_SECONDS}",
    "date_hour_minute_second_fraction": f"{_DATE}'T'{_MILLIS}",
    "date_hour_minute_second_millis": f"{_DATE}'T'{_MILLIS}",
    "date_optional_time": f"{_DATE}'T'{_TIME}",
    "date_time": f"{_DATE}'T'{_TIME}",
    "date_time_no_millis": f"{_DATE}'T'{_TIME_NO_MILLIS}",
    "hour": "HH",
    "hour_minute": "HH:mm",
    "hour_minute_second": _SECONDS,
    "hour_minute_second_fraction": _MILLIS,
    "hour_minute_second_millis": _MILLIS,
    "ordinal_date": _ORDINAL_DATE,
    "ordinal_date_time": f"{_ORDINAL_DATE}'T'{_TIME}",
    "ordinal_date_time_no_millis": f"{_ORDINAL_DATE}'T'{_TIME_NO_MILLIS}",
    "time": _TIME,
    "time_no_millis": _TIME_NO_MILLIS,
    "t_time": f"'T'{_TIME}",
    "t_time_no_millis": f"'T'{_TIME_NO_MILLIS}",
    "week_date": _WEEK_DATE,
    "week_date_time": f"{_WEEK_DATE}'T'{_TIME}",
    "week_date_time_no_millis": f"{_WEEK_DATE}'T'{_TIME_NO_MILLIS}",
    "weekyear": "YYYY",
    "weekyear_week": "YYYY-'W'ww",
    "weekyear_week_day": _WEEK_DATE,
    "year": "uuuu",
    "year_month": "uuuu-MM",
    "year_month_day": _DATE,
}

_BASIC = {
    "basic_date": "uuuuMMdd",
    "basic_date_time": f"uuuuMMdd'T'{_BASIC_TIME}",
    "basic_date_time_no_millis": f"uuuuMMdd'T'{_BASIC_TIME_NO_MILLIS}",
    "basic_ordinal_date": "uuuuDDD",
    "basic_ordinal_date_time": f"uuuuDDD'T'{_BASIC_TIME}",
    "basic_ordinal_date_time_no_millis": f"uuuuDDD'T'{_BASIC_TIME_NO_MILLIS}",
    "basic_time": _BASIC_TIME,
    "basic_time_no_millis": _BASIC_TIME_NO_MILLIS,
    "basic_t_time": f"'T'{_BASIC_TIME}",
    "basic_t_time_no_millis": f"'T'{_BASIC_TIME_NO_MILLIS}",
    "basic_week_date": "YYYY'W'wwe",
    "basic_week_date_time": f"YYYY'W'wwe'T'{_BASIC_TIME}",
    "basic_week_date_time_no_millis": f"YYYY'W'wwe'T'{_BASIC_TIME_NO_MILLIS}",
}

# The formats that read more than they write.
_READS = {
    "date_optional_time": _OPTIONAL_TIME,
    "date_time": f"{_DATE}'T'HH:mm:ss[.{{fraction}}]{{zone}}",
    "ordinal_date_time": f"{_ORDINAL_DATE}'T'HH:mm[:ss.{{fraction}}]{{zone}}",
}


def _unpadded(pattern: str) -> str:
    return re.sub(r"([YMdDwHms])\1+", r"\1", re.sub("uuuu|{year}", "{short_year}", pattern))


NAMED_PATTERNS: dict[str, tuple[str, str]] = {
    **{f"strict_{name}": (_READS.get(name, pattern), pattern) for name, pattern in _STRICT.items()},
    **{name: (_unpadded(_READS.get(name, pattern)), pattern) for name, pattern in _STRICT.items()},
    "date": ("{short_year}[-M[-d]]", _DATE),
    "date_time": ("{short_year}-M-d'T'H:m[:s[.{fraction}]]{zone}", _STRICT["date_time"]),
    "date_time_no_millis": ("{short_year}-M-d'T'H:m[:s][{zone}]", _STRICT["date_time_no_millis"]),
    "strict_year_month_day": ("{year}[-MM[-dd]]", _DATE),
    **{name: (pattern, pattern) for name, pattern in _BASIC.items()},
    **{f"strict_{name}": (pattern, pattern) for name, pattern in _BASIC.items() if "week" in name},
    "strict_date_optional_time_nanos": (_OPTIONAL_TIME, f"{_DATE}'T'HH:mm:ss.{{exact_fraction}}{{zone}}"),
    "iso8601": (_OPTIONAL_TIME, _STRICT["date_optional_time"]),
}
