"""Converts the common spellings of numbers, dates, addresses and points, exactly as their field types would.

Each reader returns whether it could, and then the value. It gives up on all that is rare, doubtful or wrong.
"""

import math

import numpy as np

from tamis.mapping.dates import stencils
from tamis.mapping.dates.gregorian import DAY, HOUR, MINUTE, SECOND
from tamis.mapping.fields.base import MAX_INT64, MIN_INT64
from tamis.mapping.fields.geo_point import LAST_STEP, LATITUDE_STEP, LONGITUDE_STEP, LOW_HALF
from tamis.mapping.scanner.characters import COLON, DOT, INVALID, MINUS, PLUS, ZERO, is_digit
from tamis.native import Bytes, float32, inlined, kernel

LETTER_T, LETTER_Z = b"TZ"

_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(64)])
_LAST_EXACT_POWER = 22
_EXACT_INTEGERS = 1 << 53
_ROOM_FOR_A_DIGIT = MAX_INT64 // 10
_HUGE_EXPONENT = 1_000_000
_DOUBT = 1e-15  # more than the relative error of a few operations on doubles
_SPLITTER = float((1 << 27) + 1)
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)

FRACTION_START = len("2024-01-31T12:30:00.")
_DAYS_BEFORE_MONTH = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_DAYS_BEFORE_1970 = 719_162  # counted from the year 1


@kernel
def _read_decimal(text: Bytes) -> tuple[bool, int, int]:
    """The size of a valid JSON number as `digits * 10**exponent`, after whether that is all of it."""
    digits, exponent, is_exact, in_fraction = 0, 0, True, False
    for position in range(text[0] == MINUS, len(text)):
        byte = text[position]
        if byte == DOT:
            in_fraction = True
        elif not is_digit(byte):
            written = 0
            for digit in text[position + 1 :]:
                written = min(written * 10 + digit - ZERO, _HUGE_EXPONENT) if is_digit(digit) else 0
            return is_exact, digits, exponent + (-written if text[position + 1] == MINUS else written)
        elif digits < _ROOM_FOR_A_DIGIT:
            digits = digits * 10 + (byte - ZERO)
            exponent -= in_fraction
        else:
            is_exact = False
            exponent += not in_fraction
    return is_exact, digits, exponent


@kernel
def read_integer(text: Bytes, largest: int) -> tuple[bool, int]:
    is_exact, digits, exponent = _read_decimal(text)
    if exponent == -1 and digits % 10 == 0:  # as programs write a whole float
        digits, exponent = digits // 10, 0
    return is_exact and exponent == 0 and digits <= largest, -digits if text[0] == MINUS else digits


@kernel
def read_unsigned(text: Bytes) -> tuple[bool, int]:
    is_read, number = read_integer(text, MAX_INT64)
    return is_read and number >= 0, number | MIN_INT64


@inlined
def _scale(digits: int, exponent: int) -> float:
    return float(digits * _POWERS_OF_TEN[exponent] if exponent >= 0 else digits / _POWERS_OF_TEN[-exponent])


@kernel
def read_double(text: Bytes) -> tuple[bool, float]:
    is_exact, digits, exponent = _read_decimal(text)
    if not is_exact or abs(exponent) > _LAST_EXACT_POWER:
        return False, 0.0
    # With both operands exact, one operation rounds correctly: this is Clinger's fast path.
    is_read, size = True, _scale(digits, exponent)
    if digits > _EXACT_INTEGERS:
        if exponent > 0 or digits > _ROOM_FOR_A_DIGIT:
            return False, 0.0
        is_read, size = _correct_quotient(digits, _POWERS_OF_TEN[-exponent], size)
    return is_read, -size if text[0] == MINUS else size


@kernel
def _correct_quotient(dividend: int, divisor: float, quotient: float) -> tuple[bool, float]:
    """Finds the remainder without error by Dekker's product, and gives up if the result lies too near a tie."""
    quotient_high, divisor_high = _high_half(quotient), _high_half(divisor)
    quotient_low, divisor_low = quotient - quotient_high, divisor - divisor_high
    product = quotient * divisor
    product_error = quotient_high * divisor_high - product + quotient_high * divisor_low + quotient_low * divisor_high
    product_error += quotient_low * divisor_low
    correction = (dividend - int(product) - product_error) / divisor
    corrected = quotient + correction * (1 - _DOUBT)
    return corrected == quotient + correction * (1 + _DOUBT), corrected


@inlined
def _high_half(number: float) -> float:
    spread = number * _SPLITTER
    return spread - (spread - number)


@kernel
def read_sortable_double(text: Bytes) -> tuple[bool, int]:
    is_read, number = read_double(text)
    bits = int(np.float64(number).view(np.int64))
    return is_read, bits if bits >= 0 else bits ^ MAX_INT64


@kernel
def read_float(text: Bytes) -> tuple[bool, float]:
    """A close double is enough, unless the number lies so near the middle of two floats that its error matters."""
    _, digits, exponent = _read_decimal(text)
    if abs(exponent) >= len(_POWERS_OF_TEN):
        return False, 0.0
    size = _scale(digits, exponent)
    nearest = float32(size * (1 - _DOUBT))
    is_read = size <= _LARGEST_FLOAT32 and nearest == float32(size * (1 + _DOUBT))
    return is_read, -nearest if text[0] == MINUS else nearest


@kernel
def read_sortable_float(text: Bytes) -> tuple[bool, int]:
    is_read, number = read_float(text)
    bits = int(np.float32(abs(number)).view(np.int32))
    return is_read, ~bits if text[0] == MINUS else bits


