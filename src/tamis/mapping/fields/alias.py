"""`alias`: another name for a field, in searches only."""

from functools import cached_property
from typing import Any

from tamis.errors import IllegalArgumentError, MapperParsingError
from tamis.mapping.fields.base import Environment, FieldType
from tamis.mapping.parameters import Parameter, Update, text
from tamis.segment.schema import FieldSpec


class AliasField(FieldType, without=("store", "copy_to", "meta")):
    type = "alias"
    takes_objects = True
    takes_multi_fields = False

    path = Parameter("path", "", text, Update.FREELY)

    def configure(self, environment: Environment) -> None:
        if not self.path:
            raise MapperParsingError(f"The [path] property must be specified for field [{self.name}].")

    @cached_property
    def spec(self) -> FieldSpec | None:
        return None

    def encode(self, value: Any) -> None:
        raise IllegalArgumentError(f"Cannot write to a field alias [{self.name}].")
