"""The numeric types. Values are read as exact decimals, and rounded once."""

import math
import re
import struct
from decimal import Context, Decimal
from typing import Any, ClassVar

import numpy as np

from tamis.errors import IllegalArgumentError, MapperParsingError
from tamis.mapping.fields.base import (
    MAX_INT64,
    MIN_INT64,
    Bounds,
    Environment,
    Form,
    NumbersField,
    NumberText,
    Shortcut,
)
from tamis.mapping.parameters import Parameter, Update, boolean, scalar, show
from tamis.native import F64, I64

NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,9})?")
BEYOND_ANY_INTEGER = 1 << 65
EXACT = Context(prec=50)  # enough digits for the product of two doubles' shortest decimals


def read_number(value: Any) -> int | Decimal:
    if type(value) is int:
        return value
    digits = show(value).strip()
    if not NUMBER.fullmatch(digits):
        raise IllegalArgumentError(f'For input string: "{digits[:100]}"')
    return Decimal(digits)


def _to_double(number: int | Decimal) -> float:
    """Infinite if it is too large, where `float` would raise for an int."""
    return float(Decimal(number))


def _within_reach(number: int | Decimal) -> int | Decimal:
    """Keeps a number such as 1e999999999 from being written out as an integer."""
    return min(max(number, -BEYOND_ANY_INTEGER), BEYOND_ANY_INTEGER)


class NumericField(NumbersField):
    coerce = Parameter("coerce", True, boolean, Update.FREELY, echoed=True)
    null_value = Parameter[Any]("null_value", None, scalar)

    def encode(self, value: Any) -> int | None:
        if isinstance(value, str) and not isinstance(value, NumberText):
            if not self.coerce:
                raise IllegalArgumentError(f"{self.type.capitalize()} value passed as String")
            if not value:
                return None
        return self.encode_number(read_number(value))

    def encode_number(self, number: int | Decimal) -> int:
        raise NotImplementedError


class LongField(NumericField):
    type = "long"
    values: ClassVar[range] = range(MIN_INT64, MAX_INT64 + 1)
    bias: ClassVar[int] = 0  # subtracted so that every value fits an int64

    def configure(self, environment: Environment) -> None:
        self.shortcut = Shortcut(Form.INTEGER, self.values[-1], reads_strings=self.coerce)

    def encode_number(self, number: int | Decimal) -> int:
        whole = int(_within_reach(number))
        if whole not in self.values:
            article = "an" if self.type[0] in "iu" else "a"
            raise IllegalArgumentError(f"Value [{number}] is out of range for {article} {self.type}")
        if whole != number and not self.coerce:
            raise IllegalArgumentError(f"Value [{number}] has a decimal part")
        return whole - self.bias

    def equal_range(self, value: Any, now: int = 0) -> tuple[int, int]:
        """A query may list thousands of values, so plain ones are not made into bounds."""
        if type(value) is int and value in self.values:
            return value - self.bias, value - self.bias
        return super().equal_range(value, now)

    def lower_bound(self, bounds: Bounds) -> int:
        low = _within_reach(read_number(bounds.low))
        return (math.ceil(low) if bounds.include_low else math.floor(low) + 1) - self.bias

    def upper_bound(self, bounds: Bounds) -> int:
        high = _within_reach(read_number(bounds.high))
        return (math.floor(high) if bounds.include_high else math.ceil(high) - 1) - self.bias

    def sort_value(self, encoded: int) -> int:
        return encoded + self.bias


class IntegerField(LongField):
    type = "integer"
    values = range(-(1 << 31), 1 << 31)


class ShortField(LongField):
    type = "short"
    values = range(-(1 << 15), 1 << 15)


class ByteField(LongField):
    type = "byte"
    values = range(-(1 << 7), 1 << 7)


class UnsignedLongField(LongField):
    type = "unsigned_long"
    values = range(1 << 64)
    bias = 1 << 63

    def configure(self, environment: Environment) -> None:
        self.shortcut = Shortcut(Form.UNSIGNED, reads_strings=self.coerce)

    def as_doubles(self, encoded: I64) -> F64:
        return (encoded.view(np.uint64) + np.uint64(self.bias)).astype(np.float64)


