"""The fields that every index has. Only `_doc_count` may stand in a document."""

from decimal import Decimal

from tamis.errors import IllegalArgumentError
from tamis.mapping.fields.base import Environment, FieldType
from tamis.mapping.fields.numbers import IntegerField, LongField
from tamis.mapping.fields.strings import KeywordField
from tamis.segment.schema import ID, PRIMARY_TERM, ROUTING, SEQ_NO, VERSION

INDEX = "_index"
SOURCE = "_source"
IGNORED = "_ignored"  # the names of a document's fields that had a value left out
NESTED_PATH = "_nested_path"  # on each nested row, the path of its object
DOC_COUNT = "_doc_count"  # by which a document counts as several in aggregations
RESERVED_NAMES = (
    *(ID, ROUTING, SEQ_NO, PRIMARY_TERM, VERSION, INDEX, SOURCE),
    *(IGNORED, NESTED_PATH, DOC_COUNT, "_field_names"),
)


class DocCountField(IntegerField):
    takes_one_value = True

    def configure(self, environment: Environment) -> None:
        """It has no shortcut, so that every value is checked."""

    def encode_number(self, number: int | Decimal) -> int:
        if number < 1:
            raise IllegalArgumentError(f"Field [{self.name}] must be a positive integer.")
        return super().encode_number(number)


def metadata_fields(environment: Environment) -> dict[str, FieldType]:
    fields = [
        *(KeywordField(name, {"doc_values": False}, environment) for name in (ID, ROUTING, INDEX, NESTED_PATH)),
        KeywordField(IGNORED, {}, environment),
        KeywordField(SOURCE, {"index": False, "doc_values": False}, environment),  # so that a query on it is refused
        *(LongField(name, {}, environment) for name in (SEQ_NO, PRIMARY_TERM, VERSION)),
        DocCountField(DOC_COUNT, {}, environment),
    ]
    for field in fields:
        field.is_metadata = True
    return {field.name: field for field in fields}
