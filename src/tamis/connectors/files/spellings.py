"""The ways in which a table's cell can spell a number, a date or a boolean."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import partial


@dataclass(frozen=True, eq=False)
class Spelling:
    field_type: str
    fits: Callable[[str], object]
    convert: Callable[[str], object]
    convention: str | None = None  # the decimal mark, or the order of day and month, that it presumes


# What spreadsheets, databases and statistics programs write for no value. In a text column these stay text.
NO_VALUE = frozenset(
    {"", "-", "--", "–", "—", "?", "\\N", "NA", "N/A", "n/a", "n.a.", "NaN", "nan", "NaT", "NULL", "null", "None"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
)

# Numbers. A leading zero, or a plus before many digits, marks a code: a postcode, an account, a telephone.
SIGN = r"(?:[-−]|\+(?![0-9]{7}))?"
GROUP_SPACES = " \u00a0\u202f'’"
NOT_AN_IP_OR_PHONE = r"(?![0-9]+(?:\.[0-9]+){3}$|[0-9]{3} [0-9]{3} [0-9]{3}$)"
NOT_A_CODE = r"(?![0-9]+[eE][0-9]+$)"  # like 12E3: programs write an exponent with a sign or a decimal mark
EXPONENT = r"(?:[eE](?:-[0-9]{1,3}|\+?[0-9]{1,2}))?"


def _number_spellings(decimal_mark: str, group_mark: str) -> list[Spelling]:
    mark = re.escape(decimal_mark)
    grouped = rf"{NOT_AN_IP_OR_PHONE}[1-9][0-9]{{0,2}}(?:[{group_mark}{GROUP_SPACES}][0-9]{{3}}){{1,4}}"
    whole = rf"(?:0|[1-9][0-9]{{0,14}}|{grouped})"  # a double holds 15 digits exactly
    decimal = rf"{NOT_A_CODE}(?:{whole}(?:{mark}[0-9]+)?|{mark}[0-9]+){EXPONENT}"
    plain = str.maketrans(f"−{decimal_mark}", "-.", group_mark + GROUP_SPACES)
    return [
        Spelling("long", re.compile(SIGN + whole).fullmatch, lambda cell: int(cell.translate(plain)), decimal_mark),
        Spelling(
            "double", re.compile(SIGN + decimal).fullmatch, lambda cell: float(cell.translate(plain)), decimal_mark
        ),
    ]


# Dates become ISO 8601.
MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
MONTHS = {name[:length]: number for number, name in enumerate(MONTH_NAMES, 1) for length in (3, 4, None)}
YEAR, MONTH, DAY, MONTH_NAME = r"(?P<year>\d{4})", r"(?P<month>\d\d?)", r"(?P<day>\d\d?)", r"(?P<month>[a-z]{3,9})"
TIME = (
    r"(?:(?:T|,? )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>\.\d{1,9})?)?"
    r"(?: ?(?P<half>[ap]m))?(?: ?(?P<zone>Z|UTC|[-+][01]\d(?::?[0-5]\d)?))?)?"
)
ALREADY_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:T[012]\d:\d\d:\d\d[-+.:\dZ]*)?")


def _date_spelling(pattern: str, convention: str | None = None) -> Spelling:
    convert = partial(_iso_date, re.compile(pattern + TIME, re.ASCII | re.IGNORECASE))
    return Spelling("date", convert, convert, convention)


def _iso_date(pattern: re.Pattern[str], cell: str) -> str | None:
    if not (parts := pattern.fullmatch(cell)):
        return None
    try:
        if ALREADY_ISO.fullmatch(cell):
            datetime.fromisoformat(cell)  # a check of the calendar that is much cheaper than a rewrite
            return cell
        month = MONTHS.get(parts["month"].lower()) or int(parts["month"])
        day = date(int(parts["year"]), month, int(parts["day"]))
        return f"{day}T{_iso_time(parts)}" if parts["hour"] else str(day)
    except ValueError:
        return None


def _iso_time(parts: re.Match[str]) -> str:
    hour = int(parts["hour"])
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"].lower() == "pm" else 0)
    clock = time(hour, int(parts["minute"]), int(parts["second"] or 0))
    zone = (parts["zone"] or "").upper().replace("UTC", "Z")
    return f"{clock}{parts['fraction'] or ''}{zone}"


# Numbers that are dates only if their field says so. The index would take them for milliseconds in 1970.
SERIAL_DAY = re.compile(r"[1-9][0-9]{4}(?:[.,][0-9]+)?")  # a spreadsheet's count of days: from 1927 to 2173
SERIAL_DAY_ZERO = datetime(1899, 12, 30)
COMPACT_DAY = re.compile(r"(?:1[89]|2[01])[0-9]{2}(?:0[1-9]|1[0-2])[0-3][0-9]")


def for_date_field(usual: Spelling | None) -> Spelling:
    """Reads 45322 and 20240131 as days, and other cells as `usual` does."""

    def convert(cell: str) -> object:
        if SERIAL_DAY.fullmatch(cell):
            seconds = round(float(cell.replace(",", ".")) * 24 * 60 * 60)
            return (SERIAL_DAY_ZERO + timedelta(seconds=seconds)).isoformat().removesuffix("T00:00:00")
        if COMPACT_DAY.fullmatch(cell):
            return f"{cell[:4]}-{cell[4:6]}-{cell[6:]}"
        return usual.convert(cell) if usual and usual.fits(cell) else cell

    return Spelling("date", bool, convert)


# In order of preference.
SPELLINGS = (
    Spelling("long", re.compile(r"(?:-|\+(?![0-9]{7}))?(?:0|[1-9][0-9]{0,17}|[1-8][0-9]{18})").fullmatch, int),
    *_number_spellings(decimal_mark=".", group_mark=","),
    *_number_spellings(decimal_mark=",", group_mark="."),
    Spelling("boolean", re.compile("true|false", re.IGNORECASE).fullmatch, lambda cell: cell.lower() == "true"),
    _date_spelling(rf"{YEAR}[-/]{MONTH}[-/]{DAY}"),
    _date_spelling(rf"{DAY}[-/.]{MONTH}[-/.]{YEAR}", "dmy"),
    _date_spelling(rf"{MONTH}[-/]{DAY}[-/]{YEAR}", "mdy"),
    _date_spelling(rf"{DAY}[- ]{MONTH_NAME}[- ]{YEAR}"),
    _date_spelling(rf"{MONTH_NAME} {DAY},? {YEAR}"),
)

# Quantities and dates that no spelling reads without a guess. They stay text, and the user is told.
resembles_quantity_or_date = re.compile(
    rf"{NOT_AN_IP_OR_PHONE}[-−(]?(?:[$€£¥] ?)?[-−]?(?!0\d)\d+(?:[., ]\d\d\d)*(?:[.,]\d+)?"
    r"(?:[-)]| ?[%$€£¥]| [^\W\d]{1,3})?"
    r"|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d"
).fullmatch
