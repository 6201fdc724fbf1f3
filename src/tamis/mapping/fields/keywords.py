"""The other members of the keyword family: `wildcard`, `constant_keyword` and `flattened`."""

from collections.abc import Iterable, Iterator
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from tamis.errors import IllegalArgumentError
from tamis.mapping.fields.base import Bounds, Entry, Environment, FieldType, Identity, Shortcut, as_given
from tamis.mapping.fields.strings import KEYWORD_PARAMETERS, KeywordField
from tamis.mapping.parameters import Parameter, Update, count, optional_text, show, text
from tamis.native import PADDING, Strings
from tamis.segment.builder import field_in_memory
from tamis.segment.field import Field
from tamis.segment.gather import FieldValues
from tamis.segment.reader import Segment
from tamis.segment.schema import Detail, FieldSpec, TermsSpec
from tamis.segment.uninvert import occurrences, with_column

SEPARATOR = "\0"  # between a key and its value


class WildcardField(KeywordField, without=("index", "index_options", "norms", "similarity", "store")):
    """A keyword of any length."""

    type = "wildcard"
    is_scored = False

    def _check_terms(self, encoded: bytes) -> None:
        pass


class ConstantKeywordField(KeywordField, without=KEYWORD_PARAMETERS):
    """Every document has its value, so segments hold nothing for it."""

    type = "constant_keyword"
    is_scored = False

    value = Parameter[str | None]("value", None, text, Update.ONCE)

    def configure(self, environment: Environment) -> None:
        self.shortcut = Shortcut()

    @cached_property
    def spec(self) -> FieldSpec | None:
        return None

    def entries(self, value: Any, document: Identity) -> Iterator[Entry]:
        if show(value) != self.value:
            raise IllegalArgumentError(
                f"[constant_keyword] field [{self.name}] only accepts values that are equal to the value defined in "
                f"the mappings [{self.value}], but got [{show(value)}]"
            )
        return iter(())

    def in_segment(self, segment: Segment) -> Field:
        if self.value is None:
            return Field()
        term = self.value.encode()

        def on_every_row() -> Field:
            rows = np.arange(segment.row_count + 1)
            terms = Strings(np.frombuffer(term * segment.row_count + bytes(PADDING), np.uint8), rows * len(term))
            spec = TermsSpec(self.name, Detail.DOCS, column=True)
            return field_in_memory(FieldValues(spec, rows[:-1].astype(np.int32), terms), segment.row_count)

        return segment.derive((ConstantKeywordField, term), on_every_row)


class FlattenedField(KeywordField, without=("store", "copy_to", "normalizer", "norms", "null_value")):
    """A whole object as one field. Its terms are the values at any depth, and `_keyed` has each after its key."""

    type = "flattened"
    takes_objects = takes_members = True
    takes_multi_fields = False

    depth_limit = Parameter("depth_limit", 20, count, Update.FREELY)
    null_leaf = Parameter[str | None]("null_value", None, optional_text)

    def configure(self, environment: Environment) -> None:
        super().configure(environment)
        self.shortcut = Shortcut()
        options = {"doc_values": False, "index_options": self.index_options}
        self.keyed = KeywordField(f"{self.name}._keyed", options, environment)
        self.keyed.similarity = self.similarity
        self.parts = [self.keyed]

    def entries(self, value: Any, document: Identity) -> Iterator[Entry]:
        if not isinstance(value, dict):
            raise IllegalArgumentError(f"Expected an object for [flattened] field [{self.name}] but found a value")
        for key, leaf in self._leaves(value, "", 0) if self.searchable else ():
            if self.is_within_limit(leaf):
                yield self, leaf.encode()
                yield self.keyed, self.keyed.encode(key + SEPARATOR + leaf)

    def _leaves(self, value: Any, key: str, depth: int) -> Iterator[tuple[str, str]]:
        if isinstance(value, dict):
            if depth >= self.depth_limit:
                raise IllegalArgumentError(
                    f"The provided [flattened] field [{self.name}] exceeds the maximum depth limit of "
                    f"[{self.depth_limit}]."
                )
            for name, member in value.items():
                if SEPARATOR in name:
                    raise IllegalArgumentError("Keys in [flattened] fields cannot contain the reserved character \\0.")
                yield from self._leaves(member, f"{key}.{name}" if depth else name, depth + 1)
        elif isinstance(value, list):
            for element in value:
                yield from self._leaves(element, key, depth)
        elif (leaf := self.null_leaf if value is None else show(value)) is not None:
            yield key, leaf

    def member(self, key: str) -> FieldType:
        return FlattenedKey(self, key)

    def fetched_value(self, value: Any, format: str | None) -> Any:
        return as_given(value)


class FlattenedKey(KeywordField):
    """One key of a flattened field. It is searched among the field's `_keyed` terms, and its column is made of them."""

    type = "flattened"

    def __init__(self, whole: FlattenedField, key: str) -> None:
        vars(self).update(vars(whole), name=f"{whole.name}.{key}", null_value=whole.null_leaf)
        self._keyed_name = whole.keyed.name
        self._prefix = (key + SEPARATOR).encode()
        self._beyond = self._prefix[:-1] + b"\1"

    @property
    def searched(self) -> FieldType:
        among_keyed = copy(self)
        among_keyed.name = self._keyed_name
        return among_keyed

    def term(self, value: Any) -> bytes:
        return self._prefix + super().term(value)

    def sorted_terms(self, values: Iterable[Any]) -> list[bytes]:
        return [self._prefix + term for term in super().sorted_terms(values)]

    def encode(self, value: Any) -> bytes:
        return self.term(value)

    def term_range(self, bounds: Bounds) -> tuple[bytes, bytes | None]:
        low, high = super().term_range(bounds)
        return low or self._prefix, high or self._beyond

    def sort_value(self, encoded: bytes) -> str:
        return encoded.removeprefix(self._prefix).decode()

    def stored_value(self, value: Any) -> str | None:
        return None if isinstance(value, dict) or not self.is_within_limit(show(value)) else str(show(value))

    def in_segment(self, segment: Segment) -> Field:
        keyed = segment.field(self._keyed_name)
        if (FlattenedKey, self.name) not in segment.derived:
            rows, ordinals = occurrences(keyed, self._prefix, self._beyond)
            if not len(rows):  # not kept, since there is no end to the keys that can be asked for
                return Field()
            segment.derived[FlattenedKey, self.name] = with_column(keyed, rows, ordinals)
        found: Field = segment.derived[FlattenedKey, self.name]
        return found
