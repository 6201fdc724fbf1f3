"""What every field type has, and the two families: fields kept as terms and fields kept as int64 numbers.

Methods that read a user's value raise IllegalArgumentError when it does not suit the field.
"""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from enum import IntEnum
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from msgspec import Struct

from tamis.analysis.registry import Analysis
from tamis.errors import IllegalArgumentError
from tamis.mapping.parameters import Configured, Definition, Parameter, Update, boolean, json_object, show, texts
from tamis.mapping.similarity import Similarity
from tamis.native import F64, I64
from tamis.segment.field import Field
from tamis.segment.reader import Segment
from tamis.segment.schema import Detail, FieldSpec, NumbersSpec, TermsSpec
from tamis.settings import IndexSettings

MIN_INT64, MAX_INT64 = -(1 << 63), (1 << 63) - 1
MAX_TERM_BYTES = 32_766
MAX_BOOST = 1_000_000


class Environment(NamedTuple):
    """What an index gives to the fields of its mapping."""

    settings: IndexSettings
    analysis: Analysis
    similarities: dict[str, Similarity]


class NumberText(str):
    """A JSON number, as its document spells it."""


def as_given(value: Any) -> Any:
    """A document's value as plain JSON values."""
    if isinstance(value, dict):
        return {key: as_given(member) for key, member in value.items()}
    if isinstance(value, list):
        return list(map(as_given, value))
    return float(value) if isinstance(value, NumberText) else value


class Identity(NamedTuple):
    """Of the document that a value is in."""

    id: str
    is_routed: bool
    values_at: Callable[[str, bool], list[Any]]  # a path's values; the flag says that an array of numbers is one


Entry = tuple["FieldType", int | bytes | None]  # a field, and what a segment is to hold for it


class Bounds(Struct, gc=False):
    """The ends of a range as a query gives them; None leaves an end open. `format` to `now` are for dates."""

    low: Any = None
    high: Any = None
    include_low: bool = True
    include_high: bool = True
    format: str | None = None
    time_zone: str | None = None
    now: int = 0
    relation: str = "intersects"  # to the ranges of a range field


class Form(IntEnum):
    """The common forms of values, which the scanner's kernel converts by itself."""

    NONE = 0
    STRING = 1
    BOOLEAN = 2
    INTEGER = 3
    UNSIGNED = 4
    FLOAT = 5
    DOUBLE = 6
    SCALED = 7
    DATE = 8
    IPV4 = 9
    POINT = 10
    DATE_NANOS = 11
    VECTOR = 12
    UNIT_VECTOR = 13
    BYTE_VECTOR = 14


class Shortcut(NamedTuple):
    """Tells the kernel which values of a field it may convert. All others go to `FieldType.encode`."""

    form: Form = Form.NONE
    # STRING: `ignore_above`. INTEGER: the largest value. DATE: the least number that counts time. Vectors: `dims`.
    limit: int = 0
    scale: float = 0.0  # SCALED: the scaling factor. DATE: milliseconds in a unit of a number, or 0 for no numbers.
    reads_strings: bool = False  # STRING: any at all. DATE: ISO 8601. Numbers: quoted ones too.
    stencil: str = ""  # DATE: of the strings, if they are not ISO 8601


def _field_meta(value: Any) -> Definition:
    entries = json_object(value)
    if len(entries) > 5:
        raise ValueError(f"[meta] can't have more than 5 entries, but got {len(entries)}")
    if not all(len(key) <= 20 and isinstance(entry, str) and len(entry) <= 50 for key, entry in entries.items()):
        raise ValueError("[meta] takes keys of at most 20 characters and strings of at most 50")
    return entries


def _boost(value: Any) -> float:
    if not 0 <= (boost := float(show(value))) <= MAX_BOOST:
        raise ValueError(f"[boost] must be from 0 to {MAX_BOOST}, but was [{show(value)}]")
    return boost


