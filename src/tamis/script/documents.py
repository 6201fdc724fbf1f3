"""`doc`: the field values of one document or of a batch. The caller hands in where they come from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn, Protocol

import numpy as np

from tamis.script.columns import Column, Compound, settle
from tamis.script.errors import JavaError
from tamis.script.numbers import INT
from tamis.script.values import Opaque

Rows = int | Column | slice  # one document of the batch, some, or all


class FieldValues(NamedTuple):
    """Document i has `values[starts[i] : starts[i + 1]]`, or just `values[i]` if there are no `starts`."""

    starts: Column | None
    values: Column
    decode: Callable[[Any], Any]  # from one of `values`, or a column of them, to what the script sees


class Documents(Protocol):
    """A batch."""

    def __len__(self) -> int: ...

    def has_field(self, name: str) -> bool: ...

    def field(self, name: str) -> FieldValues: ...

    def source(self, row: int) -> dict[str, Any]: ...


@dataclass(eq=False, slots=True)
class Doc(Compound):
    documents: Documents
    rows: Rows

    def settled(self) -> NoReturn:
        raise JavaError("UnsupportedOperationException", "[doc] can only be read a field at a time")

    def get(self, name: str) -> "DocValues":
        return DocValues(self.documents.field(name), self.rows)


@dataclass(eq=False, slots=True)
class DocValues(Compound):
    """`doc['name']`. Whatever needs more than its size and elements gets it as a list."""

    field: FieldValues
    rows: Rows

    def size(self) -> Any:
        starts = self.field.starts
        return INT(1) if starts is None else starts[1:][self.rows] - starts[:-1][self.rows]

    def get(self, index: int = 0) -> Any:
        starts, values, decode = self.field
        if starts is None and index == 0:
            return decode(values[self.rows])
        if index < 0 or settle(self.size() <= index):
            if settle(self.size()):
                raise IndexError(f"Index {index} out of bounds for length {settle(self.size())}")
            raise JavaError(
                "IllegalStateException",
                "A document doesn't have a value for a field! "
                "Use doc[<field>].size()==0 to check if a document is missing a field!",
            )
        assert starts is not None
        return decode(values[starts[:-1][self.rows] + index])

    def settled(self) -> list[Any]:
        return [settle(self.get(index)) for index in range(settle(self.size()))]


@dataclass(frozen=True, slots=True)
class GeoPoint(Opaque, Compound):
    lat: Any
    lon: Any

    def settled(self) -> "GeoPoint":
        return GeoPoint(float(settle(self.lat)), float(settle(self.lon)))

    def to_json(self) -> dict[str, float]:
        return {"lat": self.lat, "lon": self.lon}

    def __str__(self) -> str:
        return f"{self.lat}, {self.lon}"


NO_VALUES = FieldValues(np.zeros(2, np.int64), np.zeros(0), settle)
