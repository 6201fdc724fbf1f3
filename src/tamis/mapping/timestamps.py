"""The one `@timestamp` that each document of a data stream has."""

import time
from collections.abc import Container
from typing import Any

import msgspec
import numpy as np

from tamis.errors import DocumentParsingError, TamisError
from tamis.mapping.fields.date import DateField
from tamis.mapping.scanner.tokenizer import NONE
from tamis.segment.batch import DocumentBatch

TIMESTAMP = "@timestamp"
OPTION = "_data_stream_timestamp"
REQUIREMENT: dict[str, Any] = {OPTION: {"enabled": True}}  # as a mapping states it

_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_elements = msgspec.json.Decoder(list[msgspec.Raw]).decode


class TimestampMissingError(DocumentParsingError):
    def __init__(self) -> None:
        super().__init__(f"failed to parse: data stream timestamp field [{TIMESTAMP}] is missing")


def refuse_mistimed(
    batch: DocumentBatch, count: int, refused: Container[int], is_lenient: bool
) -> dict[int, TamisError]:
    """Takes the documents out of the batch that have none or, unless `is_lenient`, several."""
    field = next(place for place, spec in enumerate(batch.fields) if spec.name == TIMESTAMP)
    counts = np.bincount(batch.values["document"][batch.values["field"] == field], minlength=count)
    errors: dict[int, TamisError] = {}
    for document in (each for each in np.flatnonzero(counts != 1).tolist() if each not in refused):
        if not counts[document]:
            errors[document] = TimestampMissingError()
        elif not is_lenient:
            errors[document] = DocumentParsingError(
                f"failed to parse: data stream timestamp field [{TIMESTAMP}] encountered multiple values"
            )
    if errors:
        batch.values["field"][np.isin(batch.values["document"], list(errors))] = NONE
    return errors


def dated_now(source: bytes, field: DateField) -> bytes:
    """All values stay as they are spelt. What was given for a timestamp, but is none, follows the present in a list."""
    members = _members(source)
    given = bytes(members.get(TIMESTAMP, b"null"))
    misfits = [] if given == b"null" else _elements(given) if given.startswith(b"[") else [msgspec.Raw(given)]
    now = field.formatted(time.time_ns() // field.nanos_per_unit)
    return msgspec.json.encode(members | {TIMESTAMP: [now, *misfits] if misfits else now})