class DoubleField(NumericField):
    """A value is encoded as its IEEE 754 bits, with those of a negative one flipped so that it sorts in order."""

    type = "double"
    form: ClassVar[Form] = Form.DOUBLE
    as_float: ClassVar[struct.Struct] = struct.Struct("<d")
    as_integer: ClassVar[struct.Struct] = struct.Struct("<q")

    def configure(self, environment: Environment) -> None:
        self.shortcut = Shortcut(self.form, reads_strings=self.coerce)

    def encode_number(self, number: int | Decimal) -> int:
        try:
            nearest = self.nearest(number)
            if math.isfinite(nearest):
                return self._flip_negative(self.as_integer.unpack(self.as_float.pack(nearest))[0])
        except OverflowError:
            pass
        raise IllegalArgumentError(f"[{self.type}] supports only finite values, but got [{number}]")

    def nearest(self, number: int | Decimal) -> float:
        return _to_double(number)

    def _flip_negative(self, bits: int) -> int:
        return bits if bits >= 0 else bits ^ ((1 << (8 * self.as_integer.size - 1)) - 1)

    def lower_bound(self, bounds: Bounds) -> int:
        return self.encode_number(read_number(bounds.low)) + (not bounds.include_low)

    def upper_bound(self, bounds: Bounds) -> int:
        return self.encode_number(read_number(bounds.high)) - (not bounds.include_high)

    def sort_value(self, encoded: int) -> float:
        return float(self.as_float.unpack(self.as_integer.pack(self._flip_negative(encoded)))[0])

    def as_doubles(self, encoded: I64) -> F64:
        bits = encoded.astype(self.as_integer.format)
        if bits.min(initial=0) < 0:
            bits ^= bits >> (8 * bits.itemsize - 1) & np.iinfo(bits.dtype).max
        return bits.view(self.as_float.format).astype(np.float64, copy=False)


class FloatField(DoubleField):
    type = "float"
    form = Form.FLOAT
    as_float = struct.Struct("<f")
    as_integer = struct.Struct("<i")

    def nearest(self, number: int | Decimal) -> float:
        # Rounding to a double and then to a float can err, unless the first rounding picks the odd neighbour.
        double = _to_double(number)
        if math.isfinite(double) and double != number and double / math.ulp(double) % 2 == 0:
            double = math.nextafter(double, math.inf if number > double else -math.inf)
        return float(FloatField.as_float.unpack(FloatField.as_float.pack(double))[0])

    def sort_value(self, encoded: int) -> float:
        """The shortest decimal that is this float32, as Java prints it."""
        return float(str(np.float32(super().sort_value(encoded))))


class HalfFloatField(FloatField):
    type = "half_float"
    form = Form.NONE
    as_float = struct.Struct("<e")
    as_integer = struct.Struct("<h")


def _scaling_factor(value: Any) -> float:
    if not NUMBER.fullmatch(show(value)) or not 0 < float(value) < math.inf:
        raise ValueError(f"[scaling_factor] must be a positive number, got [{show(value)}]")
    return float(value)


class ScaledFloatField(NumericField):
    type = "scaled_float"

    scaling_factor = Parameter("scaling_factor", 0.0, _scaling_factor)

    def configure(self, environment: Environment) -> None:
        if not self.scaling_factor:
            raise MapperParsingError("Field [scaling_factor] is required")
        self.shortcut = Shortcut(Form.SCALED, scale=self.scaling_factor, reads_strings=self.coerce)

    def encode_number(self, number: int | Decimal) -> int:
        scaled = _to_double(number) * self.scaling_factor
        if not MIN_INT64 <= scaled <= MAX_INT64:
            raise IllegalArgumentError(f"Value [{number}] is out of range for a scaled_float")
        whole = math.floor(scaled)
        return whole + (scaled - whole >= 0.5)

    def equal_range(self, value: Any, now: int = 0) -> tuple[int, int]:
        encoded = self.encode_number(read_number(value))
        return encoded, encoded

    def lower_bound(self, bounds: Bounds) -> int:
        low = self._scale_exactly(bounds.low)
        return math.ceil(low) if bounds.include_low else math.floor(low) + 1

    def upper_bound(self, bounds: Bounds) -> int:
        high = self._scale_exactly(bounds.high)
        return math.floor(high) if bounds.include_high else math.ceil(high) - 1

    def _scale_exactly(self, value: Any) -> int | Decimal:
        """In decimal, since in binary 4.35 * 100 is less than 435."""
        bound = Decimal(repr(_to_double(read_number(value))))
        return _within_reach(EXACT.multiply(bound, Decimal(repr(self.scaling_factor))))

    def sort_value(self, encoded: int) -> float:
        return encoded / self.scaling_factor

    def as_doubles(self, encoded: I64) -> F64:
        return encoded / self.scaling_factor