@kernel
def read_scaled(text: Bytes, factor: float) -> tuple[bool, int]:
    is_read, number = read_double(text)
    scaled = number * factor
    if not is_read or abs(scaled) >= _EXACT_INTEGERS:
        return False, 0
    whole = math.floor(scaled)
    return True, whole + (scaled - whole >= 0.5)


@kernel
def read_point(latitude_text: Bytes, longitude_text: Bytes) -> tuple[bool, int]:
    has_latitude, latitude = read_double(latitude_text)
    has_longitude, longitude = read_double(longitude_text)
    if not (has_latitude and has_longitude) or abs(latitude) > 90 or abs(longitude) >= 180:
        return False, 0
    row, column = math.floor(latitude / LATITUDE_STEP), math.floor(longitude / LONGITUDE_STEP)
    return True, min(row, LAST_STEP) << 32 | min(column, LAST_STEP) & LOW_HALF


@kernel
def _read_digits(text: Bytes, largest: int) -> int:
    """INVALID unless the text is all digits and at most `largest`."""
    number = 0
    for byte in text:
        if not is_digit(byte):
            return INVALID
        number = number * 10 + (byte - ZERO)
    return number if number <= largest else INVALID


@kernel
def read_iso_date(text: Bytes) -> tuple[bool, int]:
    """Reads `2024-01-31`, which may go on with `T12:30:00`, a fraction, and `Z` or an offset."""
    if len(text) < 10 or text[4] != MINUS or text[7] != MINUS:
        return False, 0
    is_day, days = _count_days(_read_digits(text[0:4], 9999), _read_digits(text[5:7], 12), _read_digits(text[8:10], 31))
    is_time, time = _read_time(text[10:]) if len(text) > 10 else (True, 0)
    return is_day and is_time, days * DAY + time


@kernel
def read_by_stencil(text: Bytes, stencil: Bytes) -> tuple[bool, int]:
    if len(text) != len(stencil):
        return False, 0
    for index in range(len(text)):
        if text[index] != stencil[index] if stencil[index] > stencils.MILLI else not is_digit(text[index]):
            return False, 0
    year, month = _read_part(text, stencil, stencils.YEAR), _read_part(text, stencil, stencils.MONTH)
    is_day, days = _count_days(year, month, _read_part(text, stencil, stencils.DAY))
    hour, minute = _read_part(text, stencil, stencils.HOUR), _read_part(text, stencil, stencils.MINUTE)
    second, milli = _read_part(text, stencil, stencils.SECOND), _read_part(text, stencil, stencils.MILLI)
    is_time = hour < 24 and minute < 60 and second < 60
    return is_day and is_time, days * DAY + hour * HOUR + minute * MINUTE + second * SECOND + milli


@kernel
def _read_part(text: Bytes, stencil: Bytes, part: int) -> int:
    number = 0
    for index in range(len(text)):
        number = number * 10 + text[index] - ZERO if stencil[index] == part else number
    return number


@kernel
def _count_days(year: int, month: int, day: int) -> tuple[bool, int]:
    """Since 1970."""
    if min(year, month, day) < 1 or month > 12:
        return False, 0
    is_leap_year = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    if day > _DAYS_BEFORE_MONTH[month] - _DAYS_BEFORE_MONTH[month - 1] + (is_leap_year and month == 2):
        return False, 0
    past_years = year - 1
    days = past_years * 365 + past_years // 4 - past_years // 100 + past_years // 400 - _DAYS_BEFORE_1970
    return True, days + _DAYS_BEFORE_MONTH[month - 1] + (is_leap_year and month > 2) + day - 1


@kernel
def nanos_within_milli(text: Bytes) -> int:
    """The digits of an ISO date's fraction that come after the milliseconds."""
    nanos, weight, position = 0, 1_000_000_000, FRACTION_START
    if len(text) > position and text[position - 1] == DOT:
        while position < len(text) and is_digit(text[position]):
            weight //= 10
            nanos += (text[position] - ZERO) * weight
            position += 1
    return nanos % 1_000_000


@kernel
def _read_time(text: Bytes) -> tuple[bool, int]:
    if len(text) < 9 or text[0] != LETTER_T or text[3] != COLON or text[6] != COLON:
        return False, 0
    hour, minute, second = _read_digits(text[1:3], 23), _read_digits(text[4:6], 59), _read_digits(text[7:9], 59)
    time, position = hour * HOUR + minute * MINUTE + second * SECOND, 9
    if len(text) > 10 and text[9] == DOT and is_digit(text[10]):
        position, weight = 10, SECOND
        while position < min(len(text), 19) and is_digit(text[position]):
            weight //= 10
            time += (text[position] - ZERO) * weight
            position += 1
    has_offset, offset = _read_offset(text[position:])
    return has_offset and min(hour, minute, second) != INVALID, time - offset


@kernel
def _read_offset(text: Bytes) -> tuple[bool, int]:
    if len(text) != 6 or text[3] != COLON:
        return len(text) == 0 or (len(text) == 1 and text[0] == LETTER_Z), 0
    hours, minutes = _read_digits(text[1:3], 17), _read_digits(text[4:6], 59)
    sign = (text[0] == PLUS) - (text[0] == MINUS)
    return sign != 0 and min(hours, minutes) != INVALID, sign * (hours * HOUR + minutes * MINUTE)


@kernel
def read_ipv4(text: Bytes) -> tuple[bool, int]:
    address, start, octet_count = 0, 0, 0
    for end in range(len(text) + 1):
        if end == len(text) or text[end] == DOT:
            if not 1 <= end - start <= 3 or (end - start > 1 and text[start] == ZERO) or octet_count == 4:
                return False, 0
            octet = _read_digits(text[start:end], 255)
            if octet == INVALID:
                return False, 0
            address, start, octet_count = address << 8 | octet, end + 1, octet_count + 1
    return octet_count == 4, address
