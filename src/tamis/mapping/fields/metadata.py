"""The fields that every index has and no document may contain."""

from tamis.mapping.fields.base import Environment, FieldType
from tamis.mapping.fields.numbers import LongField
from tamis.mapping.fields.strings import KeywordField
from tamis.segment.schema import ID, PRIMARY_TERM, ROUTING, SEQ_NO, VERSION

INDEX = "_index"
SOURCE = "_source"
IGNORED = "_ignored"  # the names of a document's fields that had a value left out
NESTED_PATH = "_nested_path"  # on each nested row, the path of its object
DOC_COUNT = "_doc_count"  # an ordinary field, by which a document counts as several in aggregations
RESERVED_NAMES = (ID, ROUTING, SEQ_NO, PRIMARY_TERM, VERSION, INDEX, SOURCE, IGNORED, NESTED_PATH, "_field_names")


def metadata_fields(environment: Environment) -> dict[str, FieldType]:
    fields = [
        *(KeywordField(name, {"doc_values": False}, environment) for name in (ID, ROUTING, INDEX, NESTED_PATH)),
        KeywordField(IGNORED, {}, environment),
        KeywordField(SOURCE, {"index": False, "doc_values": False}, environment),  # so that a query on it is refused
        *(LongField(name, {}, environment) for name in (SEQ_NO, PRIMARY_TERM, VERSION)),
    ]
    for field in fields:
        field.is_metadata = True
    return {field.name: field for field in fields}
