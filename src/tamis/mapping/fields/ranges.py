"""The range types. Each end goes into a field of its own, and a column keeps the two ends of each range together."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar

from tamis.errors import IllegalArgumentError
from tamis.mapping.dates import DEFAULT_PATTERN
from tamis.mapping.fields import numbers
from tamis.mapping.fields.base import (
    MAX_INT64,
    MIN_INT64,
    Bounds,
    Entry,
    Environment,
    FieldType,
    Identity,
    NumbersField,
)
from tamis.mapping.fields.date import DateField
from tamis.mapping.fields.ip import IpField, network_range
from tamis.mapping.parameters import Parameter, Update, boolean, show, text
from tamis.segment.schema import Detail, FieldSpec, TermsSpec

END_SIZE = 16  # bytes of each end in the column


class RangeField(FieldType):
    """An *end* is an integer: an encoded number, or an IPv6 address."""

    end_type: ClassVar[type[NumbersField | IpField]]
    ends: ClassVar[tuple[int, int]] = MIN_INT64, MAX_INT64  # of a range that leaves them open
    takes_objects = True

    index = Parameter("index", True, boolean)
    has_column = Parameter("doc_values", True, boolean)
    coerce = Parameter("coerce", True, boolean, Update.FREELY)

    def configure(self, environment: Environment) -> None:
        shared = {key: self.given[key] for key in ("coerce", "format", "locale") if key in self.given}
        given: dict[str, Any] = {key: value for key, value in shared.items() if key in self.end_type.parameters}
        self.low, self.high = (self.end_type(f"{self.name}._{end}", given, environment) for end in ("low", "high"))
        self.parts = [self.low, self.high]

    @cached_property
    def searchable(self) -> bool:
        return self.index or self.has_column

    @property
    def shows_column(self) -> bool:
        return self.has_column

    @cached_property
    def spec(self) -> FieldSpec | None:
        return TermsSpec(self.name, Detail.NONE, column=True) if self.searchable else None

    def entries(self, value: Any, document: Identity) -> Iterator[Entry]:
        low, high = self._read_range(value)
        if low > high:
            raise IllegalArgumentError(f"the lower end of range [{show(value)}] is greater than its upper end")
        if self.searchable:
            yield self, self.in_column(low) + self.in_column(high)
            yield self.low, self.in_part(low)
            yield self.high, self.in_part(high)

    def _read_range(self, value: Any) -> tuple[int, int]:
        if not isinstance(value, dict):
            raise IllegalArgumentError(f"error parsing field [{self.name}], expected an object but got {show(value)}")
        low, high = self.ends
        for key, end in value.items():
            if key not in ("gt", "gte", "lt", "lte"):
                raise IllegalArgumentError(f"error parsing field [{self.name}], with unknown parameter [{key}]")
            if end is not None and key.startswith("g"):
                low = self._read_end(end) + (key == "gt")
            elif end is not None:
                high = self._read_end(end) - (key == "lt")
        return low, high

    def _read_end(self, value: Any) -> int:
        end = self.low.encode(value)
        if end is None:
            raise IllegalArgumentError(f"an end of a range in field [{self.name}] is empty")
        return end if isinstance(end, int) else int.from_bytes(end)

    def searched_range(self, bounds: Bounds) -> tuple[int, int]:
        assert isinstance(self.low, NumbersField)
        low, high = self.low.number_range(bounds)
        return max(low, self.ends[0]), min(high, self.ends[1])

    def in_part(self, end: int) -> Any:
        return end

    def in_column(self, end: int) -> bytes:
        return (end - self.ends[0]).to_bytes(END_SIZE)

    def formatted(self, encoded: bytes, format: str | None = None) -> dict[str, Any]:
        """Both ends are included, and an open one is left out."""
        ends = (int.from_bytes(part) + self.ends[0] for part in (encoded[:END_SIZE], encoded[END_SIZE:]))
        return {
            key: self.low.formatted(self.in_part(end), format)
            for key, end, open_end in zip(("gte", "lte"), ends, self.ends, strict=True)
            if end != open_end
        }

    def check_format(self, format: str) -> None:
        self.low.check_format(format)

    def stored_value(self, value: Any) -> Any:
        return self.fetched_value(value, None)

    def fetched_value(self, value: Any, format: str | None) -> Any:
        if not isinstance(value, dict):
            return value
        return {key: None if end is None else self.low.fetched_value(end, format) for key, end in value.items()}


class IntegerRangeField(RangeField):
    type = "integer_range"
    end_type = numbers.IntegerField
    ends = -(1 << 31), (1 << 31) - 1


class LongRangeField(RangeField):
    type = "long_range"
    end_type = numbers.LongField


class FloatRangeField(RangeField):
    type = "float_range"
    end_type = numbers.FloatField


class DoubleRangeField(RangeField):
    type = "double_range"
    end_type = numbers.DoubleField


class DateRangeField(RangeField):
    type = "date_range"
    end_type = DateField

    pattern = Parameter("format", DEFAULT_PATTERN, text)
    locale = Parameter[str | None]("locale", None, text)


class IpRangeField(RangeField):
    """It also takes a network, such as `10.0.0.0/8`."""

    type = "ip_range"
    end_type = IpField
    ends = 0, (1 << 128) - 1

    def _read_range(self, value: Any) -> tuple[int, int]:
        if not isinstance(value, str):
            return super()._read_range(value)
        first, beyond = network_range(value)
        return int.from_bytes(first), int.from_bytes(beyond[:END_SIZE])

    def searched_range(self, bounds: Bounds) -> tuple[int, int]:
        lower, upper = "gte" if bounds.include_low else "gt", "lte" if bounds.include_high else "lt"
        return self._read_range({lower: bounds.low, upper: bounds.high})

    def in_part(self, end: int) -> bytes:
        return end.to_bytes(END_SIZE)
