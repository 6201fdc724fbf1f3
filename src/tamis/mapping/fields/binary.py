"""`binary`: Base64 text that cannot be searched."""

import base64
from functools import cached_property
from typing import Any

from tamis.errors import IllegalArgumentError
from tamis.mapping.fields.base import TermsField
from tamis.mapping.parameters import Parameter, boolean, show
from tamis.segment.schema import Detail, FieldSpec, TermsSpec


class BinaryField(TermsField):
    type = "binary"
    index = False
    searchable = False

    doc_values = Parameter("doc_values", False, boolean)

    @cached_property
    def spec(self) -> FieldSpec | None:
        return TermsSpec(self.name, Detail.NONE, column=True) if self.doc_values or self.store else None

    def term(self, value: Any) -> bytes:
        if type(value) is not str:
            raise IllegalArgumentError(f"Expected Base64 text but found [{show(value)}]")
        try:
            return base64.b64decode("".join(value.split()), validate=True)
        except ValueError as problem:
            raise IllegalArgumentError(f"Failed to decode the value as base64: {problem}") from None

    def encode(self, value: Any) -> bytes | None:
        """As in Elasticsearch, a value that only the source keeps is not looked at."""
        if self.spec is None:
            return None
        decoded = self.term(value)
        return decoded if self.doc_values else b""  # for a stored value, the column only says that it exists

    def stored_value(self, value: Any) -> str:
        return self.sort_value(self.term(value))

    def sort_value(self, encoded: bytes) -> str:
        return base64.b64encode(encoded).decode()
