"""`binary`: Base64 text that cannot be searched."""

import base64
from typing import Any

from tamis.errors import IllegalArgumentError
from tamis.mapping.fields.base import TermsField
from tamis.mapping.parameters import Parameter, boolean, show


class BinaryField(TermsField):
    type = "binary"
    index = False
    searchable = False

    doc_values = Parameter("doc_values", False, boolean)

    def term(self, value: Any) -> bytes:
        if type(value) is not str:
            raise IllegalArgumentError(f"Expected Base64 text but found [{show(value)}]")
        try:
            return base64.b64decode("".join(value.split()), validate=True)
        except ValueError as problem:
            raise IllegalArgumentError(f"Failed to decode the value as base64: {problem}") from None

    def encode(self, value: Any) -> bytes | None:
        """As in Elasticsearch, a value that only the source keeps is not looked at."""
        return self.term(value) if self.store or self.doc_values else None

    def sort_value(self, encoded: bytes) -> str:
        return base64.b64encode(encoded).decode()
