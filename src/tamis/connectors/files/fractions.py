"""Finds the JSON fields that hold both whole numbers and fractions, as prices do: 10, then 10.5.

Left to dynamic mapping, such a field would be a `long`, and searches would see 10.5 as 10.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from tamis.connectors.files.json_file import read_json
from tamis.connectors.files.source import InputError, Source
from tamis.connectors.writes import Write

SAMPLE_BYTES = 1 << 20  # decoding every document would cost more than loading it

FieldPath = tuple[str, ...]


def fractional_fields(sources: list[Source], mapped: Collection[str]) -> dict[str, dict[str, Any]]:
    """Their definitions. What lies under a name in `mapped` is left alone."""
    kinds: defaultdict[FieldPath, set[type]] = defaultdict(set)
    for document in _sample(sources):
        with suppress(msgspec.DecodeError, RecursionError):  # the load itself reports what is wrong
            _note_kinds(msgspec.json.decode(document), (), kinds)
    taken = {name.partition(".")[0] for name in mapped}
    return {
        ".".join(path): {"type": "double"}
        for path, found in kinds.items()
        if found == {int, float}
        and path[0] not in taken
        and all(map(str.strip, path))
        and all(kinds.get(path[:length], {dict}) == {dict} for length in range(1, len(path)))
    }


def _sample(sources: list[Source]) -> Iterator[bytes]:
    size = 0
    for source in sources:
        with suppress(InputError):
            for item in read_json(source, None):
                size += len(item.source) if isinstance(item, Write) else len(item.reason)
                if size > SAMPLE_BYTES:
                    return
                if isinstance(item, Write):
                    yield item.source


def _note_kinds(value: Any, path: FieldPath, kinds: defaultdict[FieldPath, set[type]]) -> None:
    if isinstance(value, list):
        for item in value:
            _note_kinds(item, path, kinds)
    elif value is not None:
        kinds[path].add(type(value))
        if isinstance(value, dict):
            for key, member in value.items():
                _note_kinds(member, (*path, *key.split(".")), kinds)
