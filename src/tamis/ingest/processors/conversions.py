"""Processors that turn a value into one of another type."""

import ipaddress
import json
import math
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
import numpy as np

from tamis.errors import IllegalArgumentError, ParseError
from tamis.ingest.document import Document, Step
from tamis.ingest.options import Input, Options, changing
from tamis.ingest.processors.texts import changing_strings
from tamis.ingest.values import INTEGERS, LONGS, as_text
from tamis.settings.values import byte_size

_WHOLE = re.compile(r"[+-]?[0-9]{1,40}|-?0x[0-9A-Fa-f]{1,40}")
_FRACTIONAL = re.compile(r"\s*([+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)[fFdD]?\s*")
_MAX_FLOAT = float(np.finfo(np.float32).max)


def _unconvertible(value: Any, kind: str) -> IllegalArgumentError:
    return IllegalArgumentError(f"unable to convert [{as_text(value)[:1000]}] to {kind}")


def _to_whole(kind: str, bounds: range, value: Any) -> int:
    text = value if type(value) is str else as_text(value)
    if len(text) < 10 and text.isascii() and text.isdigit():  # it fits, whatever the bounds
        return int(text)
    if _WHOLE.fullmatch(text) and (number := int(text, 16 if "x" in text else 10)) in bounds:
        return number
    raise _unconvertible(value, kind)


def _to_double(value: Any, kind: str = "double", largest: float = math.inf) -> float:
    if (match := _FRACTIONAL.fullmatch(as_text(value))) and abs(number := float(match[1])) < largest:
        return number
    raise _unconvertible(value, kind)


def _to_float(value: Any) -> float:
    """The shortest decimal that is the same in 32 bits."""
    return float(str(np.float32(_to_double(value, "float", _MAX_FLOAT))))


def _to_boolean(value: Any) -> bool:
    if (text := as_text(value).lower()) not in ("true", "false"):
        raise IllegalArgumentError(f"[{as_text(value)[:1000]}] is not a boolean value, cannot convert to boolean")
    return text == "true"


def parse_address(value: Any) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    try:
        return ipaddress.ip_address(as_text(value))
    except ValueError:
        raise IllegalArgumentError(f"'{as_text(value)[:1000]}' is not an IP string literal.") from None


def _to_ip(value: Any) -> Any:
    parse_address(value)
    return value


def _to_anything(value: Any) -> Any:
    for kind in ("boolean", "long", "float", "double") if type(value) is str else ():
        with suppress(IllegalArgumentError):
            return CONVERSIONS[kind](value)
    return value


CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "integer": partial(_to_whole, "integer", INTEGERS),
    "long": partial(_to_whole, "long", LONGS),
    "float": _to_float,
    "double": _to_double,
    "boolean": _to_boolean,
    "ip": _to_ip,
    "string": as_text,
    "auto": _to_anything,
}


def convert(options: Options) -> Step:
    given, kind = Input(options, object), options.text("type")
    if (conversion := CONVERSIONS.get(kind.lower())) is None:
        raise options.fault("type", f"type [{kind}] not supported, cannot convert field.")

    def converted(value: Any, document: Document) -> Any:
        if type(value) is str:
            return conversion(value)
        value = document.copy_of(value)
        return [conversion(element) for element in value] if type(value) is list else conversion(value)

    return changing(options, given, converted)


def to_bytes(options: Options) -> Step:
    return changing_strings(options, lambda text, _: read_bytes(text))


def read_bytes(text: str) -> int:
    try:
        return -1 if text == "-1" else byte_size(text.strip())
    except (ValueError, OverflowError) as problem:
        raise ParseError(
            f"failed to parse setting [Ingest Field] with value [{text[:1000]}] as a size in bytes: {problem}"
        ) from None


def from_json(options: Options) -> Step:
    field, adds_to_root = options.path("field"), options.flag("add_to_root")
    if adds_to_root and "target_field" in options:
        raise options.fault("target_field", "Cannot set a target field while also setting `add_to_root` to true")
    if not adds_to_root and "add_to_root_conflict_strategy" in options:
        raise options.fault(
            "add_to_root_conflict_strategy", "Cannot set `add_to_root_conflict_strategy` if `add_to_root` is false"
        )
    merges = options.choice("add_to_root_conflict_strategy", ("replace", "merge"), "replace") == "merge"
    target = options.path("target_field", field.text)
    allows_duplicates, is_strict = options.flag("allow_duplicate_keys"), options.flag("strict_json_parsing", True)

    def step(document: Document) -> None:
        value = read_json(field.get(document), allows_duplicates, is_strict)
        if adds_to_root:
            (_merge if merges else dict.update)(document.ctx, as_object(value))
        else:
            target.set(document, value)

    return step


def read_json(value: Any, allows_duplicates: bool = False, is_strict: bool = True) -> Any:
    """Unless `is_strict`, whatever follows the first value is ignored."""
    text = as_text(value).strip()
    try:
        if not (allows_duplicates and is_strict):
            _, end = (_OUTLINE if allows_duplicates else _DISTINCT_OUTLINE).raw_decode(text)
            text = text if is_strict else text[:end]
        return msgspec.json.decode(text)  # unlike `json`, it refuses NaN and lone surrogates
    except ValueError as problem:
        raise IllegalArgumentError(f"The input {text[:1000]} is not valid JSON: {problem}") from None


def as_object(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise IllegalArgumentError("cannot add non-map fields to root of document")
    return value


def _merge(under: dict[str, Any], over: dict[str, Any]) -> None:
    for key, value in over.items():
        if type(value) is dict and type(under.get(key)) is dict:
            _merge(under[key], value)
        else:
            under[key] = value


def _refuse_duplicates(members: list[tuple[str, Any]]) -> None:
    if len(dict(members)) < len(members):
        raise ValueError(f"Duplicate field '{Counter(name for name, _ in members).most_common(1)[0][0]}'")


_OUTLINE = json.JSONDecoder()
_DISTINCT_OUTLINE = json.JSONDecoder(object_pairs_hook=_refuse_duplicates)
