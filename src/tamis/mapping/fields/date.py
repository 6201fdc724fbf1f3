"""`date` and `date_nanos`, kept as milliseconds and nanoseconds since 1970."""

from datetime import UTC
from typing import Any, ClassVar

from tamis.errors import IllegalArgumentError
from tamis.mapping.dates import DEFAULT_PATTERN, date_format, parse_zone
from tamis.mapping.dates.arithmetic import parse_nano_math
from tamis.mapping.dates.formats import EPOCH_UNITS
from tamis.mapping.dates.gregorian import NANOS_PER_MILLI
from tamis.mapping.dates.stencils import stencil_of
from tamis.mapping.fields.base import MAX_INT64, Bounds, Environment, Form, NumbersField, Shortcut
from tamis.mapping.parameters import Parameter, optional_text, show, text
from tamis.native import F64, I64

STRICT_ISO_NAMES = ("strict_date_optional_time", "strict_date_optional_time_nanos")
ISO_NAMES = (*STRICT_ISO_NAMES, "date_optional_time")
LEAST_NUMBER_THAT_IS_NO_YEAR = 100_000


def _english_locale(value: Any) -> str:
    if text(value).replace("_", "-").split("-")[0].lower() not in ("", "root", "en", "english"):
        raise ValueError(f"only English names of months and days are supported, not those of [{value}]")
    return text(value)


class DateField(NumbersField):
    type = "date"
    nanos_per_unit: ClassVar[int] = NANOS_PER_MILLI

    pattern = Parameter("format", DEFAULT_PATTERN, text)
    locale = Parameter[str | None]("locale", None, _english_locale)
    null_value = Parameter[str | None]("null_value", None, optional_text)

    def configure(self, environment: Environment) -> None:
        self.format = date_format(self.pattern)
        first, *others = self.format.names
        if first in STRICT_ISO_NAMES and others and others[0] in EPOCH_UNITS:
            self.shortcut = Shortcut(Form.DATE, LEAST_NUMBER_THAT_IS_NO_YEAR, EPOCH_UNITS[others[0]], True)
        else:
            self.shortcut = Shortcut(Form.DATE, 0, EPOCH_UNITS.get(first, 0), first in ISO_NAMES, stencil_of(first))

    def encode(self, value: Any) -> int:
        return self.format.parse(show(value))

    def lower_bound(self, bounds: Bounds) -> int:
        return self._read_bound(bounds.low, bounds, round_up=not bounds.include_low) + (not bounds.include_low)

    def upper_bound(self, bounds: Bounds) -> int:
        return self._read_bound(bounds.high, bounds, round_up=bounds.include_high) - (not bounds.include_high)

    def _read_bound(self, value: Any, bounds: Bounds, round_up: bool) -> int:
        if bounds.format is not None:
            format = date_format(bounds.format)
        elif isinstance(value, int | float) and EPOCH_UNITS.keys().isdisjoint(self.format.names):
            format = date_format("epoch_millis")
        else:
            format = self.format
        zone = UTC if bounds.time_zone is None else parse_zone(bounds.time_zone)
        return parse_nano_math(show(value), format, bounds.now, round_up=round_up, zone=zone) // self.nanos_per_unit

    def sort_value(self, encoded: int) -> int:
        return encoded

    def formatted(self, encoded: int, format: str | None = None) -> str:
        return (self.format if format is None else date_format(format)).format_nanos(encoded * self.nanos_per_unit)

    def parse(self, text: str, format: str) -> int:
        return date_format(format).parse_nanos(text) // self.nanos_per_unit

    def check_format(self, format: str) -> None:
        date_format(format)


class DateNanosField(DateField):
    type = "date_nanos"
    nanos_per_unit = 1

    pattern = Parameter("format", "strict_date_optional_time_nanos||epoch_millis", text)

    def configure(self, environment: Environment) -> None:
        super().configure(environment)
        self.shortcut = self.shortcut._replace(form=Form.DATE_NANOS, stencil="")

    def encode(self, value: Any) -> int:
        nanos = self.format.parse_nanos(show(value))
        if not 0 <= nanos <= MAX_INT64:
            edge = "before the epoch in 1970" if nanos < 0 else "after 2262-04-11T23:47:16.854775807"
            raise IllegalArgumentError(f"date[{show(value)}] is {edge} and cannot be stored in nanosecond resolution")
        return nanos

    def as_doubles(self, encoded: I64) -> F64:
        return encoded / NANOS_PER_MILLI
