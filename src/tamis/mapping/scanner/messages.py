"""Words for what the kernels find wrong with a document."""

from typing import Any

from tamis.mapping.fields import FieldType
from tamis.mapping.parameters import show
from tamis.mapping.scanner.documents import Documents
from tamis.mapping.scanner.tokenizer import MAX_NESTING, MAX_NUMBER_LENGTH, Flaw, Tape
from tamis.mapping.scanner.walker import Stop
from tamis.settings import IndexSettings

PREVIEW_LENGTH = 200

FLAWS = {
    Flaw.NOT_AN_OBJECT: "Malformed content, must start with an object",
    Flaw.EXPECTED_VALUE: "Unexpected {found}: expected a JSON string, number, array, object, 'null', 'true' or 'false'",
    Flaw.EXPECTED_KEY: "Unexpected {found}: was expecting double-quote to start field name",
    Flaw.EXPECTED_COLON: "Unexpected {found}: was expecting a colon to separate field name and value",
    Flaw.EXPECTED_COMMA: "Unexpected {found}: was expecting a comma, or the end of the object or array",
    Flaw.EXPECTED_END: "Malformed content, found extra data after parsing: {found}",
    Flaw.CONTROL_CHARACTER: "Unexpected {found} in a string: expected a closing quote or an escape",
    Flaw.BAD_UTF8: "Invalid UTF-8 sequence at {found}",
    Flaw.BAD_ESCAPE: "Invalid character escape, or a \\u escape that is half of a surrogate pair",
    Flaw.BAD_NUMBER: f"Invalid numeric value, or one of more than {MAX_NUMBER_LENGTH} characters",
    Flaw.DUPLICATE_KEY: "Duplicate field '{key}'",
    Flaw.TOO_DEEP: f"Document nesting depth exceeds the maximum allowed ({MAX_NESTING})",
    Flaw.COLLIDING_KEYS: "Too many field names of one object have colliding hashes",
}

STOPS = {
    Stop.METADATA_FIELD: (
        "Field [{path}] is a metadata field and cannot be added inside a document."
        " Use the index API request parameters."
    ),
    Stop.VALUE_FOR_OBJECT: (
        "object mapping for [{path}] tried to parse field [{key}] as object, but found a concrete value"
    ),
    Stop.KEY_FOR_LEAF: "failed to parse field [{path}]: it is mapped as a value, but a dotted key uses it as an object",
    Stop.SECOND_VECTOR: (
        "Field [{path}] of type [dense_vector] doesn't support indexing multiple values for the same field in the same"
        " document. Map the objects that hold them as [nested]."
    ),
    Stop.TOO_MANY_NESTED: (
        "The number of nested documents has exceeded the allowed limit of [{limit}]. This limit can be set by changing"
        " the [index.mapping.nested_objects.limit] index level setting."
    ),
}


def describe_flaw(tape: Tape, documents: Documents, document: int) -> str:
    source, offset = documents.sources[document], documents.offset(document, tape.flaw_start)
    if not source.strip():
        return "document is empty"
    if offset >= len(source):
        found = "end-of-input"
    elif chr(source[offset]).isprintable() and source[offset] < 0x80:
        found = f"character ('{chr(source[offset])}')"
    else:
        found = f"byte 0x{source[offset]:02x}"
    key = documents.text(tape.flaw_start, tape.flaw_end)[:PREVIEW_LENGTH]
    return FLAWS[Flaw(tape.flaw)].format(found=found, key=key)


def describe_stop(stop: Stop, path: str, settings: IndexSettings) -> str:
    return STOPS[stop].format(path=path, key=path.rpartition(".")[2], limit=settings.nested_objects_limit)


def describe_value(field: FieldType, document_id: str, value: Any) -> str:
    return (
        f"failed to parse field [{field.name}] of type [{field.type}] in document with id '{document_id}'."
        f" Preview of field's value: '{show(value)[:PREVIEW_LENGTH]}'"
    )
