"""The one `@timestamp` that each document of a data stream has."""

import time
from collections.abc import Container, Sequence
from typing import Any

import msgspec
import numpy as np

from tamis.errors import DocumentParsingError, TamisError
from tamis.mapping.scanner.tokenizer import NONE
from tamis.segment.batch import DocumentBatch
from tamis.settings.values import format_time

TIMESTAMP = "@timestamp"
OPTION = "_data_stream_timestamp"
REQUIREMENT: dict[str, Any] = {OPTION: {"enabled": True}}  # as a mapping states it

_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_NULL = msgspec.Raw(b"null")


class TimestampMissingError(DocumentParsingError):
    def __init__(self) -> None:
        super().__init__(f"failed to parse: data stream timestamp field [{TIMESTAMP}] is missing")


def refuse_mistimed(
    batch: DocumentBatch, sources: Sequence[bytes], refused: Container[int], is_lenient: bool
) -> dict[int, TamisError]:
    """Takes the documents out of the batch that have not just one or, if lenient, that do not even try to have one."""
    field = next(place for place, spec in enumerate(batch.fields) if spec.name == TIMESTAMP)
    counts = np.bincount(batch.values["document"][batch.values["field"] == field], minlength=len(sources))
    errors: dict[int, TamisError] = {}
    for document in (each for each in np.flatnonzero(counts != 1).tolist() if each not in refused):
        if not counts[document] and (not is_lenient or _members(sources[document]).get(TIMESTAMP, _NULL) == _NULL):
            errors[document] = TimestampMissingError()
        elif not is_lenient:
            errors[document] = DocumentParsingError(
                f"failed to parse: data stream timestamp field [{TIMESTAMP}] encountered multiple values"
            )
    if errors:
        batch.values["field"][np.isin(batch.values["document"], list(errors))] = NONE
    return errors


def dated_now(source: bytes) -> bytes:
    """The source's other values stay as they are spelt."""
    return msgspec.json.encode(_members(source) | {TIMESTAMP: format_time(time.time_ns() // 1_000_000)})
