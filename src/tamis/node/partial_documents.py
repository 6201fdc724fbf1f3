"""Merges a partial document into a stored one. Values travel as the bytes they came in, so no number is respelled."""

from decimal import Decimal
from typing import Any

import msgspec
from msgspec import Raw

from tamis.errors import DocumentParsingError

_decode_members = msgspec.json.Decoder(dict[str, Raw]).decode
_decode_exactly = msgspec.json.Decoder(float_hook=Decimal).decode
_encode = msgspec.json.Encoder().encode


def merge(source: bytes, partial: bytes) -> bytes | None:
    """Objects merge, and any other value replaces the old one. Returns None if that would change nothing."""
    try:
        return _merge_objects(Raw(source), Raw(partial))
    except (ValueError, ArithmeticError, RecursionError) as problem:
        raise DocumentParsingError(f"failed to merge the partial document: {problem}") from None


def is_object(value: Raw) -> bool:
    return memoryview(value)[0] == ord("{")


def _merge_objects(old: Raw, new: Raw) -> bytes | None:
    members = _decode_members(old)
    changes = {}
    for name, value in _decode_members(new).items():
        present = members.get(name)
        if present is None:
            changes[name] = value
        elif is_object(present) and is_object(value):
            if merged := _merge_objects(present, value):
                changes[name] = Raw(merged)
        elif present != value and not _same(_decode_exactly(present), _decode_exactly(value)):
            changes[name] = value
    return _encode(members | changes) if changes else None


def _same(left: Any, right: Any) -> bool:
    """Equality that, unlike Python's, tells `1`, `1.0` and `true` apart."""
    if type(left) is not type(right):
        return False
    if type(left) is list:
        return len(left) == len(right) and all(map(_same, left, right))
    if type(left) is dict:
        return left.keys() == right.keys() and all(_same(value, right[name]) for name, value in left.items())
    return bool(left == right)