class FieldType(Configured):
    """A leaf field of a mapping. Immutable."""

    index = True
    doc_values = False
    ignore_malformed = False
    null_value: Any = None
    store = Parameter("store", False, boolean)
    copy_to = Parameter[list[str]]("copy_to", [], texts, Update.FREELY)
    boost = Parameter("boost", 1.0, _boost, Update.FREELY)  # gone from Elasticsearch 8, but Haystack sends it
    meta = Parameter[Definition]("meta", {}, _field_meta, Update.FREELY)

    takes_objects: ClassVar[bool] = False
    takes_members: ClassVar[bool] = False  # `"field.key": 1` means `"field": {"key": 1}`
    takes_one_value: ClassVar[bool] = False
    takes_multi_fields: ClassVar[bool] = True
    is_metadata = False
    is_hidden = False  # from patterns of field names
    is_scored = True  # by BM25; otherwise each term or phrase that matches scores 1
    sub_fields: Sequence["FieldType"] = ()  # they take the same values, like multi-fields that the type itself adds
    parts: Sequence["FieldType"] = ()  # hidden fields, which hold what `entries` makes of a value
    shortcut = Shortcut()
    similarity = Similarity()

    def __init__(self, name: str, given: Definition, environment: Environment) -> None:
        settings = environment.settings
        super().__init__(name, given, {"coerce": settings.coerce, "ignore_malformed": settings.ignore_malformed})
        self.multi_fields: dict[str, FieldType] = {}
        self.configure(environment)
        if self.null_value is not None:
            self.encode(self.null_value)

    def configure(self, environment: Environment) -> None:
        """Derives what follows from the parameters, and checks that they agree."""

    @cached_property
    def searchable(self) -> bool:
        """As in Elasticsearch 8, doc values are enough."""
        return self.index or self.doc_values

    @cached_property
    def spec(self) -> FieldSpec | None:
        """What segments hold for the field, if anything."""
        raise NotImplementedError

    def encode(self, value: Any) -> int | bytes | None:
        """A document's value as segments hold it, or None if it counts as null."""
        raise NotImplementedError

    def entries(self, value: Any, document: Identity) -> Iterable[Entry]:
        """All that segments hold for a document's value, in this field and its parts."""
        return [(self, self.encode(value))]

    def encode_all(self, texts: Iterable[str]) -> list[bytes] | None:
        """The one entry of each of many strings, if the type gains by seeing them together.

        If this fails they go to `entries` one by one, to find the documents at fault.
        """
        return None

    def member(self, key: str) -> "FieldType | None":
        """The field that `name.key` stands for, if the type makes fields of keys."""
        return None

    @property
    def searched(self) -> "FieldType":
        """The field whose terms a query on this one reads."""
        return self

    @property
    def shows_column(self) -> bool:
        """To `docvalue_fields` and scripts, even if its values have no order to sort by."""
        return self.doc_values

    def in_segment(self, segment: Segment) -> Field:
        """A type may add structures that the file does not hold."""
        return segment.field(self.name)

    def sort_value(self, encoded: Any) -> Any:
        """An encoded value as a hit's `sort` shows it."""
        raise NotImplementedError

    def formatted(self, encoded: Any, format: str | None = None) -> Any:
        """An encoded value as a hit's `fields` show it."""
        if format is not None:
            self.check_format(format)
        return self.sort_value(encoded)

    def check_format(self, format: str) -> None:
        raise IllegalArgumentError(f"Field [{self.name}] of type [{self.type}] does not support custom formats")

    def stored_value(self, value: Any) -> Any:
        """A document's value, other than null, as `stored_fields` shows it; None if the field leaves it out."""
        encoded = self.encode(value)
        return None if encoded is None else self.formatted(encoded)

    def fetched_value(self, value: Any, format: str | None) -> Any:
        """A document's value, other than null, as a hit's `fields` show it; None if the field leaves it out."""
        if format is None:
            return self.stored_value(value)
        encoded = self.encode(value)
        return None if encoded is None else self.formatted(encoded, format)

    def with_multi_fields(self) -> list["FieldType"]:
        """All the fields that take this field's values."""
        return [each for field in (self, *self.multi_fields.values()) for each in (field, *field.sub_fields)]

    def merged(self, update: Self) -> Self:
        """The update's parameters replace these, where they may. Multi-fields that it does not name stay."""
        if update.type != self.type:
            raise IllegalArgumentError(
                f"mapper [{self.name}] cannot be changed from type [{self.type}] to [{update.type}]"
            )
        self.check_update(update)
        merged = copy(update)
        vars(merged).pop("definition", None)
        merged.multi_fields = self.multi_fields | {
            key: self.multi_fields[key].merged(field) if key in self.multi_fields else field
            for key, field in update.multi_fields.items()
        }
        return merged

    @cached_property
    def definition(self) -> Definition:
        """What `to_dict` gives, for those who will not change it."""
        return self.to_dict()

    def to_dict(self, include_defaults: bool = False) -> Definition:
        printed = {"type": self.type, **self.printed_parameters(include_defaults)}
        if self.multi_fields:
            printed["fields"] = {
                key: field.to_dict(include_defaults) for key, field in sorted(self.multi_fields.items())
            }
        return printed


