"""Python values as the JSON that the engine reads."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
import numpy as np

from tamis.errors import MalformedContentError


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        if value.dtype.kind == "M":  # `tolist` would give nanoseconds, which a date field takes for milliseconds
            return np.where(np.isnat(value), np.array(None), np.datetime_as_string(np.asarray(value))).tolist()
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a value of type [{type(value).__name__}] cannot be written as JSON")


_encode = msgspec.json.Encoder(enc_hook=_plain, decimal_format="number").encode
decode = msgspec.json.Decoder().decode


def encode(value: Any, is_refused: Callable[[float], bool] = math.isinf) -> bytes:
    """NaN, which stands for a missing value, becomes null unless it is refused."""
    try:
        encoded = _encode(value)
        if b"null" in encoded:  # which is what msgspec writes for a float that JSON lacks
            _check_floats(msgspec.to_builtins(value, enc_hook=_plain), is_refused)
    except (TypeError, ValueError, OverflowError, RecursionError) as problem:
        raise MalformedContentError(str(problem)) from None
    return encoded


def as_json_value(value: Any) -> Any:
    """With dates as ISO 8601 text, tuples and sets as lists, and so on: what a client would have sent."""
    return decode(encode(value, is_refused=lambda number: not math.isfinite(number)))


def _check_floats(value: Any, is_refused: Callable[[float], bool]) -> None:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            _check_floats(item, is_refused)
    elif isinstance(value, float) and is_refused(value):
        raise ValueError(f"[{value}] cannot be written as JSON")
