"""`boolean`, kept as the terms `T` and `F`."""

from typing import Any

from tamis.errors import IllegalArgumentError
from tamis.mapping.fields.base import Form, Shortcut, TermsField
from tamis.mapping.parameters import Parameter, Update, boolean, show

TRUE, FALSE = b"T", b"F"


class BooleanField(TermsField):
    type = "boolean"
    shortcut = Shortcut(Form.BOOLEAN)
    keeps_repeats = True

    index = Parameter("index", True, boolean)
    doc_values = Parameter("doc_values", True, boolean)
    ignore_malformed = Parameter("ignore_malformed", False, boolean, Update.FREELY)
    null_value = Parameter[bool | None]("null_value", None, lambda value: None if value is None else boolean(value))

    def term(self, value: Any) -> bytes:
        try:
            return TRUE if boolean(value) else FALSE
        except ValueError:
            raise IllegalArgumentError(
                f"Can't parse boolean value [{show(value)}], expected [true] or [false]"
            ) from None

    def encode(self, value: Any) -> bytes:
        return FALSE if value == "" else self.term(value)

    def sort_value(self, encoded: bytes) -> int:
        return int(encoded == TRUE)

    def formatted(self, encoded: bytes, format: str | None = None) -> bool:
        return bool(super().formatted(encoded, format))