class TermsField(FieldType):
    """A field whose values become terms, which sort as bytes."""

    keeps_repeats = False  # of a value within a document

    @cached_property
    def spec(self) -> FieldSpec | None:
        if not self.index and not self.doc_values:
            return None
        detail = Detail.DOCS if self.index else Detail.NONE
        return TermsSpec(self.name, detail, column=self.doc_values, keeps_repeats=self.keeps_repeats)

    def term(self, value: Any) -> bytes:
        """The one term that a query's value stands for."""
        raise NotImplementedError

    def sorted_terms(self, values: Iterable[Any]) -> list[bytes]:
        """Each once."""
        return sorted(set(map(self.term, values)))

    def encode(self, value: Any) -> bytes | None:
        return self.term(value)

    def term_range(self, bounds: Bounds) -> tuple[bytes, bytes | None]:
        """The first term within the bounds, and the first beyond them."""
        low = b"" if bounds.low is None else self.term(bounds.low) + (b"" if bounds.include_low else b"\0")
        high = None if bounds.high is None else self.term(bounds.high) + (b"\0" if bounds.include_high else b"")
        return low, high


class NumbersField(FieldType):
    """A field whose values become int64 numbers in the same order."""

    index = Parameter("index", True, boolean)
    doc_values = Parameter("doc_values", True, boolean)
    ignore_malformed = Parameter("ignore_malformed", False, boolean, Update.FREELY, echoed=True)

    @cached_property
    def spec(self) -> FieldSpec | None:
        return NumbersSpec(self.name, range_index=self.index) if self.searchable else None

    def number_range(self, bounds: Bounds) -> tuple[int, int]:
        """The least and greatest encoded values within the bounds. The first is greater if there are none."""
        low = MIN_INT64 if bounds.low is None else max(self.lower_bound(bounds), MIN_INT64)
        high = MAX_INT64 if bounds.high is None else min(self.upper_bound(bounds), MAX_INT64)
        return (low, high) if low <= high else (1, 0)

    def equal_range(self, value: Any, now: int = 0) -> tuple[int, int]:
        """The encoded values that a term query matches: none for 1.5 among integers, many for a day among dates."""
        return self.number_range(Bounds(value, value, now=now))

    def as_doubles(self, encoded: I64) -> F64:
        """Encoded values as arithmetic sees them. A date is its milliseconds since the epoch."""
        return encoded.astype(np.float64)

    def lower_bound(self, bounds: Bounds) -> int:
        raise NotImplementedError

    def upper_bound(self, bounds: Bounds) -> int:
        raise NotImplementedError
