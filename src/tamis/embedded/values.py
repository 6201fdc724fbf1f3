"""Python values as the JSON that the engine reads."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from tamis.errors import MalformedContentError


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a value of type [{type(value).__name__}] cannot be written as JSON")


_encode = msgspec.json.Encoder(enc_hook=_plain).encode
decode = msgspec.json.Decoder().decode


def encode(value: Any) -> bytes:
    try:
        return _encode(value)
    except (TypeError, ValueError, OverflowError, RecursionError) as problem:
        raise MalformedContentError(str(problem)) from None


def as_json_value(value: Any) -> Any:
    """With dates as ISO 8601 text, tuples and sets as lists, and so on: what a client would have sent."""
    return decode(encode(value))
